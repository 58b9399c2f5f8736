"""Checks of a proposal against its document. Pure functions, with no I/O."""

from collections.abc import Sequence
from datetime import date as Date

from control_layer import Problem
from control_layer.contracts._checks.quotes import locate_quote
from control_layer.contracts._checks.structure import check_structure
from control_layer.contracts._checks.terms import stated_terms
from control_layer.contracts._ops import Proposal, Row
from control_layer.contracts._spec import name_key

__all__ = ["check_proposal", "check_structure", "locate_quote", "review_reasons", "stated_terms"]


def check_proposal(
    proposal: Proposal, rows_before: Sequence[Row], document_text: str, date: Date
) -> list[Problem]:
    return check_structure(proposal, rows_before) + [
        Problem("this is not in the document; copy it exactly", ("ops", index, "source_quote"))
        for index, op in enumerate(proposal.ops)
        if locate_quote(op.source_quote, document_text) is None
    ]


def review_reasons(proposal: Proposal, rows_before: Sequence[Row], document_text: str) -> list[str]:
    names = [name_key(op.fields["name"]) for op in proposal.ops if op.op == "ADD"]
    if proposal.mode == "full_replace" and len(set(names)) < len(names):
        return ["The restated specification has duplicate names."]
    return []
