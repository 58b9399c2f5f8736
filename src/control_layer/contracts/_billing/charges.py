"""The lines of a month.

A monthly row is charged by calendar days. A one-time row falls in the month in which it is added.
A quarterly or yearly one falls in advance, on the anniversary of its first day.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import groupby, pairwise
from typing import NamedTuple, TypeVar

from control_layer._core.decimals import decimal_text
from control_layer._language.messages import Message, pgettext
from control_layer.contracts._billing.records import Source, StatementLine
from control_layer.contracts._billing.vat import VatRates, taxed
from control_layer.contracts._ops import MONTHS, Row
from control_layer.contracts._provisions import Stated, monthly_charge, share_paid, sum_off
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import Event
from control_layer.contracts._spec import Change
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._timeline import DatedTerms, Timeline
from control_layer.contracts._values import DAY, money, months_later

_T = TypeVar("_T")
_PRICED_BY = ("quantity", "unit_price", "billing")
_STARTING = timedelta(days=92)
"""An import within this time of signing is taken for the start of service."""


class Period(NamedTuple):
    first: date
    last: date

    @classmethod
    def month_of(cls, day: date) -> "Period":
        first = day.replace(day=1)
        return cls(first, months_later(first, 1) - DAY)

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    def has(self, day: date) -> bool:
        return self.first <= day <= self.last

    def runs(
        self, cuts: Iterable[date], state: Callable[[date], _T]
    ) -> Iterator[tuple["Period", _T]]:
        """Its stretches with one `state`, which may change only on the days in `cuts`."""
        days = sorted({self.first, *filter(self.has, cuts)})
        starts = [(next(run), it) for it, run in groupby(days, state)]
        ends = [*(day - DAY for day, _ in starts[1:]), self.last]
        return ((Period(day, last), it) for (day, it), last in zip(starts, ends, strict=True))


@dataclass(frozen=True)
class Tariff:
    """All that a contract's charges follow from. Use it in the decimal context `EXACT`."""

    timeline: Timeline
    terms: DatedTerms
    signed: date | None
    """It gives the anniversary of an imported row that began at some unknown time."""
    opening: str | None
    """The id of the imported table, if there is one."""
    vat: VatRates | None = None

    @classmethod
    def of(cls, tx: ContractTransaction, vat: VatRates | None = None) -> "Tariff":
        opening = next((it.id for it in tx.applied if it.signed == date.min), None)
        return cls(tx.timeline, tx.terms, tx.record.date, opening, vat)

    def charges(self, month: Period) -> tuple[list[StatementLine], list[Reason]]:
        """The lines, and what a person should know of them."""
        cuts = {*self.terms.days, *(self.vat.days if self.vat else ())}
        found: list[StatementLine | Reason] = []
        for row_id in self.timeline.ids:
            days = sorted(self.timeline.days(row_id))
            found += self._by_the_day(row_id, month, {*cuts, *days})
            if any(it.after and it.after.billing != "monthly" for it in self.timeline.of(row_id)):
                states = [(day, self.timeline.row(row_id, day)) for day in days]
                imported = self._imported_on(row_id)
                is_old = bool(imported and self.signed and imported - self.signed > _STARTING)
                old_on = imported if is_old else date.min
                found += self._one_time(states, month, old_on)
                found += self._in_advance(states, month, old_on)
                if imported and month.has(imported) and (is_old or not self.signed):
                    why = Why.imported_late if is_old else Why.charged_from_import
                    found.append(why(service=self.timeline.of(row_id)[0].subject))
        # A sum off the whole contract is taken off what all the rows leave.
        scopes = (it.row_id for it, _ in self.timeline.provisions if it.amount)
        for scope in sorted(set(scopes), key=lambda it: (it is None, it or "")):
            found += self._sums_off(scope, month, cuts)
        lines = [it for it in found if isinstance(it, StatementLine)]
        return lines, [it for it in found if isinstance(it, Reason)]

    def _imported_on(self, row_id: str) -> date | None:
        """If it is paid at once or in advance, and has no first day but that of its table."""
        first = self.timeline.of(row_id)[0]
        if not isinstance(first, Event) or first.row.billing in ("monthly", "usage"):
            return None
        is_imported = (first.document_id, first.source_quote) == (self.opening, first.row.name)
        return first.day if is_imported else None

    def _served(self, row_id: str, day: date) -> Row | None:
        return None if self.timeline.provisions.ended_by(day) else self.timeline.row(row_id, day)

    def _discounts(self, row: Row, day: date) -> list[Stated]:
        """One on the whole contract is on its recurring rows."""
        scopes = (row.id, None) if row.billing in MONTHS else (row.id,)
        found = (self.timeline.provisions.discount(it, day) for it in scopes)
        return [it for it in found if it and it.provision.percent]

    def _tax(self, day: date) -> object:
        rate = self.vat and self.vat.on(day, self.terms(day).currency)
        return self.terms(day), rate and rate.percent

    def _by_the_day(self, row_id: str, month: Period, cuts: set[date]) -> Iterator[StatementLine]:
        def state(day: date) -> object:
            row = self._served(row_id, day)
            if row is None or row.billing not in ("monthly", "usage"):
                return None
            priced = (getattr(row, name) for name in _PRICED_BY)
            return *priced, row.unit, share_paid(*self._discounts(row, day)), self._tax(day)

        for period, is_billed in month.runs(cuts | self.timeline.provisions.days(row_id), state):
            if is_billed and (row := self._served(row_id, period.last)):
                discounts = self._discounts(row, period.first)
                share = share_paid(*discounts)
                amount = row.quantity * row.unit_price * share * period.days / month.days
                ended = self._ending(row_id, period.last + DAY)
                causes = [*(it.change for it in discounts), *ended]
                yield self._line(
                    row, period, share, amount if row.billing == "monthly" else None, causes
                )

    def _ending(self, row_id: str, day: date) -> list[Change]:
        """What makes the day before this one the row's last."""
        if term := self.timeline.provisions.ended_by(day):
            return [term.change]
        if self.timeline.row(row_id, day):
            return []
        deleted = [
            it for it in self.timeline.of(row_id) if it.effective_date == day and not it.after
        ]
        return deleted or [self.timeline.setters(row_id, day - DAY)["ends_on"]]

    def _one_time(
        self, states: list[tuple[date, Row | None]], month: Period, old_on: date | None
    ) -> Iterator[StatementLine]:
        """As the month leaves it. A quantity that is raised later is more work, done then.

        What stands on `old_on` began before the ledger knew of it, and was invoiced then.
        """
        standing = [(day, row) for day, row in states if row and day <= month.last]
        old = (row for day, row in standing if day == old_on and row.billing == "one_time")
        billed = next((row.quantity for row in old), Decimal(0))
        # A price in a new currency is no correction of one in the old.
        for _, run in groupby(standing, lambda it: (it[0].replace(day=1), self.terms(it[0]))):
            *_, (set_on, row) = own = list(run)
            if row.billing != "one_time" or row.quantity <= billed:
                continue
            day = next(on for on, it in own if it.billing == row.billing and it.quantity > billed)
            if month.has(day):
                given = (it.start for it in self.timeline.provisions.of("DISCOUNT", row.id))
                discounts = self._discounts(row, max([day, *filter(month.has, given)]))
                share, causes = share_paid(*discounts), [it.change for it in discounts]
                more = replace(row, quantity=row.quantity - billed)
                amount = more.quantity * row.unit_price * share
                yield self._line(more, Period(day, day), share, amount, causes, set_on)
            billed = row.quantity

    def _in_advance(
        self, states: list[tuple[date, Row | None]], month: Period, old_on: date | None
    ) -> Iterator[StatementLine | Reason]:
        runs = [(next(run), it) for it, run in groupby(states, lambda it: it[1] and it[1].billing)]
        for ((start, first), billing), ((end, _), _) in pairwise([*runs, ((date.max, None), None)]):
            if first is None or billing not in ("quarterly", "yearly"):
                continue
            if start > month.last or end < month.first:
                continue
            if (anchor := self.signed if start == old_on else start) is None:
                if row := self._served(first.id, month.first):
                    yield Why.anniversary_unknown(service=row.title)
                continue
            length = MONTHS[first.billing]
            passed = (month.first.year - anchor.year) * 12 + month.first.month - anchor.month
            due = months_later(anchor, passed) if passed >= 0 and passed % length == 0 else None
            if due and due < end and (row := self._served(first.id, due)):
                yield self._prepaid(row, Period(due, months_later(anchor, passed + length) - DAY))
            yield from self._changes_within(first, month, (due, old_on))

    def _prepaid(self, row: Row, period: Period) -> StatementLine:
        """A discount for a part of the period counts for its days."""
        cuts = self.timeline.provisions.days(row.id)
        runs = list(period.runs(cuts, lambda day: self._discounts(row, day)))
        share = sum((share_paid(*it) * run.days for run, it in runs), Decimal(0)) / period.days
        causes = [each.change for _, it in runs for each in it]
        return self._line(
            row, period, share, row.quantity * row.unit_price * share, causes, period.first
        )

    def _changes_within(
        self, row: Row, month: Period, but: tuple[date | None, ...]
    ) -> Iterator[Reason]:
        def figures(day: date) -> tuple[object, ...] | None:
            served = self._served(row.id, day)
            return tuple(getattr(served, name) for name in _PRICED_BY) if served else None

        days = self.timeline.days(row.id) | self.timeline.provisions.days()
        for day in sorted(it for it in days if month.has(it) and it not in but):
            before, after = figures(day - DAY), figures(day)
            if before != after and row.billing in (before or after or ()):
                yield Why.prepaid_changed(service=row.title, day=day)

    def _sums_off(
        self, scope: str | None, month: Period, cuts: set[date]
    ) -> Iterator[StatementLine | Reason]:
        discount, ids = self.timeline.provisions.discount, [scope] if scope else self.timeline.ids

        def state(day: date) -> tuple[Stated, Decimal, object] | None:
            if not ((own := discount(scope, day)) and own.provision.amount):
                return None
            rows = list(filter(None, (self._served(it, day) for it in ids)))
            general = discount(None, day)
            charges = (
                monthly_charge(it, None if scope else discount(it.id, day), general) for it in rows
            )
            return (own, sum_off(own, sum(charges, Decimal(0))), self._tax(day)) if rows else None

        days = cuts.union(
            *(self.timeline.days(it) | self.timeline.provisions.days(it) for it in ids)
        )
        for period, found in month.runs(days, state):
            if found is None:
                continue
            own, off, _ = found
            if off != own.provision.amount:
                yield Why.discount_cut(discount=str(own.provision))
            row = self._served(scope, period.last) if scope else None
            name = (
                Message("Discount on {service}", service=row.name) if row else Message("Discount")
            )
            site, unit = row.site if row else None, pgettext("a unit", "month")
            line = Row(scope or "", name, Decimal(1), unit, 0 - off, "monthly", site)
            amount = 0 - off * period.days / month.days
            made = self._line(line, period, Decimal(1), amount, [])
            yield replace(made, row_id=scope, billing="discount", sources=_sources([own.change]))

    def _line(
        self,
        row: Row,
        period: Period,
        share: Decimal,
        amount: Decimal | None,
        causes: list[Change],
        set_on: date | None = None,
    ) -> StatementLine:
        terms = self.terms(period.first)
        rate = self.vat.on(period.first, terms.currency) if self.vat else None
        percent = rate.percent if rate else None
        amount = None if amount is None else money(amount) + 0  # so that none is -0.00
        setters = self.timeline.setters(row.id, set_on or period.last)
        return StatementLine(
            row_id=row.id,
            name=row.name,
            site=row.site,
            billing=row.billing,
            first_day=period.first,
            last_day=period.last,
            quantity=row.quantity,
            unit=row.unit,
            unit_price=row.unit_price,
            discount_percent=Decimal(decimal_text(round(100 - share * 100, 4))),
            amount=amount,
            vat_rate=percent,
            sources=_sources(
                [*map(setters.get, (*_PRICED_BY, "name")), *causes, rate and rate.event]
            ),
            **terms._asdict(),
            **({} if amount is None else taxed(amount, terms.vat_basis, percent)),
        )


def _sources(changes: Iterable[Change | None]) -> list[Source]:
    events = {it.number: it for it in changes if isinstance(it, Event)}
    return [Source.of(events[number]) for number in sorted(events)]
