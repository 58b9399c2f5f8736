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
from control_layer.contracts._checks.reading.tables import Line
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import Figure
from control_layer.contracts._checks.words.services import contradicts, name_features, row_features
from control_layer.contracts._checks.words.units import converted, unit_of
from control_layer.contracts._ops import Row, money, quantity_text

_SIGNS = {"up": 1, "add": 1, "down": -1, "discount": -1, "remove": -1}
_HOLDS = cues.words(
    r"пользу[ею]тся|использует|занимает|арендует|закрепля|числ[ия]тся|располагает",
    r"включает|содержит|has\b",
    r"consists? of|compris|occup[iy]|holds?\b",
)
_OF_ALL = cues.words(r"за (?:все|об[ае])\b|for (?:all|both)\b")
_NTH = re.compile(
    r"\b(?:(перв|first)|(втор|second)|(трет|third)|(четверт|fourth)|(пят|fifth)|(шест|sixth)"
    r"|(седьм|seventh)|(восьм|eighth)|(девят|ninth)|(десят|tenth))(?:[ыои]й|[уь]ю|[оь]е|[аь]я)?\b"
)
_MEASURE = re.compile(rf"(?<!\bв )(?:{cues.QUANTITY.pattern}|скорост|лимит)")
_EXCHANGE = cues.words(r"заменя[ею]тся|заменить|replaced")
_FORMERLY = cues.words(r"вместо|ранее|было|instead|previously|formerly")
_IN_ALL = cues.words(r"общ(?:ее|ий|ая)|итог|всего|total|in all")
_MORE_AFTER = re.compile(r" (?:more|additional|further|extra|new|дополнительн\w+|нов[ыуо]\w+)\b")
_SLOT = re.compile(r", | и | and ")
_AND = re.compile(r"(?:, | и | and )(?:на |до |by |to )?")
_OF_THE_PRESENT = re.compile(r" (?:от|of) (?:the |its )?(?:текущ|действ|прежн|current|exist|prev)")
_ONE_MORE = cues.words(r"another|an? (?:further|additional|extra)|еще|дополнительн[уы][юй]")


def results(statement: Statement, row: Row) -> dict[str, set[Decimal]]:
    """For each field that the statement changes, the values that its words allow."""
    if line := statement.sentence.line:
        found = _of_line(line, statement, row)
    else:
        found = _of_prose(_lead_of_a_list(statement) or statement, row)
    return {name: values for name, values in found.items() if values}


def removes(statement: Statement, row: Row) -> bool:
    """Whether the statement plainly ends the whole of the row."""
    counts = results(statement, row).get("quantity", set())
    if statement.sentence.line:
        partly = any(0 < count < row.quantity for count in counts)
        return statement.actions - {"up", "down"} == {"remove"} and not partly
    return counts == {0} or (not counts and statement.actions & {"remove", "replace"} == {"remove"})


def replaces(statement: Statement, row: Row) -> bool:
    """Whether another service takes the row's place, as one of a new speed or size does."""
    found = results(statement, row)
    # With no price, "30 kW instead of 20" is no new service.
    recounted = _instead_of_its_count(statement, row) and not statement.prices
    if (_exchanged(statement) or recounted) and "quantity" in found:
        return 0 in found["quantity"]
    resized = any(it.unit and it.role == "to" for it in statement.amounts)
    reworded = found and any(
        it.role == "old" and statement.sentence.text[it.start - 1] in '«"'
        for it in statement.figures
    )
    return ("replace" in statement.actions and not reworded) or (
        resized and "quantity" not in found
    )


def _of_line(line: Line, statement: Statement, row: Row) -> dict[str, set[Decimal]]:
    counts, prices = line.quantities, set(map(money, line.prices))
    if statement.actions in ({"add"}, {"remove"}):
        sign = 1 if "add" in statement.actions else -1
        counts = {row.quantity + sign * count for count in counts}
    if line.step:
        counts = {row.quantity + line.step}
    if line.turn:
        old, new = line.turn
        if old == row.quantity or abs(old - row.quantity) < abs(old - row.unit_price):
            counts = {new}
        else:
            prices = {money(new)}
    return {"quantity": counts, "unit_price": prices}


def _of_prose(statement: Statement, row: Row) -> dict[str, set[Decimal]]:
    figures = [it for it in _respective(statement, row) if not is_a_size(it, row.name)]
    own = [it for it in figures if not _counts_another_thing(statement, it, row)]
    if statement.verbs and not any("quantity" in fields_of(statement, it) for it in own):
        own = figures  # After a known verb, a noun that is not known may be a synonym.
    counted = [it for it in own if "quantity" in fields_of(statement, it)]
    counts = _agreed([set(_quantities(statement, it, row)) for it in counted])
    if not counted:
        counts = _unnumbered(statement, row)
    prices = _agreed(
        [
            set(map(money, _prices(statement, it, row, counts or {row.quantity})))
            for it in own
            if "unit_price" in fields_of(statement, it)
        ]
    )
    billed = cues.PROVIDES.search(statement.text) or cues.PRICE.search(statement.text)
    if billed and cues.FREE.search(statement.text) and not statement.amounts:
        prices = {Decimal(0)}
    return {"quantity": counts, "unit_price": prices}


def _agreed(readings: list[set[Decimal]]) -> set[Decimal]:
    """In "8 more, 24 in all" each figure has several readings, and they share one."""
    readings = list(filter(None, readings)) or [set()]
    return set.intersection(*readings) or set.union(*readings)


def _counts_another_thing(statement: Statement, figure: Figure, row: Row) -> bool:
    """As in "the keys (2 sets)", said of a safe, or "2 copper links", said of fibre ones."""
    nouns = frozenset(statement.nouns(figure))
    if not nouns or figure.role or figure.unit:
        return False
    return nouns.isdisjoint(row_features(row)) or contradicts(nouns, row)


def _instead_of_its_count(statement: Statement, row: Row) -> bool:
    old = (it.value for it in statement.figures if it.role == "old")
    return row.quantity in old and bool(_FORMERLY.search(statement.text))


def _exchanged(statement: Statement) -> list[Figure]:
    """What goes and what comes, in "two A are replaced by one B"."""
    counts = [it for it in statement.amounts if statement.nouns(it) and not it.unit]
    return counts if len(counts) == 2 and _EXCHANGE.search(statement.text) else []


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


def _unnumbered(statement: Statement, row: Row) -> set[Decimal]:
    """The count that follows from "another rack", "the third rack" or "all but one"."""
    place = 0
    for ordinal in _NTH.finditer(statement.sentence.text, statement.start, statement.end):
        nouns = (it.feature for it in statement.terms if 0 < it.start - ordinal.end() < 20)
        if not row_features(row).isdisjoint(nouns):
            place = ordinal.lastindex or 0
    if "remove" not in statement.actions:
        another = "add" in statement.actions and _ONE_MORE.search(statement.text)
        return {row.quantity + 1} if another or place == row.quantity + 1 else set()
    kept = (it for it in statement.figures if it.is_amount and statement.sentence.excepts(it.start))
    left = {it.value for it in kept if it.kind == "plain" and it.value < row.quantity}
    return left or ({row.quantity - 1} if 0 < place <= row.quantity else set())


def _respective(statement: Statement, row: Row) -> list[Figure]:
    """The row's own amount, where "A and B cost 10 and 20" lists them in turn."""
    figures, text = statement.amounts, statement.sentence.text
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
    if len(named) != len(figures) == len(slots):
        named = list(slots.values())  # A service need not be of a known kind.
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


def mismatch(statement: Statement, row: Row) -> str | None:
    """Where the value that the statement starts from is not the row's."""
    for old, new in zip(statement.figures, statement.figures[1:], strict=False):
        if old.role != "old" or new.role != "to" or new.kind not in ("plain", "money"):
            continue
        if new.start - old.end > 12:
            continue
        if fields_of(statement, new) == ["unit_price"]:
            if old.value not in (row.unit_price, row.amount):
                return f"a price of {old.value}, and {row.id} has {row.unit_price}"
        elif (was := converted(old.value, old.unit or new.unit, unit_of(row.unit))) and (
            row.quantity not in was
        ):
            return f"a quantity of {old.value}, and {row.id} has {quantity_text(row.quantity)}"
    return None


def fields_of(statement: Statement, figure: Figure) -> list[str]:
    """Which of a row's fields the figure may be of."""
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
        priced = price > count and figure.value >= 20 and not statement.nouns(figure)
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
    text = statement.sentence.text
    holds = _HOLDS.search(text, statement.start, figure.start)
    # In "holds two racks, the third is given back", the later verb is of another thing.
    later = [
        kind
        for at, kind in statement.verbs
        if not ("," in text[figure.end : at] and (holds or kind == "set"))
    ]
    ordered = [*reversed(earlier), *later, *(() if statement.verbs else sorted(statement.actions))]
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
    elif not sign and figure.role != "by" and text.startswith((" от ", " of "), figure.end):
        yield base * figure.value / 100
    else:
        yield from (base * (100 + it * figure.value) / 100 for it in _either(sign))


def _quantities(statement: Statement, figure: Figure, row: Row) -> Iterator[Decimal]:
    if figure.kind != "plain":
        yield from (round(it, 6) for it in _scaled(row.quantity, statement, figure))
        return
    for value in converted(figure.value, figure.unit, unit_of(row.unit)):
        for sign in _directions(statement, figure, row, value > row.quantity):
            if (count := row.quantity + sign * value if sign else value) >= 0:
                yield count


def _directions(statement: Statement, figure: Figure, row: Row, larger: bool) -> tuple[int, ...]:
    """Whether a count is of so many more (1), so many fewer (-1) or so many in all (0)."""
    verb, text = _verb(statement, figure), statement.sentence.text
    sign = _SIGNS.get(verb, 0)
    if figure in (pair := _exchanged(statement)):
        return (-1,) if figure == pair[0] else (1,)
    if figure.role in ("to", "sum"):
        return (0, -1) if figure.role == "sum" and verb == "remove" else (0,)
    more = _MORE_AFTER.match(text, figure.end)
    if text.endswith(("+", "+ ", "еще "), 0, figure.start) or (
        more and more[0][1:6] not in row.name.lower()
    ):
        return (sign or 1,)
    if figure.role == "by":
        # With no verb, «на 5 стоек» may only say what the row has.
        return (0, 1, -1) if not verb and figure.value == row.quantity else _either(sign)
    if not statement.verbs and _IN_ALL.search(statement.text):
        return (0,)
    if sign:
        # After "by 6", or in a new sentence with no verb, it may be what the change comes to.
        before = statement.before
        afresh = before and not (statement.verbs or statement.start or before.sentence.introduces)
        stepped = any(it.role == "by" and it.start < figure.start for it in statement.amounts)
        return (sign, 0) if afresh or stepped else (sign,)
    holds = _HOLDS.search(statement.text)
    lead = f"{statement.before.text if statement.before else ''} {text[: figure.start]}"
    listed = lead.endswith(("- ", ": ")) and _MEASURE.search(lead)
    if verb == "set" or listed or _instead_of_its_count(statement, row) or (holds and larger):
        return (0,)
    if holds or cues.PROVIDES.search(statement.text):
        return 0, 1
    return (1, -1) if verb else (0, 1, -1)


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
