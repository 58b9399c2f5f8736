"""One exchange with a model, whole or piece by piece."""

from dataclasses import replace

from control_layer._core.effects import Inflow, Open, Send, Steps
from control_layer._core.exchange import ModelError, ModelReply
from control_layer._core.live import HopelessReplyError, Screen
from control_layer._core.reply.reasoning import begun_in_reasoning
from control_layer._core.results import ValidationResult


def receive(
    send: Send, screen: Screen | None
) -> Steps[tuple[ModelReply | ModelError, ValidationResult | None]]:
    """The outcome and, for a reply that was abandoned before its end, the verdict on it."""
    in_reasoning = bool(send.request.settings.starts_in_reasoning)
    if screen is None:
        outcome = yield send
    else:
        screen.begin(in_reasoning=in_reasoning)
        pieces = []
        inflow: Inflow = yield Open(send)
        try:
            while isinstance(outcome := (yield inflow), str):
                pieces.append(outcome)
                yield from screen.feed(outcome)
        except HopelessReplyError as error:
            return ModelReply("".join(pieces)), error.verdict
        finally:
            inflow.close()
    if in_reasoning and isinstance(outcome, ModelReply) and outcome.finish_reason != "refusal":
        outcome = replace(outcome, text=begun_in_reasoning(outcome.text))
    return outcome, None
