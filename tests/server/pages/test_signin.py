# ruff: noqa: F811
import re

import pytest
from browser import MARKUP, chromium, page, refusal, screenshot, session, sign_in  # noqa: F401
from fastapi.routing import iter_route_contexts
from page_parts import click, desk, server  # noqa: F401
from playwright.sync_api import expect
from server_process import Server

from control_layer._server.fastapi_app import create_fastapi_app

AS_A_BROWSER = {"accept": "text/html"}
NOT_PAGES_OF_A_KEY = ("/api/", "/signin", "/language", "/static", "/docs", "/openapi")


def page_routes(method):
    found = [
        re.sub(r"\{.*?\}", "x", route.path)
        for route in iter_route_contexts(create_fastapi_app().routes)
        if method in (route.methods or ()) and not route.path.startswith(NOT_PAGES_OF_A_KEY)
    ]
    assert len(found) > 10
    return found


def test_the_first_admins_link_works_once_and_shows_a_key_that_works(page):
    with Server(keys={}) as fresh:
        assert fresh.client().get(fresh.signin_url).status_code == 200  # a chat's preview
        page.goto(fresh.signin_url)
        page.get_by_label("Your name").fill("Мария")
        screenshot(page, "first-admin")
        click(page, "Become the first admin")
        secret = page.locator("#secret").inner_text()
        screenshot(page, "first-key")
        click(page, "I have saved it", "link")
        expect(page.get_by_role("banner")).to_contain_text("Мария")
        assert fresh.client(key=secret).get("/api/prompts").status_code == 200
        click(page, "Evals", "link")
        expect(page.get_by_role("main")).to_contain_text("No runs yet")
        screenshot(page, "evals-empty")

        page.goto(fresh.signin_url)
        with refusal(page, 404):
            click(page, "Become the first admin")
            expect(page.get_by_role("alert")).to_contain_text("has been used")


def test_signing_in_leads_to_the_page_asked_for_and_signing_out_ends_it(page, server):
    page.goto(f"{server.url}/evals?limit=5")
    screenshot(page, "signin")
    with refusal(page, 401):
        page.get_by_label("Key").fill("cl-wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("The key is wrong")
    page.get_by_label("Key").fill(f" {server.keys['editor']} ")
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{server.url}/evals?limit=5")

    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    click(page, "Sign out")
    expect(page.get_by_role("status")).to_have_text("You are signed out.")
    kept = server.client()
    kept.cookies.update(cookies)
    assert kept.get("/evals").status_code == 401


def test_every_page_sends_a_browser_to_sign_in_and_gives_other_clients_401(server):
    nobody = server.client()
    for path in page_routes("GET"):
        assert nobody.get(path).json()["error"]["code"] == "missing_api_key", path
        assert nobody.get(path, headers=AS_A_BROWSER).headers["location"].startswith("/signin")
    assert nobody.get("/api/prompts", headers=AS_A_BROWSER).status_code == 401


def test_every_form_needs_its_token(server):
    admin, _ = session(server, "admin")
    for path in [*page_routes("POST"), "/signin", "/signin/first"]:
        for form in ({"name": "x"}, {"csrf_token": "0" * 64}):
            assert admin.post(path, data=form).json()["error"]["code"] == "csrf_failed", path


def test_a_caller_sees_only_the_list_of_roles_and_an_editor_cannot_switch(server, desk):
    caller, editor = server.client("caller"), server.client("editor")
    for method in ("GET", "POST"):
        for path in set(page_routes(method)) - {"/", "/prompts", "/signout"}:
            assert caller.request(method, path).status_code == 403, path
    assert desk.role in caller.get("/prompts").text
    for path in ("/prompts/x/activate", "/prompts/roles/x/rollback", "/evals/promote"):
        assert editor.post(path).status_code == 403


@pytest.mark.parametrize("elsewhere", ["//a.invalid", "https://a.invalid", "/\\a.invalid", "/\t/a"])
def test_signing_in_never_leads_to_another_site(server, elsewhere):
    assert session(server, "editor", elsewhere)[1].headers["location"] == "/prompts"


def test_pages_allow_no_inline_code_and_no_frame(server):
    policy = server.client("editor").get("/prompts").headers["content-security-policy"]
    assert "unsafe" not in policy
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))


def test_what_a_role_cannot_do_is_explained(page, server, desk):
    other = desk.edit("Другой текст", "другой")
    sign_in(page, server, "editor", f"/prompts/{other.id}")
    expect(page.get_by_text("Only an admin can activate")).to_be_visible()
    expect(page.get_by_role("link", name="Activate")).to_have_count(0)
    with refusal(page, 403):
        page.goto(f"{server.url}/prompts/{other.id}/activate")
    expect(page.get_by_role("main")).to_contain_text("This needs the role admin")
    screenshot(page, "error")

    with refusal(page, 404):
        page.goto(f"{server.url}/prompts/diff?v={MARKUP.replace('#', '')}&v=x")
    expect(page.get_by_role("main")).to_contain_text("<img src=x")


def test_the_theme_is_remembered(page, server):
    page.goto(f"{server.url}/signin")
    click(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
