"""Which rows of the specification a statement speaks of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._checks.words.services import (
    Term,
    contradicts,
    name_kinds,
    name_subjects,
    names,
    row_features,
)
from control_layer.contracts._ops import Row

_PLURAL = re.compile(r"(?:[a-z]s|[ыи]|ов|[ое]к|[ая](?:м|ми|х)|ей|ий)$")
_GOVERNS = re.compile(r"(?:цен[аыуе]|стоимост[ьи]|аренд[аыуе]|ой|\bот|\bдля) $")
_SECTION = cues.words(r"раздел|section|part \w\b")


@dataclass(frozen=True)
class Aim:
    groups: tuple[tuple[Row, ...], ...] = ()
    """One for each service that is named. It has several rows where the words fit them alike."""
    optional: tuple[Row, ...] = ()
    """Rows that the words may or may not take in, as "all prices" does a one-time charge."""
    plural: bool = False
    each: bool = False
    by_name: bool = False
    """The statement itself has the rows' own words."""
    borrowed: bool = False
    """The statement names no service and goes on with an earlier one's."""

    @cached_property
    def rivals(self) -> dict[str, tuple[Row, ...]]:
        """For each row that may be meant, the rows that fit as well, itself included."""
        groups = (*self.groups, *((row,) for row in self.optional))
        return {row.id: group for group in groups for row in group}


class Targets:
    def __init__(self, rows: Sequence[Row], statements: Sequence[Statement]) -> None:
        self._rows = rows
        self._statements = statements
        self._by_number = {row.number: row for row in rows}
        self._by_name: dict[str, list[Row]] = defaultdict(list)
        self._by_feature: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_name[skeleton(row.name)].append(row)
            for feature in row_features(row):
                self._by_feature[feature].append(row)
        self._named: dict[Statement, Aim] = {}
        self._aims: dict[Statement, Aim] = {}
        for statement in statements:
            self._named[statement] = self._by_words(statement)
        for statement in statements:
            self._aims[statement] = self._aim(statement)

    def __getitem__(self, statement: Statement) -> Aim:
        return self._aims[statement]

    def _aim(self, statement: Statement) -> Aim:
        named = self._named[statement]
        if named.groups or statement.subjects or statement.items or statement.sentence.line:
            return named
        earlier = self._aims[statement.before] if statement.before else Aim()
        if _is_general(statement, bool(earlier.groups)):
            return self._everything(statement)
        measured = [
            row for it in sorted(statement.priced_by) for row in self._by_feature.get(it, ())
        ]
        if measured and not any(row.id in earlier.rivals for row in measured):
            return Aim((tuple(measured),))
        if earlier.groups and not statement.titles:
            # "The links: copper, 7; fibre, 5" has the noun once.
            told = {it for it in statement.features if it.startswith(("medium=", "rank=", "size="))}
            noun = frozenset(it for group in earlier.groups for it in name_kinds(group[0].name))
            if told and (groups := self._fitting(noun | told, noun, loosely=False)):
                return Aim(groups, by_name=True)
            return replace(earlier, by_name=False, borrowed=True)
        return Aim(self._fitting(statement.features, frozenset(), loosely=True))

    def _by_words(self, statement: Statement) -> Aim:
        line = statement.sentence.line
        titles = line.names if line else statement.titles
        exact = [tuple(rows) for it in titles if (rows := self._by_name.get(skeleton(it)))]
        groups = tuple(exact) if line else ()
        if not groups:
            groups = self._fitting(statement.features, statement.subjects, loosely=False)
            if not groups and statement.subjects:
                groups = self._fitting(statement.features, statement.subjects, loosely=True)
            called = {row for group in exact for row in group}
            groups = (*exact, *(group for group in groups if called.isdisjoint(group)))
        numbered = self._numbered(statement.items)
        if not groups and not statement.subjects:
            return Aim(tuple((row,) for row in numbered))
        groups = tuple(_narrowed(group, statement, numbered) for group in groups)
        if len(numbered) > 1 and any(set(numbered) <= set(group) for group in groups):
            groups = tuple((row,) for row in numbered)
        plural = bool(cues.PRICES_IN_PLURAL.search(statement.text)) or any(
            _is_plural(statement.sentence.text, term)
            for term in statement.terms
            if term.feature in statement.subjects
        )
        return Aim(
            groups, plural=plural, each=bool(cues.EACH.search(statement.text)), by_name=bool(groups)
        )

    def _numbered(self, items: Iterable[str]) -> list[Row]:
        """A code with a letter, past the first section's, says nothing of a row's id."""
        numbers = [int(item.lstrip("aа")) for item in items if item.lstrip("aа").isdecimal()]
        return [self._by_number[number] for number in numbers if number in self._by_number]

    def _fitting(
        self, features: frozenset[str], subjects: frozenset[str], loosely: bool
    ) -> tuple[tuple[Row, ...], ...]:
        alike: dict[frozenset[str], list[Row]] = defaultdict(list)
        for row in self._candidates(features):
            own = name_kinds(row.name)
            if contradicts(features, row) or (subjects and own and not own & subjects):
                continue
            if loosely or names(features, row.name):
                alike[row_features(row) & features].append(row)
        best = [shared for shared in alike if not any(shared < other for other in alike)]
        groups = [sorted(alike[shared], key=lambda row: row.number) for shared in best]
        groups = [_closest(group, features) for group in groups]
        if loosely:
            groups = [[row for group in groups for row in group]] if groups else []
        return tuple(sorted(map(tuple, groups), key=lambda group: group[0].number))

    def _candidates(self, features: frozenset[str]) -> Iterable[Row]:
        """A row that has every known feature outdoes the rest, which need not then be looked at."""
        known = {it for it in features if it in self._by_feature}
        lists = [self._by_feature[it] for it in sorted(known)]
        rarest: list[Row] = min(lists, key=len, default=[])
        complete = [row for row in rarest if known <= row_features(row)]
        return complete or dict.fromkeys(row for rows in lists for row in rows)

    def _singled_out(self, features: frozenset[str]) -> tuple[tuple[Row, ...], ...]:
        """The rows that are alone in having one of these words."""
        found = (self._by_feature.get(it, []) for it in sorted(features))
        return tuple(tuple(rows) for rows in found if len(rows) == 1)

    @cached_property
    def _spared(self) -> set[Row]:
        """The rows that the document takes out of a general change, or prices by name."""
        spared: set[Row] = set()
        for statement in self._statements:
            sentence = statement.sentence
            if sentence.excepted and statement.start == 0:
                features = frozenset(
                    it.feature for it in sentence.terms if sentence.excepts(it.start)
                )
                groups = self._fitting(features, frozenset(), loosely=False)
                groups += self._singled_out(
                    features - {it for group in groups for row in group for it in row_features(row)}
                )
                spared.update(row for group in groups for row in group)
                items = [it for it in sentence.references if it.kind != "other"]
                numbers = [n for it in items if sentence.excepts(it.span[0]) for n in it.numbers]
                spared.update(() if groups else self._numbered(numbers))
            priced = any(it.kind in ("money", "percent") for it in statement.amounts)
            if not sentence.is_total and (priced or statement.actions == {"remove"}):
                counted = not priced and statement.amounts
                groups = () if counted else self._named[statement].groups
                spared.update(row for group in groups for row in group)
        return spared

    def _everything(self, statement: Statement) -> Aim:
        billing = cues.billing_of(
            statement.sentence.without_exceptions[statement.start : statement.end]
        )
        closed = billing or _SECTION.search(statement.text)
        closed = closed or cues.ONE_TIME.search(statement.sentence.text[statement.start :][:500])
        rows = [row for row in self._rows if row not in self._spared]
        meant = [row for row in rows if row.billing == (billing or "monthly")]
        once = [] if closed else [row for row in rows if row.billing == "one_time"]
        # A row that the clause goes on to name may be an exception, in words that are not known.
        named = {
            id_
            for it in self._statements
            if it.sentence.clause is statement.sentence.clause and not it.amounts
            for id_ in self._named[it].rivals
        }
        return Aim(
            tuple((row,) for row in meant if row.id not in named),
            (*once, *(row for row in meant if row.id in named)),
        )


def _is_plural(text: str, term: Term) -> bool:
    """«Кроссировки» are several, but «цена кроссировки» is the price of one."""
    word = text[term.start : term.end]
    of_one = _GOVERNS.search(text, max(0, term.start - 30), term.start)
    return bool(_PLURAL.search(word)) and not (of_one and word.endswith(("и", "ы")))


def _is_general(statement: Statement, has_antecedent: bool) -> bool:
    relative = any(it.kind in ("percent", "factor") for it in statement.amounts)
    if relative and statement.actions & {"up", "down", "discount"}:
        everything = cues.ALL.search(statement.text) or cues.REST.search(statement.text)
        return bool(everything or (cues.PRICES.search(statement.text) and not has_antecedent))
    whole = cues.ALL_SERVICES.search(statement.text) or cues.TERMINATED.search(statement.text)
    return "remove" in statement.actions and bool(whole)


def _closest(rows: list[Row], features: frozenset[str]) -> list[Row]:
    """A "cross-connect" is the link rather than its installation."""
    extra = [
        (
            len(name_kinds(row.name) - features),
            name_subjects(row.name).isdisjoint(features),
        )
        for row in rows
    ]
    fewest = min(extra)
    return [row for row, count in zip(rows, extra, strict=True) if count == fewest]


def _narrowed(group: Sequence[Row], statement: Statement, numbered: list[Row]) -> tuple[Row, ...]:
    old = {it.value for it in statement.figures if it.role == "old"}
    billing = cues.billing_of(statement.text) or "monthly"
    for test in (
        lambda row: row.billing == billing,
        lambda row: row.quantity in old,
        lambda row: row in numbered,
    ):
        group = list(filter(test, group)) or group
    return tuple(group)
