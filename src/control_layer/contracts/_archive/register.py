"""A register becomes the opening state of each of its contracts, in one transaction."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConflictError
from control_layer._language.messages import Message
from control_layer._store.tables.contracts import documents
from control_layer.contracts._archive.identity import as_facts
from control_layer.contracts._archive.matching import Catalogue, in_the_ledger
from control_layer.contracts._archive.reasons import LeftOut
from control_layer.contracts._archive.records import ImportedContract
from control_layer.contracts._archive.register_table import Listed, read_register
from control_layer.contracts._intake.flow import Intake, Opening, Sent
from control_layer.contracts._ops import Terms
from control_layer.contracts._spec import total
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, lock_all, opened
from control_layer.contracts._tables.choices import TableOptions
from control_layer.contracts._tables.sheets import Findings


def import_register(
    intake: Intake, sent: Sent, terms: Terms, options: TableOptions, *, dry_run: bool
) -> list[ImportedContract]:
    """`terms` are of the contracts for which the register states none.

    The first contract also has the remarks on the table as a whole.
    """
    findings, database = Findings(), intake.database
    listed = read_register(sent.data, sent.filename, options, findings)
    with database.read() if dry_run else database.write() as connection:
        if not dry_run:
            lock_all(database, connection, (it.name for it in listed))
        known = Catalogue()
        for candidate in in_the_ledger(connection):
            known.add(candidate)
        made = []
        for it in listed:
            own = replace(sent, contract=it.name, data=it.lines, filename=_filename(it))
            opening = Opening(own, it.services, it.terms.over(terms), as_facts(it.identity))
            name = _name_now(connection, opening)
            if not queries.contract_exists(connection, name):
                _refuse_a_second_name(known, it)
            opening = replace(
                opening, sent=replace(own, contract=name), note=f"From {sent.filename}"
            )
            if dry_run:
                made.append(_open(intake, ContractTransaction(connection, name), opening, it, True))
                continue
            with opened(connection, name) as tx:
                made.append(_open(intake, tx, opening, it, False))
    said = [*made[0].reason_codes, *findings.said(in_full=dry_run)]
    return [replace(made[0], reason_codes=said), *made[1:]]


def _filename(listed: Listed) -> str:
    return f"{listed.name.replace('/', '-')}.csv"


def _name_now(connection: sa.Connection, opening: Opening) -> str:
    """The contract may have been renamed since this register was imported."""
    same = {"fingerprint": opening.mark, "filename": opening.sent.filename, "status": "applied"}
    query = sa.select(documents.c.contract).filter_by(**same).where(documents.c.note != "")
    return connection.scalar(query) or opening.sent.contract


def _refuse_a_second_name(known: Catalogue, listed: Listed) -> None:
    theirs = listed.identity._replace(number=listed.identity.number or listed.name)
    for it in known.numbered(theirs.number or ""):
        if it.has_the_party(theirs) and it.fits(theirs):
            raise ConflictError(
                Message(
                    "{where}: «{name}» has the number and the customer of «{other}», and would be "
                    "billed twice. Give it that name, or take it out of the register.",
                    where=listed.where,
                    name=listed.name,
                    other=it.name,
                )
            )


def _open(
    intake: Intake, tx: ContractTransaction, opening: Opening, listed: Listed, dry_run: bool
) -> ImportedContract:
    try:
        outcome = intake.open_in(tx, opening, dry_run=dry_run)
    except ConflictError as error:
        raise ConflictError(
            Message("{where}: {error} Nothing was imported.", where=listed.where, error=error)
        ) from None
    is_new = outcome.status == "applied"
    rate = Decimal(listed.services.vat_rate) if listed.services.vat_rate else None
    stated: dict[str, Any] = (
        listed.identity._asdict() | opening.terms._asdict() | {"vat_rate": rate}
    )
    differing = []
    if not is_new and outcome.document_id:
        opened_with = queries.terms_of(tx.connection, outcome.document_id)
        held = vars(tx.record) | opened_with.over(tx.terms())._asdict()
        held["vat_rate"] = next((it.vat_rate[1] for it in tx.applied if it.vat_rate), None)
        differing = [name for name, it in stated.items() if it is not None and it != held[name]]
    return ImportedContract(
        contract=tx.contract,
        status="applied" if is_new else "duplicate",
        document_id=outcome.document_id,
        rows=len(listed.services.rows),
        monthly_total=total(listed.services.rows, "monthly"),
        reason_codes=[LeftOut.details_differ(fields=differing)] if differing else [],
        dry_run=dry_run,
        **stated,
    )
