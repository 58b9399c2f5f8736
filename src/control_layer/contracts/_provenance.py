"""Where each figure of a contract comes from, and how its monthly charge moves."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from control_layer.contracts._billing.changes import monthly_charges
from control_layer.contracts._billing.indexation import due_days
from control_layer.contracts._ops import Row, Terms
from control_layer.contracts._records import Event
from control_layer.contracts._review import Plan
from control_layer.contracts._spec import Change
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._timeline import DatedTerms, Timeline
from control_layer.contracts._values import DAY


class Charge(NamedTuple):
    """The monthly total from one day on. `date.min` is an opening state with no date."""

    day: date
    amount: Decimal
    terms: Terms


class Shift(NamedTuple):
    """The monthly total on one day, without some changes and with them."""

    before: Charge
    after: Charge


class Coming(NamedTuple):
    """A change on a later day, and the event that it comes of."""

    op: str
    """Or `EXPIRY`, when a row, a discount or the term runs out."""
    change: Change
    event: Change


class Provenance:
    """One contract as it stood at one moment. It changes nothing."""

    def __init__(self, tx: ContractTransaction) -> None:
        self.tx = tx

    def sources(self, day: date) -> dict[str, dict[str, Event]]:
        """By row and field, the event that set the value of that day. `amount` has one too."""
        found: dict[str, dict[str, Event]] = {}
        for row_id in self.tx.timeline.ids:
            setters = self.tx.timeline.setters(row_id, day)
            if own := {name: it for name, it in setters.items() if isinstance(it, Event)}:
                amount = max(own["quantity"], own["unit_price"], key=lambda it: it.number)
                found[row_id] = own | {"amount": amount}
        return found

    def titles(self) -> dict[str, str]:
        """Of every row that there has been, by id."""
        return {it.row.id: it.row.title for it in self.tx.events if not it.provision}

    def charges(self) -> list[Charge]:
        """One for each day on which a row or the charge moves, in order."""
        timeline, found = self.tx.timeline, list[Charge]()
        of_rows = {day for it in timeline.ids for day in timeline.days(it)}
        for day, amount, terms in monthly_charges(self.tx):
            if day in of_rows or not found or found[-1][1:] != (amount, terms):
                found.append(Charge(day, amount, terms))
        return found

    def charge(self, day: date) -> Charge:
        return _charge(self.tx.timeline, self.tx.terms, day)

    def to_come(self, day: date) -> dict[Charge, list[Coming]]:
        """By each later day on which anything changes, with the monthly total from then on."""
        by_day: dict[date, list[Coming]] = {}
        for it in (*self._rows_after(day), *self._provisions_after(day)):
            by_day.setdefault(it.change.effective_date, []).append(it)
        return {self.charge(it): by_day[it] for it in sorted(by_day)}

    def _rows_after(self, day: date) -> Iterator[Coming]:
        timeline = self.tx.timeline
        for row_id in timeline.ids:
            for later in (it for it in timeline.days(row_id) if it > day):
                change = Change(
                    timeline.row(row_id, later - DAY), timeline.row(row_id, later), later
                )
                if change.before != change.after:
                    made = timeline.of(row_id)
                    dated = [it for it in made if it.effective_date == later]
                    event = (dated or [it for it in made if it.expiry == later])[-1]
                    yield Coming(change.op if dated else "EXPIRY", change, event)

    def _provisions_after(self, day: date) -> Iterator[Coming]:
        provisions = self.tx.timeline.provisions
        for it in provisions.standing_from(day):
            if it.start > day:
                yield Coming(it.op, replace(it, effective_date=it.start), it)
            if it.expiry and it.expiry > day:
                last = (
                    provisions.ended_by(it.expiry)
                    if it.op == "TERM"
                    else provisions.discount(it.row_id, it.expiry - DAY)
                )
                if last and last.change is it:
                    yield Coming("EXPIRY", replace(it, effective_date=it.expiry), it)

    def states(self, row_id: str) -> list[tuple[date, Row | None]]:
        """What a row is from each day on, in order."""
        timeline = self.tx.timeline
        return [(it, timeline.row(row_id, it)) for it in sorted(timeline.days(row_id))]

    def indexation_percent(self, day: date) -> Decimal | None:
        """That of the clause which falls due on this day, if it names one."""
        clause = dict(due_days(self.tx.timeline, day)).get(day)
        return clause.provision.percent if clause and clause.provision else None

    def prices(self, day: date) -> Iterator[tuple[Row, date | None]]:
        """That day's rows, each with the latest day since on which it is priced anew."""
        for row in self.tx.timeline.rows(day):
            made = self.tx.timeline.of(row.id)
            priced = (it for it in made if it.before is None or "unit_price" in it.fields)
            latest = max(it.effective_date for it in priced)
            yield row, latest if latest >= day else None


def shifts(plan: Plan) -> Iterator[Shift]:
    """Each day from which its changes make another difference than on the day before.

    If they never make one, the first day of theirs.
    """
    tx = plan.tx
    timeline = tx.timeline.with_(plan.changes)
    terms = tx.terms.with_(plan.terms_from, plan.terms) if plan.terms_from else tx.terms
    first = min((it.start for it in plan.changes), default=date.today())

    def on(day: date) -> Shift:
        return Shift(_charge(tx.timeline, tx.terms, day), _charge(timeline, terms, day))

    last, moved = (Decimal(0), False), False
    for shift in map(on, sorted(it for it in timeline.all_days() if it >= first)):
        before, after = shift
        is_converted = before.terms.currency not in (None, after.terms.currency)
        if (difference := (after.amount - before.amount, is_converted)) != last:
            last, moved = difference, True
            yield shift
    if not moved:
        yield on(first)


def _charge(timeline: Timeline, terms: DatedTerms, day: date) -> Charge:
    rows = [] if timeline.provisions.ended_by(day) else timeline.rows(day)
    return Charge(day, timeline.monthly_total(day, rows), terms(day))
