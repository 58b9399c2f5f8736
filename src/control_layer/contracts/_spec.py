"""A specification as a list of rows: its text for a prompt, its totals, and what ops do to it."""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import date
from decimal import Decimal, localcontext
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import PlainSerializer, computed_field

from control_layer._core.decimals import EXACT, decimal_text
from control_layer._core.records import Hidden, Record
from control_layer._language.messages import Message, joined, pgettext
from control_layer.contracts._ops import Op, Proposal, ProvisionKind, Row, Terms
from control_layer.contracts._values import DAY, Day, Parsed, Percent, Price, money
from control_layer.contracts._words import figure

_HEADING = re.compile(r"\s*(?:(?:currency|provision): .*\n)+")
_ALIKE = str.maketrans("«»“”„ё–—‑", '"""""е---')
_PROVISIONS = {
    "DISCOUNT": pgettext("a provision", "discount"),
    "TERM": pgettext("a provision", "term"),
    "INDEXATION": pgettext("a provision", "indexation"),
    "VAT": Message("VAT"),
}


def _dated(day: date) -> date | None:
    return None if day == date.min else day


@dataclass(frozen=True)
class Provision(Parsed):
    """What a contract says besides its rows: a discount, its term, indexation or a VAT rate."""

    kind: ProvisionKind
    row_id: str | None = None
    """Of a discount on one row."""
    percent: Percent | None = None
    amount: Price | None = None
    """Of a discount that takes a sum off each month."""
    until: Day | None = None
    """The last day of a discount or of the term. None for one with no end."""
    renews: bool = False
    """Whether the term goes on by itself after `until`."""

    @property
    def last_day(self) -> date | None:
        return None if self.renews else self.until

    def __str__(self) -> str:
        parts = [_PROVISIONS[self.kind]]
        if self.amount is not None:
            amount = figure(Decimal(self.to_dict()["amount"]))
            parts.append(Message("of {amount} a month", amount=amount))
        elif self.percent is not None:
            percent = figure(Decimal(decimal_text(self.percent)))
            parts.append(Message("of {percent}%", percent=percent))
        if self.row_id:
            parts.append(pgettext("a discount", "on {row}", row=self.row_id))
        if self.until:
            parts.append(Message("until {day}", day=self.until))
        elif self.kind == "TERM":
            parts.append(Message("with no end"))
        if self.renews:
            parts.append(Message("and renewed by itself"))
        return joined(parts, " ")


@dataclass(frozen=True)
class Change(Record):
    """What happens to one row. With no `before` it is added, and with no `after` it is deleted.

    With neither, it states a `provision`.
    """

    before: Row | None
    after: Row | None
    effective_date: Annotated[date, PlainSerializer(_dated)]
    """`date.min`, and null in JSON, for an import that was given no date and has always held."""
    _: KW_ONLY
    source: Hidden[Op | None] = None
    """None in an event, and where no op names the row, as when a restatement leaves it out."""
    fields: tuple[str, ...] = ()
    """What an UPDATE sets. Its other fields are only as they stood on that date."""
    provision: Provision | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def op(self) -> Literal["ADD", "UPDATE", "DELETE", ProvisionKind]:
        if self.provision:
            return self.provision.kind
        return "ADD" if self.before is None else "DELETE" if self.after is None else "UPDATE"

    @property
    def row(self) -> Row:
        """Not of a provision."""
        row = self.after or self.before
        assert row is not None
        return row

    @computed_field  # type: ignore[prop-decorator]
    @property
    def row_id(self) -> str | None:
        return self.provision.row_id if self.provision else self.row.id

    @property
    def subject(self) -> str:
        return str(self.provision) if self.provision else self.row.title

    @property
    def day(self) -> date | None:
        """`effective_date`, if it has one."""
        return _dated(self.effective_date)

    @property
    def expiry(self) -> date | None:
        """The first day after the provision, or after the row as this change leaves it."""
        last = self.provision.last_day if self.provision else self.after and self.after.ends_on
        # Accounting systems write 31.12.9999 for no end.
        return last + DAY if last and last < date.max else None

    @property
    def start(self) -> date:
        """An end cannot be put off by the day on which it is said to take effect."""
        return min(self.effective_date, (self.provision and self.expiry) or date.max)


_Change = TypeVar("_Change", bound=Change)


def spec_text(
    rows: Iterable[Row], terms: Terms | None = None, provisions: Iterable[Change] = ()
) -> str:
    """A JSON list with one row to a line, under any known terms and a line for each provision."""
    heading = [f"provision: {it.provision}, from {it.day or 'the start'}\n" for it in provisions]
    if terms and any(terms):
        currency, basis = (it or "unknown" for it in terms)
        heading.insert(0, f"currency: {currency}; VAT: {basis}\n")
    lines = ",\n".join(json.dumps(row.to_dict(), ensure_ascii=False) for row in rows)
    return "".join(heading) + (f"[\n{lines}\n]" if lines else "[]")


def parse_spec(text: str) -> list[Row]:
    if heading := _HEADING.match(text):
        text = text[heading.end() :]
    try:
        return [Row.from_dict(row) for row in json.loads(text.strip() or "[]", parse_float=Decimal)]
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"spec_current is not a JSON list of rows: {error}") from None


def name_key(name: str) -> str:
    """Names are equal whatever a file format did to their spaces, case, dashes or quote marks."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().translate(_ALIKE).split())


def total(rows: Iterable[Row], billing: str) -> Decimal:
    """The sum of the rows' rounded amounts, as an invoice adds them."""
    with localcontext(EXACT):
        return sum((row.amount for row in rows if row.billing == billing), Decimal("0.00"))


def apply(rows: Sequence[Row], proposal: Proposal, next_number: int | None = None) -> list[Row]:
    """The rows after all the ops, whatever their dates. Raises `ValueError` as `changes` does."""
    return changed(rows, changes(rows, proposal, next_number))


def of_rows(made: Iterable[_Change]) -> list[_Change]:
    return [it for it in made if it.provision is None]


def changed(rows: Iterable[Row], made: Iterable[Change]) -> list[Row]:
    after: dict[str, Row | None] = {row.id: row for row in rows}
    after |= {change.row.id: change.after for change in of_rows(made)}
    return sorted(filter(None, after.values()), key=lambda row: row.number)


def changes(
    rows: Sequence[Row], proposal: Proposal, next_number: int | None = None
) -> list[Change]:
    """What the ops do, in order, and the provisions last.

    New ids start at `next_number`, or else after the highest in `rows`.
    Raises `ValueError` for an op that names no row.
    """
    first = next_number or max((row.number for row in rows), default=0) + 1
    ids = (f"r{number}" for number in itertools.count(first))
    ops = [op for op in proposal.ops if op.op != "UNRESOLVED" and not op.is_provision]
    made = list((_restated if proposal.mode == "full_replace" else _patched)(rows, ops, ids))
    # The later recorded wins, so those for a time go after the lasting ones that they lie over.
    provisions = sorted(
        (op for op in proposal.ops if op.is_provision),
        key=lambda op: (op.op == "DISCOUNT" and op.until is not None, _date(op)),
    )
    return made + [_provided(op, made) for op in provisions]


def named_by(target_name: str, ops: Iterable[Op]) -> list[Op]:
    """The ADDs that a discount's `target_name` may mean. A site tells namesakes apart."""
    key = name_key(target_name)
    found = [
        op
        for op in ops
        if op.op == "ADD"
        and key
        in (name_key(name := op.fields["name"]), name_key(f"{name} ({op.fields.get('site')})"))
    ]
    # A service and the one-time fee for setting it up often share a name.
    return [op for op in found if op.fields["billing"] != "one_time"] or found


def _provided(op: Op, made: Sequence[Change]) -> Change:
    row_id = op.target_id
    if op.target_name:
        meant = named_by(op.target_name, filter(None, (it.source for it in made)))
        if len(meant) != 1:
            raise ValueError(f"there is no single new row «{op.target_name}»")
        row_id = next(it.row_id for it in made if it.source is meant[0])
    kind = cast(ProvisionKind, op.op)
    provision = Provision(kind, row_id, op.percent, op.amount, op.until, bool(op.renews))
    return Change(None, None, _date(op), source=op, provision=provision)


def _patched(rows: Sequence[Row], ops: Sequence[Op], ids: Iterator[str]) -> Iterator[Change]:
    current = {row.id: row for row in rows}
    for op in ops:
        if op.op == "ADD":
            before, after = None, Row(next(ids), **_values(op))
        elif (before := current.pop(op.target_id or "", None)) is None:
            raise ValueError(f"there is no row {op.target_id}")
        elif op.op == "UPDATE":
            after = _updated(before, op)
        else:
            yield Change(before, None, _date(op), source=op)
            continue
        current[after.id] = after
        yield Change(before, after, _date(op), source=op)


def _restated(rows: Sequence[Row], ops: Sequence[Op], ids: Iterator[str]) -> Iterator[Change]:
    if (rows and not ops) or any(op.op != "ADD" for op in ops):
        raise ValueError("full_replace takes one ADD for each row, and no UPDATE or DELETE")
    unlisted: dict[str, list[Row]] = {}
    for row in rows:
        unlisted.setdefault(name_key(row.name), []).append(row)
    # Of namesakes, those with the op's own site and billing are taken first, whatever the order.
    taken: dict[int, Row] = {}
    for by_billing, fits in itertools.product((True, False), (_same_site, _site_unknown)):
        for at, op in enumerate(ops):
            namesakes = unlisted.get(name_key(op.fields["name"]), [])
            alike = (it for it in namesakes if not by_billing or it.billing == op.fields["billing"])
            if at not in taken and (before := next((it for it in alike if fits(it, op)), None)):
                namesakes.remove(before)
                taken[at] = before
    kept = {row.id for row in taken.values()}
    for at, op in enumerate(ops):
        before = taken.get(at)
        after = _updated(before, op) if before else Row(next(ids), **_values(op))
        yield Change(before, after, _date(op), source=op)
    # The old wording ends when the new one begins.
    start = min(map(_date, ops), default=date.min)
    yield from (Change(row, None, start) for row in rows if row.id not in kept)


def _same_site(row: Row, op: Op) -> bool:
    return name_key(row.site or "") == name_key(op.fields.get("site", ""))


def _site_unknown(row: Row, op: Op) -> bool:
    return not (row.site and op.fields.get("site"))


def _updated(row: Row, op: Op) -> Row:
    return replace(replace(row, **_values(op)), name=op.new_name or row.name)


def _values(op: Op) -> dict[str, Any]:
    """A price has two places, or more if it was given so. Only an amount is rounded."""
    return {k: money(v) if k == "unit_price" and money(v) == v else v for k, v in op.fields.items()}


def _date(op: Op) -> date:
    if op.effective_date is None:
        raise ValueError(f"{op.op} needs an effective_date")
    return op.effective_date
