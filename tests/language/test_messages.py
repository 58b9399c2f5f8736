import copy
import json
import pickle
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import Markup, escape

from control_layer._core.reply import write_json
from control_layer._language import formats, units
from control_layer._language.choice import LANGUAGES, speaking
from control_layer._language.messages import (
    Message,
    in_every_language,
    joined,
    restored,
    translated,
)
from control_layer._language.typed import day_to_edit, read_day, read_month, read_number


def seconds(count):
    return Message("{seconds:,.1f} s", seconds=count)


def test_a_message_is_english_to_a_program_and_russian_to_a_person():
    error = ValueError(joined([seconds(1200.5), date(2026, 3, 1)], "; "))

    with speaking("ru"):
        assert str(error) == "1,200.5 s; 2026-03-01"
        assert json.loads(write_json([str(error)])) == ["1,200.5 s; 2026-03-01"]
        assert translated(error) == "1\xa0200,5 с; 01.03.2026"
        assert translated(copy.deepcopy(error)) == translated(error)
        assert translated(Message("")) == ""
    assert translated(error) == str(pickle.loads(pickle.dumps(error))) == str(error)


def test_users_text_stays_text():
    named = Message("“{name}” ({id})", name="<b>{id}</b>", id=Markup("<a>7</a>"))

    with speaking("ru"):
        assert escape(named) == "«&lt;b&gt;{id}&lt;/b&gt;» (<a>7</a>)"
        assert escape(restored(in_every_language("<{x}>"))) == "&lt;{x}&gt;"


def test_a_stored_message_is_read_in_each_readers_language():
    stored = restored(json.loads(json.dumps(in_every_language(seconds(2)))))

    with speaking("ru"):
        assert (stored, translated(stored)) == ("2.0 s", "2,0 с")


def test_money_and_dates_follow_the_language():
    def shown():
        day = date(2026, 3, 1)
        return formats.money(Decimal("1200.5"), "RUB"), formats.day(day), formats.month(day)

    assert shown() == ("1,200.50 RUB", "1 Mar 2026", "Mar 2026")
    with speaking("ru"):
        assert shown() == ("1\xa0200,50\xa0₽", "01.03.2026", "март 2026")


@given(st.decimals(-(10**15), 10**15, places=6), st.dates(), st.sampled_from(list(LANGUAGES)))
def test_what_is_shown_can_be_typed_back(amount, day, language):
    with speaking(language):
        assert read_number(formats.exact(amount)) == amount
        assert read_day(day_to_edit(day)) == day


@pytest.mark.parametrize(
    ("language", "read", "text"),
    [
        ("en", read_number, "1,5"),
        ("en", read_number, "0,125"),
        ("ru", read_number, "1.200"),
        ("ru", read_number, "1,200.50"),
        ("ru", read_number, "12 34"),
        ("ru", read_day, "01/03/2026"),
        ("ru", read_day, "31.02.2026"),
        ("ru", read_day, "01.03.26"),
        ("ru", read_month, "13.2026"),
    ],
)
def test_what_has_two_meanings_or_none_is_refused(language, read, text):
    with speaking(language), pytest.raises(ValueError, match="Write a"):
        read(text)


def test_a_known_unit_agrees_with_its_number():
    said = [units.after("стоек", Decimal(it)) for it in ("1", "3", "11", "21", "25", "1.5", "2.0")]

    assert said == ["стойка", "стойки", "стоек", "стойка", "стоек", "стойки", "стойки"]
    assert units.after("кВт", Decimal(5)) == "кВт"
