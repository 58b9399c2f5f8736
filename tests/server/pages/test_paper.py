"""A document's text, cut into what a page shows."""

import random

import pytest

from control_layer._server.pages.contracts.paper import blocks


def shape(text):
    return [(it.kind, len(it.rows), len(it.rows[0])) for it in blocks(text, [])]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("| А | Б |\n|---|---|\n| 1 | 2 |", [("table", 2, 2)]),
        ("А\tБ\tВ\n1.\tРаздел\n\t\t5", [("table", 3, 3)]),
        ("1.\tПервый пункт\n2.\tВторой пункт", [("paragraph", 1, 1)] * 2),
        ("ДОГОВОР\n\nг. Тверь\t\t1 марта", [("heading", 1, 1), ("paragraph", 1, 1)]),
        ("\tОдин абзац\n\tи другой", [("paragraph", 1, 1)] * 2),
        ("Текст [struck through: 1 | 2 | 3]", [("paragraph", 1, 1)]),
    ],
)
def test_only_a_table_is_shown_as_one(text, shown):
    assert shape(text) == shown


def test_no_word_is_lost_and_a_quote_marks_only_its_own():
    chance = random.Random(1)
    for _ in range(300):
        text = "".join(chance.choices(["а", "Б", "1.", "7", " ", "\t", "|", "\n"], k=40))
        quotes = [tuple(sorted(chance.sample(range(len(text)), 2))) for _ in range(3)]
        cells = (cell for block in blocks(text, quotes) for row in block.rows for cell in row)
        passages = [it for cell in cells for it in cell.passages]

        def letters(pieces):
            return [it for it in "".join(pieces) if it.isalnum()]

        assert letters(it.text for it in passages) == letters(text)
        for number, (start, end) in enumerate(quotes, 1):
            assert letters(it.text for it in passages if number in it.cards) == letters(
                text[start:end]
            )
            assert sum(number in it.starts for it in passages) == any(
                number in it.cards for it in passages
            )
