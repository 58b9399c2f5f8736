# ruff: noqa: F811
import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

from browser import MARKUP, chromium, page, refusal, screenshot, sign_in  # noqa: F401
from page_parts import BODY, PACKS, Desk, clerk, click, desk, orders, server, with_packs  # noqa: F401
from playwright.sync_api import expect
from server_process import Server
from upstream import Hang, Reply, Status

from control_layer.evals import Case

RUSSIAN = {"accept-language": "ru"}


def evaluate(page):
    click(page, "Evaluate…")
    click(page, "Start")


def verdict(page):
    return page.get_by_role("region", name="Verdict")


def test_fork_edit_evaluate_compare_promote_and_roll_back(page, server, desk):
    desk.golden.add(desk.role, orders())
    short = desk.edit(BODY[:400], "короткий", notes="Без особых случаев")
    sign_in(page, server, "admin", f"/prompts/{desk.first.id}")
    click(page, "Fork…")
    page.get_by_label("Name").fill("упаковки")
    click(page, "Fork")
    expect(page.get_by_role("status")).to_have_text("Forked as “упаковки”.")
    desk.edit(BODY[:300], "короткий", short, notes="Ещё короче")

    click(page, "Edit", "link")
    page.get_by_role("textbox", name="Prompt").fill(with_packs())
    page.get_by_label("What changed").fill("Правило про упаковки")
    click(page, "Save as a new version")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    candidate = desk.newest
    screenshot(page, "version")

    evaluate(page)
    expect(verdict(page).get_by_role("heading")).to_have_text("Better")
    assert "+0.167" in verdict(page).get_by_role("img").get_attribute("aria-label")
    regressed = page.locator(".case").first
    expect(regressed).to_contain_text("письмо-24")
    expect(regressed.locator(".answers pre")).to_contain_text([": 12", ": 12", ": 20"])
    screenshot(page, "comparison")
    screenshot(page, "comparison", dark=True)

    calls = len(server.upstream.requests)
    click(page, "Promote…")
    screenshot(page, "promote")
    click(page, "Promote")
    expect(page.get_by_text(f"Promoted “упаковки” ({candidate.id[:8]}).")).to_be_visible()
    assert (desk.active.id, len(server.upstream.requests)) == (candidate.id, calls)

    click(page, "Old run", "link")
    expect(page.locator(".stat").first).to_contain_text("0.812")
    screenshot(page, "run")
    click(page, desk.role, "link")
    for box in page.locator(".tick input").all():
        box.check()
    screenshot(page, "runs")
    click(page, "Compare")
    expect(verdict(page).get_by_role("heading")).to_have_text("Better")
    page.goto(f"{server.url}/evals")
    screenshot(page, "evals")

    page.goto(f"{server.url}/prompts/roles/{desk.role}")
    expect(page.locator(".lineage .score")).to_have_text(["0.979", "0.812"])
    screenshot(page, "lineage")
    screenshot(page, "lineage", dark=True)
    click(page, "Roll back…", "link")
    first = f"“базовый” ({desk.first.id[:8]})"
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Roll back to {first}?")
    expect(verdict(page).get_by_role("heading")).to_have_text("Worse")
    page.get_by_label("Why").fill("Склад считает упаковками")
    screenshot(page, "rollback")
    click(page, "Roll back")
    expect(page.get_by_role("status")).to_have_text(f"Rolled back to {first}.")
    assert desk.active.id == desk.first.id
    expect(page.get_by_role("link", name="Roll back")).to_have_count(0)
    click(page, "History", "link")
    expect(page.locator("tbody tr")).to_contain_text(["Склад считает", "promoted: better", "first"])
    screenshot(page, "history")


def test_an_unclear_gain_is_promoted_only_knowingly(page, server, desk):
    desk.golden.add(desk.role, orders(in_packs=2, plain=4))
    candidate = desk.edit(with_packs(), "упаковки")
    sign_in(page, server, "admin", f"/prompts/{candidate.id}")
    evaluate(page)
    expect(verdict(page)).to_contain_text("could be chance")
    expect(verdict(page)).not_to_contain_text("--")
    screenshot(page, "comparison-unclear")
    click(page, "Accept the unclear gain…")
    click(page, "Promote")
    expect(page.locator("dialog[open] input:invalid")).to_have_count(1)
    page.get_by_label("I accept").check()
    click(page, "Promote")
    expect(page.get_by_text(f"Promoted “упаковки” ({candidate.id[:8]}).")).to_be_visible()
    assert desk.registry.history(desk.role)[0].gate == "accepted_unclear"


def test_the_gate_holds_if_the_evidence_on_the_page_has_gone_stale(page, server, desk):
    desk.golden.add(desk.role, orders(plain=0))
    candidate = desk.edit(with_packs(), "упаковки")
    sign_in(page, server, "admin", f"/prompts/{candidate.id}")
    evaluate(page)
    click(page, "Promote…")
    desk.registry.activate(desk.edit(BODY + " ", "чужой").id)
    with refusal(page, 409):
        click(page, "Promote")
        expect(page.get_by_role("alert")).to_contain_text("since this was decided")

    desk.registry.rollback(desk.role)
    page.reload()
    click(page, "Promote…")
    desk.golden.add(desk.role, orders(plain=0, critical=True), replace=True)
    click(page, "Promote")
    expect(page.get_by_text("Not promoted. Critical cases regressed")).to_be_visible()
    expect(page.get_by_role("button", name="Promote")).to_have_count(0)
    screenshot(page, "comparison-refused")
    assert desk.active.id == desk.first.id


def test_a_critical_case_that_trades_one_field_for_another_shows_as_regressed(page, server, desk):
    wanted = {"item": "диски", "count": 1}
    cases = [Case(input=text, expected=wanted, critical=text == "а") for text in "аб"]
    desk.golden.add(desk.role, cases)
    candidate = desk.edit(with_packs(), "упаковки")

    def trading(request):
        if PACKS not in request.prompt:
            return json.dumps(wanted | {"count": 0})
        return json.dumps(
            wanted | ({"item": "?"} if request.messages[-1]["content"] == "а" else {})
        )

    server.upstream.script(trading)
    sign_in(page, server, "admin", f"/prompts/{candidate.id}")
    evaluate(page)
    expect(page.locator(".case summary .bad")).to_have_text("0.50 → 0.50, but lost an item")
    expect(page.locator(".case summary .good")).to_have_text("0.50 → 1.00")
    expect(verdict(page)).to_contain_text("It cannot be promoted")
    expect(verdict(page)).not_to_contain_text("accept")


def test_a_case_with_files_and_no_input_is_shown_run_and_edited_without_loss(page, server, desk):
    fields = {
        "id": "скан",
        "history": [{"role": "user", "content": MARKUP}],
        "files": [{"name": "заказ.txt", "data": "cmFja3M="}],
        "deps": {"hall": "B"},
        "expected": {"item": "диски", "count": 1},
    }
    added = server.client("editor").post(f"/api/golden/{desk.role}", json={"cases": [fields]})
    assert added.status_code == 201, added.text
    server.upstream.script('{"item": "диски", "count": 2}')
    sign_in(page, server, "admin", f"/prompts/{desk.first.id}")
    evaluate(page)
    expect(page.locator(".case").first).to_contain_text("заказ.txt")
    assert "racks" in server.upstream.requests[-1].prompt

    page.goto(f"{server.url}/evals/golden/{desk.role}")
    click(page, "скан", "link")
    expect(page.get_by_role("main")).to_contain_text("заказ.txt")
    page.get_by_label("Critical").check()
    click(page, "Save the case")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert desk.golden.get(desk.role, "скан").to_dict() == fields | {"critical": True}


def test_a_taken_id_is_refused_in_the_words_of_the_page(server, desk):
    desk.golden.add(desk.role, orders())
    editor, address = server.client("editor"), f"/evals/golden/{desk.role}"
    typed = {"case_id": "письмо-01", "input": "Диски", "expected": '{"item": "д", "count": 1}'}
    sheet = {
        "file": ("a.csv", "id,input,expected.item,expected.count\nписьмо-01,Диски,д,1".encode())
    }
    assert "or edit that one" in editor.post(f"{address}/case", data=typed).text
    assert "To overwrite it, tick" in editor.post(f"{address}/import", files=sheet).text
    assert desk.golden.cases(desk.role) == orders()


def test_a_run_shows_its_progress_and_can_be_cancelled(page, server, desk):
    desk.golden.add(desk.role, orders())
    server.upstream.script(clerk, clerk, clerk, Hang())
    sign_in(page, server, "editor", f"/prompts/{desk.first.id}")
    evaluate(page)
    expect(page.get_by_role("status")).to_contain_text("3 of 24")
    screenshot(page, "progress")
    address = urlsplit(page.url).path
    page.goto(f"{server.url}/language/ru?next={address}")
    expect(page.get_by_role("status")).to_contain_text("3 из 24")
    page.locator(".job button").click()
    expect(page.get_by_role("status")).to_contain_text("Отменено пользователем editor")
    job = server.client("editor").get(address.replace("/evals", "/api"), headers=RUSSIAN).json()
    assert job["error"] == "Cancelled by editor."


def test_golden_cases_are_added_edited_imported_and_removed(page, server, desk):
    sign_in(page, server, "editor", f"/prompts/{desk.first.id}")
    click(page, "Evaluate…")
    click(page, "Add cases", "link")
    screenshot(page, "golden-empty")
    click(page, "Add a case", "link")
    page.get_by_label("Input").fill("Нужны диски,\nсорок штук")
    page.get_by_label("Expected answer").fill("сорок дисков")
    page.get_by_label("Id").fill("диски/1?")
    with refusal(page, 400):
        click(page, "Save the case")
        expect(page.get_by_role("alert")).to_contain_text("must be JSON")
    page.reload()
    page.get_by_label("Expected answer").fill('{"item": "диски", "count": 40}')
    click(page, "Save the case")

    click(page, "диски/1?", "link")
    page.get_by_label("Critical").check()
    screenshot(page, "case")
    click(page, "Save the case")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    wanted = {"item": "диски", "count": 40}
    assert desk.golden.cases(desk.role) == [
        Case(id="диски/1?", input="Нужны диски,\nсорок штук", expected=wanted, critical=True)
    ]

    def send(text):
        file = {"name": "заказы.csv", "mimeType": "text/csv", "buffer": text.encode("cp1251")}
        page.get_by_label("CSV or JSONL").set_input_files(file)
        click(page, "Import")

    rows = [f"{c.id};{c.input};{c.expected['item']};{c.expected['count']}" for c in orders()]
    sheet = "\r\n".join(["id;input;expected.item;expected.count", *rows])
    click(page, "Import…")
    with refusal(page, 400):
        send(f"{sheet}\r\nx;Нужны стойки;стойки;много")
        expect(page.get_by_role("alert")).to_contain_text("line 26")
    screenshot(page, "golden-import")
    send(sheet)
    expect(page.get_by_role("status")).to_have_text("Imported 24 cases.")
    screenshot(page, "golden")

    click(page, "диски/1?", "link")
    page.once("dialog", lambda question: question.accept())
    click(page, "Remove")
    expect(page.get_by_role("status")).to_contain_text("Removed")
    assert desk.golden.cases(desk.role) == orders()


def test_a_draft_keeps_only_what_was_typed_and_replaces_only_that(page, server, desk):
    first = Case(id="c", input="Диски", expected={"item": "диски", "count": 1})
    theirs = Case(id="c", input="Диски", expected={"item": "диски", "count": 40}, critical=True)
    desk.golden.add(desk.role, [first])
    sign_in(page, server, "editor", f"/evals/golden/{desk.role}/case?id=c")
    page.get_by_label("Input").fill("Нужны диски")
    desk.golden.add(desk.role, [theirs], replace=True)
    page.once("dialog", lambda question: question.accept())
    with refusal(page, 409):
        click(page, "Remove")
        expect(page.get_by_role("alert")).to_contain_text("Someone has changed")

    page.reload()
    expect(page.get_by_label("Input")).to_have_value("Нужны диски")
    expect(page.get_by_label("Expected answer")).to_have_value(re.compile('"count": 40'))
    expect(page.get_by_label("Critical")).to_be_checked()
    # The open form is now as old as a draft would be.
    theirs = replace(theirs, expected={"item": "диски", "count": 41}, critical=False)
    desk.golden.add(desk.role, [theirs], replace=True)
    with refusal(page, 409):
        click(page, "Save the case")
        expect(page.get_by_role("alert")).to_contain_text('"count": 41')
    screenshot(page, "case-changed")
    assert desk.golden.cases(desk.role) == [theirs]
    page.get_by_label("Replace the fields that I changed").check()
    click(page, "Save the case")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert desk.golden.cases(desk.role) == [replace(theirs, input="Нужны диски")]

    click(page, "c", "link")
    page.get_by_label("Input").fill("Ещё диски")
    desk.golden.remove(desk.role, "c")
    with refusal(page, 409):
        click(page, "Save the case")
        page.get_by_label("Add it again").check()
    click(page, "Save the case")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert desk.golden.cases(desk.role) == [replace(theirs, input="Ещё диски")]


def test_what_cannot_match_or_is_left_out_is_said_before_anything_is_stored(page, server, desk):
    sign_in(page, server, "editor", f"/evals/golden/{desk.role}/case")
    page.get_by_label("Input").fill("Нужны диски")
    page.get_by_label("Expected answer").fill('{"itme": "диски", "count": 1}')
    fault = "the schema has no field itme; it lacks item, which the schema requires"
    with refusal(page, 409):
        click(page, "Save the case")
        expect(page.get_by_role("alert")).to_contain_text(fault)
    assert desk.golden.cases(desk.role) == []
    page.get_by_label("Save it as it is").check()
    click(page, "Save the case")
    expect(page.locator("tbody tr")).to_contain_text(fault)

    page.goto(f"{server.url}/language/ru?next=/evals/golden/{desk.role}")
    click(page, "Загрузить…")
    sheet = "Ид;Вход;Эталон.item;Критичный;price\nа;Стойки;стойки;да;5\nб;Диски;диски;нет;7"
    file = {"name": "заказы.csv", "mimeType": "text/csv", "buffer": sheet.encode("cp1251")}
    page.get_by_label("Файл CSV").set_input_files(file)
    with refusal(page, 409):
        click(page, "Загрузить")
        expect(page.get_by_role("alert").locator("p")).to_contain_text(
            ["Пока ничего", "«price» не загружается", "в 2 случаях (а, б): не указано"]
        )
    assert len(desk.golden.cases(desk.role)) == 1
    page.get_by_label("Всё равно загрузить").check()
    click(page, "Загрузить")
    expect(page.locator("#flash .warn")).to_contain_text("Загружено 2 случая. Столбец «price»")
    assert desk.golden.get(desk.role, "а").critical

    sent = server.client("editor").post(
        f"/api/golden/{desk.role}/import", files={"file": ("a.csv", file["buffer"])}
    )
    left_out, cannot_match = sent.json()["warnings"]
    assert left_out.startswith("The column 'price' is left out")
    assert cannot_match.endswith("2 cases (а, б): it lacks count, which the schema requires.")


def test_cases_are_listed_by_what_tells_them_apart(page, server, desk):
    role, asked = f"{desk.role}-перевод", [("ru", "Стойка"), ("ru", "Диск"), ("kk", "Диск")]
    version = desk.registry.create(role, "первый", "Переведи на {lang}: {text}")
    cases = [Case(variables={"lang": lang, "text": text}, expected="да") for lang, text in asked]
    desk.golden.add(role, cases)
    server.upstream.script("да")
    told = [f"{lang} · {text}" for lang, text in asked]
    sign_in(page, server, "editor", f"/evals/golden/{role}")
    expect(page.locator("td:first-of-type")).to_have_text(told)
    page.goto(f"{server.url}/prompts/{version.id}")
    evaluate(page)
    expect(page.locator(".case .clip")).to_have_text(told)


def test_what_does_not_exist_is_404(page, server, desk):
    run = "0" * 8
    sign_in(page, server, "editor", None)
    with refusal(page, 404):
        assert page.goto(f"{server.url}/evals/roles/{desk.role}ы").status == 404
    expect(page.get_by_role("main")).to_contain_text("There is no role")
    editor = server.client("editor")
    for address in (
        *("golden/нет", "golden/нет/case", f"golden/{desk.role}/case?id=нет"),
        *(f"runs/{run}", f"jobs/{run}", f"compare?old={run}&new={run}"),
    ):
        assert editor.get(f"/evals/{address}").status_code == 404, address
    assert editor.post("/evals/roles/нет/improve", data={"budget": 50}).status_code == 404


def test_signing_out_asks_and_then_discards_the_drafts_of_every_tab(page, server, desk):
    def kept():
        return page.evaluate("JSON.stringify(localStorage)")

    sign_in(page, server, "editor", f"/evals/golden/{desk.role}/case")
    page.get_by_label("Input").fill("тайна")
    with page.context.new_page() as other:
        other.route("**/prompts/lint", lambda request: None)
        other.goto(f"{server.url}/prompts/{desk.first.id}/edit")
        other.get_by_label("Prompt", exact=True).fill("тайна")
        page.once("dialog", lambda question: question.dismiss())
        click(page, "Sign out")
        assert "тайна" in kept()

        page.once("dialog", lambda question: question.accept())
        click(page, "Sign out")
        expect(page.get_by_role("status")).to_have_text("You are signed out.")
        other.get_by_label("Prompt", exact=True).fill("тайна снова")
        assert "тайна" not in kept()


def test_editing_a_case_keeps_the_types_of_untouched_variables(page, server, desk):
    variables = {"строки": [{"цена": 1.5}], "текст": "\nа\r\nб"}
    desk.golden.add(
        desk.role, [Case(id="c", input="Диски", variables=variables, expected={"count": 1})]
    )
    sign_in(page, server, "editor", f"/evals/golden/{desk.role}/case?id=c")
    page.get_by_label("Expected answer").fill('{"item": "диски", "count": 2}')
    click(page, "Save the case")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert desk.golden.get(desk.role, "c") == Case(
        id="c", input="Диски", variables=variables, expected={"item": "диски", "count": 2}
    )


def test_a_search_ends_in_a_comparison_and_leaves_the_roles_f1_as_it_was(page, server, desk):
    desk.golden.add(desk.role, orders(in_packs=7, plain=8))
    sign_in(page, server, "editor", f"/prompts/{desk.first.id}")
    evaluate(page)
    whole = page.locator(".stat").first.inner_text()

    def model(request):
        rewords = "<instructions>" in request.prompt
        return f"## Упаковки\n{PACKS}" if rewords else clerk(request)

    server.upstream.script(model)
    page.goto(f"{server.url}/evals/roles/{desk.role}")
    click(page, "Improve…")
    expect(page.get_by_role("dialog")).to_contain_text("replace this version's own")
    page.get_by_label("What may change").select_option("wording")
    page.get_by_label("Calls to spend").fill("40")
    screenshot(page, "improve")
    click(page, "Search")
    expect(verdict(page)).to_contain_text(desk.first.name)
    expect(page.get_by_text("of 7 cases, not of the whole golden set")).to_be_visible()
    expect(page.get_by_text("Wording found by search")).to_be_visible()
    screenshot(page, "improved")
    in_russian = server.client("editor").get(page.url, headers=RUSSIAN).text
    assert "Формулировки найдены поиском" in in_russian
    assert (desk.newest.name, desk.newest.examples) == ("improved", desk.first.examples)
    assert PACKS in desk.newest.body

    page.goto(f"{server.url}/prompts/roles/{desk.role}")
    fork, active = page.locator(".lineage td:has(.score)").all()
    expect(fork).to_contain_text("on 7 cases, not the whole set")
    assert active.inner_text().strip() in whole
    screenshot(page, "improved-lineage")


def test_markup_in_a_case_or_a_reply_shows_as_text(page, server, desk):
    expected = {"item": "стойки", "count": 1}
    desk.golden.add(desk.role, [Case(id=MARKUP, input=MARKUP, expected=expected)])
    candidate = desk.edit("Другой текст", MARKUP)
    wrong = {"item": "<b id=injected>стойки</b>", "count": 1}
    server.upstream.script(Reply(json.dumps(expected)), Reply(json.dumps(wrong)))
    sign_in(page, server, "editor", f"/prompts/{candidate.id}")
    evaluate(page)
    for link in ("New run", desk.role):
        expect(page.locator(".case")).to_contain_text(wrong["item"])
        expect(page.locator("#injected")).to_have_count(0)
        click(page, link, "link")
    for link in ("Golden set", MARKUP):
        click(page, link, "link")
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("#injected")).to_have_count(0)


def test_an_editor_scores_again_tries_another_model_and_is_not_told_its_words(page, upstream):
    upstream.script(clerk)
    with Server(upstream, toml='[models.fast]\nmodel = "openai:small"') as server:
        desk, cases = Desk(server), orders(1, 4)
        desk.golden.add(desk.role, cases)
        sign_in(page, server, "editor", f"/prompts/{desk.first.id}")
        evaluate(page)
        expect(page.locator(".stat").first).to_contain_text("0.917")
        mended = replace(cases[0], expected=cases[0].expected | {"count": 2})
        desk.golden.add(desk.role, [mended], replace=True)
        click(page, "Score again…")
        click(page, "Score")
        expect(page.locator(".stat").first).to_contain_text("1.000")
        assert len(upstream.requests) == 6
        screenshot(page, "rescored")
        rescored = page.url

        def try_the_other():
            page.goto(rescored)
            click(page, "Try another model…")
            click(page, "Compare")

        upstream.script(Status(401, {"error": {"message": "No credit on account acme-77"}}))
        try_the_other()
        expect(verdict(page)).to_contain_text("failed (rejected)")
        click(page, "New run", "link")
        expect(page.get_by_text("failed (rejected)")).to_be_visible()
        assert "acme-77" not in page.content()

        upstream.script(clerk)
        try_the_other()
        expect(verdict(page)).to_contain_text("small against scripted")
        expect(verdict(page)).to_contain_text("The median latency goes from")
        screenshot(page, "models")


def test_a_case_that_is_only_a_chat_is_listed_by_its_last_turn(server, desk):
    chat = [{"role": "user", "content": "Нужны диски"}]
    desk.golden.add(desk.role, [*orders(), Case(history=chat, expected={"count": 1})])
    assert "Нужны диски" in server.client("editor").get(f"/evals/golden/{desk.role}").text


def test_only_an_admin_is_told_a_providers_words_in_the_trial_of_a_draft(server, desk):
    server.upstream.script(Status(401, {"error": {"message": "No credit on account acme-77"}}))
    draft = {"role": desk.role, "body": "Ответь.", "question": '{"input": "Две стойки"}'}
    editor, admin = (
        server.client(it).post("/prompts/try", data=draft).text for it in ("editor", "admin")
    )
    assert "failed (rejected)" in editor
    assert ["acme-77" in page for page in (editor, admin)] == [False, True]


def test_why_a_stored_call_failed_is_said_in_russian(page, server, desk):
    desk.golden.add(desk.role, orders(0, 0))
    server.upstream.script("Не знаю")
    sign_in(page, server, "editor", f"/prompts/{desk.first.id}")
    evaluate(page)
    expect(page.locator(".answers")).to_contain_text("The reply holds no JSON")
    shown = server.client("editor").get(page.url, headers=RUSSIAN).text
    assert "Ответ не в том формате" in shown
    assert "The reply" not in shown
