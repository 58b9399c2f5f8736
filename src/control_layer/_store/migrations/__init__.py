"""Alembic migrations. A released one never changes, and none is ever undone."""
