"""Whether an UPDATE or a DELETE is what the quoted words do to its row."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from control_layer.contracts._checks.reading.evidence import Evidence, Finding
from control_layer.contracts._checks.reading.statements import Statement, is_aside
from control_layer.contracts._checks.reading.values import mismatch, results
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._checks.words.services import kinds, name_features, stems
from control_layer.contracts._ops import Op, Row, money, quantity_text


def trace_change(
    evidence: Evidence, op: Op, history: Sequence[Row], quoted: list[Statement], succeeded: bool
) -> Finding:
    """`history` holds the row as it stood before the document and after each earlier op.

    `succeeded` says that the proposal adds another service by the same clause.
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
        if meant or (kinds(name_features(row.name)) and any(it.subjects for it in quoted)):
            return Finding([(message, "target_id")])
        about = quoted
        finding.doubt = None if _only_its_price_is_near(op, row, evidence.rows) else message
    if op.op == "DELETE":
        chosen = [_deleted(evidence, op, row, about, succeeded)]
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


def _only_its_price_is_near(op: Op, row: Row, rows: Sequence[Row]) -> bool:
    """Where the words are not known, this points at a row: a new price is near the old."""
    price = op.fields.get("unit_price", 0)
    near = [it.id for it in rows if 2 * price < 3 * it.unit_price and 2 * it.unit_price < 3 * price]
    return near == [row.id]


def _changed(op: Op, row: Row) -> list[str]:
    return [
        name for name, value in op.fields.items() if name != "name" and value != getattr(row, name)
    ]


def _restates(statement: Statement, row: Row) -> bool:
    found = results(statement, row)
    return bool(found) and all(getattr(row, name) in found[name] for name in found)


def removes(statement: Statement, row: Row) -> bool:
    """Whether the statement ends the whole of the row."""
    counts = results(statement, row).get("quantity", set())
    if statement.sentence.line:
        partly = any(0 < count < row.quantity for count in counts)
        return statement.actions - {"up", "down"} == {"remove"} and not partly
    return 0 in counts or ("remove" in statement.actions and not counts)


def _replaces(statement: Statement, row: Row) -> bool:
    """A change of speed or size makes another service of it."""
    resized = any(it.unit and it.role == "to" for it in statement.amounts)
    return "replace" in statement.actions or (resized and "quantity" not in results(statement, row))


def _goes_on(statement: Statement, row: Row) -> bool:
    """Whether the words plainly keep the row, or are of something other than its term."""
    more = statement.own_actions & {"up", "add", "discount"}
    return bool(results(statement, row) or statement.amounts or more or is_aside(statement))


def _deleted(
    evidence: Evidence, op: Op, row: Row, about: list[Statement], succeeded: bool
) -> Finding:
    ending = [it for it in about if removes(it, row) or _replaces(it, row)]
    counted = any("quantity" in results(it, row) or "add" in it.actions for it in about)
    if not (ending or (succeeded and not counted)) and any(_goes_on(it, row) for it in about):
        message = f"the quote does not end {row.id} as a whole; DELETE is only for that"
        return Finding([(message, "op")])
    options = (
        Finding(list(evidence.check_date(op, it, row.name, row.billing, ending=True)), [it])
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
    unfit = list(evidence.check_amounts(statement))
    if isinstance(value, Decimal):
        allowed = results(statement, row).get(name)
        if not allowed:
            message = f"the quote does not change the {name} of {row.id}; leave this field out"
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
    faults += [*unfit, *evidence.check_date(op, statement, row.name, row.billing, ending=fewer)]
    return Finding(faults, [statement])


def _is_of_more(statement: Statement, row: Row) -> bool:
    """More of a listed service, at a price of its own."""
    more = statement.own_actions == {"add"} and "quantity" in results(statement, row)
    return more and not (cues.ALL.search(statement.text) or statement.sentence.line)


def wanted(name: str, allowed: set[Decimal], given: Decimal) -> str:
    write = quantity_text if name == "quantity" else lambda value: f"{money(value):f}"
    values = " or ".join(write(value) for value in sorted(allowed)[:4])
    return f"the quoted words give {values}, not {given:f}"


def _wording(name: str, value: str, statement: Statement) -> Iterator[tuple[str, ...]]:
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
