"""The scripted model that users test their own code with."""

import pytest
from pydantic import BaseModel

from control_layer import ControlLayer, ControlLayerConfig
from control_layer.testing import CutOff, ScriptedModel


class Order(BaseModel):
    item: str


def run(replies):
    once = ControlLayerConfig(max_attempts=1)
    return ControlLayer(ScriptedModel(replies), schema=Order, config=once).run("Стойка")


@pytest.mark.parametrize("reply", ['{"item": "стойка"}', {"item": "стойка"}, Order(item="стойка")])
def test_a_single_reply_needs_no_list(reply):
    assert run(reply).value == run([reply]).value == Order(item="стойка")


@pytest.mark.parametrize(
    ("reply", "mode"),
    [
        (TimeoutError, "timeout"),
        (TimeoutError(), "timeout"),
        (ConnectionError, "provider_error"),
        (CutOff('{"item": "сто'), "token_overflow"),
    ],
)
def test_a_failure_is_scripted(reply, mode):
    assert run(reply).failure_mode == mode
