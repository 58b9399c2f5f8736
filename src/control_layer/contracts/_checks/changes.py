"""Whether an UPDATE or a DELETE is what the quoted words do to its row."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from control_layer.contracts._checks import cues
from control_layer.contracts._checks.evidence import Evidence, Finding
from control_layer.contracts._checks.quotes import skeleton
from control_layer.contracts._checks.services import stems
from control_layer.contracts._checks.statements import Statement
from control_layer.contracts._checks.timing import ends
from control_layer.contracts._checks.values import mismatch, results
from control_layer.contracts._ops import Op, Row, money, quantity_text


def trace_change(
    evidence: Evidence, op: Op, history: Sequence[Row], quoted: list[Statement]
) -> Finding:
    """`history` holds the row as it stood before the document and after each earlier op."""
    row, finding = history[-1], Finding()
    near = dict.fromkeys(it for first in quoted for it in (first, *evidence.following(first)))
    about = [it for it in near if row.id in evidence.targets[it].rivals]
    if not about:
        meant = {id_: None for it in quoted for id_ in evidence.targets[it].rivals}
        wanted = f"; it speaks of {', '.join(list(meant)[:10])}" if meant else ""
        message = (
            f"the quote does not speak of {row.id} ({row.name}){wanted}. Name the row that it "
            "speaks of, or use UNRESOLVED if that is not listed"
        )
        if meant or any(it.subjects for it in quoted):
            return Finding([(message, "target_id")])
        about, finding.doubt = quoted, message
    if op.op == "DELETE":
        options = [_deleted(evidence, op, row, it) for it in about]
        chosen = [min(options, key=lambda it: (not it.sources, len(it.faults)))]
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


def _deleted(evidence: Evidence, op: Op, row: Row, statement: Statement) -> Finding:
    if removes(statement, row) or _replaces(statement, row):
        return Finding(list(evidence.check_date(op, statement, row.name, row.billing)), [statement])
    return Finding([(f"the quote does not end {row.id} as a whole; DELETE is only for that", "op")])


def _set(
    evidence: Evidence, op: Op, name: str, history: Sequence[Row], statement: Statement
) -> Finding:
    row, value = history[-1], op.fields[name]
    if op.effective_date in ends(statement) and any(
        value == getattr(it, name) for it in history[:-1]
    ):
        return Finding(sources=[statement])
    faults = list(_wording(name, value, statement) if isinstance(value, str) else ())
    if isinstance(value, Decimal):
        allowed = results(statement, row).get(name)
        if not allowed:
            message = f"the quote does not change the {name} of {row.id}; leave this field out"
            return Finding([(f"{message}, or quote the words that change it", "fields", name)])
        if (money(value) if name == "unit_price" else value) not in allowed:
            faults.append((wanted(name, allowed, value), "fields", name))
    if name == "unit_price" and _is_of_more(statement, row):
        faults.append(
            ("this price is of only the added units; give an ADD for them", "fields", name)
        )
    if start := mismatch(statement, row):
        faults.append((f"the document starts from {start}; an amendment may be missing",))
    faults += [
        *evidence.check_amounts(statement),
        *evidence.check_date(op, statement, row.name, row.billing),
    ]
    return Finding(faults, [statement])


def _is_of_more(statement: Statement, row: Row) -> bool:
    """More of a listed service, at a price of its own."""
    verbs = {kind for _, kind in statement.verbs}
    more = verbs == {"add"} and "quantity" in results(statement, row)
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
