"""A document is stored, read by the model outside any transaction, and then settled."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import sqlalchemy as sa

from control_layer._core.errors import ConflictError
from control_layer._documents.marks import is_unread, marks_in, without_marks
from control_layer._documents.reader import read_document
from control_layer._jobs.stopping import commit
from control_layer._language.messages import Message
from control_layer._settings import Settings
from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.people import author
from control_layer._store.tables.contracts import calls
from control_layer.contracts._billing.past_months import of_planned
from control_layer.contracts._facts import Facts
from control_layer.contracts._intake.holds import of_the_marks
from control_layer.contracts._intake.likeness import fingerprint, identity_of
from control_layer.contracts._intake.reader import Reader, Readings, variables_of
from control_layer.contracts._intake.turns import Turn
from control_layer.contracts._intake.verdict import Side, Verdict, judge, reported_day, sides_of
from control_layer.contracts._ops import Op, Proposal, Row, Terms
from control_layer.contracts._reasons import Why
from control_layer.contracts._records import Document, Outcome, outcome_of
from control_layer.contracts._spec import spec_text
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, locked, locked_for
from control_layer.contracts._tables.choices import TableOptions
from control_layer.contracts._tables.importing import Services, read_specification
from control_layer.contracts._tables.sheets import Findings
from control_layer.contracts._terms import repriced_from
from control_layer.contracts._text.money import may_be
from control_layer.contracts._words import VAT_BASIS

_READINGS = 5
_SOONEST, _LATEST = timedelta(seconds=5), timedelta(minutes=5)


@dataclass(frozen=True)
class Sent:
    """A file as it came, and who sent it to which contract."""

    contract: str
    data: bytes
    filename: str
    day: date | None
    by: str | None
    encoding: str | None = None

    def text(self) -> str:
        return read_document(self.data, self.filename, self.encoding)

    def document(self) -> Document:
        return Document(
            id=str(uuid.uuid4()),
            contract=queries.contract_name(self.contract),
            filename=_printable(self.filename),
            date=self.day or date.today(),
            date_given=self.day is not None,
            received_at=now(),
            received_by=author(self.by),
        )


@dataclass(frozen=True)
class Opening:
    """A table's rows, to be a contract's opening state."""

    sent: Sent
    services: Services
    terms: Terms
    facts: Facts = field(default_factory=Facts)
    note: str = ""

    @property
    def mark(self) -> str:
        rows, starts, _ = self.services
        days = "".join(f"\n{row_id} {day}" for row_id, day in starts.items())
        return f"import:{fingerprint(spec_text(rows) + days)}"


@dataclass(frozen=True)
class Intake:
    database: Database
    reader: Reader
    settings: Settings

    def receive(self, sent: Sent) -> Document:
        contract, text = sent.document().contract, sent.text()
        with locked(self.database, contract) as tx:
            return self.store(tx, sent, text)

    def store(self, tx: ContractTransaction, sent: Sent, text: str) -> Document:
        document, mark = sent.document(), identity_of(text, sent.data)
        queries.refuse_namesake(tx.connection, tx.contract)
        if twin := queries.standing_twin(tx.connection, tx.contract, mark):
            if not _is_read_anew(tx.connection, twin, sent, text):
                return twin
            tx.save(replace(twin, status="resent"))
            if twin.date_given and sent.day is None:
                document = replace(document, date=twin.date, date_given=True)
        tx.add(document, mark, text, sent.data)
        return document

    def process(self, document_id: str, statuses: Collection[str] = ("pending",)) -> Outcome:
        """Read it, if its status is one of these."""
        with self.database.read() as connection:
            found = queries.document(connection, document_id)
            text = queries.text_of(connection, found.id)
        if found.status in statuses and found.reason_codes and _lacks_pages(text):
            found, text = self._with_pages(found, text)
            statuses = (*statuses, "pending")
        for count in range(1, _READINGS + 1):
            with locked_for(self.database, found.id) as tx:
                document = tx.document(found.id)
                if document.status not in (statuses if count == 1 else ("pending",)):
                    return _seen_before(document)
                turn = Turn(tx, document, text)
                if turn.awaited:
                    return outcome_of(tx.make_wait(document, turn.awaited), [])
                if is_unread(text):
                    tx.save(document := _not_read(document, text))
                    return outcome_of(document, [])
                tx.save(replace(document, status="pending", reason_codes=[]))
            readings, sides = self._read(turn.tx, document, text)
            commit()
            if outcome := self._settle(document, readings, sides, last=count == _READINGS):
                return outcome
        raise AssertionError("the last reading is always settled")

    def _with_pages(self, document: Document, before: str) -> tuple[Document, str]:
        """Tesseract may have been installed since. A stored text never changes, so it is resent."""
        with self.database.read() as connection:
            data = queries.original(connection, document.id)
        text = read_document(data, document.filename)
        if text == before or is_unread(text):
            return document, before
        with locked_for(self.database, document.id) as tx:
            sent = Sent(tx.contract, data, document.filename, None, document.received_by)
            stored = self.store(tx, sent, text)
            return stored, queries.text_of(tx.connection, stored.id)

    def rehearse(self, sent: Sent) -> Outcome:
        document, text = sent.document(), sent.text()
        with self.database.read() as connection:
            queries.refuse_namesake(connection, document.contract)
            twin = queries.standing_twin(
                connection, document.contract, identity_of(text, sent.data)
            )
            is_settled = twin and twin.status in ("applied", "held")
            if twin and is_settled and not _is_read_anew(connection, twin, sent, text):
                return replace(_seen_before(twin), dry_run=True)
            if is_unread(text):
                outcome = outcome_of(_not_read(document, text), [])
                return replace(outcome, document_id=None, dry_run=True)
            document = replace(document, id=twin.id) if twin else document
            turn = Turn(ContractTransaction(connection, document.contract), document, text)
        for _ in range(2):  # The readings' date may give it another turn.
            if turn.awaited:
                verdict = Verdict(replace(document, reason_codes=[turn.awaited]))
                break
            readings, sides = self._read(turn.tx, document, text)
            document = replace(document, signed_on=reported_day(sides) or document.signed_on)
            with self.database.read() as connection:
                turn = Turn(ContractTransaction(connection, document.contract), document, text)
                verdict = self._judge(turn, document, readings, sides)
            if not (turn.awaited or _moved(turn.tx, readings)):
                break
        past = []
        if verdict.document.proposal and not verdict.differences:
            terms_from = repriced_from(turn.tx, verdict.document.proposal)
            past = of_planned(turn.tx, verdict.changes, verdict.terms, terms_from)
        return replace(verdict.outcome, document_id=None, dry_run=True, past_months=past)

    def open_with(
        self, sent: Sent, terms: Terms, options: TableOptions, *, dry_run: bool
    ) -> Outcome:
        """Take a table as the opening state. No model reads it."""
        contract, findings = sent.document().contract, Findings()
        services, stated = read_specification(sent.data, sent.filename, options, findings)
        opening = Opening(sent, services, _of_the_table(terms, stated, sent.filename))
        with locked(self.database, contract) as tx:
            outcome = self.open_in(tx, opening, dry_run=dry_run)
        return replace(outcome, reason_codes=outcome.reason_codes + findings.said(in_full=dry_run))

    def open_in(self, tx: ContractTransaction, opening: Opening, *, dry_run: bool) -> Outcome:
        sent, (rows, starts, rate), mark = opening.sent, opening.services, opening.mark
        queries.refuse_namesake(tx.connection, tx.contract)
        if twin := queries.standing_twin(tx.connection, tx.contract, mark):
            return replace(_seen_before(twin), dry_run=dry_run)
        if tx.applied:
            raise ConflictError(
                Message(
                    "{contract} already has a specification, and an import is an opening "
                    "state. Import it under a new name, or undo the contract's documents.",
                    contract=tx.contract,
                )
            )
        ops = tuple(_adding(row, starts.get(row.id), sent.day) for row in rows)
        vat = {"vat_rate": {"value": rate, "source_quote": sent.filename}} if rate else {}
        facts = Facts.model_validate(dict(opening.facts) | vat)
        document, proposal = sent.document(), Proposal("patch", ops, facts)
        document = replace(
            document,
            status="applied",
            proposal=proposal,
            decided_at=now(),
            decided_by=document.received_by,
            note=_printable(opening.note),
        )
        changes = tx.plan(proposal)
        # The table's ids stand, unless an undone document has used one of them.
        if rows[0].number >= tx.next_number:
            changes = [replace(it, after=row) for it, row in zip(changes, rows, strict=True)]
        outcome = outcome_of(document, changes)
        if dry_run:
            return replace(outcome, document_id=None, dry_run=True)
        tx.add(document, mark, "", sent.data)
        Turn(tx, document, "").make_way(changes, document.decided_by)
        tx.enter(document, changes, opening.terms, date.min)
        return outcome

    def _read(
        self, tx: ContractTransaction, document: Document, text: str
    ) -> tuple[Readings, list[Side]]:
        variables = variables_of(tx.spec_current, text, document.date)
        readings = self.reader.read(tx.role, variables, document.received_by)
        return readings, sides_of(_of_own_words(readings), tx, document)

    def _settle(
        self, before: Document, readings: Readings, sides: list[Side], *, last: bool
    ) -> Outcome | None:
        """None if the document must be read again."""
        with locked_for(self.database, before.id) as tx:
            # An outage may last for days, and its first record says all that there is to say.
            if sides or not (readings.met_an_outage and queries.was_read(tx.connection, before.id)):
                _keep(tx, before, readings)
            document = tx.document(before.id)
            if document.status != "pending":
                return _seen_before(document)
            document = replace(document, signed_on=reported_day(sides) or document.signed_on)
            turn = Turn(tx, document, readings.variables["document_text"])
            if turn.awaited:
                return outcome_of(tx.make_wait(document, turn.awaited), [])
            if sides and _moved(turn.tx, readings) and not last:
                tx.save(document)
                return None
            verdict = self._judge(turn, document, readings, sides)
            if verdict.document.status == "applied":
                return _enter(turn, verdict)
            if verdict.document.status == "failed" and before.status == "held":
                tx.save(before)  # What a person could approve is not lost to an outage.
                return verdict.outcome
            pause = min(max((now() - document.received_at) / 4, _SOONEST), _LATEST)
            due_at = now() + pause if readings.met_an_outage else None
            read_against = readings.variables["spec_current"]
            tx.save(verdict.document, {"spec_before": read_against, "due_at": due_at})
        return verdict.outcome

    def _judge(
        self, turn: Turn, document: Document, readings: Readings, sides: list[Side]
    ) -> Verdict:
        undecided = replace(document, decided_at=None, decided_by=None, note="")
        verdict = judge(turn, undecided, _of_own_words(readings), sides, self.settings.contracts)
        reasons = list(of_the_marks(readings.variables["document_text"]))
        if verdict.document.status == "failed":
            # A person may yet enter it by hand.
            reasons = verdict.document.reason_codes + reasons
            return replace(verdict, document=replace(verdict.document, reason_codes=reasons))
        reasons += [Why.kept_moving()] * _moved(turn.tx, readings)
        if not reasons:
            return verdict
        reasons += verdict.document.reason_codes
        held = replace(verdict.document, status="held", reason_codes=reasons, decided_at=None)
        return replace(verdict, document=held)


def _of_own_words(readings: Readings) -> Readings:
    """The model sees the marks. To the checks, a mark's figures are not the document's."""
    text = without_marks(readings.variables["document_text"])
    return readings._replace(variables=readings.variables | {"document_text": text})


def _not_read(document: Document, text: str) -> Document:
    reasons = [*of_the_marks(text), Why.nothing_read()]
    return replace(document, status="failed", reason_codes=reasons)


def _lacks_pages(text: str) -> bool:
    return any(it.kind == "page not read" for _, it in marks_in(text))


def _printable(name: str) -> str:
    return "".join(it if it.isprintable() else "?" for it in name[:255])


def _enter(turn: Turn, verdict: Verdict) -> Outcome:
    document, changes = verdict.document, verdict.changes
    assert document.proposal is not None
    terms_from = repriced_from(turn.tx, document.proposal)
    document = replace(document, reason_codes=document.reason_codes + turn.make_way(changes, None))
    turn.tx.enter(document, changes, verdict.terms, terms_from)
    past = of_planned(turn.tx, changes, verdict.terms, terms_from)
    return replace(verdict.outcome, reason_codes=document.reason_codes, past_months=past)


def _keep(tx: ContractTransaction, document: Document, readings: Readings) -> None:
    for reading in readings.both:
        tx.connection.execute(
            calls.insert().values(
                document_id=document.id,
                prompt_version=reading.packet.prompt_version,
                audit_id=reading.packet.audit_id,
                variables=readings.variables,
                attempts=reading.attempts(),
            )
        )


def _of_the_table(given: Terms, stated: Terms, filename: str) -> Terms:
    for ours, theirs in zip(given, stated, strict=True):
        if ours and theirs and not may_be({theirs}, ours):
            raise ConflictError(
                Message(
                    "The prices in {file} say {theirs}, and {ours} was given.",
                    file=filename,
                    theirs=VAT_BASIS.get(theirs, theirs),
                    ours=VAT_BASIS.get(ours, ours),
                )
            )
    return given.over(stated)


def _is_read_anew(connection: sa.Connection, twin: Document, sent: Sent, text: str) -> bool:
    before = queries.text_of(connection, twin.id)
    is_fuller = _lacks_pages(before) and text != before
    redated = sent.day is not None and (sent.day, True) != (twin.date, twin.date_given)
    return twin.status == "failed" or ((redated or is_fuller) and twin.status != "applied")


def _adding(row: Row, start: date | None, imported_on: date | None) -> Op:
    """Billing tells by the quote that the day is the row's own."""
    fields = {name: it for name, it in vars(row).items() if name != "id" and it is not None}
    quote = f"{row.name}, {start}" if start else row.name
    return Op("ADD", quote, fields=fields, effective_date=start or imported_on or date.min)


def _moved(tx: ContractTransaction, readings: Readings) -> bool:
    return (readings.role, readings.variables["spec_current"]) != (tx.role, tx.spec_current)


def _seen_before(document: Document) -> Outcome:
    outcome = outcome_of(document, [])
    if document.status not in ("applied", "held"):
        return outcome
    said = Why.duplicate(file=document.filename, status=document.status)
    return replace(outcome, status="duplicate", reason_codes=[said])
