"""The search for examples."""

import json
from dataclasses import replace

import pytest
from eval_parts import ONCE, SCHEMA, orders
from upstream import Status

from control_layer._core.errors import (
    ConfigurationError,
    ControlLayerError,
)
from control_layer.evals import Case, Evals
from control_layer.prompts import Registry
from control_layer.testing import ScriptedModel


def learner(prompt):
    """Gives a count only if one of its examples has one."""
    number = int(prompt.rpartition("Заказ ")[2].partition(":")[0])
    taught = '"count": ' in prompt.partition("Assistant:")[2]
    return json.dumps({"item": "стойки"} | ({"count": number} if taught else {}))


def test_improve_saves_the_best_examples_as_a_fork_and_activates_nothing(registry):
    active = registry.create("orders", "v", "Extract.", schema=SCHEMA)
    cases = orders(40, critical=range(0, 40, 2))
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return learner(prompt)

    improvement = Evals(registry, model).improve("orders", cases, budget=60, max_examples=2)
    fork, comparison = improvement.version, improvement.comparison
    assert (fork.parent_id, len(fork.examples)) == (active.id, 2)
    assert registry.active("orders").id == active.id
    assert comparison.verdict == "better"

    held_out = [result.case.input for result in comparison.new.results]
    assert 0 < improvement.search_calls == len(prompts) - 2 * len(held_out) <= 60
    searched = "\n".join(prompts[: improvement.search_calls])
    assert [text for text in held_out if text in searched] == []
    assert not {given for given, _ in fork.examples} & {c.input for c in cases if c.critical}


def test_improve_keeps_the_set_that_scored_best():
    registry, tried = Registry(), {}
    registry.create("orders", "v", "Extract.", schema=SCHEMA)

    def model(prompt):
        """Right only with the third example that it is ever shown."""
        *shown, asked = (int(part.partition(":")[0]) for part in prompt.split("Заказ ")[1:])
        tried.update(dict.fromkeys(shown))
        best = len(tried) > 2 and shown == [list(tried)[2]]
        return json.dumps({"item": "стойки", "count": asked if best else -1})

    evals = Evals(registry, model, concurrency=1)
    fork = evals.improve("orders", orders(60), budget=120, max_examples=1).version
    assert len(tried) > 3
    assert fork.examples[0][1]["count"] == list(tried)[2]


def test_retries_count_against_the_budget_of_the_search():
    registry = Registry()
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return learner(prompt) if "no JSON" in prompt else "No."

    improvement = Evals(registry, model).improve("orders", orders(60), budget=50)
    judging = 2 * 2 * len(improvement.comparison.new.results)
    assert 40 < improvement.search_calls == len(prompts) - judging <= 50


def test_improve_saves_nothing_after_an_outage_or_with_too_few_cases():
    registry = Registry()
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    evals = Evals(registry, ScriptedModel([ConnectionError()]), config=ONCE)
    with pytest.raises(ControlLayerError, match="The search stopped"):
        evals.improve("orders", orders(30), max_examples=2)
    with pytest.raises(ConfigurationError, match="at least 4 cases"):
        evals.improve("orders", orders(3))
    assert len(registry.list("orders")) == 1


@pytest.mark.parametrize("budget", [8, 20, 39, 200])
def test_a_model_that_refuses_the_key_leaves_no_version_whatever_the_budget(
    upstream, monkeypatch, budget
):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.openai_url)
    upstream.script(lambda request: Status(401))
    registry = Registry()
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    for size in (4, 30):  # of four cases, only one set can be drawn
        with pytest.raises(ControlLayerError, match=r"The search stopped.*401"):
            Evals(registry, "openai:scripted").improve("orders", orders(size), budget=budget)
    assert len(registry.list("orders")) == 1


def test_nothing_is_saved_on_too_small_a_budget_or_without_one_valid_answer():
    registry = Registry()
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    with pytest.raises(ConfigurationError, match=r"budget of 1 is too small.*at least 8 calls"):
        Evals(registry, learner).improve("orders", orders(30), budget=1)
    with pytest.raises(ControlLayerError, match="no call gave a valid answer"):
        Evals(registry, lambda prompt: "No.").improve("orders", orders(30), budget=30)
    assert len(registry.list("orders")) == 1


def test_the_versions_own_examples_are_replaced_only_by_better_ones_and_the_notes_say_so():
    registry = Registry()
    own = [("Заказ 999: стойки", {"item": "стойки"})]
    registry.create("orders", "v", "Extract.", schema=SCHEMA, examples=own)

    with pytest.raises(ControlLayerError, match="No set of examples beat the version's own"):
        Evals(registry, lambda prompt: learner(prompt) if "999" in prompt else "{}").improve(
            "orders", orders(30), budget=60
        )
    fork = Evals(registry, learner).improve("orders", orders(30), budget=60).version
    assert own[0] not in fork.examples
    assert "They replace the version's own 1 example." in fork.notes


def test_a_search_that_was_stopped_goes_on_to_the_same_result_and_pays_for_nothing_twice(registry):
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    model = Flaky(fails_at=25)
    evals = Evals(registry, model.answer, config=ONCE, concurrency=1)
    with pytest.raises(ControlLayerError, match="Start it again"):
        evals.improve("orders", orders(40), budget=60)
    resumed = evals.improve("orders", orders(40), budget=60)
    assert resumed.search_reused == 25
    assert len(model.log.prompts) == len(set(model.log.prompts))

    registry.delete(resumed.version.id)  # as a job does that is cancelled while it judges
    paid = len(model.log.prompts)
    assert evals.improve("orders", orders(40), budget=60).comparison.complete
    assert len(model.log.prompts) == paid

    afresh = evals.improve("orders", orders(40), budget=60, fresh=True)
    assert (afresh.search_reused, afresh.version.examples) == (0, resumed.version.examples)
    assert len(model.log.prompts) == 2 * paid


class Flaky:
    """`learner`, with one outage. Its state is out of sight, or it would be another model."""

    class Log:
        __slots__ = ("fails_at", "prompts")

    def __init__(self, fails_at):
        self.log = self.Log()
        self.log.fails_at, self.log.prompts = fails_at, []

    def answer(self, prompt):
        if len(self.log.prompts) == self.log.fails_at:
            self.log.fails_at = None
            raise ConnectionError
        self.log.prompts.append(prompt)
        return learner(prompt)


def test_the_gate_counts_no_case_that_the_search_saw(registry):
    first = registry.create("orders", "v", "Extract.", schema=SCHEMA)
    evals, cases = Evals(registry, learner), orders(30)
    improvement = evals.improve("orders", cases, budget=60, max_examples=2)
    held_out = {result.case.id for result in improvement.comparison.new.results}
    edited = registry.edit(improvement.version.id, "Extract it.", name="edited")

    # Under other ids and with other spacing they are still known, also in an edit of the fork.
    renamed = [replace(case, id=f"x{case.id}", input=case.input + "  ") for case in cases]
    new = Case(id="new", input="Заказ 77: стойки", expected={"item": "стойки", "count": 77})
    promotion = evals.promote(edited.id, [*renamed, new])
    report = promotion.to_dict()
    assert {case["id"] for case in report["improved"]} == {"new", *(f"x{id}" for id in held_out)}
    assert registry.history("orders")[0].evidence["cases"] == len(held_out) + 1 == 13
    assert sum("search" in why for why in report["left_out"].values()) == 16
    for pair in (report["runs"], report["runs"][::-1]):
        assert evals.compare_runs(*pair).to_dict()["cases"] == 13

    # Once both versions descend from the search, it favours neither.
    assert evals.compare(improvement.version.id, edited.id, cases).to_dict()["cases"] == 28
    assert evals.compare(edited.id, first.id, cases).to_dict()["cases"] == 12


def test_a_gain_only_on_searched_cases_does_not_pass_and_a_critical_one_is_still_guarded():
    registry, cases = Registry(), orders(30, critical=range(0, 30, 3))
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    improvement = Evals(registry, learner).improve("orders", cases, budget=60, max_examples=2)
    unseen = tuple(result.case.input for result in improvement.comparison.new.results)

    def overfitted(prompt):
        return '{"item": "стойки"}' if prompt.endswith(unseen) else learner(prompt)

    def harmed(prompt):
        return "{}" if "Assistant:" in prompt and not prompt.endswith(unseen) else learner(prompt)

    fork = improvement.version.id
    refusal = Evals(registry, overfitted).promote(fork, cases, accept_unclear=True).refusal
    assert refusal == "It scores no higher than the active version."
    assert "Critical cases regressed" in Evals(registry, harmed).promote(fork, cases).refusal


def test_the_sets_show_common_shapes_or_full_ones_and_the_model_decides():
    registry, full = Registry(), {"item": "стойки", "count": 1, "site": "Орёл"}
    registry.create("orders", "v", "Extract.", schema={"type": "object"})
    cases = [
        replace(c, expected=full if n % 4 == 0 else {"item": "стойки"})
        for n, c in enumerate(orders(60))
    ]

    def parrot(prompt):
        return prompt.rpartition("Assistant:")[2].partition("User:")[0] or "{}"

    def contrary(prompt):
        return '{"item": "стойки"}' if "Орёл" in prompt else "{}"

    for model, shown in ((parrot, {"item": "стойки"}), (contrary, full)):
        fork = Evals(registry, model).improve("orders", cases, budget=40, max_examples=1).version
        assert [reply for _, reply in fork.examples] == [shown]


def test_the_verdict_says_when_it_cannot_know_what_a_search_saw(registry):
    first = registry.create("orders", "v", "Extract.", schema=SCHEMA)
    notes = "Examples found by search: c1"  # as release 0.1.0 saved it, or as it is imported
    fork = registry.edit(first.id, "Extract it.", name="improved", notes=notes)
    edited = registry.edit(fork.id, "Extract that.")
    evals = Evals(registry, learner)
    assert "not recorded here" in evals.compare(first.id, edited.id, orders(2)).explanation
    assert "not recorded here" not in evals.compare(fork.id, edited.id, orders(2)).explanation


def test_a_search_that_finds_the_same_again_saves_no_second_fork(registry):
    registry.create("orders", "v", "Extract.", schema=SCHEMA)
    evals = Evals(registry, learner)
    first, again = (evals.improve("orders", orders(15), budget=20).version for _ in range(2))
    assert first.id == again.id
    assert len(registry.list("orders")) == 2
