"""Chains of labelled documents: a folder for each contract, and a label beside each document."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from control_layer._core.values import load_json
from control_layer._documents.reader import read_document
from control_layer._documents.text_files import InputFileError, read_text
from control_layer._language.messages import Message
from control_layer._logs import log
from control_layer.contracts._ops import Op, Proposal, Row, Terms
from control_layer.contracts._provisions import Provisions
from control_layer.contracts._spec import apply, changes, name_key, spec_text
from control_layer.contracts._tables.importing import read_specification
from control_layer.contracts._timeline import Timeline
from control_layer.contracts._values import read_day
from control_layer.evals import Case

SAMPLES = Path(__file__).parent.with_name("_samples")
_LABELS = ".expected.json"
_FORMATS = (".txt", ".docx", ".pdf", ".xlsx", ".csv", ".md", ".doc", ".rtf", ".odt", ".xls", ".ods")


@dataclass(frozen=True)
class Labelled:
    name: str
    file: Path
    proposal: Proposal
    day: date | None
    spec_after: list[Row] | None


@dataclass(frozen=True)
class Chain:
    name: str
    opening: Path | None
    """A table to import first."""
    labels: list[Path]

    def documents(self) -> Iterator[Labelled]:
        for path in self.labels:
            stem = path.name.removesuffix(_LABELS)
            try:
                with path.open("rb") as file:
                    label = load_json(read_text(file, str(path)))
                proposal, after = Proposal.from_dict(label), label.get("spec_after")
                day = read_day(str(label["date"])) if label.get("date") else None
                rows = None if after is None else [Row.from_dict(row) for row in after]
            except (ValueError, ArithmeticError, RecursionError, TypeError) as error:
                raise InputFileError(
                    Message(
                        "{path} is not {shape}: {error}",
                        path=path,
                        shape='{"mode", "ops", "spec_after"}',
                        error=error,
                    )
                ) from None
            if (document := _beside(path.parent, stem)) is None:
                raise InputFileError(
                    Message(
                        "{path}.txt is missing, in any format that is read.",
                        path=path.with_name(stem),
                    )
                )
            yield Labelled(f"{self.name}/{stem}", document, proposal, day, rows)


def chains(folder: Path) -> Iterator[Chain]:
    found = defaultdict(list)
    # Archives made on a Mac have a hidden twin of each file.
    for path in sorted(folder.rglob(f"[!.]*{_LABELS}"), key=_by_number):
        found[path.parent].append(path)
    for chain, labels in found.items():
        for document in (it for it in chain.glob("[0-9]*") if it.suffix.lower() in _FORMATS):
            label = document.with_suffix(_LABELS)
            if label not in labels and _by_number(label) < _by_number(labels[-1]):
                raise InputFileError(
                    Message(
                        "{label} is missing, and later documents start from its specification.",
                        label=label,
                    )
                )
        yield Chain(chain.resolve().name, _beside(chain, "opening"), labels)


def chain_cases(role: str, folder: Path | None) -> Iterator[Case]:
    """A role's golden cases in a chain or a folder of them; by default, the samples."""
    for chain in chains(folder or SAMPLES):
        rows, terms = _opening(chain)
        stated = Timeline(())
        for position, document in enumerate(chain.documents()):
            if role.startswith("extract") == (position == 0 and not chain.opening):
                yield _case(document, rows, terms, stated.provisions)
            with suppress(ValueError):
                stated = stated.with_(changes(rows, document.proposal), ())
            rows, terms = _rows_after(document, rows), terms.over(Terms.of(document.proposal.facts))


def as_a_reply(proposal: Proposal) -> dict[str, Any]:
    """With the confidence that a reply must have, so that a case can serve as an example."""
    ops = [op | {"confidence": op.get("confidence", 0.95)} for op in map(Op.to_dict, proposal.ops)]
    return proposal.to_dict() | {"ops": ops}


def _opening(chain: Chain) -> tuple[list[Row], Terms]:
    if chain.opening is None:
        return [], Terms()
    services, terms = read_specification(chain.opening.read_bytes(), chain.opening.name)
    return services.rows, terms


def _rows_after(document: Labelled, before: list[Row]) -> list[Row]:
    def figures(rows: Iterable[Row]) -> Counter[tuple[object, ...]]:
        return Counter((name_key(r.name), r.quantity, r.unit_price, r.billing) for r in rows)

    made = None
    with suppress(ValueError):
        made = apply(before, document.proposal)
    if document.spec_after is None:
        if made is None:
            raise InputFileError(
                Message("The ops of {name} do not fit the rows before it.", name=document.name)
            )
        return made
    if made is None or figures(made) != figures(document.spec_after):
        log.warning("spec_after_does_not_follow_from_ops", label=document.name)
    return document.spec_after


def _case(document: Labelled, rows: list[Row], terms: Terms, provisions: Provisions) -> Case:
    # A label need not give the document's date. Any fixed one lets runs repeat.
    day = document.day or document.proposal.first_day or date(2000, 1, 1)
    variables = {
        "spec_current": spec_text(rows, terms, provisions.standing_from(day)),
        "document_text": read_document(document.file.read_bytes(), str(document.file)),
        "date": day.isoformat(),
    }
    return Case(id=document.name, variables=variables, expected=as_a_reply(document.proposal))


def _beside(folder: Path, stem: str) -> Path | None:
    files = {it.suffix.lower(): it for it in folder.iterdir() if it.stem == stem}
    return next((files[suffix] for suffix in _FORMATS if suffix in files), None)


def _by_number(path: Path) -> str:
    """So that 10 comes after 9."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path))
