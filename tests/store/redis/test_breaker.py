"""Breakers that real processes share through a real Redis."""

import asyncio
import itertools
import random
import subprocess
import sys

import pytest
from limit_parts import layer_of, modes
from redis_server import FORK, ONE_ATTEMPT, in_processes
from server_process import eventually
from upstream import Hang, Status

from control_layer import CircuitBreaker
from control_layer._core.limits.breaker import CircuitOpen, Ticket
from control_layer._server.pages.calls.breakers import rows
from control_layer._settings import load_settings
from control_layer._store.redis.breaker import RedisBreaker
from control_layer._store.state import breakers, circuits
from control_layer.testing import ScriptedModel

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def last_outcomes(model):
    return {it.status.last for it in breakers(load_settings()) if it.model == model} - {None}


def test_one_process_opens_the_circuit_for_all_who_call_that_model(redis_url, upstream):
    upstream.script(Status(500))
    layer = layer_of(upstream.model(), config=ONE_ATTEMPT)
    assert in_processes(1, lambda: modes(layer, [None] * 5)) == [["provider_error"] * 5]
    assert in_processes(3, lambda: modes(layer_of(upstream.model()), "a")) == [["circuit_open"]] * 3
    assert (layer.breaker.state, len(upstream.requests)) == ("open", 5)
    upstream.script("ok")
    assert layer_of(upstream.model(name="another")).run("x").ok
    assert layer_of(upstream.model("anthropic")).run("x").ok


def test_one_of_all_processes_is_the_probe(redis_url, upstream):
    upstream.script(Status(500), Hang())
    config = ONE_ATTEMPT | {"cb_failure_threshold": 1, "cb_recovery_seconds": 0}
    layer = layer_of(upstream.model(), config=config)
    layer.run("x")
    refused = FORK.Semaphore(0)

    async def work():
        calls = [asyncio.create_task(layer.arun("x")) for _ in range(5)]
        for call in calls:
            call.add_done_callback(lambda _: refused.release())
        await asyncio.to_thread(eventually, lambda: refused.get_value() >= 19)
        await asyncio.to_thread(all_refused.wait)
        return [call.result().failure_mode for call in calls if call.done()]

    all_refused = FORK.Barrier(4)
    heard = in_processes(4, lambda: asyncio.run(work()))
    assert list(itertools.chain(*heard)) == ["circuit_open"] * 19
    upstream.script("back")
    # The probe was cancelled as its process ended, and was given back.
    assert (layer.run("x").value, layer.breaker.state) == ("back", "closed")


def test_state_survives_a_restart_of_the_application(redis_url):
    program = """
from control_layer import *
from control_layer.testing import ScriptedModel
limits = RateLimits(requests=2, period_seconds=86400)
config = ControlLayerConfig(max_attempts=1, cb_failure_threshold=1, rate_limits=limits)
layer = ControlLayer(ScriptedModel([ConnectionError()]), config=config)
print(layer.run("x").failure_mode)
"""
    first = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (first.stdout, first.stderr) == ("provider_error\n", "")
    assert circuits(load_settings())["scripted"].state == "open"
    layer = layer_of(ScriptedModel(["ok"]), requests=2, period_seconds=86400)
    assert modes(layer, [None, None]) == ["circuit_open", "rate_limited"]


@pytest.mark.parametrize("shared", [True, False])
def test_a_user_who_is_shut_out_alone_is_counted(redis_url, monkeypatch, shared):
    if not shared:
        monkeypatch.delenv("CONTROL_LAYER_REDIS_URL")
    name = f"for-one-{shared}"
    layer = layer_of(ScriptedModel([ConnectionError()], name=name), config=ONE_ATTEMPT)
    modes(layer, "aaaa")
    assert circuits(load_settings())[name].users_shut_out == 0
    assert modes(layer, "aa") == ["provider_error", "circuit_open"]
    assert circuits(load_settings())[name].state == "closed"
    assert circuits(load_settings())[name].users_shut_out == 1
    (row,) = (it for it in rows(load_settings()) if it.post.route == name)
    assert (row.state, row.is_shared) == ("paused for 1 key", shared)
    layer.breaker.record_success()
    assert eventually(lambda: last_outcomes(name) == {"success"})


def test_nameless_functions_share_no_circuit(redis_url):
    config = ONE_ATTEMPT | {"cb_failure_threshold": 1}
    assert not layer_of(lambda prompt: 1 / 0, config=config).run("x").ok
    assert layer_of(lambda prompt: "ok", config=config).run("x").ok


def test_the_breakers_own_methods_reach_redis(redis_url):
    one, other = (layer_of(ScriptedModel(["ok"])).breaker for _ in "12")
    for _ in range(5):
        assert not other.is_open()
        one.record_failure()
    assert other.is_open()


@pytest.mark.parametrize("threshold", [1, 2, 3, 5])
def test_the_breaker_in_redis_agrees_with_the_one_in_memory(twins, threshold):
    twins.reset()
    chance = random.Random(threshold)
    local = CircuitBreaker(threshold, 30, _clock=twins)
    shared = RedisBreaker(threshold, 30, twins.link, ScriptedModel(["ok"]))
    in_flight, states = [], set()
    for step in chance.choices(["wait", "admit", "report"], [1, 4, 3], k=400):
        if step == "wait":
            twins.advance(chance.choice([5, 10, 20, 30]))
        elif step == "admit":
            user = chance.choice(["", "a", "a", "a", "b"])
            here, there = local._admit(user, 20), shared._admit(user, 20)
            if isinstance(here, CircuitOpen):
                assert there == here
            else:
                assert isinstance(there, Ticket)
                assert there.shared
                in_flight.append((here, there))
        elif in_flight:
            here, there = in_flight.pop(chance.randrange(len(in_flight)))
            (outcome,) = chance.choices(["success", "unknown", "failure"], [2, 1, 5])
            local._report(here, outcome)
            shared._report(there, outcome)
        assert shared.state == local.state
        states.add(local.state)
    assert states == {"closed", "open", "half_open"}
