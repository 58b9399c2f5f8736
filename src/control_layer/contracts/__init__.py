"""The contract ledger: a model reads each document, code checks it, and events keep the result."""

from control_layer.contracts._ledger import Ledger
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._records import (
    Contract,
    Document,
    Event,
    Outcome,
    Question,
    Specification,
)
from control_layer.contracts._roles import ROLES
from control_layer.contracts._spec import Change

__all__ = [
    "ROLES",
    "Change",
    "Contract",
    "Document",
    "Event",
    "Ledger",
    "Op",
    "Outcome",
    "Proposal",
    "Question",
    "Row",
    "Specification",
]
