"""The quoted words point at the op's row, by the stems of its name, its figures or its place.

Code knows no synonyms, so it can only say that the words fit another row better, or none.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from control_layer.contracts._ops import Row
from control_layer.contracts._verify.claims import Claim, Finding, Verdict
from control_layer.contracts._verify.source import Passage, Source
from control_layer.contracts._verify.text.units import unit_of
from control_layer.contracts._verify.text.words import shared, stems

# Every contract says these of every row.
_GENERAL = stems(
    "услуга дополнительный заказчик исполнитель оператор клиент предоставление доступ плата "
    "стоимость ежемесячный для до на по от из за при над под "
    "service additional customer access charge fee monthly the of to for and in per on at by"
)
_PLACE = re.compile(
    r"\b(?:поз(?:иц\w+|\.)|строк\w+|пункт\w*|п\.|item|line|row)s? (?:№ ?|no\. ?)?(\d+)\b(?!\.\d)"
)


class Pointing:
    def __init__(self, rows: Sequence[Row], source: Source) -> None:
        self._rows, self._all_stems = rows, stems(source.folded)
        self._names = {row.id: stems(row.name) - _GENERAL for row in rows}
        self._monthly = {row.id for row in rows if row.billing == "monthly"}
        self._marks = cache(self._marks_of)

    def check(self, claim: Claim) -> Iterator[Finding]:
        if claim.before is None:
            name = stems(claim.row.name)
            if len(shared(name, self._all_stems)) * 2 < len(name):
                yield Finding(Verdict.CANNOT_TELL, "name", "is not in the document")
            return
        marks = self._marks(claim.passage)
        own = marks.get(claim.row.id)
        taken = {it.row.id for it in claim.company if it.before}
        if self._monthly <= taken or (claim.after and len(taken - marks.keys()) > 1):
            return  # All rows, or all but those named.
        if not own and claim.row.id in self._found(claim.passage.lead, claim.passage):
            return
        rivals = [row for row in self._rows if row.id in marks and row.id not in taken]
        if better := next((it for it in rivals if self._fits_better(it, claim.row, marks)), None):
            why = f"is {claim.row.id}, and the quoted words fit {better.id} as well or better"
            yield Finding(Verdict.CANNOT_TELL, "target_id", why)
        elif not own and claim.after is None:
            yield Finding(Verdict.CANNOT_TELL, "target_id", "is not named in the quoted words")

    def _fits_better(self, rival: Row, row: Row, marks: dict[str, frozenset[str]]) -> bool:
        theirs, ours = marks[rival.id], marks.get(row.id, frozenset())
        if theirs == ours:
            covers = len(self._names[rival.id]) <= len(self._names[row.id])
            return rival.billing == row.billing and covers
        return theirs > ours and (rival.billing == row.billing or not ours)

    def _marks_of(self, passage: Passage) -> dict[str, frozenset[str]]:
        """By row, what the words have in common with it."""
        return self._found(passage.text, passage)

    def _found(self, text: str, passage: Passage) -> dict[str, frozenset[str]]:
        words, places = stems(text), {f"r{it}" for it in _PLACE.findall(text)}
        prices = {it.value for it in passage.numbers if it.kind in ("money", "bare")}
        units = {it.unit.dimension for it in passage.numbers if it.unit}
        found = {}
        for row in self._rows:
            marks = set(shared(self._names[row.id] | (stems(row.unit) - _GENERAL), words))
            if all(it.isdigit() or len(it) < 2 for it in marks):
                marks.clear()
            unit = unit_of(row.unit)
            marks |= {"its price"} if row.unit_price in prices else set()
            marks |= {"its place"} if row.id in places else set()
            marks |= {"its unit"} if unit and unit.dimension in units else set()
            if marks:
                found[row.id] = frozenset(marks)
        return found
