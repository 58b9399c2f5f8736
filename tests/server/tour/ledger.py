"""Statements, changes, details, imports and the archive."""

import time

from archive_kit import Deal, clerk
from billing_kit import Books, add, provision, update

from control_layer._server.pages.rendering import url

NAME = "ЦОД-77/25"
TABLE = (
    "Договор;Заказчик;Услуга;Кол-во;Ед.;Цена;Платёж;Менеджер\n"
    "Р-{};ООО «Ёлка»;Стойка;2;шт.;85 000,00;ежемесячно;Анна\n"
    "Итого;;;;;;;\n"
)


def sending(selector, text, *buttons):
    """Each of `buttons` is a selector to press, and one to wait for."""

    def act(page):
        file = {"name": "таблица", "mimeType": "text/plain", "buffer": text.encode()}
        page.set_input_files(selector, file)
        for name in page.locator("[name=contract]").all():
            name.fill(f"Импорт {time.monotonic_ns()}")
        for button, answer in buttons:
            page.click(button)
            page.wait_for_selector(answer)

    return act


def pages(server):
    books, day = Books(database_url=server.database_url), "2015-01-01"
    books.enter(
        add("Стойка", "2", "85000.00", day, site="Зал А", unit="стойка"),
        add("Канал", "1", "3100.50", day, ends_on="2015-04-20"),
        add("Поддержка", "1", "9000.00", day, "quarterly"),
        add("Электричество", "1", "7.125", day, "usage", unit="кВт·ч"),
        provision("VAT", day, percent="5"),
        contract=NAME,
    )
    books.enter(
        update("r1", "2015-04-16", quantity="3"),
        provision("DISCOUNT", "2015-04-01", percent="7.5", target_id="r2", until="2015-04-15"),
        provision("DISCOUNT", "2015-04-01", amount="500"),
        {"op": "UNRESOLVED", "reason": "Неясно"},
        contract=NAME,
        signed="2015-07-01",
    )
    books.ledger.edit(NAME, customer="ООО «Ромашка»", number="77/25", tax_id="7707083893")
    books.ledger.import_specification("Без валюты", ("т", TABLE.format(1).encode()), date=day)

    server.upstream.script(lambda request: clerk(request.prompt))
    texts = [*Deal("741/26").chain(1), Deal("741/26").chain(1)[0], Deal("9").amendment(1), ""]
    admin = server.client("admin")
    sent = [("files", (f"файл {n}", it.encode())) for n, it in enumerate(texts)]
    job = admin.post("/api/ingests", files=sent).json()["id"]
    while admin.get(f"/api/ingests/{job}").json()["status"] in ("queued", "running"):
        time.sleep(0.05)

    days = {"from": "2015-03-01", "to": "2015-04-30"}
    register = ("form[action$=register] [name=dry_run]", "#register table")
    preview = ("[formaction]", "#preview table"), ("#preview .primary", "#imported a")
    return [
        url("contracts", "statement", month="2015-04", contract=NAME),
        url("contracts", "statement", month="2015-04"),
        url("contracts", "statement", "export", month="2015-04", format="csv"),
        url("contracts", "changes", **days),
        url("contracts", "changes", customer="никто", to="вчера"),
        url("contracts", "details", contract=NAME),
        ("/contracts/archive", sending("[name=file]", TABLE.format(2), register)),
        url("contracts", "archive", "ingests", job),
        ("/contracts/import", sending("[name=file]", TABLE.format(3), *preview)),
    ]
