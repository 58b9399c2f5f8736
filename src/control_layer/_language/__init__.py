"""Words, numbers and dates in a person's language. English is the source, and the default."""
