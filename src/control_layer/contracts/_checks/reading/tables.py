"""A line of a table: its cells, and which of them hold the name, quantity and price."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import DIGITS, digits_value, read_figures
from control_layer.contracts._checks.words.money import bases_in
from control_layer.contracts._ops import money

_COLUMNS = {
    "index": re.compile(r"^(?:no\b|n\b|#|код|п/п|поз|ref|code|line$|арт)"),
    "old": cues.words(
        r"прежн|стар[аоы]|текущ|действующ|было|до(?: изменени|$|,| \d\d\.)",
        r"old|current|previous|former|was\b|before(?! vat| tax| disc)",
    ),
    "date": cues.words(r"дата|действует с|начало|срок|date|start|effective|from$"),
    "billing": cues.words(
        r"периодичн|(?:тип|вид|порядок) (?:о?плат|начисл)|платеж$|оплата$|billing|frequency"
        r"|type$|basis"
    ),
    "vat": re.compile(r"^(?:сумма |ставка |в т\. ?ч\. )?(?:ндс|vat)"),
    "discount": re.compile(r"^(?:размер )?(?:скидк|discount\b)"),
    "quantity": re.compile(rf"{cues.QUANTITY.pattern}|^кол\b"),
    "price": cues.words(
        r"цен[аы]|тариф|ставка|за ед|за 1|price|rate|unit (?:cost|charge|fee|mrc|nrc)"
        r"|per unit|each"
    ),
    "sum": cues.words(
        r"сумма|стоимост|итого|всего|плат[ае]|amount|total|charge|fee|cost|mrc|nrc|extended"
        r"|monthly|one-"
    ),
    "new": cues.words(r"стало|станов|нов\w+ значени|после изменени|new$|new value|after|now$"),
    "unit": cues.words(r"ед\b|единиц|unit|uom"),
    "name": cues.words(r"наименовани|услуг|описани|названи|service|description|product|item"),
}
_DISCOUNTED = re.compile(r"со скидкой|с учетом скидки|discounted|after discount|net price")
_LOOSE = "\0"
"""The last cell of a row whose edges were guessed."""
_WORD = re.compile(r"[^\W\d]{2}")
_FREE = re.compile("бесплатно|без оплаты|включено|free|included|no charge|waived")
_CENTS = re.compile(r"\d[.,]\d\d\b(?![.,]\d)")


@dataclass
class Line:
    names: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    quantities: set[Decimal] = field(default_factory=set)
    prices: dict[Decimal, str | None] = field(default_factory=dict)
    """Each with the billing that its column's heading names."""
    billing: str | None = None
    step: Decimal | None = None
    """A quantity with a sign, such as +2."""
    turn: tuple[Decimal, Decimal] | None = None
    """The cells under "was" and "now", which do not say of which field they are."""
    exact: bool = True
    """False where the file lost the cells' edges, so that a name may run into a unit."""


def split_cells(line: str) -> tuple[str, ...]:
    """The cells of a table row; none for prose, or for a heading merged across the table."""
    if "|" in line:
        cells = line.strip().removeprefix("|").split("|")
        if line.strip().startswith("|") and not cells[-1].strip():
            cells.pop()
    elif line.strip().count("\t") > 1:
        cells = line.split("\t")
    elif (
        len(cells := re.split(r" {2,}", line.strip())) < 4
        or not (_CENTS.search(line) or is_header(cells))
        or len(cells) * 3 > len(line.split()) * 2 + 4
    ):
        cells = _run_together(line)
    cells = [" ".join(cell.split()) for cell in cells]
    return tuple(cells) if len(set(cells) - {""}) > 1 else ()


def _run_together(line: str) -> list[str]:
    """The cells of a row that has only spaces left, found by quantity × price = sum."""
    parts = line.split()
    if not 4 <= len(parts) <= 40 or len(_CENTS.findall(line)) < 2:
        return []
    english = "." in line[-30:] and not re.search("[а-я]", line)
    numbers = [
        (start, end, digits_value(written, english))
        for start in range(1, len(parts))
        for end in range(start + 1, min(start + 4, len(parts) + 1))
        if DIGITS.fullmatch(written := " ".join(parts[start:end]).lstrip("£$€"))
    ]
    for count, price, amount in itertools.combinations(numbers, 3):
        near = price[1] == amount[0] and 0 <= price[0] - count[1] <= 2
        if near and price[2] and money(count[2] * price[2]) == amount[2]:
            edges = (0, count[0], count[1], price[0], price[1], amount[1], len(parts))
            return ["", *(" ".join(parts[a:b]) for a, b in itertools.pairwise(edges)), _LOOSE]
    return []


def _column(heading: str) -> str:
    return next((kind for kind, cue in _COLUMNS.items() if cue.search(heading)), "")


def is_header(cells: Sequence[str]) -> bool:
    folded = [cues.fold(cell) for cell in cells]
    kinds = {_column(cell) for cell in folded if len(cell) < 80}
    numeric = any(DIGITS.fullmatch(cell) or _CENTS.search(cell) for cell in folded)
    valued = kinds & {"quantity", "price", "sum", "new"}
    return bool(valued) and len(kinds - {""}) > 1 and not numeric


def is_label(cell: str) -> bool:
    """Whether a row's first cell names a field, as in a form that is laid out as a table."""
    folded = cues.fold(cell)
    return len(folded.split()) < 5 and bool(_column(folded)) and not cues.TOTAL.search(folded)


def _number(cell: str, english: bool) -> Decimal | None:
    """The value of a cell that holds a number and at most its unit."""
    figures = read_figures(cell, english)
    if figures and figures[0].start == 0 and figures[0].kind in ("plain", "money"):
        rest = cell[figures[0].end :]
        if len(rest) < 16 and not re.search(r"\d", rest):
            return figures[0].value
    return Decimal(0) if _FREE.fullmatch(cell) else None


def read_line(
    cells: Sequence[str], header: Sequence[str], english: bool, gross: bool
) -> Line | None:
    """The service that a row lists, or None for any other row."""
    folded = [cues.fold(cell) for cell in cells]
    values = [_number(cell, english) for cell in folded]
    kinds = [_column(heading) for heading in header] or list(_guessed(folded, values))
    if header and "new" not in kinds and not {"quantity", "price"} <= set(kinds):
        kinds = _completed(kinds, folded, values)
    discounted = [bool(_DISCOUNTED.search(it)) for it in header]
    on_the_basis = [("included" in bases_in(it)) == gross for it in header]
    for kind, wanted in (("price", discounted), ("price", on_the_basis), ("sum", on_the_basis)):
        kinds = _preferring(kinds, kind, wanted)
    line = Line(exact=cells[-1] != _LOOSE)
    sums: dict[Decimal, str | None] = {}
    texts = []
    for at, (cell, kind, value) in enumerate(zip(folded, kinds, values, strict=True)):
        billing = cues.billing_of(header[at]) if header else None
        if value is not None and kind == "quantity":
            line.quantities.add(value)
            line.units += filter(None, [re.sub(r"^[\d., ]+", "", cells[at])])
        elif kind == "quantity" and (step := re.match(r"([+-]) ?(\d.*)", cell)):
            size = _number(step[2], english)
            line.step = -size if size and step[1] == "-" else size
        elif value is not None and kind == "new" and "old" in kinds:
            line.turn = values[kinds.index("old")] or Decimal(0), value
        elif value is not None and kind in ("price", "sum"):
            (line.prices if kind == "price" else sums).setdefault(
                value, billing or cues.billing_of(cell)
            )
        elif kind == "unit" and cell:
            line.units.append(cells[at])
        elif _WORD.search(cell) and kind != "date":
            if kind == "name":
                line.names.append(cells[at])
            else:
                texts.append(cells[at])
                line.billing = line.billing or cues.billing_of(cell)
    if not line.names:
        line.names = texts[:1]
    if not header:
        line.units += texts
    if "discount" in kinds and not any(discounted):
        at = kinds.index("discount")
        for cut in read_figures(folded[at], english)[:1]:
            percent = cut.kind == "percent" or "%" in header[at]
            line.prices = {
                money(price * (1 - cut.value / 100) if percent else price - cut.value): billing
                for price, billing in line.prices.items()
            }
    _complete(line, sums, has_sum_only="price" not in kinds)
    return (
        line if line.names and (line.prices or line.quantities or line.step or line.turn) else None
    )


def _completed(
    kinds: list[str], cells: Sequence[str], values: Sequence[Decimal | None]
) -> list[str]:
    """Unusual headings are made out from the numbers under them."""
    guessed = list(_guessed(cells, values))
    completed = list(kinds)
    for at, (kind, guess) in enumerate(zip(kinds, guessed, strict=True)):
        if kind == "unit" and values[at] is not None and "quantity" not in kinds:
            completed[at] = "quantity"
        elif not kind and "sum" in guessed and guess not in kinds:
            completed[at] = guess
    return completed


def _preferring(kinds: list[str], kind: str, fits: Sequence[bool]) -> list[str]:
    """Of two columns of a kind, such as the price with and without VAT, only one counts."""
    wanted = [at for at, fit in enumerate(fits) if fit and kinds[at] == kind]
    return [
        "unwanted" if wanted and it == kind and at not in wanted else it
        for at, it in enumerate(kinds)
    ]


def _complete(line: Line, sums: dict[Decimal, str | None], has_sum_only: bool) -> None:
    count = max(line.quantities, default=Decimal(1)) or Decimal(1)
    if has_sum_only:
        # One column of money may be the price of a unit or of the whole row.
        line.prices = sums | {money(amount / count): kind for amount, kind in sums.items()}
        if paired := {it: kind for it, kind in sums.items() if money(it * count) in sums}:
            line.prices = paired
    for price, billing in line.prices.items():
        line.prices[price] = billing or sums.get(money(price * count))


def _guessed(cells: Sequence[str], values: Sequence[Decimal | None]) -> Iterator[str]:
    """The kinds of a row's columns where no heading gives them."""
    worded = (at for at, it in enumerate(cells) if values[at] is None and _WORD.search(it))
    name = next(worded, len(cells))
    numbers = {at: value for at, value in enumerate(values) if at > name and value is not None}
    kinds = {name: "name"}
    for a, b, c in itertools.combinations(list(numbers)[:8], 3):
        if money(numbers[a] * numbers[b]) == numbers[c]:
            swapped = _CENTS.search(cells[a]) and not _CENTS.search(cells[b])
            kinds |= {b if swapped else a: "quantity", a if swapped else b: "price", c: "sum"}
            break
    else:
        prices = [at for at in numbers if _CENTS.search(cells[at])]
        counts = [at for at in numbers if at not in prices]
        if prices:
            kinds |= dict.fromkeys(counts[:1], "quantity") | {prices[0]: "price"}
    return (kinds.get(at, "") for at in range(len(cells)))
