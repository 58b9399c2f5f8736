"""What is wrong with a reply's form. Only this goes back to a model.

So no message here names a value, a date or a row: the checker's mistake would become the answer.
"""

from collections.abc import Iterator, Sequence
from datetime import date

from control_layer import Problem
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._spec import name_key
from control_layer.contracts._text.quotes import locate_quote, skeleton

_YEARS = range(1990, 2101)
_MAX_PROBLEMS = 50
_NOT_THERE = "this is not in the document; copy one unbroken passage, letter for letter"
# No amount rests on these, so one that is misquoted is dropped and costs no retry.
_ONLY_SHOWN = ("number", "provider", "customer")


def check_form(proposal: Proposal, rows: Sequence[Row], text: str) -> list[Problem]:
    problems = [*check_structure(proposal, rows), *_repeats(proposal.ops, text)]
    for index, op in enumerate(proposal.ops):
        for key in ("source_quote", "date_quote"):
            if (quote := getattr(op, key)) and not locate_quote(quote, text):
                problems.append(Problem(_NOT_THERE, ("ops", index, key)))
    for path, quote in proposal.facts.quotes():
        if path[1] not in _ONLY_SHOWN and not locate_quote(quote, text):
            problems.append(Problem(_NOT_THERE, (*path, "source_quote")))
    return problems[:_MAX_PROBLEMS]


def check_structure(proposal: Proposal, rows_before: Sequence[Row]) -> list[Problem]:
    """Ids exist, ops do not conflict and values are sane. Even a person's approval needs these."""
    rows = {row.id: row for row in rows_before}
    problems = [*_mode(proposal, bool(rows)), *_conflicts(proposal.ops)]
    for index, op in enumerate(proposal.ops):
        for message, *path in (*_ids(op, rows), *_values(op)):
            problems.append(Problem(message, ("ops", index, *path)))
    return problems


def _mode(proposal: Proposal, has_rows: bool) -> Iterator[Problem]:
    if proposal.mode != "full_replace":
        return
    if has_rows and not any(op.op == "ADD" for op in proposal.ops):
        yield Problem(
            "full_replace needs one ADD for each row of the specification; "
            'use "patch" for a document that does not restate it',
            ("ops",),
        )
    for index, op in enumerate(proposal.ops):
        if op.op in ("UPDATE", "DELETE"):
            yield Problem(
                f'full_replace takes no {op.op}; give one ADD for each row, or use "patch"',
                ("ops", index, "op"),
            )


def _ids(op: Op, rows: dict[str, Row]) -> Iterator[tuple[str, ...]]:
    if any(candidate not in rows for candidate in op.candidates):
        yield "one of these ids is not in the specification; give only listed ids", "candidates"
    if op.target_id is None:
        return
    if (row := rows.get(op.target_id)) is None:
        yield (
            "this id is not in the specification; use a listed id, "
            "or UNRESOLVED if the service is not listed",
            "target_id",
        )
    elif name_key(op.fields.get("name", row.name)) != name_key(row.name):
        yield "an UPDATE never changes a name; leave this field out", "fields", "name"


def _values(op: Op) -> Iterator[tuple[str, ...]]:
    if op.fields.get("quantity", 1) <= 0:
        yield "a quantity is above zero; use DELETE to end a service", "fields", "quantity"
    if op.fields.get("unit_price", 0) < 0:
        yield "a price is not negative; give the price as it becomes", "fields", "unit_price"
    if op.effective_date is not None and op.effective_date.year not in _YEARS:
        yield "the year is too far from the present", "effective_date"


def _repeats(ops: Sequence[Op], text: str) -> Iterator[Problem]:
    """The same op on the same words, however much of them is quoted. A row may stand twice."""
    seen: dict[tuple[object, ...], dict[int, str]] = {}
    for index, op in enumerate(ops):
        quote = skeleton(op.source_quote)
        key = (op.op, op.target_id, op.effective_date, op.candidates, op.reason, *op.fields.items())
        alike = seen.setdefault(key, {})
        twins = [at for at, it in alike.items() if it.startswith(quote) or quote.startswith(it)]
        longest = max((op.source_quote, *(ops[at].source_quote for at in twins)), key=len)
        if twins and not locate_quote(longest, text, len(twins)):
            yield Problem(f"this repeats ops[{twins[0]}]; give each op once", ("ops", index))
        else:
            alike[index] = quote


def _conflicts(ops: Sequence[Op]) -> Iterator[Problem]:
    # The latest op on each field of each row; a DELETE counts as a field of its own.
    latest: dict[str, dict[str, tuple[int, date]]] = {}
    for index, op in enumerate(ops):
        if op.target_id is not None and op.effective_date is not None:
            earlier = latest.setdefault(op.target_id, {})
            if message := _conflict(op, op.effective_date, earlier):
                yield Problem(message, ("ops", index))
            touched = op.fields.keys() - {"name"} if op.op == "UPDATE" else {"DELETE"}
            earlier.update(dict.fromkeys(sorted(touched), (index, op.effective_date)))


def _conflict(op: Op, day: date, earlier: dict[str, tuple[int, date]]) -> str | None:
    for field, (index, then) in earlier.items():
        if field == "DELETE":
            return f"ops[{index}] has already deleted that row; keep one of the two"
        if then > day:
            return f"ops[{index}] changes that row later; put a row's ops in order of date"
        if then == day and (op.op == "DELETE" or field in op.fields):
            return f"ops[{index}] sets the {field} of that row on the same date; keep one op"
    return None
