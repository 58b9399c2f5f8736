"""Whether an UPDATE or a DELETE is what the quoted words do to its row."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from control_layer.contracts._checks.judging.findings import (
    Fault,
    Finding,
    amount_faults,
    date_faults,
    wanted,
)
from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.reading.values import (
    is_a_size,
    mismatch,
    removes,
    replaces,
    results,
)
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._checks.words.services import name_kinds, name_subjects, stems
from control_layer.contracts._ops import Op, Row, money


def trace_change(
    evidence: Evidence, op: Op, history: Sequence[Row], quoted: list[Statement], added: Sequence[Op]
) -> Finding:
    """`history` holds the row as it stood before the document and after each earlier op.

    `added` has the services that the proposal adds by the same clause.
    """
    row, finding = history[-1], Finding()
    about = [it for it in evidence.around(quoted) if row.id in evidence.targets[it].rivals]
    if not about:
        meant = {id_: None for it in quoted for id_ in evidence.targets[it].rivals}
        wanted = f"; it speaks of {', '.join(list(meant)[:10])}" if meant else ""
        message = (
            f"the quote does not speak of {row.id} ({row.name}){wanted}. Name the row that it "
            "speaks of, or use UNRESOLVED if that is not listed"
        )
        if meant or (name_kinds(row.name) and any(it.subjects for it in quoted)):
            return Finding([(message, "target_id")])
        about = quoted
        finding.doubt = None if _price_points_at_it(op, history, evidence.rows) else message
    if op.op == "DELETE":
        chosen = [_deleted(evidence, op, row, about, any(_succeeds(it, row) for it in added))]
    else:
        chosen = [
            min(
                (_set(evidence, op, name, history, it) for it in about),
                key=lambda it: (not it.sources, len(it.faults)),
            )
            for name in _changed(op, row)
        ]
        if not chosen:
            finding.sources = [it for it in about if _restates(it, row)]
            if not finding.sources:
                finding.faults.append(
                    ("these are the row's present values; give the new ones", "fields")
                )
    for part in chosen:
        finding.faults += [fault for fault in part.faults if fault not in finding.faults]
        finding.sources += part.sources
        finding.restores |= part.restores
    for source in finding.sources:
        aim = evidence.targets[source]
        rivals = aim.rivals.get(row.id, ())
        counted = "quantity" in _changed(op, row) or (op.op == "DELETE" and source.amounts)
        if len(rivals) > 1 and not (aim.each or (aim.plural and not counted)):
            ids = ", ".join(it.id for it in rivals[:10])
            message = f"the quote fits {ids} alike; use UNRESOLVED with these as candidates"
            if len({it.unit_price for it in rivals}) < len(rivals):
                finding.faults.append((message, "target_id"))
            finding.doubt = message
    return finding


def _price_points_at_it(op: Op, history: Sequence[Row], rows: Sequence[Row]) -> bool:
    """For words that are not known: the price is near this row's alone, or is its former one."""
    price = op.fields.get("unit_price", 0)
    near = [it.id for it in rows if 2 * price < 3 * it.unit_price and 2 * it.unit_price < 3 * price]
    return near == [history[0].id] or any(it.unit_price == price for it in history[:-1])


def _changed(op: Op, row: Row) -> list[str]:
    return [
        name for name, value in op.fields.items() if name != "name" and value != getattr(row, name)
    ]


def _restates(statement: Statement, row: Row) -> bool:
    found = results(statement, row)
    return bool(found) and all(getattr(row, name) in found[name] for name in found)


def _goes_on(statement: Statement, row: Row) -> bool:
    """Whether the words plainly keep the row, or are of something other than its term."""
    more = statement.own_actions & {"up", "add", "discount"}
    amounts = [it for it in statement.amounts if not is_a_size(it, row.name)]
    priced = "set" in statement.own_actions and cues.PRICE.search(statement.text)
    return bool(results(statement, row) or amounts or more or priced or statement.is_aside)


def _may_end(statement: Statement, row: Row) -> bool:
    counts = results(statement, row).get("quantity", ())
    emptied = 0 in counts and not cues.UNCHANGED.search(statement.text)
    return emptied or removes(statement, row) or replaces(statement, row)


def _succeeds(new: Op, row: Row) -> bool:
    """Whether the new service is like enough to take the row's place."""
    name = new.fields["name"]
    return new.fields["billing"] == row.billing and name_subjects(name) == name_subjects(row.name)


def _deleted(
    evidence: Evidence, op: Op, row: Row, about: list[Statement], succeeded: bool
) -> Finding:
    ending = [it for it in about if _may_end(it, row)]
    if any("quantity" in results(it, row) and it not in ending for it in about):
        # In "One rack is given back. The charge for it ends", "it" is not the whole row.
        ending = [it for it in ending if not evidence.targets[it].borrowed]
    counted = any("quantity" in results(it, row) or "add" in it.actions for it in about)
    kept = any(_goes_on(it, row) for it in about)
    unnamed = all(evidence.targets[it].borrowed for it in about)
    if not (ending or (succeeded and not counted)) and (kept or unnamed):
        message = f"the quote does not end {row.id} as a whole; DELETE is only for that"
        return Finding([(message, "op")])
    options = (
        Finding(list(date_faults(evidence, op, it, row.name, row.billing, ending=True)), [it])
        for it in ending or about
    )
    return min(options, key=lambda it: len(it.faults))


def _set(
    evidence: Evidence, op: Op, name: str, history: Sequence[Row], statement: Statement
) -> Finding:
    row, value = history[-1], op.fields[name]
    if op.effective_date in evidence.timing.ends(statement, row) and any(
        value == getattr(it, name) for it in history[:-1]
    ):
        return Finding(sources=[statement], restores=True)
    faults = list(_wording(name, value, statement) if isinstance(value, str) else ())
    unfit = list(amount_faults(evidence, statement))
    if isinstance(value, Decimal):
        allowed = results(statement, row).get(name)
        if name == "unit_price" and not allowed and _is_waived(evidence, statement):
            allowed = {Decimal(0)}
        if not allowed:
            what = name.replace("_", " ")
            message = f"the quote does not change the {what} of {row.id}; leave this field out"
            return Finding([(f"{message}, or quote the words that change it", "fields", name)])
        # A correction must not name a value that is unfit to bill from.
        if not unfit and (money(value) if name == "unit_price" else value) not in allowed:
            faults.append((wanted(name, allowed, value), "fields", name))
    if name == "unit_price" and _is_of_more(statement, row):
        faults.append(
            ("this price is of only the added units; give an ADD for them", "fields", name)
        )
    if start := mismatch(statement, row):
        faults.append((f"the document starts from {start}; an amendment may be missing",))
    fewer = name == "quantity" and value < row.quantity
    faults += [*unfit, *date_faults(evidence, op, statement, row.name, row.billing, ending=fewer)]
    return Finding(faults, [statement])


def _is_waived(evidence: Evidence, statement: Statement) -> bool:
    """A service is "not charged for", and nothing beside it says that the service ends."""
    clause = evidence.of_clause(statement.sentence.clause)
    ends = any(it.actions - {"set"} or it.amounts for it in clause)
    return bool(cues.NOT_CHARGED.search(statement.text)) and not ends


def _is_of_more(statement: Statement, row: Row) -> bool:
    """More of a listed service, at a price of its own."""
    more = statement.own_actions == {"add"} and "quantity" in results(statement, row)
    return more and not (cues.ALL.search(statement.text) or statement.sentence.line)


def _wording(name: str, value: str, statement: Statement) -> Iterator[Fault]:
    line = statement.sentence.line
    if name == "billing":
        stated = cues.billing_of(statement.text) == value
    elif line:
        stated = any(skeleton(value) == skeleton(unit) for unit in line.units)
    else:
        stated = "единиц" in statement.text or "unit of" in statement.text
        stated = stated and stems(cues.fold(value)) <= stems(statement.text)
    if not stated:
        yield f"the quote does not change the {name}; leave this field out", "fields", name
