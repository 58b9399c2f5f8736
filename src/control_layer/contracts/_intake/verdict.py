"""Two readings become one verdict: applied if they agree and nothing is in doubt."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from control_layer._settings import ContractSettings
from control_layer._store.columns import now
from control_layer.contracts._book import Book
from control_layer.contracts._gaps import gaps_before
from control_layer.contracts._intake import holds
from control_layer.contracts._intake.comparison import differences, with_questions_of
from control_layer.contracts._intake.reader import Reading, Readings
from control_layer.contracts._ops import Proposal, Terms
from control_layer.contracts._records import Difference, Document, Outcome, outcome_of
from control_layer.contracts._spec import Change
from control_layer.contracts._turns import Turn
from control_layer.contracts._verify import Verification, check_structure, verify
from control_layer.contracts._wording import of_the_second

_CORRECTED_BEFORE = "A person corrected it when it was last applied. The history has their changes."


@dataclass(frozen=True)
class Verdict:
    document: Document
    changes: list[Change] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    terms: Terms = field(default_factory=Terms)

    @property
    def outcome(self) -> Outcome:
        return replace(outcome_of(self.document, self.changes), differences=self.differences)


def verified(book: Book, document: Document, proposal: Proposal, text: str) -> Verification:
    return verify(proposal, book.rows, book.terms(), text, document.date, given=document.date_given)


def disagreement(book: Book, document: Document, text: str) -> list[Difference]:
    first, second = document.proposal, document.second_proposal
    if not (first and second) or any(check_structure(it, book.rows) for it in (first, second)):
        return []
    return differences(book.timeline, first, second, text)


def judge(
    turn: Turn, document: Document, readings: Readings, settings: ContractSettings
) -> Verdict:
    book, text = turn.book, readings.variables["document_text"]
    # The one that gave a proposal goes first, so that a person can approve it.
    both = sorted(readings.both, key=lambda it: it.proposal is None)
    read = replace(document, role=readings.role, corrected=False, **_columns(both))
    if read.proposal is None or read.second_proposal is None:
        reasons = _of_each(it.failure if it.proposal is None else [] for it in readings.both)
        return Verdict(replace(read, status="failed", reasons=reasons))

    first, second = (verified(book, read, it, text) for it in (read.proposal, read.second_proposal))
    differing = disagreement(book, read, text)
    # One model that agrees with itself is not enough for a value that it worked out.
    backed = not differing and (readings.by_two_models or not (first.untraced and second.untraced))
    reasons = list(_of_the_disagreement(differing, first.terms, second.terms))
    reasons += _of_each(
        [
            *it.contradicted,
            *([] if backed else it.untraced),
            *holds.of_the_reading(reading, settings),
        ]
        for it, reading in zip((first, second), both, strict=True)
    )
    ours, theirs = (
        replace(read.proposal, facts=first.facts),
        replace(read.second_proposal, facts=second.facts),
    )
    changes, first = [], replace(first, terms=first.terms.over(second.terms))
    if not any(check_structure(it, book.rows) for it in (ours, theirs)):
        ours, theirs = (
            with_questions_of(ours, theirs, [step for it in differing for step in it.first], text),
            with_questions_of(theirs, ours, [step for it in differing for step in it.second], text),
        )
    if not check_structure(ours, book.rows):
        changes = book.plan(ours)
        reasons += holds.of_the_document(turn, ours, changes, first, text)
    reasons += [_CORRECTED_BEFORE] * document.corrected
    reasons += ["Every document is reviewed here (review_all)."] * settings.review_all
    judged = (
        replace(read, status="held")
        if reasons
        else replace(read, status="applied", decided_at=now())
    )
    reasons += gaps_before(book.connection, book.contract, text) if book.applied else []
    judged = replace(
        judged, proposal=ours, second_proposal=theirs, reasons=list(dict.fromkeys(reasons))
    )
    return Verdict(judged, changes, differing, first.terms)


def _columns(both: Sequence[Reading]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for prefix, reading in zip(("", "second_"), (*both, None), strict=False):
        columns |= {
            f"{prefix}proposal": reading and reading.proposal,
            f"{prefix}prompt_version": reading and reading.packet.prompt_version,
            f"{prefix}model": reading and reading.model,
            f"{prefix}audit_id": reading and reading.packet.audit_id,
        }
    return columns


def _of_each(reasons: Iterable[list[str]]) -> list[str]:
    first, *others = reasons
    return first + [of_the_second(it) for second in others for it in second if it not in first]


def _of_the_disagreement(differing: list[Difference], ours: Terms, theirs: Terms) -> Iterator[str]:
    if differing:
        names = ", ".join(f"«{it.service}»" for it in differing[:5])
        more = f" and {len(differing) - 5} more" if len(differing) > 5 else ""
        yield f"The two readings differ on {names}{more}."
    for name, one, other in zip(("currency", "VAT basis"), ours, theirs, strict=True):
        if one and other and one != other:
            yield f"The two readings differ on the {name}: {one} or {other}."
