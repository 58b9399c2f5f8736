"""The `Ledger`'s methods for a contract's identity, and for starting with many contracts."""

from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path

from control_layer._core.errors import ConfigurationError
from control_layer._documents.for_calls import name_and_bytes
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.contracts._archive import editing, ingesting
from control_layer.contracts._archive.files import sources_of
from control_layer.contracts._archive.ingesting import Progress
from control_layer.contracts._archive.records import ImportedContract, IngestedFile
from control_layer.contracts._archive.register import import_register
from control_layer.contracts._archive.register_table import read_register
from control_layer.contracts._base import Day, File, LedgerBase, sent_to, terms_of
from control_layer.contracts._records import Contract
from control_layer.contracts._storage import queries
from control_layer.contracts._tables.choices import TableOptions, TablePreview
from control_layer.contracts._tables.importing import read_specification
from control_layer.contracts._tables.sheets import Findings

CONCURRENCY, MAX_CONCURRENCY = 4, 32


class ArchiveMethods(LedgerBase):
    def contract(self, contract: str) -> Contract:
        with self._up_to_date() as connection:
            return queries.contract(connection, queries.known_contract(connection, contract))

    def edit(
        self,
        contract: str,
        *,
        name: str | None = None,
        number: str | None = None,
        date: Day = None,
        customer: str | None = None,
        tax_id: str | None = None,
        currency: str | None = None,
        vat_basis: str | None = None,
        vat_rate: Decimal | int | str | None = None,
    ) -> Contract:
        """Rename it, or state what its documents do not. None leaves a value, and "" clears it."""
        identity = {"number": number, "date": date, "customer": customer, "tax_id": tax_id}
        terms = {"currency": currency, "vat_basis": vat_basis, "vat_rate": vat_rate}
        given = {field: it for field, it in (identity | terms).items() if it is not None}
        return editing.edit(self._database, contract, name, given)

    def import_register(
        self,
        file: File,
        *,
        date: Day = None,
        currency: str | None = None,
        vat_basis: str | None = None,
        options: TableOptions | None = None,
        dry_run: bool = False,
        by: str | None = None,
    ) -> list[ImportedContract]:
        """Take one table as the opening state of all its contracts, or of none.

        `currency` and `vat_basis` are of the contracts for which it states none.
        """
        sent, terms = sent_to("", file, date, by), terms_of(currency, vat_basis)
        return import_register(
            self._intake, sent, terms, options or TableOptions(), dry_run=dry_run
        )

    def preview_table(
        self, file: File, *, register: bool = False, options: TableOptions | None = None
    ) -> TablePreview:
        """How an import would read it. A table that would be refused raises nothing."""
        name, data = name_and_bytes(file)
        options, findings = options or TableOptions(), Findings()
        rows, problem = {}, None
        try:
            if register:
                rows = {
                    it.name: it.services.rows for it in read_register(data, name, options, findings)
                }
            else:
                rows = {"": read_specification(data, name, options, findings)[0].rows}
        except InputFileError as error:
            problem = str(error)
        return TablePreview(
            sheets=findings.sheets,
            sheet=findings.sheet,
            columns=findings.columns,
            rows=rows,
            problem=problem,
            reason_codes=findings.said(in_full=True),
        )

    def ingest(
        self,
        archive: str | Path | Iterable[File],
        *,
        dry_run: bool = False,
        concurrency: int = CONCURRENCY,
        encoding: str | None = None,
        by: str | None = None,
        on_progress: Progress | None = None,
    ) -> list[IngestedFile]:
        """Find the contract of each file of a folder, or of a list, and read them all in order.

        To resume, call it again. `on_progress` takes the step, how much is done, and of how much.
        """
        if not 1 <= concurrency <= MAX_CONCURRENCY:
            raise ConfigurationError(
                Message("The concurrency is from 1 to {limit}.", limit=MAX_CONCURRENCY)
            )
        report = on_progress or (lambda *_: None)
        sources = sources_of(archive, encoding)
        files = ingesting.receive(self._intake, sources, by, report, dry_run=dry_run)
        if dry_run:
            return files
        ingesting.read(self._intake, files, concurrency, report)
        with self._database.read() as connection:
            return ingesting.as_they_stand(connection, files)
