"""A document's way in: its turn, its two readings, their comparison, and what holds it."""
