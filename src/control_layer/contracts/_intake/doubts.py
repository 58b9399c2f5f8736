"""Why a document waits today. What was stored when it was read may have been mended since."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from control_layer.contracts._intake import holds
from control_layer.contracts._intake.gaps import gaps_before
from control_layer.contracts._intake.heading import Heading
from control_layer.contracts._intake.turns import Turn
from control_layer.contracts._intake.verdict import disagreement, verified
from control_layer.contracts._ops import Proposal
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import Document
from control_layer.contracts._spec import Change, parse_spec
from control_layer.contracts._storage import queries
from control_layer.contracts._terms import conflicts
from control_layer.contracts._verify import check_structure

_DISAGREEMENTS = (Why.readings_differ, Why.readings_differ_widely)
# These rest on the contract and on other documents, so each holds only while it is found again.
_MAY_LAPSE = {
    *(Why.duplicate_names, Why.most_rows_dropped, Why.several_starts, Why.charged_anew),
    *(Why.question_in_restatement, Why.discount_outlives_restatement, Why.discount_replaced),
    *(Why.after_the_term, Why.term_lapsed, Why.backdated, Why.before_restatement),
    *(Why.nothing_to_amend, Why.nothing_added, Why.filed_twice, Why.possible_copy),
    *(Why.number_taken, Why.other_contract, Why.terms_conflict, Why.unseen_rows),
    *(Why.waits, Why.misnumbered, Why.displaces_decisions, Why.skipped_amendment),
}


def may_lapse(reason: Reason) -> bool:
    return Why[reason.code] in _MAY_LAPSE


def standing(turn: Turn, document: Document) -> tuple[list[Reason], list[Change]]:
    """The reasons of an undecided document, and what approving it would record."""
    tx, proposal, stored = turn.tx, document.proposal, document.reason_codes
    if document.status == "pending" or proposal is None:
        return [*filter(None, [turn.awaited]), *(it for it in stored if not may_lapse(it))], []
    text = queries.text_of(tx.connection, document.id)
    if flaws := check_structure(proposal, tx.timeline.open_to(proposal)):
        changes, found = [], [*(it.reason for it in flaws), *holds.misfiling(tx, proposal, text)]
    else:
        changes = tx.plan(proposal, document.id)
        found = of_proposal(turn, document, proposal, changes)
        if later := [it.filename for it in turn.displaces(changes)]:
            found.append(Why.would_displace(files=later))
    again = {*found, *_found_only_when_read(turn, document, text)}
    moved = parse_spec(queries.spec_before(tx.connection, document.id)) != tx.rows

    def still_holds(reason: Reason) -> bool:
        if may_lapse(reason):
            return reason in again
        if moved and Why[reason.code] in _DISAGREEMENTS:
            is_unsound = document.second_proposal and check_structure(
                document.second_proposal, tx.rows
            )
            return bool(is_unsound or disagreement(tx, document, text))
        # A check that failed on an earlier specification says nothing of this one.
        return not (moved and reason.is_of_a_check)

    kept = list(filter(still_holds, stored))
    arisen = (it for it in found if not it.is_among(kept))
    return list(dict.fromkeys(filter(None, [turn.awaited, *kept, *arisen]))), changes


def _found_only_when_read(turn: Turn, document: Document, text: str) -> Iterator[Reason]:
    tx, proposal, second = turn.tx, document.proposal, document.second_proposal
    codes = {Why[it.code] for it in document.reason_codes}
    if Why.skipped_amendment in codes:
        yield from gaps_before(Heading.of(text), tx.contract, tx.filed)
    if Why.terms_conflict in codes and proposal and second:
        stated = verified(tx, document, second, text).terms
        yield from (it.reason for it in conflicts(tx, proposal, stated))


def of_proposal(
    turn: Turn, document: Document, proposal: Proposal, changes: Sequence[Change]
) -> list[Reason]:
    tx, text = turn.tx, queries.text_of(turn.tx.connection, document.id)
    read_against = parse_spec(queries.spec_before(tx.connection, document.id))
    checked = verified(tx, document, proposal, text)
    is_stale = read_against != tx.rows and not document.corrected
    return [
        *holds.staleness(tx, proposal, read_against),
        *([*checked.contradicted, *checked.untraced] if is_stale else ()),
        *holds.of_the_document(turn, proposal, changes, checked, text),
    ]


def of_correction(
    turn: Turn, document: Document, proposal: Proposal, changes: Sequence[Change]
) -> list[Reason]:
    """A person's own values are not doubted, but the model's ops that they kept may be stale."""
    tx, kept = turn.tx, tuple(op for op in proposal.ops if op.confidence is not None)
    read_against = parse_spec(queries.spec_before(tx.connection, document.id))
    stale = holds.staleness(tx, replace(proposal, ops=kept), read_against) if kept else ()
    return [*stale, *holds.backdating(tx, changes), *holds.of_the_order(turn, changes)]
