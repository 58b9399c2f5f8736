"""The SQL database: one set of tables for SQLite and PostgreSQL."""
