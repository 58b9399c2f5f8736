"""The ledger as the server uses it: jobs read the documents, and pages trace the figures."""

import datetime
from collections.abc import Callable, Collection, Iterable, Sequence

from control_layer._store.tables.contracts import documents
from control_layer.contracts._archive import ingesting
from control_layer.contracts._archive.files import sources_of
from control_layer.contracts._archive.ingesting import Progress
from control_layer.contracts._archive.records import IngestedFile
from control_layer.contracts._base import File
from control_layer.contracts._ledger import Ledger
from control_layer.contracts._provenance import Provenance
from control_layer.contracts._records import UNDECIDED, Document, Outcome
from control_layer.contracts._review import turn_of
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction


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
