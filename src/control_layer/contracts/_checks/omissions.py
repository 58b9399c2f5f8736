"""What the document does to a service and no op accounts for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from control_layer.contracts._checks import cues
from control_layer.contracts._checks.changes import removes
from control_layer.contracts._checks.evidence import Evidence, Finding
from control_layer.contracts._checks.quotes import skeleton
from control_layer.contracts._checks.statements import Statement
from control_layer.contracts._checks.timing import ends
from control_layer.contracts._checks.values import on_one_basis, results
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._spec import Change

_ADVICE = "give its op, or UNRESOLVED with this quote if it is unclear"


class Omissions:
    def __init__(
        self,
        evidence: Evidence,
        proposal: Proposal,
        findings: Sequence[Finding],
        made: Sequence[Change],
    ) -> None:
        self._evidence = evidence
        self._restating = proposal.mode == "full_replace"
        self._ops: dict[Statement, list[Op]] = defaultdict(list)
        for op, finding in zip(proposal.ops, findings, strict=True):
            for source in dict.fromkeys(finding.sources):
                self._ops[source].append(op)
        self._states: dict[str, list[Row]] = {row.id: [row] for row in evidence.rows}
        self._deleted = {change.row.id for change in made if change.after is None}
        self._added = [
            change.row
            for change in made
            if change.after and change.source and change.source.op == "ADD"
        ]
        for change in made:
            if change.after and change.before:
                self._states.setdefault(change.row.id, []).append(change.after)
        rows = [*self._added, *(row for states in self._states.values() for row in states)]
        self._known_money = {it for row in rows for it in (row.unit_price, row.amount)}
        self._listed = {(skeleton(it.name), it.quantity, it.unit_price) for it in self._added}

    def __iter__(self) -> Iterator[str]:
        document = self._evidence.document
        for statement in self._evidence.statements:
            sentence, ops = statement.sentence, self._ops.get(statement, [])
            if sentence.is_total or document.is_inert(sentence):
                continue
            if any(op.op == "UNRESOLVED" for op in ops):
                continue
            if sentence.line:
                yield from self._of_line(statement, ops)
            elif ops or not (cues.CONDITION.search(sentence.text) or sentence.clause.cells):
                yield from self._of_prose(statement, ops)
        yield from self._of_restatement()

    def _of_line(self, statement: Statement, ops: list[Op]) -> Iterator[str]:
        line = statement.sentence.line
        assert line is not None
        added = {op.fields["billing"] for op in ops if op.op == "ADD"}
        if added:
            for billing in {kind for price, kind in line.prices.items() if price and kind} - added:
                yield f'the row {statement.shown} also has a "{billing}" charge; give an ADD for it'
            return
        name = skeleton(line.names[0])
        if (
            any(
                (name, count, price) in self._listed
                for count in line.quantities
                for price in line.prices
            )
            and not self._restating
        ):
            return
        rows = [row for group in self._evidence.targets[statement].groups for row in group]
        adding = self._restating or (not ops and "add" in statement.actions)
        if adding or not any(self._done(statement, row) for row in rows):
            yield f"no op accounts for the row {statement.shown} in full; {_ADVICE}"

    def _done(self, statement: Statement, row: Row) -> bool:
        if removes(statement, row):
            return row.id in self._deleted or row.billing == "one_time"
        return not self._missing(statement, row)

    def _missing(self, statement: Statement, row: Row) -> list[str]:
        """The fields that the statement changes and that the row never comes to have."""
        states = self._states[row.id]
        found = [results(statement, state) for state in states[:50]]
        return [
            name
            for name in found[0]
            if row.id not in self._deleted or len(states) > 1 or not self._ops.get(statement)
            if not any(
                getattr(later, name) in allowed.get(name, ())
                for at, allowed in enumerate(found)
                for later in states[at:]
            )
        ]

    def _of_prose(self, statement: Statement, ops: list[Op]) -> Iterator[str]:
        aim = self._evidence.targets[statement]
        if any(op.op == "ADD" for op in ops):
            yield from self._unused_prices(statement)
            return
        acts = bool(statement.actions) or any(it.kind == "money" for it in statement.amounts)
        weak = aim.borrowed or not (statement.subjects or statement.titles or statement.items)
        if not ops and (
            not acts or self._leads_to_ops(statement) or (weak and not self._priced(statement))
        ):
            return
        spoken = False
        for group in aim.groups:
            changed = [row for row in group if removes(statement, row) or results(statement, row)]
            undone = [row for row in changed if not self._done(statement, row)]
            spoken = spoken or bool(changed)
            every = aim.each or (
                aim.plural and not any(it.kind == "plain" for it in statement.amounts)
            )
            if (
                undone
                and (every or len(undone) == len(changed))
                and not self._replaced(statement, undone[0])
            ):
                what = " and ".join(self._missing(statement, undone[0])) or "term"
                ids = (", " if every else " or ").join(row.id for row in undone[:10])
                yield f"{statement.shown} changes the {what} of {ids}, and no op does; {_ADVICE}"
        updates = [op for op in ops if op.op == "UPDATE"]
        if (
            updates
            and (last := ends(statement))
            and not any(op.effective_date in last for op in updates)
        ):
            if not any(
                self._states[op.target_id or ""][-1] != self._states[op.target_id or ""][1:2][0]
                for op in updates
                if len(self._states[op.target_id or ""]) > 1
            ):
                yield f"{statement.shown} holds only for a time; give an UPDATE that restores the earlier value on {min(last)}"
        if not (ops or spoken) and self._changes_something(statement):
            yield f"{statement.shown} changes a service, and no op quotes it; {_ADVICE}"
        elif ops and "replace" in statement.actions:
            yield from self._unused_prices(statement)

    def _priced(self, statement: Statement) -> bool:
        """It gives an amount in so many words, though it names no service of a known kind."""
        relative = statement.actions & {"up", "down", "discount"}
        if cues.ALL_SERVICES.search(statement.text) and statement.actions == {"remove"}:
            return True
        topical = (
            cues.PRICE.search(statement.text)
            or cues.QUANTITY.search(statement.text)
            or cues.SERVICE.search(statement.text)
        )
        return any(
            it.kind == "money" or relative or (topical and statement.verbs)
            for it in statement.amounts
        ) or (
            bool(statement.verbs)
            and "remove" in statement.actions
            and bool(cues.OUT_OF_SPECIFICATION.search(statement.text))
        )

    def _replaced(self, statement: Statement, row: Row) -> bool:
        """The statement tells of a service that the proposal adds, and the row is only its like."""
        prices = {it.value for it in statement.amounts if it.kind == "money"}
        return (
            bool(prices)
            and prices <= {it.unit_price for it in self._added[:200]}
            and "add" not in statement.actions
            and bool(self._evidence.targets[statement].borrowed or self._restating)
        )

    def _leads_to_ops(self, statement: Statement) -> bool:
        if any(it.kind != "plain" or it.role for it in statement.amounts):
            return False
        return (
            statement.sentence.introduces
            and statement in self._evidence.followers
            and statement.text.endswith(":")
        )

    def _changes_something(self, statement: Statement) -> bool:
        prices = [it.value for it in on_one_basis(statement) if it.kind == "money"]
        named = statement.subjects or statement.titles or statement.items
        if prices:
            billed = cues.MONTHLY.search(statement.text) or cues.ONE_TIME.search(statement.text)
            fresh = "add" in statement.actions and not self._restating
            return bool(named or billed or cues.SERVICE.search(statement.text)) and (
                fresh or not self._known_money.issuperset(prices)
            )
        if self._restating or not self._evidence.rows:
            return False
        verbs = {kind for _, kind in statement.verbs} or statement.actions
        if statement.amounts and verbs & {"up", "down", "discount", "add"}:
            return bool(
                named
                or cues.PRICE.search(statement.text)
                or cues.SERVICE.search(statement.text)
                or cues.QUANTITY.search(statement.text)
            )
        clause = self._evidence.document.of_clause[statement.sentence.clause][:20]
        if (
            any(it in self._ops for s in clause for it in self._evidence.of_sentence[s])
            and not statement.amounts
        ):
            return False
        named = statement.subjects or statement.items or cues.SERVICE.search(statement.text)
        return bool(named and (verbs - {"set"} or (statement.amounts and statement.subjects)))

    def _unused_prices(self, statement: Statement) -> Iterator[str]:
        for figure in on_one_basis(statement):
            if (
                figure.kind == "money"
                and figure.role != "sum"
                and figure.value not in self._known_money
            ):
                yield f"no op has the price of {figure.value} in {statement.shown}; {_ADVICE}"

    def _of_restatement(self) -> Iterator[str]:
        document = self._evidence.document
        if self._restating or not (document.restatement and document.lines):
            return
        listed = {
            row.id
            for line in document.lines
            for row in self._evidence.targets[self._evidence.of_sentence[line][0]].rivals.values()
            for row in row
        }
        if any(
            it.billing == "monthly" and it.id not in listed | self._deleted
            for it in self._evidence.rows
        ):
            shown = self._evidence.of_sentence[document.restatement][0].shown
            yield f'{shown} restates the whole specification; use "full_replace", with one ADD for each row'
