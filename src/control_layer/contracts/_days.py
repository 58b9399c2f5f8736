"""A day as a model or a person writes it in a field."""

import re
from contextlib import suppress
from datetime import date

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{4}")


def read_day(written: str) -> date:
    """Raises `ValueError`. 01/02/2026 is refused, since it means two days."""
    with suppress(ValueError):
        if _DAY.fullmatch(day := written.strip()):
            return date.fromisoformat("-".join(reversed(day.split("."))))
    raise ValueError(f"{written[:40]!r} is not a date. Write YYYY-MM-DD or DD.MM.YYYY")
