"""The day from which a statement takes effect, looked for from the nearest wording outwards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from control_layer.contracts._checks.reading.document import Document
from control_layer.contracts._checks.reading.layout import Clause
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.dates import DAY, Mention, months_on
from control_layer.contracts._checks.words.services import names
from control_layer.contracts._checks.words.units import Unit
from control_layer.contracts._ops import Row

_TAKES_EFFECT = cues.words(
    r"примен[яи]|действ(?:у[ею]т|ие)|вступ|распростран|оказ[ыа]|предоставл|начал|начин|ввод|начисл",
    r"производ|выполн|effect|appl(?:y|ies)|commenc|start|begin|force|provide|suppl|bill"
    r"|charge|live",
)
_OF_CHANGES = cues.words(
    r"изменени|услуг|спецификац|отношени|цен[аы]|тариф|позици|услови|начислен|работ|chang|servic",
    r"items?\b|schedule|pric|charg|fees|billing|commencement|variations|amendments",
)
_OF_CLAUSES = cues.words(
    r"(?:изменени|положени|услови|действие)\w*,? (?:\w+ ){0,3}(?:пункт|пп?\.)|^(?:пункт|пп?\.)",
    r"(?:, |а )(?:по )?(?:пункт|пп?\.)|(?:changes?|amendments?) (?:\w+ ){1,3}(?:clause"
    r"|paragraph|section)",
    r"^(?:clause|paragraph|section)",
)
_OF_OTHER_THINGS = cues.words(r"реквизит|ндс|счет[аоы]|адрес\b|vat\b|bank|invoices|notices")
_OF_PRICES = cues.words(r"цен[аы]|тариф|prices")
_OF_BILLING = cues.words(r"начисл|тарифи[кц]|billing|billed|charg\w+ (?:start|begin|from)")
_FOR_A_TIME = cues.words(r"в течение|перв\w+ \w+ месяц|на срок|for the first|for a period of")
_MAX_GENERAL = 50


class _Of(Enum):
    """What a date that stands apart from any one change is said of."""

    CHANGES = auto()
    AGREEMENT = auto()
    SIGNING = auto()
    OTHER_THINGS = auto()
    UNKNOWN = auto()


class _General(NamedTuple):
    days: frozenset[date]
    statement: Statement
    billing: str | None
    of: _Of


class Timing:
    def __init__(self, document: Document, statements: Sequence[Statement]) -> None:
        self._document = document
        self._dated: dict[Clause, list[Statement]] = defaultdict(list)
        self._of_clause: dict[str, set[date]] = defaultdict(set)
        self._general: list[_General] = []
        self._anywhere: set[date] = set()
        for statement in statements:
            sentence = statement.sentence
            if statement.dates and not (
                document.is_inert(sentence) or self._is_the_head(statement)
            ):
                self._anywhere |= _of_role(statement.dates, "start")
                self._dated[sentence.clause].append(statement)
                if not sentence.line and not _is_a_change(statement):
                    self._note(statement)
        del self._general[_MAX_GENERAL:]

    @property
    def has_a_start(self) -> bool:
        """Whether anything but the agreement itself, or its particulars, starts on a set day."""
        other = _general_days(self._general, _Of.OTHER_THINGS)
        return bool(self._anywhere - other - {self._document.signed})

    def _is_the_head(self, statement: Statement) -> bool:
        own = [it for it in statement.dates if it.role != "cited"]
        signing = len(own) == 1 and own[0].role == "bare" and self._document.signed in own[0].days
        return signing and not statement.sentence.clause.number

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
            if cited and not sentence.is_total and _OF_CLAUSES.search(words.strip()):
                for number in cited:
                    self._of_clause[number] |= mention.days
            else:
                billing = None if cues.INCLUDING.search(words) else cues.billing_of(words)
                of = self._said_of(statement, mention, words)
                self._general.append(_General(mention.days, statement, billing, of))

    def _said_of(self, statement: Statement, mention: Mention, words: str) -> _Of:
        if statement.sentence.is_total:
            return _Of.UNKNOWN
        if _OF_OTHER_THINGS.search(words) and not _OF_PRICES.search(words):
            return _Of.OTHER_THINGS
        if not _TAKES_EFFECT.search(statement.sentence.text):
            return _Of.UNKNOWN
        if _OF_CHANGES.search(words) or statement.subjects:
            return _Of.CHANGES
        return _Of.SIGNING if mention.days == {self._document.signed} else _Of.AGREEMENT

    def starts(self, statement: Statement, name: str, billing: str, ending: bool) -> set[date]:
        """The days that the wording allows. For an `ending`, the first without the service."""
        fitting = [it for it in self._general if it.billing in (None, billing)]
        if days := next(filter(None, self._plainly(statement, name, fitting, ending)), None):
            return days
        # Nothing ties a date to this change, so each that may be meant will do.
        said = {of: _general_days(fitting, of) for of in _Of}
        days = said[_Of.UNKNOWN] | said[_Of.OTHER_THINGS]
        if billing == "one_time" or not (said[_Of.AGREEMENT] or said[_Of.SIGNING]):
            days |= self._anywhere
        if said[_Of.AGREEMENT] or said[_Of.SIGNING] or said[_Of.UNKNOWN]:
            return days | (said[_Of.AGREEMENT] or said[_Of.SIGNING])
        return days | set(filter(None, [self._document.signed]))

    def _plainly(
        self, statement: Statement, name: str, general: list[_General], ending: bool
    ) -> Iterator[set[date]]:
        clause = statement.sentence.clause
        own = _days(statement.dates, ending)
        if not (clause.cells or ending):
            yield self._billed_from(statement)
        yield {min(own)} if own and clause.cells and len(statement.dates) > 1 else own
        if not clause.cells:
            yield self._in_clause(clause, statement, ending)
        for above in (clause, *clause.leads):
            yield self._of_clause.get(above.number, set())
            if above is not clause and (above.number or above.text.endswith(":")):
                yield self._in_clause(above, None, ending)
        named = [it for it in general if it.statement.subjects and it.of is not _Of.OTHER_THINGS]
        yield {day for it in named if names(it.statement.features, name) for day in it.days}
        yield _general_days(general, _Of.CHANGES)

    def _billed_from(self, statement: Statement) -> set[date]:
        """A service that is handed over on one day may be charged for from another."""
        return {
            day
            for it in self._dated.get(statement.sentence.clause, [])[:_MAX_GENERAL]
            if it.before is statement and not it.amounts and _OF_BILLING.search(it.text)
            if "remove" not in it.actions
            for day in _of_role(it.dates, "start")
        }

    def ends(self, statement: Statement, row: Row) -> set[date]:
        """The first day on which a change that is made for a time no longer holds."""
        months = [it.value for it in statement.figures if it.unit == Unit("months", 1)]
        if months and 0 < months[0] < 120 and _FOR_A_TIME.search(statement.text):
            starts = self.starts(statement, row.name, row.billing, ending=False)
            return {months_on(day, int(months[0])) for day in starts}
        return _of_role(statement.dates, "end")

    def _in_clause(self, clause: Clause, statement: Statement | None, ending: bool) -> set[date]:
        def place(it: Statement) -> tuple[int, int]:
            return it.sentence.span[0], it.start

        dated = self._dated.get(clause, [])[:_MAX_GENERAL]
        earlier = [it for it in dated if statement is None or place(it) < place(statement)]
        later = dated[len(earlier) :]
        return next(
            filter(None, (_days(it.dates, ending) for it in (*earlier[::-1], *later))), set()
        )


def _general_days(general: list[_General], of: _Of) -> set[date]:
    found = [it for it in general if it.of is of]
    plain = [it for it in found if not it.statement.subjects]
    return {day for it in plain or found for day in it.days}


def _is_a_change(statement: Statement) -> bool:
    """Its date is its own, and no other statement's."""
    named = statement.subjects or statement.titles or statement.items
    acts = statement.amounts or statement.own_actions - {"set"}
    listing = statement.text.endswith(":") and "add" in statement.actions
    return bool(named and acts) or listing


def _of_role(mentions: Iterable[Mention], role: str) -> set[date]:
    return {day for it in mentions if it.role == role for day in it.days}


def _days(mentions: Sequence[Mention], ending: bool) -> set[date]:
    last = _of_role(mentions, "end") if ending else set()
    bare = _of_role(mentions, "bare")
    # "Ends 30 September" is of the last day with the service, as a rule.
    after = {day + DAY for day in bare if ending and (day + DAY).day == 1}
    return _of_role(mentions, "start") or last or bare | after
