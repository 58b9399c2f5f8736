"""A document's way in: stored, read by the model outside any transaction, then settled."""

import uuid
from dataclasses import dataclass, replace
from datetime import date

from control_layer._core.errors import ConflictError
from control_layer._jobs.stopping import commit
from control_layer._settings import ContractSettings
from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.people import author
from control_layer._store.tables.contracts import calls
from control_layer.contracts import _holds, _stored
from control_layer.contracts._book import Book, locked
from control_layer.contracts._checks import check_structure, stated_terms
from control_layer.contracts._files import read_document, read_specification
from control_layer.contracts._gaps import gaps_before
from control_layer.contracts._likeness import fingerprint
from control_layer.contracts._ops import FIELDS, Op, Proposal, Row
from control_layer.contracts._reader import Reader, Reading, variables_of
from control_layer.contracts._records import Document, DocumentStatus, Outcome, outcome_of
from control_layer.contracts._spec import Change, Terms, spec_text
from control_layer.contracts._wording import failed_check

_READINGS = 5
_KEPT_MOVING = "Other documents kept changing the specification while this one was read."


@dataclass(frozen=True)
class Sent:
    """A file as it came, and who sent it to which contract."""

    contract: str
    data: bytes
    filename: str
    day: date | None
    by: str | None

    def document(self) -> Document:
        return Document(
            id=str(uuid.uuid4()),
            contract=_stored.contract_name(self.contract),
            filename="".join(c if c.isprintable() else "?" for c in self.filename[:255]),
            date=self.day or date.today(),
            received_at=now(),
            received_by=author(self.by),
        )


@dataclass(frozen=True)
class Intake:
    database: Database
    reader: Reader
    settings: ContractSettings

    def receive(self, sent: Sent) -> Document:
        document, text = sent.document(), read_document(sent.data, sent.filename)
        with locked(self.database, document.contract) as book:
            _stored.refuse_namesake(book.connection, book.contract)
            twin = _stored.standing_twin(book.connection, book.contract, fingerprint(text))
            if twin is not None:
                redated = twin.status == "pending" and sent.day not in (None, twin.date)
                if twin.status != "failed" and not redated:
                    return twin
                book.save(replace(twin, status="resent"))
            book.add(document, fingerprint(text), text, sent.data)
        return document

    def process(self, document_id: str) -> Outcome:
        readings = 0
        while True:
            with self.database.read() as connection:
                document = _stored.document(connection, document_id)
                if document.status != "pending":
                    return _seen_before(document)
                text = _stored.text_of(connection, document.id)
                book = Book(connection, document.contract)
            reading = self._read(book, document, text)
            readings += 1
            commit()
            if outcome := self._settle(document, reading, last=readings == _READINGS):
                return outcome

    def rehearse(self, sent: Sent) -> Outcome:
        document, text = sent.document(), read_document(sent.data, sent.filename)
        with self.database.read() as connection:
            _stored.refuse_namesake(connection, document.contract)
            twin = _stored.standing_twin(connection, document.contract, fingerprint(text))
            book = Book(connection, document.contract)
        if twin is not None and twin.status in ("applied", "held"):
            return replace(_seen_before(twin), dry_run=True)
        reading = self._read(book, document, text)
        with self.database.read() as connection:
            judged = self._judge(Book(connection, document.contract), document, reading)
        return replace(outcome_of(*judged), document_id=None, dry_run=True)

    def open_with(self, sent: Sent, terms: Terms, *, dry_run: bool) -> Outcome:
        """Take a table as the opening state. No model reads it."""
        document = sent.document()
        rows, price_title = read_specification(sent.data, sent.filename)
        terms = terms.over(stated_terms(price_title, Terms()))
        proposal = Proposal("patch", tuple(_adding(row, sent.day or date.min) for row in rows))
        document = replace(
            document,
            status="applied",
            proposal=proposal,
            decided_at=now(),
            decided_by=document.received_by,
        )
        mark = f"import:{fingerprint(spec_text(rows))}"
        with locked(self.database, document.contract) as book:
            _stored.refuse_namesake(book.connection, book.contract)
            if twin := _stored.standing_twin(book.connection, book.contract, mark):
                return replace(_seen_before(twin), dry_run=dry_run)
            if book.applied:
                raise ConflictError(
                    f"{book.contract} already has a specification, and an import is an opening "
                    "state. Import it under a new name, or undo the contract's documents."
                )
            changes = book.plan(proposal)
            # The table's ids stand, unless an undone document has used one of them.
            if rows[0].number >= book.next_number:
                changes = [replace(it, after=row) for it, row in zip(changes, rows, strict=True)]
            outcome = outcome_of(document, changes)
            if dry_run:
                return replace(outcome, document_id=None, dry_run=True)
            book.add(document, mark, "", sent.data)
            book.enter(document, outcome.changes, terms)
        return outcome

    def _read(self, book: Book, document: Document, text: str) -> Reading:
        variables = variables_of(book.spec_current, text, document.date)
        return self.reader.read(book.role, variables, document.received_by)

    def _settle(self, document: Document, reading: Reading, *, last: bool) -> Outcome | None:
        """None if the document must be read again."""
        with locked(self.database, document.contract) as book:
            book.connection.execute(
                calls.insert().values(
                    document_id=document.id,
                    prompt_version=reading.packet.prompt_version,
                    audit_id=reading.packet.audit_id,
                    variables=reading.variables,
                    attempts=reading.attempts(),
                )
            )
            document = _stored.document(book.connection, document.id)
            if document.status != "pending":
                return _seen_before(document)
            if reading.proposal and _moved(book, reading) and not last:
                return None
            document, changes = self._judge(book, document, reading)
            if document.status == "applied":
                stated = stated_terms(reading.variables["document_text"], book.terms())
                book.enter(document, changes, book.terms().over(stated if changes else Terms()))
            else:
                book.save(document, {"spec_before": reading.variables["spec_current"]})
        return outcome_of(document, changes)

    def _judge(
        self, book: Book, document: Document, reading: Reading
    ) -> tuple[Document, list[Change]]:
        proposal, changes = reading.proposal, []
        text = reading.variables["document_text"]
        status: DocumentStatus
        if proposal is None:
            status, reasons = "failed", reading.faults
        else:
            reasons = list(_holds.of_the_reading(reading, self.settings))
            if _moved(book, reading):
                reasons.append(_KEPT_MOVING)
            if problems := check_structure(proposal, book.rows):
                reasons += map(failed_check, problems)
            else:
                changes = book.plan(proposal)
                reasons += _holds.of_the_document(book, document, proposal, changes, text)
            status = "held" if reasons else "applied"
            if book.applied:
                reasons += gaps_before(book.connection, book.contract, text)
        judged = replace(
            document,
            status=status,
            role=reading.role,
            proposal=proposal,
            reasons=list(dict.fromkeys(reasons)),
            prompt_version=reading.packet.prompt_version,
            model=reading.model,
            audit_id=reading.packet.audit_id,
            decided_at=now() if status == "applied" else None,
        )
        return judged, changes


def _adding(row: Row, start: date) -> Op:
    fields = {name: getattr(row, name) for name in FIELDS}
    return Op("ADD", row.name, fields=fields, effective_date=start)


def _moved(book: Book, reading: Reading) -> bool:
    return (reading.role, reading.variables["spec_current"]) != (book.role, book.spec_current)


def _seen_before(document: Document) -> Outcome:
    outcome = outcome_of(document, [])
    if document.status not in ("applied", "held"):
        return outcome
    said = f"This document came as {document.filename} and is {document.status}."
    return replace(outcome, status="duplicate", reasons=[said])
