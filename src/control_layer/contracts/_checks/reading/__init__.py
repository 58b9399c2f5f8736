"""What a document says of a specification: which row, which value, from which day."""
