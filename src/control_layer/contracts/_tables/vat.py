"""The VAT that a table states: in a column, in words, or by its sums."""

import re
from collections.abc import Collection
from decimal import Decimal

from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.contracts._tables.amounts import readings
from control_layer.contracts._tables.entries import Entry
from control_layer.contracts._tables.headings import shown
from control_layer.contracts._text.money import VAT_EXEMPT, bases_in
from control_layer.contracts._text.words import fold
from control_layer.contracts._values import read_rate

RATES = frozenset(map(Decimal, (5, 7, 10, 12, 18, 20, 22)))
VAT = re.compile(r"\b(ндс|vat|налога?)\b")

# Each of these means the general rate of the day.
_GENERAL = {18, 20, 22}
_NAMED = re.compile(r"(?:ндс|vat)[^\d;.]{0,16}(\d{1,2}(?:[.,]\d)?) ?%|(\d{1,2}) ?% (?:ндс|vat)")
_ALL_EXEMPT = re.compile(r"(^|[.,;(] ?|\b(услуги?|цен[аы]|стоимость) )ндс не облага|^без налога \(")
_WITHOUT_VAT = re.compile(r"без ндс|no vat")
_RATE = re.compile(r"\d+(?:[.,]\d+)? ?%|^\d+(?:[.,]\d+)?$")
_BASES = {
    "included": r"included|incl\.?|inclusive|включен[оа]?|вкл\.?|в цене|в том числе|в т\. ?ч\.",
    "excluded": r"excluded|excl\.?|exclusive|не включен[оа]?|сверху|сверх(?: цены)?|on top|extra",
}


class VatColumn:
    """A column «НДС» holds rates, or says whether prices include it, or holds sums."""

    def __init__(self, entries: list[Entry]) -> None:
        cells = {fold(it.texts.get("vat", "")) for it in entries}
        is_in_percent = "%" in entries[0].layout.titles.get("vat", "")
        self._holds_sums = not is_in_percent and any(
            it > 30 or (it >= 1 and it.as_tuple().exponent == -2)
            for cell in cells
            for it in readings(cell).values()
        )
        self._has_rates = is_in_percent or any(map(_RATE.search, cells))
        self._has_bases = any(_basis(it) for it in cells if not _WITHOUT_VAT.fullmatch(it))

    def read(self, cell: str, *, of_rates: bool) -> dict[str, str | None]:
        words = fold(cell)
        if self._holds_sums and not of_rates:
            return {}
        if _WITHOUT_VAT.fullmatch(words) and not of_rates and self._has_rates and self._has_bases:
            raise ValueError(Message("may mean either. Write «не облагается» or «сверху»"))
        is_among_rates = of_rates or self._has_rates
        if VAT_EXEMPT.search(words) or (_WITHOUT_VAT.fullmatch(words) and is_among_rates):
            return {"vat_rate": "0"}
        rate, basis = _RATE.search(words), _basis(words)
        if not (rate or basis):
            raise ValueError(Message("is not a rate, nor included (включён) or excluded (сверху)"))
        return {"vat_rate": read_rate(rate[0]) if rate else None, "vat_basis": basis}


def _basis(words: str) -> str | None:
    bare = re.sub(r"ндс|vat|[(),]", " ", _RATE.sub("", words)).strip()
    named = {it for it, form in _BASES.items() if re.fullmatch(form, bare)} or bases_in(words)
    return min(named) if len(named) == 1 else None


def rates_in(folded: str) -> frozenset[Decimal]:
    return frozenset(Decimal("".join(it).replace(",", ".")) for it in _NAMED.findall(folded))


def rate_in_words(entries: list[Entry], name: str, *, of_many: bool = False) -> str | None:
    """The one rate that titles, notes and totals name. A total may be of one contract `of_many`."""
    lines = dict.fromkeys([*entries[0].layout.around, *map(shown, entries[0].record)], False)
    lines |= {";".join(it.filled): of_many for it in entries if not it.is_priced}
    rates: set[Decimal] = set()
    for line, is_local in lines.items():
        words = fold(line).strip('; "')
        is_exempt = bool(_ALL_EXEMPT.search(words))
        named = rates_in(words) | ({Decimal(0)} if is_exempt else set())
        rates |= set() if is_local else named
        is_partial = VAT.search(words) and VAT_EXEMPT.search(words) and not is_exempt
        if is_partial or (is_local and named - _GENERAL - rates) or _differ(rates):
            raise InputFileError(
                Message(
                    "{name}: it is not clear which rows have the VAT of «{line}». Give each "
                    "contract's one rate in a column «Ставка НДС».",
                    name=name,
                    line=line.strip("; ")[:80],
                )
            )
    return f"{max(rates).normalize():f}" if rates else None


def _differ(rates: Collection[Decimal]) -> bool:
    return len(rates) > 1 and not _GENERAL.issuperset(rates)


def shown_by_sums(
    entries: list[Entry], rows: list[Entry], total: Decimal, rate: str | None, basis: str | None
) -> tuple[str | None, str | None]:
    """The rate and the basis, if only one pair gives the stated VAT from the `total` of `rows`."""
    taxes = {
        max(figures.values())
        for it in entries
        if it.is_a_total and VAT.search(fold(" ".join(it.filled)))
        for figures in filter(None, map(readings, it.filled))
    }
    for title in (it for it in entries[0].record if VAT.search(shown(it))):
        cells = (max(readings(it.record[title]).values(), default=Decimal(0)) for it in rows)
        taxes.add(sum(cells, Decimal(0)))
    fits = {
        (str(percent), side)
        for percent in ([Decimal(rate)] if rate else RATES)
        for side in ([basis] if basis else _BASES)
        for tax in taxes - {0}
        if abs(total * percent / (100 + percent * (side == "included")) - tax) * 100 <= len(rows)
    }
    return fits.pop() if len(fits) == 1 else (rate, basis)
