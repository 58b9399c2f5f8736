"""Why a document waits for a person. `_reasons.py` has the words."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from difflib import SequenceMatcher

from control_layer._documents.layout import PICTURE
from control_layer._documents.marks import in_words, marks_in
from control_layer._language.messages import joined
from control_layer._settings import ContractSettings
from control_layer.contracts._intake.heading import (
    amendment_number,
    contract_numbers,
    is_an_amendment,
    names_the_same,
)
from control_layer.contracts._intake.likeness import fingerprint, one_contains_the_other
from control_layer.contracts._intake.reader import Reading
from control_layer.contracts._intake.turns import Turn
from control_layer.contracts._ops import Proposal, Row
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import Document
from control_layer.contracts._spec import Change, name_key, of_rows
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction
from control_layer.contracts._terms import conflicts
from control_layer.contracts._values import DAY
from control_layer.contracts._verify import Verification


def of_the_marks(text: str) -> Iterator[Reason]:
    """One for each kind of thing that was not read, or not surely."""
    marks = [it for _, it in marks_in(text)]
    for kind in dict.fromkeys(it.kind for it in marks):
        details = list(dict.fromkeys(it.detail for it in marks if it.kind == kind))
        if kind == "page not read":
            pages, causes = zip(*(it.partition(", ")[::2] for it in details), strict=True)
            yield Why.page_not_read(
                pages=pages, cause=joined(map(in_words, dict.fromkeys(causes)), "; ")
            )
        elif kind == "page recognised":
            yield Why.page_recognised(pages=details)
        else:
            details = list(map(in_words, details)) if kind == "part not read" else details
            yield Why[kind.replace(" ", "_")](details=details[:5] + ["…"] * bool(details[5:]))


def of_the_reading(reading: Reading, settings: ContractSettings) -> Iterator[Reason]:
    assert reading.proposal is not None
    if flags := reading.packet.flags:
        yield Why.guard_flagged(flags=flags)
    if reading.wavered:
        yield Why.wavered()
    for index, op in enumerate(reading.proposal.ops):
        # An UNRESOLVED op changes nothing, and waits for a person in any case.
        if op.op != "UNRESOLVED" and (op.confidence or 0) < settings.min_confidence:
            yield Why.low_confidence(
                change=index + 1, confidence=op.confidence, needed=settings.min_confidence
            )


def of_the_document(
    turn: Turn, proposal: Proposal, changes: Sequence[Change], verified: Verification, text: str
) -> Iterator[Reason]:
    tx = turn.tx
    yield from _restating(tx, proposal, of_rows(changes), verified)
    yield from _of_provisions(tx, proposal, changes)
    yield from backdating(tx, changes)
    yield from _unseen_rows(tx, proposal)
    yield from misfiling(tx, proposal, text)
    yield from of_the_order(turn, changes)
    if not tx.applied and all(op.is_provision for op in proposal.ops):
        yield Why.nothing_added()
    if not proposal.ops and PICTURE in text:
        yield Why.unread_picture()
    yield from (it.reason for it in conflicts(tx, proposal, verified.terms))
    days = {change.effective_date for change in changes}
    rivals = {e.document_id for e in (*tx.events, *tx.left_out) if e.effective_date in days}
    for rival in sorted(rivals):
        earlier = queries.text_of(tx.connection, rival)
        if earlier and one_contains_the_other(text, earlier):
            yield Why.possible_copy(document=rival[:8])


def _restating(
    tx: ContractTransaction, proposal: Proposal, changes: Sequence[Change], verified: Verification
) -> Iterator[Reason]:
    if proposal.mode != "full_replace" or not tx.rows:
        return
    listed = {name_key(row.name) for row in tx.rows}
    added = [op for op in proposal.ops if op.op == "ADD"]
    names = Counter((name_key(op.fields["name"]), op.fields.get("site")) for op in added)
    if any(count > 1 and name in listed for (name, _), count in names.items()):
        yield Why.duplicate_names()
    dropped = sum(change.after is None for change in changes)
    if dropped * 2 > len(tx.rows) and not verified.adds_up:
        yield Why.most_rows_dropped(dropped=dropped, rows=len(tx.rows))
    if dropped and len({op.effective_date for op in added}) > 1:
        yield Why.several_starts()
    if dropped and any(op.op == "UNRESOLVED" for op in proposal.ops):
        yield Why.question_in_restatement()
    gone = {_likeness(it.row): it.row for it in changes if it.after is None}
    for row in (it.row for it in changes if it.before is None):
        if row.billing not in ("monthly", "usage") and (old := gone.get(_likeness(row))):
            yield Why.charged_anew(dropped=old.title, added=row.title)


def _likeness(row: Row) -> tuple[str, Decimal | None]:
    """One-time work of another sum is other work. A prepaid price may simply have risen."""
    return row.billing, row.unit_price if row.billing == "one_time" else None


def _of_provisions(
    tx: ContractTransaction, proposal: Proposal, changes: Sequence[Change]
) -> Iterator[Reason]:
    before, after = tx.timeline.provisions, tx.timeline.with_(changes, ()).provisions
    for change in changes:
        day, stated = change.effective_date, change.provision
        if stated is None:
            is_billed = change.after and change.after.billing != "one_time"
            if is_billed and (term := after.ended_by(day)) and term.change not in changes:
                yield Why.after_the_term(service=change.subject, day=day, end=term.provision.until)
        elif stated.kind == "TERM":
            lapsed = before.ended_by(max(day, date.min + DAY) - DAY)
            if lapsed and not after.ended_by(day):
                yield Why.term_lapsed(end=lapsed.provision.until, day=day)
        elif stated.kind == "DISCOUNT" and stated.percent not in (0, 100):
            later = (
                it for it in before.days(stated.row_id) if day < it < (change.expiry or date.max)
            )
            covered = (before.discount(stated.row_id, it) for it in (day, *sorted(later)))
            for other in dict.fromkeys(it.provision for it in covered if it):
                sizes = other.percent, other.amount
                if any(sizes) and sizes != (stated.percent, stated.amount):
                    yield Why.discount_replaced(earlier=str(other))
    if proposal.mode == "full_replace" and (start := proposal.first_day):
        restated = {it.row_id for it in changes if it.op == "DISCOUNT"}
        for it in before.standing_from(start):
            if it.op == "DISCOUNT" and it.row_id not in restated:
                yield Why.discount_outlives_restatement(discount=it.subject)


def _unseen_rows(tx: ContractTransaction, proposal: Proposal) -> Iterator[Reason]:
    """The model is not shown a row that had ended by the document's own day."""
    if proposal.mode != "patch" or (start := proposal.first_day) is None:
        return
    aimed = {
        (op.source_quote, op.target_id)
        for op in proposal.ops
        if op.target_id and not op.is_provision
    }
    targets = {target for _, target in aimed}
    seen = targets | {row.id for row in tx.rows}
    standing = tx.timeline.standing_from(start)
    ending = [row for row in standing if row.id not in seen and row.billing == "monthly"]
    takes_all = all(row.id in targets for row in tx.rows if row.billing == "monthly")
    shares_a_quote = len({quote for quote, _ in aimed}) < len(aimed)
    if ending and (takes_all or shares_a_quote):
        yield Why.unseen_rows(day=start, rows=[f"{it.id} «{it.name}»" for it in ending[:5]])


def of_reading_again(
    tx: ContractTransaction, document: Document, proposal: Proposal, changes: Sequence[Change]
) -> Iterator[Reason]:
    spoken = {op.target_id for op in proposal.ops} | {it.row_id or it.op for it in changes}
    if lost := [it for it in tx.taken_back(document.id) if (it.row_id or it.op) not in spoken]:
        yield Why.change_lost(service=lost[0].subject)


def misfiling(tx: ContractTransaction, proposal: Proposal, text: str) -> Iterator[Reason]:
    """It needs no sound changes: another contract's seldom fit, and a person would mend them."""
    amends = proposal.facts.amends
    if not tx.applied:
        if is_an_amendment(text) or (amends and proposal.mode == "patch"):
            yield Why.nothing_to_amend()
        for other in queries.filed_under(tx.connection, fingerprint(text)):
            if _may_be_a_slip(tx.contract, other, contract_numbers(text)):
                yield Why.filed_twice(contract=other)
        return
    if number := amendment_number(text):
        for twin in (it for it in tx.applied if it.heading.number == number):
            yield Why.number_taken(number=number, document=twin.id[:8])
    named = contract_numbers(text) or ([amends.value] if amends else [])
    known = _known_numbers(tx)
    if named and known and not names_the_same(named, known):
        yield Why.other_contract(named=named[0], known=known[0])


def _known_numbers(tx: ContractTransaction) -> list[str]:
    """What the applied documents and the record call the contract, and a name that may be one."""
    headed = (number for it in tx.applied for number in it.heading.contracts)
    reported = (it.names_contract for it in tx.applied)
    known = list(filter(None, dict.fromkeys((*headed, *reported, tx.record.number))))
    return [*known, tx.contract] if known or any(map(str.isdigit, tx.contract)) else []


def _may_be_a_slip(name: str, other: str, own_numbers: list[str]) -> bool:
    """A plainly different name is a copy that someone meant, such as one to try things on."""
    if name == other:
        return False
    if all(re.search(r"\d", it) for it in (name, other)):
        return names_the_same([name, other], own_numbers) or names_the_same([name], [other])
    return SequenceMatcher(None, name.casefold(), other.casefold()).ratio() >= 0.85


def of_the_order(turn: Turn, changes: Sequence[Change]) -> Iterator[Reason]:
    if other := turn.misnumbered:
        yield Why.misnumbered(document=other.label)
    displaced = turn.displaces(changes)
    answered = any(event.question_id for event in turn.tx.left_out)
    if displaced and (answered or any(it.decided_by for it in displaced)):
        yield Why.displaces_decisions(documents=[it.id[:8] for it in displaced])


def backdating(
    tx: ContractTransaction, changes: Sequence[Change], *, of_the_same_field: bool = False
) -> Iterator[Reason]:
    planned: dict[str, date] = {}
    for change in of_rows(changes):
        row_id, day = change.row.id, change.effective_date
        # That a row is to end is no reason against changing it until then.
        made = [it for it in tx.timeline.of(row_id) if it.after]
        if of_the_same_field:
            made = [it for it in made if not it.before or {*it.fields} & {*change.fields}]
        days = (it.effective_date for it in made)
        latest = max([planned.get(row_id, date.min), *days])
        planned[row_id] = max(latest, day)
        if day < latest:
            yield Why.backdated(service=change.row.name, day=day, latest=latest)
        elif day < tx.restated_on:
            yield Why.before_restatement(service=change.row.name, day=day, latest=tx.restated_on)


def staleness(
    tx: ContractTransaction, proposal: Proposal, read_against: Sequence[Row]
) -> Iterator[Reason]:
    """What a proposal relied on in the specification that it was made for, and is no longer so."""
    if list(read_against) == tx.rows:
        return
    if proposal.mode == "full_replace":
        yield Why.stale_restatement()
    then, now = ({row.id: row for row in rows} for rows in (read_against, tx.rows))
    for op in proposal.ops:
        old, new = then.get(op.target_id or ""), now.get(op.target_id or "")
        if op.target_id and old is None and new is not None:
            yield Why.stale_row(row=op.target_id)
        elif old and new:
            for name in dict.fromkeys([*op.fields, "unit", "billing"]):
                if getattr(old, name) != getattr(new, name):
                    yield Why.stale_value(
                        field=name, row=new.id, then=getattr(old, name), now=getattr(new, name)
                    )
