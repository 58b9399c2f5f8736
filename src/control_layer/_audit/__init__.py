"""The audit log and its statistics."""
