"""Why the monthly charge of one day is not that of another.

The days between are walked, and each cause is let in alone. So the effects always add up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal, localcontext

from control_layer._core.decimals import EXACT
from control_layer._language.messages import Message
from control_layer.contracts._billing.past_months import backdated
from control_layer.contracts._billing.records import ChargeChange, ContractChanges
from control_layer.contracts._ops import Terms
from control_layer.contracts._provisions import monthly_charge, sum_off
from control_layer.contracts._records import Event
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._timeline import Timeline
from control_layer.contracts._values import money

_ZERO = Decimal("0.00")


class _Walk:
    """The monthly charge, brought up to date one row or provision at a time."""

    def __init__(self, timeline: Timeline, day: date) -> None:
        self._timeline, discount = timeline, timeline.provisions.discount
        self.rows = {it: timeline.row(it, day) for it in timeline.ids}
        self._discounts = {it: discount(it, day) for it in (None, *self.rows)}
        self._is_over = bool(timeline.provisions.ended_by(day))
        self._charges: dict[str, Decimal] = {}
        self._sum = _ZERO
        self._price(self.rows)

    @property
    def total(self) -> Decimal:
        off = money(sum_off(self._discounts[None], self._sum))
        return _ZERO if self._is_over else self._sum - off

    def let_in(self, event: Event, day: date, later: Collection[int] = ()) -> None:
        """What the event is about becomes as it is on that day, but for the `later` events."""
        provisions, row_id = self._timeline.provisions, event.row_id
        if event.op == "TERM":
            self._is_over = bool(provisions.ended_by(day))
        elif event.op == "DISCOUNT":
            self._discounts[row_id] = provisions.discount(row_id, day)
            self._price([row_id] if row_id else self.rows)
        elif row_id:
            self.rows[row_id] = self._timeline.row(row_id, day, later)
            self._price([row_id])

    def _price(self, ids: Collection[str]) -> None:
        for it in ids:
            charge = monthly_charge(
                self.rows.get(it), self._discounts.get(it), self._discounts[None]
            )
            self._sum += charge - self._charges.get(it, _ZERO)
            self._charges[it] = charge


def _days(
    tx: ContractTransaction, walk: _Walk, start: date, end: date
) -> Iterator[tuple[date, list[ChargeChange]]]:
    """Each day after `start` on which something happens, once the walk has taken it in."""
    beginning: dict[date, list[Event]] = defaultdict(list)
    expiring: dict[date, list[Event]] = defaultdict(list)
    for event in tx.events:
        beginning[event.effective_date].append(event)
        if event.expiry and (event.before is None or "ends_on" in event.fields):
            expiring[event.expiry].append(event)
    for day in sorted(it for it in {*beginning, *expiring, *tx.terms.days} if start < it <= end):
        later, found = set(map(id, beginning[day])), []
        for event in beginning[day]:
            later.remove(id(event))
            found.append(_cause(walk, event, day, later))
        # The latest first, since an end that was moved has no effect of its own.
        expired = (_cause(walk, it, day, ()) for it in reversed(expiring[day]))
        ended = [
            replace(it, cause="EXPIRY") for it in expired if it.effect or it.before != it.after
        ]
        yield day, found + ended


def _cause(walk: _Walk, event: Event, day: date, later: Collection[int]) -> ChargeChange:
    row_id = "" if event.provision else event.row.id
    total, before = walk.total, walk.rows.get(row_id)
    walk.let_in(event, day, later)
    return ChargeChange(
        date=day,
        cause=event.op,
        subject=event.subject,
        row_id=event.row_id,
        before=before,
        after=walk.rows.get(row_id),
        provision=event.provision,
        effect=walk.total - total,
        event=event.number,
        document_id=event.document_id,
        source_quote=event.source_quote,
    )


def changes_between(tx: ContractTransaction, start: date, end: date) -> list[ContractChanges]:
    """One entry, and one more for each change of the currency or the VAT basis."""
    entries: list[ContractChanges] = []

    def close(after: Decimal) -> None:
        entries.append(
            ContractChanges(
                contract=tx.contract,
                customer=tx.record.customer,
                before=after - sum(it.effect for it in changes),
                after=after,
                changes=changes,
                waiting=tx.record.waiting + tx.record.open_questions,
                **terms._asdict(),
            )
        )

    with localcontext(EXACT):
        walk, terms = _Walk(tx.timeline, start), tx.terms(start)
        changes: list[ChargeChange] = []
        total = walk.total
        for day, found in _days(tx, walk, start, end):
            now = tx.terms(day) if day in tx.terms.days else terms
            if terms.over(now) != now:
                # Amounts on two terms do not compare, so the old charge ends and the new begins.
                repricing = ChargeChange(
                    date=day, cause="REPRICING", subject=Message("All rows"), effect=total
                )
                for it in found[:1]:
                    repricing = replace(
                        repricing,
                        event=it.event,
                        document_id=it.document_id,
                        source_quote=it.source_quote,
                    )
                changes.append(replace(repricing, effect=0 - total))
                close(_ZERO)
                changes, found = [], [replace(repricing, effect=walk.total)]
            changes += found
            terms, total = now, walk.total
        close(total)
        entries[-1] = replace(entries[-1], backdated=backdated(tx, start, end))
    return entries


def monthly_charges(tx: ContractTransaction) -> list[tuple[date, Decimal, Terms]]:
    """From each day on which something happens. `date.min` is an opening state with no date."""
    with localcontext(EXACT):
        walk = _Walk(tx.timeline, date.min)
        found = [(date.min, walk.total)] * any(walk.rows.values())
        found += [(day, walk.total) for day, it in _days(tx, walk, date.min, date.max) if it]
    return [(day, total, tx.terms(day)) for day, total in found]
