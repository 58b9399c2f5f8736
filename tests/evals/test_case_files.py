"""Golden cases from JSONL and CSV."""

from datetime import date
from enum import IntEnum
from pathlib import Path

import pytest
from eval_parts import SCHEMA, STRICT, body, read_cases
from pydantic import BaseModel

from control_layer._core.errors import (
    ControlLayerError,
)
from control_layer.evals import Evals
from control_layer.prompts import Registry, Role
from control_layer.testing import ScriptedModel


class Size(IntEnum):
    HALF = 21
    FULL = 42


class Order(BaseModel):
    item: str
    count: int | None = None
    price: float | None = None
    urgent: bool | None = None
    size: Size | None = None
    tags: list[str] = []
    due: date | None = None


@pytest.fixture
def golden():
    registry = Registry()
    registry.create("orders", "v", "Extract the order of {Customer_Name}.", schema=Order)
    return Evals(registry).golden


GOOD = '{"id": "a", "input": "x", "expected": 1}\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1251", "utf-16"])
def test_a_spreadsheet_is_read_by_the_schema(golden, tmp_path, encoding):
    rows = [
        "Эталонные заказы;;;;;;;;;;",
        "ID;Input;Customer name;Expected.Item;expected.count;expected.price;expected.urgent;"
        "expected.size;expected.tags;Critical;Примечание",
        '007;"Две стойки; срочно";Ромашка;42;2;9500.50;ИСТИНА;42;"[""а""]";да;проверено',
        ";;;;;;;;;;",
        "8;Один канал;Лютик;канал;;;;;;;",
    ]
    (tmp_path / "cases.csv").write_bytes("\r\n".join(rows).encode(encoding))
    whole = {"item": "42", "count": 2, "price": 9500.5, "urgent": True, "size": 42, "tags": ["а"]}
    assert [case.to_dict() for case in golden.read("orders", Path("cases.csv"))] == [
        {
            "id": "007",
            "input": "Две стойки; срочно",
            "variables": {"Customer_Name": "Ромашка"},
            "critical": True,
            "expected": whole,
        },
        {
            "id": "8",
            "input": "Один канал",
            "variables": {"Customer_Name": "Лютик"},
            "expected": {"item": "канал"},
        },
    ]


@pytest.mark.parametrize(
    ("schema", "cell", "value"),
    [
        (None, "42", "42"),
        ({"enum": ["да", "нет"]}, "да", "да"),
        (SCHEMA, '"{""count"": 2}"', {"count": 2}),
    ],
)
def test_a_whole_answer_in_one_column(schema, cell, value):
    registry = Registry()
    registry.create("r", "v", "Answer.", schema=schema)
    (case,) = read_cases(Evals(registry).golden, "r", f"input,expected\nx,{cell}\n", "cases.csv")
    assert case.expected == value


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        ("price", "85000,50", 85000.5),
        ("price", "85\u00a0000,50", 85000.5),
        ("price", "-1 200 000.25", -1200000.25),
        ("price", "0,125", 0.125),
        ("price", "1 200,125", 1200.125),
        ("count", "1 200", 1200),
        ("count", "2,00", 2),
        ("due", "01.03.2026", "2026-03-01"),
        ("due", "2026-03-01", "2026-03-01"),
        ("item", "01.03.2026", "01.03.2026"),
        ("item", "1 200,5", "1 200,5"),
    ],
)
def test_numbers_and_dates_as_a_russian_spreadsheet_saves_them(golden, field, cell, value):
    Path("cases.csv").write_text(f"input;expected.{field}\nСтойки;{cell}\n", "utf-8")
    assert [case.expected for case in golden.read("orders", Path("cases.csv"))] == [{field: value}]


def test_a_csv_gives_a_fork_the_variable_that_only_it_has(tmp_path):
    registry, model = Registry(), ScriptedModel(["да"])
    fork = registry.edit(registry.create("r", "v", "Answer.").id, "Answer {customer}.")
    (tmp_path / "cases.csv").write_text("input,customer,expected\nx,Ромашка,да\n", "utf-8")
    assert Evals(registry, model).run(fork.id, "cases.csv").f1 == 1
    assert "Answer Ромашка." in model.prompts[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.jsonl", GOOD + '{"input": "y"}', 'line 2: A case is {"id"'),
        ("c.jsonl", GOOD + '{"input": "y", ', "line 2: not JSON"),
        ("c.jsonl", GOOD + GOOD.replace("1", "2"), "line 2: The case on line 1 differs"),
        ("c.jsonl", '{"input": " ", "expected": 1}', "needs an input or variables"),
        ("c.jsonl", '{"input": "x", "expected": NaN}', "only JSON data"),
        ("c.jsonl", '{"input": "x", "expected": 1, "critical": "no"}', "true or false"),
        ("c.jsonl", f'{{"input": "x", "expected": {"[" * 700}{"]" * 700}}}', "line 1"),
        ("c.jsonl", "\n", "has no cases"),
        ("c.json", f"[{GOOD}]", "one case on each line"),
        ("c.csv", "input,answer\nx,y", "needs either a column 'expected'"),
        ("c.csv", "input,expected,expected.item\nx,{},y", "needs either a column 'expected'"),
        ("c.csv", "input,expected.itme\nx,y", "'expected.itme' is not a top-level field"),
        ("c.csv", "input;expected.price\nx;9,500", "line 2: The field price must be a number"),
        ("c.csv", "input;expected.price\nx;9.500,5", "must be a number"),
        ("c.csv", "input;expected.price\nx;95 00", "must be a number"),
        ("c.csv", "input;expected.count\nx;2,5", "must be a whole number"),
        ("c.csv", "input;expected.count\nx;2.000", "must be a whole number"),
        ("c.csv", "input;expected.due\nx;01/03/2026", "line 2: The field due must be a date"),
        ("c.csv", "input;expected.tags\nx;1,5", "must be JSON"),
        ("c.csv", "input;expected.due\nx;46082", "must be a date"),
        ("c.csv", "input;expected.due\nx;01.03.26", "must be a date"),
        ("c.csv", "input;expected.count\nx;1.200", "must be a whole number"),
        ("c.csv", "id,customer_name,expected.count\nИтого,,9", "line 2: A case needs an input"),
        ("c.csv", "input,expected\nx,", "line 2: The expected answer is empty"),
        ("c.csv", "input,expected,critical\nx,{},maybe", "critical is yes or no"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_refused_with_its_cause(golden, name, text, message):
    with pytest.raises(ControlLayerError) as refusal:
        read_cases(golden, "orders", text, name)
    assert message in str(refusal.value)


def test_a_csv_is_not_guessed_at_with_no_version():
    golden = Evals(Registry(roles=[Role("unknown")])).golden
    with pytest.raises(ControlLayerError, match="needs an active version"):
        read_cases(golden, "unknown", "input,expected.count\nx,2", "c.csv")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.jsonl", '{"input": "x", "expected": {}, "critcal": true}', "meant to be 'critical'"),
        ("c.csv", "input,expected.item,expected_count\nx,y,1", "meant to be 'expected.count'"),
        ("c.csv", "input,expected.item,expected.count\nx,y", "line 2: expected.count is empty"),
        ("c.jsonl", '{"input": "x", "expected": null}', "as a JSON object"),
    ],
)
def test_an_import_refuses_what_would_spoil_runs(name, text, message):
    registry = Registry()
    registry.create("orders", "v", body(), schema=STRICT)
    golden = Evals(registry).golden
    with pytest.raises(ControlLayerError, match=message):
        golden.add("orders", read_cases(golden, "orders", text, name))
    assert golden.sizes() == {}


def test_russian_headings_are_read_and_yield_to_a_placeholder_of_that_name():
    registry = Registry()
    registry.create("r", "v", "Ответь на {вопрос}.")
    sheet = "Случаи;;;\nВходные данные;Вопрос;Правильный ответ;Критичный\nСчёт;Сколько?;Два;Д"
    (case,) = read_cases(Evals(registry).golden, "r", sheet, "c.csv")
    assert (case.input, case.variables) == ("Счёт", {"вопрос": "Сколько?"})
    assert (case.expected, case.critical) == ("Два", True)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("input,expected.item,price\nx,y,5", "name it 'expected.price'"),
        ("input,text,expected.item\nx,z,y", "'text' is left out"),
        ("input,вход,expected.item\nx,z,y", "'вход' is left out"),
        ('{"input": "x", "expected": {}, "критичный": true}', "'критичный' is left out"),
        ("input,expected.item,note\nx,y,", ""),
    ],
)
def test_what_is_left_out_is_named(golden, caplog, text, warning):
    read_cases(golden, "orders", text, "c.txt")
    assert warning in caplog.text if warning else not caplog.text
