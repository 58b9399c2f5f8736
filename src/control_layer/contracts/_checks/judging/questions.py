"""What the answers to a proposal's open questions may do to the monthly total."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from control_layer.contracts._checks.judging.findings import (
    Finding,
    amount_faults,
)
from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.reading.values import removes, results
from control_layer.contracts._ops import Proposal, Row

_MAX_AMOUNTS = 500


def undecided_amounts(
    evidence: Evidence, proposal: Proposal, findings: Sequence[Finding]
) -> set[Decimal] | None:
    """None where that cannot be told, as for a service that is not listed."""
    amounts = {Decimal(0)}
    changed = {op.target_id for op in proposal.ops}
    for op, finding in zip(proposal.ops, findings, strict=True):
        if op.op != "UNRESOLVED":
            continue
        rows = [row for row in evidence.rows if row.id in op.candidates]
        unfit = any(any(amount_faults(evidence, it)) for it in finding.sources)
        if not rows or unfit or changed & set(op.candidates) or proposal.mode != "patch":
            return None
        for row in rows:
            steps = {step for it in finding.sources for step in _steps(it, row)}
            amounts |= {amount + step for amount in amounts for step in steps}
            if not steps or len(amounts) > _MAX_AMOUNTS or row.billing != "monthly":
                return None
    return amounts


def _steps(statement: Statement, row: Row) -> Iterator[Decimal]:
    if removes(statement, row):
        yield -row.amount
    if found := results(statement, row):
        for quantity in {row.quantity, *found.get("quantity", ())}:
            for price in {row.unit_price, *found.get("unit_price", ())}:
                yield replace(row, quantity=quantity, unit_price=price).amount - row.amount
