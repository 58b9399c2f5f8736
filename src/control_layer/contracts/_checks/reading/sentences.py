"""A sentence or a table row: its figures, its verbs of change, and what it leaves unchanged."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property

from control_layer.contracts._checks.reading.layout import Clause
from control_layer.contracts._checks.reading.tables import Line, read_line
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.dates import Mention
from control_layer.contracts._checks.words.figures import Figure, quoted_names, read_figures
from control_layer.contracts._checks.words.money import CURRENCY
from control_layer.contracts._checks.words.quotes import Span
from control_layer.contracts._checks.words.references import Reference
from control_layer.contracts._checks.words.services import Term, kinds, read_terms

_WHOLE_BILL = re.compile(
    r"(?:ежемесячн|абонентск|месячн)\w+ (?:\w+ )?(?:плат|стоимост)\w+(?! за (?!услуги|все))"
    r"|стоимость (?:всех )?услуг\b|плата по договору"
    r"|(?:monthly|recurring) (?:\w+ )?(?:charges?|fees?|bill|invoice)"
    r"(?! (?:for|of|per) (?!the services|all))|\bmrc\b(?! (?:for|of|per))"
)
_ONLY_BILLING = re.compile(
    rf"(?:{cues.MONTHLY.pattern}|{cues.ONE_TIME.pattern})\w*(?: платежи| услуги| charges"
    r"| fees)?[ :-]+"
)
_IN_ALL = re.compile(r"\bin (?:all|total)\b|altogether|в общей сложности|за все услуги")
_INSTEAD = re.compile(r"\b(?:вместо|instead of|in (?:place|lieu) of) ")
_COVERED = re.compile(
    r"(?:включая|включающ\w+|including|inclusive of) (?!ндс|vat)(?:(?!состав|рав[ен])[^,;)])*?"
    r"\d(?:(?!состав|рав[ен]| is | be )[^,;)])*"
)
_OF_A_UNIT = re.compile(r"\b(?:за (?:1|ед|кажд|од)|each|per (?!month|calendar))")
_STOP = re.compile(r"\)|\b(?:is|are|shall|will)\b|, (?:с|from) [«\d]|\b(?:на|by) \d")


@dataclass(eq=False)
class Sentence:
    """A sentence of prose, or a row of a table."""

    span: Span
    written: str
    text: str
    clause: Clause = field(repr=False)
    dates: list[Mention]
    references: list[Reference]
    english: bool
    gross: bool
    """Of a price that is given both ways, the one with VAT counts."""

    @cached_property
    def figures(self) -> list[Figure]:
        skipped = [(it.start, it.end) for it in self.dates] + [it.span for it in self.references]
        return read_figures(self.text, self.english, skipped + self._covered)

    @cached_property
    def _covered(self) -> list[Span]:
        """What a price takes in, as in "the price of a rack, including 5 kW of power, is…"."""
        price = cues.PRICE.search(self.text)
        found = _COVERED.finditer(self.text, price.end()) if price else ()
        return [it.span() for it in found if not CURRENCY.search(it[0])]

    @property
    def has_money(self) -> bool:
        return any(it.kind == "money" for it in self.figures)

    @cached_property
    def amounts(self) -> list[Figure]:
        return [it for it in self.figures if it.is_amount]

    @cached_property
    def line(self) -> Line | None:
        if not self.clause.cells or self._total_row:
            return None
        return read_line(self.clause.cells, self.clause.header, self.english, self.gross)

    @cached_property
    def _total_row(self) -> bool:
        first = next((cell for cell in self.clause.cells if re.search(r"[^\W\d]", cell)), "")
        return bool(cues.SUMMING_UP.match(cues.fold(first)))

    @cached_property
    def excepted(self) -> list[Span]:
        """The phrases that take something out of the change: "except …", "… stays as it is"."""
        spans = []
        counted = [it.start for it in self.amounts if it.role or it.kind != "plain" or not it.unit]
        for cue in cues.EXCEPT.finditer(self.text):
            spans.append((cue.start(), self._reach(cue.end())))
        for cue in cues.UNCHANGED.finditer(self.text):
            start = cue.start()
            lead = self.text[max(0, start - 300) : start]
            exempting = cues.EXEMPT.match(self.text, start)
            # "From 1 May it is not renewed" and "on the former terms" may well be of a change.
            plain = exempting or cues.KEPT.search(cue[0])
            starts = [it.start for it in self.dates if it.role in ("start", "end") and not plain]
            for part in (lead, re.split(r", | (?:а|но|but) ", lead)[-1]):
                acts = any(verb.search(part) for verb in cues.VERBS.values())
                acts = acts or any(start - len(part) <= at < start for at in starts)
                first, last = (bisect_left(counted, at) for at in (start - len(part), start))
                if first == last and (exempting or not acts):
                    end = self._reach(cue.end()) if exempting else cue.end()
                    spans.append((start - len(part), end))
                    break
        return spans

    def _reach(self, start: int) -> int:
        """Where a list of exceptions ends: at a bracket, or at the sentence's own verb."""
        rest = self.text[start : start + 300]
        stops = [it.start() for cue in (*cues.VERBS.values(), _STOP) if (it := cue.search(rest))]
        return start + min(stops, default=len(rest))

    def excepts(self, at: int) -> bool:
        return self.without_exceptions[at : at + 1] == "_"

    @cached_property
    def without_exceptions(self) -> str:
        return cues.blanked(self.text, self.excepted)

    @cached_property
    def terms(self) -> list[Term]:
        text = cues.fold(" ".join(self.line.names)) if self.line else self.text
        asides = [it.span() for it in cues.REASON.finditer(text)]
        terms = read_terms(cues.blanked(text, asides + ([] if self.line else self._covered)))
        return sorted(terms, key=lambda term: term.start)

    @property
    def introduces(self) -> bool:
        """Whether the clauses under it go on from it, as from "Remove:" or a short heading."""
        return self.text.endswith(":") or len(self.text) < 60

    @cached_property
    def verbs(self) -> list[tuple[int, str]]:
        """Where each verb of change stands, and its kind. Negated ones are left out."""
        text = cues.UNCHANGED.sub(lambda match: " " * len(match[0]), self.text)
        for name in self.line.names if self.line else [it[0] for it in quoted_names(text)]:
            if len(name) < 80:
                text = text.replace(cues.fold(name), " " * len(cues.fold(name)))
        verbs = [
            (it.start(), kind) for kind, verb in cues.VERBS.items() for it in verb.finditer(text)
        ]
        # "Instead of the channel" replaces a service; "instead of 16" only a number.
        for cue in _INSTEAD.finditer(text):
            near = (it.start for it in self.terms if 0 <= it.start - cue.end() < 15)
            if any(not any(it.start <= at < it.end for it in self.figures) for at in near):
                verbs.append((cue.start(), "replace"))
        return sorted(verb for verb in verbs if not self.excepts(verb[0]))

    @cached_property
    def actions(self) -> frozenset[str]:
        return frozenset(kind for _, kind in self.verbs)

    @cached_property
    def is_total(self) -> bool:
        if self.clause.cells:
            return self._total_row
        money = [it for it in self.figures if it.may_be_money]
        if not money or any(it.kind == "item" for it in self.references):
            return False
        lead = self.text[: money[0].start]
        cue = cues.TOTAL.search(lead) or _WHOLE_BILL.search(lead)
        if _ONLY_BILLING.fullmatch(lead) or (
            not cue and _IN_ALL.search(self.text) and len(self.amounts) == 1
        ):
            return not kinds(it.feature for it in self.terms)
        if cue is None or _OF_A_UNIT.search(self.text):
            return False
        if cues.TOTAL.match(self.text) and ":" in lead:
            return True
        counted = any(
            it.unit or it.role in ("by", "to") for it in self.amounts if it.start < money[0].start
        )
        named = kinds(it.feature for it in self.terms if it.start < money[0].start)
        return not (counted or named or quoted_names(lead[cue.start() :]))
