"""What a person states of a contract: its name, its identity, and terms that no document has."""

import datetime
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, ConflictError
from control_layer._language.messages import Message
from control_layer._store.database import Database
from control_layer._store.tables.contracts import contracts
from control_layer.contracts._archive import identity
from control_layer.contracts._archive.identity import Identity
from control_layer.contracts._archive.tax_ids import read_tax_id
from control_layer.contracts._base import day_of, terms_of
from control_layer.contracts._ops import Terms
from control_layer.contracts._reasons import label
from control_layer.contracts._records import Contract
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, lock_all
from control_layer.contracts._tables.words import word
from control_layer.contracts._text.money import bases_in, currencies_in, may_be
from control_layer.contracts._text.words import fold
from control_layer.contracts._timeline import DatedTerms
from control_layer.contracts._values import read_rate

_MAX_CHARS = 500


def edit(database: Database, contract: str, name: str | None, given: Mapping[str, Any]) -> Contract:
    """All of it or none. `given` has only what is to change."""
    values = {field: checked(field, value) for field, value in given.items()}
    old = queries.contract_name(contract)
    new = old if name is None else queries.contract_name(name)
    with database.write() as connection:
        lock_all(database, connection, (old, new))
        tx = ContractTransaction(connection, queries.known_contract(connection, old))
        ours = contracts.update().filter_by(name=old)
        if terms := {it: values.pop(it) for it in list(values) if it not in Identity._fields}:
            for field, value in terms.items():
                _refuse_if_contradicted(tx, field, value)
            connection.execute(ours.values(terms))
        if new != old:
            _refuse_if_taken(connection, old, new)
            connection.execute(ours.values(name=new))  # A trigger moves all that is filed under it.
        # To clear a blank is no reason for a later document not to fill it.
        edits = {field: it for field, it in values.items() if it or getattr(tx.record, field)}
        identity.store(connection, new, edits=edits)
        return queries.contract(connection, new)


def checked(field: str, value: object) -> str | None:
    if isinstance(value, datetime.date):
        return str(day_of(value))
    if not (text := " ".join(unicodedata.normalize("NFC", str(value)).split())):
        return None
    try:
        match field:
            case "date":
                return str(day_of(text))
            case "tax_id":
                return read_tax_id(text)
            case "currency":
                return terms_of(text, None).currency
            case "vat_basis":
                return terms_of(None, text).vat_basis
            case "vat_rate":
                return read_rate(text)
        if len(text) > _MAX_CHARS or not text.isprintable():
            raise ValueError(Message("is not up to {limit} printable characters", limit=_MAX_CHARS))
    except ConfigurationError:
        raise
    except ValueError as error:
        raise ConfigurationError(
            Message(
                "The {field} {text!r} {error}.", field=label(field), text=text[:40], error=error
            )
        ) from None
    return text


def _refuse_if_taken(connection: sa.Connection, old: str, new: str) -> None:
    if twin := queries.namesake(connection, new, but=old):
        raise ConflictError(
            Message(
                "There is a contract «{twin}». Two cannot be joined, or share a name.", twin=twin
            )
        )
    if connection.scalar(sa.select(sa.exists().where(contracts.c.name == new))):
        raise ConflictError(
            Message(
                "The history of another contract is kept under «{new}». Choose another name.",
                new=new,
            )
        )


def _refuse_if_contradicted(tx: ContractTransaction, field: str, value: str | None) -> None:
    if value is None:
        return
    stated = _rates(tx) if field == "vat_rate" else _terms(tx, field)
    for document_id, theirs in stated:
        if theirs != (Decimal(value) if field == "vat_rate" else value):
            filename = queries.document(tx.connection, document_id).filename
            raise ConflictError(
                Message(
                    "The document {document_id} ({filename}) has the {field} {theirs}, not "
                    "{value}. If it was read wrongly, undo it and send it again.",
                    document_id=document_id[:8],
                    filename=filename,
                    field=label(field),
                    theirs=word(theirs) if isinstance(theirs, str) else theirs,
                    value=word(value),
                )
            )


def _first_day(tx: ContractTransaction) -> datetime.date:
    """A person's word holds from then, until a document states otherwise."""
    return min((it.effective_date for it in tx.events), default=datetime.date.max)


def _rates(tx: ContractTransaction) -> Iterator[tuple[str, object]]:
    stated = [(it.id, *it.vat_rate) for it in tx.applied if it.vat_rate]
    stated += [
        (it.document_id, it.effective_date, it.provision.percent)
        for it in tx.events
        if it.provision and it.op == "VAT" and it.provision.percent is not None
    ]
    first = _first_day(tx)
    yield from [(document_id, rate) for document_id, day, rate in stated if day <= first][-1:]


def _terms(tx: ContractTransaction, field: str) -> Iterator[tuple[str, object]]:
    by_documents = DatedTerms([(it.terms_from, it.terms) for it in tx.applied], Terms())
    if opening := getattr(by_documents(_first_day(tx)), field):
        yield next(it.id for it in tx.applied if getattr(it.terms, field) == opening), opening
    priced = {
        (it.document_id, value): None
        for it in tx.events
        if (value := getattr(it, field)) and not getattr(by_documents(it.effective_date), field)
    }
    for document_id, value in priced:
        # An event may only have taken over what a person had stated before.
        text = fold(queries.text_of(tx.connection, document_id))
        if may_be(currencies_in(text) | bases_in(text), value):
            yield document_id, value
