"""A specification, a history or a statement as a table for a spreadsheet."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import cast

from control_layer._documents.layout import one_line
from control_layer._language.choice import ENGLISH, current
from control_layer._language.messages import Message, joined
from control_layer.contracts._billing.records import Statement, StatementLine
from control_layer.contracts._ops import FIELDS, OPTIONAL_FIELDS, Row
from control_layer.contracts._records import Event, Specification
from control_layer.contracts._spec import Change
from control_layer.contracts._tables.words import word
from control_layer.contracts._tables.writing import Format, Value, write_table

_TRACE = ("source_quote", "document_id", "prompt_version", "model", "audit_id", "approved_by")
_LAST = ("currency", "vat_basis", "second_prompt_version", "second_model", "second_audit_id")
_WHOSE = ("contract", "number", "customer", "tax_id", "currency")
_CHARGED = (
    *("row_id", "name", "site", "billing", "first_day", "last_day", "quantity", "unit"),
    *("unit_price", "discount_percent", "amount", "vat_basis", "vat_rate", "net", "vat", "gross"),
)
_KIND = attrgetter("op")
_CODED = ("op", "billing", "vat_basis")
# In words that an import reads back.
_BASES = {"included": Message("including VAT"), "excluded": Message("excluding VAT")}


def specification_table(specification: Specification, format: Format) -> bytes:
    used = [it for it in OPTIONAL_FIELDS if any(getattr(row, it) for row in specification.rows)]
    columns = ("id", *FIELDS, "amount", *used)
    rows = [[_to_import(row, name, format) for name in columns] for row in specification.rows]
    terms = joined(
        filter(None, (specification.currency, _BASES.get(specification.vat_basis or "")))
    )
    price = Message("{title} ({terms})", title=word("unit_price"), terms=terms)
    header = [price if it == "unit_price" and terms else word(it) for it in columns]
    # On every row, so that the header stays first and no copied row loses its date.
    remarks: dict[str, Value] = {"as_of": specification.as_of} if specification.as_of else {}
    # An import refuses a table with a discount, and so cannot lose one.
    for kind, stated in groupby(sorted(specification.provisions, key=_KIND), _KIND):
        remarks[kind.lower()] = joined(map(_provision, stated), "; ")
    remarks |= _not_counted(specification)
    return _table(Message("Specification"), header, rows, remarks, format)


def history_table(events: Sequence[Event], specification: Specification, format: Format) -> bytes:
    sides = [(side, name) for name in FIELDS[1:] for side in ("before", "after")]
    # Few contracts need these.
    used = ["name"] * any("name" in it.fields for it in events)
    used += [
        name for name in OPTIONAL_FIELDS if any(getattr(it.after, name, None) for it in events)
    ]
    added = [(side, name) for name in used for side in ("before", "after")]
    provided = any(it.provision for it in events)
    header = [
        *map(word, ("number", "effective_date", "op", "row_id", "name")),
        *(_side(*it) for it in sides),
        *map(word, (*_TRACE, "reverses", "recorded_at", *_LAST)),
        *(_side(*it) for it in added),
        *[word("provision")] * provided,
    ]
    rows: list[list[Value]] = [
        [
            *(
                str(event.number),
                event.day,
                word(event.op),
                event.row_id,
                None if event.provision else event.row.name,
            ),
            *(_cell(getattr(event, side), name) for side, name in sides),
            *(getattr(event, name) for name in _TRACE),
            *(str(event.reverses or ""), _moment(event.recorded_at)),
            *(_cell(event, name) for name in _LAST),
            *(_cell(getattr(event, side), name) for side, name in added),
            *[str(event.provision or "")] * provided,
        ]
        for event in events
    ]
    return _table(Message("History"), header, rows, _not_counted(specification), format)


def statement_table(statement: Statement, format: Format) -> bytes:
    """A row for each line, and one for a contract with none. It has no totals, so a column sums."""
    rows: list[list[Value]] = []
    for entry in statement.contracts:
        whose = [getattr(entry, name) for name in _WHOSE]
        marks = [
            _waiting(entry.waiting_documents, entry.open_questions),
            joined(entry.remarks, " "),
        ]
        lines: Sequence[StatementLine | None] = entry.lines
        for line in lines or [None]:
            sources = line.sources if line else []
            traced = (
                ", ".join(f"#{it.event}" for it in sources),
                ", ".join(dict.fromkeys(it.document_id for it in sources)),
                " | ".join(dict.fromkeys(one_line(it.source_quote)[:2000] for it in sources)),
            )
            charged = (_cell(line, name) for name in _CHARGED)
            rows.append(
                [date.fromisoformat(f"{statement.month}-01"), *whose, *charged, *marks, *traced]
            )
    header = ["month", *_WHOSE, *_CHARGED, "waiting", "remarks", "events", "documents", "quotes"]
    return write_table([*map(word, header)], rows, format, title=Message("Statement"), russian=True)


def _table(
    title: str,
    header: list[str],
    rows: list[list[Value]],
    remarks: dict[str, Value],
    format: Format,
) -> bytes:
    whole = ([*row, *remarks.values()] for row in rows)
    return write_table([*header, *map(word, remarks)], whole, format, title=title)


def _cell(record: object, name: str) -> Value:
    value = cast(Value, getattr(record, name, None))
    return word(value) if name in _CODED and isinstance(value, str) else value


def _to_import(row: Row, name: str, format: Format) -> Value:
    if (name, row.billing) == ("amount", "usage"):  # It has only a rate.
        return None
    value = _cell(row, name)
    # 1,125 could be over a thousand, and 1,1250 cannot.
    if (
        format == "csv"
        and isinstance(value, Decimal)
        and value.as_tuple().exponent == -3
        and 1 <= value < 1000
    ):
        return Decimal(f"{value:f}0")
    return value


def _side(side: str, name: str) -> str:
    if side == "before":
        return Message("{field}_before", field=word(name))
    return Message("{field}_after", field=word(name))


def _provision(change: Change) -> str:
    since = change.day or Message("the start")
    return Message("{provision}, from {day}", provision=str(change.provision), day=since)


def _moment(at: datetime) -> Value:
    """A spreadsheet has no zones, so the Russian heading names UTC."""
    if current() == ENGLISH:
        return at.isoformat(timespec="seconds")
    return at.astimezone(UTC).replace(tzinfo=None, microsecond=0)


def _waiting(documents: int, questions: int) -> str:
    said = Message(
        "{documents} waiting document(s), {questions} open question(s)",
        documents=documents,
        questions=questions,
    )
    return said if documents or questions else ""


def _not_counted(specification: Specification) -> dict[str, Value]:
    said = _waiting(specification.waiting, specification.open_questions)
    return {"not_counted": said} if said else {}
