"""Two readings become one verdict: applied if they agree and nothing is in doubt."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple

from control_layer._settings import ContractSettings
from control_layer._store.columns import now
from control_layer.contracts._intake import holds
from control_layer.contracts._intake.comparison import differences, with_questions_of
from control_layer.contracts._intake.gaps import gaps_before
from control_layer.contracts._intake.heading import Heading, signing_day
from control_layer.contracts._intake.reader import Reading, Readings
from control_layer.contracts._intake.turns import Turn
from control_layer.contracts._ops import Proposal, Terms
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import Difference, Document, Outcome, outcome_of
from control_layer.contracts._spec import Change
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._verify import Verification, check_structure, verify


class Side(NamedTuple):
    reading: Reading
    proposal: Proposal
    """With only the facts that its quotes bear out."""
    verification: Verification


@dataclass(frozen=True)
class Verdict:
    document: Document
    changes: list[Change] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    terms: Terms = field(default_factory=Terms)

    @property
    def outcome(self) -> Outcome:
        made = outcome_of(self.document, self.changes)
        return replace(made, differences=self.differences, **self.terms._asdict())


def verified(
    tx: ContractTransaction, document: Document, proposal: Proposal, text: str
) -> Verification:
    return verify(
        proposal,
        tx.rows,
        tx.terms(),
        text,
        document.date,
        given=document.date_given,
        provisions=tx.timeline.provisions,
    )


def sides_of(readings: Readings, tx: ContractTransaction, document: Document) -> list[Side]:
    """Those that gave a proposal. This is the slow part, so it needs no transaction."""
    text, sides = readings.variables["document_text"], []
    for reading in readings.both:
        if proposal := reading.proposal:
            found = verified(tx, document, proposal, text)
            sides.append(Side(reading, replace(proposal, facts=found.facts), found))
    return sides


def reported_day(sides: Sequence[Side]) -> date | None:
    """The day of signing, if both readings report the same."""
    days = [fact.value for it in sides if (fact := it.proposal.facts.date)]
    return days[0] if len(days) == 2 and days[0] == days[1] else None


def disagreement(tx: ContractTransaction, document: Document, text: str) -> list[Difference]:
    first, second = document.proposal, document.second_proposal
    if not (first and second) or any(check_structure(it, tx.rows) for it in (first, second)):
        return []
    return differences(tx.timeline, first, second, text)


def judge(
    turn: Turn,
    document: Document,
    readings: Readings,
    sides: list[Side],
    settings: ContractSettings,
) -> Verdict:
    tx, text = turn.tx, readings.variables["document_text"]
    read = replace(document, role=readings.role, corrected=False, **_columns(readings, sides))
    if len(sides) < 2:
        reasons = _of_each(it.failure if it.proposal is None else [] for it in readings.both)
        return Verdict(replace(read, status="failed", reason_codes=reasons))
    differing = disagreement(tx, read, text)
    if not differing:
        # The events take the names and quotes of the reading that is better traced.
        sides = sorted(sides, key=lambda it: bool(it.verification.untraced))
    (_, ours, first), (_, theirs, second) = sides
    # One model that agrees with itself is not enough for a value that it worked out.
    backed = not differing and (readings.by_two_models or not first.untraced)
    reasons = list(_of_the_disagreement(differing, first.terms, second.terms))
    rates = [it.value for it in (ours.facts.vat_rate, theirs.facts.vat_rate) if it]
    if len(set(rates)) > 1:
        reasons.append(
            Why.readings_differ_on_terms(field="vat_rate", first=rates[0], second=rates[1])
        )
    reasons += _of_each(
        [
            *found.contradicted,
            *found.untraced * (not backed),
            *holds.of_the_reading(reading, settings),
        ]
        for reading, _, found in sides
    )
    changes, joint = [], replace(first, terms=first.terms.over(second.terms))
    if not any(check_structure(it, tx.rows) for it in (ours, theirs)):
        ours, theirs = (
            with_questions_of(ours, theirs, [step for it in differing for step in it.first], text),
            with_questions_of(theirs, ours, [step for it in differing for step in it.second], text),
        )
    if not check_structure(ours, tx.rows):
        changes = tx.plan(ours, document.id)
        reasons += holds.of_the_document(turn, ours, changes, joint, text)
        reasons += holds.of_reading_again(tx, document, ours, changes)
    else:
        reasons += holds.misfiling(tx, ours, text)
    if (day := reported_day(sides)) and turn.would_move_if_signed(day):
        reasons.append(Why.signing_day_differs(read=day, heading=signing_day(text)))
    reasons += [Why.review_all()] * settings.review_all
    status = {"status": "held"} if reasons else {"status": "applied", "decided_at": now()}
    reasons += gaps_before(Heading.of(text), tx.contract, tx.filed) if tx.applied else []
    judged = _columns(readings, sides) | status | {"proposal": ours, "second_proposal": theirs}
    read = replace(read, **judged, reason_codes=list(dict.fromkeys(reasons)))
    return Verdict(read, changes, differing, joint.terms)


def _columns(readings: Readings, sides: Sequence[Side]) -> dict[str, Any]:
    """One that gave a proposal goes first, so that a person can approve it."""
    both = [it.reading for it in sides] + [it for it in readings.both if it.proposal is None]
    columns: dict[str, Any] = {}
    for prefix, reading in zip(("", "second_"), (*both, None), strict=False):
        columns |= {
            f"{prefix}proposal": reading and reading.proposal,
            f"{prefix}prompt_version": reading and reading.packet.prompt_version,
            f"{prefix}model": reading and reading.model,
            f"{prefix}audit_id": reading and reading.packet.audit_id,
        }
    return columns


def _of_each(reasons: Iterable[list[Reason]]) -> list[Reason]:
    first, *others = reasons
    return first + [
        replace(it, second_reading=True) for second in others for it in second if it not in first
    ]


def _of_the_disagreement(
    differing: list[Difference], ours: Terms, theirs: Terms
) -> Iterator[Reason]:
    names = list(dict.fromkeys(it.service for it in differing))
    if names[5:]:
        yield Why.readings_differ_widely(services=names[:5], more=len(names) - 5)
    elif names:
        yield Why.readings_differ(services=names)
    for name, one, other in zip(Terms._fields, ours, theirs, strict=True):
        if one and other and one != other:
            yield Why.readings_differ_on_terms(field=name, first=one, second=other)
