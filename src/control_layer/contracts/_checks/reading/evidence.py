"""A document beside the specification that it changes: what the checks of one proposal share."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

from control_layer.contracts._checks.reading.document import read_document
from control_layer.contracts._checks.reading.layout import Clause
from control_layer.contracts._checks.reading.statements import Statement, read_statements
from control_layer.contracts._checks.reading.targets import Targets
from control_layer.contracts._checks.reading.terms import basis_at, price_basis
from control_layer.contracts._checks.reading.timing import Timing
from control_layer.contracts._checks.reading.values import on_one_basis
from control_layer.contracts._checks.words.dates import ON_AN_EVENT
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
    restores: bool = False
    """The op ends a change that was made for a time."""


class Evidence:
    def __init__(
        self, text: str, given: date | None, rows: Sequence[Row], basis: str | None
    ) -> None:
        self.document = read_document(text, given, basis)
        self.rows = rows
        self.basis = basis or price_basis(self.document)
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

    def around(self, quoted: Sequence[Statement]) -> list[Statement]:
        """The quoted statements, what goes on from them, and the rest of their clauses."""
        near = [it for first in quoted for it in (first, *self.following(first))]
        for clause in dict.fromkeys(it.sentence.clause for it in quoted):
            near += self.of_clause(clause)
        return [it for it in dict.fromkeys(near) if not self.document.is_inert(it.sentence)]

    def of_clause(self, clause: Clause) -> list[Statement]:
        return [it for s in self.document.of_clause[clause][:20] for it in self.of_sentence[s]]

    def check_date(
        self, op: Op, statement: Statement, name: str, billing: str, ending: bool = False
    ) -> Iterator[tuple[str, ...]]:
        days = self.timing.starts(statement, name, billing, ending)
        if op.effective_date in days:
            return
        if ON_AN_EVENT in days or not days:
            message = "the date hangs on a later event, or cannot be worked out; use UNRESOLVED"
        else:
            wanted = " or ".join(map(str, sorted(days)[:5]))
            message = f"for {statement.shown} the document gives {wanted}"
        yield message, "effective_date"

    def check_amounts(self, statement: Statement) -> Iterator[tuple[str, ...]]:
        """What makes the statement's own amounts unfit to bill from."""
        for figure in on_one_basis(statement):
            if figure.in_words is not None:
                both = f"{figure.value} and {figure.in_words}"
                yield (f"the digits and the words disagree ({both}); use UNRESOLVED",)
            if figure.kind == "money" and _OTHER_PERIOD.match(statement.sentence.text, figure.end):
                yield ("this charge is neither monthly nor one-time; use UNRESOLVED",)
            stated = basis_at(statement.sentence.text, figure)
            if stated and self.basis and stated != self.basis:
                verb = "includes" if stated == "included" else "excludes"
                yield (f"this price {verb} VAT, and the others do not; use UNRESOLVED",)


@lru_cache(maxsize=2)
def read_evidence(text: str, given: date, rows: tuple[Row, ...], basis: str | None) -> Evidence:
    """Kept, since each corrected reply is checked against the same document."""
    return Evidence(text, given, rows, basis)
