"""Finding and listing what is stored, inside the caller's transaction."""

import dataclasses
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, ConflictError, NotFoundError
from control_layer._language.messages import Message
from control_layer._store.columns import now
from control_layer._store.lookup import one_by_id
from control_layer._store.tables.contracts import (
    calls,
    contracts,
    documents,
    events,
    originals,
    questions,
)
from control_layer.contracts._archive.parties import is_same
from control_layer.contracts._archive.search import name_key, search_words
from control_layer.contracts._intake.heading import name_parts
from control_layer.contracts._ops import Proposal, Row, Terms
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import (
    UNDECIDED,
    Contract,
    Document,
    DocumentStatus,
    Event,
    Question,
    QuestionStatus,
)
from control_layer.contracts._spec import Provision

_MAX_NAME_CHARS = 200
_BATCH = 500
_LISTED = contracts.c.removed_at.is_(None)
_DOCUMENT = sa.select(*(documents.c[field.name] for field in dataclasses.fields(Document)))
EVENTS = sa.select(
    *(column for column in events.c if column.name not in Terms._fields),
    # An event with no terms of its own has those that its document was applied with.
    *(sa.func.coalesce(events.c[it], documents.c[it]).label(it) for it in Terms._fields),
).join_from(events, documents)


def take_snapshot(connection: sa.Connection) -> None:
    """Before a read's first query, so that all of them see the ledger of one moment."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    )


def contract_name(given: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", given).split())
    if not (0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        raise ConfigurationError(
            Message("A contract's name is 1 to {most} printable characters.", most=_MAX_NAME_CHARS)
        )
    return name


def contract_exists(connection: sa.Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(contracts.c.name == name, _LISTED))))


def known_contract(connection: sa.Connection, given: str) -> str:
    if not contract_exists(connection, name := contract_name(given)):
        twin = namesake(connection, name)
        advice = (
            Message("Is it «{twin}»? Copy that name.", twin=twin)
            if twin
            else Message("Look it up in the list of contracts.")
        )
        raise NotFoundError(
            Message("There is no contract {name!r}. {advice}", name=name, advice=advice)
        )
    return name


def refuse_namesake(connection: sa.Connection, name: str) -> None:
    """A slip of the Shift key, a dash or the keyboard's layout must not start a second contract."""
    if not contract_exists(connection, name) and (twin := namesake(connection, name)):
        raise ConflictError(
            Message(
                "There is a contract «{twin}». Copy its name, or, to start a new one, give a "
                "name that differs by more than case, punctuation and letters that look alike.",
                twin=twin,
            )
        )


def namesake(connection: sa.Connection, name: str, but: str | None = None) -> str | None:
    """A listed contract that has this name, or would but for a slip."""
    same = contracts.c.name_key == key if (key := name_key(name)) else contracts.c.name == name
    found = connection.scalars(sa.select(contracts.c.name).where(same, _LISTED)).all()
    return next((it for it in found if it != but), None)


def migrated(connection: sa.Connection) -> Sequence[str]:
    """The contracts whose identity has never been worked out."""
    return connection.scalars(sa.select(contracts.c.name).filter_by(name_key=None)).all()


def filed_under(connection: sa.Connection, fingerprint: str) -> Sequence[str]:
    """The contracts that have this text applied."""
    query = sa.select(documents.c.contract).filter_by(fingerprint=fingerprint, status="applied")
    return connection.scalars(query).all()


def contract(connection: sa.Connection, name: str) -> Contract:
    """One that is not stored yet is blank."""
    row = connection.execute(_CONTRACTS.where(contracts.c.name == name)).first()
    return _contract(row) if row else Contract(name=name, created_at=now())


def contracts_named(connection: sa.Connection, names: Sequence[str]) -> list[Contract]:
    """In order of name, which a database would sort by its own locale."""
    rows = connection.execute(_CONTRACTS.where(contracts.c.name.in_(names)))
    return sorted(map(_contract, rows), key=lambda it: it.name)


def _counts() -> list[sa.Label[int]]:
    def count(table: sa.Table, *statuses: str) -> sa.ScalarSelect[int]:
        counted = (table.c.contract == contracts.c.name, table.c.status.in_(statuses))
        return sa.select(sa.func.count()).where(*counted).correlate(contracts).scalar_subquery()

    return [
        count(documents, "applied").label("applied"),
        count(documents, "held").label("held"),
        count(documents, *UNDECIDED).label("waiting"),
        count(questions, "open").label("open_questions"),
    ]


_CONTRACTS = sa.select(
    *(contracts.c[it.name] for it in dataclasses.fields(Contract) if it.name in contracts.c),
    *_counts(),
)


def list_contracts(
    connection: sa.Connection, limit: int | None, before: str | None, search: str | None
) -> list[Contract]:
    wanted = sa.select(contracts.c.name).where(_LISTED)
    if search and search.strip():
        found = [contracts.c.search_text.contains(it) for it in search_words(search)]
        wanted = wanted.where(*found or [sa.false()])
    # The page is chosen first, so that only its contracts are counted for.
    last, order = before and known_contract(connection, before), contracts.c["created_at", "name"]
    names = _newest_first(wanted, order[0], order[1], last, limit)
    page = _CONTRACTS.where(contracts.c.name.in_(names.correlate(None)))
    return list(map(_contract, connection.execute(page.order_by(*map(sa.desc, order)))))


def names_of(connection: sa.Connection, customer: str | None) -> list[str]:
    """Of the contracts whose customer or tax id has these words, or of all, in order."""
    query = sa.select(*contracts.c["name", "customer", "tax_id"]).where(_LISTED)
    rows = connection.execute(query).all()
    if customer is None:
        return sorted(it.name for it in rows)
    words = name_parts(customer)
    found = [
        it
        for it in (rows if words else ())
        if {*words} <= {*name_parts(it.customer or "")}
        or "".join(words) == "".join(name_parts(it.tax_id or ""))
    ]
    # «Альфа» is not «Альфа-Софт», if there is an «Альфа».
    exact = [it for it in found if is_same(customer, it.customer or "")]
    return sorted(it.name for it in exact or found)


def _contract(row: sa.Row[Any]) -> Contract:
    stored = row._asdict()
    stored["vat_rate"] = row.vat_rate and Decimal(row.vat_rate)
    return Contract(**stored)


def document(connection: sa.Connection, reference: str) -> Document:
    return _document(one_by_id(connection, _DOCUMENT, reference, "document"))


def contract_of(connection: sa.Connection, document_id: str) -> str:
    """As it is named now."""
    return str(connection.scalar(sa.select(documents.c.contract).filter_by(id=document_id)))


class Standing(NamedTuple):
    contract: str
    status: DocumentStatus
    reason_codes: list[Reason]


def standings(connection: sa.Connection, ids: Iterable[str]) -> dict[str, Standing]:
    """Of many documents, without the cost of their proposals."""
    query = sa.select(*documents.c["id", "contract", "status", "reason_codes"])
    return {
        id_: Standing(contract, status, _reasons(reasons))
        for some in in_batches(ids)
        for id_, contract, status, reasons in connection.execute(
            query.where(documents.c.id.in_(some))
        )
    }


def in_batches(values: Iterable[str]) -> list[list[str]]:
    """A statement takes only so many parameters."""
    distinct = sorted(set(values))
    return [distinct[at : at + _BATCH] for at in range(0, len(distinct), _BATCH)]


def standing_twin(connection: sa.Connection, contract: str, fingerprint: str) -> Document | None:
    """The same document, unless it was rejected, undone or sent again."""
    row = connection.execute(
        _DOCUMENT.where(
            documents.c.contract == contract,
            documents.c.fingerprint == fingerprint,
            documents.c.status.in_(["pending", "held", "failed", "applied"]),
        )
    ).first()
    return None if row is None else _document(row)


def list_documents(
    connection: sa.Connection,
    contract: str | None,
    status: str | None,
    limit: int | None,
    before: str | None,
) -> list[Document]:
    query = _narrowed(connection, _DOCUMENT, documents, contract, status)
    last = before and document(connection, before).id
    page = _newest_first(query, documents.c.received_at, documents.c.id, last, limit)
    return [_document(row) for row in connection.execute(page)]


def queued(
    connection: sa.Connection,
    contract: str | None,
    statuses: Sequence[str],
    limit: int | None,
    after: str | None,
) -> list[Document]:
    """Oldest first."""
    order = documents.c["received_at", "id"]
    ids = sa.select(documents.c.id).where(documents.c.status.in_(statuses))
    ids = _narrowed(connection, ids, documents, contract, None)
    if after:
        edge = sa.select(*order).where(documents.c.id == document(connection, after).id)
        ids = ids.where(sa.tuple_(*order) > edge.correlate(None).scalar_subquery())
    # The page is chosen first, so that no other's proposal is read.
    page = _DOCUMENT.where(documents.c.id.in_(ids.order_by(*order).limit(limit).correlate(None)))
    return list(map(_document, connection.execute(page.order_by(*order))))


def unsettled(connection: sa.Connection, ids: Sequence[str]) -> set[str]:
    """Those whose contract has changed since they came, or has another document that waits."""
    other = documents.alias()
    changed = (
        events.c.contract == documents.c.contract,
        events.c.recorded_at > documents.c.received_at,
    )
    waits = (
        other.c.contract == documents.c.contract,
        other.c.status.in_(UNDECIDED),
        other.c.id != documents.c.id,
    )
    either = sa.exists().where(*changed) | sa.exists().where(*waits)
    return set(connection.scalars(sa.select(documents.c.id).where(documents.c.id.in_(ids), either)))


def count_waiting(connection: sa.Connection, contract: str | None) -> dict[str, int]:
    def count(table: sa.Table, *statuses: str) -> int:
        query = sa.select(sa.func.count()).where(table.c.status.in_(statuses))
        return connection.scalar(_narrowed(connection, query, table, contract, None)) or 0

    return {"documents": count(documents, *UNDECIDED), "questions": count(questions, "open")}


def due(connection: sa.Connection, contract: str | None = None) -> list[tuple[Document, datetime]]:
    """Those whose turn has come, and those to try again after an outage, each with its time."""
    query = sa.select(documents.c.id, documents.c.due_at).where(documents.c.due_at <= now())
    query = query if contract is None else query.where(documents.c.contract == contract)
    found = connection.execute(query.order_by(documents.c.due_at)).all()
    return [(document(connection, row.id), row.due_at) for row in found]


def was_read(connection: sa.Connection, document_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(calls.c.document_id == document_id))))


def text_of(connection: sa.Connection, document_id: str) -> str:
    query = sa.select(originals.c.text).where(originals.c.document_id == document_id)
    return str(connection.scalar(query))


def original(connection: sa.Connection, document_id: str) -> bytes:
    query = sa.select(originals.c.data).where(originals.c.document_id == document_id)
    return bytes(connection.execute(query).scalar_one())


def spec_before(connection: sa.Connection, document_id: str) -> str:
    """The specification that the document's proposal is about. Empty, if it was never read."""
    query = sa.select(documents.c.spec_before).where(documents.c.id == document_id)
    return str(connection.scalar(query) or "[]")


def terms_of(connection: sa.Connection, document_id: str) -> Terms:
    """Those that it gave the contract when it was applied."""
    query = sa.select(*documents.c["currency", "vat_basis"]).where(documents.c.id == document_id)
    return Terms(*connection.execute(query).one())


def question(connection: sa.Connection, reference: str) -> Question:
    return _question(one_by_id(connection, questions.select(), reference, "question"))


def questions_of(connection: sa.Connection, contract: str) -> list[Question]:
    """Even of one that is off the list."""
    return list(map(_question, connection.execute(questions.select().filter_by(contract=contract))))


def list_questions(
    connection: sa.Connection,
    contract: str | None,
    status: str | None,
    limit: int | None,
    before: str | None,
) -> list[Question]:
    query = _narrowed(connection, questions.select(), questions, contract, status)
    last = before and question(connection, before).id
    page = _newest_first(query, questions.c.asked_at, questions.c.id, last, limit)
    return [_question(row) for row in connection.execute(page)]


def list_events(
    connection: sa.Connection, contract: str, limit: int | None = None, before: int | None = None
) -> list[Event]:
    """The newest `limit`, oldest first."""
    query = EVENTS.where(events.c.contract == contract)
    if before is not None:
        query = query.where(events.c.number < _bounded("before", before))
    page = query.order_by(events.c.number.desc()).limit(_bounded("limit", limit))
    rows = connection.execute(page).all()
    return [decode_event(row) for row in reversed(rows)]


def _narrowed(
    connection: sa.Connection,
    query: sa.Select[Any],
    table: sa.Table,
    contract: str | None,
    status: str | None,
) -> sa.Select[Any]:
    if contract is not None:
        query = query.where(table.c.contract == known_contract(connection, contract))
    known = get_args(DocumentStatus if table is documents else QuestionStatus)
    if status not in (None, *known):
        raise ConfigurationError(f"There is no status {status!r}. Give one of: {', '.join(known)}.")
    return query if status is None else query.where(table.c.status == status)


def _newest_first(
    query: sa.Select[Any],
    time: sa.Column[Any],
    key: sa.Column[Any],
    last: str | None,
    limit: int | None,
) -> sa.Select[Any]:
    if last:
        edge = sa.select(time, key).where(key == last).correlate(None).scalar_subquery()
        query = query.where(sa.tuple_(time, key) < edge)
    return query.order_by(time.desc(), key.desc()).limit(_bounded("limit", limit))


def _bounded(name: str, number: int | None) -> int | None:
    if number is not None and not 0 <= number < 2**63:
        raise ConfigurationError(f"{name} is negative or too large.")
    return number


def _document(row: sa.Row[Any]) -> Document:
    stored = row._asdict()
    for name in ("proposal", "second_proposal"):
        stored[name] = stored[name] and Proposal.from_dict(stored[name])
    stored["reason_codes"] = _reasons(stored.pop("reasons"))
    return Document(**stored)


def _reasons(stored: list[Any]) -> list[Reason]:
    # 0.1.0 stored sentences.
    return [
        Why.sentence(text=it) if isinstance(it, str) else Reason.from_store(it) for it in stored
    ]


def _question(row: sa.Row[Any]) -> Question:
    stored = row._asdict()
    if row.reason_code:
        code = Reason.from_store(row.reason_code)
        stored |= {"reason_code": code, "reason": str(code)}
    return Question(**stored)


def decode_event(row: sa.Row[Any]) -> Event:
    stored = row._asdict()
    del stored["op"], stored["row_id"]
    for side in ("before", "after"):
        stored[side] = stored[side] and Row.from_dict(stored[side])
    stored["fields"] = tuple(stored["fields"])
    stored["provision"] = row.provision and Provision.from_dict(row.provision)
    return Event(**stored)
