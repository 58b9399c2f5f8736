"""Exports in the reader's language."""

import csv
import datetime
from io import BytesIO

import pytest
from billing_kit import Books, add, provision, update
from openpyxl import load_workbook

from control_layer._documents.text_files import InputFileError
from control_layer._language.choice import speaking

DAY = "2025-01-01"
TEXTS = ["007", "'007", "3/26", "1,50", "=1+1", "а;=б", 'Зал "А", 2', "monthly", "1234567890123"]
ROWS = [
    add("Стойка", "2", "85000.50", DAY, site="Зал А", ends_on="2099-03-01"),
    add("Питание", "1.125", "1200", DAY, "quarterly", unit="кВт"),
    add("Лицензия", "1250", "0.25", DAY, "yearly"),
    add("Монтаж", "1", "0", DAY, "one_time"),
    add("Трафик", "1", "1.125", DAY, "usage", unit="ГБ"),
    *(add(f"Порт {n}", "1", "10", DAY, site=it, unit=it) for n, it in enumerate(TEXTS)),
]


@pytest.fixture
def books():
    return Books()


def exported(books, language, format, contract="c"):
    with speaking(language):
        return f"table.{format}", books.ledger.export(contract, format)


@pytest.mark.parametrize("vat", ["excluded", "included"])
def test_a_specification_imports_back_from_either_language(books, vat):
    books.enter(*ROWS, provision("VAT", DAY, percent="5"), vat=vat)
    books.enter(
        provision("INDEXATION", "2098-01-01", percent="7"), {"op": "UNRESOLVED", "reason": "?"}
    )
    original = books.ledger.show("c")
    for language in ("en", "ru"):
        for format in ("csv", "xlsx"):
            name = f"{language} {format}"
            books.ledger.import_specification(name, exported(books, language, format))
            copy = books.ledger.show(name)
            assert copy.rows == original.rows, name
            assert (copy.currency, copy.vat_basis) == ("RUB", vat), name
            assert books.ledger.statement("2026-01", name).contracts[0].lines[0].vat_rate == 5, name


@pytest.mark.parametrize(
    "stated",
    [provision("DISCOUNT", DAY, percent="10"), provision("TERM", DAY, until="2099-01-01")],
)
def test_a_discount_or_a_term_is_not_lost_by_an_import_in_either_language(books, stated):
    books.enter(ROWS[1], stated)
    for language in ("en", "ru"):
        with pytest.raises(InputFileError, match=r"discount|may change what is billed"):
            books.ledger.import_specification("copy", exported(books, language, "csv"))


def test_russian_tables_have_russian_words_and_real_numbers_and_dates(books):
    books.enter(ROWS[0], ROWS[5])
    books.enter(update("r1", "2025-03-01", quantity="2.5"), provision("DISCOUNT", DAY, amount="5"))
    ledger = books.ledger
    with speaking("ru"):
        history = ledger.export_history("c", "csv").decode("utf-8-sig").splitlines()
        files = [
            ledger.export("c", "xlsx"),
            ledger.export_history("c", "xlsx"),
            ledger.export_statement("2025-03", "xlsx"),
        ]
    changed = list(csv.DictReader(history, delimiter=";"))[2]
    assert [changed[it] for it in ("Действует с", "Изменение", "Количество: стало")] == [
        *("01.03.2025", "изменение", "2,5")
    ]
    sheets = [load_workbook(BytesIO(it)).active for it in files]
    assert [it.title for it in sheets] == ["Спецификация", "История", "Начисления"]
    for header in (next(it.values) for it in sheets):
        assert not [it for it in header if it.isascii() or "_" in it]
    header, rack, port, discount = sheets[2].values
    rack, port, discount = (dict(zip(header, it, strict=True)) for it in (rack, port, discount))
    assert (rack["Первый день"], rack["Без НДС"]) == (datetime.datetime(2025, 3, 1), 212501.25)
    assert (port["Площадка"], discount["Услуга"], discount["Ед. изм."]) == ("007", "Скидка", "мес.")
    assert ledger.export_history("c", "csv").decode("utf-8-sig").startswith("number,effective_date")
