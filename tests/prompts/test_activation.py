"""Activation, rollback and their history."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_layer import (
    ConflictError,
)
from control_layer._language.choice import LANGUAGES, speaking
from control_layer.prompts import Registry, Role
from control_layer.prompts._starter import starter


def test_rollback_steps_back_and_the_history_keeps_everything(registry):
    a, b, c, d = (registry.create("orders", name, name).id for name in "abcd")
    registry.activate(b, expect=a, by="ci", note="лучше")
    registry.activate(c)
    assert registry.rollback("orders").id == b
    registry.activate(d)
    with pytest.raises(ConflictError):
        registry.rollback("orders", expect=c)
    assert [registry.rollback("orders").id for _ in range(2)] == [b, a]
    with pytest.raises(ConflictError, match="no earlier"):
        registry.rollback("orders")
    history = registry.history("orders")[::-1]
    assert [line.version_id for line in history] == [a, b, c, b, d, b, a]
    assert (history[1].previous_id, history[1].activated_by, history[1].note) == (
        a,
        "ci",
        "лучше",
    )


def test_activation_and_rollback_behave_as_a_stack():
    registry, roles = Registry(), iter(range(10**6))

    @given(st.lists(st.integers(-2, 2), max_size=8))
    def check(steps):
        role = f"role{next(roles)}"
        ids = [registry.create(role, "v", "Body").id for _ in range(3)]
        stack = ids[:1]
        for step in steps:
            if step >= 0:
                registry.activate(ids[step], expect=stack[-1])
                stack += [] if ids[step] == stack[-1] else [ids[step]]
            elif len(stack) > 1:
                stack.pop()
                registry.rollback(role)
            assert registry.active(role).id == stack[-1]

    check()


def test_a_new_placeholder_needs_force(registry):
    first = registry.create("orders", "v", "## Input\n{text}")
    wider = registry.edit(first.id, "## Input\n{text} {date}")
    with pytest.raises(ConflictError, match=r"\{date\}"):
        registry.activate(wider.id)
    assert registry.activate(wider.id, force=True).is_active
    assert registry.history("orders")[0].forced


def test_rollback_does_not_restore_a_version_that_the_code_can_no_longer_run():
    registry = Registry()
    registry.activate(registry.edit(registry.create("orders", "v", "{a}").id, "{b}").id, force=True)
    registry = Registry(roles=[Role("orders", variables=["b"])])
    with pytest.raises(ConflictError, match="does not supply"):
        registry.rollback("orders")
    assert registry.active("orders").body == "{b}"
    assert registry.rollback("orders", force=True).body == "{a}"


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_starters_hints_are_found_in_each_language(registry, language):
    def has_hints(body):
        return "The starter's hints" in str(registry.lint(registry.create("o", "v", body).id))

    with speaking(language):
        body = starter()
    assert has_hints(body)
    assert has_hints(body.replace("\n(", "\nOrders. ("))
    assert not has_hints("Leave a gap such as (Write here: the name) in the form.")
