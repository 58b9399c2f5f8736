"""A document beside the specification that it changes: what the checks of one proposal share."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

from control_layer.contracts._checks.dates import ON_AN_EVENT
from control_layer.contracts._checks.document import read_document
from control_layer.contracts._checks.statements import Statement, read_statements
from control_layer.contracts._checks.targets import Targets
from control_layer.contracts._checks.terms import basis_at, price_basis
from control_layer.contracts._checks.timing import Timing
from control_layer.contracts._checks.values import on_one_basis
from control_layer.contracts._ops import Op, Row

MAX_PLACES = 20
"""How many places of a quote that occurs more than once are tried."""

_OTHER_PERIOD = re.compile(
    r"[^\d,;]{0,20}?\b(?:(?:в|за) (?:год|квартал|сутки|день)\b|еже(?:годно|квартально)"
    r"|(?:per|a|each) (?:year|annum|quarter|day)\b|annually|quarterly)"
)


@dataclass
class Finding:
    """How one op fares against one place in the document."""

    faults: list[tuple[str, ...]] = field(default_factory=list)
    """Each is a message, then the path of the op's field."""
    sources: list[Statement] = field(default_factory=list)
    doubt: str | None = None
    """A doubt of the target, which a stated total settles."""


class Evidence:
    def __init__(self, text: str, given: date | None, rows: Sequence[Row]) -> None:
        self.document = read_document(text, given)
        self.rows = rows
        self.basis = price_basis(self.document)
        self.of_sentence = read_statements(self.document)
        self.statements = [it for found in self.of_sentence.values() for it in found]
        self.targets = Targets(rows, self.statements)
        self.timing = Timing(self.document, self.statements)
        self.followers: dict[Statement, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            if statement.before:
                self.followers[statement.before].append(statement)

    def quoted(self, op: Op) -> Iterator[list[Statement]]:
        """The statements of the sentences that the op quotes, at each place of its quote."""
        for span in itertools.islice(self.document.quotes.find(op.source_quote), MAX_PLACES):
            yield [
                it for sentence in self.document.within(span) for it in self.of_sentence[sentence]
            ]

    def following(self, statement: Statement) -> Iterator[Statement]:
        """The rest of its clause, and the list that it introduces."""
        waiting = list(self.followers.get(statement, ()))
        for follower in itertools.islice(waiting, 200):
            yield follower
            waiting += self.followers.get(follower, ())

    def check_date(
        self, op: Op, statement: Statement, name: str, billing: str
    ) -> Iterator[tuple[str, ...]]:
        days = self.timing.starts(statement, name, billing, ending=op.op == "DELETE")
        if ON_AN_EVENT in days:
            yield "the date hangs on a later event; use UNRESOLVED", "effective_date"
        elif op.effective_date not in days:
            wanted = " or ".join(map(str, sorted(days))) or "no date that can be worked out"
            yield f"for {statement.shown} the document gives {wanted}", "effective_date"

    def check_amounts(self, statement: Statement) -> Iterator[tuple[str, ...]]:
        """What makes the statement's own amounts unfit to bill from."""
        for figure in on_one_basis(statement):
            if figure.in_words is not None:
                both = f"{figure.value} and {figure.in_words}"
                yield (f"the digits and the words disagree ({both}); use UNRESOLVED",)
            if figure.kind == "money" and _OTHER_PERIOD.match(statement.sentence.text, figure.end):
                yield ("this charge is neither monthly nor one-time; use UNRESOLVED",)
            if basis_at(statement.sentence.text, figure) == "included" and self.basis == "excluded":
                yield ("this price includes VAT, and the others do not; use UNRESOLVED",)


@lru_cache(maxsize=2)
def read_evidence(text: str, given: date, rows: tuple[Row, ...]) -> Evidence:
    """Kept, since each corrected reply is checked against the same document."""
    return Evidence(text, given, rows)
