"""How an op fares, and the faults that any kind of op may have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.words.dates import ON_AN_EVENT
from control_layer.contracts._ops import Op, money, quantity_text

Fault = tuple[str, ...]
"""A message, then the path of the op's field."""


@dataclass
class Finding:
    """How one op fares against one place in the document."""

    faults: list[Fault] = field(default_factory=list)
    sources: list[Statement] = field(default_factory=list)
    doubt: str | None = None
    """A doubt of the target, which a stated total settles."""
    restores: bool = False
    """The op ends a change that was made for a time."""


def date_faults(
    evidence: Evidence, op: Op, statement: Statement, name: str, billing: str, ending: bool = False
) -> Iterator[Fault]:
    days = evidence.timing.starts(statement, name, billing, ending)
    if op.effective_date in days:
        return
    if ON_AN_EVENT in days or not days:
        message = "the date hangs on a later event, or cannot be worked out; use UNRESOLVED"
    else:
        wanted = " or ".join(map(str, sorted(days)[:5]))
        message = f"for {statement.shown} the document gives {wanted}"
    yield message, "effective_date"


def amount_faults(evidence: Evidence, statement: Statement) -> Iterator[Fault]:
    """What makes the statement's own amounts unfit to bill from."""
    for figure in statement.amounts:
        if figure.in_words is not None:
            both = f"{figure.value} and {figure.in_words}"
            yield (f"the digits and the words disagree ({both}); use UNRESOLVED",)
        if figure.billing == "other":
            yield ("this charge is neither monthly nor one-time; use UNRESOLVED",)
        if figure.basis and evidence.basis and figure.basis != evidence.basis:
            verb = "includes" if figure.basis == "included" else "excludes"
            yield (f"this price {verb} VAT, and the others do not; use UNRESOLVED",)


def wanted(name: str, allowed: set[Decimal], given: Decimal) -> str:
    write = quantity_text if name == "quantity" else lambda value: f"{money(value):f}"
    values = " or ".join(write(value) for value in sorted(allowed)[:4])
    return f"the quoted words give {values}, not {given:f}; use UNRESOLVED if they mean otherwise"
