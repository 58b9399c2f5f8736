"""People's files: documents and specifications in, tables out."""

from control_layer.contracts._files.documents import read_document
from control_layer.contracts._files.export import write_table
from control_layer.contracts._files.kinds import MAX_DOCUMENT_BYTES
from control_layer.contracts._files.specification import price_title, read_specification

__all__ = [
    "MAX_DOCUMENT_BYTES",
    "price_title",
    "read_document",
    "read_specification",
    "write_table",
]
