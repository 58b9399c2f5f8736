"""What any proposal must satisfy, whoever wrote it and whatever the document says."""

from collections.abc import Iterator, Sequence
from datetime import date

from control_layer import Problem
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._spec import name_key

YEARS = range(1990, 2101)


def check_structure(proposal: Proposal, rows_before: Sequence[Row]) -> list[Problem]:
    """Ids exist, ops do not conflict and values are sane. Even a person's approval needs these."""
    rows = {row.id: row for row in rows_before}
    problems = [*_mode(proposal), *_conflicts(proposal.ops)]
    for index, op in enumerate(proposal.ops):
        for message, *path in (*_ids(op, rows), *_values(op)):
            problems.append(Problem(message, ("ops", index, *path)))
    return problems


def _mode(proposal: Proposal) -> Iterator[Problem]:
    if proposal.mode != "full_replace":
        return
    if not any(op.op == "ADD" for op in proposal.ops):
        yield Problem(
            "full_replace needs one ADD for each row of the specification; "
            'a document that changes nothing is "patch" with no ops',
            ("ops",),
        )
    for index, op in enumerate(proposal.ops):
        if op.op in ("UPDATE", "DELETE"):
            yield Problem(
                f'full_replace takes no {op.op}: give one ADD for each row, or use "patch"',
                ("ops", index, "op"),
            )


def _ids(op: Op, rows: dict[str, Row]) -> Iterator[tuple[str, ...]]:
    for candidate in op.candidates:
        if candidate not in rows:
            yield f"{candidate!r} is not a listed id; leave it out", "candidates"
    if op.target_id is None:
        return
    if (row := rows.get(op.target_id)) is None:
        yield (
            f"{op.target_id!r} is not in the specification; use a listed id, "
            "or UNRESOLVED if the service is not listed",
            "target_id",
        )
    elif name_key(op.fields.get("name", row.name)) != name_key(row.name):
        yield "an UPDATE never changes a name; leave this field out", "fields", "name"


def _values(op: Op) -> Iterator[tuple[str, ...]]:
    if op.fields.get("quantity", 1) <= 0:
        yield "a quantity is above zero; to end a service, use DELETE", "fields", "quantity"
    if op.fields.get("unit_price", 0) < 0:
        yield "a price is not negative; give the price as it becomes", "fields", "unit_price"
    if op.effective_date is not None and op.effective_date.year not in YEARS:
        yield f"the year is outside {YEARS[0]} to {YEARS[-1]}", "effective_date"


def _conflicts(ops: Sequence[Op]) -> Iterator[Problem]:
    seen: dict[tuple[object, ...], int] = {}
    # The latest op on each field of each row; a DELETE counts as a field of its own.
    latest: dict[str, dict[str, tuple[int, date]]] = {}
    for index, op in enumerate(ops):
        quote = skeleton(op.source_quote)
        key = (op.op, op.target_id, op.effective_date, op.candidates, op.reason, quote)
        if (first := seen.setdefault((*key, *op.fields.items()), index)) != index:
            yield Problem(f"this repeats ops[{first}]; give each op once", ("ops", index))
        elif op.target_id is not None and op.effective_date is not None:
            earlier = latest.setdefault(op.target_id, {})
            if message := _conflict(op, op.effective_date, earlier):
                yield Problem(message, ("ops", index))
            touched = op.fields.keys() - {"name"} if op.op == "UPDATE" else {"DELETE"}
            earlier.update(dict.fromkeys(sorted(touched), (index, op.effective_date)))


def _conflict(op: Op, day: date, earlier: dict[str, tuple[int, date]]) -> str | None:
    for field, (index, then) in earlier.items():
        if field == "DELETE":
            return f"ops[{index}] has already deleted {op.target_id}; keep one of the two"
        if then > day:
            return f"ops[{index}] changes {op.target_id} later; put a row's ops in order of date"
        if then == day and (op.op == "DELETE" or field in op.fields):
            return f"ops[{index}] sets the {field} of {op.target_id} on the same date; keep one op"
    return None
