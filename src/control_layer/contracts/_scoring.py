"""Scoring a proposal by its ops, and chains of documents as golden cases."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from control_layer._core.values import load_json
from control_layer._jobs.text_files import InputFileError, read_text
from control_layer._logs import log
from control_layer.contracts._checks import stated_terms
from control_layer.contracts._ops import Op, Proposal, Row, read_day
from control_layer.contracts._spec import Terms, apply, name_key, spec_text
from control_layer.evals import Case, Item, Score

_SAMPLES = Path(__file__).with_name("_samples")
_LABELS = ".expected.json"


def score_ops(expected: Any, actual: Any) -> Score:
    """Kind, target, values and date count, in any order. Quote, reason and confidence do not."""
    return Score(_items(Proposal.from_dict(expected)), _items(Proposal.from_dict(actual)))


@dataclass(frozen=True)
class _Stated:
    """What an op says."""

    meaning: tuple[object, ...]
    op: Op = field(compare=False)
    restates: bool

    def __str__(self) -> str:
        data = self.op.to_dict()
        parts = [
            f"{self.op.op}{' (restating)' * self.restates}",
            self.op.target_id or " or ".join(self.op.candidates),
            ", ".join(f"{name}: {value}" for name, value in data.get("fields", {}).items()),
            f"from {self.op.effective_date}" if self.op.effective_date else "",
        ]
        return " ".join(filter(None, parts))


def _items(proposal: Proposal) -> Iterator[Item]:
    for op in proposal.ops:
        target = frozenset(op.candidates) if op.op == "UNRESOLVED" else op.target_id
        values = {(k, name_key(v) if isinstance(v, str) else v) for k, v in op.fields.items()}
        # An ADD that restates the specification is not one that extends it.
        restates = op.op == "ADD" and proposal.mode == "full_replace"
        stated = _Stated((target, frozenset(values), op.effective_date), op, restates)
        yield Item(op.op, stated, op.confidence)


def chain_cases(role: str, folder: Path | None) -> Iterator[Case]:
    """The cases of `extract` or `diff` in a chain or a folder of them; by default, the samples."""
    for chain in _chains(folder or _SAMPLES):
        rows: list[Row] = []
        terms = Terms()
        for position, path in enumerate(chain):
            try:
                label = load_json(_read(path))
                after = [Row.from_dict(row) for row in label["spec_after"]]
                if (role == "extract") == (position == 0):
                    yield _case(path, label, rows, terms)
                    if not _leads_to(after, rows, Proposal.from_dict(label)):
                        log.warning("spec_after_does_not_follow_from_ops", label=str(path))
                rows = after
                if role == "diff" and not all(terms) and (document := _document(path)).exists():
                    terms = terms.over(stated_terms(_read(document), terms))
            except (ValueError, ArithmeticError, RecursionError, KeyError, TypeError) as error:
                raise InputFileError(
                    f'{path} is not {{"mode", "ops", "spec_after"}}: {error}'
                ) from None


def _leads_to(after: list[Row], before: list[Row], proposal: Proposal) -> bool:
    def terms(rows: Iterable[Row]) -> Counter[tuple[object, ...]]:
        return Counter((name_key(r.name), r.quantity, r.unit_price, r.billing) for r in rows)

    with suppress(ValueError):
        return terms(apply(before, proposal)) == terms(after)
    return False


def _chains(folder: Path) -> Iterator[list[Path]]:
    """The labels of each folder, in order."""
    chains = defaultdict(list)
    # Archives made on a Mac have a hidden twin of each file.
    for path in sorted(folder.rglob(f"[!.]*{_LABELS}"), key=_by_number):
        chains[path.parent].append(path)
    for chain, labels in chains.items():
        for text in chain.glob("[0-9]*.txt"):
            label = text.with_suffix(_LABELS)
            if label not in labels and _by_number(label) < _by_number(labels[-1]):
                raise InputFileError(
                    f"{label} is missing, and later documents start from its specification."
                )
        yield labels


def _by_number(path: Path) -> str:
    """So that 10 comes after 9."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))


def _document(label: Path) -> Path:
    return label.with_name(f"{label.name.removesuffix(_LABELS)}.txt")


def _case(path: Path, label: Any, rows: list[Row], terms: Terms) -> Case:
    proposal = Proposal.from_dict(label)
    stem = path.name.removesuffix(_LABELS)
    # A label need not give the document's date. Any fixed one lets runs repeat.
    days = [op.effective_date.isoformat() for op in proposal.ops if op.effective_date]
    day = read_day(str(label.get("date") or min(days, default="2000-01-01"))).isoformat()
    if not (document := _document(path)).exists():
        raise InputFileError(f"{document} is missing. A chain's documents are read only as .txt.")
    text = _read(document)
    return Case(
        id=f"{path.parent.resolve().name}/{stem}",
        variables={"spec_current": spec_text(rows, terms), "document_text": text, "date": day},
        expected=as_a_reply(proposal),
    )


def as_a_reply(proposal: Proposal) -> dict[str, Any]:
    """With the confidence that a reply must have, so that a case can serve as an example."""
    ops = map(Op.to_dict, proposal.ops)
    return {
        "mode": proposal.mode,
        "ops": [op | {"confidence": op.get("confidence", 0.95)} for op in ops],
    }


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return read_text(file, str(path))
