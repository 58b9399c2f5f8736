"""What a proposal's ops do to the specification, indexed for the search for omissions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from control_layer.contracts._checks.judging.findings import Finding
from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._ops import BILLINGS, Op, Proposal, Row, money
from control_layer.contracts._spec import Change, changed, total


class Effects:
    def __init__(
        self,
        evidence: Evidence,
        proposal: Proposal,
        findings: Sequence[Finding],
        made: Sequence[Change],
    ) -> None:
        self.restating = proposal.mode == "full_replace"
        self.ops: dict[Statement, list[Op]] = defaultdict(list)
        self.last_set: dict[tuple[str | None, str], int] = defaultdict(int)
        """For a row's field, where in the document it is last given a value."""
        for op, finding in zip(proposal.ops, findings, strict=True):
            for source in dict.fromkeys(finding.sources):
                self.ops[source].append(op)
                for key in ((op.target_id, name) for name in op.fields):
                    self.last_set[key] = max(self.last_set[key], source.sentence.span[0])
        self.states = {row.id: [row] for row in evidence.rows}
        self.days: dict[str | None, set[date]] = defaultdict(set)
        for change in made:
            self.days[change.row.id].add(change.effective_date)
            if change.after and change.before:
                self.states.setdefault(change.row.id, []).append(change.after)
        self.touched = {it.row.id for it in made if it.before}
        self.deleted = {it.row.id for it in made if it.after is None}
        added = [it.row for it in made if it.after and it.source and it.source.op == "ADD"]
        self.listed = {(skeleton(it.name), it.quantity, it.unit_price) for it in added}
        self.added_money = money_of(added)
        steps = [(it.before, it.after) for it in made if it.before and it.after]
        self.percents = {
            round(abs(new.unit_price / old.unit_price - 1) * 100, 1)
            for old, new in steps
            if old.unit_price
        }
        known = money_of(row for it in made for row in (it.before, it.after) if row)
        for old, new in steps:
            known |= {abs(new.unit_price - old.unit_price), abs(new.amount - old.amount)}
        before, after = (
            total(it, "monthly") for it in (evidence.rows, changed(evidence.rows, made))
        )
        known |= {before, after, abs(after - before), *(total(added, it) for it in BILLINGS)}
        rates = list(evidence.document.vat_rates)[:3]
        self.known_money = known | {money(it * (1 + rate / 100)) for it in known for rate in rates}
        """The sums that a document may name in telling of these very ops."""


def money_of(rows: Iterable[Row]) -> set[Decimal]:
    return {it for row in rows for it in (row.unit_price, row.amount)}
