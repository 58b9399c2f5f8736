"""A specification or a history as a table for a spreadsheet."""

from collections.abc import Sequence
from typing import Literal

from control_layer._core.errors import ConfigurationError
from control_layer.contracts._files import write_table
from control_layer.contracts._ops import FIELDS
from control_layer.contracts._records import Event, Specification

_TRACE = ("source_quote", "document_id", "prompt_version", "model", "audit_id", "approved_by")


def specification_table(specification: Specification, kind: str) -> bytes:
    columns = ("id", *FIELDS, "amount")
    rows = [[getattr(row, name) for name in columns] for row in specification.rows]
    # In words that an import reads back.
    basis = {"included": "including VAT", "excluded": "excluding VAT"}.get(
        specification.vat_basis or ""
    )
    terms = ", ".join(filter(None, (specification.currency, basis)))
    header = [f"{it} ({terms})" if it == "unit_price" and terms else it for it in columns]
    return write_table(header, rows, _known(kind))


def history_table(events: Sequence[Event], kind: str) -> bytes:
    sides = [(side, name) for name in FIELDS[1:] for side in ("before", "after")]
    header = ["number", "effective_date", "op", "id", "name"]
    header += [*(f"{name}_{side}" for side, name in sides), *_TRACE, "reverses"]
    rows = [
        [
            *(str(event.number), event.dated, event.op, event.row.id, event.row.name),
            *(getattr(getattr(event, side), name, None) for side, name in sides),
            *(getattr(event, name) for name in _TRACE),
            str(event.reverses or ""),
        ]
        for event in events
    ]
    return write_table(header, rows, _known(kind))


def _known(kind: str) -> Literal["csv", "xlsx"]:
    if kind not in ("csv", "xlsx"):
        raise ConfigurationError(f"An export is csv or xlsx, not {kind!r}.")
    return "csv" if kind == "csv" else "xlsx"
