"""Every message in the source has its Russian, and the catalog has nothing else."""

import re
from io import BytesIO
from pathlib import Path
from string import Formatter

import pytest
from babel.messages import Catalog, pofile
from babel.messages.extract import extract_from_dir

import control_layer

PACKAGE = Path(control_layer.__file__).parent
CATALOG = PACKAGE / "_language" / "ru.po"
KEYWORDS = {"Message": (1,), "_": (1,), "ngettext": (1, 2), "pgettext": ((1, "c"), 2)}
METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def key(text, context):
    return context, text if isinstance(text, str) else text[0]


def names(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.fixture(scope="module")
def wanted():
    found = extract_from_dir(
        PACKAGE, METHODS, {"**.html": {"silent": "false"}}, KEYWORDS, directory_filter=bool
    )
    return {key(text, context): (text, f"{file}:{line}") for file, line, text, _, context in found}


@pytest.fixture(scope="module")
def entries():
    catalog = pofile.read_po(BytesIO(CATALOG.read_bytes()), abort_invalid=True)
    return [entry for entry in catalog if entry.id]


def test_every_message_has_a_translation(wanted, entries):
    known = {key(it.id, it.context) for it in entries if it.string and not it.fuzzy}
    missing = Catalog("ru")
    for (context, english), (text, place) in wanted.items():
        has_words = re.search("[A-Za-z]", re.sub(r"\{.*?\}", "", english))
        if has_words and (context, english) not in known:
            missing.add(text, context=context, locations=[(place, None)])
    written = BytesIO()
    pofile.write_po(written, missing, omit_header=True, width=None)

    assert len(wanted) > 1000
    assert not len(missing), f"Translate these:\n\n{written.getvalue().decode()}"


def test_no_translation_is_unused(wanted, entries):
    assert not {key(it.id, it.context) for it in entries} - wanted.keys()


def test_a_message_has_one_entry(entries):
    assert CATALOG.read_text("utf-8").count("\nmsgid ") == len(entries) + 1  # and the header


def test_a_translation_has_each_plural_form_and_the_values_of_its_english(entries):
    for entry in entries:
        forms = entry.string if entry.pluralizable else [entry.string]
        assert len(forms) == (3 if entry.pluralizable else 1), entry.id
        for form in forms:
            assert form, entry.id
            assert names(form) == names(entry.id[1] if entry.pluralizable else entry.id), entry.id
