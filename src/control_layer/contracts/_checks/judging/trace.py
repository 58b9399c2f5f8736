"""Each op against the words that it quotes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from control_layer.contracts._checks.judging.additions import trace_addition
from control_layer.contracts._checks.judging.changes import trace_change
from control_layer.contracts._checks.judging.findings import (
    Finding,
)
from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.layout import Clause
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._ops import Op, Proposal, Row

_NOT_FOUND = "this is not in the document; copy one unbroken passage exactly"
_INERT = (
    "these words order nothing now: they are an option, a condition, a former wording or an "
    "instruction to a model; leave the op out"
)


def trace(evidence: Evidence, proposal: Proposal) -> list[Finding]:
    """A finding for each op, at the place of its quote that suits it best."""
    history: dict[str, list[Row]] = defaultdict(list, {row.id: [row] for row in evidence.rows})
    claimed: dict[tuple[object, ...], int] = {}
    findings = []
    adding: dict[Clause, list[Op]] = defaultdict(list)
    for op in proposal.ops:
        if op.op == "ADD" and proposal.mode == "patch":
            for clause in {it.sentence.clause for it in next(evidence.quoted(op), ())}:
                adding[clause].append(op)
    for index, op in enumerate(proposal.ops):
        states = history[op.target_id or ""]
        best: Finding | None = None
        for quoted in evidence.quoted(op):
            finding = _at(evidence, op, quoted, states, proposal.mode == "patch", adding)
            if twins := [claimed[it] for it in _claims(op, finding) if it in claimed]:
                finding.faults.append(
                    (f"ops[{twins[0]}] already stands for these words; keep one",)
                )
            if best is None or len(finding.faults) < len(best.faults):
                best = finding
            if not best.faults:
                break
        best = best or Finding([(_NOT_FOUND, "source_quote")])
        claimed |= dict.fromkeys(_claims(op, best), index)
        findings.append(best)
        if op.op == "UPDATE" and states:
            fields = {name: value for name, value in op.fields.items() if name != "name"}
            states.append(replace(states[-1], **fields))
    return findings


def _at(
    evidence: Evidence,
    op: Op,
    quoted: list[Statement],
    states: list[Row],
    patch: bool,
    adding: dict[Clause, list[Op]],
) -> Finding:
    if op.op == "UNRESOLVED":
        return Finding(sources=[it for first in quoted for it in _with_details(evidence, first)])
    live = [it for it in quoted if not evidence.document.is_inert(it.sentence)]
    if not live:
        message = _INERT if quoted else "quote the whole sentence or row that makes the change"
        return Finding([(message, "source_quote")])
    if op.op == "ADD":
        return trace_addition(evidence, op, live, patch)
    added = [it for clause in {it.sentence.clause for it in live} for it in adding.get(clause, ())]
    return trace_change(evidence, op, states, live, added) if states else Finding()


def _with_details(evidence: Evidence, statement: Statement) -> Iterator[Statement]:
    yield statement
    for follower in evidence.following(statement):
        if follower.subjects - statement.subjects and not statement.text.endswith(":"):
            return
        yield follower


def _claims(op: Op, finding: Finding) -> list[tuple[object, ...]]:
    """One statement adds a service once, and changes each field of a row once."""
    if op.op == "ADD":
        what = op.fields["billing"], op.fields["unit_price"]
        return [
            (it, *what, None if it.sentence.line else skeleton(op.fields["name"]))
            for it in finding.sources[:1]
        ]
    if op.op != "UPDATE":
        return []
    return [
        (it, op.target_id, name)
        for it in finding.sources
        for name in op.fields
        if not finding.restores
    ]
