# ruff: noqa: F811
"""The Calls pages in real Chromium, over six days of made-up audit lines and some real calls."""

import html
import json
import math
import random
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache

import pytest
from browser import MARKUP, chromium, page, screenshot, sign_in  # noqa: F401
from page_parts import click
from playwright.sync_api import expect
from server_process import Server, shared_server
from upstream import Status, Stream

from control_layer.prompts import Registry

SETTINGS = """
[config]
audit_content = true
base_delay_ms = 0
jitter_ms = 0
cb_failure_threshold = 3
cb_recovery_seconds = 3600

[models."Основная"]
model = "openai:main"
fallbacks = ["своя"]
price = { input = 1.2, output = 3, currency = "USD" }

[models."своя"]
model = "openai:own"
price = { input = 20, output = 80, currency = "RUB" }

[models.fragile]
model = "openai:fragile-7b"
"""
MODES = ["none", "schema_violation", "timeout", "constraint_violation", "refusal", "rate_limited"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory, toml=SETTINGS) as running:
        yield running


def append(server, lines):
    with (server.folder / ".control-layer" / "audit.jsonl").open("a") as log:
        log.write("".join(json.dumps(line) + "\n" for line in lines))


def traffic(version, count):
    """Each call is the list of its lines. Half of the failures go on to a fallback."""
    chance, now = random.Random(0), datetime.now(UTC)
    for number in range(count):
        mode = chance.choices(MODES, [880, 50, 30, 20, 10, 10])[0]
        latency = chance.lognormvariate(7 + math.sin(number / 240) / 3, 0.4)
        ended = now - timedelta(days=6) * (1 - number / count)
        line = {
            "audit_id": f"{chance.getrandbits(128):032x}",
            "timestamp": ended.isoformat(),
            "event": "attempt",
            "attempt": 1,
            "model": "gpt-oss-120b",
            "prompt_version": version,
            "user": chance.choice(["биллинг", "поддержка"]),
            "passed": mode == "none",
            "failure_mode": mode,
            "latency_ms": latency,
            "input_tokens": chance.randrange(900, 2000),
            "output_tokens": chance.randrange(500),
            "cost": "0.002",
        }
        end = {"final": True, "total_latency_ms": latency}
        end["outcome"] = "passed" if mode == "none" else mode
        if mode == "none" or number % 2:
            yield [line | end]
            continue
        saved = {"event": "fallback", "model": "qwen3-32b", "attempt": 2, "passed": True}
        saved |= {"failure_mode": "none", "outcome": "fallback"}
        yield [line | {"final": False}, line | end | saved]


def stat(page, label):
    return page.locator(".stat").filter(has=page.get_by_text(label, exact=True)).locator("strong")


@cache
def client(server, key):
    return server.client(key)


def cells(page, table):
    return page.locator(f"{table} tr").evaluate_all(
        r"rows => rows.map(row => [...row.cells].map(it => it.innerText.replace(/\s+/g, ' ')))"
    )


def number(text):
    return Decimal(re.search(r"[\d,.]*\d", text)[0].replace(",", ""))


def listed(server, address):
    address, count = f"{address}&limit=200", 0
    while address:
        text = client(server, "editor").get(address).text
        count += text.count("<time ")
        following = re.search(r'rel="next" href="(.*?)"', text)
        address = following and html.unescape(following[1])
    return count


def ask(server, key, model, path="chat/completions", headers=None, **more):
    turns = [{"role": "user", "content": "Привет"}]
    said = {"input": "Привет"} if path == "responses" else {"messages": turns, "max_tokens": 99}
    body = {"model": model} | said | more
    return client(server, key).post(f"/v1/{path}", json=body, headers=headers)


def test_with_no_calls_the_pages_say_what_to_do(page, server):
    sign_in(page, server, "editor", "/calls?model=nobody")
    expect(page.get_by_text("To make a call, try a prompt")).to_be_visible()
    screenshot(page, "calls-empty")
    page.get_by_role("link", name="All calls").click()
    expect(page.get_by_text("No calls match")).to_be_visible()
    for path in ("/calls", "/calls/list", "/calls/0"):
        assert client(server, "caller").get(path).status_code == 403


def test_figures_plots_filters_and_pages(page, server):
    version = Registry(server.database_url).create("заявки", "первая", "Определи тему заявки.")
    calls = list(traffic(version.id, 3000))
    append(server, (line for call in calls for line in call))
    direct = sum(call[0]["passed"] for call in calls)
    passed = sum(call[-1]["passed"] for call in calls)
    lost = [call[0] for call in calls if call[-1]["failure_mode"] == "timeout"]

    sign_in(page, server, "editor", "/calls")
    page.get_by_label("Period").select_option("week")
    page.get_by_label("Prompt version").select_option(label=version.label)
    page.get_by_role("button", name="Apply").click()
    expect(stat(page, "Calls")).to_have_text("3,000")
    expect(stat(page, "Pass rate")).to_have_text(f"{passed / 3000:.1%}")
    expect(stat(page, "Without fallbacks")).to_have_text(f"{direct / 3000:.1%}")
    expect(stat(page, "Cost")).to_have_text(f"${sum(map(len, calls)) * 0.002:.2f}")
    expect(page.locator(".plot .mark", has_text=f"{version.label} activated")).to_have_count(5)
    bars = page.locator(".bars title").all_text_contents()
    assert sum(int(bar.rpartition(" ")[2]) for bar in bars) == 3000 - direct
    screenshot(page, "calls-overview")
    screenshot(page, "calls-overview", dark=True)

    by_model = {name: cost for name, *_, cost in cells(page, "#by-model tbody")}
    saved = sum(len(call) - 1 for call in calls)
    assert by_model == {
        "gpt-oss-120b": "$6.00",
        f"qwen3-32b a fallback in {saved} calls": f"${saved / 500:g}",
    }
    for table in ("#by-model", "#by-version", "#by-user"):
        *rows, total = ([number(cell) for cell in row[1:]] for row in cells(page, table)[1:])
        assert [sum(column) for column in zip(*rows, strict=True)] == total
        assert total[0] == 3000
    # The long lists are counted without the browser.
    counted = page.locator(":is(.stat, .breakdown) a[href^='/calls/list']").evaluate_all(
        "links => links.map(it => [it.getAttribute('href'), it.textContent])"
    )
    counts = {href: number(text) for href, text in counted}
    assert len(counts) > 20
    assert any("outcome=ok" in href for href in counts)
    for href, count in counts.items():
        assert count > 400 or listed(server, href) == count, href

    page.locator("#failures").get_by_role("row", name="No reply in time").get_by_role(
        "link"
    ).last.click()
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(len(lost))
    page.get_by_label("User").fill("БИЛЛИНГ")
    page.get_by_label("User").press("Enter")
    expect(rows).to_have_count(sum(line["user"] == "биллинг" for line in lost))
    expect(page.locator("#users option[value='поддержка']")).to_have_count(1)
    page.get_by_label("Period").select_option("hour")
    page.locator("[name=model]").select_option("qwen3-32b")
    click(page, "Apply")
    click(page, "Show the last year", "link")
    expect(page.get_by_label("Period")).to_have_value("year")
    expect(page.get_by_label("User")).to_have_value("биллинг")
    expect(page.get_by_label("Outcome")).to_have_value("timeout")
    expect(page.get_by_label("Prompt version")).to_have_value(version.id)

    page.goto(f"{server.url}/calls/list?model=GPT-oss-120B")
    screenshot(page, "calls-list")
    page.get_by_role("link", name="Older").click()
    fifty_first = f"/calls/{calls[-51][0]['audit_id']}"
    expect(rows.first.get_by_role("link").first).to_have_attribute("href", fifty_first)

    day = calls[1000][0]["timestamp"][:10]
    page.get_by_role("link", name="Overview").click()
    page.wait_for_url("**/calls?*")
    page.get_by_label("Period").select_option("dates")
    page.get_by_label("First day").fill("31.02.2026")
    page.get_by_label("Last day").fill(day)
    click(page, "Apply")
    expect(page.locator(".field", has_text="First day")).to_contain_text("Write a date that exists")
    expect(page.get_by_label("First day")).to_have_value("31.02.2026")
    expect(page.locator("[name=model]")).to_have_value("gpt-oss-120b")
    expect(page.locator(".stat")).to_have_count(0)
    page.get_by_label("First day").fill(day)
    page.get_by_role("button", name="Apply").click()
    of_the_day = sum(call[0]["timestamp"].startswith(day) for call in calls)
    expect(stat(page, "Calls")).to_have_text(str(of_the_day))


def test_only_an_admin_reads_what_was_said_and_markup_shows_as_text(page, server):
    server.upstream.script(f"Две стойки {MARKUP}", '{"стоек": 2}')
    asked = {
        "model": "default",
        "messages": [{"role": "user", "content": "Сколько стоек в заказе клиента?"}],
        "response_format": {"type": "json_object"},
    }
    client(server, "caller").post("/v1/chat/completions", json=asked).raise_for_status()
    newest = client(server, "admin").get("/api/calls?user=caller").json()["items"][0]

    sign_in(page, server, "admin", f"/calls/{newest['audit_id']}")
    expect(page.get_by_role("heading", name="Attempt")).to_have_count(2)
    expect(page.get_by_text(f"Две стойки {MARKUP}", exact=True).first).to_be_visible()
    expect(page.locator("#injected")).to_have_count(0)
    screenshot(page, "calls-call")

    sign_in(page, server, "editor", f"/calls/{newest['audit_id']}")
    expect(page.get_by_text("Only an admin can read what was said.")).to_be_visible()
    assert "стойки" not in page.content()
    assert "стоек" not in page.content()


def test_any_id_that_a_client_holds_opens_its_call(page, server):
    sign_in(page, server, "editor", "/calls/find")

    def find(typed):
        page.get_by_role("searchbox").fill(typed)
        click(page, "Find")

    def opens(typed):
        found = client(server, "editor").get("/calls/find", params={"id": typed})
        return found.headers["location"].removeprefix("/calls/")

    for path in ("chat/completions", "responses", "messages"):
        server.upstream.script("Здравствуйте")
        reply = ask(server, "caller", "своя", path)
        audit_id = reply.headers["x-control-layer-audit-id"]
        for typed in (reply.json()["id"], reply.headers["x-request-id"], audit_id[:8].upper()):
            assert opens(typed) == audit_id

        server.upstream.script(Status(400))
        error = ask(server, "caller", "своя", path).json()["error"]
        assert opens(error["request_id"]) == error["audit_id"]
        refused = ask(server, "caller", "нет-такой", path)
        assert refused.json()["error"]["request_id"] == refused.headers["x-request-id"]

        server.upstream.script(Stream(["Начало ответа. " * 20], finish=None))
        broken = ask(server, "admin", "default", path, stream=True)
        last = json.loads(broken.text.rpartition("data: ")[2])
        error = last.get("response", last)["error"]
        assert broken.status_code == 200
        assert opens(error["request_id"]) == error["audit_id"]
        server.upstream.script("Здравствуйте")
        ask(server, "admin", "default")

    find(f" {reply.json()['id']} ")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Call {audit_id[:8]}")
    expect(page.locator(".facts")).to_contain_text(reply.headers["x-request-id"])
    for _ in range(2):
        ask(server, "caller", "своя", headers={"x-request-id": "Order-17"})
    page.goto(f"{server.url}/calls/list")
    find("order-17")
    expect(page.locator("tbody tr")).to_have_count(2)
    find("chatcmpl-0000000000")
    expect(page.get_by_role("alert")).to_contain_text("No call has this id.")


def test_small_costs_are_shown_each_in_its_currency(page, server):
    server.upstream.script(
        "Да", lambda request: "Да" if request.json["model"] == "own" else Status(401)
    )
    for _ in range(2):
        ask(server, "editor", "Основная").raise_for_status()
    sign_in(page, server, "editor", "/calls/list?model=основная")
    assert [row[-1] for row in cells(page, "tbody")] == ["0.0006 RUB", "$0.000027"]
    page.goto(f"{server.url}/calls?period=hour")
    expect(stat(page, "Cost")).to_have_text(re.compile(r"^\$[\d.]+ \+ [\d.]+ RUB$"))
    assert ["editor", "2", "30", "$0.000027 0.0006 RUB"] in cells(page, "#by-user")
    stats = client(server, "editor").get("/api/calls/stats?model=своя").json()
    assert (stats["cost"], list(stats["other_costs"])) == (None, ["RUB"])

    page.goto(f"{server.url}/language/ru?next=/calls/list?model=основная")
    assert [row[-1] for row in cells(page, "tbody")] == ["0,0006 ₽", "0,000027 $"]


def test_plots_rows_and_days_are_in_the_browsers_zone(page, server):
    times = ["2026-02-28T20:59", "2026-02-28T21:00", "2026-03-01T20:59", "2026-03-01T21:00"]
    lines = ({"audit_id": it, "timestamp": it, "model": "ночная", "passed": True} for it in times)
    append(server, lines)
    context = page.context.browser.new_context(timezone_id="Europe/Moscow")
    tab = context.new_page()
    sign_in(tab, server, "editor", "/calls?model=ночная&first=01.03.2026&last=01.03.2026")
    expect(tab.locator(".plots header").first).to_contain_text("by hour, time zone: Moscow")
    expect(stat(tab, "Calls")).to_have_text("2")
    ended = ["1 Mar 2026, 23:59", "1 Mar 2026, 00:00"]
    expect(tab.locator(".calls time")).to_have_text(ended)
    points = tab.locator(".plot").first.locator("circle title").all_text_contents()
    assert points[::23] == ["Calls, 1 Mar 2026, 00:00: 1", "Calls, 1 Mar 2026, 23:00: 1"]
    context.close()


def test_a_breaker_is_shown_under_its_role_and_its_alias(page, server):
    def states():
        page.reload()
        return {(model, role): state for model, role, state in cells(page, "#breakers tbody")}

    registry = Registry(server.database_url)
    for role in ("падает", "работает"):
        registry.create(role, "первая", f"Эта роль {role}.")
    server.upstream.script(lambda request: "Да" if "работает" in request.prompt else Status(500))
    ask(server, "caller", "prompt:работает").raise_for_status()
    for model in ("fragile", "prompt:падает"):
        assert ask(server, "caller", model).is_error
    sign_in(page, server, "editor", "/calls?model=fragile")
    assert states()["fragile", "No role"].startswith("paused for 1 key")
    shut_out = {"model": "fragile-7b", "state": "closed", "users_shut_out": 1}
    assert shut_out in client(server, "editor").get("/api/calls/circuits").json()["items"]

    assert ask(server, "editor", "prompt:падает").is_error
    shown = states()
    assert shown["scripted", "падает"] == "paused Calls skip it for now."
    assert shown["scripted", "работает"] == "answering Calls go through."
    screenshot(page, "calls-few")


def test_a_breaker_is_green_only_while_its_model_answers(page, upstream):
    """The pause is over by the time that a page has loaded."""
    toml = "[config]\nmax_attempts = 1\ncb_failure_threshold = 2\ncb_recovery_seconds = 0.001"
    with Server(upstream, toml=toml) as server:

        def state_after(step, *keys):
            upstream.script(step)
            for key in keys:
                ask(server, key, "default")
            sign_in(page, server, "editor", "/calls")
            return page.locator("#breakers .badge").inner_text()

        assert state_after(Status(500), "caller", "caller") == "no reply"
        assert state_after(Status(500), "editor") == "not tried since"
        assert state_after("Да", "admin") == "answering"
        assert state_after(Status(401), "admin") == "no reply"


@pytest.mark.parametrize(
    ("dates", "said"),
    [
        ("first=2026-02-01&last=2026-01-01", "The first day is after the last."),
        ("first=1970-01-01&last=9999-12-31", "The year is from 1970 to 2999."),
    ],
)
def test_dates_that_cannot_be_are_named_at_their_field(server, dates, said):
    for path in ("/calls", "/calls/list"):
        assert f'role="alert">{said}' in client(server, "editor").get(f"{path}?{dates}").text


def test_a_line_of_the_users_own_is_shown_whatever_it_holds(page, server):
    names = dict.fromkeys(["audit_id", "model", "user", "prompt_version", "failure_mode"], MARKUP)
    odd = {"latency_ms": "slow", "flags": 3, "event": [], "content": 7, "message": {"a": MARKUP}}
    append(server, [names | odd | {"timestamp": datetime.now(UTC).isoformat()}])
    sign_in(page, server, "admin", "/calls")
    expect(page.locator("main")).to_contain_text(MARKUP)
    expect(page.locator("#injected")).to_have_count(0)
    page.locator(".calls").get_by_role("row", name="<img src").get_by_role("link").click()
    expect(page.get_by_role("heading", name="1. Record")).to_be_visible()
    expect(page.locator("#injected")).to_have_count(0)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("?period=ever", 400),
        ("?period=dates", 200),
        ("?period=dates&first=1970-01-01&last=2999-12-31", 200),
        ("/list?user=%00&failure=%00", 200),
        ("/find?id=%00", 200),
        ("?version=%00&model=%00", 200),
        ("/list?cursor=next", 400),
        ("/nobody", 404),
    ],
)
def test_a_bad_address_is_refused(server, path, status):
    assert client(server, "editor").get(f"/calls{path}").status_code == status
