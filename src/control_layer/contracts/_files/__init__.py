"""People's files: documents and specifications in, tables out."""

from control_layer.contracts._files.documents import read_document
from control_layer.contracts._files.kinds import MAX_DOCUMENT_BYTES
from control_layer.contracts._files.specification import read_specification

__all__ = [
    "MAX_DOCUMENT_BYTES",
    "read_document",
    "read_specification",
]
