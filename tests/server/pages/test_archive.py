# ruff: noqa: F811
"""The archive, the search and a contract's details, in real Chromium."""

import pytest
from archive_kit import Deal, clerk, inn
from browser import MARKUP, chromium, page, refusal, screenshot, sign_in  # noqa: F401
from page_parts import click
from playwright.sync_api import expect
from server_process import shared_server

from control_layer.contracts import Ledger


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory) as running:
        yield running


def files(*texts):
    return [
        {"name": f"{n}.txt", "mimeType": "text/plain", "buffer": it.encode()}
        for n, it in enumerate(texts)
    ]


def test_many_files_are_planned_and_read(page, server):
    server.upstream.script(lambda request: clerk(request.prompt))
    sign_in(page, server, "editor", "/contracts/archive")
    sent = files(*Deal("41/26").chain(2)[::-1], Deal("9").amendment(1))
    page.get_by_label("Contracts and amendments").set_input_files(sent)
    click(page, "Show the plan")
    expect(page.get_by_text("planned")).to_have_count(3)
    screenshot(page, "archive-plan")
    click(page, "Upload and read")
    expect(page.get_by_text("applied", exact=True)).to_have_count(3)
    expect(page.get_by_role("region", name="Not placed")).to_contain_text("neither in the ledger")
    screenshot(page, "archive-ingest")


def test_a_register_is_imported_found_and_edited(page, server):
    table = "Договор;Заказчик;Услуга;Кол-во;Ед.;Цена;Платёж\nР-7;Ёлка;Стойка;2;шт.;100;ежемесячно\n"
    sign_in(page, server, "editor", "/contracts/archive")
    page.locator("[name=file]").set_input_files(files(table))
    click(page, "Show its contracts")
    expect(page.get_by_role("row", name="Р-7")).to_contain_text("200.00")
    click(page, "Import the register")
    page.get_by_role("searchbox").fill("ЕЛКА")
    click(page, "Search")
    expect(page.get_by_role("link", name="Show all")).to_be_visible()
    expect(page.get_by_role("rowheader")).to_have_text(["Р-7"])
    screenshot(page, "contracts-search")

    page.goto(page.url.partition("?")[0] + "/details?contract=Р-7")
    details = page.locator("form[action*=details]")
    details.get_by_label("Tax id").fill("7707083894")
    with refusal(page, 400):
        click(page, "Save")
        expect(details.locator("label:has([name=tax_id])")).to_contain_text("check digit")
    details.get_by_label("Tax id").fill(inn(4))
    details.locator("[name=name]").fill(MARKUP)
    click(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    screenshot(page, "contract-details")
    ledger = Ledger(database_url=server.database_url)
    ledger.undo(ledger.documents(MARKUP)[0].id)
    assert (ledger.contract(MARKUP).customer, ledger.contract(MARKUP).tax_id) == (None, inn(4))


def test_a_table_is_previewed_mapped_and_imported(page, server):
    sign_in(page, server, "editor", "/contracts/import")
    page.get_by_label("Name of the contract").fill("П-1")
    page.locator("[name=file]").set_input_files(
        files("Что;Кол-во;Цена;Зал\nСтойка;2;85;А\nИтого;;170")
    )
    click(page, "Preview")
    expect(page.get_by_role("alert")).to_contain_text("no column for the name")
    page.locator("[name=column_name]").select_option("что")
    page.locator("[name=default_billing]").select_option("monthly")
    click(page, "Preview again")
    left_out = page.get_by_role("region", name="Left out or assumed")
    expect(left_out).to_contain_text("The column «зал» is left out.")
    expect(left_out).to_contain_text("Row 3 is no service")
    screenshot(page, "contracts-import-preview")
    click(page, "Import")
    imported = page.locator("#imported")
    expect(imported).to_contain_text("Imported, with the remarks below.")
    expect(imported).to_contain_text("The column «зал» is left out.")
    click(page, "Open the contract", "link")
    expect(page.get_by_role("row", name="Стойка")).to_contain_text("170.00")


def test_in_russian_an_import_says_what_it_refused_left_out_or_had_already(page, server):
    table = "Договор;Услуга;Кол-во;Ед.;Цена;Платёж;Менеджер\nИ-1;Стойка;2;шт.;{};ежемесячно;Анна\n"
    sign_in(page, server, "editor", "/language/ru?next=/contracts/archive")
    form, answer = page.locator("form[action$=register]"), page.locator("#register")
    form.locator("[name=file]").set_input_files(files(table.format("дорого")))
    form.locator("[name=date]").fill("31.02.2026")
    with refusal(page, 400):
        click(page, "Импортировать реестр")
        expect(form.locator("label:has([name=date])")).to_contain_text("существующую дату")
    form.locator("[name=date]").fill("1.03.2026")
    with refusal(page, 400):
        click(page, "Импортировать реестр")
        expect(form.get_by_role("alert")).to_have_text(
            "0.txt, строка 2: поле «Цена за единицу», значение «дорого»: "
            "нужно неотрицательное число, записанное цифрами."
        )
    for name, counts in (("первый", "1. Уже были в реестре: 0."), ("второй", "0. Уже были")):
        (sent,) = files(table.format("1 200,50"))
        form.locator("[name=file]").set_input_files(sent | {"name": f"{name}.csv"})
        click(page, "Импортировать реестр")
        expect(answer).to_contain_text(f"Импортировано договоров: {counts}")
        expect(answer).to_contain_text("«менеджер»")
    expect(answer).to_contain_text("2 401,00")
    assert str(Ledger(database_url=server.database_url).history("И-1")[0].day) == "2026-03-01"

    page.goto(server.url + "/contracts/import")
    page.locator("[name=contract]").fill("И-1")
    page.locator("[name=date]").fill("01.03.2026")
    page.locator("[name=file]").set_input_files(files("Что;Почём\nСтойка;5\n"))
    click(page, "Предпросмотр")
    expect(page.locator("#preview")).to_contain_text("среди столбцов «что», «почём»")
    page.locator("[name=file]").set_input_files(sent | {"name": "a.pdf", "buffer": b"%PDF-1.4\n"})
    click(page, "Предпросмотр")
    expect(page.locator("#preview")).to_contain_text("a.pdf")
    expect(page.locator("#preview select")).to_have_count(0)
    page.locator("[name=file]").set_input_files(sent)
    click(page, "Предпросмотр")
    page.locator("#preview button.primary").click()
    expect(page.get_by_role("status").first).to_contain_text("Ничего не импортировано.")


def test_an_old_form_of_details_keeps_a_colleagues_edit_of_other_fields(page, server):
    ledger = Ledger(database_url=server.database_url)
    table = "Услуга;Кол-во;Ед.;Цена;Платёж\nСтойка;2;шт.;100;ежемесячно\n"
    ledger.import_specification("Р-8", ("т.csv", table.encode()))
    ledger.edit("Р-8", customer="Ёлка", date="2026-03-01", vat_rate="7.5")
    sign_in(page, server, "editor", "/language/ru?next=/contracts/details?contract=Р-8")
    details = page.locator("form[action*=details]")
    expect(details.locator("[name=date]")).to_have_value("01.03.2026")
    expect(details.locator("[name=vat_rate]")).to_have_value("7,5")
    ledger.edit("Р-8", customer="Сосна", vat_rate="5")
    details.locator("[name=date]").fill("2.4.2026")
    click(page, "Сохранить")
    expect(page.get_by_role("status").first).to_contain_text("Сохранено.")
    found = ledger.contract("Р-8")
    assert (found.customer, found.vat_rate, str(found.date)) == ("Сосна", 5, "2026-04-02")
