"""Contracts and their amendments in, a traceable specification out."""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from control_layer import ControlLayerConfig
from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._language.messages import Message
from control_layer._store.tables.contracts import calls
from control_layer.contracts import _review
from control_layer.contracts._archive import identity
from control_layer.contracts._archive.methods import ArchiveMethods
from control_layer.contracts._base import Day, File, day_of, sent_to, terms_of
from control_layer.contracts._billing.methods import BillingMethods
from control_layer.contracts._intake.flow import Intake
from control_layer.contracts._intake.reader import Reader, variables_of
from control_layer.contracts._labels.chains import SAMPLES, as_a_reply
from control_layer.contracts._labels.measure import Measured, Measurement, measure
from control_layer.contracts._records import (
    UNDECIDED,
    Contract,
    Document,
    DocumentStatus,
    Event,
    Outcome,
    Question,
    QuestionStatus,
    Specification,
)
from control_layer.contracts._review import Decision, Side
from control_layer.contracts._roles import ROLES
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, locked, locked_for
from control_layer.contracts._tables import exporting
from control_layer.contracts._tables.choices import TableOptions
from control_layer.contracts._tables.writing import Format
from control_layer.evals import Case
from control_layer.prompts import Registry
from control_layer.prompts._registry import store_of


class Ledger(BillingMethods, ArchiveMethods):
    """Make one, keep it, and call it from any number of threads.

    A document or a question is named by its id or a unique start of it. Lists are newest first;
    for the next page, give the last item's id (a contract's name) as `before`.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        second_model: Any = None,
        database_url: str | None = None,
        registry: Registry | None = None,
        config: ControlLayerConfig | None = None,
        min_confidence: float | None = None,
        review_all: bool | None = None,
    ) -> None:
        """`model` is what a layer takes. The ledger is kept in its `registry`'s database."""
        if registry is not None and database_url is not None:
            raise ConfigurationError("Give a registry or a database_url, not both.")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise ConfigurationError("min_confidence is a number from 0 to 1.")
        given = {"min_confidence": min_confidence, "review_all": review_all}
        self.registry = registry or Registry(database_url, roles=ROLES)
        store = store_of(self.registry)
        settings = store.settings
        own = settings.contracts.model_copy(
            update={name: value for name, value in given.items() if value is not None}
        )
        if any(store.role(role.name) is not role for role in ROLES):
            raise ConfigurationError(
                "This registry would skip the ledger's checks. Make it with Registry(roles=ROLES)."
            )
        self._database = store.database
        second_model = own.second_model if second_model is None else second_model
        reader = Reader(model, second_model, self.registry, config, settings)
        self._intake = Intake(
            self._database, reader, settings.model_copy(update={"contracts": own})
        )
        with self._database.read() as connection:
            migrated = queries.migrated(connection)
        for name in migrated:
            with locked(self._database, name) as tx:
                identity.derive(tx.connection, name)

    def apply(
        self,
        contract: str,
        file: File,
        *,
        date: Day = None,
        encoding: str | None = None,
        dry_run: bool = False,
        by: str | None = None,
    ) -> Outcome:
        """`receive`, then `process`. A new name starts a contract."""
        if dry_run:
            return self._intake.rehearse(sent_to(contract, file, date, by, encoding))
        return self.process(self.receive(contract, file, date=date, encoding=encoding, by=by).id)

    def receive(
        self,
        contract: str,
        file: File,
        *,
        date: Day = None,
        encoding: str | None = None,
        by: str | None = None,
    ) -> Document:
        """Store a document as `pending`, with no call. A duplicate gives the stored one."""
        return self._intake.receive(sent_to(contract, file, date, by, encoding))

    def process(self, document_id: str) -> Outcome:
        """Read a pending document and settle it. However often it runs, it applies once."""
        return self._then_the_next(self._intake.process(document_id))

    def reread(self, document_id: str) -> Outcome:
        """`process`, for a held or failed document too, with the prompts that are active now."""
        return self._then_the_next(self._intake.process(document_id, UNDECIDED))

    def measure(
        self,
        folder: str | Path | None = None,
        *,
        on_result: Callable[[Measured], None] | None = None,
    ) -> Measurement:
        """Run labelled chains, by default the samples, and store nothing in this ledger."""
        return measure(self._intake, Path(folder or SAMPLES), on_result or (lambda _: None))

    def import_specification(
        self,
        contract: str,
        file: File,
        *,
        date: Day = None,
        currency: str | None = None,
        vat_basis: str | None = None,
        options: TableOptions | None = None,
        dry_run: bool = False,
        by: str | None = None,
    ) -> Outcome:
        """Take a table as the opening state, from `date` or else from the start.

        The reasons of a dry run list every sheet, column and row that is left out.
        """
        sent = sent_to(contract, file, date, by)
        terms = terms_of(currency, vat_basis)
        outcome = self._intake.open_with(sent, terms, options or TableOptions(), dry_run=dry_run)
        return self._then_the_next(outcome)

    def show(self, contract: str, *, as_of: Day = None) -> Specification:
        """The specification on a date or, with none, after all events."""
        day = day_of(as_of)
        with self._up_to_date() as connection:
            return ContractTransaction(
                connection, queries.known_contract(connection, contract)
            ).specification(day)

    def history(
        self, contract: str, *, limit: int | None = None, before: int | None = None
    ) -> list[Event]:
        """The newest `limit` events with a number below `before`, oldest first."""
        with self._database.read() as connection:
            name = queries.known_contract(connection, contract)
            return queries.list_events(connection, name, limit, before)

    def export(self, contract: str, format: Format, *, as_of: Day = None) -> bytes:
        """The specification on a date, by default today, as a file that an import reads."""
        day = day_of(as_of)
        with self._up_to_date() as connection:
            tx = ContractTransaction(connection, queries.known_contract(connection, contract))
            # An opening state that has always held, and never changes, is of no one day.
            today = datetime.date.today() if any(it.day for it in tx.events) else None
            return exporting.specification_table(tx.specification(day or today), format)

    def export_history(self, contract: str, format: Format) -> bytes:
        """The events as a `csv` or `xlsx` file."""
        return exporting.history_table(self.history(contract), self.show(contract), format)

    def contracts(
        self, *, search: str | None = None, limit: int | None = None, before: str | None = None
    ) -> list[Contract]:
        """Each word of `search` must be in the name, number, date, customer or tax id."""
        with self._up_to_date() as connection:
            return queries.list_contracts(connection, limit, before, search)

    def documents(
        self,
        contract: str | None = None,
        *,
        status: DocumentStatus | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[Document]:
        with self._database.read() as connection:
            return queries.list_documents(connection, contract, status, limit, before)

    def questions(
        self,
        contract: str | None = None,
        *,
        status: QuestionStatus | None = "open",
        limit: int | None = None,
        before: str | None = None,
    ) -> list[Question]:
        with self._up_to_date() as connection:
            return queries.list_questions(connection, contract, status, limit, before)

    def document(self, document_id: str) -> Document:
        with self._database.read() as connection:
            return queries.document(connection, document_id)

    def question(self, question_id: str) -> Question:
        with self._database.read() as connection:
            return queries.question(connection, question_id)

    def text(self, document_id: str) -> str:
        """What the model read, and what a quote's position counts in. Empty for an import."""
        with self._database.read() as connection:
            return queries.text_of(connection, queries.document(connection, document_id).id)

    def original(self, document_id: str) -> bytes:
        """The file as it was sent."""
        found = self.document(document_id).id
        with self._database.read() as connection:
            return queries.original(connection, found)

    def calls(self, document_id: str) -> list[dict[str, Any]]:
        """Each time the model was asked: the variables, and every request with its raw reply."""
        shown = calls.c["prompt_version", "audit_id", "variables", "attempts"]
        query = sa.select(*shown).where(calls.c.document_id == self.document(document_id).id)
        with self._database.read() as connection:
            return [row._asdict() for row in connection.execute(query.order_by(calls.c.number))]

    def golden_case(self, document_id: str) -> Case:
        """An applied document, with any correction, as a case for its `role`."""
        document = self.document(document_id)
        if document.status != "applied" or document.role is None or document.proposal is None:
            raise ConflictError(
                Message("Only an applied document, and no import, can be a golden case.")
            )
        with self._database.read() as connection:
            before = queries.spec_before(connection, document.id)
        variables = variables_of(before, self.text(document.id), document.date)
        return Case(id=document.id, variables=variables, expected=as_a_reply(document.proposal))

    def review(self, document_id: str) -> Outcome:
        """What approving a held document would do today, with every doubt about it."""
        with self._database.read() as connection:
            document = queries.document(connection, document_id)
            return _review.preview(ContractTransaction(connection, document.contract), document)

    def approve(
        self,
        document_id: str,
        proposal: Mapping[str, Any] | None = None,
        *,
        take: Side | None = None,
        expect: str | None = None,
        currency: str | None = None,
        vat_basis: str | None = None,
        force: bool = False,
        note: str = "",
        by: str | None = None,
    ) -> Outcome:
        """Apply a held document, or a correction of it in the form `{"mode", "ops"}`.

        Where the readings differ, `take` one. A doubt that has arisen since the hold raises
        `ConflictError`, unless `force` is given. So does a new reading, if `expect` is the
        `audit_id` of the one that was reviewed.
        """
        terms, decision = terms_of(currency, vat_basis), Decision(by, note, force, expect)
        with self._deciding(document_id) as (tx, document):
            outcome = _review.approve(tx, document, proposal, take, terms, decision)
        return self._then_the_next(outcome)

    def reject(self, document_id: str, *, note: str = "", by: str | None = None) -> Outcome:
        with self._deciding(document_id) as (tx, document):
            outcome = _review.reject(tx, document, Decision(by, note))
        return self._then_the_next(outcome)

    def undo(self, document_id: str, *, note: str = "", by: str | None = None) -> Outcome:
        """Add an event that reverses each of a document's or, given a question, of its answer's."""
        try:
            self.question(document_id)
        except NotFoundError:
            with self._deciding(document_id) as (tx, document):
                return _review.undo(tx, document, Decision(by, note))
        with self._answering(document_id) as (tx, question):
            return _review.undo_answer(tx, question, Decision(by, note))

    def remove(self, contract: str) -> None:
        """Take a name off the list, once nothing under it is applied or waits."""
        with locked(self._database, queries.contract_name(contract)) as tx:
            queries.known_contract(tx.connection, contract)
            _review.remove(tx)

    def resolve(
        self,
        question_id: str,
        ops: Sequence[Mapping[str, Any]],
        *,
        force: bool = False,
        note: str = "",
        by: str | None = None,
    ) -> Outcome:
        """Answer an open question with ops, which take its quote."""
        with self._answering(question_id) as (tx, question):
            outcome = _review.resolve(tx, question, ops, Decision(by, note, force))
        return self._then_the_next(outcome)

    def dismiss(self, question_id: str, *, note: str = "", by: str | None = None) -> Outcome:
        with self._answering(question_id) as (tx, question):
            return _review.dismiss(tx, question, Decision(by, note))

    def _then_the_next(self, outcome: Outcome) -> Outcome:
        while outcome.document_id and not outcome.dry_run:
            with self._database.read() as connection:
                due = queries.due(connection, queries.contract_of(connection, outcome.document_id))
            if not (ready := [it for it, _ in due if it.status == "pending"]):
                break
            self._intake.process(ready[0].id)
        return outcome

    @contextmanager
    def _deciding(self, document_id: str) -> Iterator[tuple[ContractTransaction, Document]]:
        found = self.document(document_id)
        with locked_for(self._database, found.id) as tx:
            yield tx, tx.document(found.id)

    @contextmanager
    def _answering(self, question_id: str) -> Iterator[tuple[ContractTransaction, Question]]:
        found = self.question(question_id)
        with locked_for(self._database, found.document_id) as tx:
            yield tx, queries.question(tx.connection, found.id)
