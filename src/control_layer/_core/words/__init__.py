"""Finding words, phrases and numbers in English and Russian text."""
