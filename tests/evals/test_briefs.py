"""A list tells cases apart."""

import pytest

from control_layer.evals import Case
from control_layer.evals._briefs import briefs

LETTER = "Уважаемые коллеги, направляем вам заявку по договору. " * 10


@pytest.mark.parametrize(
    "questions",
    [
        [{"variables": {"lang": "ru", "text": text}} for text in ("да", "нет")],
        [{"variables": {"text": LETTER, "lang": lang}} for lang in ("ru", "kk")],
        [{"variables": {"spec": LETTER, "document": f"{n} {LETTER}"}} for n in range(3)],
        [{"input": f"{LETTER}Нужно {n} стоек. {LETTER}"} for n in range(3)],
        [{"input": "Сколько?", "files": [(name, b"1")]} for name in ("а.txt", "б.txt")],
        [{"input": "Сколько?", "deps": {"зал": hall}} for hall in "АБ"],
        [{"input": "Да", "history": [{"role": "user", "content": it}]} for it in ("Диск?", "ИБП?")],
    ],
)
def test_each_case_has_its_own_line(questions):
    lines = briefs([Case(**it, expected=1).to_dict() for it in questions], 60).values()
    assert len(set(lines)) == len(questions)
    assert all(0 < len(line) <= 60 for line in lines)
