"""The day from which a statement takes effect, looked for from the nearest wording outwards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from enum import IntEnum
from typing import NamedTuple

from control_layer.contracts._checks import cues
from control_layer.contracts._checks.dates import Mention
from control_layer.contracts._checks.document import Document
from control_layer.contracts._checks.layout import Clause
from control_layer.contracts._checks.services import names
from control_layer.contracts._checks.statements import Statement

_TAKES_EFFECT = cues.words(
    r"примен[яи]|действ(?:у[ею]т|ие)|вступ|распростран|оказ[ыа]|предоставл|начал|начин|ввод|начисл",
    r"производ|выполн|effect|appl(?:y|ies)|commenc|start|begin|force|provide|suppl|bill"
    r"|charge|live",
)
_OF_CHANGES = cues.words(
    r"изменени|услуг|спецификац|отношени|цен[аы]|тариф|позици|услови|начислен|работ|chang|servic",
    r"items?\b|schedule|pric|charg|fees|billing|commencement|variations|amendments",
)
_OF_OTHER_THINGS = cues.words(r"реквизит|ндс|счет[аоы]|адрес\b|vat\b|bank|invoices|notices")
_OF_PRICES = cues.words(r"цен[аы]|тариф|prices")
_MAX_GENERAL = 50


class _Rank(IntEnum):
    """What a date is said of. The higher is the nearer to a change that has none of its own."""

    AGREEMENT_AT_SIGNING = 1
    AGREEMENT = 2
    CHANGES = 3


class _General(NamedTuple):
    days: frozenset[date]
    statement: Statement
    billing: str | None
    rank: _Rank


class Timing:
    def __init__(self, document: Document, statements: Sequence[Statement]) -> None:
        self._document = document
        self._dated: dict[Clause, list[Statement]] = defaultdict(list)
        self._of_clause: dict[str, set[date]] = defaultdict(set)
        self._general: list[_General] = []
        for statement in statements:
            sentence = statement.sentence
            if statement.dates and not document.is_inert(sentence):
                self._dated[sentence.clause].append(statement)
                if not sentence.line and not _is_a_change(statement):
                    self._note(statement)
        del self._general[_MAX_GENERAL:]

    def _note(self, statement: Statement) -> None:
        sentence, start = statement.sentence, statement.start
        for mention in statement.dates:
            end = statement.end if mention is statement.dates[-1] else mention.end
            words = f"{sentence.text[start : mention.start]} {sentence.text[mention.end : end]}"
            cited = [
                number
                for it in sentence.references
                if it.kind == "clause" and start <= it.span[0] < end
                for number in it.numbers
            ]
            start = mention.end
            labelled = mention.role == "bare" and (
                sentence.clause.number or _TAKES_EFFECT.search(words)
            )
            if not (mention.role == "start" or labelled):
                continue
            if cited and not sentence.is_total and cues.OF_CLAUSES.search(words.strip()):
                for number in cited:
                    self._of_clause[number] |= mention.days
            elif rank := self._rank(statement, mention, words):
                billing = None if cues.INCLUDING.search(words) else cues.billing_of(words)
                self._general.append(_General(mention.days, statement, billing, rank))

    def _rank(self, statement: Statement, mention: Mention, words: str) -> _Rank | None:
        if statement.sentence.is_total:
            return _Rank.AGREEMENT_AT_SIGNING
        if _OF_OTHER_THINGS.search(words) and not _OF_PRICES.search(words):
            return None
        if not _TAKES_EFFECT.search(statement.sentence.text):
            return _Rank.CHANGES if statement.verbs else _Rank.AGREEMENT_AT_SIGNING
        if _OF_CHANGES.search(words) or statement.subjects:
            return _Rank.CHANGES
        at_signing = mention.days == {self._document.signed}
        return _Rank.AGREEMENT_AT_SIGNING if at_signing else _Rank.AGREEMENT

    def starts(self, statement: Statement, name: str, billing: str, ending: bool) -> set[date]:
        """For an `ending`, the first day without the service."""
        found = self._nearest(statement, name, billing, ending)
        return next(filter(None, found), set())

    def _nearest(
        self, statement: Statement, name: str, billing: str, ending: bool
    ) -> Iterator[set[date]]:
        clause = statement.sentence.clause
        own = _days(statement.dates, ending)
        yield {min(own)} if own and clause.cells and len(statement.dates) > 1 else own
        if not clause.cells:
            yield self._in_clause(clause, statement, ending)
        for above in (clause, *clause.leads):
            yield self._of_clause.get(above.number, set())
            if above is not clause and (above.number or above.text.endswith(":")):
                yield self._in_clause(above, None, ending)
        fitting = [it for it in self._general if it.billing in (None, billing)]
        special = [it for it in fitting if it.statement.subjects]
        yield {day for it in special if names(it.statement.features, name) for day in it.days}
        for rank in reversed(_Rank):
            ranked = [it for it in fitting if it.rank == rank]
            plain = [it for it in ranked if not it.statement.subjects]
            yield {day for it in plain or ranked for day in it.days}
        yield {self._document.signed} if self._document.signed else set()

    def _in_clause(self, clause: Clause, statement: Statement | None, ending: bool) -> set[date]:
        def place(it: Statement) -> tuple[int, int]:
            return it.sentence.span[0], it.start

        dated = self._dated.get(clause, [])[:_MAX_GENERAL]
        earlier = [it for it in dated if statement is None or place(it) < place(statement)]
        later = dated[len(earlier) :]
        return next(
            filter(None, (_days(it.dates, ending) for it in (*earlier[::-1], *later))), set()
        )


def _is_a_change(statement: Statement) -> bool:
    """Its date is its own, and no other statement's."""
    named = statement.subjects or statement.titles or statement.items
    acts = statement.amounts or {kind for _, kind in statement.verbs} - {"set"}
    listing = statement.text.endswith(":") and "add" in statement.actions
    return bool(named and acts) or listing


def ends(statement: Statement) -> set[date]:
    """The first day on which a change that is made for a time no longer holds."""
    return _of_role(statement.dates, "end")


def _of_role(mentions: Iterable[Mention], role: str) -> set[date]:
    return {day for it in mentions if it.role == role for day in it.days}


def _days(mentions: Sequence[Mention], ending: bool) -> set[date]:
    last = _of_role(mentions, "end") if ending else set()
    return _of_role(mentions, "start") or last or _of_role(mentions, "bare")
