# ruff: noqa: F811
"""What holds for every form and page, tried on the editor and on the page of keys."""

import re
from datetime import timedelta, timezone

from browser import chromium, page, refusal, sign_in  # noqa: F401
from page_parts import click, desk, server, with_packs  # noqa: F401
from playwright.sync_api import expect

SAVE = "Save as a new version"


def lose_the_answer(page, address, button):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(f"**{address}", lose, times=1)
    with refusal(page, "ERR_FAILED"):
        click(page, button)
        expect(page.get_by_role("alert")).to_contain_text("did not answer")


def start_a_key(page, server, name):
    sign_in(page, server, "admin", "/keys")
    click(page, "New key")
    page.get_by_label("Whose it is").fill(name)


def test_saving_again_after_the_answer_was_lost_makes_one_version(page, server, desk):
    text = page.get_by_role("textbox", name="Prompt")
    sign_in(page, server, "editor", f"/prompts/{desk.first.id}/edit")
    # The playground's fields come with the lint, and are sent with the form.
    playground = page.get_by_role("textbox", name="Input")
    playground.wait_for()
    text.fill(with_packs())
    lose_the_answer(page, "/prompts/save", SAVE)
    lose_the_answer(page, "/prompts/save", SAVE)
    page.reload()
    playground.wait_for()
    click(page, SAVE)
    expect(page).to_have_url(re.compile(desk.newest.id))
    expect(page.locator("#flash")).to_contain_text("Saved")
    assert len(desk.registry.list(desk.role)) == 2

    page.goto(f"{server.url}/prompts/{desk.newest.id}/edit")
    text.fill("Второй: {input}")
    lose_the_answer(page, "/prompts/save", SAVE)
    text.fill("Третий: {input}")
    with refusal(page, 409):
        click(page, SAVE)
        expect(page.get_by_role("alert")).to_contain_text("went through the first time")
    assert desk.newest.id in page.get_by_role("alert").get_by_role("link").get_attribute("href")
    assert desk.newest.body == "Второй: {input}"
    click(page, SAVE)
    expect(page.locator("#flash")).to_contain_text("Saved")
    assert desk.newest.body == "Третий: {input}"


def test_a_refusal_stands_at_its_field_and_nothing_else_passes_for_success(page, server):
    start_a_key(page, server, "editor")
    name, limit = (page.get_by_role("textbox", name=it) for it in ("Whose", "Requests a minute"))
    for typed, field, status, said in [
        ("много", limit, 400, "Write a number"),
        ("2.5", limit, 400, "a whole number from 1"),
        ("1,200", name, 409, "There is a key named"),
    ]:
        limit.fill(typed)
        with refusal(page, status):
            click(page, "Make the key")
            expect(field.locator("..").get_by_role("alert")).to_contain_text(said)
        expect(field).to_be_focused()
        expect(page.locator("[aria-invalid=true]")).to_have_count(1)
        expect(limit).to_have_value(typed)

    name.fill("касса")
    for of_a_proxy in ({"body": "<p>Вход</p>", "content_type": "text/html"}, {"json": {}}):
        page.route("**/keys", lambda route, _, it=of_a_proxy: route.fulfill(**it), times=1)
        click(page, "Make the key")
        expect(page.get_by_role("alert")).to_contain_text("did not answer")

    held = []
    page.route("**/keys", lambda route: held.append(route), times=1)
    with page.expect_request("**/keys"):
        click(page, "Make the key")
    click(page, "Close")
    with refusal(page, "ERR_FAILED"):
        held[0].fetch()
        held[0].abort()
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
    with refusal(page, 409):
        click(page, "Make the key")
        expect(page.get_by_role("alert")).to_contain_text("already had this form")
    assert [key.name for key in server.key_store.all()].count("касса") == 1


def test_typed_text_is_not_left_behind_unasked(page, server):
    def with_a_job(route):
        bar = '<div data-job="1"><span data-step></span><progress></progress></div></main>'
        answer = route.fetch()
        route.fulfill(response=answer, body=answer.text().replace("</main>", bar))

    job = {"finished": False, "text": "Идёт", "done": 1, "total": 2}
    page.route("**/keys", with_a_job, times=1)
    page.route("**/jobs/1/progress", lambda route: route.fulfill(json=job))
    start_a_key(page, server, "недописанное")
    click(page, "Close")
    expect(page.locator("[data-step]")).to_have_text("Идёт")
    job["finished"] = True
    expect(page.locator("[data-step]")).to_contain_text("It has ended")

    for link in ("Русский", "Calls"):
        page.once("dialog", lambda asked: asked.dismiss())
        with page.expect_event("dialog"):
            page.get_by_role("link", name=link).click(no_wait_after=True)
    click(page, "New key")
    expect(page.get_by_label("Whose it is")).to_have_value("недописанное")

    page.get_by_label("Whose it is").clear()
    click(page, "Close")
    expect(page.locator("[data-job]")).to_have_count(0)
    page.unroute_all()


def test_the_browser_chooses_language_and_zone_and_a_switch_sticks(page, server):
    address = f"{server.url}/keys?limit=2&v=1&v=%D1%8F"
    browser = page.context.browser
    with browser.new_context(locale="ru-RU", timezone_id="Asia/Yekaterinburg") as russian:
        tab = russian.new_page()
        tab.goto(address)
        tab.get_by_label("Ключ", exact=True).fill(server.keys["admin"])
        with tab.expect_response(address) as first:
            click(tab, "Войти")
        [admin] = [key for key in server.key_store.all() if key.name == "admin"]
        made = admin.created_at.astimezone(timezone(timedelta(hours=5)))
        assert f"{made:%d.%m.%Y, %H:%M}" in first.value.text()
        expect(tab.get_by_text("Часовой пояс: Екатеринбург")).to_be_visible()
        refused = tab.evaluate("fetch('/api/prompts?limit=0').then(it => it.json())")
        assert refused["error"]["message"].startswith("limit: Input should be")

        click(tab, "English", "link")
        expect(tab.get_by_text("Time zone: Yekaterinburg")).to_be_visible()
        assert tab.url == address
        tab.goto(f"{server.url}/nothing")
        expect(tab.get_by_role("heading")).to_have_text("Not found")


def test_a_language_or_zone_that_is_not_known_gives_way_to_the_next(server):
    def page_for(languages="", cookie=""):
        headers = {"accept-language": languages, "cookie": cookie}
        return server.client("admin").get("/keys", headers=headers).text

    assert '<html lang="ru">' in page_for("kk, en;q=0.5, ru-RU;q=0.9")
    assert '<html lang="ru">' in page_for("ru", "control_layer_language=xx")
    assert '<html lang="en">' in page_for("de, ru;q=0")
    for zone in ("Europe", "Europe/Nowhere", "/Europe/Moscow", "", "zone.tab"):
        assert "Time zone: UTC<" in page_for(cookie=f"control_layer_zone={zone}")
    assert "Time zone: UTC-03:00" in page_for(cookie="control_layer_zone=Etc/GMT+3")
