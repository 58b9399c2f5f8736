"""A document beside the specification that it changes: what the checks of one proposal share."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache

from control_layer.contracts._checks.reading.document import read_document
from control_layer.contracts._checks.reading.layout import Clause
from control_layer.contracts._checks.reading.statements import Statement, read_statements
from control_layer.contracts._checks.reading.targets import Targets
from control_layer.contracts._checks.reading.terms import price_basis
from control_layer.contracts._checks.reading.timing import Timing
from control_layer.contracts._ops import Op, Row

MAX_PLACES = 20
"""How many places of a quote that occurs more than once are tried."""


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


@lru_cache(maxsize=2)
def read_evidence(text: str, given: date, rows: tuple[Row, ...], basis: str | None) -> Evidence:
    """Kept, since each corrected reply is checked against the same document."""
    return Evidence(text, given, rows, basis)
