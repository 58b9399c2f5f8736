"""Where two proposals lead to different specifications, on any day.

Ops, their order, quotes and the spelling of a name or a unit do not count.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import SequenceMatcher

from control_layer._language.messages import Message
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._records import Difference, Step
from control_layer.contracts._spec import Change, name_key, of_rows
from control_layer.contracts._text.units import Unit, unit_of
from control_layer.contracts._text.words import roots, stems
from control_layer.contracts._timeline import Timeline
from control_layer.contracts._verify import locate_quote

# Past any id in use, since new rows are paired by what they are.
_NEW = 10**8
_MAX_PAIRS = 40_000
_PROVISIONS = {
    "DISCOUNT": Message("Discount"),
    "TERM": Message("Term"),
    "INDEXATION": Message("Indexation"),
    "VAT": Message("VAT"),
}


@dataclass(eq=False)
class _Service:
    """What one reading makes of one service."""

    name: str
    steps: list[Step] = field(default_factory=list)
    renamed: str | None = None

    @property
    def course(self) -> tuple[Hashable, ...]:
        return tuple((it.effective_date, _figures(it.row)) for it in self.steps)

    @property
    def site(self) -> str | None:
        return next((it.row.site for it in reversed(self.steps) if it.row), None)

    @property
    def measures(self) -> set[Unit | None]:
        return {unit_of(it.row.unit) for it in self.steps if it.row} - {None}


def differences(
    timeline: Timeline, first: Proposal, second: Proposal, text: str
) -> list[Difference]:
    planned, others = timeline.plan(first, _NEW), timeline.plan(second, _NEW)
    (ours, our_new), (theirs, their_new) = _services(timeline, planned), _services(timeline, others)
    pairs = [(id_, ours.get(id_), theirs.get(id_)) for id_ in ours | theirs]
    pairs += [("", *pair) for pair in _paired(our_new, their_new, text)]
    return [
        Difference(
            service=next(it.name for it in (one, other) if it),
            row_id=row_id or None,
            first=one.steps if one else [],
            second=other.steps if other else [],
        )
        for row_id, one, other in pairs
        if not (one and other and _agree(one, other))
    ] + list(_of_provisions(timeline, planned, others))


def _of_provisions(timeline: Timeline, *plans: list[Change]) -> Iterator[Difference]:
    """A term that goes on by itself moves no charge, so it is as good as none."""
    has_an_end = any(it.expiry for it in timeline.provisions.of("TERM"))
    sides: dict[Hashable, tuple[list[Change], list[Change]]] = {}
    for side, plan in enumerate(plans):
        new = {it.row.id: _figures(it.row) for it in of_rows(plan) if it.row.number >= _NEW}
        for it in plan:
            if it.provision and (it.op != "TERM" or it.provision.last_day or has_an_end):
                row = new.get(it.row_id or "", it.row_id)
                sides.setdefault((it.op, row), ([], []))[side].append(it)
    for ours, theirs in sides.values():
        if list(map(_effect, ours)) != list(map(_effect, theirs)):
            first, second = (
                [Step(it.effective_date, None, _quote(it), it.provision) for it in side]
                for side in (ours, theirs)
            )
            one = (ours or theirs)[0]
            listed = one.row_id if timeline.of(one.row_id or "") else None
            yield Difference(service=_PROVISIONS[one.op], row_id=listed, first=first, second=second)


def _effect(change: Change) -> Hashable:
    it = change.provision
    assert it is not None
    return (
        it.last_day
        if it.kind == "TERM"
        else (change.effective_date, it.percent, it.amount, it.until)
    )


def _quote(change: Change | None) -> str:
    return change.source.source_quote if change and change.source else ""


def with_questions_of(
    ours: Proposal, theirs: Proposal, disputed: Sequence[Step], text: str
) -> Proposal:
    """Ours, and what only they ask. To take a side in a dispute answers a question about it."""
    asked = [op for op in ours.ops if op.op == "UNRESOLVED"]

    def is_new(question: Op) -> bool:
        quotes = [op.source_quote for op in asked if {*question.candidates} <= {*op.candidates}]
        quotes += [step.source_quote for step in disputed]
        return not any(_overlap(question.source_quote, it, text) for it in quotes)

    added = (op for op in theirs.ops if op.op == "UNRESOLVED" and is_new(op))
    return Proposal(ours.mode, (*ours.ops, *added), ours.facts.over(theirs.facts))


def _services(timeline: Timeline, plan: list[Change]) -> tuple[dict[str, _Service], list[_Service]]:
    """The listed rows that it changes, by id, and the new ones."""
    planned = _respelt(of_rows(plan))
    after = timeline.with_(planned, {it.row.id for it in planned})
    made: dict[str, dict[date, Change]] = {}
    for change in planned:
        made.setdefault(change.row.id, {})[change.effective_date] = change
    listed, new = {}, []
    for row_id, changes in made.items():
        service = _Service(next(iter(changes.values())).row.title)
        state = timeline.row(row_id, min(changes))
        for day in sorted({*changes, *(it for it in timeline.days(row_id) if it > min(changes))}):
            row, own = after.row(row_id, day), changes.get(day)
            moved = own and own.before and own.before.site and "site" in own.fields
            if own and own.source and own.source.new_name:
                service.renamed, moved = name_key(own.source.new_name), True
            # A step is a day on which the row moves, or is kept from moving.
            states = row, state, timeline.row(row_id, day)
            if moved or len({(_figures(it), it and unit_of(it.unit)) for it in states}) > 1:
                service.steps.append(Step(day, row, _quote(own)))
            state = row
        if int(row_id[1:]) >= _NEW:
            new.append(service)
        elif service.steps:
            listed[row_id] = service
    return listed, new


def _respelt(planned: list[Change]) -> list[Change]:
    """To end a row and add it under another spelling is to keep it, unless that charges it anew."""
    ended = [it for it in planned if it.after is None and it.row.billing in ("monthly", "usage")]
    added = [it for it in planned if it.row.number >= _NEW]
    kept: dict[int, Change | None] = {}
    for new in added if len(added) * len(ended) <= _MAX_PAIRS else ():
        for old in ended:
            same_day = old.effective_date == new.effective_date
            if same_day and id(old) not in kept and _alike(old.row.title, new.row.title):
                row = replace(new.row, id=old.row.id, name=old.row.name)
                kept |= {id(old): replace(new, after=row), id(new): None}
                break
    return list(filter(None, (kept.get(id(it), it) for it in planned)))


def _paired(
    ours: list[_Service], theirs: list[_Service], text: str
) -> Iterator[tuple[_Service | None, _Service | None]]:
    """New rows, the surest pairs first."""

    def named_alike(one: _Service, other: _Service) -> bool:
        return _alike(one.name, other.name)

    def quoted_alike(one: _Service, other: _Service) -> bool:
        ours, theirs = (
            {it for it in roots(name) if len(it) > 2} for name in (one.name, other.name)
        )
        related = len(ours & theirs) * 2 >= min(len(ours), len(theirs))
        return related and _overlap(one.steps[0].source_quote, other.steps[0].source_quote, text)

    rounds: list[tuple[Callable[[_Service], Hashable], Callable[[_Service, _Service], bool]]] = [
        (lambda it: (name_key(it.name), it.course), _agree),
        (lambda it: name_key(it.name), named_alike),
        (lambda it: it.course, named_alike),
        (lambda it: it.course, quoted_alike),
        (lambda it: None, named_alike),
    ]
    left, right = dict.fromkeys(ours), dict.fromkeys(theirs)
    for key, fits in rounds:
        groups: dict[Hashable, list[_Service]] = {}
        for service in right:
            groups.setdefault(key(service), []).append(service)
        for one in list(left):
            group = groups.get(key(one), [])
            if other := next(
                (it for it in group[: _MAX_PAIRS // len(ours)] if fits(one, it)), None
            ):
                group.remove(other)
                del left[one], right[other]
                yield one, other
    yield from ((it, None) for it in left)
    yield from ((None, it) for it in right)


def _agree(one: _Service, other: _Service) -> bool:
    ours, theirs = one.measures, other.measures
    if one.renamed != other.renamed or (
        one.site and other.site and not _alike(one.site, other.site)
    ):
        return False
    return one.course == other.course and (ours == theirs or not (ours and theirs))


def _figures(row: Row | None) -> Hashable:
    return row and (row.quantity, row.unit_price, row.billing, row.ends_on)


def _alike(one: str, other: str) -> bool:
    """One is the other cut short, or with a letter or two astray. Another size is another thing."""
    ours, theirs = stems(one), stems(other)
    if ours and theirs and (ours <= theirs or theirs <= ours):
        return True
    # A lone letter or a number tells «зал А» from «зал Б».
    same_marks = all(len(it) > 1 and it.isalpha() for it in ours ^ theirs)
    return same_marks and SequenceMatcher(None, name_key(one), name_key(other)).ratio() >= 0.9


def _overlap(one: str, other: str, text: str) -> bool:
    ours, theirs = locate_quote(one, text), locate_quote(other, text)
    return bool(ours and theirs and ours[0] < theirs[1] and theirs[0] < ours[1])
