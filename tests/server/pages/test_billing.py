# ruff: noqa: F811
"""Price terms, the statement and the changes in real Chromium, on a scripted model."""

import datetime
import json
import os
import re
from pathlib import Path

import pytest
from billing_kit import Books, add, provision, update
from browser import MARKUP, chromium, page, refusal, screenshot, sign_in  # noqa: F401
from ledger_kit import Desk, Paper
from page_parts import click
from playwright.sync_api import expect
from server_process import shared_server

from control_layer._server.pages.rendering import url
from control_layer.contracts._values import months_later

OPENING = [
    add("Стойка", "2", "1000.00", "2025-01-01", site="Зал А"),
    add("Канал", "1", "310.00", "2025-01-01", ends_on="2025-12-31"),
    add("Поддержка", "1", "900.00", "2025-01-01", "quarterly"),
    add("Электричество", "1", "7.123456", "2025-01-01", "usage", unit="кВт·ч"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory, toml="[config]\nbase_delay_ms = 0\n") as running:
        yield running


@pytest.fixture(scope="module")
def books(server):
    return Books(database_url=server.database_url)


def hold(server, contract, ops, second=None, mode="patch"):
    """A document that waits, with a clause for each op."""
    quotes = [f"Пункт {number} соглашения." for number in range(1, len(ops) + 1)]

    def reply(ops):
        said = zip(ops, quotes, strict=False)
        return {
            "mode": mode,
            "ops": [o | {"source_quote": q, "confidence": 0.5} for o, q in said],
        }

    paper = Paper("дс.txt", "\n".join([*quotes, "Со дня подписания."]), reply(ops))
    desk = Desk(database_url=server.database_url)
    sent = desk.send(paper, contract=contract, date="2025-06-01", second=second and [reply(second)])
    assert sent.status == "held", sent.reasons
    return sent.document_id


def change(page, number):
    return page.get_by_role("group", name=f"Change {number}", exact=True)


def fill(page, number, op=None, **values):
    if op:
        change(page, number).get_by_label("What happens").select_option(op)
    for name, value in values.items():
        control = change(page, number).locator(f"[data-field={name}]")
        is_select = name in ("target_id", "billing", "renews")
        control.select_option(value) if is_select else control.fill(value)


def cells(row):
    return row.locator("td.number")


def fits(page, name):
    """On a phone too."""
    screenshot(page, name)
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is too wide"
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def test_every_term_is_reviewed_corrected_in_part_and_traced(page, server, books):
    books.enter(*OPENING, contract="Условия")
    dated = {"date_quote": "Со дня подписания."}
    ops = [
        update("r1", "2025-06-01", quantity="3", site="Зал Б") | {"new_name": "Шкаф"} | dated,
        add("Трафик", "1", "1.250", "2025-06-01", "usage", unit="ГБ", ends_on="2025-09-30"),
        add("Адреса", "1", "100.00", "2025-06-01"),
        provision(
            "DISCOUNT", "2025-06-01", percent="100", until="2025-07-31", target_name="Адреса"
        ),
        provision("DISCOUNT", "2025-06-01", amount="50.00", target_id="r1"),
        provision("TERM", "2025-06-01", until="2025-12-31", renews=True),
        provision("INDEXATION", "2026-06-01", percent="7.125"),
        provision("VAT", "2025-06-01", percent="5"),
    ]
    held = hold(server, "Условия", ops)
    sign_in(page, server, "editor", url("contracts", "documents", held))
    expect(page.get_by_role("article")).to_contain_text(
        [
            re.compile("Стойка → Шкаф.*Зал А → Зал Б", re.S),
            "Last day 30 Sep 2025",
            "Адреса",
            re.compile("Адреса.*Free until 31 Jul 2025", re.S),
            re.compile("Стойка.*50.00 off each month, with no end", re.S),
            "until 31 Dec 2025, and then renews by itself",
            "7.125% a year",
            "5%",
        ]
    )
    expect(page.get_by_role("article").nth(1)).not_to_contain_text("Amount")
    expect(page.locator(".card .effect")).to_contain_text(
        ["1 Jun 2025, RUB2,310.00 → 3,260.00", "1 Aug 2025, RUB2,310.00 → 3,360.00"]
    )
    run = page.get_by_role("row", name="Aug 2025 to Sep 2025 2 months")
    expect(cells(run)).to_have_text(["2,310.00", "3,360.00", "+1,050.00"])
    fits(page, "terms-review")

    click(page, "Correct", "link")
    for number in range(1, 9):
        fill(page, number, source_quote=f"Пункт {number}")
    fill(page, 6, renews="")
    fill(page, 5, percent="10")
    with refusal(page, 400):
        click(page, "Preview")
        expect(page.get_by_role("alert")).to_have_text(
            "Change 5: give either a percentage or a sum."
        )
    fill(page, 5, percent="")
    click(page, "Preview")
    preview = page.get_by_role("status", name="Preview")
    expect(preview).to_contain_text("1 Jan 2026, RUB2,000.00 → 0.00")
    expect(preview).to_contain_text("Months gone by")
    fits(page, "terms-correct")
    click(page, "Approve with corrections")
    expect(page.get_by_text("Approved: ")).to_be_visible()
    del ops[5]["renews"]
    ops[1]["fields"]["unit_price"] = "1.25"
    assert [op.to_dict() for op in books.ledger.document(held).proposal.ops] == [
        op | {"source_quote": f"Пункт {number}"} for number, op in enumerate(ops, 1)
    ]

    page.goto(
        server.url + url("contracts", "specification", contract="Условия", as_of="2025-07-01")
    )
    totals = ["3,410.00", "−150.00", "3,260.00", "900.00", "0.00"]
    expect(page.locator("tfoot td")).to_have_text(totals)
    expect(cells(page.get_by_role("row", name="Электричество"))).to_have_text(
        ["1", "7.123456", "as metered"]
    )
    fits(page, "terms-specification")
    page.locator("#provisions").get_by_role("row", name="Free until").get_by_role("link").click()
    expect(page.locator("mark.chosen")).to_have_text("Пункт 4")
    click(page, "Условия", "link")
    expect(page.get_by_role("status")).to_contain_text("The term ended on 31 Dec 2025")
    expect(page.locator(".stat strong").first).to_have_text("0.00 RUB")
    books.ledger.undo(held)
    click(page, "History", "link")
    expect(page.get_by_role("row", name="Free until 31 Jul 2025")).to_have_count(2)
    expect(page.get_by_role("row", name="Шкаф → Стойка")).to_contain_text("undo")
    fits(page, "terms-history")


def test_readings_that_differ_on_a_provision_or_a_name_show_how(page, server, books):
    books.enter(*OPENING, contract="Спор")
    discount = provision("DISCOUNT", "2025-06-01", percent="10", target_id="r1")
    renamed = update("r3", "2025-06-01") | {"new_name": "Забота"}
    first = [renamed, discount, provision("TERM", "2025-06-01", until="2025-12-31")]
    second = [renamed | {"new_name": "Опека"}, discount | {"until": "2025-08-31"}]
    sign_in(
        page, server, "editor", url("contracts", "documents", hold(server, "Спор", first, second))
    )
    for said in (
        "First.*Забота.*Second.*Опека",
        "Discount on Стойка.*10% off, with no end.*10% off until 31 Aug 2025",
        "Its last day is 31 Dec 2025.*Not stated",
    ):
        expect(page.get_by_role("article").filter(has_text=re.compile(said, re.S))).to_have_count(1)
    fits(page, "terms-differences")


def test_a_restatement_shows_the_rows_that_it_leaves_out(server, books):
    books.enter(*OPENING, contract="Редакция")
    kept = add("Стойка", "2", "1100.00", "2025-06-01", site="Зал А")
    held = hold(server, "Редакция", [kept], mode="full_replace")
    shown = server.client("editor").get(url("contracts", "documents", held)).text
    assert shown.count("The restated specification leaves it out.") == 3


def test_ops_that_cannot_be_applied_are_shown_and_keep_their_row(page, server, books):
    books.enter(*OPENING, contract="Отмена")
    added = books.enter(add("Адреса", "1", "100.00", "2025-02-01"), contract="Отмена")
    held = hold(
        server, "Отмена", [provision("DISCOUNT", "2025-06-01", percent="5", target_id="r5")]
    )
    books.ledger.undo(added.document_id)
    sign_in(page, server, "editor", url("contracts", "documents", held))
    expect(page.get_by_role("article")).to_contain_text("5% off, with no end")
    click(page, "Correct", "link")
    fill(page, 1, percent="6")
    with refusal(page, 409):
        click(page, "Approve with corrections")
        expect(page.get_by_role("alert")).to_contain_text("it is not in the specification")


def test_an_answer_enters_new_terms(page, server, books):
    books.enter(*OPENING, {"op": "UNRESOLVED", "reason": "Неясно"}, contract="Ответ")
    (question,) = books.ledger.questions("Ответ")
    sign_in(page, server, "editor", url("contracts", "questions", question.id))
    row = {"name": "Лицензия", "quantity": "1", "unit": "шт.", "unit_price": "1 200,00"}
    answers = [
        ("UPDATE", {"target_id": "r4", "unit_price": "0,000125"}),
        ("ADD", row | {"billing": "yearly", "site": "Зал В", "last_day": "2027-02-28"}),
        ("DISCOUNT", {"target_name": "Лицензия", "percent": "7,5%"}),
        ("DISCOUNT", {"amount": "1 000 руб.", "last_day": "2025-04-30"}),
        ("TERM", {"last_day": "2027-12-31", "renews": "yes"}),
        ("INDEXATION", {}),
        ("VAT", {"percent": "0"}),
    ]
    for number, (op, values) in enumerate(answers, 1):
        if number > 1:
            click(page, "Add another change")
        fill(page, number, op, effective_date="2025-03-01", **values)
    click(page, "Resolve and apply")
    expect(page.get_by_text("The question is resolved.")).to_be_visible()
    shown = books.ledger.show("Ответ", as_of="2025-03-01")
    assert [
        (it.title, str(it.unit_price), it.billing, str(it.ends_on)) for it in shown.rows[3:]
    ] == [
        ("Электричество", "0.000125", "usage", "None"),
        ("Лицензия (Зал В)", "1200.00", "yearly", "2027-02-28"),
    ]
    assert sorted(str(it.provision) for it in shown.provisions) == [
        "VAT of 0%",
        "discount of 1000.00 a month until 2025-04-30",
        "discount of 7.5% on r5",
        "indexation",
        "term until 2027-12-31 and renewed by itself",
    ]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"target_id": "r4", "unit_price": "0.1234567"}, "has more than 6 decimal places"),
        ({"target_id": "r4", "unit_price": "7,125"}, "is ambiguous. Write 7125 or 7.1250"),
        (
            {"target_id": "r4", "unit_price": "0.1234", "billing": "monthly"},
            "than 2 decimal places",
        ),
        ({"target_id": "r4"}, "fill in what changes"),
        ({"op": "DISCOUNT", "amount": "$5"}, "is in USD"),
        ({"op": "DISCOUNT", "percent": "101"}, "is over 100"),
        ({"op": "DISCOUNT", "percent": "5", "last_day": "2025-01-01"}, "before its first"),
    ],
)
def test_a_slip_in_a_term_is_refused(server, books, typed, said):
    entered = books.enter(*OPENING, contract=said)
    typed = [typed | {"effective_date": "2025-03-01", "source_quote": "Пункт"}]
    form = {"changes": ("changes.json", json.dumps(typed).encode())}
    address = url("contracts", "documents", entered.document_id, "preview")
    assert said in server.client("editor").post(address, files=form).json()["error"]["message"]


def test_an_indexation_is_answered_with_one_percentage(page, server, books):
    due = months_later(datetime.date.today().replace(day=1), -14)
    books.enter(
        add("Стойка", "2", "1000.10", "2020-01-01"),
        add("Поддержка", "1", "900.00", "2020-01-01", "quarterly"),
        add("Электричество", "1", "7.50", "2020-01-01", "usage"),
        add("Монтаж", "1", "500.00", "2020-01-01", "one_time"),
        add("Канал", "1", "300.00", "2020-01-01"),
        add("Адреса", "1", "400.00", str(due)),
        provision("INDEXATION", str(due), percent="7"),
        contract="Индексация",
    )
    later = max(books.ledger.questions("Индексация"), key=lambda it: it.reason)
    sign_in(page, server, "editor", url("contracts", "questions", later.id))
    click(page, "An earlier indexation", "link")
    expect(page.get_by_text(f"due for indexation on {due}")).to_be_visible()
    percent = page.get_by_label("Raise each recurring price")
    expect(percent).to_have_value("7")
    percent.fill("много")
    with refusal(page, 400):
        click(page, "Fill in the prices")
        expect(page.get_by_role("alert")).to_contain_text("«много» is not a number")
    percent.fill("5")
    page.get_by_label("Usage rates too").check()
    click(page, "Fill in the prices")
    expect(page.get_by_label("New price of Стойка")).to_have_value("1050.11")
    expect(page.get_by_role("row", name="Адреса")).to_contain_text("left alone")
    fits(page, "indexation")
    page.get_by_label("New price of Канал").fill("дорого")
    with refusal(page, 400):
        click(page, "Resolve and apply")
        expect(page.get_by_role("alert")).to_contain_text("Канал: the unit price «дорого»")
    page.get_by_label("New price of Канал").fill("")
    click(page, "Resolve and apply")
    expect(page.get_by_text("The question is resolved.")).to_be_visible()

    def prices(day):
        return [
            it["unit_price"] for it in books.ledger.show("Индексация", as_of=day).to_dict()["rows"]
        ]

    assert prices(due) == ["1050.11", "945.00", "7.8750", "500.00", "300.00", "400.00"]
    assert prices(due - datetime.timedelta(1)) == ["1000.10", "900.00", "7.50", "500.00", "300.00"]
