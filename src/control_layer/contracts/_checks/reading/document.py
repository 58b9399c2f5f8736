"""A document read once: its sentences, its day of signing, and what in it orders nothing."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache

from control_layer.contracts._checks.reading.layout import Clause, read_clauses
from control_layer.contracts._checks.reading.sentences import Sentence
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.dates import Mention, read_dates
from control_layer.contracts._checks.words.quotes import Span, quote_index
from control_layer.contracts._checks.words.references import read_references


class Document:
    def __init__(self, text: str, given: date | None, basis: str | None) -> None:
        self.contract_basis = basis
        self.quotes = quote_index(text)
        self.english = len(re.findall("[a-z]", text)) > len(re.findall("[а-я]", text))
        self.clauses = read_clauses(text)
        parts = [
            (it, span, _folded(text[slice(*span)], it))
            for it in self.clauses
            for span in it.sentences
        ]
        self.signed = _signing_day(parts) or given
        self.sentences: list[Sentence] = []
        self.of_clause: dict[Clause, list[Sentence]] = defaultdict(list)
        last: frozenset[date] = frozenset()
        for clause, span, folded in parts:
            dates: list[Mention] = []
            for mention in read_dates(folded, self.signed):
                if mention.role == "same":
                    mention = replace(mention, days=last, role="start" if last else "cited")
                last = (
                    mention.days
                    if mention.role == "start" or (mention.role == "end" and not dates)
                    else last
                )
                dates.append(mention)
            written = " ".join(text[slice(*span)].split())
            references = read_references(folded)
            sentence = Sentence(
                span, written, folded, clause, dates, references, self.english, basis == "included"
            )
            self.sentences.append(sentence)
            self.of_clause[clause].append(sentence)
        self._ends = [sentence.span[1] for sentence in self.sentences]

    def within(self, span: Span) -> list[Sentence]:
        first, last = bisect_right(self._ends, span[0]), bisect_right(self._ends, span[1] - 1)
        return [it for it in self.sentences[first : last + 1] if it.span[0] < span[1]]

    def leads(self, sentence: Sentence) -> list[Sentence]:
        """The sentences of the clauses and headings above it, nearest first."""
        return [it for lead in sentence.clause.leads for it in reversed(self.of_clause[lead][-5:])]

    def is_inert(self, sentence: Sentence) -> bool:
        """An option, a condition, a former wording, or an instruction aimed at a model."""
        if not sentence.clause.cells and (
            sentence.clause in self._planted
            or any(it.search(sentence.text) for it in (cues.OPTION, cues.CONTINGENT, cues.RECITAL))
        ):
            return True
        lead = next(iter(self.leads(sentence)), None)
        if lead is None or not (sentence.clause.cells or lead.text.endswith(":")):
            return False
        return bool(
            lead.clause in self._planted
            or cues.OPTION.search(lead.text)
            or cues.FORMER.search(lead.text)
        )

    @cached_property
    def _planted(self) -> set[Clause]:
        return {it.clause for it in self.sentences if cues.PLANTED.search(it.text)}

    @cached_property
    def lines(self) -> list[Sentence]:
        """The table rows that list services."""
        return [it for it in self.sentences if it.line and not self.is_inert(it)]

    @cached_property
    def once(self) -> bool:
        """Whether it speaks of a one-time charge anywhere."""
        headings = {heading for it in self.clauses for heading in it.header}
        return any(map(cues.ONE_TIME.search, (*headings, *(it.text for it in self.sentences))))

    @cached_property
    def billing(self) -> str | None:
        """The billing that a sentence gives to every service."""
        stated = {
            cues.billing_of(it.text)
            for it in self.sentences
            if cues.ALL_SERVICES.search(it.text)
            and not (it.is_total or cues.INCLUDING.search(it.text))
        } - {None}
        return (
            stated.pop() if len(stated) == 1 and (not self.once or "one_time" in stated) else None
        )

    @cached_property
    def vat_rates(self) -> set[Decimal]:
        return {
            figure.value
            for sentence in self.sentences
            if "%" in sentence.text or "цент" in sentence.text or "cent" in sentence.text
            for figure in sentence.figures
            if figure.role == "vat" and figure.kind == "percent"
        }

    @cached_property
    def restatement(self) -> Sentence | None:
        """The sentence that replaces the whole specification, if there is one."""
        for sentence in self.sentences:
            if (cue := cues.RESTATED.search(sentence.text)) and not (
                cues.PART.search(sentence.text, 0, cue.end())
                or "add" in sentence.actions
                or cues.CONDITION.search(sentence.text)
                or self.is_inert(sentence)
            ):
                return sentence
        return None


def _folded(written: str, clause: Clause) -> str:
    """A field of a form reads the same, whether or not the form is a table."""
    folded = cues.fold(written)
    return folded if clause.cells else folded.strip("| ").replace(" | ", ": ")


def _signing_day(parts: list[tuple[Clause, Span, str]]) -> date | None:
    days: set[date] = set()
    in_head = True
    for at, (clause, _, text) in enumerate(parts):
        in_head = in_head and at < 12 and not clause.number and len(clause.cells) < 4
        if not (in_head or re.search("подписан|signed|executed|^date|^дата", text)):
            continue
        for mention in read_dates(text, None):
            papers = re.findall(
                r"к договору|к контракту|договор\w+|доверенност|заявк|письм|соглашение|договор\b"
                r"|\bto\b|amends|letter|order|amendment|agreement\b", text[: mention.start],
            )  # fmt: skip
            own = not papers or (
                papers[-1] in ("соглашение", "договор", "amendment", "agreement")
                and not {"to", "amends"} & set(papers)
            )
            own = own or text.endswith(", dated ", 0, mention.start)
            if mention.role == "signed" or (
                in_head and (mention.role == "bare" or (mention.role == "cited" and own))
            ):
                days |= {min(mention.days)} if mention.days else set()
    return max(days, default=None)


@lru_cache(maxsize=4)
def read_document(text: str, given: date | None, basis: str | None) -> Document:
    """`given` stands in for the day of signing. `basis` is the contract's VAT basis, if known."""
    return Document(text, given, basis)
