"""A model call that ends on time in a checked value or a named failure."""
