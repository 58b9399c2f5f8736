"""Documents in the formats that people have them in."""

import contextlib
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from forms.documents import (
    as_cp1251,
    as_docx,
    as_excel_xml,
    as_html,
    as_ods,
    as_odt,
    as_rtf,
    as_xls,
    as_xlsx,
    blocks,
    compound_file,
    plain_doc,
    refusal,
    with_part,
)

from control_layer import documents
from control_layer._documents.kinds import MAX_DOCUMENT_BYTES
from control_layer._documents.marks import in_words
from control_layer._documents.reader import read_document
from control_layer._language.messages import in_every_language
from control_layer.documents import InputFileError

FORMS = [as_docx, as_xlsx, as_rtf, as_odt, as_html, as_xls, as_ods, as_excel_xml]
SAMPLES = {
    f"{chain.name}/{file.name}": file.read_text(encoding="utf-8")
    for chain in (files("control_layer.contracts") / "_samples").iterdir()
    if chain.is_dir()
    for file in chain.iterdir()
    if file.name.endswith(".txt")
}
CLAUSE = "1. С 01.03.2026 цена стойки составляет 85 000,00 руб."
TABLE = (
    "№\tУслуга\tКол-во\tЦена\n"
    "1\tВыделенный защищённый канал связи между двумя площадками с резервированием\t2\t41 000,00\n"
    "2\tКросс-коннект\t12\t4 500,00"
)


def words(text):
    return re.sub(r"\||-{3}", " ", text).split()


def table_rows(text):
    tables = (block for block in blocks(text) if isinstance(block, list))
    return [[" ".join(cell.split()) for cell in row] for table in tables for row in table]


@pytest.mark.parametrize("form", FORMS)
def test_every_word_and_row_survives(form):
    text = "\nEnd.\n".join(SAMPLES.values())
    read = read_document(form(text), "WRONG.TXT")
    assert words(read) == words(text)
    assert table_rows(read) == table_rows(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1251"])
def test_text_in_any_encoding(encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""  # Python writes none; Notepad does.
    for text in SAMPLES.values():
        text = as_cp1251(text).decode("cp1251")
        data = (mark + text).encode(encoding)
        assert read_document(data, "a.txt") == text.replace("\r\n", "\n")


def test_text_needs_no_extra_and_the_rest_names_it(tmp_path):
    (tmp_path / "a.docx").write_bytes(as_docx(CLAUSE))
    program = (
        "import sys; sys.modules.update(docx=None, openpyxl=None, pdfplumber=None, lxml=None)\n"
        "from control_layer._documents.reader import read_document\n"
        "from control_layer.contracts._tables.importing import read_specification\n"
        "from control_layer.contracts._tables.writing import write_table\n"
        "table = write_table('name quantity unit price billing'.split(),"
        " ['Rack 1 pcs 5 monthly'.split()], 'csv')\n"
        "(rows, *_), _ = read_specification(table, 'a.csv')\n"
        "print(rows[0].name, read_document(b'Text', 'a.txt'))\n"
        "read_document(open('a.docx', 'rb').read(), 'a.docx')"
    )
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout == "Rack Text\n"
    assert "control-layer[documents]" in ran.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b"", "a.txt", "empty"),
        (b" \n", "a.txt", "no text"),
        (b"\xd0\xcf\x11\xe0 and no more", "a.doc", "damaged"),
        (compound_file(WordDocument=b""), "a.docx", "damaged"),
        (compound_file(Workbook=b""), "a.XLS", "damaged"),
        (compound_file(EncryptedPackage=b""), "a.xlsx", "password"),
        (compound_file(Pictures=b""), "a.ppt", "not read"),
        (plain_doc("Text", flags=0x100), "a.doc", "password"),
        (b"{\\rtf1 cut sho", "a.doc", "damaged"),
        (b"<?xml version='1.0'?><invoice/>", "a.doc", "XML of a kind"),
        (b"Access denied", "a.PDF", "damaged"),
        (b"<!DOCTYPE html><html><p>Error 401</p></html>", "a.pdf", "a web page"),
        (b"PK\x03\x04 and no more", "a.docx", "damaged"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_what_cannot_be_read_is_named(data, name, cause):
    assert cause in refusal(data, name)


def test_limits():
    assert "50 MB" in refusal(b"a" * (MAX_DOCUMENT_BYTES + 1), "a.txt")
    assert "2,000,000" in refusal(b"word " * 400_001, "a.txt")
    bomb = with_part(as_docx(CLAUSE), "word/document.xml", lambda xml: xml + b" " * 2**25)
    assert len(bomb) < 100_000
    assert "once unpacked" in refusal(bomb, "a.docx")
    crowded = with_part(
        as_docx(CLAUSE),
        "word/document.xml",
        lambda xml: xml.replace(b"<w:body>", b"<w:body>" + b"<w:p/>" * 100_000),
    )
    assert "100,000 paragraphs" in refusal(crowded, "a.docx")
    crowded = with_part(
        as_xlsx(CLAUSE),
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace(b"</row>", b"</row>" + b"<row><c><v>1</v></c></row>" * 200_000),
    )
    assert "200,000 cells" in refusal(crowded, "a.xlsx")


WHOLE = {form: form(f"{CLAUSE}\n{TABLE}") for form in (as_docx, as_xlsx, as_odt, as_ods)}


@pytest.mark.parametrize("form", WHOLE)
def test_damage_gives_a_message_or_the_same_text(form):
    data = WHOLE[form]
    words = read_document(data, "a").split()
    for at in range(100, len(data), len(data) // 30):
        for broken in (data[:at], data[:at] + b"\xff" * 8 + data[at + 8 :]):
            with contextlib.suppress(InputFileError):
                assert read_document(broken, "a").split() == words, at


@pytest.mark.parametrize("form", [plain_doc, as_rtf, as_xls])
def test_a_file_cut_short_is_not_read_in_part(form):
    data = form(f"{CLAUSE}\n" * 300)
    assert "damaged" in refusal(data[: len(data) // 2], "a.doc")


@pytest.mark.parametrize("form", [as_rtf, as_odt, as_html, plain_doc])
def test_the_limit_on_paragraphs_holds_in_every_format(form):
    assert "100,000 paragraphs" in refusal(form("a\n" * 100_001), "a.doc")


def test_what_a_small_file_repeats_counts_to_the_limits():
    def repeated(data, times):
        row = b'<table:table-row table:number-rows-repeated="%d">' % times
        return with_part(data, "content.xml", lambda xml: xml.replace(b"<table:table-row>", row))

    assert "200,000 cells" in refusal(repeated(as_ods(TABLE), 10**9), "a.ods")
    assert "2,000,000" in refusal(repeated(as_ods("a" * 30_000), 100_000), "a.ods")
    assert "100,000 paragraphs" in refusal(repeated(as_odt(TABLE), 10**9), "a.odt")


def test_a_cell_in_the_far_corner_cannot_fill_the_memory():
    far = b'<row r="1048576"><c r="XFD1048576"><v>7</v></c></row></sheetData>'
    part = "xl/worksheets/sheet1.xml"
    data = with_part(as_xlsx("Rack"), part, lambda xml: xml.replace(b"</sheetData>", far))
    assert read_document(data, "a.xlsx") == "Rack\n\t7"


@pytest.mark.parametrize("encoding", ["koi8-r", "cp866", "cp1251", "utf-16-le"])
def test_russian_in_an_older_encoding(encoding):
    for text in (f"{CLAUSE}\n{TABLE[2:]}", "Наименование;Кол-во;Цена\nСтойка;2;85"):
        assert read_document(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,quantity,unit,price\nThe rack with its power supply,2,штука,500", "cp1251"),
        ("Услуга;Цена\n" + "\n".join(f"R-{n};{n}00,00" for n in range(500)), "cp1251"),
        ("Service;Qty;Price\nRack;1;£85\nLink;2;£40", "cp1252"),
    ],
    ids=["a word", "a header", "a sign"],
)
def test_a_few_foreign_letters_among_english(text, encoding):
    assert read_document(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    "data",
    [
        f"{CLAUSE}\n".encode() + b"\xff",
        CLAUSE.upper().encode("cp1251"),
        "Net: £12,297.00; VAT: £2,459.40; total:\xa0£14,756.40".encode("cp1252"),
        "name;price\nCafé;5 €".encode("cp1252"),
    ],
)
def test_an_encoding_in_doubt_is_asked_for(data):
    assert "name its encoding" in refusal(data, "a.txt")


@pytest.mark.parametrize("form", [as_docx, as_xlsx, as_rtf])
def test_two_figures_spaced_far_apart_in_a_cell_are_not_one(form):
    data = form("Стойка\t2        500\t85 000")
    assert read_document(data, "a") == "Стойка\t2; 500\t85 000"


def test_an_encoding_can_be_named():
    file = "a.txt", "ЦЕНА".encode("cp1251")
    assert documents.read(file, encoding="cp1251").text == "ЦЕНА"
    for encoding, cause in {"utf-8": "line 1: damaged", "cp0": "not an encoding"}.items():
        with pytest.raises(InputFileError, match=cause):
            documents.read(file, encoding=encoding)


def test_the_public_reader_lists_what_was_not_read():
    page = '<p>Цена <s>900</s> 800</p><img width="400" height="300">'
    Path("a.doc").write_text(page, "utf-8")
    found = documents.read("a.doc")
    assert found == documents.read(Path("a.doc")) == documents.read(("a.doc", page.encode()))
    assert found.to_dict() == {
        "text": "Цена 800\n[struck through: 900]\n[part not read: picture]",
        "unread": [
            {"kind": "struck through", "detail": "900"},
            {"kind": "part not read", "detail": "picture"},
        ],
    }
    assert documents.read(("a.docx", as_docx(CLAUSE))).unread == ()


@pytest.mark.parametrize(
    ("detail", "russian"),
    [
        ("3, an XFA form; print it to PDF", "3, форма XFA; распечатайте её в PDF"),
        ("hidden rows 4, 5", "скрытые строки 4, 5"),
        ("B2 holds the error #REF!; chart", "в ячейке B2 ошибка #REF!; диаграмма"),
        ("85 000 {x}", "85 000 {x}"),
    ],
)
def test_a_stored_mark_is_said_in_russian_and_keeps_its_english(detail, russian):
    assert in_every_language(in_words(detail)) == {"en": detail, "ru": russian}


def test_a_documents_own_words_in_the_form_of_a_mark_stay_as_they_are():
    assert in_words("1, " * 2000 + "2") == "1, " * 2000 + "2"
