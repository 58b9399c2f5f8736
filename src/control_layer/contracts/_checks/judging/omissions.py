"""What the document does to a service and no op accounts for.

Verbs are endless and figures are not, so it is mostly the figures that are accounted for.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal

from control_layer.contracts._checks.judging.changes import removes
from control_layer.contracts._checks.reading.evidence import Evidence, Finding
from control_layer.contracts._checks.reading.statements import Statement, is_aside
from control_layer.contracts._checks.reading.targets import Aim
from control_layer.contracts._checks.reading.values import on_one_basis, results
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._ops import BILLINGS, Op, Proposal, Row, money
from control_layer.contracts._spec import Change, changed, total

_OF_SERVICES = cues.words(
    r"спецификац|перечень услуг|бланк заказа|specification|order form|schedule"
)
_ENDING = {"replace", "remove"}
_TEMPORARY = cues.words(r"временно|период|на срок|temporar|period|until")
_ADVICE = "give its op, or UNRESOLVED with this quote if it is unclear"


class Omissions:
    def __init__(
        self,
        evidence: Evidence,
        proposal: Proposal,
        findings: Sequence[Finding],
        made: Sequence[Change],
        confirmed: bool,
    ) -> None:
        """`confirmed` says that the document states the monthly total that the ops come to."""
        self._confirmed = confirmed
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
        self._known_money |= {
            abs(getattr(it.after, name) - getattr(it.before, name))
            for it in made
            if it.before and it.after
            for name in ("unit_price", "amount")
        }
        for billing in BILLINGS:
            before, after = (
                total(it, billing) for it in (evidence.rows, changed(evidence.rows, made))
            )
            self._known_money |= {before, after, abs(after - before), total(self._added, billing)}
        self._known_money |= {
            money(amount * (1 + rate / 100))
            for amount in self._known_money
            for rate in list(evidence.document.vat_rates)[:3]
        }
        self._last_set: dict[tuple[str | None, str], int] = {
            (op.target_id, name): statement.sentence.span[0]
            for statement in evidence.statements
            for op in self._ops.get(statement, ())
            if op.op == "UPDATE"
            for name in op.fields
        }
        self._added_money = {it for row in self._added for it in (row.unit_price, row.amount)}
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
            elif ops or not (is_aside(statement) or self._introduces(statement)):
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
        if row.id in self._deleted and len(states) == 1 and self._ops.get(statement):
            return []
        found = [results(statement, state) for state in states[:50]]
        missing = [
            name
            for name in found[0]
            if not any(
                getattr(later, name) in allowed.get(name, ())
                for at, allowed in enumerate(found)
                for later in states[at:]
            )
        ]
        # One figure that may be of either field is accounted for by one of them.
        shared = len(statement.amounts) < len(found[0]) and not statement.sentence.line
        shared = shared and not any(it.kind == "money" for it in statement.amounts)
        return [] if shared and len(missing) < len(found[0]) else missing

    def _of_prose(self, statement: Statement, ops: list[Op]) -> Iterator[str]:
        aim, shown = self._evidence.targets[statement], statement.shown
        if any(op.op == "ADD" for op in ops):
            if statement.own_actions & _ENDING and aim.rivals and not self._any_touched(aim):
                ids = " or ".join(list(aim.rivals)[:10])
                yield f"{shown} also ends {ids}, and no op does; {_ADVICE}"
        elif undone := list(self._undone(statement, ops)):
            yield from (f"{shown} changes the {what}, and no op does; {_ADVICE}" for what in undone)
            return
        elif not ops and self._changes_something(statement):
            yield f"{shown} changes a service, and no op quotes it; {_ADVICE}"
            return
        if ops:
            for price in sorted(_prices(statement) - self._known_money):
                yield f"no op has the price of {price} in {shown}; {_ADVICE}"
        for op in ops:
            if op.op == "UPDATE" and (last := self._unended(statement, op)):
                yield (
                    f"{shown} holds only for a time; give an UPDATE that restores "
                    f"the earlier value of {op.target_id} on {last}"
                )

    def _undone(self, statement: Statement, ops: list[Op]) -> Iterator[str]:
        """What the statement plainly makes of listed rows, and the proposal does not."""
        aim = self._evidence.targets[statement]
        every = aim.each or (aim.plural and not any(it.kind == "plain" for it in statement.amounts))
        for group in aim.groups:
            wanting = {row.id: self._wanting(statement, row, ops) for row in group}
            ids = [id_ for id_, what in wanting.items() if what]
            spoken = [row for row in group if removes(statement, row) or results(statement, row)]
            if ids and (every or len(ids) >= len(spoken)):
                yield f"{wanting[ids[0]]} of {(', ' if every else ' or ').join(ids[:10])}"

    def _wanting(self, statement: Statement, row: Row, ops: list[Op]) -> str:
        aim = self._evidence.targets[statement]
        if row.billing == "monthly" and self._is_in_the_total(statement):
            return ""
        if removes(statement, row):
            # Beside an op on the row, such words may only tell what follows from it.
            plain = (
                statement.amounts or not aim.borrowed or cues.OF_A_SERVICE.search(statement.text)
            )
            told = self._is_touched(row.id) and not (ops and row.id not in self._deleted)
            return "term" if plain and not told and row.billing == "monthly" else ""
        missing = [
            it for it in self._missing(statement, row) if not self._recites(statement, row, it)
        ]
        prices = _prices(statement)
        if prices and prices <= self._added_money and (aim.borrowed or self._restating):
            return ""
        directed = statement.own_actions - {"set"} or any(
            it.kind != "money" and (it.role in ("to", "by") or (ops and it.unit and it.value != 1))
            for it in statement.amounts
        )
        if not (directed or cues.QUANTITY.search(statement.text)):
            # A bare number beside the name may count anything.
            dated = any(it.role == "start" for it in statement.dates)
            bare = prices or self._is_touched(row.id) or not (aim.by_name or dated)
            missing = [name for name in missing if not (bare and name == "quantity")]
        return " and ".join(missing)

    def _is_in_the_total(self, statement: Statement) -> bool:
        """Had it changed anything more on the ops' dates, the stated total would differ."""
        if not self._confirmed:
            return False
        days = self._evidence.timing.starts(statement, "", "monthly", ending=False)
        return any(days & taken for taken in self._days.values())

    def _recites(self, statement: Statement, row: Row, name: str) -> bool:
        """What led up to a change is told before the change itself, and has no start of its own."""
        undated = not any(it.role == "start" for it in statement.dates)
        return undated and statement.sentence.span[0] < self._last_set.get((row.id, name), 0)

    def _unended(self, statement: Statement, op: Op) -> date | None:
        last = self._evidence.timing.ends(statement, self._states[op.target_id or ""][0])
        if not last or last & self._days[op.target_id]:
            return None
        # With no start, "by 1 May" or "until 1 May" may be a deadline or a last day.
        period = "unit_price" in op.fields or len(statement.dates) != 1
        return min(last) if period or _TEMPORARY.search(statement.text) else None

    def _is_touched(self, row_id: str) -> bool:
        return row_id in self._deleted or len(self._states[row_id]) > 1

    def _any_touched(self, aim: Aim) -> bool:
        return any(map(self._is_touched, aim.rivals))

    def _introduces(self, statement: Statement) -> bool:
        return statement.text.endswith(":") and statement in self._evidence.followers

    def _changes_something(self, statement: Statement) -> bool:
        """For a statement that gives no listed row a new value: a new service, or unknown words."""
        text, aim = statement.text, self._evidence.targets[statement]
        named = statement.subjects or statement.items or aim.by_name or cues.SERVICE.search(text)
        if prices := _prices(statement):
            billed = cues.MONTHLY.search(text) or cues.ONE_TIME.search(text)
            new = prices - self._known_money or (
                "add" in statement.own_actions
                and not prices <= self._added_money
                and not aim.groups
            )
            rows = [group[0] for group in aim.groups]
            recited = rows and all(self._recites(statement, it, "unit_price") for it in rows)
            return bool(new and (named or billed or statement.titles) and not recited)
        if self._restating or not self._evidence.rows or self._any_touched(aim):
            return False
        verbs = (statement.own_actions or statement.actions) - {"set"}
        if not self._ops and self._evidence.timing.has_a_start:
            # Something begins and no op says what, so any word of a row or of a repeal counts.
            cited = statement.sentence.references and "remove" in verbs
            if cited or aim.by_name or (aim.groups and statement.items):
                return True
        if statement.amounts:
            topical = statement.titles or cues.PRICE.search(text) or cues.QUANTITY.search(text)
            return bool(verbs and (named or topical))
        clause = self._evidence.of_clause(statement.sentence.clause)
        named = statement.subjects or statement.items or cues.OF_A_SERVICE.search(text)
        return bool(verbs and named and not any(it in self._ops for it in clause))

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


def _prices(statement: Statement) -> set[Decimal]:
    return {it.value for it in on_one_basis(statement) if it.kind == "money" and it.role != "sum"}
