"""Searching for a better version: its examples, then its wording, within one budget of calls."""

FORK_NAME = "improved"
_FOUND = "found by search"
"""Stands in the English notes of each fork."""


def is_fork(name: str, notes: str) -> bool:
    return name == FORK_NAME and _FOUND in notes
