"""Sentences cut into statements, so that each amount and date stays with its own service."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeVar

from control_layer.contracts._checks.reading.document import Document
from control_layer.contracts._checks.reading.sentences import Sentence
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.dates import Mention
from control_layer.contracts._checks.words.figures import Figure, quoted_names
from control_layer.contracts._checks.words.quotes import Span
from control_layer.contracts._checks.words.services import Term, kinds, subjects
from control_layer.contracts._checks.words.units import units_in
from control_layer.contracts._ops import quantity_text

_PHRASE_END = re.compile(r"(?<=,) |(?= (?:и|а|and|while|whereas|plus) )")
_PER = re.compile(
    r"\b(?:за|per|стоимост\w+|цен[аыуе]|price of) (?:1 |один |одно\w+ |кажд\w+ |an? |one )?(\w+)"
    r"|\b(hour)ly"
)
# A form gives one service over several lines: "Name: …", "Quantity: …", "Price: …".
_FIELD = re.compile(r"[^:.;]{2,40}: \S")
_FIRST_FIELD = cues.words(r"наименовани|названи|услуга|итог|всего|service:|name|description|total")
_TIME = ("days", "months", "years")


class _Placed(Protocol):
    @property
    def start(self) -> int: ...


_P = TypeVar("_P", bound=_Placed)


def _between(items: Sequence[_P], start: int, end: int) -> Sequence[_P]:
    first, last = (bisect_left(items, at, key=lambda it: it.start) for at in (start, end))
    return items[first:last]


@dataclass(eq=False)
class Statement:
    """A row of a table, or the part of a sentence that says one thing of one service."""

    sentence: Sentence
    start: int
    end: int
    before: "Statement | None" = field(default=None, repr=False)
    """What it may lean on for a subject or a verb: the one before, or its clause's lead."""
    inherited: frozenset[str] = frozenset()

    @cached_property
    def text(self) -> str:
        return self.sentence.text[self.start : self.end]

    @cached_property
    def figures(self) -> Sequence[Figure]:
        return _between(self.sentence.figures, self.start, self.end)

    @cached_property
    def amounts(self) -> list[Figure]:
        """The figures that may say what a row becomes."""
        return [it for it in self.figures if _is_amount(it) and not self.sentence.excepts(it.start)]

    @cached_property
    def dates(self) -> Sequence[Mention]:
        return _between(self.sentence.dates, self.start, self.end)

    @cached_property
    def terms(self) -> Sequence[Term]:
        if self.sentence.line:
            return self.sentence.terms
        terms = _between(self.sentence.terms, self.start, self.end)
        return [it for it in terms if not self.sentence.excepts(it.start)]

    @cached_property
    def features(self) -> frozenset[str]:
        features = {term.feature for term in self.terms}
        if not self.sentence.line:
            units = [it.unit for it in self.amounts if it.unit]
            features |= {f"unit:{unit.dimension}" for unit in units} | self.priced_by
            features |= {
                f"was:{quantity_text(it.value)}" for it in self.figures if it.role == "old"
            }
        return frozenset(features)

    @cached_property
    def priced_by(self) -> frozenset[str]:
        """The measure by which it may name a service, as in "the price of a kilowatt"."""
        units = units_in(" ".join(map("".join, _PER.findall(self.text))))
        return frozenset(
            f"unit:{it.dimension}" for it in units if it.dimension not in (*_TIME, "count")
        )

    @cached_property
    def subjects(self) -> frozenset[str]:
        """The kinds of service that it is about: "links in the rack" is not about racks."""
        return subjects(self.sentence.text, self.terms) or kinds(self.features)

    @cached_property
    def titles(self) -> list[str]:
        """The names that it puts in quotation marks."""
        return [name[0][1:-1] for name in quoted_names(self.text)]

    @cached_property
    def items(self) -> list[str]:
        """The numbers of the specification's rows that it points at."""
        return [
            number
            for it in self.sentence.references
            if it.kind == "item" and self.start <= it.span[0] < self.end
            if not self.sentence.excepts(it.span[0])
            for number in it.numbers
        ]

    @cached_property
    def verbs(self) -> list[tuple[int, str]]:
        verbs = self.sentence.verbs
        return verbs[bisect_left(verbs, (self.start, "")) : bisect_left(verbs, (self.end, ""))]

    @cached_property
    def own_actions(self) -> frozenset[str]:
        return frozenset(kind for _, kind in self.verbs)

    @property
    def actions(self) -> frozenset[str]:
        return self.own_actions or self.inherited

    @property
    def shown(self) -> str:
        written = self.sentence.written
        return f"«{written if len(written) <= 160 else written[:160] + '…'}»"


def is_aside(statement: Statement) -> bool:
    """It sets a penalty, a condition or a level of service."""
    sentence = statement.sentence
    priced = statement.subjects and any(it.kind == "money" for it in statement.amounts)
    if sentence.clause.cells:
        return not (sentence.line or priced) or bool(cues.CONDITION.search(sentence.text))
    unbilled = cues.NOT_BILLED.search(statement.text) and not priced
    return bool(unbilled or cues.CONDITION.search(sentence.text))


def _is_amount(figure: Figure) -> bool:
    timely = figure.unit is not None and figure.unit.dimension in _TIME
    return figure.role not in ("old", "vat", "label") and not timely


def read_statements(document: Document) -> dict[Sentence, list[Statement]]:
    found: dict[Sentence, list[Statement]] = {}
    last_field: Statement | None = None
    for clause in document.clauses:
        lead = document.of_clause[clause.parent][-1] if clause.parent else None
        before = found[lead][-1] if lead and lead.introduces else None
        label = _FIELD.match(clause.text)
        if label and last_field and not _FIRST_FIELD.match(clause.text):
            before = last_field
        for sentence in document.of_clause[clause]:
            found[sentence] = []
            for span in _parts(sentence):
                # "Exclude A and add B" has a verb each; "A by 2 and B by 3 are raised" shares one.
                actions = sentence.actions if not found[sentence] else frozenset()
                inherited = actions or (before.actions if before else frozenset())
                before = Statement(sentence, *span, before, inherited)
                found[sentence].append(before)
        last_field = before if label and not clause.number else None
    return found


def _parts(sentence: Sentence) -> Iterator[Span]:
    if sentence.clause.cells:
        yield 0, len(sentence.text)
        return
    whole = [name.span() for name in quoted_names(sentence.text) if len(name[0]) < 100]
    whole += [(it.start, it.end) for it in sentence.figures]
    whole += [(it.start, it.end) for it in sentence.dates]
    whole += [it.span for it in sentence.references]
    whole += [it.span() for it in re.finditer(r"\([^()]{0,200}\)", sentence.text)]
    inside = {at for span in whole for at in range(*span)}
    cuts = [it.start() for it in _PHRASE_END.finditer(sentence.text) if it.start() not in inside]
    start, held = 0, set[str]()
    for first, last in itertools.pairwise([0, *sorted(set(cuts)), len(sentence.text)]):
        has = _contents(Statement(sentence, first, last))
        settled = "amount" in held or ("remove" in held and bool(has & {"amount", "verb", "date"}))
        if settled and held & has & {"service", "date"}:
            yield start, first
            start, held = first, set()
        held |= has
    yield start, len(sentence.text)


def _contents(phrase: Statement) -> set[str]:
    sizes = {term.start for term in phrase.terms if "=" in term.feature}
    qualified = any(term.feature.startswith(("medium", "rank", "place")) for term in phrase.terms)
    present = {
        "service": subjects(phrase.sentence.text, phrase.terms)
        or phrase.titles
        or phrase.items
        or qualified
        or phrase.priced_by
        or cues.REST.search(phrase.text),
        "amount": any(it.start not in sizes for it in phrase.amounts),
        "date": any(it.role == "start" for it in phrase.dates),
        "remove": "remove" in phrase.actions,
        "verb": phrase.actions - {"remove"},
    }
    return {name for name, found in present.items() if found}
