"""The demo's ledger: the sample chains go through the ledger, on a scripted model."""

from collections.abc import Iterator
from itertools import islice
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from control_layer._app import App
from control_layer._cli import billing_report
from control_layer._cli import contract_report as report
from control_layer._cli.output import print_json, print_text
from control_layer._language.messages import Message
from control_layer.contracts import ROLES, Ledger, Outcome
from control_layer.contracts._labels.chains import chain_cases
from control_layer.prompts import Registry

_CAPTION = Message(
    "Scripted model. Its replies are the labels of four fictional contracts, and the last one is "
    "wrong on purpose.\nThis shows the checks and the ledger, not how well a real model reads."
)
_CHAIN_CAPTION = Message(
    "A fictional contract and two amendments become a month's statement. The model is scripted:\n"
    "each of its two readings is checked against the document, and then applied."
)
_BILLED_MONTH = "2026-05"
_NEXT = """\
  control-layer contract list
  control-layer contract show demo-veltaris --as-of 2026-03-20
  control-layer contract history demo-veltaris
  control-layer contract review"""


class _Paper(NamedTuple):
    contract: str
    filename: str
    text: str
    date: str
    reply: Any


_CLAUSE = "С «1» апреля 2027 г. количество стойко-мест увеличить на 3 (три)."
_MISREAD = _Paper(
    "demo-veltaris",
    "05-amendment.txt",
    "ДОПОЛНИТЕЛЬНОЕ СОГЛАШЕНИЕ № 5\nк Договору № ЦОД-14/26 от «12» января 2026 г.\n\n"
    f"1. {_CLAUSE}\n2. В остальном Договор действует без изменений.\n",
    "2027-03-15",
    {
        "mode": "patch",
        "ops": [
            {
                "op": "UPDATE",
                "target_id": "r1",
                "fields": {"quantity": "9"},
                "effective_date": "2027-04-01",
                "source_quote": _CLAUSE,
                "confidence": 0.95,
            }
        ],
    },
)


def fill_the_ledger(as_json: bool) -> None:
    """The configured one. Run again, it leaves alone what has been settled since."""
    if not as_json:
        print_text(_CAPTION)
    desk = _Desk(App().registry, as_json)
    settled = {
        (document.contract, document.filename)
        for document in desk.ledger.documents()
        if document.received_by == "demo" and document.status not in ("pending", "held")
    }
    for paper in (*_samples(), _MISREAD):
        if (paper.contract, paper.filename) not in settled:
            desk.file(paper)
    if as_json:
        print_json({"caption": _CAPTION, "scripted": True, "documents": desk.steps})
    else:
        print_text("")
        print_text(Message("The ledger is kept. Explore it:"))
        print_text(_NEXT)


def bill_one_chain(as_json: bool) -> dict[str, Any]:
    """In a ledger that is thrown away, so that no sample is ever billed beside real contracts."""
    if not as_json:
        print_text("\n")
        print_text(_CHAIN_CAPTION)
    with TemporaryDirectory() as folder:
        desk = _Desk(Registry(f"sqlite:///{folder}/demo.db", roles=ROLES), as_json)
        for paper in islice(_samples(), 3):
            desk.file(paper)
        statement = desk.ledger.statement(_BILLED_MONTH)
    if not as_json:
        print_text("")
        billing_report.statement(statement, with_lines=True)
    return {"documents": desk.steps, "statement": statement.to_dict()}


class _Desk:
    def __init__(self, registry: Registry, as_json: bool) -> None:
        def scripted(prompt: str) -> Any:
            return self._reply

        self.ledger = Ledger(scripted, second_model=scripted, registry=registry)
        self.steps: list[dict[str, Any]] = []
        self._as_json = as_json
        self._reply: Any = None

    def file(self, paper: _Paper) -> None:
        self._reply, file = paper.reply, (paper.filename, paper.text.encode())
        document = self.ledger.receive(paper.contract, file, date=paper.date, by="demo")
        self._tell(paper.filename, self.ledger.process(document.id))
        if paper is not _MISREAD and self.ledger.document(document.id).status == "held":
            approved = self.ledger.approve(document.id, by="demo")
            self._tell(Message("{file}, approved by the demo", file=paper.filename), approved)

    def _tell(self, name: str, outcome: Outcome) -> None:
        self.steps.append({"file": name, **outcome.to_dict()})
        if not self._as_json:
            print_text("")
            print_text(name)
            report.outcome(outcome)


def _samples() -> Iterator[_Paper]:
    cases = [case for role in ("extract", "diff") for case in chain_cases(role, None)]
    for case in sorted(cases, key=lambda case: case.id):
        chain, _, stem = case.id.partition("/")
        given = case.variables or {}
        contract = f"demo-{chain.partition('-')[2]}"
        yield _Paper(contract, f"{stem}.txt", given["document_text"], given["date"], case.expected)
