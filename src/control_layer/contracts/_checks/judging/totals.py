"""The totals that a document states, against those that the ops come to."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from control_layer.contracts._checks.reading.document import Document
from control_layer.contracts._checks.reading.sentences import Sentence
from control_layer.contracts._checks.reading.terms import price_basis
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import Figure, read_figures
from control_layer.contracts._ops import BILLINGS, Row, money
from control_layer.contracts._spec import Change, total

_USUAL_RATES = frozenset(map(Decimal, (20, 22)))
_OF_A_TERM = cues.words(
    r"за (?:весь|год|период|квартал|\d+ )|в год|годов|цена договора|не (?:может|более|превыша)",
    r"annual|per (?:year|annum|quarter)|(?:over|for) the (?:\w+ )?term|contract value|not exceed",
)
_OF_THE_WHOLE = cues.words(r"по договору|под договором|under the agreement|всех услуг")

Sums = dict[str, Decimal]


@dataclass
class Reconciliation:
    faults: list[str] = field(default_factory=list)
    confirmed: bool = False
    """A stated total is the monthly total of the whole specification after the changes."""
    final: bool = False
    """It is so after the last of them."""


def reconcile(
    document: Document,
    rows: Sequence[Row],
    made: Sequence[Change],
    listed: dict[Sentence, list[Row]],
    undecided: Collection[Decimal] = (),
) -> Reconciliation:
    """`listed` gives the rows that were read from each line of a table.

    `undecided` has what the open questions may add to the monthly total.
    """
    outcome = Reconciliation()
    opening = _sums(rows)
    timeline = _timeline(opening, made)
    final = timeline[-1][1]
    added = _sums([it.row for it in made if it.before is None])
    difference = {billing: abs(final[billing] - opening[billing]) for billing in BILLINGS}
    basis = price_basis(document) or document.contract_basis
    rates = document.vat_rates or _USUAL_RATES
    section, table, closed = _sums([]), _sums([]), False
    for sentence in document.sentences:
        if sentence.line:
            if closed:
                section, closed = _sums([]), False
            for row in listed.get(sentence, ()):
                section[row.billing] += row.amount
                table[row.billing] += row.amount
        if document.is_inert(sentence):
            continue
        if not sentence.is_total:
            # Whatever the words around it, the very sum is no accident.
            sums = (it.value for it in sentence.amounts if it.kind == "money")
            if rows[1:] and difference["monthly"] and final["monthly"] in sums:
                outcome.confirmed = outcome.final = True
            continue
        closed = True
        if cues.CONDITION.search(sentence.text) or _OF_A_TERM.search(sentence.text):
            continue
        days = [day for it in sentence.dates if it.role == "start" for day in it.days]
        wholes = [_as_of(timeline, day) for day in days] or [final]
        answered = [it | {"monthly": it["monthly"] + more} for it in wholes for more in undecided]
        parts = [section, table, added, difference]
        # In the clause of one service, "the monthly charge" may be that service's.
        own = [row for it in document.of_clause[sentence.clause][:20] for row in listed.get(it, ())]
        parts += [_sums([row]) for row in own[:20]]
        for at, (figure, billing) in enumerate(_stated(sentence)):
            whole = (
                _OF_THE_WHOLE.search(sentence.text) and billing == "monthly" and figure.role != "by"
            )
            factors = _factors(basis, figure.basis, rates, first=at == 0)
            slack = Decimal("0.01") * (len(rows) + len(made))
            if _matches(figure.value, wholes, billing, factors, slack):
                if billing != "one_time":
                    outcome.confirmed |= _matches(figure.value, wholes, "monthly", factors, slack)
                    outcome.final |= _matches(figure.value, [final], "monthly", factors, slack)
            elif not _matches(
                figure.value, answered if whole else answered + parts, billing, factors, slack
            ):
                ours = ", ".join(
                    f"{wholes[-1][it]:f} {it}" for it in BILLINGS if billing in (None, it)
                )
                outcome.faults.append(
                    f"the document states {figure.value:f} in «{sentence.written[:160]}», and the "
                    f"specification after these ops comes to {ours}; look for an op that is "
                    "missing or wrong, and do not fit values to the total"
                )
                break
    return Reconciliation(outcome.faults) if outcome.faults else outcome


def _sums(rows: Sequence[Row]) -> Sums:
    return {billing: total(rows, billing) for billing in BILLINGS}


def _timeline(opening: Sums, made: Sequence[Change]) -> list[tuple[date, Sums]]:
    steps: dict[date, Sums] = defaultdict(lambda: _sums([]))
    for change in made:
        for row, sign in ((change.before, -1), (change.after, 1)):
            if row:
                steps[change.effective_date][row.billing] += sign * row.amount
    timeline = [(date.min, opening)]
    for day in sorted(steps):
        timeline.append((day, {it: timeline[-1][1][it] + steps[day][it] for it in BILLINGS}))
    return timeline


def _as_of(timeline: Sequence[tuple[date, Sums]], day: date) -> Sums:
    return next(sums for start, sums in reversed(timeline) if start <= day)


def _stated(sentence: Sentence) -> Iterator[tuple[Figure, str | None]]:
    """Each amount that is a total, with the billing it is of."""
    cells = [cues.fold(cell) for cell in sentence.clause.cells]
    if cells:
        if cues.VAT_LINE.match(next(filter(None, cells))):
            return
        header = sentence.clause.header or [""] * len(cells)
        label = " ".join(cell for cell in cells if re.search(r"[^\W\d]{4}", cell))
        for cell, heading in zip(cells, header, strict=True):
            text = f"{label} {heading}: {cell}" if cell not in label else cell
            for figure in read_figures(text, sentence.english):
                if (
                    figure.start >= len(text) - len(cell)
                    and _is_money(figure)
                    and not cues.QUANTITY.search(heading)
                ):
                    yield figure, cues.billing_of(label) or cues.billing_of(heading)
        return
    billing = None
    for figure in filter(_is_money, sentence.figures):
        billing = figure.billing or billing or cues.billing_of(sentence.text[: figure.start])
        if billing != "other":
            yield figure, billing


def _is_money(figure: Figure) -> bool:
    return figure.may_be_money and figure.is_amount


def _factors(
    basis: str | None, stated: str | None, rates: Collection[Decimal], first: bool
) -> set[Decimal]:
    """What the sum of the rows may be multiplied by, given the VAT basis of prices and total."""
    gross = {1 + rate / 100 for rate in rates}
    factors = set() if basis and stated and basis != stated else {Decimal(1)}
    if basis != "included" and stated != "excluded":
        factors |= gross
    if basis != "excluded" and stated != "included" and (basis or stated):
        factors |= {1 / it for it in gross}
    if not first:
        factors |= {it - 1 for it in gross} | {1 - 1 / it for it in gross}
    return factors


def _matches(
    value: Decimal,
    options: Sequence[Sums],
    billing: str | None,
    factors: set[Decimal],
    slack: Decimal,
) -> bool:
    """VAT may have been rounded row by row, so a converted total gets some slack."""
    amounts = {
        amount
        for sums in options
        for amount in ([sums[billing]] if billing else [*sums.values(), sum(sums.values())])
    }
    return any(
        abs(money(amount * factor) - value) <= (0 if factor == 1 else slack)
        for amount in amounts
        for factor in factors
    )
