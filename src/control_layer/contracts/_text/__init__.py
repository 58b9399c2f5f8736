"""Words, numbers and days in Russian and English text. Nothing here knows of rows."""
