"""Scoring a proposal by its ops, and chains of documents as golden cases."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from control_layer._core.values import load_json
from control_layer._jobs.text_files import InputFileError, read_text
from control_layer.contracts._ops import Op, Proposal, Row
from control_layer.contracts._spec import name_key, spec_text
from control_layer.evals import Case, Item, Score

_SAMPLES = Path(__file__).with_name("_samples")
_LABELS = ".expected.json"


def score_ops(expected: Any, actual: Any) -> Score:
    """Kind, target, values and date count, in any order. Quote, reason and confidence do not."""
    return Score.of(_items(Proposal.from_data(expected)), _items(Proposal.from_data(actual)))


def _items(proposal: Proposal) -> Iterator[Item]:
    for op in proposal.ops:
        # An ADD that restates the specification is not one that extends it.
        mode = proposal.mode if op.op == "ADD" else None
        yield Item(op.op, (mode, _target(op), _values(op), op.effective_date), op.confidence)


def _target(op: Op) -> object:
    return frozenset(op.candidates) if op.op == "UNRESOLVED" else op.target_id


def _values(op: Op) -> frozenset[tuple[str, Any]]:
    return frozenset((k, name_key(v) if isinstance(v, str) else v) for k, v in op.fields.items())


def chain_cases(role: str, folder: Path | None) -> Iterator[Case]:
    """The cases of `extract` or `diff` in a chain or a folder of chains; by default, the samples."""
    if role not in ("extract", "diff"):
        return
    labels = sorted((folder or _SAMPLES).rglob(f"*{_LABELS}"))
    for chain in dict.fromkeys(path.parent for path in labels):
        rows: list[Row] = []
        for position, path in enumerate(path for path in labels if path.parent == chain):
            try:
                label = load_json(_read(path))
                if (role == "extract") == (position == 0):
                    yield _case(path, label, rows)
                rows = [Row.from_dict(row) for row in label["spec_after"]]
            except (ValueError, KeyError, TypeError) as error:
                raise InputFileError(
                    f'{path} is not {{"mode", "ops", "spec_after"}}: {error}'
                ) from None


def _case(path: Path, label: Any, rows: list[Row]) -> Case:
    proposal = Proposal.from_data(label)
    stem = path.name.removesuffix(_LABELS)
    # A label need not give the document's date. Any fixed one lets runs repeat.
    days = [op.effective_date.isoformat() for op in proposal.ops if op.effective_date]
    day = label.get("date") or min(days, default="2000-01-01")
    text = _read(path.with_name(f"{stem}.txt"))
    return Case(
        id=f"{path.parent.resolve().name}/{stem}",
        variables={"spec_current": spec_text(rows), "document_text": text, "date": day},
        expected=as_a_reply(proposal.to_data()),
    )


def as_a_reply(proposal: dict[str, Any]) -> dict[str, Any]:
    """With the confidence that a reply must have, so that a case can serve as an example."""
    return proposal | {
        "ops": [{**op, "confidence": op.get("confidence", 0.95)} for op in proposal["ops"]]
    }


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return read_text(file, str(path))
