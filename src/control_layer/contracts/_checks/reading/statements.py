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
_NOUN_PHRASE = re.compile(
    r"(?: (?!вместо|соответств|включительно|начиная|more|respectively|instead|with|from)"
    r"[^\W\d][\w-]{2,}){1,3}(?: \d+[a-z]+)?"
)
_THE_SERVICE = cues.words(
    r"(?:указанн|данн|эт|названн|нов|так)(?:ой|ая|ую|а|у) (?:услуг|позици)",
    r"(?:стоимость|цена|оказание|предоставление) услуги\b|за услугу\b",
    r"(?:this|that|such|said) service\b",
)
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
        """The figures that may say what a row becomes. A price given both ways counts once."""
        found = [
            it
            for it in self.figures
            if it.is_amount and not self.sentence.excepts(it.start)
            if it.unit is None or it.unit.dimension not in _TIME
        ]
        other = "excluded" if self.sentence.gross else "included"
        both = {"included", "excluded"} <= {it.basis for it in found}
        return [it for it in found if not (both and it.basis == other)]

    @cached_property
    def prices(self) -> list[Figure]:
        return [it for it in self.amounts if it.kind == "money"]

    def nouns(self, figure: Figure) -> set[str]:
        """The features of the few words that say what a number counts."""
        words = _NOUN_PHRASE.match(self.sentence.text, figure.end)
        after = _between(self.terms, figure.end, words.end()) if words else ()
        adjacent = figure.kind == "plain" and after and after[0].start <= figure.end + 1
        return {it.feature for it in after} if adjacent else set()

    @property
    def has_a_start(self) -> bool:
        return any(it.role == "start" for it in self.dates)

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

    @cached_property
    def is_aside(self) -> bool:
        """It sets a penalty, a condition, a limit or a level of service."""
        sentence = self.sentence
        priced = any(self.subjects or it.billing for it in self.prices)
        if cues.CONDITION.search(sentence.text):
            return True
        if sentence.clause.cells:
            return not (sentence.line or priced or "remove" in self.own_actions)
        names = (it.span() for it in quoted_names(self.text) if len(it[0].split()) < 7)
        unnamed = cues.blanked(self.text, names)
        limit = cues.LIMIT.search(unnamed) and not (self.verbs or self.has_a_start)
        return bool(limit or (cues.NOT_BILLED.search(unnamed) and not priced))


def read_statements(document: Document) -> dict[Sentence, list[Statement]]:
    found: dict[Sentence, list[Statement]] = {}
    last: Statement | None = None
    for clause in document.clauses:
        lead = document.of_clause[clause.parent][-1] if clause.parent else None
        before = found[lead][-1] if lead and lead.introduces else None
        for sentence in document.of_clause[clause]:
            found[sentence] = []
            for span in _parts(sentence):
                # "Exclude A and add B" has a verb each; "A by 2 and B by 3 are raised" shares one.
                actions = sentence.actions if not found[sentence] else frozenset()
                inherited = actions or (before.actions if before else frozenset())
                statement = Statement(sentence, *span, before, inherited)
                if not found[sentence] and _refers_back(statement):
                    statement.before = last
                found[sentence].append(statement)
                before = last = statement
    return found


def _refers_back(statement: Statement) -> bool:
    """As "The price of this service is…" does, in a clause of its own."""
    sentence = statement.sentence
    if sentence.clause.cells or not _THE_SERVICE.search(statement.text):
        return False
    return not (statement.subjects or statement.titles or statement.items or sentence.is_total)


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
        or any(phrase.nouns(it) for it in phrase.amounts)
        or cues.REST.search(phrase.text),
        "amount": any(it.start not in sizes or phrase.nouns(it) for it in phrase.amounts),
        "date": phrase.has_a_start,
        "remove": "remove" in phrase.actions,
        "verb": phrase.actions - {"remove"},
    }
    return {name for name, found in present.items() if found}
