"""One contract inside one transaction: what stands, and the writing of documents and events."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

import sqlalchemy as sa

from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.tables.contracts import contracts, documents, events, originals, questions
from control_layer.contracts import _stored
from control_layer.contracts._checks import locate_quote
from control_layer.contracts._gaps import gap_filled_by, gaps_before
from control_layer.contracts._heading import amendment_title
from control_layer.contracts._ops import Proposal
from control_layer.contracts._records import Document, Event, Specification
from control_layer.contracts._spec import Change, Terms, spec_text
from control_layer.contracts._timeline import Timeline

_RESTATES = re.compile(r"нов\w+\s+редакци|restate|replace|supersede|замен", re.IGNORECASE)
_MAX_CLAUSE_CHARS = 500


class Book:
    """It shows the contract as it was when opened. Only a book from `locked` may write."""

    def __init__(self, connection: sa.Connection, contract: str) -> None:
        self.connection, self.contract = connection, contract
        recorded = _stored.list_events(connection, contract)
        undone = {event.reverses for event in recorded}
        self.events = [e for e in recorded if e.reverses is None and e.number not in undone]
        self.timeline = Timeline(self.events)
        self.rows = self.timeline.rows()
        self.next_number = max((event.row.number for event in recorded), default=0) + 1
        shown = ("id", "filename", "position", "restated_on", "currency", "vat_basis")
        self.applied = connection.execute(
            sa.select(*(documents.c[name] for name in shown))
            .where(documents.c.contract == contract, documents.c.status == "applied")
            .order_by(documents.c.position)
        ).all()

    @property
    def role(self) -> str:
        """Who reads the next document."""
        return "diff" if self.applied else "extract"

    @property
    def spec_current(self) -> str:
        """What the model is shown."""
        return spec_text(self.rows, self.terms())

    @property
    def restated_on(self) -> date:
        return max((d.restated_on for d in self.applied if d.restated_on), default=date.min)

    def terms(self, day: date = date.max) -> Terms:
        terms, in_force = Terms(), True
        for document in self.applied:
            # A patch carries the terms of the restatement before it, and so starts no earlier.
            in_force = document.restated_on <= day if document.restated_on else in_force
            if in_force:
                terms = Terms(document.currency, document.vat_basis).over(terms)
        return terms

    def specification(self, day: date | None) -> Specification:
        rows, terms = self.timeline.rows(day or date.max), self.terms(day or date.max)
        return Specification(contract=self.contract, as_of=day, rows=rows, **terms._asdict())

    def plan(self, proposal: Proposal) -> list[Change]:
        return self.timeline.plan(proposal, self.next_number)

    def add(self, document: Document, fingerprint: str, text: str, data: bytes) -> None:
        if not _stored.contract_exists(self.connection, self.contract):
            self.connection.execute(contracts.insert().values(name=self.contract, created_at=now()))
        self.connection.execute(
            documents.insert().values(_columns(document) | {"fingerprint": fingerprint})
        )
        self.connection.execute(
            originals.insert().values(document_id=document.id, text=text, data=data)
        )

    def save(self, document: Document, extra: dict[str, Any] | None = None) -> None:
        self.connection.execute(
            documents.update()
            .where(documents.c.id == document.id)
            .values(_columns(document) | (extra or {}))
        )

    def enter(self, document: Document, changes: Sequence[Change], terms: Terms) -> None:
        """Apply a document: its events, its open questions and its place in the order."""
        proposal = document.proposal
        assert proposal is not None
        restates = proposal.mode == "full_replace" and self.applied
        days = [op.effective_date for op in proposal.ops if op.effective_date]
        placed = {
            "spec_before": self.spec_current,
            "position": self.applied[-1].position + 1 if self.applied else 1,
            "restated_on": min(days) if restates else None,
        }
        self.save(document, placed | terms._asdict())
        self.record(document, changes, document.decided_by)
        for op in proposal.ops:
            if op.op == "UNRESOLVED":
                self._ask(document, op.source_quote, op.reason, op.candidates)
        text = _stored.text_of(self.connection, document.id)
        for gap in gaps_before(self.connection, self.contract, text):
            self._ask(document, amendment_title(text), gap, ())
        if filled := gap_filled_by(text):
            self.close(questions.c.reason == filled, {"status": "withdrawn", "decided_at": now()})

    def close(self, which: sa.ColumnElement[bool], columns: dict[str, Any]) -> None:
        """Those of the contract's open questions."""
        ours = questions.c.contract == self.contract, questions.c.status == "open"
        self.connection.execute(questions.update().where(which, *ours).values(columns))

    def record(
        self,
        document: Document,
        changes: Sequence[Change],
        approved_by: str | None,
        question_id: str | None = None,
    ) -> None:
        text = _stored.text_of(self.connection, document.id)
        for change in changes:
            quote = change.source.source_quote if change.source else _restating_clause(text)
            start, end = (text and locate_quote(quote, text)) or (None, None)
            evidence = {
                "source_quote": quote if start is None else text[start:end],
                "quote_start": start,
                "quote_end": end,
                "confidence": change.source and change.source.confidence,
                "approved_by": approved_by,
                "question_id": question_id,
            }
            self._append(document, change, evidence)

    def reverse(self, document: Document, event: Event, by: str) -> Change:
        change = Change(event.after, event.before, event.effective_date, fields=event.fields)
        evidence = {
            "source_quote": event.source_quote,
            "quote_start": event.quote_start,
            "quote_end": event.quote_end,
            "approved_by": by,
            "reverses": event.number,
        }
        self._append(document, change, evidence)
        return change

    def _ask(self, document: Document, quote: str, reason: str, candidates: Sequence[str]) -> None:
        self.connection.execute(
            questions.insert().values(
                id=str(uuid.uuid4()),
                contract=self.contract,
                document_id=document.id,
                source_quote=quote,
                reason=reason,
                candidates=list(candidates),
                status="open",
                asked_at=now(),
                note="",
            )
        )

    def _append(self, document: Document, change: Change, evidence: dict[str, Any]) -> None:
        origin = {
            "contract": self.contract,
            "document_id": document.id,
            "effective_date": change.effective_date,
            "prompt_version": document.prompt_version,
            "model": document.model,
            "audit_id": document.audit_id,
            "recorded_at": now(),
        }
        self.connection.execute(events.insert(), change.to_dict() | origin | evidence)


@contextmanager
def locked(database: Database, contract: str) -> Iterator[Book]:
    with database.write(f"contract/{contract}") as connection:
        yield Book(connection, contract)


def _columns(document: Document) -> dict[str, Any]:
    return vars(document) | {"proposal": document.proposal and document.proposal.to_dict()}


def _restating_clause(text: str) -> str:
    """No op quotes a row that a restatement leaves out, so its event cites this, or the title."""
    lines = [line.strip() for line in text.strip().split("\n")]
    return next(filter(_RESTATES.search, lines), lines[0])[:_MAX_CLAUSE_CHARS]
