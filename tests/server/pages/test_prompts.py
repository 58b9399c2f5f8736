# ruff: noqa: F811
import json
import re
from dataclasses import replace
from decimal import Decimal

import pytest
from browser import MARKUP, chromium, page, refusal, screenshot, sign_in  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from page_parts import BODY, PACKS, SCHEMA, click, desk, server, with_packs  # noqa: F401
from playwright.sync_api import expect

from control_layer._server.pages.prompts.lineage import tree
from control_layer._server.pages.prompts.side_by_side import differences
from control_layer.prompts import Draft
from control_layer.prompts._rows import new_version
from control_layer.prompts._starter import starter

SAVE = "Save as a new version"


def prompt_of(page):
    return page.get_by_role("textbox", name="Prompt")


def test_a_new_role_starts_from_the_starter_and_is_linted_as_it_is_typed(page, server, desk):
    sign_in(page, server, "editor")
    screenshot(page, "prompts")
    click(page, "New role", "link")
    lint = page.get_by_label("Outline and lint")
    expect(lint).to_contain_text("The starter's hints are still in")
    expect(lint.get_by_role("button")).to_have_count(9)
    screenshot(page, "editor-starter")
    page.get_by_label("Role", exact=True).fill("ответы")
    with refusal(page, 409):
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("cannot go live with the starter's")
    assert desk.registry.list("ответы") == []
    page.goto(f"{server.url}/prompts")
    click(page, "New prompt", "link")  # its draft

    prompt_of(page).fill("## Задача\nОтветь клиенту {клиент}.\n\n## Input\n{input}")
    expect(lint).to_contain_text("The placeholder {клиент} is in the static part")
    expect(page.locator(".sheet mark")).to_have_text(["{клиент}", "{input}"])
    expect(page.get_by_role("textbox", name="{клиент}")).to_be_visible()
    expect(lint.get_by_role("button", name="Задача")).to_have_text(re.compile(r"Задача\d+"))
    lint.get_by_role("button", name="Rules").click()
    page.keyboard.type("Be brief.")

    page.keyboard.press("Control+s")
    expect(page.get_by_role("status")).to_contain_text("It is active")
    assert desk.registry.active("ответы").body == (
        "## Задача\nОтветь клиенту {клиент}.\n\n## Rules\nBe brief.\n\n## Input\n{input}"
    )


def test_typed_text_outlives_refusals_outages_navigation_and_the_session(page, server, desk):
    sign_in(page, server, "editor", f"/prompts/new?role={desk.role}")
    expect(prompt_of(page)).to_have_value(BODY)
    prompt_of(page).fill(with_packs())
    click(page, "Schema", "tab")
    page.get_by_label("JSON Schema").fill('{"type": ')
    expect(page.get_by_label("Outline and lint")).to_contain_text("cannot be saved")
    with refusal(page, 400):
        click(page, SAVE)
        expect(page.get_by_role("alert")).to_contain_text("The schema must be JSON")
    screenshot(page, "editor-refused")

    click(page, desk.role, "link")
    page.get_by_label("Unsaved drafts").get_by_role("link").click()
    expect(page.get_by_text("Your unsaved changes are back")).to_be_visible()
    expect(prompt_of(page)).to_have_value(with_packs())
    click(page, "Schema", "tab")
    page.get_by_label("JSON Schema").fill(json.dumps(SCHEMA))
    expect(page.get_by_label("Outline and lint")).to_contain_text("clean")

    page.route("**/prompts/save", lambda route: route.abort(), times=1)
    with refusal(page, "ERR_FAILED"):
        click(page, SAVE)
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.context.clear_cookies()
    with refusal(page, 401):
        click(page, SAVE)
        expect(page.get_by_role("alert")).to_contain_text("Sign in in a new tab")
    sign_in(page, server, "editor", None)
    with refusal(page, 403):  # the token of the old session, which the page then renews
        click(page, SAVE)
        expect(page.get_by_role("status")).to_contain_text("It is not active yet")
    assert (desk.newest.body, desk.newest.parent_id) == (with_packs(), desk.first.id)

    page.goto(f"{server.url}/prompts/{desk.first.id}/edit")
    expect(prompt_of(page)).to_have_value(BODY)


def test_an_edit_outlives_its_version_and_a_slow_save(page, server, desk):
    doomed = desk.edit(BODY, "опыт", settings={"temperature": 0.5})
    sign_in(page, server, "editor", f"/prompts/{doomed.id}/edit")
    prompt_of(page).fill(with_packs())
    desk.registry.delete(doomed.id)
    click(page, desk.role, "link")
    drafts = page.get_by_label("Unsaved drafts").get_by_role("link")
    expect(drafts).to_have_text([f"“опыт” ({doomed.id[:8]})"])
    drafts.click()
    expect(page.get_by_role("status")).to_contain_text("has been deleted")

    saves = []
    page.route("**/prompts/save", lambda save: saves.append(save), times=1)
    with page.expect_request("**/prompts/save"):
        click(page, SAVE)
    prompt_of(page).fill(f"{with_packs()}Ещё строка")
    click(page, SAVE)
    saves[0].continue_()
    expect(page.get_by_role("status")).to_contain_text("Saved as a new version")
    saved = desk.newest
    assert (saved.body, saved.parent_id) == (with_packs(), desk.first.id)
    assert (saved.name, saved.settings, saved.examples) == (
        "опыт",
        doomed.settings,
        doomed.examples,
    )

    expect(drafts).to_have_text([f"“опыт” ({saved.id[:8]})"])
    drafts.click()
    expect(prompt_of(page)).to_have_value(f"{with_packs()}Ещё строка")
    desk.registry.delete(saved.id)  # this time, with the editor open
    click(page, SAVE)
    expect(page.get_by_role("status")).to_contain_text("you were editing has been deleted")
    assert (desk.newest.body, desk.newest.parent_id) == (f"{with_packs()}Ещё строка", desk.first.id)
    expect(drafts).to_have_count(0)


def test_a_russian_reader_makes_a_role_on_a_phone_and_removes_it(page, server, desk):
    sign_in(page, server, path="/language/ru?next=/prompts/new")
    page.set_viewport_size({"width": 375, "height": 800})
    body = page.get_by_role("textbox", name="Промпт")
    assert body.bounding_box()["width"] > 320
    lint = page.get_by_label("Разделы и замечания")
    expect(lint).to_contain_text("Подсказки заготовки остались в разделах: роль и контекст, задача")
    expect(lint).not_to_contain_text("Не хватает разделов")
    body.fill(re.sub(r"\(Напишите здесь.*", "Заказы.", body.input_value()))
    page.get_by_label("Роль", exact=True).fill("лишняя")
    click(page, "Настройки", "tab")
    settings = page.get_by_label("Настройки в формате JSON")
    settings.fill('{"temperature": 2,5}')
    with refusal(page, 400):
        click(page, "Сохранить новую версию")
        expect(page.locator(".field-problem")).to_contain_text("должно быть не больше 2")
    settings.fill('{"temperature": 0,7, "max_output_tokens": 1 200}')
    click(page, "Сохранить новую версию")
    expect(page.get_by_role("status")).to_contain_text("уже действует")
    page.set_viewport_size({"width": 1440, "height": 900})
    assert desk.registry.active("лишняя").settings == {
        "temperature": 0.7,
        "max_output_tokens": 1200,
    }

    click(page, "лишняя", "link")
    page.once("dialog", lambda question: question.accept())
    click(page, "Удалить роль")
    expect(page.get_by_role("status")).to_have_text("Роль «лишняя» удалена.")
    with refusal(page, 404):
        page.goto(f"{server.url}/prompts/roles/лишняя")
        expect(page.get_by_role("main")).to_contain_text("Роли «лишняя» нет")
    for tab in ("history", "rollback"):
        assert server.client("admin").get(f"/prompts/roles/лишняя/{tab}").status_code == 404


def test_the_api_removes_a_role_only_while_no_call_has_used_it(server, desk):
    admin, called = server.client("admin"), desk.role
    unused = desk.registry.create(f"{called}-2", "первая", BODY)
    assert admin.post(f"/api/roles/{called}/run", json={"input": "Нужны: диски, 2"}).json()["ok"]
    assert "calls have used it" in admin.delete(f"/api/roles/{called}").text
    assert admin.delete(f"/api/roles/{unused.role}").json() == {"role": unused.role, "versions": 1}
    kept = admin.get("/api/removals").json()["items"][0]
    assert (kept["kind"], kept["removed_by"]) == ("role", "admin")
    assert kept["content"] == {"versions": [unused.id]}
    assert unused.role not in admin.get("/prompts").text


def test_saving_changes_only_what_was_touched(page, server, desk):
    examples = [
        ({"цена": 7, "input": "а\r\nб"}, {"item": "а", "count": Decimal("12345678901234567890.5")}),
        ({"цена": "1", "input": "б"}, '{"item": "б", "count": 1}'),
    ]
    settings = {"temperature": 0.5, "max_output_tokens": 100}
    parent = desk.edit(
        "\n## Input\n{цена} {input}  \n\n", "x", examples=examples, settings=settings
    )
    sign_in(page, server, "editor", f"/prompts/{parent.id}/edit")
    page.get_by_role("tab", name="Schema").press("ArrowRight")
    page.get_by_label("Settings, as JSON").fill('{"temperature": 0}')
    click(page, SAVE)
    expect(page.get_by_role("status")).to_contain_text("Saved")
    saved = desk.newest
    assert (saved.body, saved.schema, saved.examples) == (parent.body, SCHEMA, parent.examples)
    assert saved.settings == {"temperature": 0}


def test_a_long_prompt_with_variables_is_shown_whole_and_saved_as_it_was(page, server, desk):
    sign_in(page, server, "editor", "/prompts/new?role=diff")
    expect(page.get_by_label("Outline and lint")).to_contain_text("tokens")
    page.get_by_label("golden case").select_option(index=1)
    expect(page.get_by_role("textbox", name="{document_text}")).not_to_be_empty()
    screenshot(page, "editor-long")
    assert prompt_of(page).evaluate("area => area.scrollHeight - area.clientHeight") <= 1
    click(page, SAVE)
    expect(page.get_by_role("status")).to_contain_text("Saved")
    saved, default = desk.registry.list("diff")
    assert desk.registry.diff(default.id, saved.id) == ""


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ({"body": " "}, "not empty"),
        ({"body": "я" * 600_000}, "1024KB"),
        ({"name": ""}, "name is one line"),
        ({"json_schema": "[" * 100_000}, "nested less deeply"),
        ({"json_schema": "[]"}, "JSON object"),
        ({"json_schema": '{"type": "object", "requierd": []}'}, "Did you mean 'required'"),
        ({"settings": '{"max_output_tokens": 1,000}'}, "must be JSON"),
        ({"json_schema": '{"type": "стол"}'}, "JSON Schema is not valid"),
        ({"settings": '{"heat": 1}'}, "Bad setting heat"),
        ({"examples": "[1]"}, "cannot be read"),
        ({"examples": '[{"given": {"input": "а"}, "reply": ""}]'}, "Example 1"),
    ],
)
def test_a_draft_that_cannot_be_saved_is_refused_with_the_cause(server, desk, field, said):
    form = {"parent": desk.first.id, "name": "x", "body": BODY} | field
    parts = {name: (None, value.encode()) for name, value in form.items()}
    response = server.client("editor").post("/prompts/save", files=parts)
    assert (response.status_code, desk.newest.id) == (400, desk.first.id)
    assert said in response.json()["error"]["message"]


def test_a_new_role_cannot_take_the_name_of_one_in_use(server, desk):
    form = {"role": desk.role, "name": "x", "body": BODY}
    assert "exists already" in server.client("editor").post("/prompts/save", data=form).text
    assert desk.newest.id == desk.first.id


def test_the_playground_shows_each_attempt_and_keeps_a_good_one(page, server, desk):
    server.upstream.script('{"item": "диски", "count": "сорок"}', '{"item": "диски", "count": 40}')
    sign_in(page, server, "editor", f"/prompts/{desk.first.id}/edit")
    prompt_of(page).fill(with_packs())
    letter = "Добрый день! Нужны диски, четыре упаковки по десять."
    page.get_by_role("textbox", name="Input").fill(letter)
    page.keyboard.press("Control+Enter")
    attempts = page.locator(".attempt")
    expect(attempts).to_contain_text(["in the wrong form", "Passed"])
    assert PACKS in server.upstream.requests[-1].prompt
    assert desk.newest.id == desk.first.id
    screenshot(page, "editor")
    screenshot(page, "editor", dark=True)

    # Neither a run that fails nor one under way may lend its input to the answer on show.
    page.get_by_role("textbox", name="Input").fill("Другое письмо")
    runs = []
    page.route("**/prompts/try", lambda run: runs.append(run), times=1)
    with page.expect_request("**/prompts/try"):
        click(page, "Run the draft")
    click(page, "Keep as an example")
    with refusal(page, "ERR_FAILED"):
        runs[0].abort()
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(page.locator("#keep")).to_have_count(0)
    screenshot(page, "editor-examples")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("group", name="Example 1").get_by_role("button", name="Remove").click()
    click(page, SAVE)
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert desk.newest.examples == [(letter, {"item": "диски", "count": 40})]


def test_two_ticked_versions_are_shown_side_by_side(page, server, desk):
    body = with_packs().replace("ставь 1", "ставь 0").replace("без проверки", "сразу")
    desk.edit(body, "упаковки", settings={"temperature": 0})
    sign_in(page, server, "editor", f"/prompts/roles/{desk.role}")
    for box in page.get_by_role("checkbox").all():
        box.check()
    click(page, "Show the diff")
    expect(page.locator("del")).to_contain_text(["без проверки", "1"])
    expect(page.locator("ins")).to_contain_text(["сразу", "0"])
    expect(page.locator("td.good").get_by_text(PACKS)).to_be_visible()
    screenshot(page, "diff")
    screenshot(page, "diff", dark=True)


def test_activation_warns_of_what_would_break_and_of_a_colleagues_change(page, server, desk):
    needy = desk.edit(BODY + "{отдел}\n", "с отделом", examples=[])
    sign_in(page, server, "admin", f"/prompts/{needy.id}")
    click(page, "Activate…", "link")
    expect(page.get_by_role("main")).to_contain_text("There is no evidence")
    expect(page.get_by_role("alert")).to_contain_text("{отдел}")
    screenshot(page, "activate")
    page.get_by_label("The callers send it now").check()
    colleagues = desk.registry.activate(desk.edit(with_packs(), "упаковки").id)
    with refusal(page, 409):
        click(page, "Activate")
        expect(page.locator(".form-problem")).to_contain_text("Nothing was changed")
    assert desk.active.id == colleagues.id

    page.reload()
    page.get_by_label("The callers send it now").check()
    page.get_by_label("Why").fill("Отдел уже передаётся")
    click(page, "Activate")
    expect(page.get_by_role("status")).to_have_text(f"“с отделом” ({needy.id[:8]}) is now active.")
    line = desk.registry.history(desk.role)[0]
    assert (line.version_id, line.forced, line.note) == (needy.id, True, "Отдел уже передаётся")


def test_the_lineage_is_paged_and_an_experiment_can_be_deleted(page, server, desk):
    made = [desk.edit(BODY, f"опыт {n}") for n in range(50)]
    sign_in(page, server, "editor", f"/prompts/roles/{desk.role}")
    expect(page.get_by_role("checkbox")).to_have_count(50)
    click(page, "опыт 49", "link")
    page.once("dialog", lambda question: question.accept())
    click(page, "Delete this version")
    expect(page.get_by_role("status")).to_contain_text("Deleted")
    assert desk.newest.id == made[48].id
    desk.edit(BODY, "ещё один")
    page.reload()
    click(page, "Older →", "link")
    expect(page.locator(".lineage tbody tr")).to_contain_text(["базовый"])
    expect(page.get_by_role("checkbox")).to_have_count(1)


def test_markup_in_a_prompt_a_name_or_a_reply_shows_as_text(page, server, desk):
    version = desk.edit(MARKUP, MARKUP, schema=None, examples=[(MARKUP, MARKUP)], notes=MARKUP)
    sign_in(page, server, "admin")

    def shows_text(*paths):
        for path in paths:
            page.goto(server.url + path)
            expect(page.get_by_role("main")).to_contain_text(MARKUP)
            expect(page.locator("#injected")).to_have_count(0)

    shows_text(f"/prompts/{version.id}", f"/prompts/{version.id}/activate")
    page.get_by_label("Why").fill(MARKUP)
    click(page, "Activate")
    page.wait_for_url(lambda url: not url.endswith("/activate"))
    expect(page.get_by_role("status")).to_contain_text(MARKUP)
    shows_text(
        "/prompts",
        f"/prompts/roles/{desk.role}/history",
        f"/prompts/diff?v={desk.first.id}&v={version.id}",
        f"/prompts/{version.id}/edit",
    )
    expect(prompt_of(page)).to_have_value(MARKUP)
    prompt_of(page).fill(f"## {MARKUP}")
    expect(page.get_by_label("Outline and lint")).to_contain_text(MARKUP)
    server.upstream.script(MARKUP)
    page.get_by_role("textbox", name="Input").fill("Привет")
    click(page, "Run the draft")
    expect(page.locator("#value")).to_have_text(MARKUP)
    expect(page.locator("#injected")).to_have_count(0)


_SOME = new_version("r", "n", Draft(body="x"), parent_id=None, notes="", by="test")


@given(st.lists(st.integers(0, 100), max_size=10))
def test_each_line_of_the_tree_runs_unbroken_to_the_parent(choices):
    family = [replace(_SOME, id="0")] + [
        replace(_SOME, id=str(n), parent_id=str(choice % n)) for n, choice in enumerate(choices, 1)
    ]
    nodes = tree(family[::-1])
    for row, node in enumerate(nodes[:-1]):
        assert node.lane not in node.passing
        reached = next(n for n in nodes[row + 1 :] if node.parent_lane not in n.passing)
        assert (reached.version.id, reached.lane) == (node.version.parent_id, node.parent_lane)


@given(st.text("аб \n\r{", max_size=30), st.text("аб \n\r{", max_size=30))
def test_the_diff_shows_each_line_as_it_is(old, new):
    parts = differences(replace(_SOME, body=old), replace(_SOME, body=new))
    rows = [row for run in parts.get("body", []) for row in run]
    assert any(row.changed for row in rows) == (old != new)
    for row in rows:
        for line, body in ((row.old, old), (row.new, new)):
            if line:
                assert "".join(text for text, _ in line.pieces) == body.split("\n")[line.number - 1]


def test_no_page_lets_the_starters_hints_go_live(server, desk):
    hinted, admin = desk.edit(starter(), "заготовка"), server.client("admin")
    form = {"expect": 1, "force": True, "version": hinted.id}
    for path in (f"/prompts/{hinted.id}/activate", "/evals/promote"):
        assert "cannot go live" in admin.post(path, data=form).json()["error"]["message"]
    assert desk.active.id == desk.first.id
