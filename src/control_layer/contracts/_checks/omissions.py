"""What the document does to a service and no op accounts for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from control_layer.contracts._checks import cues
from control_layer.contracts._checks.changes import removes
from control_layer.contracts._checks.evidence import Evidence, Finding
from control_layer.contracts._checks.layout import Clause
from control_layer.contracts._checks.quotes import skeleton
from control_layer.contracts._checks.statements import Statement
from control_layer.contracts._checks.timing import ends
from control_layer.contracts._checks.values import on_one_basis, results
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._spec import Change

_OF_SERVICES = cues.words(
    r"спецификац|перечень услуг|бланк заказа|specification|order form|schedule"
)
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
        self._days: dict[str | None, set[date]] = defaultdict(set)
        for change in made:
            self._days[change.row.id].add(change.effective_date)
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
            elif ops or not _is_aside(statement):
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
            ending = {kind for _, kind in statement.verbs} & {"replace", "remove"}
            if ending and aim.rivals and not any(map(self._is_touched, aim.rivals)):
                ids = " or ".join(list(aim.rivals)[:10])
                yield f"{statement.shown} also ends {ids}, and no op does; {_ADVICE}"
            return
        if not ops and not self._is_operative(statement):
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
        if last := ends(statement):
            for op in ops:
                if op.op == "UPDATE" and last.isdisjoint(self._days[op.target_id]):
                    yield (
                        f"{statement.shown} holds only for a time; give an UPDATE that restores "
                        f"the earlier value of {op.target_id} on {min(last)}"
                    )
        if not (ops or spoken) and self._changes_something(statement):
            yield f"{statement.shown} changes a service, and no op quotes it; {_ADVICE}"
        elif ops and "replace" in statement.actions:
            yield from self._unused_prices(statement)

    def _is_touched(self, row_id: str) -> bool:
        return row_id in self._deleted or len(self._states[row_id]) > 1

    def _is_operative(self, statement: Statement) -> bool:
        """Whether it orders something, rather than describes or leads into a list."""
        aim, text = self._evidence.targets[statement], statement.text
        dated = any(it.role == "start" for it in statement.dates)
        priced = any(it.kind == "money" for it in statement.amounts)
        if not (statement.actions or priced or dated) or self._introduces(statement):
            return False
        named = statement.subjects or statement.titles or statement.items or aim.by_name
        if named or priced or cues.ALL_SERVICES.search(text):
            return True
        if statement.amounts:
            topical = any(it.search(text) for it in (cues.PRICE, cues.QUANTITY, cues.SERVICE))
            relative = statement.actions & {"up", "down", "discount"}
            return bool(relative or ((topical or aim.groups) and (statement.verbs or dated)))
        return any(kind == "remove" for _, kind in statement.verbs) and bool(
            cues.OF_A_SERVICE.search(text)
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

    def _introduces(self, statement: Statement) -> bool:
        if any(it.kind != "plain" or it.role for it in statement.amounts):
            return False
        return (
            statement.sentence.introduces
            and statement in self._evidence.followers
            and statement.text.endswith(":")
        )

    def _changes_something(self, statement: Statement) -> bool:
        """For a statement that gives no listed row a value: a new service, or an unknown one."""
        text = statement.text
        named = bool(statement.subjects or statement.items or cues.SERVICE.search(text))
        if prices := [it.value for it in on_one_basis(statement) if it.kind == "money"]:
            billed = cues.MONTHLY.search(text) or cues.ONE_TIME.search(text)
            repeats = self._known_money.issuperset(prices) and (
                self._restating or not statement.verbs
            )
            return bool(named or billed or statement.titles) and not repeats
        if self._restating or not self._evidence.rows:
            return False
        verbs = {kind for _, kind in statement.verbs} or statement.actions
        if statement.amounts:
            if verbs & {"up", "down", "discount", "add"}:
                return named or bool(
                    statement.titles or cues.PRICE.search(text) or cues.QUANTITY.search(text)
                )
            if statement.subjects:
                return True
        elif self._has_ops(statement.sentence.clause):
            return False
        return bool(verbs - {"set"} and (named or cues.OF_A_SERVICE.search(text)))

    def _has_ops(self, clause: Clause) -> bool:
        sentences = self._evidence.document.of_clause[clause][:20]
        return any(it in self._ops for s in sentences for it in self._evidence.of_sentence[s])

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
        if self._restating or document.restatement is None:
            return
        shown = self._evidence.of_sentence[document.restatement][0].shown
        if not document.lines:
            if (
                not self._ops
                and self._evidence.rows
                and _OF_SERVICES.search(document.restatement.text)
            ):
                yield (
                    f"{shown} restates the specification, and no table of it is here; use "
                    "UNRESOLVED"
                )
            return
        statements = (self._evidence.of_sentence[line][0] for line in document.lines)
        listed = {id_ for it in statements for id_ in self._evidence.targets[it].rivals}
        listed |= self._deleted
        if any(it.billing == "monthly" and it.id not in listed for it in self._evidence.rows):
            yield (
                f'{shown} restates the whole specification; use "full_replace", with one '
                "ADD for each row"
            )


def _is_aside(statement: Statement) -> bool:
    """It sets a penalty, a condition or a level of service."""
    sentence = statement.sentence
    priced = any(it.kind == "money" for it in statement.amounts)
    if sentence.clause.cells and not (priced and statement.subjects):
        return True
    unbilled = cues.NOT_BILLED.search(statement.text) and not (priced and statement.subjects)
    return bool(unbilled or cues.CONDITION.search(sentence.text))
