"""What a route asks for when a person types a date or a number, in a form or in a filter.

An empty field is `None`. `Annotated[TypedDay, Form()]` is a form's.
"""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

from control_layer._language.typed import read_day, read_month, read_number


def _read_by(read: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(
        lambda it: (read(it) if it.strip() else None) if isinstance(it, str) else it
    )


TypedDay = Annotated[datetime.date | None, _read_by(read_day)]
TypedMonth = Annotated[datetime.date | None, _read_by(read_month)]
TypedNumber = Annotated[Decimal | None, _read_by(read_number)]
