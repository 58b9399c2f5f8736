"""A reason is stored as a code with parameters, and worded when it is shown."""

import json
import re
import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from command import control_layer
from ledger_kit import VELTARIS, Desk, racks
from paths import ROOT

from control_layer._language.choice import speaking
from control_layer._language.messages import translated
from control_layer.contracts import Ledger, Provision
from control_layer.contracts._reasons import Reason, Why


@pytest.fixture
def desk():
    desk = Desk()
    desk.applied(VELTARIS[0])
    return desk


def test_json_has_the_codes_beside_the_words(desk):
    held = desk.held(racks(1, "2026-04-01", 7).unsure)
    shown = json.loads(control_layer("contract", "review", held, "--json").stdout)
    assert shown["reasons"] == ["Change 1 has a low confidence: 0.5, and 0.8 is needed."]
    params = {"change": 1, "confidence": 0.5, "needed": 0.8}
    assert shown["reason_codes"] == [
        {"code": "low_confidence", "params": params, "second_reading": False}
    ]


def test_new_words_for_a_stored_reason_need_no_force(desk, monkeypatch):
    desk.applied(racks(1, "2026-06-01", 7))
    held = desk.held(racks(2, "2026-05-01", 9))
    monkeypatch.setattr(Why.backdated, "_value_", "Задним числом: {service}.")
    (reason,) = desk.ledger.review(held).reasons
    assert reason.startswith("Задним числом: ")
    assert desk.ledger.approve(held).status == "applied"


def test_a_sentence_that_a_release_stored_still_shows():
    shutil.copytree(ROOT / "tests/released/0.1.0/sqlite/home", Path(".control-layer"))
    (held,) = Ledger().documents(status="held")
    assert "low confidence" in held.reasons[0]
    assert Ledger().review(held.id).reasons == held.reasons


def test_a_stored_reason_is_russian_in_its_dates_figures_and_codes_too(desk):
    desk.applied(racks(1, "2026-06-01", 7))
    held = desk.held(racks(2, "2026-05-01", 9))
    stale = Why.stale_value(field="unit_price", row="r1", then=Decimal("1200.50"), now=Decimal(7))
    discount = Provision("DISCOUNT", percent=Decimal("7.5"), until=date(2026, 3, 1))
    replaced = Why.discount_replaced(earlier=str(discount))
    reasons = [
        *desk.ledger.document(held).reason_codes,
        *(stale, Why.terms_conflict(field="vat_basis", stated="included", known="excluded")),
        Reason.from_store(json.loads(json.dumps(replaced.to_store()))),
    ]
    with speaking("ru"):
        said = " ".join(map(translated, reasons)).replace("\N{NO-BREAK SPACE}", " ")
    for words in ("с 01.05.2026", "было 1 200,50", "включён в цену", "скидка 7,5% по 01.03.2026"):
        assert words in said
    assert not re.search("[A-Za-z]{2}", said)
    assert reasons[-1].to_dict()["params"] == {"earlier": "discount of 7.5% until 2026-03-01"}


def test_a_reason_goes_when_its_cause_does(desk):
    twin = desk.applied(racks(1, "2026-03-01", 7))
    held = desk.held(racks(1, "2026-05-01", 9).unsure)

    def codes():
        return [it.code for it in desk.ledger.review(held).reason_codes]

    assert codes() == ["low_confidence", "number_taken"]
    desk.ledger.undo(twin)
    assert codes() == ["low_confidence", "stale_value"]
