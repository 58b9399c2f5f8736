"""The two steps that read a document: `extract` for a contract's first, `diff` for later ones."""

from datetime import date
from functools import partial
from typing import Any

from control_layer import CheckContext, Problem
from control_layer.contracts._checks import check_proposal
from control_layer.contracts._ops import PROPOSAL_SCHEMA, Proposal
from control_layer.contracts._prompts import DIFF, EXTRACT
from control_layer.contracts._scoring import chain_cases, score_ops
from control_layer.contracts._spec import parse_spec, parse_terms
from control_layer.prompts import Role

_VARIABLES = ("spec_current", "document_text", "date")


def ops_follow_the_document(reply: Any, context: CheckContext) -> list[Problem]:
    given = context.variables
    return check_proposal(
        Proposal.from_dict(reply),
        parse_spec(given.get("spec_current", "")),
        parse_terms(given.get("spec_current", "")),
        given["document_text"],
        date.fromisoformat(given["date"]),
    )


ROLES = tuple(
    Role(
        name,
        variables=_VARIABLES,
        schema=PROPOSAL_SCHEMA,
        checks=[ops_follow_the_document],
        scorer=score_ops,
        on_injection="flag",
        default=default,
        _read_cases=partial(chain_cases, name),
    )
    for name, default in (("extract", EXTRACT), ("diff", DIFF))
)
