"""The ledger as the server uses it: jobs read the documents, and pages trace the figures."""

import datetime
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from control_layer._store.tables.contracts import documents
from control_layer.contracts._archive import ingesting
from control_layer.contracts._archive.files import sources_of
from control_layer.contracts._archive.ingesting import Progress
from control_layer.contracts._archive.records import IngestedFile
from control_layer.contracts._base import File
from control_layer.contracts._intake import doubts
from control_layer.contracts._ledger import Ledger
from control_layer.contracts._ops import Terms
from control_layer.contracts._provenance import Provenance
from control_layer.contracts._records import UNDECIDED, Document, Outcome, Specification
from control_layer.contracts._review import Plan, rehearse, turn_of
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, each_of

_MOST_PASSED_OVER = 50


class ServedLedger(Ledger):
    def read(self, document_id: str, statuses: Collection[str]) -> Outcome:
        """`process`, if its status is one of these."""
        return self._intake.process(document_id, statuses)

    def receive_archive(self, files: Iterable[File], *, by: str) -> list[IngestedFile]:
        """The first half of `ingest`, which asks no model."""
        return ingesting.receive(
            self._intake, sources_of(files), by, lambda *_: None, dry_run=False
        )

    def read_archive(
        self, files: Sequence[IngestedFile], concurrency: int, report: Progress
    ) -> None:
        ingesting.read(self._intake, files, concurrency, report)

    def as_they_stand(self, files: Sequence[IngestedFile]) -> list[IngestedFile]:
        with self._database.read() as connection:
            return ingesting.as_they_stand(connection, files)

    def hand_over_due(self, take: Callable[[Document, datetime.datetime], object]) -> None:
        """Each is given at least once. One that was made due again meanwhile stays due."""
        with self._database.read() as connection:
            due = queries.due(connection)
        for document, due_at in due:
            take(document, due_at)
            with self._database.write(f"contract/{document.contract}") as connection:
                same = documents.update().filter_by(id=document.id, due_at=due_at)
                connection.execute(same.values(due_at=None))

    def contract_names(self, customer: str | None) -> list[str]:
        """Of those that this customer's statement covers, or of all."""
        with self._database.read() as connection:
            return queries.names_of(connection, customer)

    def show_each(self, names: Iterable[str], day: datetime.date) -> dict[str, Specification]:
        with self._database.read() as connection:
            return {tx.contract: tx.specification(day) for tx in each_of(connection, names)}

    def queue(
        self, contract: str | None, *, limit: int | None, before: str | None
    ) -> list[Document]:
        """The undecided ones that came after `before`, oldest first, with today's reasons."""
        with self._database.read() as connection:
            found = queries.queued(connection, contract, UNDECIDED, limit, before)
            stale = queries.unsettled(connection, [it.id for it in found])
            stale |= {it.id for it in found if any(map(doubts.may_lapse, it.reason_codes))}
            names = {it.contract for it in found if it.id in stale}
            whole = {tx.contract: tx for tx in each_of(connection, names)}
            return [
                replace(it, reason_codes=doubts.standing(turn_of(whole[it.contract], it), it)[0])
                if it.id in stale and it.contract in whole
                else it
                for it in found
            ]

    def next_to_decide(self, document_id: str, contract: str | None) -> Document | None:
        """The first after this one in the queue whose turn has come, or else from its start."""
        with self._database.read() as connection:
            for after in (document_id, None):
                for it in queries.queued(
                    connection, contract, ("held", "failed"), _MOST_PASSED_OVER, after
                ):
                    tx = ContractTransaction(connection, it.contract)
                    if it.id != document_id and not turn_of(tx, it).awaited:
                        return it
        return None

    def plan(self, document: Document, correction: Mapping[str, Any], terms: Terms) -> Plan:
        """What a person's ops would record. Unsound ones are refused, as an approval does."""
        with self._database.read() as connection:
            queries.take_snapshot(connection)
            return rehearse(
                ContractTransaction(connection, document.contract), document, correction, terms
            )

    def count_waiting(self, contract: str | None) -> dict[str, int]:
        """Of `documents` and of `questions`."""
        with self._up_to_date() as connection:
            return queries.count_waiting(connection, contract)

    def provenance(self, contract: str, met_by: Document | None = None) -> Provenance:
        """`met_by` a waiting document, the contract lacks what was signed after that one."""
        with self._up_to_date() as connection:
            queries.take_snapshot(connection)
            tx = ContractTransaction(connection, queries.known_contract(connection, contract))
            if met_by and met_by.status in UNDECIDED:
                tx = turn_of(tx, met_by).tx
            return Provenance(tx)

    def _then_the_next(self, outcome: Outcome) -> Outcome:
        """No request waits for a model: `hand_over_due` gives these to jobs."""
        return outcome
