"""Removing a role."""

import pytest

from control_layer import ConflictError, ControlLayer, NotFoundError
from control_layer.evals import Case, Evals
from control_layer.prompts import Draft, Registry, Role
from control_layer.testing import ScriptedModel


def test_an_unused_role_leaves_the_lists_and_nothing_is_erased(registry):
    first = registry.create("orders", "v", "One.")
    second = registry.activate(registry.edit(first.id, "Two.").id)
    other = registry.create("other", "v", "One.")
    layer = ControlLayer(ScriptedModel(["x"]), prompt=registry.prompt("orders"))

    assert [it.id for it in registry.remove_role("orders")] == [second.id, first.id]
    assert (registry.list(), registry.history("orders")) == ([other], [])
    assert registry.get(first.id).body == "One."
    with pytest.raises(NotFoundError, match="no active version"):
        layer.run("x")
    with pytest.raises(NotFoundError, match="There is no role"):
        registry.remove_role("orders")
    with pytest.raises(ConflictError, match="no earlier activation"):
        registry.rollback("orders")

    again = registry.create("orders", "v", "Three.")
    registry.prompt("orders")
    assert layer.run("x").prompt_version == again.id
    assert [line.version_id for line in registry.history("orders")] == [
        again.id,
        second.id,
        first.id,
    ]


def test_a_role_that_anything_has_used_stays(registry):
    evals = Evals(registry, model=ScriptedModel(["x"]))
    for role in ("called", "labelled", "tried", "second"):
        registry.create(role, "v", "One.")
    ControlLayer(ScriptedModel(["x"]), prompt=registry.prompt("called")).run("x")
    evals.golden.add("labelled", [Case(input="a", expected="x")])
    evals.run("tried", [Case(input="a", expected="x")])
    registry.create("first", "v", "One.", settings={"confirm": "second"})
    Registry(roles=[Role("coded", default=Draft(body="One."))]).active("coded")

    stored = registry.list()
    for role, cause in {
        "called": "calls have used it",
        "labelled": "golden cases",
        "tried": "eval runs",
        "second": "'first' names it in confirm",
        "coded": "defined in code",
    }.items():
        with pytest.raises(ConflictError, match=cause):
            registry.remove_role(role)
    assert registry.list() == stored
