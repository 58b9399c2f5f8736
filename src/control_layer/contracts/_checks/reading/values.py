"""What a statement may make of a row's quantity and price.

A word that is known narrows the readings. Where none is, every reading of a figure stands.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.reading.terms import basis_at
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import Figure
from control_layer.contracts._checks.words.services import name_features
from control_layer.contracts._checks.words.units import Unit, converted, units_in
from control_layer.contracts._ops import Row, money, quantity_text

_SIGNS = {"up": 1, "add": 1, "down": -1, "discount": -1, "remove": -1}
_OF_ALL = cues.words(r"за (?:все|об[ае])\b|for (?:all|both)\b")
_NTH = re.compile(
    r"\b(?:(втор(?:ой|ую|ое)|second)|(трет(?:ий|ью|ье)|third)|(четверт(?:ый|ую|ое)|fourth)"
    r"|(пят(?:ый|ую|ое)|fifth)|(шест(?:ой|ую|ое)|sixth))\b"
)
_IN_ALL = cues.words(r"общ(?:ее|ий|ая)|итог|всего|total|in all")
_SLOT = re.compile(r", | и | and ")
_AND = re.compile(r"(?:, | и | and )(?:на |до |by |to )?")
_OF_THE_PRESENT = re.compile(r" (?:от|of) (?:the |its )?(?:текущ|действ|прежн|current|exist|prev)")
_ONE_MORE = cues.words(r"another|an? (?:further|additional|extra)|еще|дополнительн[уы][юй]")


def unit_of(written: str) -> Unit | None:
    return next(iter(units_in(cues.fold(written))), None)


def results(statement: Statement, row: Row) -> dict[str, set[Decimal]]:
    """For each field that the statement changes, the values that its words allow."""
    if line := statement.sentence.line:
        counts = line.quantities
        if statement.actions in ({"add"}, {"remove"}):
            sign = 1 if "add" in statement.actions else -1
            counts = {row.quantity + sign * count for count in counts}
        listed = {"quantity": counts, "unit_price": set(map(money, line.prices))}
        return {name: values for name, values in listed.items() if values}
    if lead := _lead_of_a_list(statement):
        return results(lead, row)
    found: dict[str, set[Decimal]] = defaultdict(set)
    billed = cues.PROVIDES.search(statement.text) or cues.PRICE.search(statement.text)
    if billed and cues.FREE.search(statement.text) and not statement.amounts:
        found["unit_price"].add(Decimal(0))
    figures = [
        (it, name)
        for it in _respective(statement, row)
        if not is_a_size(it, row.name)
        for name in _fields(statement, it)
    ]
    for figure, name in figures:
        if name == "quantity":
            found[name].update(_quantities(statement, figure, row))
    if not found["quantity"] and "add" in statement.actions and _ONE_MORE.search(statement.text):
        found["quantity"].add(row.quantity + 1)
    if not found["quantity"] and _is_the_next(statement, row):
        found["quantity"].add(row.quantity + 1)
    counts = found["quantity"] or {row.quantity}
    for figure, name in figures:
        if name == "unit_price":
            found[name].update(map(money, _prices(statement, figure, row, counts)))
    return {name: values for name, values in found.items() if values}


def _lead_of_a_list(statement: Statement) -> Statement | None:
    """For "(a) racks", the words "These prices rise by 5%:" above it."""
    lead = statement.before
    if statement.amounts or statement.verbs or not (statement.subjects or statement.titles):
        return None
    while lead and not lead.amounts and lead.sentence.clause is statement.sentence.clause:
        lead = lead.before
    listing = lead and lead.text.endswith(":") and lead.amounts and not lead.subjects
    return lead if listing else None


def is_a_size(figure: Figure, name: str) -> bool:
    """As 1U is in "8 servers of 1U", where the service's name has it."""
    if figure.unit is None or figure.role in ("to", "by"):
        return False
    size = quantity_text(figure.value * figure.unit.size)
    return f"{figure.unit.dimension}={size}" in name_features(name)


def _is_the_next(statement: Statement, row: Row) -> bool:
    """As "a third rack" is, where there are two."""
    ordinal = _NTH.search(statement.text)
    return (
        ordinal is not None
        and (ordinal.lastindex or 0) == row.quantity
        and "remove" not in statement.actions
        and any(
            0 <= it.start - statement.start - ordinal.end() < 20
            and it.feature in statement.subjects
            for it in statement.terms
        )
    )


def _respective(statement: Statement, row: Row) -> list[Figure]:
    """The row's own amount, where "A and B cost 10 and 20" lists them in turn."""
    figures, text = on_one_basis(statement), statement.sentence.text
    if (
        len(figures) < 2
        or not all(a.kind == b.kind or "plain" in (a.kind, b.kind) for a, b in pairwise(figures))
        or not all(_AND.fullmatch(text, a.end, b.start) for a, b in pairwise(figures))
    ):
        return figures
    cuts = [it.start() for it in _SLOT.finditer(text, statement.start, figures[0].start)]
    slots: dict[int, set[str]] = defaultdict(set)
    for term in statement.terms:
        if term.start < figures[0].start:
            slots[bisect(cuts, term.start)].add(term.feature)
    named = [it for it in slots.values() if any(":" in f or "=" in f for f in it)]
    fits = [len(it & name_features(row.name)) for it in named]
    if len(fits) != len(figures):
        fits = [item == str(row.number) for item in statement.items]
    if len(fits) != len(figures):
        return figures
    # "Copper and fibre links": the first slot has the qualifier, and only the last the noun.
    own = [any(f in name_features(row.name) for f in it if "=" in f) for it in named]
    at = own.index(True) if len(own) == len(fits) and sum(own) == 1 else fits.index(max(fits))
    return [
        replace(
            figures[at],
            role=figures[0].role,
            kind=figures[-1].kind,
            unit=figures[at].unit or figures[-1].unit,
        )
    ]


def on_one_basis(statement: Statement) -> list[Figure]:
    """The amounts, less a price that only repeats another on the other VAT basis."""
    bases = [basis_at(statement.sentence.text, it) for it in statement.amounts]
    both = {"included", "excluded"} <= set(bases)
    other = "excluded" if statement.sentence.gross else "included"
    return [
        figure
        for figure, basis in zip(statement.amounts, bases, strict=True)
        if not (both and basis == other)
    ]


def mismatch(statement: Statement, row: Row) -> str | None:
    """Where the value that the statement starts from is not the row's."""
    for old, new in zip(statement.figures, statement.figures[1:], strict=False):
        if old.role != "old" or new.role != "to" or new.kind not in ("plain", "money"):
            continue
        if new.start - old.end > 12:
            continue
        if _fields(statement, new) == ["unit_price"]:
            if old.value not in (row.unit_price, row.amount):
                return f"a price of {old.value}, and {row.id} has {row.unit_price}"
        elif (was := converted(old.value, old.unit or new.unit, unit_of(row.unit))) and (
            row.quantity not in was
        ):
            return f"a quantity of {old.value}, and {row.id} has {quantity_text(row.quantity)}"
    return None


def _fields(statement: Statement, figure: Figure) -> list[str]:
    if figure.kind == "money":
        return ["unit_price"]
    if figure.unit:
        return ["quantity"]
    text, at = statement.sentence.text, figure.start
    price, count = (
        max((it.end() for it in cue.finditer(text, max(0, at - 250), at)), default=-1)
        for cue in (cues.PRICE, cues.QUANTITY)
    )
    if figure.kind == "plain":
        counted = any(
            0 <= it.start - figure.end <= 1 and ":" in it.feature for it in statement.terms
        )
        priced = price > count and figure.value >= 20 and not counted
        return ["unit_price" if priced else "quantity"]
    if price != count:
        return ["unit_price" if price > count else "quantity"]
    lead = statement.before.text if statement.before else ""
    if cues.PRICE.search(statement.text) or cues.PRICE.search(lead):
        return ["unit_price"]
    return ["quantity", "unit_price"]


def _verb(statement: Statement, figure: Figure) -> str:
    """The verb that governs the figure: the last before it, or else the first after."""
    earlier = [kind for at, kind in statement.verbs if at <= figure.start]
    ordered = [
        *reversed(earlier),
        *(kind for _, kind in statement.verbs),
        *sorted(statement.actions),
    ]
    if figure.role == "by" or figure.kind in ("percent", "factor"):
        ordered = [kind for kind in ordered if kind in _SIGNS]
    elif ordered[:1] == ["set"] and earlier[-2:-1] == ["discount"]:
        return "discount"
    return next(iter(ordered), "")


def _either(sign: int) -> tuple[int, ...]:
    """After a verb that is not known here, a change may go either way."""
    return (sign,) if sign else (1, -1)


def _scaled(base: Decimal, statement: Statement, figure: Figure) -> Iterator[Decimal]:
    sign, text = _SIGNS.get(_verb(statement, figure), 0), statement.sentence.text
    if figure.kind == "factor" and figure.value:
        yield base / figure.value if sign < 0 and figure.value > 1 else base * figure.value
    elif text.endswith(("до ", "to "), 0, figure.start):
        if _OF_THE_PRESENT.match(text, figure.end):
            yield base * figure.value / 100
    else:
        yield from (base * (100 + it * figure.value) / 100 for it in _either(sign))


def _quantities(statement: Statement, figure: Figure, row: Row) -> Iterator[Decimal]:
    if figure.kind != "plain":
        yield from (round(it, 6) for it in _scaled(row.quantity, statement, figure))
        return
    verb, text = _verb(statement, figure), statement.sentence.text
    if not statement.verbs and _IN_ALL.search(statement.text):
        verb = "set"
    sign = _SIGNS.get(verb, 0)
    if text.endswith(("+", "+ ", "еще "), 0, figure.start) or text.startswith(" more ", figure.end):
        sign = sign or 1
    for value in converted(figure.value, figure.unit, unit_of(row.unit)):
        final = figure.role in ("to", "sum") or (verb == "set" and not sign and figure.role != "by")
        if final or not (verb or sign or figure.role == "by"):
            yield value
        if not final:
            moved = (row.quantity + it * value for it in _either(sign))
            yield from (it for it in moved if it >= 0)


def _prices(
    statement: Statement, figure: Figure, row: Row, counts: set[Decimal]
) -> Iterator[Decimal]:
    if figure.kind in ("percent", "factor"):
        yield from _scaled(row.unit_price, statement, figure)
        return
    verb = _verb(statement, figure)
    shares = {figure.value / count for count in counts if count}
    shares = {share for share in shares if share == money(share)}
    if figure.role == "sum" or (figure.role != "by" and _is_of_all(statement, row)):
        yield from shares
    elif figure.role == "by" or (verb == "discount" and not figure.role):
        yield from (row.unit_price + it * figure.value for it in _either(_SIGNS.get(verb, 0)))
    else:
        yield figure.value
        if not cues.UNIT_PRICE.search(statement.text):
            yield from shares


def _is_of_all(statement: Statement, row: Row) -> bool:
    """As "the charge for the six links" is, where there are six."""
    text = statement.text
    counted = any(
        it.kind == "plain" and it.role in ("", "label") and it.value == row.quantity > 1
        for it in statement.figures
    )
    return bool((counted or _OF_ALL.search(text)) and not cues.UNIT_PRICE.search(text))
