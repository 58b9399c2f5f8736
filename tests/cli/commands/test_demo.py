import os
from pathlib import Path

import pytest
from command import control_layer


@pytest.mark.parametrize(
    ("scene", "outcomes"),
    [
        ("guard", ["simple", "prompt_injection"] * 2 + ["constraint_violation", "token_overflow"]),
        ("schema", ["prompt_mutation"]),
        ("constraints", ["prompt_mutation"]),
        ("fallback", ["fallback"]),
        ("breaker", ["provider_error", "provider_error", "circuit_open", "simple"]),
    ],
)
def test_a_scene_shows_what_it_is_named_for(scene, outcomes):
    calls = control_layer("demo", scene, "--json").json["calls"]
    assert [call["strategy_used" if call["ok"] else "failure_mode"] for call in calls] == outcomes


def test_a_scene_says_that_it_is_scripted_and_shows_each_step():
    shown = control_layer("demo", "schema").stdout
    assert shown.startswith("Scripted model.")
    assert shown.count("Raw reply") == 3
    assert "removed_trailing_comma" in shown


def test_with_no_embedded_model_the_demo_still_ends_in_a_statement_and_keeps_no_contract():
    Path("sitecustomize.py").write_text("import sys; sys.modules['mistralrs'] = None")
    hidden = os.pathsep.join([".", os.environ.get("PYTHONPATH", "")])
    env = {"PYTHONPATH": hidden, "CONTROL_LAYER_DATABASE_SCHEMA": "theirs"}

    shown = control_layer("demo", "--json", env=env).json

    assert (shown["scripted"], shown["calls"][0]["ok"]) == (True, True)
    assert [it["status"] for it in shown["documents"]] == ["applied"] * 3
    # 4 × 85,000 + 7.5 × 9,500 + 24,000 + 1,600 + 2 × 4,500, and 2 × 7,000 once.
    assert shown["statement"]["contracts"][0]["net"] == "459850.00"
    assert control_layer("contract", "list", "--json").json == []
