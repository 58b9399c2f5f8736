"""The call that reads a document. No transaction is open while it runs."""

import threading
from dataclasses import dataclass
from datetime import date
from typing import Any

from control_layer import ControlLayer, ControlLayerConfig, ControlPacket, FailureMode, Problem
from control_layer._jobs.stopping import run_call
from control_layer.contracts._ops import Proposal
from control_layer.contracts._wording import failed_check
from control_layer.prompts import Registry

_BAD_REPLY = (FailureMode.SCHEMA_VIOLATION, FailureMode.CONSTRAINT_VIOLATION)
_NEEDS_ROOM = (
    "A document is never cut. It must fit the model's window beside the prompt and the prompt's "
    "max_output_tokens, which by default take about 30,000 tokens: too many for the embedded model."
)


@dataclass(frozen=True)
class Reading:
    role: str
    variables: dict[str, str]
    packet: ControlPacket[Any]
    proposal: Proposal | None
    """The last well-formed one, which has passed its checks only if `faults` is empty."""
    faults: list[str]
    model: str

    def attempts(self) -> list[dict[str, Any]]:
        return [
            {
                "model": step.model,
                "messages": list(step.messages),
                "reply": step.reply,
                "failure_mode": step.validation.failure_mode.value,
                "message": step.validation.message,
            }
            for step in self.packet.trace
        ]


def variables_of(spec_current: str, text: str, day: date) -> dict[str, str]:
    return {"spec_current": spec_current, "document_text": text, "date": day.isoformat()}


class Reader:
    """A layer for each role, made on first use and kept, so that its breaker remembers."""

    def __init__(self, model: Any, registry: Registry, config: ControlLayerConfig | None) -> None:
        self._model, self._registry, self._config = model, registry, config
        self._layers: dict[str, ControlLayer[Any]] = {}
        self._lock = threading.Lock()

    def read(self, role: str, variables: dict[str, str], user: str) -> Reading:
        packet = run_call(self._layer(role), variables=variables, user=user)
        for step in reversed(packet.trace):
            try:
                proposal = Proposal.from_dict(step.validation.value)
            except ValueError:
                continue
            verdict = step.validation
            problems = () if verdict.passed else verdict.problems or [Problem(verdict.message)]
            faults = list(map(failed_check, problems))
            return Reading(role, variables, packet, proposal, faults, step.model)
        cause = packet.failure_mode.replace("_", " ")
        # What was wrong with a reply is said to the model, and is kept with the attempt.
        said = "" if packet.failure_mode in _BAD_REPLY else f" {packet.validation.message}"
        faults = [f"The model gave no proposal ({cause}).{said}"]
        if packet.failure_mode is FailureMode.TOKEN_OVERFLOW:
            faults.append(_NEEDS_ROOM)
        return Reading(role, variables, packet, None, faults, packet.trace[-1].model)

    def _layer(self, role: str) -> ControlLayer[Any]:
        with self._lock:
            if role not in self._layers:
                self._layers[role] = ControlLayer(
                    self._model, prompt=self._registry.prompt(role), config=self._config
                )
            return self._layers[role]
