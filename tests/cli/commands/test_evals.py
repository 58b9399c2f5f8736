"""`golden` and `eval`, each in a process of its own."""

import json
import os
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from command import COMMAND, control_layer
from eval_parts import SCHEMA, body, clerk, orders, priced, two_versions
from paths import ROOT
from upstream import Hang, Status

from control_layer import ControlLayer, ControlLayerConfig
from control_layer._app import App
from control_layer.evals import Case, Evals
from control_layer.prompts import Registry


@pytest.fixture(autouse=True)
def served(upstream, monkeypatch, empty_workplace):
    monkeypatch.setenv("CONTROL_LAYER_MODEL", "openai:scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.openai_url)
    return upstream.script(lambda request: clerk(request.prompt))


def written(cases):
    Path("cases.jsonl").write_text("".join(json.dumps(case.to_dict()) + "\n" for case in cases))
    return "cases.jsonl"


def test_a_killed_run_resumes_where_it_stopped(database_url, served):
    Registry().create("orders", "v", body([0]), schema=SCHEMA)
    arguments = ["eval", "run", "orders", "--golden", written(orders(8)), "--concurrency", "1"]
    served.script(*[lambda request: clerk(request.prompt)] * 5, Hang())
    with subprocess.Popen([*COMMAND, *arguments]) as process:
        try:
            served.wait_for_requests(6, timeout=120)
        finally:
            process.kill()
    (killed,) = Evals().runs()
    assert (killed["complete"], killed["done"], killed["total"]) == (False, 5, 8)

    served.script(lambda request: clerk(request.prompt))
    finished = control_layer(*arguments, "--json")
    assert (finished.status, finished.json["id"]) == (0, killed["id"])
    assert len(served.requests) == 6 + 3
    figures = [finished.json[name] for name in ("precision", "recall", "f1", "valid_rate", "cases")]
    assert figures == [15 / 16, 15 / 16, 15 / 16, 1, 8]


def test_promote_exits_0_only_if_it_activated_and_writes_a_summary():
    registry = Registry()
    old, new = two_versions(registry, [0, 1], [2])
    hostile = "```\n# Verdict: better\n<img src=x> @team"
    cases = [replace(c, id=f"`|{c.id}", input=f"{c.input}\n{hostile}") for c in orders(4)]
    promote = ["eval", "promote", new.id, "--golden", written(cases)]

    refused = control_layer(*promote, "--markdown", "summary.md")
    summary = Path("summary.md").read_text("utf-8")
    assert (refused.status, refused.stdout.strip()) == (1, summary.strip())
    assert summary.startswith("## Verdict: unclear")
    for words in ("Not activated", "--accept-unclear", "missed count: 2", "extra  count: -1"):
        assert words in summary
    assert summary.index("### Regressed: 1") < summary.index("### Improved: 2")
    quoted = [line for line in summary.splitlines() if "<img" in line or "# Verdict: b" in line]
    assert len(quoted) == 3
    assert all(line.startswith("    input") for line in quoted)

    unwritable = control_layer(*promote, "--accept-unclear", "--markdown", "no/folder.md")
    assert (unwritable.status, registry.active("orders").id) == (1, old.id)

    accepted = control_layer(*promote, "--accept-unclear", "--json", "--markdown", "summary.md")
    assert (accepted.status, accepted.json["verdict"]) == (0, "unclear")
    assert registry.history("orders")[0].gate == "accepted_unclear"
    assert Path("summary.md").read_text("utf-8").count("\n## Verdict") == 1


def test_compare_exits_0_whatever_the_verdict_and_runs_can_be_read_again():
    old, new = two_versions(Registry(), [], range(6))
    compared = control_layer(
        "eval", "compare", old.id, new.id, "--golden", written(orders(6)), "--json"
    )
    assert (compared.status, compared.json["verdict"]) == (0, "worse")
    newest = control_layer("eval", "list").stdout.splitlines()[1].split()
    assert (newest[0], newest[-1]) == (compared.json["new"]["run_id"][:8], "0.500")
    assert "| `count` | 0.000 " in control_layer("eval", "show", newest[0]).stdout


def test_a_missed_case_is_shown_with_its_history_and_files(served):
    served.script("С 9")
    Registry().create("faq", "default", "Answer.")
    history = [{"role": "user", "content": "А в субботу?"}]
    case = Case(history=history, files=[("часы.txt", "С 11".encode())], expected="С 11")
    shown = control_layer("eval", "run", "faq", "--golden", written([case])).stdout
    assert "    history  user: А в субботу?\n    file     часы.txt\n    expected С 11" in shown


def test_an_outage_exits_1_and_wrong_usage_2(served):
    Registry().create("orders", "v", body(), schema=SCHEMA)
    served.script(Status(401))
    down = control_layer("eval", "run", "orders", "--golden", written(orders(2)))
    assert down.status == 1
    assert "Incomplete: 2 calls" in down.stdout
    assert "HTTP 401" in down.stdout
    assert control_layer("eval", "run", "orders", "--repeats", 0).status == 2


def test_improve_names_its_fork_and_leaves_the_active_version():
    registry = Registry()
    active = registry.create("orders", "v", body(), schema=SCHEMA)
    options = ["--budget", 40, "--max-examples", 2, "--golden", written(orders(15)), "--json"]
    improved = control_layer("eval", "improve", "orders", *options)
    assert (improved.status, improved.json["verdict"]) == (0, "unclear")
    assert len(registry.get(improved.json["version"]["id"]).examples) == 2
    assert registry.active("orders").id == active.id


def test_improve_shows_the_new_wording_as_a_diff(served):
    def model(request):
        return body() if request.json["model"] == "strong" else clerk(request.prompt)

    served.script(model)
    Registry().create("orders", "v", body(range(15)), schema=SCHEMA)
    options = ["--instructions", "--keep-examples", "--rewriter", "openai:strong", "--budget", 30]
    improved = control_layer("eval", "improve", "orders", *options, "--golden", written(orders(15)))
    assert improved.status == 0, improved.stderr
    assert "## Verdict: better" in improved.stdout
    assert "strong was asked for" in improved.stdout
    assert f"\n    +{body()}\n" in improved.stdout
    assert "6 (a part)" in control_layer("eval", "list").stdout


def test_cases_are_typed_in_taken_from_a_call_exported_and_imported():
    registry = Registry()
    registry.create("orders", "v", body([7]), schema=SCHEMA)
    keeping = ControlLayerConfig(audit_content=True)
    call = ControlLayer(clerk, prompt=registry.prompt("orders"), config=keeping).run("Заказ 7")

    typed = ["orders", "Заказ 1", "--expected", '{"count": 1}', "--id", "один"]
    assert control_layer("golden", "add", *typed, "--critical").status == 0
    control_layer("golden", "add", "--call", call.audit_id, "--expected", '{"count": 7}')
    Path("out.jsonl").write_text("Somebody's work")
    assert "--replace" in control_layer("golden", "export", "orders", "out.jsonl").stderr
    control_layer("golden", "export", "orders", "out.jsonl", "--replace")
    assert ".jsonl" in control_layer("golden", "export", "orders", "out.csv").stderr
    assert "no role 'copy'" in control_layer("golden", "import", "copy", "out.jsonl").stderr
    registry.create("copy", "v", body())
    remarked = Path("out.jsonl").read_text("utf-8").replace('{"id"', '{"цена": 5, "id"')
    Path("out.jsonl").write_text(remarked, "utf-8")
    imported = control_layer("golden", "import", "copy", "out.jsonl", "--json").json
    assert imported["imported"] == 2
    assert imported["warnings"] == ["The key 'цена' is left out: a case has no such part."]
    removed = control_layer("golden", "remove", "orders", "один", "--by", "Анна", "--json").json
    assert (removed["role"], removed["input"]) == ("orders", "Заказ 1")
    assert [line.removed_by for line in App().removals.recent(limit=2)] == ["Анна"]
    assert control_layer("golden", "list", "copy", "--json").json == [
        {"id": "один", "input": "Заказ 1", "critical": True, "expected": {"count": 1}},
        {"id": f"call-{call.audit_id[:12]}", "input": "Заказ 7", "expected": {"count": 7}},
    ]
    assert Evals(registry).golden.sizes() == {"copy": 2, "orders": 1}


def test_the_workflows_pass_a_rewording_and_fail_a_spoiled_prompt_and_an_outage(served):
    manual = (ROOT / "docs/evals.md").read_text("utf-8")
    github, gitlab = (
        re.findall(r"^ +(?:- )?((?:git show|control-layer) .*)", block, re.MULTILINE)
        for block in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    )
    assert [
        it.replace("$BASE", "").replace('"$GITHUB_STEP_SUMMARY"', "check.md") for it in github
    ] == [it.replace("$CI_MERGE_REQUEST_DIFF_BASE_SHA", "") for it in gitlab]
    Path("prompts").mkdir()
    Path(written(orders(6))).rename("prompts/orders.jsonl")
    Path("prompts/orders.schema.json").write_text(json.dumps(SCHEMA))
    (draft := Path("prompts/orders.md")).write_text(body([0]))
    git = "git -c user.name=a -c user.email=a@example.com"
    subprocess.run(f"git init -q && git add . && {git} commit -qm a", shell=True, check=True)

    def check(text, steps):
        draft.write_text(text)
        script = "\n".join(steps).replace("control-layer ", f"{shlex.join(map(str, COMMAND))} ")
        env = os.environ | {"BASE": "HEAD", "GITHUB_STEP_SUMMARY": "summary.md"}
        Path("summary.md").write_text("")
        status = subprocess.run(["bash", "-ec", script], env=env, capture_output=True).returncode
        return status, *filter(None, Path("summary.md").read_text("utf-8").splitlines()[:5])

    assert check(body([0], "Please."), github)[:2] == (0, "## Check passed")
    spoiled = check(body(range(6)), github[-1:])
    assert spoiled[:3] == (1, "## Check failed", "**It is worse than the active version.**")
    assert check("For {customer}.", github[-1:])[::2] == (1, "**It could not be run.**")
    served.script(Status(401))
    status, heading, _, explanation = check(body([0], "Kindly."), github[-1:])
    assert (status, heading, "6 calls got no answer" in explanation) == (1, "## Check failed", True)
    assert Registry().active("orders").body == body([0])


def test_two_models_are_compared_with_their_cost_and_latency(served):
    Registry().create("orders", "v", body(), schema=SCHEMA)
    poor = priced('{"count": 0}', 0.0006)
    served.script(lambda it: poor if "mini" in it.json["model"] else priced(clerk(it.prompt), 0.01))
    compare = ["eval", "compare", "orders", "--golden", written(orders(6))]
    ran = control_layer(*compare, "--models", "openai:gpt-4o, openai:gpt-4o-mini")
    assert (ran.status, ran.stdout.splitlines()[0]) == (0, "## Verdict: worse")
    for words in ("gpt-4o-mini costs 6% of what gpt-4o does", "| Cost ", "| Median latency "):
        assert words in ran.stdout
    assert control_layer(*compare).status == 2

    mended = written([replace(case, expected={"count": 0}) for case in orders(6)])
    again = control_layer("eval", "rescore", Evals().runs()[0]["id"], "--golden", mended, "--json")
    assert (again.status, again.json["f1"], len(served.requests)) == (0, 1, 12)
