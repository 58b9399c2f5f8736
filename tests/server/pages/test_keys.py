# ruff: noqa: F811
import os
import re
import subprocess

import pytest
from browser import chromium, page, refusal, session, sign_in  # noqa: F401
from page_parts import click
from playwright.sync_api import expect
from server_process import eventually, shared_server

ASKED = {"model": "own", "messages": [{"role": "user", "content": "Есть стойки?"}]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    price = 'price = { input = 1, output = 2, currency = "USD" }'
    toml = f'[models.own]\nmodel = "openai:scripted"\n{price}'
    with shared_server(tmp_path_factory, toml=toml) as running:
        yield running


def row_of(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=name))


def run(line, **variables):
    env = os.environ | {"no_proxy": "127.0.0.1"} | variables
    return subprocess.run(["sh", "-c", line], env=env, capture_output=True, text=True).stdout


def test_a_key_is_made_used_limited_and_revoked_and_its_holder_is_told(page, server):
    sign_in(page, server, "admin", "/keys")
    click(page, "New key")
    page.get_by_label("Whose it is").fill("Ольга")
    page.get_by_label("Role").select_option("editor")
    click(page, "Make the key")
    secret = page.locator("#secret").inner_text()
    assert '"items"' in run(page.locator("#curl").inner_text())
    hers = server.client(key=secret)
    server.upstream.script("Есть.")
    hers.post("/v1/chat/completions", json=ASKED).raise_for_status()
    eventually(lambda: server.key_store.all()[-1].last_used_at)

    click(page, "I have saved it")
    cells = row_of(page, "Ольга").get_by_role("cell")
    shown = ["editor", re.compile(r"\d\d:\d\d"), re.compile(r"\$0\.0+[1-9]"), "no limit"]
    expect(cells).to_contain_text(shown)
    assert secret not in page.content()

    row_of(page, "Ольга").get_by_role("button", name="Set a limit").click()
    page.get_by_role("textbox", name="Requests a minute").fill("2")
    click(page, "Save")
    expect(cells.nth(3)).to_have_text("2")
    eventually(lambda: hers.get("/api/roles").status_code == 429)
    refused = hers.post("/v1/chat/completions", json=ASKED)
    assert refused.json()["error"]["code"] == "rate_limited"
    assert 0 < int(refused.headers["retry-after"]) <= 30
    assert hers.get("/prompts").status_code == 200

    server.keys["Ольга"] = secret
    her_cookies = session(server, "Ольга")[1].cookies.items()
    row_of(page, "Ольга").get_by_role("button", name="Revoke").click()
    click(page, "Revoke the key")
    expect(row_of(page, "Ольга")).to_contain_text("revoked")
    told = "The key 'Ольга' was revoked. Ask an admin for a new one."
    eventually(lambda: hers.get("/v1/models").json()["error"]["message"] == told)

    page.context.add_cookies([{"name": n, "value": v, "url": server.url} for n, v in her_cookies])
    page.goto(f"{server.url}/contracts")
    expect(page.get_by_role("status")).to_have_text(told)
    with refusal(page, 401):
        page.get_by_label("Key").fill(secret)
        click(page, "Sign in")
        expect(page.get_by_role("alert")).to_have_text(told)


def test_the_last_admin_cannot_revoke_their_own_key(page, server):
    server.key_store.create("запасной", "admin")
    sign_in(page, server, "admin", "/keys")
    server.key_store.revoke("запасной")
    row_of(page, "yours").get_by_role("button", name="Revoke").click()
    with refusal(page, 409):
        click(page, "Revoke the key")
        expect(page.get_by_role("alert")).to_contain_text("the last admin's key")
    assert server.client("admin").delete("/api/keys/admin").status_code == 409
    page.reload()
    expect(row_of(page, "yours").get_by_role("button")).to_have_text(["Set a limit"])


def test_the_api_sets_and_lifts_a_limit(server):
    admin = server.client("admin")
    made = admin.post("/api/keys", json={"name": "бот", "role": "caller", "requests_per_minute": 1})
    bot = server.client(key=made.json()["key"])
    assert [bot.get(path).status_code for path in ("/v1/models", "/api/roles")] == [200, 429]
    assert admin.post("/api/keys/бот/limit", json={"requests_per_minute": 0}).status_code == 400
    admin.post("/api/keys/бот/limit", json={"requests_per_minute": None}).raise_for_status()
    eventually(lambda: bot.get("/api/roles").is_success, 10)


def test_the_api_documentation_is_linked_and_its_curl_line_works(page, server):
    sign_in(page, server, "editor")
    click(page, "API documentation", "link")
    route = page.locator("#operations-Prompts-create_version")
    route.get_by_role("button").first.click()
    click(page, "Try it out")
    route.locator("textarea").fill('{"role": "из-curl", "body": "It\'s $HOME, `да`: {input}"}')
    click(page, "Execute")
    line = route.locator("pre.curl").inner_text()
    expect(route.locator(".live-responses-table")).to_contain_text("201")
    server.client("editor").get("/api/prompts/из-curl").raise_for_status()

    assert "csrf" not in line.lower()
    made = run(line.replace("из-curl", "снова"), KEY=server.keys["editor"])
    assert "It's $HOME, `да`: {input}" in made
