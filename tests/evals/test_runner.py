"""Sending cases through the layer."""

import threading
from pathlib import Path

import pytest
from command import control_layer
from eval_parts import ONCE, SCHEMA, STRICT, body, clerk, orders
from upstream import Status

from control_layer import ControlLayer, ControlLayerConfig, RateLimits
from control_layer._core.errors import (
    ConfigurationError,
)
from control_layer.contracts import ROLES
from control_layer.evals import Evals
from control_layer.prompts import Registry, Role
from control_layer.testing import ScriptedModel


def test_concurrency_is_bounded_and_progress_is_told():
    registry = Registry()
    registry.create("orders", "v", body(), schema=SCHEMA)
    three, busy, peaks, told = threading.Barrier(3, timeout=30), [], [], []

    def model(prompt):
        busy.append(prompt)
        peaks.append(len(busy))
        three.wait()
        busy.remove(prompt)
        return clerk(prompt)

    evals = Evals(registry, model, concurrency=3, on_progress=lambda *step: told.append(step[1:]))
    assert evals.run("orders", orders(9)).f1 == 1
    assert max(peaks) == 3
    assert told == [(n, 9) for n in range(10)]


def test_repeats_are_real_samples(registry):
    registry.create("orders", "v", body(), schema=SCHEMA)
    model = ScriptedModel([{"item": "стойки", "count": n} for n in range(9)])
    evals = Evals(registry, model, concurrency=1)
    assert evals.run("orders", orders(1)).f1 == 1
    run = evals.run("orders", orders(1), repeats=3)
    assert [sample.value["count"] for sample in run.results[0].samples] == [0, 1, 2]
    assert run.f1 == pytest.approx(4 / 6)


def test_fallbacks_are_off(upstream, tmp_path):
    (tmp_path / "control-layer.toml").write_text(
        f'[models.main]\nmodel = "openai:down"\nbase_url = "{upstream.openai_url}"\n'
        f'fallbacks = ["spare"]\n'
        f'[models.spare]\nmodel = "openai:up"\nbase_url = "{upstream.openai_url}"\n'
    )
    upstream.script(lambda r: Status(500) if r.json["model"] == "down" else clerk(r.prompt))
    registry = Registry()
    registry.create("orders", "v", body(), schema=SCHEMA)
    assert not Evals(registry, "main", config=ONCE).run("orders", orders(2)).complete
    assert {request.json["model"] for request in upstream.requests} == {"down"}
    assert {line["model"] for line in ControlLayer("main").audit.records()} == {"main"}


def test_a_role_from_code_is_not_scored_without_its_definition():
    cases = Evals(Registry(roles=ROLES)).golden.cases("diff")
    assert cases[0].variables["date"] == "2026-02-18"
    Registry(roles=ROLES).active("diff")
    with pytest.raises(ConfigurationError, match="defined in code"):
        Evals(Registry(), ScriptedModel(["{}"])).run("diff", cases)


def test_a_roles_schema_holds_however_it_is_run():
    registry = Registry(roles=[Role("orders", schema=STRICT)])
    registry.create("orders", "v", body(), schema={"type": "object"})
    for reply, ok in [({"count": 0}, False), ({"item": "x", "count": 0}, True)]:
        model = ScriptedModel([reply])
        assert Evals(registry, model).run("orders", orders(1)).valid_rate == ok
        for schema in (None, {"type": "object"}):
            layer = ControlLayer(model, prompt=registry.prompt("orders"), schema=schema)
            assert layer.run("x").ok == ok


def test_a_run_and_a_search_wait_for_the_users_own_rate_limit():
    registry = Registry()
    registry.create("orders", "v", body(), schema=SCHEMA)
    config = ControlLayerConfig(rate_limits=RateLimits(requests=2, period_seconds=0.2))
    evals = Evals(registry, clerk, config=config)
    run = evals.run("orders", orders(10))
    assert (run.complete, run.f1, run.summary["calls"]) == (True, 1, 10)
    assert evals.improve("orders", orders(15), budget=40, max_examples=2).comparison.complete
    tiny = ControlLayerConfig(rate_limits=RateLimits(tokens=2))
    assert "never fit" in Evals(registry, clerk, config=tiny).run("orders", orders(30)).trouble


def test_a_file_of_rows_waits_too(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.script("ok").openai_url)
    Path("control-layer.toml").write_text(
        "[config.rate_limits]\nrequests = 1\nperiod_seconds = 0.3"
    )
    Path("in.jsonl").write_text("".join(f'{{"input": "row {n}"}}\n' for n in range(4)))
    files = ["--input", "in.jsonl", "--output", "out.jsonl"]
    assert control_layer("run", *files, "--model", "openai:m", "--json").json["ok"] == 4
