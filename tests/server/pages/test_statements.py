# ruff: noqa: F811
"""The statement and the changes in real Chromium."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from billing_kit import Books, add, provision, update
from browser import MARKUP, chromium, page, refusal, screenshot, session, sign_in  # noqa: F401
from page_parts import click
from playwright.sync_api import expect
from server_process import shared_server

from control_layer._server.pages.rendering import url

OPENING = [
    add("Стойка", "2", "1000.00", "2025-01-01", site="Зал А"),
    add("Канал", "1", "310.00", "2025-01-01", ends_on="2025-12-31"),
    add("Поддержка", "1", "900.00", "2025-01-01", "quarterly"),
    add("Электричество", "1", "7.123456", "2025-01-01", "usage", unit="кВт·ч"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory) as running:
        yield running


@pytest.fixture(scope="module")
def books(server):
    return Books(database_url=server.database_url)


def cells(row):
    return row.locator("td.number")


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def problem_at(page, name):
    return page.locator(f"label:has([name={name}]) .field-problem")


def test_a_statement_leads_to_its_clauses_and_to_why_it_differs(page, server, books):
    books.enter(*OPENING, contract="Счёт")
    raised = books.enter(
        update("r1", "2025-04-16", quantity="3"),
        provision("DISCOUNT", "2025-04-01", percent="10", target_id="r2", until="2025-04-15"),
        contract="Счёт",
        signed="2025-07-01",
    )
    sign_in(page, server, "editor", url("contracts", "specification", contract="Счёт"))
    follow(page, "Statement")
    page.get_by_label("Month").fill("2025-03")
    click(page, "Show")
    expect(page.locator("tfoot td")).to_have_text(["2,310.00", "462.00", "2,772.00"])
    follow(page, "Apr 2025 →")
    # 1,000 + 1,500 for the racks, 139.50 + 155 for the line, and 900 for the quarter.
    expect(page.locator("tfoot td")).to_have_text(["3,694.50", "738.90", "4,433.40"])
    expect(page.get_by_role("row", name="Электричество")).to_contain_text("7.123456 per кВт·ч")
    for format, start in (("CSV", b"\xef\xbb\xbf"), ("Excel", b"PK")):
        with page.expect_download() as saved:
            follow(page, f"Export {format}")
        assert saved.value.path().read_bytes().startswith(start)
    line = page.get_by_role("row", name=re.compile("Стойка.*16 Apr 2025"))
    line.get_by_text("2 clauses").click()
    line.get_by_role("link").last.click()
    expect(page).to_have_url(re.compile(raised.document_id))
    expect(page.locator("article.chosen ins").first).to_have_text("3")

    page.go_back()
    follow(page, "Why it differs from last month")
    expect(page.locator(".effect")).to_contain_text("2,310.00 → 3,310.00")
    expect(page.locator(".causes td.number")).to_have_text(["−31.00", "+1,000.00", "+31.00"])
    expect(page.get_by_role("row", name="Discount Канал")).to_contain_text("10% off until 15 Apr")
    months = page.get_by_role("table", name="Months gone by")
    expect(cells(months.locator("tbody"))).to_have_text(["3,210.00", "3,694.50", "+484.50"])
    expect(page.locator(".effect")).to_contain_text("1 Mar 2025 → 30 Apr 2025")


def test_all_contracts_are_totalled_by_currency_paged_and_marked(page, server, books):
    """In 2010, when the other tests' contracts owe nothing."""
    row = add(MARKUP, "1", "100.00", "2010-01-01", ends_on="2010-12-31", site=MARKUP, unit=MARKUP)
    tax = provision("VAT", "2010-01-01", percent="10")
    books.enter(row, tax, contract="A-1")
    books.enter(row, tax, {"op": "UNRESOLVED", "reason": "?"}, contract="A-2")
    books.enter(row, tax, contract="A-3", currency="EUR")
    books.enter(row, contract=MARKUP, currency="CHF")
    sign_in(page, server, "editor", url("contracts", "statement", month="2010-05", limit=3))
    totals = page.get_by_role("region", name="Totals").locator("tbody :is(th, td)")
    expect(totals).to_have_text(
        ["EUR", "100.00", "10.00", "110.00", "RUB", "200.00", "20.00", "220.00"]
    )
    listed = page.get_by_role("region", name="Contracts")
    expect(listed.locator("tbody th a")).to_have_text([MARKUP, "A-1", "A-2"])
    expect(cells(listed.locator("tbody tr").first)).to_have_text(["100.00", *["not known"] * 2])
    follow(page, "Next →")
    expect(listed.locator("tbody th a").first).to_have_text("A-3")
    page.get_by_text("The totals leave out").get_by_role("link").click()
    expect(listed.locator("tbody th a")).to_have_text([MARKUP])
    follow(page, "Show the lines")
    expect(page.get_by_role("region", name=MARKUP)).to_contain_text(f"{MARKUP} ({MARKUP})")
    assert page.locator("#injected").count() == 0
    page.get_by_text("documents or questions wait").get_by_role("link").click()
    page.get_by_role("region", name="A-2").get_by_role("link", name="1 open question").click()
    expect(page.get_by_role("link", name="Resolve")).to_have_count(1)

    page.goto(
        server.url + url("contracts", "changes", **{"from": "2010-12-01", "to": "2011-01-31"})
    )
    expect(page.get_by_role("region", name=MARKUP)).to_contain_text(f"Expired {MARKUP}")
    expect(page.get_by_role("region", name="A-2")).to_contain_text("Not final")
    assert page.locator("#injected").count() == 0


def test_a_mistake_is_shown_at_its_field_with_the_form_kept_and_no_figures(page, server, books):
    books.enter(*OPENING, contract="Опечатка")
    sign_in(page, server, "editor", None)
    for name, query, field, said in [
        ("statement", {"month": "2026-13", "contract": "Опечатка"}, "month", "Write a month"),
        ("statement", {"month": "1800-01", "customer": "никто"}, "month", "from 1900"),
        ("statement", {"month": "2025-01", "customer": "никто"}, "customer", "No contract has"),
        ("statement", {"contract": "a", "customer": "b"}, "contract", "not both"),
        ("changes", {"from": "вчера", "to": "2020-01-01"}, "from", "a date that exists"),
        ("changes", {"from": "2025-03-01", "to": "2024-01-01"}, "to", "not before the first"),
    ]:
        page.goto(server.url + url("contracts", name, **query))
        expect(problem_at(page, field)).to_contain_text(said)
        for control, typed in query.items():
            expect(page.locator(f"form[method=get] [name={control}]")).to_have_value(typed)
        assert page.locator("main table").count() == 0
    with refusal(page, 404):
        page.goto(server.url + url("contracts", "statement", contract="нет такого"))
        expect(problem_at(page, "contract")).to_contain_text("There is no contract")
    for name in ("changes", "details"):
        answer = server.client("editor").get(url("contracts", name, contract="нет такого"))
        assert answer.status_code == 404
    for name in ("statement", "changes", "statement/export?month=2025-01&format=csv"):
        assert server.client("caller").get(f"/contracts/{name}").status_code == 403


def test_in_russian_the_figures_the_typed_dates_and_the_export_are_russian(page, server, books):
    row = "Стойка\t2\t85 000,50"
    sent = books.ledger.apply("Рубли", ("дс.txt", row.encode()), date="2025-01-01")
    op = add("Стойка", "2", "85000.50", "2025-01-01") | {"source_quote": row}
    terms = {"currency": "RUB", "vat_basis": "excluded"}
    books.ledger.approve(sent.document_id, {"mode": "patch", "ops": [op]}, force=True, **terms)
    sign_in(page, server, "editor", "/language/ru?next=/contracts/statement?contract=Рубли")
    page.get_by_label("Месяц").fill("03.2025")
    click(page, "Показать")
    expect(page.locator("tfoot :is(th, td)")).to_have_text(
        ["Итого за март 2025, ₽", "170 001,00", "34 000,20", "204 001,20"]
    )
    with page.expect_download() as saved:
        page.locator("a[download][href*=csv]").click()
    assert saved.value.suggested_filename == "начисления 2025-03.csv"
    header, line = saved.value.path().read_text("utf-8-sig").splitlines()
    assert header.startswith("Месяц;Договор;")
    assert "ежемесячно;01.03.2025;31.03.2025;2;шт.;85000,50;" in line
    assert line.endswith("Стойка | 2 | 85 000,50")

    follow(page, "Отличия от прошлого месяца")
    expect(page.locator("[name=to]")).to_have_value("31.03.2025")
    page.locator("[name=from]").fill("1.12.2024")
    click(page, "Показать")
    expect(page.locator(".effect")).to_contain_text("01.12.2024 → 31.03.2025")
    expect(page.locator("blockquote")).to_have_text("Стойка | 2 | 85 000,50")


def test_each_side_of_a_new_currency_names_its_own_days(page, server, books):
    books.enter(add("Стойка", "1", "900.00", "2011-01-01", ends_on="2011-12-31"), contract="Евро")
    anew = add("Стойка", "1", "10.00", "2011-06-01", ends_on="2011-12-31")
    books.enter(anew, contract="Евро", currency="EUR", mode="full_replace")
    days = {"from": "2011-02-01", "to": "2011-09-30"}
    sign_in(page, server, "editor", url("contracts", "changes", contract="Евро", **days))
    expect(page.locator(".effect")).to_contain_text(
        ["1 Feb 2011 → 1 Jun 2011900.00 → 0.00", "1 Jun 2011 → 30 Sep 20110.00 → 10.00"]
    )


def test_the_statement_and_the_changes_of_one_customer(page, server, books):
    for contract, customer in (("веди-1", "ООО «Веди»"), ("веди-2", "ООО «Ведикор»")):
        books.enter(add("Стойка", "1", "700.00", "2025-02-01"), contract=contract)
        books.ledger.edit(contract, customer=customer)
    sign_in(page, server, "editor", url("contracts", "statement", month="2025-02", customer="веди"))
    expect(page.locator("main")).to_contain_text("веди-1")
    expect(page.locator("main")).not_to_contain_text("веди-2")
    follow(page, "Why it differs from last month")
    expect(page.locator(".causes td.number")).to_have_text(["+700.00"])
    expect(page.get_by_role("region", name="веди-1")).to_be_visible()


def test_of_very_many_contracts_the_totals_are_worked_out_on_request(page, server, books):
    """Last, since the other tests count on few."""
    table = ("a.csv", b"Service,Quantity,Unit,Unit price,Billing\nRack,1,pc,10.00,monthly\n")
    for number in range(201):
        books.ledger.import_specification(
            f"0-{number:03}", table, date="2005-01-01", currency="RUB", vat_basis="excluded"
        )
    books.enter(provision("VAT", "2005-01-01", percent="0"), contract="0-050")
    sign_in(page, server, "editor", url("contracts", "statement", month="2005-01"))
    listed = page.get_by_role("region", name="Contracts").locator("tbody tr")
    expect(listed).to_have_count(50)
    expect(page.get_by_role("region", name="Totals")).to_have_count(0)
    follow(page, "Next →")
    expect(cells(listed.filter(has_text="0-050"))).to_have_text(["10.00", "0.00", "10.00"])
    follow(page, "Why it differs from last month")
    expect(page.locator(".causes td.number")).to_have_text(["+10.00"] * 50)
    page.go_back()
    follow(page, "Work out the totals")
    (total,) = books.ledger.statement("2005-01").totals
    expect(cells(page.get_by_role("region", name="Totals")).last).to_have_text(f"{total.gross:,}")


def test_today_is_the_readers_day(server, books):
    """These zones are 25 hours apart, so at least one is never on the server's day."""
    west, east = "Pacific/Pago_Pago", "Pacific/Kiritimati"
    today = {zone: datetime.now(ZoneInfo(zone)).date() for zone in (west, east)}
    books.enter(add("Стойка", "1", "111.00", "2025-01-01"), contract="Пояс")
    books.enter(update("r1", str(today[east]), unit_price="777.00"), contract="Пояс")
    client = session(server, "editor")[0]
    for zone, price in ((west, "111.00"), (east, "777.00")):
        client.cookies.set("control_layer_zone", zone)
        assert price in client.get(url("contracts", search="Пояс")).text
        assert price in client.get(url("contracts", "export", contract="Пояс", format="csv")).text
        shown = client.get(url("contracts", "specification", contract="Пояс")).text
        assert f'value="{today[zone]}"' in shown
        shown = client.get(url("contracts", "statement", contract="Пояс")).text
        assert f'value="{today[zone]:%Y-%m}"' in shown


def test_a_russian_reviewer_is_answered_in_plain_russian(page, server, books):
    books.enter(add("Шкаф", "2", "100.00", "2025-01-01", unit="стойка"), contract="Слова")
    sent = books.ledger.apply("Слова", ("дс.txt", "Цена меняется.".encode()), date="2025-02-01")
    page.context.add_cookies([{"name": "control_layer_language", "value": "ru", "url": server.url}])
    sign_in(page, server, "editor", url("contracts", "documents", sent.document_id, "correct"))
    if not page.locator("fieldset.change").count():
        click(page, "Добавить изменение")
    page.get_by_label("С даты").fill("01.03.2025")
    page.locator("[data-field=target_id]").select_option("r1")
    expect(page.locator("[data-then]")).to_contain_text("2 стойки × 100,00")
    page.locator("[data-field=source_quote]").fill("Цена меняется.")
    page.get_by_label("Цена за единицу").fill("9" * 16)
    with refusal(page, 400):
        click(page, "Предпросмотр")
        expect(page.get_by_text("слишком много цифр")).to_be_visible()

    client = session(server, "editor")[0]
    client.cookies.set("control_layer_language", "ru")
    client.headers["accept"] = "text/html"
    missing = client.get(url("contracts", "specification", contract="Иной")).text
    assert "Договора «Иной» нет" in missing
    assert "Перейти к договорам" in missing
