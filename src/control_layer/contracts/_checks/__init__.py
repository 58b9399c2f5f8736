"""Checks of a proposal against its document. Pure functions, with no I/O.

Imports point one way: `judging` uses `reading`, which uses `words`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date as Date
from decimal import localcontext

from control_layer import Problem
from control_layer.contracts._checks.judging.effects import Effects
from control_layer.contracts._checks.judging.findings import Finding
from control_layer.contracts._checks.judging.omissions import Omissions
from control_layer.contracts._checks.judging.questions import undecided_amounts
from control_layer.contracts._checks.judging.structure import check_structure
from control_layer.contracts._checks.judging.totals import reconcile
from control_layer.contracts._checks.judging.trace import trace
from control_layer.contracts._checks.reading.document import read_document
from control_layer.contracts._checks.reading.evidence import Evidence, read_evidence
from control_layer.contracts._checks.reading.sentences import Sentence
from control_layer.contracts._checks.reading.terms import stated_terms
from control_layer.contracts._checks.words.quotes import locate_quote
from control_layer.contracts._ops import EXACT, Proposal, Row
from control_layer.contracts._spec import Terms, changes, name_key

__all__ = ["check_proposal", "check_structure", "locate_quote", "review_reasons", "stated_terms"]

MAX_PROBLEMS = 50


def check_proposal(
    proposal: Proposal, rows_before: Sequence[Row], terms: Terms, document_text: str, date: Date
) -> list[Problem]:
    """What is wrong, worded as corrections. `date` stands in for a day of signing."""
    with localcontext(EXACT):
        evidence = read_evidence(document_text, date, tuple(rows_before), terms.vat_basis)
        findings = trace(evidence, proposal)
        problems = check_structure(proposal, rows_before)
        whole = [] if problems else list(_of_the_whole(evidence, proposal, findings))
    for index, finding in enumerate(findings):
        problems += [Problem(message, ("ops", index, *path)) for message, *path in finding.faults]
    return list(dict.fromkeys(problems + whole))[:MAX_PROBLEMS]


def _of_the_whole(
    evidence: Evidence, proposal: Proposal, findings: Sequence[Finding]
) -> Iterator[Problem]:
    made = changes(evidence.rows, proposal)
    sources = {id(op): it.sources for op, it in zip(proposal.ops, findings, strict=True)}
    listed: dict[Sentence, list[Row]] = defaultdict(list)
    for change in made:
        for source in sources.get(id(change.source), [])[:1]:
            listed[source.sentence].append(change.row)
    undecided = undecided_amounts(evidence, proposal, findings)
    totals = reconcile(evidence.document, evidence.rows, made, listed, undecided or ())
    # The monthly total says nothing of a one-time row.
    settled = {row.id for row in evidence.rows if totals.confirmed and row.billing == "monthly"}
    for index, (op, finding) in enumerate(zip(proposal.ops, findings, strict=True)):
        if finding.doubt and op.target_id not in settled:
            yield Problem(finding.doubt, ("ops", index, "target_id"))
    dropped = [it.row.id for it in made if it.source is None]
    if (
        dropped
        and not evidence.document.restatement
        and not (totals.confirmed and _says_all(evidence))
    ):
        yield Problem(
            f"the document does not restate the whole specification, and full_replace would "
            f'delete {", ".join(dropped[:10])}; use "patch"',
            ("mode",),
        )
    messages = list(Omissions(evidence, Effects(evidence, proposal, findings, made), totals.final))
    if undecided is not None:
        messages += totals.faults
    yield from (Problem(message, ("ops",)) for message in messages)


def _says_all(evidence: Evidence) -> bool:
    """A table of additions has a total too."""
    return not any("add" in it.actions for it in evidence.statements if it.sentence.line)


def review_reasons(
    proposal: Proposal, rows_before: Sequence[Row], terms: Terms, document_text: str
) -> list[str]:
    """Why a person should see a restatement that may well be read rightly."""
    if proposal.mode != "full_replace" or check_structure(proposal, rows_before):
        return []
    reasons = []
    added = [op.fields for op in proposal.ops if op.op == "ADD"]
    # On a first document no id hangs on a name, and one service may be billed in both ways.
    counts = Counter((name_key(it["name"]), "" if rows_before else it["billing"]) for it in added)
    if any(count > 1 for count in counts.values()):
        reasons.append("The restated specification has duplicate names.")
    made = changes(rows_before, proposal)
    dropped = sum(change.after is None for change in made)
    if dropped * 2 > len(rows_before):
        with localcontext(EXACT):
            document = read_document(document_text, None, terms.vat_basis)
            totals = reconcile(document, rows_before, made, {})
        if not totals.confirmed:
            reasons.append(
                f"The restatement drops {dropped} of {len(rows_before)} rows, and the document "
                "states no total that confirms it."
            )
    return reasons
