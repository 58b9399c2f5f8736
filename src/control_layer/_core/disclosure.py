"""A failed call, told with nothing of its owner's set-up.

A provider's error may name its address, its account or the variable that holds its key. Its words
are kept only where the caller's request is at fault, since the caller must mend that.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from control_layer._core.failures import CALLERS_FAULTS, Fault
from control_layer._core.results import ControlPacket, ValidationResult
from control_layer._language.messages import Message

T = TypeVar("T")


def without_providers_words(packet: ControlPacket[T]) -> ControlPacket[T]:
    hidden = {
        step.validation.message: fault
        for step in packet.trace
        if isinstance(fault := step.validation.cause, Fault) and fault not in CALLERS_FAULTS
    }
    if not hidden:
        return packet

    def told(verdict: ValidationResult) -> ValidationResult:
        return replace(verdict, message=_without(hidden, verdict.message))

    return replace(
        packet,
        validation=told(packet.validation),
        trace=tuple(replace(step, validation=told(step.validation)) for step in packet.trace),
        readings=tuple(map(without_providers_words, packet.readings)),
    )


def _without(hidden: Mapping[str, Fault], message: str) -> str:
    """It can still be translated, unless the provider's words were pasted into plain text."""
    if message and message in hidden:
        return hidden[message].reason
    if isinstance(message, Message) and message.values and not (message.forms or message.context):
        parts = message.values.items()
        told = {name: _without(hidden, it) if isinstance(it, str) else it for name, it in parts}
        message = Message(message.template, **told)
    # A message may join those of several steps, and one may be the start of another.
    for words in sorted(filter(None, hidden), key=len, reverse=True):
        if words in message:
            message = message.replace(words, hidden[words].reason)
    return message
