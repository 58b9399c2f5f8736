# ruff: noqa: F811
"""The Contracts pages in real Chromium. Each test has a contract of its own."""

import json
import re
import threading

import pytest
from billing_kit import Books, add, update
from browser import MARKUP, chromium, page, refusal, screenshot, sign_in  # noqa: F401
from ledger_kit import VELTARIS, Desk, Paper, amendment, racks
from page_parts import click
from playwright.sync_api import expect
from server_process import eventually, shared_server

from control_layer import ControlLayerConfig
from control_layer._server.pages.rendering import url

RACK = "Размещение серверной стойки 42U"
TABLE = "Наименование;Кол-во;Ед. изм.;Цена;Платёж\nСтойка 42U;2;шт.;85 000,00;ежемесячно\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory, toml="[config]\nbase_delay_ms = 0\n") as running:
        yield running


class ServerDesk(Desk):
    """A ledger on the server's database and audit log."""

    def __init__(self, server, contract):
        log = server.folder / ".control-layer" / "audit.jsonl"
        config = ControlLayerConfig(base_delay_ms=0, jitter_ms=0, audit_log_path=str(log))
        super().__init__(database_url=server.database_url, config=config)
        self.contract = contract

    def send(self, paper, **options):
        return super().send(paper, **options, contract=self.contract, by="бухгалтерия")

    def rows(self, as_of=None):
        return super().rows(as_of, self.contract)


def change(page, number):
    return page.get_by_role("group", name=f"Change {number}", exact=True)


def upload(page, paper, contract=None):
    click(page, "Upload a document")
    dialog = page.get_by_role("dialog")
    if contract:
        dialog.get_by_role("combobox").fill(contract)
    file = {"name": paper.name, "mimeType": "text/plain", "buffer": paper.text.encode()}
    dialog.get_by_label("Contract or amendment").set_input_files(file)
    click(page, "Upload and read")


def test_empty_pages_say_what_to_do_and_a_caller_sees_none(page, server):
    sign_in(page, server, "editor", "/contracts")
    expect(page.get_by_text("Upload a contract, and a model reads")).to_be_visible()
    screenshot(page, "contracts-empty")
    click(page, "Review queue", "link")
    expect(page.get_by_text("Upload the next amendment")).to_be_visible()
    click(page, "Open questions", "link")
    expect(page.get_by_text("Look at the review queue next")).to_be_visible()

    caller = server.client("caller")
    for path in ("", "/queue", "/questions", "/documents/0", "/export?contract=c&format=csv"):
        assert caller.get(f"/contracts{path}").status_code == 403
    for path in ("approve", "reject", "undo", "golden", "read"):
        assert caller.post(f"/contracts/documents/0/{path}").status_code == 403


def test_upload_review_correct_approve_and_trace_a_price(page, server):
    desk = ServerDesk(server, "ЦОД-14/26")
    may_answer = threading.Event()
    server.upstream.script(lambda _: may_answer.wait(60) and json.dumps(VELTARIS[0].reply))
    sign_in(page, server, "editor", "/contracts")
    upload(page, Paper("Договор.txt", VELTARIS[0].text, {}), desk.contract)
    expect(page.get_by_role("progressbar")).to_be_visible()
    screenshot(page, "contracts-job")
    may_answer.set()
    expect(page.get_by_role("article")).to_have_count(5)
    desk.applied(VELTARIS[1])

    second = Paper("Соглашение № 2.txt", VELTARIS[2].text, VELTARIS[2].reply)
    misread = second.but(2, fields={"unit_price": "25100.00"})
    server.upstream.script(json.dumps(misread.reply, ensure_ascii=False))
    click(page, desk.contract, "link")
    upload(page, misread)
    expect(page.get_by_text("needs review")).to_be_visible()
    page.goto(f"{server.url}/contracts/queue")
    screenshot(page, "contracts-queue")
    click(page, "Review", "link")
    quotes = [op["source_quote"] for op in second.reply["ops"]]
    for number, quote in enumerate(quotes, 1):
        expect(page.locator(f"#text [data-cards='{number}']")).to_have_text(quote.split(" | "))
    shown = page.locator("#text").text_content().split()
    assert "".join(shown) == "".join(second.text.replace("|", "").split())
    doubted = page.get_by_role("article").nth(2)
    expect(doubted).to_contain_text("Change 3: its unit price is not in the quoted words")
    expect(doubted.locator("del").first).to_have_text("24,000.00")
    expect(doubted.locator("ins").first).to_have_text("25,100.00")
    screenshot(page, "contracts-review")
    screenshot(page, "contracts-review", dark=True)

    click(page, "Correct", "link")
    price = change(page, 3).get_by_label("Unit price")
    price.fill("21,500")
    page.get_by_label("Note").fill("Прописью: 21 500")
    with refusal(page, 400):
        click(page, "Approve with corrections")
        expect(page.get_by_role("alert")).to_contain_text("Change 3: the unit price «21,500» is am")
    expect(price).to_have_value("21,500")
    price.fill("21 500,00")
    price.press("Enter")
    expect(page.get_by_role("status", name="Preview")).to_contain_text("443,350.00")
    screenshot(page, "contracts-correct")
    click(page, "Approve with corrections")
    expect(page.get_by_text("The specification is updated.")).to_be_visible()
    expect(page.get_by_text("Прописью: 21 500")).to_be_visible()
    assert desk.rows() == VELTARIS[2].spec_after
    assert [event.confidence for event in desk.ledger.history(desk.contract)[-3:]] == [
        0.95,
        0.95,
        None,
    ]
    click(page, "Add to the golden set")
    click(page, "See its golden case", "link")
    expect(page.locator("main")).to_contain_text("21500.00")

    desk.applied(*VELTARIS[3:])
    page.goto(server.url + url("contracts", "specification", contract=desk.contract))
    screenshot(page, "contracts-specification")
    screenshot(page, "contracts-specification", dark=True)
    page.get_by_label("As of").fill("15.06.2026")
    click(page, "Show")
    expect(page.get_by_role("row", name="Monthly total")).to_contain_text("443,350.00")
    page.get_by_role("link", name="21,500.00").first.click()
    expect(page.locator("mark.chosen")).to_have_text(quotes[2])
    expect(page.locator("mark.chosen")).to_be_in_viewport()
    screenshot(page, "contracts-trace")
    document = desk.ledger.document(re.findall("documents/(.*)#", page.url)[0])
    page.locator("article.chosen").get_by_role("link", name=document.audit_id[:8]).click()
    expect(page.get_by_text(document.audit_id, exact=True)).to_be_visible()
    click(page, "Requests and raw replies", "link")
    expect(page.locator("pre:visible").first).to_contain_text("25100.00")
    screenshot(page, "contracts-replies")
    page.go_back()
    page.go_back()
    page.locator("article.chosen").get_by_role("link", name="diff/").click()
    expect(page).to_have_url(f"{server.url}/prompts/{document.prompt_version}")

    for tab in ("history", "documents"):
        page.goto(server.url + url("contracts", tab, contract=desk.contract))
        screenshot(page, f"contracts-{tab}")
    page.goto(f"{server.url}/contracts")
    screenshot(page, "contracts-list")
    click(page, "Upload a document")
    screenshot(page, "contracts-upload")


def test_each_figure_leads_to_the_document_that_set_it(page, server):
    desk = ServerDesk(server, "Источники")
    first = desk.applied(VELTARIS[0])
    later = desk.applied(racks(1, "2026-05-01", 5))
    address = url("contracts", "specification", contract=desk.contract, as_of="2026-05-01")
    sign_in(page, server, "editor", address)

    def sources():
        links = page.locator(".services").get_by_role("row", name=RACK).get_by_role("link").all()
        return [re.findall("documents/(.*)#", link.get_attribute("href"))[0] for link in links]

    assert sources() == [first, later, first, first, first, later]
    click(page, "1 Feb 2026", "link")
    page.wait_for_url("**as_of=2026-02-01")
    assert sources() == [first] * 6

    page.goto(f"{server.url}/contracts/documents/{first}")
    click(page, "Undo")
    with refusal(page, 409):
        click(page, "Undo its changes")
        expect(page.get_by_role("alert")).to_contain_text("дс-1.txt")
    page.goto(f"{server.url}/contracts/documents/{later}")
    click(page, "Undo")
    click(page, "Undo its changes")
    expect(page.get_by_text("Undone. The history keeps both.")).to_be_visible()
    page.goto(server.url + address)
    assert sources() == [first] * 6


def test_a_doubt_since_the_hold_needs_a_tick_and_keys_alone_can_approve(page, server):
    desk = ServerDesk(server, "Сомнения")
    desk.applied(VELTARIS[0])
    earlier = desk.applied(racks(1, "2026-03-01", 3))
    held = desk.held(racks(2, "2026-05-01", 5).unsure)
    sign_in(page, server, "editor", f"/contracts/documents/{held}")
    desk.ledger.undo(earlier)

    page.keyboard.press("a")
    page.keyboard.type("Сверено")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("was 3 when the document was read")
    assert desk.racks("2026-05-01") == "2"
    screenshot(page, "contracts-approve")
    for key in ("Tab", "Space", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Approved: ")).to_be_visible()
    assert (desk.racks("2026-05-01"), desk.ledger.document(held).note) == ("5", "Сверено")


def test_a_question_is_resolved_or_dismissed(page, server):
    desk = ServerDesk(server, "Вопросы")
    last = desk.applied(*VELTARIS)
    sign_in(page, server, "editor", url("contracts", "questions", contract=desk.contract))
    screenshot(page, "contracts-questions")
    click(page, "Resolve", "link")
    change(page, 1).get_by_label(re.compile("^Service")).select_option("r1")
    change(page, 1).get_by_label("From").fill("2027-06-01")
    change(page, 1).get_by_label("Quantity").fill("0")
    with refusal(page, 409):
        click(page, "Resolve and apply")
        expect(page.get_by_role("alert")).to_contain_text("Change 1, quantity: a quantity is above")
    change(page, 1).get_by_label("Quantity").fill("7,5")
    screenshot(page, "contracts-question")
    click(page, "Resolve and apply")
    expect(page.get_by_text("The question is resolved.")).to_be_visible()
    assert desk.racks() == "7.5"

    desk.ledger.undo(last)
    desk.applied(VELTARIS[-1])
    page.goto(server.url + url("contracts", "questions", contract=desk.contract))
    click(page, "Resolve", "link")
    click(page, "Dismiss")
    click(page, "Dismiss it")
    expect(page.get_by_text("The question is dismissed.")).to_be_visible()
    assert not desk.ledger.questions(desk.contract)


def test_a_document_that_the_model_failed_on_is_entered_by_a_person(page, server):
    desk = ServerDesk(server, "Вручную")
    desk.applied(VELTARIS[0])
    paper = amendment(1, "блок адресов исключить", "2026-04-01", "r4")
    server.upstream.script("Договор изменён.")
    sign_in(page, server, "editor", url("contracts", "documents", contract=desk.contract))
    upload(page, paper)
    expect(page.get_by_role("alert")).to_contain_text("Have it read again")
    expect(page.get_by_role("alert")).to_contain_text("its answer was not a list of changes")
    screenshot(page, "contracts-failed")
    failed = page.url
    page.goto(f"{server.url}/contracts")
    expect(page.get_by_role("row", name=desk.contract)).to_contain_text("1 document")
    page.goto(failed)
    click(page, "Read it again")
    eventually(lambda: len(desk.ledger.calls(failed.split("/")[-1])) == 4)
    page.wait_for_url(f"{failed}*")
    click(page, "Enter its changes", "link")
    click(page, "Add another change")
    change(page, 1).get_by_role("button", name="Remove").click()
    change(page, 1).get_by_label("What happens").select_option("DELETE")
    change(page, 1).get_by_label(re.compile("^Service")).select_option("r4")
    change(page, 1).get_by_label("From").fill("2026-04-01")
    page.locator("#text p").last.select_text()
    click(page, "Use the selected text")
    expect(change(page, 1).get_by_label("Quote")).to_have_value(paper.text.strip().split("\n")[-1])
    click(page, "Approve with corrections")
    expect(page.get_by_text("Approved: ")).to_be_visible()
    assert [row["id"] for row in desk.rows()] == ["r1", "r2", "r3", "r5"]

    click(page, desk.contract, "link")
    upload(page, paper)
    expect(page.get_by_text("This contract has that text already.")).to_be_visible()


def test_a_typed_number_in_another_currency_is_refused(server):
    desk = ServerDesk(server, "Валюта")
    desk.applied(VELTARIS[0])
    held = desk.held(racks(1, "2026-05-01", 5).unsure)
    typed = {"target_id": "r1", "effective_date": "2026-05-01", "source_quote": "стойки"}

    def send(step, **fields):
        form = {"changes": ("changes.json", json.dumps([typed | fields]).encode())}
        return server.client("editor").post(f"/contracts/documents/{held}/{step}", files=form).text

    for step in ("preview", "approve"):
        for price in ("$100", "100 usd", "$100 руб."):
            assert "is in USD, but the contract is in RUB" in send(step, unit_price=price)
    assert "Write the number alone" in send("approve", quantity="5 ₽")
    for price in ("100.555", "100.5550"):
        assert "decimal places" in send("approve", unit_price=price)
    assert desk.ledger.document(held).status == "held"
    for price in ("100 руб.", "100р", "100 RUB"):
        assert "<ins>100.00</ins>" in send("preview", unit_price=price)


def test_approving_no_changes_needs_a_tick_and_says_that_nothing_changed(server):
    desk, editor = ServerDesk(server, "Пусто"), server.client("editor")
    desk.applied(VELTARIS[0])
    held = desk.held(racks(1, "2026-05-01", 5).unsure)
    address, none = f"/contracts/documents/{held}/approve", {"changes": ("changes.json", b"[]")}
    assert "No change is entered" in editor.post(address, files=none).text
    assert desk.ledger.document(held).status == "held"
    ticked = editor.post(address, files=none, data={"force": "true"}, follow_redirects=True)
    assert "Approved: дс-1.txt. No service has changed." in ticked.text


def test_a_name_in_another_letter_case_or_alphabet_starts_no_second_contract(server):
    desk, editor = ServerDesk(server, "Регистр"), server.client("editor")
    desk.applied(VELTARIS[0])
    for way in ("upload", "import"):
        file = {"file": ("a.csv", TABLE.encode())}
        for name in (" РЕГИСТР", "Peгиcтp"):  # the second is partly Latin
            refused = editor.post(f"/contracts/{way}", data={"contract": name}, files=file)
            assert "There is a contract «Регистр»" in refused.json()["error"]["message"]
    assert "РЕГИСТР" not in [contract.name for contract in desk.ledger.contracts()]


def test_a_long_proposal_passes_through_the_form_unchanged(page, server):
    desk = ServerDesk(server, "Длинный")
    fields = {"quantity": "1.125", "unit": "кВт", "unit_price": "10.00", "billing": "monthly"}
    op = {"op": "ADD", "effective_date": "2026-01-01", "confidence": 0.5}
    ops = [
        op | {"fields": fields | {"name": f"Ввод {n}"}, "source_quote": f"Ввод {n}\nпитания"}
        for n in range(120)
    ]
    held = desk.held(Paper("длинный.txt", "Договор о питании", {"mode": "patch", "ops": ops}))
    sign_in(page, server, "editor", f"/contracts/documents/{held}/correct")
    click(page, "Approve with corrections")
    expect(page.get_by_text("Approved: ")).to_be_visible()
    page.goto(f"{server.url}/contracts/documents/{held}")
    expect(page.get_by_text("This quote is not in the document.")).to_have_count(120)
    document = desk.ledger.document(held)
    assert (document.status, document.corrected) == ("applied", False)


def test_a_table_is_imported_and_exported(page, server):
    sign_in(page, server, "editor", "/contracts")
    click(page, "Import a table")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name of the contract").fill("../Таблица?#")
    dialog.get_by_label("Currency").fill("rub")

    def send(text):
        file = {"name": "спецификация.csv", "mimeType": "text/csv", "buffer": text.encode("cp1251")}
        dialog.locator("[type=file]").set_input_files(file)
        click(page, "Import")

    with refusal(page, 400):
        send(TABLE.replace("85 000,00", "дорого"))
        expect(page.get_by_role("alert")).to_contain_text("дорого")
    screenshot(page, "contracts-import")
    send(TABLE)
    expect(page.get_by_role("row", name="Monthly total")).to_contain_text("170,000.00")
    screenshot(page, "contracts-imported")
    with page.expect_download() as saved:
        click(page, "Export CSV", "link")
    assert "Стойка 42U" in saved.value.path().read_text("utf-8-sig")
    click(page, "85,000.00", "link")
    expect(page.get_by_text("An imported table")).to_be_visible()


def test_markup_in_a_name_a_document_and_a_reply_shows_as_text(page, server):
    desk = ServerDesk(server, MARKUP)
    marked = f"'{MARKUP}</template>"
    fields = {"name": marked, "quantity": "1", "unit": marked, "unit_price": "5"}
    added = {"op": "ADD", "fields": fields | {"billing": "monthly"}, "effective_date": "2026-01-01"}
    ops = [
        op | {"source_quote": quote, "confidence": 0.5}
        for op, quote in ((added, f"Услуга {marked}"), ({"op": "UNRESOLVED"}, f"{marked} до"))
    ]
    ops[1]["reason"] = marked
    paper = Paper(f"{MARKUP}.txt", f"😀 Услуга {marked} до мая", {"mode": "patch", "ops": ops})
    held = desk.held(paper)
    sign_in(page, server, "editor", "/contracts")

    def look(*paths):
        for path in paths:
            page.goto(server.url + path)
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("#injected").count() == 0, path
            screenshot(page, "markup")

    document = f"/contracts/documents/{held}"
    look("/contracts/queue", f"{document}/replies", f"{document}/correct")
    expect(change(page, 1).get_by_label("Name of the service")).to_have_value(marked)
    look(document)
    expect(page.locator("#text mark")).to_have_text(["Услуга", marked, "до"])
    desk.ledger.approve(held, note=marked)
    tabs = ("specification", "history", "documents", "questions")
    look("/contracts", document, *(url("contracts", tab, contract=MARKUP) for tab in tabs))
    look(f"/contracts/questions/{desk.ledger.questions(MARKUP)[0].id}")

    waiting = desk.held(racks(1, "2026-05-01", 5).unsure)
    page.goto(f"{server.url}/contracts/documents/{waiting}")
    click(page, "Reject")
    page.get_by_label("Why").fill(MARKUP)
    click(page, "Reject it")
    expect(page.get_by_text("Rejected: ")).to_be_visible()
    page.goto(f"{server.url}/contracts/documents/{waiting}")
    expect(page.locator("dd.kept")).to_have_text(MARKUP)
    assert desk.ledger.document(waiting).status == "rejected"


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("specification?contract=nobody", 404),
        ("specification?contract=a%00", 400),
        *(
            (f"{tab}?contract=nobody", 404)
            for tab in ("queue", "questions", "history", "documents")
        ),
        *((f"documents/abc/{step}", 404) for step in ("correct", "replies", "next", "pages/1")),
        ("history?contract=a&cursor=-1", 400),
        ("queue?cursor=zzz", 400),
        ("documents/zzz", 404),
        ("questions/zzz", 404),
        ("export?contract=a&format=pdf", 400),
    ],
)
def test_a_bad_address_is_refused(server, path, status):
    assert server.client("editor").get(f"/contracts/{path}").status_code == status


def test_readings_that_differ_stand_side_by_side_and_one_is_taken(page, server):
    desk = ServerDesk(server, "два чтения")
    desk.ledger.import_specification(desk.contract, ("a.csv", TABLE.encode()))
    right = racks(1, "2026-03-01", 4)
    held = desk.send(right.but(fields={"quantity": "6"}), second=[right.reply])
    sign_in(page, server, "editor", url("contracts", "documents", held.document_id))
    expect(page.get_by_role("article")).to_contain_text(
        re.compile("First.*6 шт.*Second.*4 шт", re.S)
    )
    screenshot(page, "contracts-differences")
    click(page, "Take a side")
    page.get_by_label("Apply").select_option("second")
    click(page, "Approve and apply")
    expect(page.get_by_text("The specification is updated.")).to_be_visible()
    assert desk.rows()[0]["quantity"] == "4"


def in_russian(page, server, path):
    sign_in(page, server, "editor", url("language", "ru", next=path))


def test_the_queue_is_decided_oldest_first_by_keys_in_a_russian_layout(page, server):
    desks = [ServerDesk(server, f"Очередь {number}") for number in (1, 2, 3)]
    for desk in desks:
        desk.ledger.import_specification(desk.contract, ("a.csv", TABLE.encode()))
    ledger = desks[0].ledger
    for left in (it for it in ledger.documents() if it.status in ("held", "failed", "pending")):
        ledger.reject(left.id)
    twin = desks[0].send(racks(1, "2026-03-01", 3).unsure).document_id
    ledger.approve(twin)
    first, second, third = (desk.held(racks(1, "2026-05-01", 5).unsure) for desk in desks)
    assert "is already applied" in " ".join(ledger.document(first).reasons)
    ledger.undo(twin)
    in_russian(page, server, "/contracts/queue")
    expect(page.locator("tbody th small")).to_have_text([it.contract for it in desks])
    expect(page.locator("tbody tr").first).to_contain_text("не уверена (0,5 при пороге 0,8)")
    expect(page.locator("tbody")).not_to_contain_text("уже применено")
    keyboard = page.context.new_cdp_session(page)

    def strike(letter, code):
        page.wait_for_load_state()
        key = {"key": letter, "code": code}
        keyboard.send("Input.dispatchKeyEvent", key | {"type": "keyDown", "text": letter})
        keyboard.send("Input.dispatchKeyEvent", key | {"type": "keyUp"})

    for opened in (first, second):
        strike("т", "KeyN")
        page.wait_for_url(f"**/{opened}")
    for letter, code in (("к", "KeyR"), ("т", "KeyN"), ("ф", "KeyA")):
        strike(letter, code)
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{third}?after={second}")
    expect(page.get_by_text("Отклонено: дс-1.txt")).to_be_visible()
    assert (ledger.document(second).status, ledger.document(second).note) == ("rejected", "тф")
    strike("ф", "KeyA")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{first}?after={third}")
    assert desks[2].racks() == "5"

    server.upstream.script("Не знаю.")
    click(page, "Прочитать заново")
    expect(page.get_by_role("alert")).to_contain_text("показано прежнее прочтение")
    ledger.reject(first)


def test_a_correction_in_russian_names_its_dates_and_outlives_a_colleague(page, server):
    books, name = Books(database_url=server.database_url), "Черновик"
    books.enter(add("Стойка", "3", "1000.00", "2020-01-01", unit="стойка"), contract=name)
    books.enter(update("r1", "2020-06-01", quantity="21"), contract=name)
    books.enter(update("r1", "2090-01-01", quantity="5"), contract=name)
    in_russian(page, server, url("contracts", "specification", contract=name, as_of="31.02.2026"))
    expect(page.get_by_label("На дату")).to_have_value("31.02.2026")
    expect(page.locator(".field-problem")).to_contain_text("существующую дату")
    expect(page.locator(".services tbody")).to_contain_text(re.compile(r"21\s+стойка"))
    expect(page.locator("#to-come tr")).to_contain_text(["5 000,00 ₽", "21 → 5"])
    page.get_by_label("На дату").fill("01.03.2020")
    click(page, "Показать")
    expect(page.locator(".services tbody")).to_contain_text(re.compile(r"3\s+стойки"))

    text = "1.\tС 01.04.2020:\nУслуга\tКол-во\tЦена\nСтойка\t2\t85 000,00\n[picture, not read]"
    op = update("r1", "2020-04-01", unit_price="85000.00")
    op |= {"source_quote": "Стойка 2 85 000,00", "confidence": 0.5}
    held = ServerDesk(server, name).held(Paper("цена.txt", text, {"mode": "patch", "ops": [op]}))
    page.goto(f"{server.url}/contracts/documents/{held}")
    expect(page.locator("#text th")).to_have_text(["Услуга", "Кол-во", "Цена"])
    expect(page.locator("#text td mark")).to_have_text(["Стойка", "2", "85 000,00"])
    expect(page.locator("#text p")).to_have_text(["1. С 01.04.2020:", "Непрочитанное изображение"])
    expect(page.locator("blockquote")).to_have_text("Стойка | 2 | 85 000,00")

    page.keyboard.press("c")
    price, day = page.get_by_label("Цена за единицу"), page.get_by_label("С даты")
    expect(price).to_have_value("85\N{NO-BREAK SPACE}000,00")
    expect(day).to_have_value("01.04.2020")
    expect(page.get_by_label("Количество")).to_have_attribute("placeholder", "3")
    day.fill("01.07.2020")
    expect(page.locator("[data-then]")).to_contain_text("на 01.07.2020: 21 стойка × 1 000,00")
    price.fill("1 200,50")
    page.get_by_text("Задать валюту").click()
    page.get_by_label("Валюта").fill("usd")
    page.reload()
    expect(page.get_by_label("Валюта")).to_have_value("usd")
    click(page, "Предпросмотр")
    expect(page.locator(".effect").first).to_have_text(
        "Ежемесячный платёж с 01.07.202021 000,00 ₽ → 25 210,50 $"
    )
    expect(page.locator(".months tfoot th")).to_have_text(["Итого, ₽", "Итого, $"])

    books.ledger.reject(held, by="Анна")
    with refusal(page, 409):
        click(page, "Утвердить с исправлениями")
        expect(page.get_by_role("alert")).to_contain_text("уже отклонён (решение: Анна)")
    page.reload()
    click(page, "Исправление документа цена.txt", "link")
    expect(price).to_have_value("1 200,50")
    expect(page.get_by_text("Ваш черновик не применён")).to_be_visible()


def test_what_is_typed_during_a_slow_approval_stays_as_a_draft(page, server):
    desk = ServerDesk(server, "Медленно")
    desk.ledger.import_specification(desk.contract, ("a.csv", TABLE.encode()))
    held = desk.held(racks(1, "2026-05-01", 5).unsure)
    sign_in(page, server, "editor", f"/contracts/documents/{held}/correct")
    quantity = page.get_by_label("Quantity")
    quantity.fill("6")

    def type_on(route):
        quantity.fill("7")
        route.continue_()

    page.route("**/approve", type_on, times=1)
    click(page, "Approve with corrections")
    click(page, "Correction of дс-1.txt", "link")
    expect(quantity).to_have_value("7")
    assert desk.racks() == "6"
