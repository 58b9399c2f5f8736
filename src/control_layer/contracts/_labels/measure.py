"""Labelled chains through the whole ledger, in a database that is thrown away.

Each document starts from the labelled specification, so one mistake is counted once.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal, get_args

from pydantic import computed_field

from control_layer._core.records import Record
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message, joined
from control_layer._store.database import Database
from control_layer.contracts._intake.comparison import differences
from control_layer.contracts._intake.flow import Intake, Sent
from control_layer.contracts._labels.chains import Chain, Labelled, chains
from control_layer.contracts._ops import Proposal, Terms
from control_layer.contracts._reasons import Reason, Why
from control_layer.contracts._records import Explained, Outcome, Step
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, locked
from control_layer.contracts._tables.choices import TableOptions
from control_layer.contracts._verify import check_structure

Result = Literal["applied_rightly", "held", "failed", "applied_wrongly"]

# With no digit, since a name with one is taken for the contract's number.
_CONTRACT = "measured"


@dataclass(frozen=True)
class Measured(Explained):
    name: str
    verdict: Result
    reason_codes: list[Reason]


@dataclass(frozen=True)
class Measurement(Record):
    documents: list[Measured]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[str, int]:
        verdicts = [it.verdict for it in self.documents]
        return {name: verdicts.count(name) for name in get_args(Result)}


def measure(intake: Intake, folder: Path, report: Callable[[Measured], None]) -> Measurement:
    # All are parsed first, so that a bad label costs no call.
    found = [(chain, list(chain.documents())) for chain in chains(folder)]
    if not found:
        raise InputFileError(
            Message(
                "{folder} has no labels, such as 01-name.expected.json beside 01-name.txt.",
                folder=folder,
            )
        )
    measured = []
    for chain, documents in found:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            database = Database(intake.settings, f"sqlite:///{scratch}/ledger.db")
            for result in _run(replace(intake, database=database), chain, documents):
                report(result)
                measured.append(result)
    return Measurement(measured)


def _run(intake: Intake, chain: Chain, documents: list[Labelled]) -> Iterator[Measured]:
    if chain.opening:
        intake.open_with(_sent(chain.opening, None), Terms(), TableOptions(), dry_run=False)
    for labelled in documents:
        sent, label = _sent(labelled.file, labelled.day), labelled.proposal
        outcome, document = intake.rehearse(sent), intake.receive(sent)
        with locked(intake.database, _CONTRACT) as tx:
            if flaws := check_structure(label, tx.rows):
                raise InputFileError(
                    Message(
                        "The label of {name} cannot be applied. {reason}",
                        name=labelled.name,
                        reason=flaws[0].reason,
                    )
                )
            result = _judged(labelled, outcome, tx, queries.text_of(tx.connection, document.id))
            if document.status == "pending":
                entered = replace(document, status="applied", proposal=label, role=tx.role)
                tx.enter(entered, tx.plan(label), Terms.of(label.facts), date.min)
        yield result


def _sent(file: Path, day: date | None) -> Sent:
    return Sent(_CONTRACT, file.read_bytes(), file.name, day, None)


def _judged(labelled: Labelled, outcome: Outcome, tx: ContractTransaction, text: str) -> Measured:
    if outcome.status != "applied":
        verdict: Result = "failed" if outcome.status == "failed" else "held"
        return Measured(labelled.name, verdict, outcome.reason_codes)
    assert outcome.mode is not None
    label, applied = labelled.proposal, Proposal(outcome.mode, outcome.ops)
    wrong = [
        Why.not_as_labelled(service=it.service, label=_told(it.first), ledger=_told(it.second))
        for it in differences(tx.timeline, label, applied, text)
    ]
    for ours, theirs in zip(
        Terms.of(label.facts), (outcome.currency, outcome.vat_basis), strict=True
    ):
        if ours and theirs and ours != theirs:
            wrong.append(Why.terms_not_as_labelled(label=ours, ledger=theirs))
    asks, asked = (any(op.op == "UNRESOLVED" for op in it.ops) for it in (label, applied))
    if asks and not asked:
        wrong.append(Why.question_missed())
    return Measured(labelled.name, "applied_wrongly" if wrong else "applied_rightly", wrong)


def _told(steps: list[Step]) -> str:
    return joined(map(str, steps), "; ") or Message("no change")
