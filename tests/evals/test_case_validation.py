"""Cases that do not suit a version are refused or warned of before any call."""

import json
from dataclasses import replace

import pytest
from eval_parts import SCHEMA, STRICT, body, clerk, orders, two_versions

from control_layer._core.errors import (
    ConfigurationError,
    NotFoundError,
)
from control_layer.evals import Case, Evals
from control_layer.prompts import Registry, Role
from control_layer.testing import ScriptedModel


def with_scorer(scorer, replies):
    registry = Registry(roles=[Role("tags", scorer=scorer)])
    registry.create("tags", "v", "List the tags.")
    model = ScriptedModel(replies)
    return Evals(registry, model, concurrency=1), model


def label(path):
    return json.loads(path.read_text("utf-8"))


@pytest.mark.parametrize(
    ("scorer", "message"),
    [(lambda e, a: e["tags"], "'bad' cannot be scored. TypeError"), (lambda e, a: 7, "0 to 1")],
)
def test_a_scorer_that_fails_on_a_label_costs_no_call(scorer, message):
    evals, model = with_scorer(scorer, ["x"])
    with pytest.raises(ConfigurationError, match=message):
        evals.run("tags", [Case(id="bad", input="x", expected="y")])
    assert model.prompts == []


def test_cases_that_do_not_suit_either_version_cost_no_call():
    registry, model = Registry(), ScriptedModel(["{}"])
    old, new = two_versions(registry, [], [])
    evals = Evals(registry, model)
    with pytest.raises(ConfigurationError, match="'c0' lacks a variable"):
        evals.compare(old.id, registry.edit(new.id, "For {customer}.").id, orders(2))
    with pytest.raises(ConfigurationError, match="as a JSON object"):
        evals.run(old.id, [Case(input="x", expected='{"count": 1}')])
    with pytest.raises(NotFoundError, match="no golden cases"):
        evals.run(old.id)
    assert (model.prompts, evals.runs()) == ([], [])


def test_a_case_must_have_the_input_that_the_prompt_has_a_place_for():
    registry = Registry()
    registry.create("r", "v", "Ответь.\n## Input\n{site}: {input}")
    golden = Evals(registry).golden
    with pytest.raises(ConfigurationError, match=r"a value for \{input\}"):
        golden.add("r", [Case(variables={"site": "Орёл"}, expected="да")])
    assert golden.add("r", [Case(input="Стойка", variables={"site": "Орёл"}, expected="да")])


def test_a_word_in_place_of_a_number_is_warned_of(caplog):
    registry = Registry()
    registry.create("orders", "v", body(), schema=SCHEMA)
    evals, (case,) = Evals(registry, clerk), orders(1)
    evals.run("orders", [replace(case, expected={"item": "стойки", "count": "0"})])
    assert "labels_cannot_match" not in caplog.text
    evals.run("orders", [replace(case, expected={"item": "стойки", "count": "ноль"})])
    assert "labels_cannot_match" in caplog.text


def test_variables_that_the_prompt_never_shows_cost_no_run():
    registry = Registry()
    registry.create("r", "v", "Answer.")
    with pytest.raises(ConfigurationError, match="an empty input"):
        Evals(registry, clerk).run("r", [Case(variables={"a": "x"}, expected="y")])


@pytest.mark.parametrize(
    ("label", "warned"),
    [({"item": "x"}, True), ({"item": 1, "count": 1}, True), ({"item": "x", "count": 1}, False)],
)
def test_a_label_that_no_valid_reply_can_equal_is_warned_of(label, warned, caplog):
    registry = Registry()
    registry.create("orders", "v", body(), schema=STRICT)
    Evals(registry).golden.add("orders", [Case(input="x", expected=label)])
    assert ("labels_cannot_match" in caplog.text) == warned


def test_a_repeated_member_of_a_set_is_not_warned_of(caplog):
    registry, tags = Registry(), {"type": "array", "uniqueItems": True}
    registry.create("r", "v", "Tag it.", schema={"type": "object", "properties": {"tags": tags}})
    Evals(registry).golden.add("r", [Case(input="x", expected={"tags": ["x", "y", "x"]})])
    assert "labels_cannot_match" not in caplog.text


LINES = {"properties": {"lines": {"items": {"properties": {"price": {"type": "number"}}}}}}


@pytest.mark.parametrize(
    ("schema", "label", "fault"),
    [
        (LINES, {"lines": [{"price": 1}, {"prise": 2}]}, "the schema has no field lines.prise"),
        (LINES, {"lines": [], "note": None}, ""),
        (LINES | {"additionalProperties": True}, {"note": "x"}, ""),
        (LINES | {"required": ["note"]}, {"note": "x"}, ""),
        ({"enum": ["да", "нет"]}, "может быть", "it does not fit the schema"),
        ({"enum": ["да", "нет"]}, "Да", ""),
    ],
)
def test_a_field_or_a_choice_that_the_schema_lacks_is_warned_of(schema, label, fault, caplog):
    registry = Registry()
    registry.create("r", "v", "Answer.", schema=schema)
    Evals(registry).golden.add("r", [Case(input="x", expected=label)])
    assert fault in caplog.text if fault else "labels_cannot_match" not in caplog.text
