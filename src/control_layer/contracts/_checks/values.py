"""What a statement makes of a row's quantity and price."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from control_layer.contracts._checks import cues
from control_layer.contracts._checks.figures import Figure
from control_layer.contracts._checks.services import name_features
from control_layer.contracts._checks.statements import Statement
from control_layer.contracts._checks.terms import basis_at
from control_layer.contracts._checks.units import Unit, converted, units_in
from control_layer.contracts._ops import Row, money, quantity_text

_SIGNS = {"up": 1, "add": 1, "down": -1, "discount": -1, "remove": -1}
_OF_A_UNIT = re.compile(
    r"цен[аыуе]|тариф|ставк|\bза (?!месяц|услуг|все)(?:1|ед|шт|кажд|од)|unit|each|rate\b"
    r"|per (?!month|calendar)|apiece"
)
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
    found: dict[str, set[Decimal]] = defaultdict(set)
    figures = [(it, _field(statement, it)) for it in _respective(statement, row)]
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
    """The amounts, less a price with VAT that only repeats one without."""
    bases = [basis_at(statement.sentence.text, it) for it in statement.amounts]
    both = {"included", "excluded"} <= set(bases)
    return [
        figure
        for figure, basis in zip(statement.amounts, bases, strict=True)
        if not (both and basis == "included")
    ]


def mismatch(statement: Statement, row: Row) -> str | None:
    """Where the value that the statement starts from is not the row's."""
    for old, new in zip(statement.figures, statement.figures[1:], strict=False):
        if old.role != "old" or new.role != "to" or new.kind not in ("plain", "money"):
            continue
        if _field(statement, new) == "unit_price":
            if old.value not in (row.unit_price, row.amount):
                return f"a price of {old.value}, and {row.id} has {row.unit_price}"
        elif (was := converted(old.value, old.unit or new.unit, unit_of(row.unit))) and (
            row.quantity not in was
        ):
            return f"a quantity of {old.value}, and {row.id} has {quantity_text(row.quantity)}"
    return None


def _field(statement: Statement, figure: Figure) -> str:
    if figure.kind == "money":
        return "unit_price"
    if figure.unit:
        return "quantity"
    text, at = statement.sentence.text, figure.start
    price, count = (
        max((it.end() for it in cue.finditer(text, max(0, at - 250), at)), default=-1)
        for cue in (cues.PRICE, cues.QUANTITY)
    )
    if figure.kind == "plain":
        counted = any(
            0 <= it.start - figure.end <= 1 and ":" in it.feature for it in statement.terms
        )
        return "unit_price" if price > count and figure.value >= 20 and not counted else "quantity"
    if price == count:
        lead = statement.before.text if statement.before else ""
        priced = cues.PRICE.search(statement.text) or cues.PRICE.search(lead)
        return "unit_price" if priced else "quantity"
    return "unit_price" if price > count else "quantity"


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
    elif sign or figure.role == "by":
        yield from (base * (100 + it * figure.value) / 100 for it in _either(sign))


def _quantities(statement: Statement, figure: Figure, row: Row) -> Iterator[Decimal]:
    if figure.kind != "plain":
        yield from (round(it, 6) for it in _scaled(row.quantity, statement, figure))
        return
    sign = _SIGNS.get(_verb(statement, figure), 0)
    text = statement.sentence.text
    if not statement.verbs and _IN_ALL.search(statement.text):
        sign = 0
    if text.endswith(("+", "+ ", "еще "), 0, figure.start) or text.startswith(" more ", figure.end):
        sign = sign or 1
    for value in converted(figure.value, figure.unit, unit_of(row.unit)):
        if figure.role in ("to", "sum") or not (sign or figure.role == "by"):
            yield value
        else:
            yield from (row.quantity + it * value for it in _either(sign))


def _prices(
    statement: Statement, figure: Figure, row: Row, counts: set[Decimal]
) -> Iterator[Decimal]:
    if figure.kind in ("percent", "factor"):
        yield from _scaled(row.unit_price, statement, figure)
        return
    verb = _verb(statement, figure)
    shares = {figure.value / count for count in counts if count}
    shares = {share for share in shares if share == money(share)}
    if figure.role == "sum":
        yield from shares
    elif figure.role == "by" or (verb == "discount" and not figure.role):
        yield from (row.unit_price + it * figure.value for it in _either(_SIGNS.get(verb, 0)))
    else:
        yield figure.value
        if not _OF_A_UNIT.search(statement.text):
            yield from shares
