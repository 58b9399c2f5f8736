"""What the document does to a service and no op accounts for.

Verbs are endless and figures are not, so it is mostly the figures that are accounted for.
"""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from control_layer.contracts._checks.judging.effects import Effects, money_of
from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.reading.values import removes, replaces, results
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._ops import Op, Row

_OF_SERVICES = cues.words(
    r"спецификац|перечень услуг|бланк заказа|specification|order form|schedule"
)
_TEMPORARY = cues.words(r"временно|период|на срок|temporar|period|until")
_ADVICE = "give its op, or UNRESOLVED with this quote if it is unclear"


class Omissions:
    def __init__(self, evidence: Evidence, effects: Effects, confirmed: bool) -> None:
        """`confirmed` says that the document states the monthly total that the ops come to."""
        self._evidence = evidence
        self._effects = effects
        self._confirmed = confirmed

    def __iter__(self) -> Iterator[str]:
        document = self._evidence.document
        for statement in self._evidence.statements:
            sentence, ops = statement.sentence, self._effects.ops.get(statement, [])
            if sentence.is_total or document.is_inert(sentence):
                continue
            if any(op.op == "UNRESOLVED" for op in ops):
                continue
            if sentence.line:
                yield from self._of_line(statement, ops)
            elif ops or not (statement.is_aside or self._introduces(statement)):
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
        listed = {(name, count, price) for count in line.quantities for price in line.prices}
        if listed & self._effects.listed and not self._effects.restating:
            return
        rows = [row for group in self._evidence.targets[statement].groups for row in group]
        adding = self._effects.restating or (not ops and "add" in statement.actions)
        if adding or not any(self._done(statement, row) for row in rows):
            yield f"no op accounts for the row {statement.shown} in full; {_ADVICE}"

    def _done(self, statement: Statement, row: Row) -> bool:
        if removes(statement, row):
            return row.id in self._effects.deleted or row.billing == "one_time"
        return not self._missing(statement, row)

    def _missing(self, statement: Statement, row: Row) -> list[str]:
        """The fields that the statement changes and that the row never comes to have."""
        states = self._effects.states[row.id]
        if (
            row.id in self._effects.deleted
            and len(states) == 1
            and self._effects.ops.get(statement)
        ):
            return []
        found = [results(statement, state) for state in states[:50]]
        if statement.own_actions - {"set"}:
            # Of the readings of "raised to 70, then back to 60", the present value is no change.
            found = [
                {name: values - {getattr(states[0], name)} or values for name, values in it.items()}
                for it in found
            ]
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
        shared = shared and not statement.prices
        return [] if shared and len(missing) < len(found[0]) else missing

    def _of_prose(self, statement: Statement, ops: list[Op]) -> Iterator[str]:
        aim, shown = self._evidence.targets[statement], statement.shown
        if any(op.op == "ADD" for op in ops):
            resized = any(replaces(statement, group[0]) for group in aim.groups)
            ends = statement.own_actions & {
                "replace",
                "remove",
                *(("up", "down") if resized else ()),
            }
            if ends and aim.rivals and self._effects.touched.isdisjoint(aim.rivals):
                ids = " or ".join(list(aim.rivals)[:10])
                yield f"{shown} also ends {ids}, and no op does; {_ADVICE}"
        elif undone := list(self._undone(statement, ops)):
            yield from (f"{shown} changes the {what}, and no op does; {_ADVICE}" for what in undone)
            return
        elif not ops and self._changes_something(statement):
            yield f"{shown} changes a service, and no op quotes it; {_ADVICE}"
            return
        if ops:
            for price in sorted(self._unknown_prices(statement)):
                yield f"no op has the price of {price} in {shown}; {_ADVICE}"
        for op in ops:
            if op.op == "UPDATE" and (last := self._unended(statement, op)):
                yield (
                    f"{shown} holds only for a time; give an UPDATE that restores "
                    f"the earlier value of {op.target_id} on {last}"
                )

    def _unknown_prices(self, statement: Statement) -> set[Decimal]:
        """Those that are neither the ops' doing nor those of a row that the words speak of."""
        rows = (self._effects.states[it][0] for it in self._evidence.targets[statement].rivals)
        return _prices(statement) - self._effects.known_money - money_of(rows)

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
        # Words that end one row by an unknown verb end the others that they name.
        alike = any(op.op == "DELETE" for op in ops) and not (statement.verbs or statement.amounts)
        if removes(statement, row) or alike:
            # Beside an op on the row, such words may only tell what follows from it.
            plain = (
                statement.amounts or not aim.borrowed or cues.OF_A_SERVICE.search(statement.text)
            )
            told = row.id in self._effects.touched and not (
                ops and row.id not in self._effects.deleted
            )
            return "term" if plain and not told and row.billing == "monthly" else ""
        missing = [
            it for it in self._missing(statement, row) if not self._recites(statement, row, it)
        ]
        prices = _prices(statement)
        if (
            prices
            and prices <= self._effects.added_money
            and (aim.borrowed or self._effects.restating)
        ):
            return ""
        directed = statement.own_actions - {"set"} or any(
            it.kind != "money" and (it.role in ("to", "by") or (ops and it.unit and it.value != 1))
            for it in statement.amounts
        )
        if not (directed or cues.QUANTITY.search(statement.text)):
            # A bare number beside the name may count anything.
            told = row.id in self._effects.touched and not cues.PROVIDES.search(statement.text)
            bare = prices or told or not (aim.by_name or statement.has_a_start)
            missing = [name for name in missing if not (bare and name == "quantity")]
        return " and ".join(missing).replace("_", " ")

    def _is_in_the_total(self, statement: Statement) -> bool:
        """Had it changed anything more on the ops' dates, the stated total would differ."""
        if not self._confirmed:
            return False
        days = self._evidence.timing.starts(statement, "", "monthly", ending=False)
        return any(days & taken for taken in self._effects.days.values())

    def _recites(self, statement: Statement, row: Row, name: str) -> bool:
        """What led up to a change is told before the change itself, and has no start of its own."""
        earlier = statement.sentence.span[0] < self._effects.last_set.get((row.id, name), 0)
        return earlier and not statement.has_a_start

    def _unended(self, statement: Statement, op: Op) -> date | None:
        last = self._evidence.timing.ends(statement, self._effects.states[op.target_id or ""][0])
        last = {day for day in last if op.effective_date and day > op.effective_date}
        if not last or last & self._effects.days[op.target_id]:
            return None
        # With no start, "by 1 May" or "until 1 May" may be a deadline or a last day.
        period = "unit_price" in op.fields or len(statement.dates) != 1
        return min(last) if period or _TEMPORARY.search(statement.text) else None

    def _introduces(self, statement: Statement) -> bool:
        return statement.text.endswith(":") and statement in self._evidence.followers

    def _changes_something(self, statement: Statement) -> bool:
        """For a statement that gives no listed row a new value: a new service, or unknown words."""
        text, aim = statement.text, self._evidence.targets[statement]
        named = statement.subjects or statement.items or aim.by_name or cues.SERVICE.search(text)
        if prices := _prices(statement):
            billed = cues.MONTHLY.search(text) or cues.ONE_TIME.search(text)
            new = self._unknown_prices(statement) or (
                "add" in statement.own_actions
                and not prices <= self._effects.added_money
                and not aim.groups
            )
            rows = [group[0] for group in aim.groups]
            recited = rows and all(self._recites(statement, it, "unit_price") for it in rows)
            return bool(new and (named or billed or statement.titles) and not recited)
        if (
            self._effects.restating
            or not self._evidence.rows
            or self._effects.touched & aim.rivals.keys()
        ):
            return False
        verbs = (statement.own_actions or statement.actions) - {"set"}
        if aim.by_name and any(it.role in ("start", "end", "bare") for it in statement.dates):
            return not any(results(statement, group[0]) for group in aim.groups)
        if not self._effects.ops and self._evidence.timing.has_a_start:
            # Something begins and no op says what, so any word of a row or of a repeal counts.
            cited = statement.sentence.references and "remove" in verbs
            if cited or aim.by_name or (aim.groups and statement.items):
                return True
        if statement.amounts:
            percents = [it.value for it in statement.amounts if it.kind == "percent"]
            if len(percents) == len(statement.amounts) and {*percents} <= self._effects.percents:
                return bool(verbs and named)  # It may only say how much an op's change comes to.
            topical = statement.titles or cues.PRICE.search(text) or cues.QUANTITY.search(text)
            return bool(verbs and (named or topical))
        clause = self._evidence.of_clause(statement.sentence.clause)
        named = statement.subjects or statement.items or cues.OF_A_SERVICE.search(text)
        return bool(verbs and named and not any(it in self._effects.ops for it in clause))

    def _of_restatement(self) -> Iterator[str]:
        document = self._evidence.document
        if self._effects.restating or document.restatement is None:
            return
        shown = self._evidence.of_sentence[document.restatement][0].shown
        if not document.lines:
            if (
                not self._effects.ops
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
        listed |= self._effects.deleted
        if any(it.billing == "monthly" and it.id not in listed for it in self._evidence.rows):
            yield (
                f'{shown} restates the whole specification; use "full_replace", with one '
                "ADD for each row"
            )


def _prices(statement: Statement) -> set[Decimal]:
    return {it.value for it in statement.prices if it.role != "sum"}
