"""The whole loop from the command line, with the embedded model on real requests.

    python benchmarks/prompt_loop.py PATH_TO_SNIPS_FOLDER TASK HOME_FOLDER

A prompt with no examples; `improve` on the train cases; `promote` on the test cases; then the
result against three fixed examples, and a spoiled fork. The data is as for snips.py. It takes
about an hour on one core.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

BODY = (
    "Extract the slots of the request. Copy each value word for word from the request. "
    "Leave out slots that the request does not mention."
)
SETTINGS = ["--set", "grounded=drop", "--set", "max_output_tokens=96"]


def main(folder, task, home):
    train, test, schema = (
        Path(folder, f"{task}.{end}").resolve()
        for end in ("train.jsonl", "test.jsonl", "schema.json")
    )
    Path(home).mkdir(parents=True)
    os.chdir(home)
    Path("control-layer.toml").write_text(
        "[config]\nmax_attempts = 2\ntimeout_seconds = 900\ndeadline_seconds = 1800\n"
    )

    def command(*arguments):
        line = [sys.executable, "-m", "control_layer", *map(str, arguments), "--json"]
        result = json.loads(subprocess.run(line, stdout=subprocess.PIPE).stdout)
        if "error" in result:
            sys.exit(1)
        return result

    def evaluate(title, *arguments, golden=test):
        result = command("eval", *arguments, "--golden", golden, "--concurrency", 1)
        scores = " -> ".join(
            f"F1 {r['f1']:.3f} ({r['valid_rate']:.0%} valid)"
            for r in (result["old"], result["new"])
        )
        outcome = {True: ", activated", False: ", refused", None: ""}[result.get("activated")]
        print(
            f"{task}, {title}: {scores} on {result['cases']} cases, "
            f"{result['verdict']} (p = {result['p_value']:.2g}){outcome}",
            flush=True,
        )
        return result

    def with_examples(parent, name, cases):
        Path(f"{name}.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        fork = command("prompt", "fork", parent["id"], name)
        return command("prompt", "edit", fork["id"], "--examples", f"{name}.jsonl")

    Path("body.md").write_text(BODY)
    bare = command("prompt", "new", task, "--file", "body.md", "--schema", schema, *SETTINGS)
    search = ["--budget", 48, "--max-examples", 16]
    improved = evaluate("improve", "improve", task, *search, golden=train)["version"]
    evaluate("promote", "promote", improved["id"])
    first_three = [json.loads(line) for line in train.read_text("utf-8").splitlines()[:3]]
    fixed = with_examples(bare, "fixed", first_three)
    evaluate("three fixed examples against the improved", "compare", fixed["id"], improved["id"])
    # Spoiled: its examples show only their first slot.
    stunted = [
        case | {"expected": dict(list(case["expected"].items())[:1])} for case in first_three
    ]
    evaluate("spoiled fork", "promote", with_examples(improved, "spoiled", stunted)["id"])


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
