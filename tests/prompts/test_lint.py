"""Advice on a prompt."""

import re

from control_layer import ControlLayer
from control_layer._language.choice import speaking
from control_layer._language.messages import translated
from control_layer.prompts import Registry
from control_layer.testing import ScriptedModel

SCHEMA = {"type": "object", "properties": {"я": {"type": "string"}, "a": {}}, "required": ["я"]}


def test_lint_names_each_weak_spot():
    registry = Registry()
    body = "## Rules\nToday is {date}.\n## Task\nExtract.\n```\n## Edge cases\n```"
    report = registry.lint(
        registry.create("orders", "v", body, schema=SCHEMA, examples=[("x", {})]).id
    )
    patterns = [
        "Missing.*edge cases",
        "'task' belongs before 'rules'",
        "{date} is in the static",
        "Example 1 fails.*я",
    ]
    assert all(re.search(*pair) for pair in zip(patterns, report.warnings, strict=True))
    assert list(report.tokens) == ["rules", "task", "output contract", "examples"]


def test_a_finding_is_russian_for_its_reader_and_a_problem_english_for_the_model(registry):
    schema = {"properties": {"n": {"type": ["integer", "null"]}}, "required": ["n", "m"]}
    version = registry.create("orders", "v", "Body", schema=schema, examples=[("а", {"n": "два"})])
    model = ScriptedModel([{"n": "два"}, {"n": 2, "m": 1}])
    with speaking("ru"):
        said = translated(registry.lint(version.id).warnings[-1])
        packet = ControlLayer(model, prompt=registry.prompt("orders")).run("а")
    assert "m: обязательное поле отсутствует" in said
    assert re.search("n: нужен тип (null или integer|integer или null)", said)
    assert "m: is required but missing" in packet.trace[1].messages[-1]["content"]
    failed = ControlLayer(ScriptedModel([{}] * 3), prompt=registry.prompt("orders")).run("а")
    assert type(failed.to_dict()["validation"]["message"]) is str
