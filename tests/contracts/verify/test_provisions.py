"""Real price terms through both readings: the right reply is applied, and a slip is held."""

import json

import pytest
from billing_kit import add, delete, provision, update
from ledger_kit import Desk, Paper
from paths import DATA

from control_layer.contracts._labels.scoring import score_ops

OPENING = (
    "name,quantity,unit,unit_price,billing\n"
    "Размещение стойки 42U,2,шт.,72000.00,monthly\n"
    "Канал Интернет 1 Гбит/с,1,канал,24000.00,monthly\n"
)
DOCUMENTS = {
    it["id"][:7]: it for it in map(json.loads, (DATA / "documents.jsonl").open(encoding="utf-8"))
}


def discount(day, **more):
    return provision("DISCOUNT", day, **more)


def term(day, until, **more):
    return provision("TERM", day, until=until, **more)


def but(op, /, **changed):
    """Keys of the op itself, or else of its fields."""
    own = {k: v for k, v in changed.items() if k not in op.get("fields", {})}
    fields = {k: v for k, v in changed.items() if k not in own}
    return op | own | ({"fields": op["fields"] | fields} if fields else {})


# A clause, its op, and slips in that op.
CLAUSES = [
    (
        "За январь и февраль 2026 года плата за Канал Интернет 1 Гбит/с не взимается",
        discount("2026-01-01", percent=100, until="2026-02-28", target_id="r2"),
        [
            {"until": "2026-01-31"},
            {"until": None},
            {"target_id": "r1"},
            {"target_id": None},
            {"percent": 50},
            {"op": "DELETE"},
        ],
    ),
    (
        "С 01.03.2026 по 31.05.2026 предоставляется скидка 15% на все услуги",
        discount("2026-03-01", percent=15, until="2026-05-31"),
        [
            {"percent": 85},
            {"until": None},
            {"until": "2026-05-30"},
            {"effective_date": "2026-06-01", "until": None},
        ],
    ),
    (
        "С 01.03.2026 на три месяца стоимость размещения стоек снижается на 10%",
        discount("2026-03-01", percent=10, until="2026-05-31", target_id="r1"),
        [{"until": "2026-06-30"}, {"until": None}],
    ),
    (
        "С 01.02.2026 Заказчику предоставляется скидка в размере 5 000 руб. в месяц",
        discount("2026-02-01", amount="5000"),
        [{"amount": "500"}, {"until": "2026-12-31"}, {"target_id": "r1"}],
    ),
    (
        "From 1 March 2026 all charges are waived for 30 days",
        discount("2026-03-01", percent=100, until="2026-03-30"),
        [{"until": "2026-03-31"}],
    ),
    (
        "Во II квартале 2026 года к цене канала Интернет применяется коэффициент 0,9",
        discount("2026-04-01", percent=10, until="2026-06-30", target_id="r2"),
        [{"percent": "0.9"}, {"until": "2026-12-31"}],
    ),
    (
        "С 01.04.2026 до конца 2026 года на каждую стойку даётся скидка 5 000 руб",
        discount("2026-04-01", amount="10000", until="2026-12-31", target_id="r1"),
        [{"amount": "5000"}, {"until": None}],
    ),
    (
        "Стороны решили расторгнуть Договор с 01.02.2026",
        term("2026-02-01", "2026-01-31"),
        [{"until": "2026-02-28"}, {"until": None}],
    ),
    (
        "Срок действия Договора продлевается по 31 декабря 2026 года",
        term("2026-01-01", "2026-12-31"),
        [{"until": "2025-12-31"}, {"until": "2026-12-30"}, {"renews": True}],
    ),
    (
        "Услуги оказываются в течение 12 месяцев с 01.01.2026",
        term("2026-01-01", "2026-12-31"),
        [{"until": "2025-12-31"}, {"until": "2027-12-31"}],
    ),
    (
        "Цены ежегодно индексируются на 7%, начиная с 1 января 2027 года",
        provision("INDEXATION", "2027-01-01", percent=7),
        [{"percent": 17}, {"op": "DISCOUNT"}, {"effective_date": "2027-02-01"}],
    ),
    (
        "С 01.04.2026 ставка НДС меняется с 22% до 5%",
        provision("VAT", "2026-04-01", percent=5),
        [{"percent": 22}, {"effective_date": "2026-01-01"}],
    ),
    (
        "С 01.04.2026 услуги не облагаются НДС",
        provision("VAT", "2026-04-01", percent=0),
        [{"percent": 20}],
    ),
    (
        "С 01.03.2026 оказывается техническая поддержка за 120 000 руб. в год",
        add("техническая поддержка", "1", "120000", "2026-03-01", "yearly"),
        [
            {"billing": "monthly"},
            {"billing": "quarterly"},
            {"billing": "monthly", "unit_price": "10000"},
        ],
    ),
    (
        "С 01.03.2026 добавляется аудит по цене 30 000 руб. ежеквартально",
        add("аудит", "1", "30000", "2026-03-01", "quarterly"),
        [{"billing": "yearly"}, {"billing": "monthly"}],
    ),
    (
        "С 01.03.2026 электроэнергия оплачивается по факту, 7,123456 руб. за 1 кВт·ч",
        but(add("электроэнергия", "1", "7.123456", "2026-03-01", "usage"), unit="кВт·ч"),
        [{"unit_price": "7.12"}, {"billing": "monthly"}],
    ),
    (
        "С 01.03.2026 по 31.03.2026 предоставляется резервный порт за 3 000 руб. в месяц",
        add("резервный порт", "1", "3000", "2026-03-01", ends_on="2026-03-31"),
        [{"ends_on": "2026-04-30"}, {"ends_on": None}],
    ),
    (
        "С 01.03.2026 услуга «Канал Интернет 1 Гбит/с» именуется «Доступ в сеть»",
        update("r2", "2026-03-01") | {"new_name": "Доступ в сеть"},
        [{"new_name": "Резервный порт"}, {"target_id": "r1"}],
    ),
]


@pytest.fixture
def desk():
    desk = Desk()
    desk.ledger.import_specification(
        "c", ("a.csv", OPENING.encode()), currency="RUB", vat_basis="excluded"
    )
    return desk


def paper(clause, *ops, number=1, signed="22 декабря 2025 г."):
    text = f"Дополнительное соглашение № {number}\nг. Тверь, {signed}\n1. {clause}."
    quoted = [op | {"source_quote": clause, "confidence": 0.95} for op in ops]
    return Paper(f"{number}.txt", text, {"mode": "patch", "ops": quoted})


@pytest.mark.parametrize(("clause", "op", "slips"), CLAUSES, ids=range(len(CLAUSES)))
def test_a_slip_is_held_even_in_both_readings(desk, clause, op, slips):
    right = paper(clause, op)
    for slip in slips:
        wrong = paper(clause, but(op, **slip))
        assert desk.send(wrong, dry_run=True).status == "held", slip
        assert score_ops(right.reply, wrong.reply).f1 == 0
    assert desk.send(right, second=[wrong.reply], dry_run=True).differences
    desk.applied(right)


@pytest.mark.parametrize(
    ("name", "quote", "op", "month", "net"),
    [
        (
            "open-02",
            "Виртуальный процессор vCPU\tшт.\tчас\t1,10",
            update("r1", "2026-03-01", billing="usage", unit_price="1.10"),
            "2026-03",
            0,
        ),
        (
            "open-09",
            None,
            but(add("объектное хранение", "1", "1.8450", "2026-02-10", "usage"), unit="ГБ"),
            "2026-03",
            0,
        ),
        (
            "open-11",
            "Услуги оказываются с 01.03.2026 по 31.08.2026.",
            term("2026-03-01", "2026-08-31"),
            "2026-09",
            0,
        ),
        ("open-14", None, provision("INDEXATION", "2027-02-10", percent=7), "2026-03", 140000),
    ],
)
def test_what_was_left_as_a_question_is_now_a_term(name, quote, op, month, net):
    desk, case = Desk(), DOCUMENTS[name]
    if "opening" in case:
        desk.ledger.import_specification(
            "41/26", ("a.csv", case["opening"].encode()), currency="RUB", vat_basis=case["vat"]
        )
    *_, last = ops = case["right"]["ops"]
    op = op | {"source_quote": quote or last["source_quote"], "confidence": 0.9}
    reply = case["right"] | {"ops": [*(it for it in ops if it["op"] != "UNRESOLVED"), op]}
    outcome = desk.send(Paper("d.txt", case["document"], reply), contract="41/26")
    assert outcome.status == "applied", outcome.reasons
    assert desk.ledger.statement(month, "41/26").contracts[0].net == net


def test_one_service_at_two_sites_keeps_two_rows(desk):
    def sites(*prices):
        lines = [f"Стойка 42U\t{site}\t1\t{price},00" for site, price in prices]
        ops = [
            add("Стойка 42U", "1", price, day, site=site) | {"source_quote": line, "confidence": 1}
            for (site, price), line in zip(prices, lines, strict=True)
        ]
        text = f"Спецификация действует с {day}.\nУслуга\tПлощадка\tКол-во\tЦена в месяц\n"
        return Paper("s.txt", text + "\n".join(lines), {"mode": "full_replace", "ops": ops})

    day = "2026-01-01"
    first = sites(("Тверь-1", 70000), ("Тверь-2", 64000))
    swapped = sites(("Тверь-2", 70000), ("Тверь-1", 64000)).reply
    for op, own in zip(swapped["ops"], first.reply["ops"], strict=True):
        op["source_quote"] = own["source_quote"]
    assert desk.send(first, second=[swapped], contract="d", dry_run=True).differences
    assert desk.send(first, contract="d").status == "applied"
    day = "2026-06-01"
    outcome = desk.send(sites(("Тверь-2", 65000), ("Тверь-1", 70000)), contract="d")
    assert outcome.status == "applied", outcome.reasons
    assert [(it.row_id, it.fields) for it in outcome.changes] == [("r2", ("unit_price",))]
    desk.ledger.import_specification("e", ("e.xlsx", desk.ledger.export("d", "xlsx", as_of=day)))
    assert desk.rows(contract="e") == desk.rows(contract="d")


def test_a_rename_keeps_the_row_and_its_history(desk):
    desk.applied(paper(*CLAUSES[-1][:2]))
    names = [desk.rows(day)[1] for day in ("2026-02-28", "2026-03-01")]
    assert [(it["id"], it["name"][:6]) for it in names] == [("r2", "Канал "), ("r2", "Доступ")]
    assert len(desk.ledger.statement("2026-03").contracts[0].lines) == 2


def test_a_row_that_is_to_end_may_be_changed_until_then(desk):
    desk.applied(paper("С 01.12.2026 канал Интернет отключается", delete("r2", "2026-12-01")))
    clause = "С 01.06.2026 цена канала Интернет равна 20 000 руб"
    desk.applied(paper(clause, update("r2", "2026-06-01", unit_price="20000"), number=2))
    assert '"ends_on": "2026-11-30"' in desk.prompts[-1]
    assert (desk.rows("2026-11-30")[1]["unit_price"], desk.rows("2026-12-01")[1:]) == (
        "20000.00",
        [],
    )
    clause = "С 01.12.2026 канал Интернет предоставляется по 31.03.2027"
    desk.applied(paper(clause, update("r2", "2026-12-01", ends_on="2027-03-31"), number=3))
    assert [len(desk.rows(day)) for day in ("2027-03-31", "2027-04-01")] == [2, 1]


def test_what_would_go_unbilled_or_be_billed_twice_is_held(desk):
    def codes(*given, **options):
        return [it.code for it in desk.send(paper(*given, **options), dry_run=True).reason_codes]

    desk.applied(paper("Услуги оказываются по 30.06.2026", term("2026-01-01", "2026-06-30")))
    desk.applied(paper("С 01.02.2026 скидка 10%", discount("2026-02-01", percent=10), number=2))
    more = "С 01.08.2026 число стоек равно 3", update("r1", "2026-08-01", quantity="3")
    assert codes(*more, number=3) == ["after_the_term"]
    assert "provision: term until 2026-06-30" in desk.prompts[-1]
    late = "Услуги оказываются с 01.08.2026 по 31.12.2026", term("2026-08-01", "2026-12-31")
    assert codes(*late, number=3) == ["term_lapsed"]
    assert (
        codes("Договор продлевается на 6 месяцев", term("2026-07-01", "2026-12-31"), number=3) == []
    )
    other = "С 01.03.2026 дополнительная скидка 5%", discount("2026-03-01", percent=5)
    assert codes(*other, number=3) == ["discount_replaced"]
    free = discount("2026-05-01", percent=100, until="2026-05-31")
    desk.applied(paper("С 01.05.2026 по 31.05.2026 плата не взимается", free, number=3))
    over_it = "С 01.04.2026 скидка 10%", discount("2026-04-01", percent=10)
    assert codes(*over_it, number=4) == ["discount_replaced"]


@pytest.mark.parametrize(
    ("billing", "word", "price", "is_held"),
    [
        ("one_time", "разово", 5000, True),
        ("one_time", "разово", 7000, False),
        ("yearly", "ежегодно", 7000, True),
    ],
)
def test_a_restatement_that_may_charge_a_row_again_is_held(desk, billing, word, price, is_held):
    def restated(name, price, day, *more):
        rows = [("Стойка 42U", 70000, "monthly", "ежемесячно"), (name, price, billing, word), *more]
        lines = [f"{name}\t1\t{price},00\t{word}" for name, price, _, word in rows]
        ops = [
            add(name, "1", price, day, kind) | {"source_quote": line, "confidence": 1}
            for (name, price, kind, _), line in zip(rows, lines, strict=True)
        ]
        text = f"Спецификация действует с {day}.\nУслуга\tКол-во\tЦена\tПлатёж\n"
        return Paper(f"{day}.txt", text + "\n".join(lines), {"mode": "full_replace", "ops": ops})

    # The row that may be charged again is not the last that is dropped.
    opening = restated("Настройка", 5000, "2026-01-01", ("Доставка", 900, "one_time", "разово"))
    desk.ledger.approve(desk.send(opening).document_id)
    outcome = desk.send(restated("Пусконаладка", price, "2026-04-01"))
    assert ("charged_anew" in [it.code for it in outcome.reason_codes]) == is_held


@pytest.mark.parametrize(
    ("words", "rate", "vat"),
    [("НДС 20%", "20", "220.00"), ("НДС 5%", "5", "50.00"), ("НДС не облагается", "0", "0.00")],
)
def test_a_general_rate_follows_the_law_and_another_stays(words, rate, vat):
    desk, clause = Desk(), "С 01.06.2025 предоставляется стойка за 1 000 руб. в месяц без НДС"
    op = add("стойка", "1", "1000", "2025-06-01") | {"source_quote": clause, "confidence": 1}
    facts = {"vat_rate": {"value": rate, "source_quote": words}}
    desk.applied(
        Paper(
            "д.txt", f"Договор\n{clause}.\n{words}.", {"mode": "patch", "ops": [op], "facts": facts}
        )
    )
    assert desk.ledger.statement("2026-01").to_dict()["contracts"][0]["vat"] == vat
