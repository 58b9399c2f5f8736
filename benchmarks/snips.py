"""Slot extraction on real requests with the embedded model, without the layer and with it.

    python benchmarks/snips.py PATH_TO_SNIPS_FOLDER [--task rate-book]
    python benchmarks/snips.py PATH_TO_SNIPS_FOLDER --improve examples wording both --home FOLDER

With --improve, each search runs on the train cases, and its fork then once on the test cases. Every
reply is stored in the home folder, so the same command goes on after a kill.

The folder holds TASK.schema.json, TASK.train.jsonl and TASK.test.jsonl. A case is one line of
{"id", "input", "expected"}. The requests and their slots are from the Snips NLU benchmark
(CC0; Coucke et al., 2018, arXiv:1805.10190).
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema_rs
from rich.console import Console
from rich.progress import track

from control_layer import (
    ControlLayer,
    ControlLayerConfig,
    ControlLayerError,
    LocalModel,
    ModelSettings,
    PromptBuilder,
    grounded,
)
from control_layer._core.exchange import ModelRequest
from control_layer.evals import Evals
from control_layer.prompts import Registry

SYSTEM_PROMPT = (
    "Extract the slots of the request. Copy each value word for word from the request. "
    "Leave out slots that the request does not mention."
)
SECOND_PROMPT = (
    "Go through the fields one by one. If the request has words for a field, copy them exactly. "
    "If it has none, skip the field."
)
MAX_EXAMPLES = 16
MAX_OUTPUT_TOKENS = 160
SEARCHES: dict[str, dict[str, Any]] = {
    "examples": {"budget": 60},
    "wording": {"budget": 60, "instructions": True, "keep_examples": True},
    "both": {"budget": 150, "instructions": True},
}

Case = dict[str, Any]
Slots = dict[str, Any]


@dataclass
class Score:
    """Summed over cases. A slot is right if its name and exact text match the label."""

    name: str
    cases: int = 0
    valid: int = 0
    all_right: int = 0
    given: int = 0
    wanted: int = 0
    right: int = 0
    calls: int = 0

    def add(self, value: Slots | None, expected: Slots, calls: int) -> None:
        """`value` is None for an invalid reply, which gives no slots."""
        slots = value or {}
        self.cases += 1
        self.valid += value is not None
        self.all_right += value == expected
        self.given += len(slots)
        self.wanted += len(expected)
        self.right += sum(slots.get(name) == text for name, text in expected.items())
        self.calls += calls

    def cells(self) -> dict[str, str]:
        return {
            "How it was asked": self.name,
            "Valid": f"{self.valid / self.cases:.0%}",
            "Precision": f"{self.right / max(self.given, 1):.2f}",
            "Recall": f"{self.right / max(self.wanted, 1):.2f}",
            "F1": f"{2 * self.right / max(self.given + self.wanted, 1):.2f}",
            "All slots right": f"{self.all_right / self.cases:.0%}",
            "Of the valid": f"{self.all_right / max(self.valid, 1):.0%}",
            "Calls": str(self.calls),
        }


def choose_examples(train: list[Case], which: int) -> list[tuple[str, Slots]]:
    """One case for each of the commonest sets of slots, with the commonest set last."""
    groups = defaultdict(list)
    for case in train:
        groups[frozenset(case["expected"])].append(case)
    commonest = sorted(groups.values(), key=len, reverse=True)[:MAX_EXAMPLES]
    return [(it[which]["input"], it[which]["expected"]) for it in reversed(commonest)]


def parse_naively(reply: str | None, schema: dict[str, Any]) -> Slots | None:
    try:
        value = json.loads(reply or "")
    except ValueError:
        return None
    return value if jsonschema_rs.is_valid(schema, value) else None


def with_progress(cases: list[Case], title: str) -> Any:
    return track(cases, title, console=Console(stderr=True), transient=True)


def without_layer(model: LocalModel, schema: dict[str, Any], cases: list[Case]) -> Score:
    score = Score("One call, `json.loads`")
    builder = PromptBuilder(SYSTEM_PROMPT, schema=schema)
    for case in with_progress(cases, "Naive call"):
        request = ModelRequest(builder.build(case["input"]).messages, model.settings)
        reply = asyncio.run(model.complete(request))
        score.add(parse_naively(reply.text, schema), case["expected"], 1)
    return score


def with_layer(
    model: LocalModel, schema: dict[str, Any], train: list[Case], cases: list[Case]
) -> list[Score]:
    """The first reading is the layer alone, and its first attempt a plain call with examples."""
    examples = choose_examples(train, 0)
    first = Score(f"One call with {len(examples)} examples, `json.loads`")
    checked = Score("The layer, with those examples and `grounded`")
    confirmed = Score("That, with `confirm=`: other words, other examples")
    with tempfile.TemporaryDirectory() as folder:
        shared = {
            "schema": schema,
            "checks": [grounded(on_miss="drop")],
            "config": ControlLayerConfig(audit_log_path=Path(folder) / "audit.jsonl"),
        }
        second = ControlLayer(
            model, system_prompt=SECOND_PROMPT, examples=choose_examples(train, -1), **shared
        )
        layer = ControlLayer(
            model, system_prompt=SYSTEM_PROMPT, examples=examples, confirm=second, **shared
        )
        for case in with_progress(cases, "Through the layer"):
            packet, expected = layer.run(case["input"]), case["expected"]
            alone = packet.readings[0]
            first.add(parse_naively(alone.trace[0].reply, schema), expected, 1)
            checked.add(alone.value, expected, alone.attempts)
            confirmed.add(packet.value, expected, packet.attempts)
    return [first, checked, confirmed]


def improved(folder: Path, task: str, search: str, rewriter: str, examples: int) -> dict[str, str]:
    """A row of the table. The search is given the train file, and no other."""
    registry = Registry()
    if registry.active(task) is None:
        schema = json.loads((folder / f"{task}.schema.json").read_bytes())
        settings = {"grounded": "drop", "max_output_tokens": 96}
        registry.create(task, "bare", SYSTEM_PROMPT, schema=schema, settings=settings)
    evals = Evals(
        registry,
        "local",
        config=ControlLayerConfig(max_attempts=2, timeout_seconds=3600, deadline_seconds=7200),
        concurrency=1,
        on_progress=lambda *progress: print(task, search, *progress, file=sys.stderr),
    )
    options = SEARCHES[search] | {"max_examples": examples}
    saved = Path(f"{task}.{search}.{examples}.json")
    rewrites = {"rewriter": rewriter} if "instructions" in options else {}
    row = {"Task": task, "Search": search, "Rewriter": rewriter if rewrites else ""}
    if not saved.exists():
        try:
            found = evals.improve(task, folder / f"{task}.train.jsonl", **options, **rewrites)
        except ControlLayerError as error:
            return row | {"No fork": str(error)}
        saved.write_text(json.dumps(found.to_dict(), default=str), "utf-8")
    report = json.loads(saved.read_bytes())
    run = evals.run(report["version"]["id"], folder / f"{task}.test.jsonl")
    return row | {
        "Calls of the search": str(report["search_calls"]),
        "Held out": f"{report['old']['f1']:.2f} to {report['new']['f1']:.2f} on {report['cases']}",
        "Test F1": f"{run.f1:.3f} on {len(run.results)}" if run.complete else "incomplete",
        "Valid": f"{run.valid_rate:.0%}",
        "Notes": report["version"]["notes"],
    }


def read_cases(path: Path) -> list[Case]:
    with path.open(encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines if line.strip()]
    if not cases:
        raise ValueError(f"{path} has no cases")
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--task", default="rate-book")
    parser.add_argument("--improve", nargs="+", choices=SEARCHES)
    parser.add_argument("--home", type=Path, default=Path("snips-home"))
    parser.add_argument("--rewriter", default="local")
    parser.add_argument("--max-examples", type=int, default=24)
    arguments = parser.parse_args()
    folder, task = arguments.folder.resolve(), arguments.task
    try:
        schema = json.loads((folder / f"{task}.schema.json").read_bytes())
        train = read_cases(folder / f"{task}.train.jsonl")
        cases = read_cases(folder / f"{task}.test.jsonl")
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the task: {error}")

    if arguments.improve:
        arguments.home.mkdir(parents=True, exist_ok=True)
        os.chdir(arguments.home)
        for search in arguments.improve:
            row = improved(folder, task, search, arguments.rewriter, arguments.max_examples)
            print(json.dumps(row), flush=True)
        return

    model = LocalModel(settings=ModelSettings(max_output_tokens=MAX_OUTPUT_TOKENS))
    scores = [without_layer(model, schema, cases), *with_layer(model, schema, train, cases)]
    rows = [score.cells() for score in scores]
    print(f"{task}: {len(cases)} cases, no fallbacks\n")
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
