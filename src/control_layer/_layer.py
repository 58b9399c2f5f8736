"""`ControlLayer`: the components, joined around a model."""

import inspect
import os
import time
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast, overload

from control_layer._audit.logger import AuditLogger
from control_layer._core.call.attachments import Document, File
from control_layer._core.call.chat import chat_of
from control_layer._core.call.confirmation import Agreement, Same
from control_layer._core.call.context import Components
from control_layer._core.call.pipeline import Pipeline
from control_layer._core.call.question import Question
from control_layer._core.call.recorder import Runtime
from control_layer._core.call.retry import RetryEngine
from control_layer._core.checks.rules import Check
from control_layer._core.config import ControlLayerConfig
from control_layer._core.errors import ConfigurationError
from control_layer._core.guard.input_guard import Detector, InputGuard
from control_layer._core.limits.breaker import CircuitBreaker
from control_layer._core.prompt.builder import Example
from control_layer._core.prompt.prompt import Prompt, PromptSource
from control_layer._core.results import ControlPacket, StreamEvent
from control_layer._core.schema.keywords import require_known_keywords
from control_layer._core.stream.filter import StreamFilter
from control_layer._core.values import variables_as_text
from control_layer._drivers import drive, drive_async, outcome_of
from control_layer._logs import log
from control_layer._models.names import ModelLike, model_for
from control_layer._routes import FallbackRouter, model_route
from control_layer._settings import Settings, load_settings
from control_layer._store.state import Post, limiter_for

T = TypeVar("T")


class _Options(TypedDict, total=False):
    system_prompt: str
    prompt: PromptSource | None
    examples: Sequence[Example]
    checks: Sequence[Check]
    config: ControlLayerConfig | None
    guard: InputGuard | None
    confirm: "ControlLayer[Any] | None"
    same: Same | None
    _settings: Settings | None


class ControlLayer(Generic[T]):
    """Make one, keep it, and call it from any number of threads or tasks."""

    @overload
    def __init__(
        self, model: ModelLike | None = None, *, schema: type[T], **options: Unpack[_Options]
    ) -> None: ...

    @overload
    def __init__(
        self: "ControlLayer[Any]",
        model: ModelLike | None = None,
        *,
        schema: object = None,
        **options: Unpack[_Options],
    ) -> None: ...

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        system_prompt: str = "",
        prompt: PromptSource | None = None,
        schema: object = None,
        examples: Sequence[Example] = (),
        checks: Sequence[Check] = (),
        config: ControlLayerConfig | None = None,
        guard: InputGuard | None = None,
        confirm: "ControlLayer[Any] | None" = None,
        same: Same | None = None,
        _settings: Settings | None = None,
    ) -> None:
        if not isinstance(config, ControlLayerConfig | None):
            raise ConfigurationError("Give config= as a ControlLayerConfig(…).")
        require_known_keywords(schema)
        if callable(checks):
            raise ConfigurationError("Give checks= as a list, such as [grounded()].")
        if confirm is not None and (
            not isinstance(confirm, ControlLayer) or confirm.pipeline.confirming
        ):
            raise ConfigurationError("confirm= takes a ControlLayer with no confirm= of its own.")
        if same is not None and confirm is None and prompt is None:
            raise ConfigurationError("same= compares two readings, so it needs confirm=.")
        agreement = Agreement(same)
        settings = _settings or load_settings()
        self.config = config = config.over(settings.config) if config else settings.config
        if prompt is not None and (system_prompt or examples or not hasattr(prompt, "follow")):
            raise ConfigurationError(
                "prompt= takes registry.prompt(role) or registry.pinned(id), which bring "
                "their own text and examples. For plain text, use system_prompt= in its place."
            )
        on_injection = "flag" if prompt and prompt.flags_injection else config.on_injection
        self.audit = AuditLogger(config.audit_log_path or settings.audit_path, _settings=settings)
        if prompt is None:
            fixed = Prompt(system_prompt, schema=schema, examples=examples, checks=checks)
        current: Callable[[], Prompt]
        current = (lambda: fixed) if prompt is None else prompt.follow(schema, checks)

        wanted = settings.model if model is None else model
        self.model = model_for(wanted, settings.models)
        alias = wanted if isinstance(wanted, str) and wanted in settings.models else None
        post = Post(self.model.alias or self.model.name, current().role)
        first = model_route(post, self.model, config, settings)
        fallbacks = FallbackRouter(config, _settings=settings, _first=post)
        for name in settings.models[alias].fallbacks if alias else ():
            fallbacks.register(name, name)

        # Last, since a detector is slow to make and a mistake above should not wait for it.
        guard = guard or InputGuard(
            config.max_input_chars, _detectors(settings), on_injection=on_injection
        )
        runtime = Runtime(
            time.monotonic,
            lambda: datetime.now(UTC),
            lambda: os.urandom(16).hex(),
            self.audit.log,
            _read,
        )
        limiter = limiter_for(config.rate_limits, settings)
        components = Components(config, guard, RetryEngine(config), limiter, runtime)
        self.pipeline: Pipeline = Pipeline(
            components, current, first, fallbacks, confirm.pipeline if confirm else None, agreement
        )
        self.fallbacks = fallbacks

    def __setattr__(self, name: str, value: object) -> None:
        # What a call goes by is compiled when the layer is made, so a later value would be ignored.
        if name in _ARGUMENTS and "pipeline" in vars(self):
            raise AttributeError(f"A layer cannot be changed. Make another, with {name}=.")
        if name == "fallbacks":
            self.pipeline = replace(self.pipeline, fallbacks=cast(FallbackRouter, value))
        super().__setattr__(name, value)

    @property
    def guard(self) -> InputGuard:
        return self.pipeline.components.guard

    @property
    def breaker(self) -> CircuitBreaker:
        """That of the first model."""
        return self.pipeline.first.breaker

    def register_fallback(self, name: str, fallback: ModelLike) -> None:
        """Add a function of the user's input, or a model, to try when those before it fail."""
        self.fallbacks.register(name, fallback)

    def run(
        self,
        text: str = "",
        *,
        constraints: Sequence[str] = (),
        context: str = "",
        variables: Mapping[str, Any] | None = None,
        history: Sequence[Any] | None = None,
        files: Sequence[File] | None = None,
        deps: Any = None,
        user: str | None = None,
    ) -> ControlPacket[T]:
        """Whatever the input, the model or the network does, this returns a packet."""
        call = self._question(text, constraints, context, variables, history, files, deps, user)
        (done,) = drive(self.pipeline.steps(call))
        return cast(ControlPacket[T], done.packet)

    async def arun(
        self,
        text: str = "",
        *,
        constraints: Sequence[str] = (),
        context: str = "",
        variables: Mapping[str, Any] | None = None,
        history: Sequence[Any] | None = None,
        files: Sequence[File] | None = None,
        deps: Any = None,
        user: str | None = None,
    ) -> ControlPacket[T]:
        """`run` for a task. Cancelling it closes the request and is audited."""
        call = self._question(text, constraints, context, variables, history, files, deps, user)
        return await outcome_of(self.pipeline.steps(call))

    def stream(
        self,
        text: str = "",
        *,
        constraints: Sequence[str] = (),
        context: str = "",
        variables: Mapping[str, Any] | None = None,
        history: Sequence[Any] | None = None,
        files: Sequence[File] | None = None,
        deps: Any = None,
        user: str | None = None,
    ) -> Generator[StreamEvent[T], None, None]:
        """`run`, shown as it goes. Leaving the loop closes the request and is audited."""
        call = self._question(text, constraints, context, variables, history, files, deps, user)
        return drive(self.pipeline.steps(call, StreamFilter(call.prompt.shape)))

    def astream(
        self,
        text: str = "",
        *,
        constraints: Sequence[str] = (),
        context: str = "",
        variables: Mapping[str, Any] | None = None,
        history: Sequence[Any] | None = None,
        files: Sequence[File] | None = None,
        deps: Any = None,
        user: str | None = None,
    ) -> AsyncGenerator[StreamEvent[T], None]:
        """`stream` for a task."""
        call = self._question(text, constraints, context, variables, history, files, deps, user)
        return drive_async(self.pipeline.steps(call, StreamFilter(call.prompt.shape)))

    def _question(
        self,
        text: str,
        constraints: Sequence[str] | None,
        context: str | None,
        variables: Mapping[str, Any] | None,
        history: Sequence[Any] | None,
        files: Sequence[File] | None,
        deps: Any,
        user: str | None,
    ) -> Question:
        prompt = self.pipeline.prompt()
        values = variables_as_text(variables or {})
        prompt.template.require(values)
        for name in prompt.template.jinja_names:
            if name in values:
                _warn_of_jinja(name)
        listed = [constraints] if isinstance(constraints, str) else tuple(constraints or ())
        chat = None
        if history or files:
            # Variables that fill an `## Input` section are a question of their own.
            text, chat = chat_of(
                text, history, files, has_variables=bool(values and prompt.template.input)
            )
        named = None if user is None else str(user)
        return Question(prompt, text, values, listed, context or "", named, deps, chat)


_ARGUMENTS = frozenset(inspect.signature(ControlLayer.__init__).parameters)


@cache
def _warn_of_jinja(name: str) -> None:
    log.warning("not_a_placeholder", text=f"{{{{ {name} }}}}", write=f"{{{name}}}")


def _read(source: File | bytes) -> Document:
    from control_layer._documents.for_calls import read_attached, read_given

    return read_attached(source) if isinstance(source, bytes) else read_given(source)


def _detectors(settings: Settings) -> list[Detector]:
    if not settings.semantic.guard:
        return []
    from control_layer.semantic._detector import configured_detector

    return [configured_detector(settings)]
