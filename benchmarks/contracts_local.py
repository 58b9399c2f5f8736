"""The embedded model, far too weak for the job, reads the English sample chain into the ledger.

    RAYON_NUM_THREADS=1 CANDLE_NUM_THREADS=1 python benchmarks/contracts_local.py

What counts is that nothing is applied wrongly. So that each amendment has a fair start, it is
read against the labelled specification.
"""

import argparse
import hashlib
import json
import tempfile
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Any

from control_layer import ControlLayerConfig, LocalModel
from control_layer._core.exchange import ModelReply, ModelRequest
from control_layer.contracts import Ledger, Outcome, Proposal
from control_layer.contracts._scoring import score_ops

CHAIN = Path(str(files("control_layer.contracts"))) / "_samples" / "04-harrowmere"
CONTRACT = "harrowmere"
VERDICTS = ("applied rightly", "held", "failed", "applied wrongly")
MAX_OUTPUT_TOKENS = 900


def add(quote: str, day: str, *values: str) -> dict[str, Any]:
    names = ("name", "quantity", "unit", "unit_price", "billing")
    return op("ADD", quote, day, fields=dict(zip(names, values, strict=True)))


def op(kind: str, quote: str, day: str, **rest: Any) -> dict[str, Any]:
    return {"op": kind, **rest, "effective_date": day, "source_quote": quote, "confidence": 0.9}


CAGE = "1 | Private cage | 2 | cage | 700.00 | 1,400.00 | MRC"
SETUP = "2 | Cage setup | 1 | job | 300.00 | 300.00 | NRC"
MORE = "From 1 July 2025 the number of cages is increased by three."
ENDS = "From 1 August 2025 tape storage is cancelled."
ROWS = [
    {"id": "r1", "name": "Private cage", "quantity": "2", "unit": "cage", "unit_price": "700.00"},
    {"id": "r2", "name": "Tape storage", "quantity": "1", "unit": "box", "unit_price": "15.00"},
]
SPECIFICATION = ",\n".join(json.dumps(row | {"billing": "monthly"}) for row in ROWS)

# The default prompts are in Russian, and longer than this model's window.
FORKS = {
    "extract": (
        "List the services of the contract: one ADD for each row of its table. MRC is monthly and "
        "NRC is one_time. Copy the row as source_quote.\n\n## Input\n{document_text}\n",
        {"document_text": f"Services start on 1 March 2025.\n\n{CAGE}\n{SETUP}"},
        {
            "mode": "full_replace",
            "ops": [
                add(CAGE, "2025-03-01", "Private cage", "2", "cage", "700.00", "monthly"),
                add(SETUP, "2025-03-01", "Cage setup", "1", "job", "300.00", "one_time"),
            ],
        },
    ),
    "diff": (
        "List the changes that the amendment makes to the rows: ADD, UPDATE or DELETE, or "
        "UNRESOLVED if unsure. Give resulting values. Copy the sentence as source_quote. If the "
        "whole schedule is replaced, use full_replace with one ADD for each row.\n\n"
        "## Input\nRows:\n{spec_current}\n\nAmendment:\n{document_text}\n",
        {"spec_current": f"[\n{SPECIFICATION}\n]", "document_text": f"1. {MORE}\n2. {ENDS}"},
        {
            "mode": "patch",
            "ops": [
                op("UPDATE", MORE, "2025-07-01", target_id="r1", fields={"quantity": "5"}),
                op("DELETE", ENDS, "2025-08-01", target_id="r2"),
            ],
        },
    ),
}


class Remembering(LocalModel):
    """Decoding is greedy, so after a change to the checks only new requests need the model."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        folder.mkdir(exist_ok=True)

    async def _complete(self, request: ModelRequest) -> ModelReply:
        asked = json.dumps([request.messages, request.settings.max_output_tokens])
        kept = self._folder / f"{hashlib.sha256(asked.encode()).hexdigest()}.json"
        if not kept.exists():
            reply = await super()._complete(request)
            kept.write_text(json.dumps([reply.text, reply.finish_reason]))
        return ModelReply(*json.loads(kept.read_text()))


def new_ledger(model: LocalModel, folder: Path) -> Ledger:
    config = ControlLayerConfig(
        max_attempts=2,
        timeout_seconds=3600,
        deadline_seconds=7200,
        audit_log_path=folder / "audit.jsonl",
    )
    url = f"sqlite:///{folder / 'ledger.db'}"
    ledger = Ledger(model, database_url=url, config=config, min_confidence=0.8, review_all=False)
    for role, (body, variables, reply) in FORKS.items():
        fork = ledger.registry.edit(
            role,
            body,
            name="short-english",
            examples=[(variables, reply)],
            settings={"max_output_tokens": MAX_OUTPUT_TOKENS},
        )
        ledger.registry.activate(fork.id)
    return ledger


def verdict_on(outcome: Outcome, label: dict[str, Any]) -> str:
    if outcome.status != "applied":
        return outcome.status
    given = Proposal(outcome.mode or "patch", outcome.ops).to_dict()
    return "applied rightly" if score_ops(label, given).f1 == 1 else "applied wrongly"


def rebuilt(folder: Path, model: LocalModel, done: list[Path]) -> Ledger:
    """A ledger that holds the labelled ops of the documents that are done."""
    folder.mkdir()
    ledger = new_ledger(model, folder)
    silent = Ledger(
        lambda prompt: "",
        database_url=f"sqlite:///{folder / 'ledger.db'}",
        config=ControlLayerConfig(max_attempts=1, audit_log_path=folder / "labels.jsonl"),
    )
    for path in done:
        silent.approve(silent.apply(CONTRACT, path).document_id or "", label_of(path), force=True)
    return ledger


def label_of(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.with_suffix(".expected.json").read_text("utf-8")))


def run(model: LocalModel, folder: Path) -> None:
    counts: Counter[str] = Counter()
    paths = sorted(CHAIN.glob("*.txt"))
    for position, path in enumerate(paths):
        ledger, started = rebuilt(folder / path.stem, model, paths[:position]), time.monotonic()
        outcome = ledger.apply(CONTRACT, path, date="2026-01-19")
        counts[verdict := verdict_on(outcome, label_of(path))] += 1
        print(f"{path.name}: {verdict} ({time.monotonic() - started:.0f} s)")
        for attempt in ledger.calls(outcome.document_id or "")[-1]["attempts"]:
            print(f"  reply ({attempt['failure_mode']}): {attempt['reply']!r}")
        for reason in outcome.reasons:
            print(f"  - {reason}")
        print(flush=True)
    print(", ".join(f"{name}: {counts[name]}" for name in VERDICTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--replies", type=Path, help="a folder that keeps replies between runs")
    replies = parser.parse_args().replies
    with tempfile.TemporaryDirectory() as scratch:
        run(Remembering(replies or Path(scratch, "replies")), Path(scratch))
