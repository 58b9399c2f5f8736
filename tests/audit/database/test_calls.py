"""What the server reads from the database agrees with the files."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import product

import pytest
from audit_parts import audit_with, line, stored_calls
from databases import sql

from control_layer import ConfigurationError, ControlLayer, NotFoundError
from control_layer._audit.statistics import Selection

START = datetime(2026, 3, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


@pytest.fixture
def traffic(database_url):
    """Four days of calls, stored in several batches, some of which part a call's lines."""
    chance = random.Random(6)
    audit, calls, made = audit_with(rotate_megabytes=0.03), stored_calls(), []
    for number in range(400):
        # On a coarse grid, so that calls share moments and sit on the edges of periods.
        moment = START + chance.randrange(4 * 72) * 20 * MINUTE
        call = {
            "timestamp": moment.isoformat(),
            "model": chance.choice(["fast", "большая"]),
            "prompt_version": chance.choice(["v1", "v2", None]),
            "user": chance.choice(["anna", "boris"]),
            "input_tokens": chance.randrange(100),
            "cost": f"0.000{chance.randrange(1000)}",
        }
        outcome = chance.choice(["passed", "passed", "fallback", "timeout", "refusal"])
        made.append(call | {"id": str(number), "outcome": outcome, "moment": moment})
        if outcome == "fallback":
            audit.log(line(number, **call, passed=False, failure_mode="timeout", final=False))
            call |= {"model": "spare", "event": "fallback"}
        elif outcome != "passed":
            call |= {"passed": False, "failure_mode": outcome}
        if number % 25 == 0:
            calls.catch_up()
        audit.log(line(number, **call, total_latency_ms=chance.lognormvariate(6, 2)))
    calls.catch_up()
    return audit, calls, made


def test_summary_and_series_agree_with_the_files(traffic):
    audit, calls, _ = traffic
    spans = [(None, None), (20, 40), (41, 4001), (1440, 2880), (1399, None), (None, 61), (9, 9)]
    for span, model, version in product(spans, [None, "большая", "spare"], [None, "v2"]):
        since, until = (minutes and START + minutes * MINUTE for minutes in span)
        expected = audit.stats(since=since, until=until, model=model, prompt_version=version)
        selection = Selection(since, until, model, version)
        found = calls.summary(selection)
        for name in ("calls", "pass_rate", "pass_rate_without_fallbacks", "failure_distribution"):
            assert getattr(found, name) == getattr(expected, name)
        assert (found.input_tokens, found.cost) == (expected.input_tokens, expected.cost)
        for name in ("p50", "p90", "p99"):
            exact = expected.latency_ms[name]
            assert (getattr(found.latency_ms, name) or 0) == pytest.approx(exact, rel=0.021)
        if until:
            points = calls.series(selection)
            assert sum(point.calls for point in points) == found.calls
            assert sum(point.cost or 0 for point in points) == (found.cost or 0)


def test_a_series_has_a_point_for_every_interval(traffic):
    _, calls, made = traffic
    points = calls.series(Selection(START - 120 * MINUTE, START + 1440 * MINUTE))
    hours = [START + hour * 60 * MINUTE for hour in range(-2, 24)]
    assert [point.start for point in points] == hours
    assert [point.calls for point in points] == [
        sum(call["moment"].replace(minute=0) == hour for call in made) for hour in hours
    ]
    assert points[0].latency_ms.p50 is None
    assert calls.models() == ["fast", "spare", "большая"]
    assert calls.prompt_versions() == ["v1", "v2"]


def test_pages_hold_each_matching_call_once_newest_first(traffic):
    _, calls, made = traffic
    newest_first = sorted(made, key=lambda call: (call["moment"], int(call["id"])), reverse=True)
    spans = [(None, None), (START + 400 * MINUTE, START + 3000 * MINUTE)]
    choices = spans, [None, "fast"], [None, "v1"], [None, "failed", "fallback"], [None, "anna"]
    for (since, until), model, version, outcome, user in product(*choices):
        outcomes = {"failed": ["timeout", "refusal"], "fallback": ["fallback"]}.get(outcome)
        expected = [
            call["id"]
            for call in newest_first
            if (since is None or since <= call["moment"] < until)
            and model in (None, call["model"])
            and version in (None, call["prompt_version"])
            and user in (None, call["user"])
            and (outcomes is None or call["outcome"] in outcomes)
        ]
        found, before = [], None
        selection = Selection(since, until, model, version)
        while page := calls.recent(selection, outcome=outcome, user=user, limit=23, before=before):
            found += [row.audit_id for row in page]
            before = page[-1].place
        assert found
        assert found == expected


def test_a_row_sums_up_a_real_call(database_url):
    def broken(prompt):
        return "no JSON"

    layer = ControlLayer(broken, schema={"type": "object"})
    layer.register_fallback("canned", lambda text: "{}")
    packet = layer.run("How many racks?", user="анна")
    calls = stored_calls()
    calls.catch_up()
    [row] = calls.recent(user="анна")
    assert (row.model, row.answered_by, row.outcome) == ("broken", "canned", "fallback")
    assert (row.attempts, row.latency_ms) == (packet.attempts, packet.total_latency_ms)
    assert calls.records(packet.audit_id) == layer.audit.call(packet.audit_id)


def test_the_cost_of_a_row_is_that_of_all_its_steps(database_url):
    audit, calls = audit_with(), stored_calls()
    audit.log(line("a", passed=False, final=False, cost="0.1", output_tokens=2))
    audit.log(line("a", cost="0.2", output_tokens=3))
    calls.catch_up()
    [row] = calls.recent()
    assert (row.cost, row.output_tokens) == (Decimal("0.3"), 5)


def test_a_call_whose_lines_are_deleted_during_a_read_is_left_out(database_url):
    audit, calls = audit_with(), stored_calls()
    audit.log(line("old"))
    audit.log(line("new"))
    calls.catch_up()
    sql(database_url, "DELETE FROM audit_records WHERE audit_id = 'old'")
    assert [row.audit_id for row in calls.recent()] == ["new"]


def test_bad_questions_get_plain_answers(database_url):
    calls = stored_calls()
    assert (calls.recent(), calls.series(), calls.summary().calls) == ([], [], 0)
    odd = "\0\ud800' OR 1=1 --" * 500
    assert calls.recent(Selection(model=odd), outcome=odd, user=odd) == []
    assert calls.summary(Selection(datetime.min, datetime.max, odd, odd)).calls == 0
    before_time = datetime.fromisoformat("0001-01-01T00:00+03:00")
    assert calls.series(Selection(before_time, datetime(1, 1, 2)))[0].calls == 0
    with pytest.raises(NotFoundError):
        calls.records(odd)
    for ask in (
        lambda: calls.recent(before="9" * 40 + "_1"),
        lambda: calls.recent(limit=0),
        lambda: calls.series(Selection(START, START + 3000 * MINUTE), "minute"),
    ):
        with pytest.raises(ConfigurationError):
            ask()
