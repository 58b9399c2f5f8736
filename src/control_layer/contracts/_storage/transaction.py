"""One contract inside one transaction: what stands, and the writing of documents and events."""

import copy
import re
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from typing import Any

import sqlalchemy as sa

from control_layer._core.decimals import EXACT
from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.tables.contracts import contracts, documents, events, originals, questions
from control_layer.contracts._archive import identity
from control_layer.contracts._archive.search import name_key as contract_key
from control_layer.contracts._intake.gaps import gaps_before
from control_layer.contracts._intake.heading import Heading, amendment_title
from control_layer.contracts._intake.order import in_order
from control_layer.contracts._ops import Proposal, Row, Terms
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import UNDECIDED, Document, Event, Specification
from control_layer.contracts._spec import Change, name_key, of_rows, spec_text, total
from control_layer.contracts._storage import history, queries
from control_layer.contracts._text.quotes import as_written
from control_layer.contracts._timeline import DatedTerms, Timeline
from control_layer.contracts._verify import locate_quote

_RESTATES = re.compile(r"нов\w+\s+редакци|restate|replace|supersede|замен", re.IGNORECASE)
_MAX_CLAUSE_CHARS = 500
_ORIGIN = ("prompt_version", "model", "audit_id")


class ContractTransaction:
    """It shows the contract as it was when opened. Only one under its lock may write."""

    def __init__(
        self, connection: sa.Connection, contract: str, stored: history.Stored | None = None
    ) -> None:
        self.connection, self.contract = connection, contract
        self.record, recorded, applied, unapplied = stored or history.of_one(connection, contract)
        undone = {event.reverses for event in recorded}
        self._reversed = [event for event in recorded if event.number in undone]
        self.events = [it for it in recorded if it.reverses is None and it.number not in undone]
        self.left_out: list[Event] = []
        self.applied, self.filed = list(applied), [*applied, *unapplied]
        """Every document that it has been sent."""
        self.seen_on = date.max
        added = (it.after for it in recorded if it.before is None and it.after)
        self.next_number = max((row.number for row in added), default=0) + 1
        self.no_longer_applied: set[str] = set()
        """By this transaction. Its copies share the set."""
        self._next_position = self.applied[-1].position + 1 if self.applied else 1

    def as_met(self, without: Collection[str], day: date = date.max) -> "ContractTransaction":
        """By a document of that day, as if these documents and answers were undone."""
        met = copy.copy(self)
        for name in ("timeline", "rows", "terms"):
            vars(met).pop(name, None)
        met.seen_on = day
        if without:
            met.events = [it for it in self.events if not it.is_of(without)]
            met.left_out = [it for it in self.events if it.is_of(without)]
            met.applied = [it for it in self.applied if it.id not in without]
        return met

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.events)

    @cached_property
    def rows(self) -> list[Row]:
        """Those that a document may change: each as it last is, unless it had ended by then."""
        return self.timeline.standing_from(self.seen_on)

    @cached_property
    def terms(self) -> DatedTerms:
        given = Terms(self.record.currency, self.record.vat_basis)
        return DatedTerms([(it.terms_from, it.terms) for it in self.applied], given)

    @cached_property
    def _were_applied(self) -> set[str]:
        return {it.id for it in self.filed if it.status == "applied"}

    @property
    def role(self) -> str:
        """Who reads the next document."""
        return "diff" if self.applied else "extract"

    @property
    def spec_current(self) -> str:
        """What the model is shown."""
        return spec_text(
            self.rows, self.terms(), self.timeline.provisions.standing_from(self.seen_on)
        )

    @property
    def restated_on(self) -> date:
        return max((d.restated_on for d in self.applied if d.restated_on), default=date.min)

    @property
    def priced_in(self) -> Terms:
        """The contract's terms or, where those are not known, the terms of any of its prices."""
        terms = self.terms()
        for event in () if all(terms) else reversed(self.events):
            terms = terms.over(Terms(event.currency, event.vat_basis))
        return terms

    def specification(self, day: date | None) -> Specification:
        """With no day, as the last change leaves it, though its term may end."""
        timeline, on = self.timeline, day or date.max
        rows = [] if day and timeline.provisions.ended_by(day) else timeline.rows(on)
        return Specification(
            contract=self.contract,
            as_of=day,
            rows=rows,
            provisions=[
                it for it in timeline.provisions.standing_from(on) if isinstance(it, Event)
            ],
            monthly_discount=EXACT.subtract(
                total(rows, "monthly"), timeline.monthly_total(on, rows)
            ),
            waiting=self.record.waiting,
            open_questions=self.record.open_questions,
            **self.terms(on)._asdict(),
        )

    def document(self, document_id: str) -> Document:
        """As it is now that the contract is locked."""
        return queries.document(self.connection, document_id)

    def plan(self, proposal: Proposal, document_id: str | None = None) -> list[Change]:
        """A document that was taken back gives its new rows the ids that it gave them before."""
        ids: dict[tuple[str, str], list[str]] = {}
        for event in self.taken_back(document_id):
            if event.op == "ADD" and not self.timeline.of(event.row.id):
                known = ids.setdefault((name_key(event.row.title), event.row.billing), [])
                known += [event.row.id] * (event.row.id not in known)
        planned = self.timeline.plan(proposal, self.next_number)
        given: dict[str, str] = {}
        for change in of_rows(planned) if ids else ():
            known = ids.get((name_key(change.row.title), change.row.billing), [])
            if known and change.row.number >= self.next_number:
                given[change.row.id] = known.pop(0)
        return [_renumbered(it, given.get(it.row_id or "")) for it in planned]

    def taken_back(self, document_id: str | None) -> list[Event]:
        return [it for it in self._reversed if it.document_id == document_id and not it.question_id]

    def add(self, document: Document, fingerprint: str, text: str, data: bytes) -> None:
        if not queries.contract_exists(self.connection, self.contract):
            self._start()
        self.connection.execute(
            documents.insert().values(_columns(document) | {"fingerprint": fingerprint})
        )
        self.connection.execute(
            originals.insert().values(document_id=document.id, text=text, data=data)
        )

    def _start(self) -> None:
        """A removed name keeps its history, but not what a person had stated of its contract."""
        blank = dict.fromkeys(("removed_at", "edited", "currency", "vat_basis", "vat_rate"))
        ours = contracts.update().filter_by(name=self.contract)
        if not self.connection.execute(ours.values(blank)).rowcount:
            self.connection.execute(contracts.insert().values(name=self.contract, created_at=now()))
        identity.store(self.connection, self.contract)

    def save(self, document: Document, extra: dict[str, Any] | None = None) -> None:
        if document.status != "applied" and document.id in self._were_applied:
            self.no_longer_applied.add(document.id)
        # It may have been loaded under a name that the contract had before.
        document = replace(document, contract=self.contract)
        self.connection.execute(
            documents.update()
            .where(documents.c.id == document.id)
            .values(_columns(document) | {"due_at": None, "waits": False} | (extra or {}))
        )

    def make_wait(self, document: Document, reason: Reason) -> Document:
        """It is read as soon as it is first in line."""
        waiting = replace(
            document, status="pending", reason_codes=[reason], decided_at=None, decided_by=None
        )
        self.save(waiting, {"waits": True})
        return waiting

    def enter(
        self, document: Document, changes: Sequence[Change], stated: Terms, terms_from: date | None
    ) -> None:
        """Apply a document: its events, its open questions and its place in the order.

        `stated` become the contract's terms from `terms_from`, if that is given.
        """
        proposal = document.proposal
        assert proposal is not None
        restates = proposal.mode == "full_replace" and self.applied
        placed = {
            "spec_before": self.spec_current,
            "position": self._next_position,
            "restated_on": proposal.first_day if restates else None,
            "terms_from": terms_from if self.applied else None,
        }
        self.save(document, placed | (stated if terms_from else Terms())._asdict())
        self.append(document, changes, document.decided_by, stated)
        text = queries.text_of(self.connection, document.id)
        for op in proposal.ops:
            if op.op == "UNRESOLVED":
                self.ask(document.id, as_written(op.source_quote, text), op.reason, op.candidates)
        readings = proposal, document.second_proposal
        own = partial(identity.of_a_document, text, document.role, readings)
        identity.fill(self.connection, self.contract, own)
        heading = Heading.of(text)
        for gap in gaps_before(heading, self.contract, self.filed):
            self.ask(document.id, amendment_title(text), gap)
        if number := heading.serial:
            filled = questions.c.reason_code == Why.skipped_amendment(number=number).to_dict()
            self.close(filled, {"status": "withdrawn", "decided_at": now()})

    def close(self, which: sa.ColumnElement[bool], columns: dict[str, Any]) -> None:
        """Those of the contract's open questions."""
        ours = questions.c.contract == self.contract, questions.c.status == "open"
        self.connection.execute(questions.update().where(which, *ours).values(columns))

    def append(
        self,
        document: Document,
        changes: Sequence[Change],
        approved_by: str | None,
        stated: Terms,
        question_id: str | None = None,
    ) -> None:
        text = queries.text_of(self.connection, document.id)
        origin = {
            f"{prefix}{name}": getattr(document, f"{prefix}{name}")
            for prefix in ("", "second_")
            for name in _ORIGIN
        }
        self._look_at_indexation(changes)
        seen: Counter[tuple[object, ...]] = Counter()
        for change in changes:
            quote = change.source.source_quote if change.source else _restating_clause(text)
            # Of rows that are alike to the letter, each has its own line.
            twin = (
                quote,
                change.op,
                change.subject,
                change.after and change.after.billing,
                change.day,
            )
            place = locate_quote(quote, text, seen[twin]) or locate_quote(quote, text)
            seen[twin] += 1
            start, end = place or (None, None)
            known = self.terms(change.effective_date)
            evidence = {
                "document_id": document.id,
                "source_quote": quote if start is None else text[start:end],
                "quote_start": start,
                "quote_end": end,
                "confidence": change.source and change.source.confidence,
                "approved_by": approved_by,
                "question_id": question_id,
            }
            terms = known if change.op == "DELETE" else stated.over(known)
            self._insert(change, origin | evidence | terms._asdict())

    def take_back(self, by: str | None) -> list[Change]:
        """Reverse the events that are left out. Their questions are open again."""
        changes = []
        for event in reversed(self.left_out):
            change = Change(
                event.after,
                event.before,
                event.effective_date,
                fields=event.fields,
                provision=event.provision,
            )
            copied = {name: value for name, value in vars(event).items() if name in events.c}
            del copied["number"]
            self._insert(
                change, copied | {"confidence": None, "approved_by": by, "reverses": event.number}
            )
            changes.append(change)
        self._look_at_indexation(changes)
        answered = questions.c.id.in_({event.question_id for event in self.left_out} - {None})
        reopened = {"status": "open", "decided_at": None, "decided_by": None}
        self.connection.execute(questions.update().where(answered).values(reopened))
        return changes

    def ask(
        self, document_id: str, quote: str, reason: Reason | str, candidates: Sequence[str] = ()
    ) -> None:
        self.connection.execute(
            questions.insert().values(
                id=str(uuid.uuid4()),
                contract=self.contract,
                document_id=document_id,
                source_quote=quote,
                reason=str(reason),
                reason_code=reason.to_dict() if isinstance(reason, Reason) else None,
                candidates=list(candidates),
                status="open",
                asked_at=now(),
                note="",
            )
        )

    def _look_at_indexation(self, changes: Sequence[Change]) -> None:
        """Any change may make one due, or settle it."""
        if self.timeline.provisions.of("INDEXATION") or any(
            it.op == "INDEXATION" for it in changes
        ):
            ours = contracts.update().where(contracts.c.name == self.contract)
            self.connection.execute(ours.values(indexation_due=date.today()))

    def _insert(self, change: Change, evidence: dict[str, Any]) -> None:
        own = {
            "contract": self.contract,
            "effective_date": change.effective_date,
            "row_id": change.row_id or "",
            "recorded_at": now(),
        }
        self.connection.execute(events.insert(), evidence | change.to_dict() | own)


def each_of(connection: sa.Connection, names: Iterable[str]) -> Iterator[ContractTransaction]:
    """For reading many, in order of name."""
    for it in history.of_many(connection, names):
        yield ContractTransaction(connection, it.record.name, it)


@contextmanager
def locked(database: Database, contract: str) -> Iterator[ContractTransaction]:
    with database.write(_lock(contract)) as connection, opened(connection, contract) as tx:
        yield tx


@contextmanager
def locked_for(database: Database, document_id: str) -> Iterator[ContractTransaction]:
    """The document's contract, even if it is renamed while this waits for the lock."""
    while True:
        with database.write() as connection:
            contract = queries.contract_of(connection, document_id)
            database.lock(connection, _lock(contract))
            if database.is_sqlite or queries.contract_of(connection, document_id) == contract:
                with opened(connection, contract) as tx:
                    yield tx
                return


def lock_all(database: Database, connection: sa.Connection, names: Iterable[str]) -> None:
    """In one order, so that two such transactions never wait for each other."""
    for lock in sorted(set(map(_lock, names))):
        database.lock(connection, lock)


def _lock(contract: str) -> str:
    # Namesakes share it, so that two of them cannot start at once.
    return f"contract/{contract_key(contract) or contract}"


@contextmanager
def opened(connection: sa.Connection, contract: str) -> Iterator[ContractTransaction]:
    """Under its lock. On the way out, a document that waited and is now first becomes due."""
    tx = ContractTransaction(connection, contract)
    yield tx
    if tx.no_longer_applied:
        identity.derive(connection, contract)
    waits = documents.c.contract == contract, documents.c.status == "pending", documents.c.waits
    if connection.scalar(sa.select(sa.exists().where(*waits))):
        filed = (
            *history.applied_in(connection, contract),
            *history.unapplied_in(connection, contract),
        )
        first = next(it for it in in_order(filed) if it.status in UNDECIDED)
        due = documents.update().where(documents.c.id == first.id, *waits)
        connection.execute(due.values(due_at=now(), waits=False, reason_codes=[]))


def _renumbered(change: Change, row_id: str | None) -> Change:
    if row_id and change.provision:
        return replace(change, provision=replace(change.provision, row_id=row_id))
    return replace(change, after=replace(change.row, id=row_id)) if row_id else change


def _columns(document: Document) -> dict[str, Any]:
    proposals = {"proposal": document.proposal, "second_proposal": document.second_proposal}
    columns = vars(document) | {name: it and it.to_dict() for name, it in proposals.items()}
    return columns | {"reason_codes": [it.to_store() for it in document.reason_codes]}


def _restating_clause(text: str) -> str:
    """No op quotes a row that a restatement leaves out, so its event cites this, or the title."""
    lines = [line.strip() for line in text.strip().split("\n")]
    return next(filter(_RESTATES.search, lines), lines[0])[:_MAX_CLAUSE_CHARS]
