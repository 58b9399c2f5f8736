"""Sending cases through the same layer as production, with no fallbacks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version as installed
from typing import Any, TypeVar

from control_layer._core.config import ControlLayerConfig
from control_layer._core.disclosure import without_providers_words
from control_layer._core.errors import ConfigurationError
from control_layer._core.failures import OUTAGES
from control_layer._core.model import Model
from control_layer._core.results import ControlPacket
from control_layer._core.schema.fields import reply_data
from control_layer._core.schema.response_schema import Shape
from control_layer._jobs.pacer import Pacer
from control_layer._jobs.runner import run_each
from control_layer._jobs.stopping import run_until_stopped
from control_layer._language.messages import Message
from control_layer._layer import ControlLayer
from control_layer._settings import Settings
from control_layer._store.people import author
from control_layer.evals._case import Case, arguments_of, fair_cases
from control_layer.evals._case_validation import require_inputs, validate_cases
from control_layer.evals._fingerprint import fingerprint, origin_of
from control_layer.evals._reports import Sample
from control_layer.evals._run import Run
from control_layer.evals._run_store import Plan, Trouble
from control_layer.evals._scoring.fields import Fields
from control_layer.evals._scoring.runs import Progress, Reply, RunScoring
from control_layer.evals._scoring.scorer import Scorer
from control_layer.evals._scoring.store import Slot
from control_layer.prompts import RolePrompt, Version
from control_layer.prompts._content import content_of
from control_layer.prompts._store import PromptStore

Tag = TypeVar("Tag")

MAX_REPEATS = 100
_LIMITS_THAT_SHAPE_A_RESULT = {
    "max_attempts",
    "total_tokens",
    "max_input_chars",
    "on_injection",
    "on_unread",
}


@dataclass(frozen=True)
class EvalRunner:
    prompts: PromptStore
    settings: Settings
    model: Model
    """An object, never an alias, so that no fallback comes with it."""
    config: ControlLayerConfig
    concurrency: int
    user: str | None
    """Whose rate limits the calls count against."""
    on_progress: Progress
    scoring: RunScoring

    def plan(
        self, version: Version, given: Sequence[Case], repeats: int, scorer: Scorer | None = None
    ) -> Plan:
        """Refuses what it can before any call is paid for."""
        if not 1 <= repeats <= MAX_REPEATS:
            raise ConfigurationError(f"repeats is from 1 to {MAX_REPEATS}.")
        role = self.prompts.runnable_role(version.role)
        scored, left_out = fair_cases(given, version)
        if not scored:
            first, reason = next(iter(left_out.items()))
            raise ConfigurationError(
                Message(
                    "No case is a fair test of {version}. Of {id!r}, {reason}.",
                    version=version.label,
                    id=first,
                    reason=reason,
                )
            )
        cases = [case for case in given if case.critical or case.id not in left_out]
        validate_cases(cases, version, role)
        require_inputs(cases, version)
        setup = self.setup(version)
        scorer = scorer or self.scoring.scorer(version)
        scorer.require_paths(given)
        return Plan(version, setup, cases, left_out, repeats, scorer, self._answers_of(version))

    def run(self, plan: Plan, *, fresh: bool) -> Run:
        store, scorer = self.scoring.store, plan.scorer
        run_id = store.open(plan, fresh=fresh, by=author(self.user))
        slots, done, troubles = plan.slots(), store.taken(run_id), []

        def keep(slot: Slot, sample: Sample, message: str) -> None:
            if is_outage(sample):
                troubles.append(Trouble(message, sample.message))
            else:
                own = store.add(run_id, slot, plan.key_of(slots[slot], slot[1]), sample)
                # Any other scorer may be slow, and would hold up the calls in flight.
                if isinstance(scorer.function, Fields):
                    self.scoring.keep(run_id, Reply(slot, slots[slot], own.value, own.ok), scorer)
            done.add(slot)
            self.on_progress(plan.version.label, len(done), len(slots))

        if waiting := [(slot, case) for slot, case in slots.items() if slot not in done]:
            self.on_progress(plan.version.label, len(done), len(slots))
            self.ask(self.prompts.pinned(plan.version.id), waiting, keep)
        trouble = next(iter(troubles), None)
        run = self.scoring.finish(run_id, plan.cases, scorer, fresh=fresh, trouble=trouble)
        return replace(run, reused=len(slots) - len(waiting))

    def ask(
        self,
        prompt: RolePrompt,
        work: Iterable[tuple[Tag, Case]],
        on_sample: Callable[[Tag, Sample, str], None],
    ) -> None:
        """Editors read samples, so a provider's own words come only in the message beside one."""
        layer = ControlLayer(self.model, prompt=prompt, config=self.config, _settings=self.settings)
        pacer = Pacer(layer, self.user)

        async def call(item: tuple[Tag, Case]) -> ControlPacket[Any]:
            return await pacer.arun(item[1].input, **arguments_of(item[1]))

        def tell(item: tuple[Tag, Case], packet: ControlPacket[Any]) -> None:
            sample = _sample_of(without_providers_words(packet))
            on_sample(item[0], sample, packet.validation.message)

        run_until_stopped(run_each(work, call, concurrency=self.concurrency, on_result=tell))

    def _answers_of(self, version: Version) -> str:
        """A new way to score is no reason to ask the model again."""

        def asked(it: Version) -> object:
            return content_of(replace(it, settings={**it.settings, "scoring": None}))

        while version.parent_id:
            parent = self.prompts.get(version.parent_id)
            if parent.settings == version.settings or asked(parent) != asked(version):
                break
            version = parent
        return version.id

    def setup(self, version: Version) -> dict[str, Any]:
        """All but the version that shapes a result. Samples are reused only if it is the same."""
        role = self.prompts.role(version.role)
        second = self.prompts.second_reading(version.role, version)
        demands = [role.on_injection, Shape(role.schema).json_schema, *role.checks]
        return {
            "model": self.model.name,
            "served_by": origin_of(self.model),
            "settings": {k: v for k, v in vars(self.model.settings).items() if v is not None},
            "limits": self.config.model_dump(include=_LIMITS_THAT_SHAPE_A_RESULT),
            "checks": fingerprint(demands),
            "release": installed("control-layer"),
        } | ({"confirm": second.id} if second else {})


def is_outage(sample: Sample) -> bool:
    """Such a call says nothing about the prompt."""
    return sample.failure_mode in OUTAGES


def _sample_of(packet: ControlPacket[Any]) -> Sample:
    return Sample(
        ok=packet.ok,
        value=reply_data(packet.value),
        failure_mode=packet.failure_mode.value,
        message=packet.validation.message,
        attempts=packet.attempts,
        replies=[step.reply for step in packet.trace if step.reply is not None],
        input_tokens=packet.usage.input_tokens,
        output_tokens=packet.usage.output_tokens,
        cost=packet.usage.cost,
        latency_ms=packet.total_latency_ms,
        audit_id=packet.audit_id,
    )
