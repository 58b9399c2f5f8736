"""The attempts of one call: make one, ask `decide` what follows, and carry that out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from control_layer._core.call.context import CallContext
from control_layer._core.call.corrections import Correction, corrections_for
from control_layer._core.call.decision import RAISE_LIMIT, STOP, STOP_ALL, Action, BadReply, decide
from control_layer._core.call.effects import Await, Offload, Send, Steps, Wait
from control_layer._core.call.question import FunctionRoute, ModelRoute, Route
from control_layer._core.call.receive import Received, receive
from control_layer._core.checks.rules import Pending
from control_layer._core.checks.validator import Judging
from control_layer._core.config import ControlLayerConfig, ModelSettings
from control_layer._core.exchange import ModelError, ModelReply, ModelRequest
from control_layer._core.failures import TRANSIENT, Block, FailureMode, Fault
from control_layer._core.limits.breaker import CircuitOpen, Ticket
from control_layer._core.limits.reservation import Reservation
from control_layer._core.prompt.budget import Budget, byte_length
from control_layer._core.prompt.builder import BuiltPrompt, PromptOverflowError
from control_layer._core.results import TOO_LATE, ValidationResult, failure
from control_layer._language.messages import Message, joined

_FIRST_RAISED_LIMIT = 8192
_PROBE_GRACE_SECONDS = 1.0
# A chat template adds a preamble of its own, and some servers refuse a request one token over.
_TEMPLATE_TOKENS = 128
_NO_TIME = failure(
    FailureMode.TIMEOUT, Message("No time is left for a retry."), cause=Block.DEADLINE
)
_NO_ROOM = Message("The context window has no room for a longer reply.")
_NO_TOKENS = Message(
    "The rate limit on tokens, or the context window, has no room for a longer reply."
)


def first_answer(context: CallContext) -> Steps[ValidationResult]:
    """The first model's failure names the call's; the fallbacks' follow in the message."""
    failures = []
    for position in range(len(context.routes)):
        verdict, may_fall_back = yield from _try(context, context.turn_to(position))
        if verdict.passed:
            return verdict
        failures.append(verdict)
        if not may_fall_back:
            break
    _, *fallbacks = zip(context.routes, failures, strict=False)
    notes = [
        Message("Fallback '{name}' failed too: {reason}", name=route.name, reason=it.message)
        for route, it in fallbacks
    ]
    return replace(failures[0], message=joined([failures[0].message, *notes], "\n"))


def _try(context: CallContext, route: Route) -> Steps[tuple[ValidationResult, bool]]:
    """The route's last verdict, and whether the next route may be asked."""
    while True:
        context.attempt += 1
        if not context.time_left():
            verdict = context.blocked(_NO_TIME if context.attempt > 1 else TOO_LATE)
        elif isinstance(route, FunctionRoute):
            verdict = yield from _ask_function(context, route)
        else:
            verdict = yield from _ask_model(context, route)
        if verdict.passed:
            return verdict, False

        context.last_failure, state = verdict, context.state(route, verdict)
        decision = decide(state, verdict.cause or _bad_reply(context, route))
        if decision is RAISE_LIMIT and not (yield from _raise_limit(context, route)):
            decision = decide(state, BadReply.CUT_OFF_WITH_NO_ROOM)
            if decision is STOP:
                reason = _NO_TOKENS if context.tokens else _NO_ROOM
                verdict = context.blocked(failure(verdict.failure_mode, reason, cause=Block.BUDGET))
        if decision in (STOP, STOP_ALL):
            return verdict, decision is STOP
        if decision.action is Action.WAIT:
            context.recorder.flush()
            yield Wait(state.backoff_seconds)
        if decision.advice:
            reply = "" if verdict.cause else context.reply.text
            context.corrections = corrections_for(decision.advice, reply, verdict, context.rejected)


def _bad_reply(context: CallContext, route: Route) -> BadReply:
    if context.reply.finish_reason != "length":
        return BadReply.REJECTED
    if context.call.caps_output:
        return BadReply.CUT_OFF_BY_CALLER
    rationed = context.tokens and not context.settings_for(route).max_output_tokens
    return BadReply.CUT_OFF_BY_RATE_LIMIT if rationed else BadReply.CUT_OFF


def _ask_function(context: CallContext, route: FunctionRoute) -> Steps[ValidationResult]:
    request = ModelRequest([{"role": "user", "content": context.call.asked}], route.model.settings)
    context.recorder.sending(request, to_model=False, truncated=False)
    received = yield from receive(Send(route.model, request, context.timeout()), context.stream)
    return (yield from _judge(context, received))


def _ask_model(context: CallContext, route: ModelRoute) -> Steps[ValidationResult]:
    context.sent = settings = context.settings_for(route)
    limit = _prompt_limit(context.components.config, settings)
    try:
        context.built = yield from _build(context, route, limit, context.corrections)
    except PromptOverflowError as error:
        cause = Block.BUDGET if context.attempt > 1 else Block.INPUT
        return context.blocked(failure(FailureMode.TOKEN_OVERFLOW, str(error), cause=cause))
    if context.raised_limit is not None:
        output_limit = _clamp(context.raised_limit, context.built, route)
        context.sent = replace(settings, max_output_tokens=output_limit)
    # Tokens come first, so that a probe is never taken by a call that cannot use it.
    refusal = (yield from _reserve(context, route, context.tokens)) if context.tokens else None
    if refusal is not None:
        return context.blocked(refusal)
    ticket = yield from route.breaker.admission(
        context.call.user, context.timeout() + _PROBE_GRACE_SECONDS, context.time_left()
    )
    if isinstance(ticket, CircuitOpen):
        return context.blocked(_circuit_open(route, ticket))
    return (yield from _judge(context, (yield from _send(context, route, ticket))))


def _build(
    context: CallContext, route: ModelRoute, limit: int, corrections: Sequence[Correction]
) -> Steps[BuiltPrompt]:
    built = context.call.lay_out(corrections[0], None)
    if built.tokens(byte_length) <= limit:
        return built
    yield from _load_vocabulary(context, route)
    try:
        return context.call.lay_out(corrections[0], Budget(limit, route.tokenizer.count))
    except PromptOverflowError:
        if len(corrections) == 1:
            raise
    return (yield from _build(context, route, limit, corrections[1:]))


def _reserve(
    context: CallContext, route: ModelRoute, tokens: Reservation
) -> Steps[ValidationResult | None]:
    """The refusal, if there is one. What is sent then always has an output limit."""
    built, output_limit = context.built, context.sent.max_output_tokens
    prompt = built.tokens(route.tokenizer.count)
    if not tokens.could_fit(prompt, output_limit) and not route.tokenizer.awaited:
        yield from _load_vocabulary(context, route)  # the estimate is on the high side
        prompt = built.tokens(route.tokenizer.count)
    if output_limit is None:
        output_limit = _clamp(tokens.default_limit(prompt), built, route)
        context.sent = replace(context.sent, max_output_tokens=output_limit)
    return (yield from tokens.reserve(prompt, output_limit, context.time_left()))


def _send(context: CallContext, route: ModelRoute, ticket: Ticket) -> Steps[Received]:
    send = Send(route.model, context.call.request(context.built, context.sent), context.timeout())
    received: Received | None = None
    try:
        context.recorder.sending(send.request, to_model=True, truncated=context.built.truncated)
        received = yield from receive(send, context.stream)
    except BaseException:
        route.breaker.release(ticket)
        raise
    finally:
        if context.tokens:
            context.tokens.spend(received, route.tokenizer.count)
    outcome = received.outcome
    if isinstance(outcome, ModelReply) or outcome.fault is Fault.BAD_OUTPUT:
        route.breaker.record_success(ticket)
    elif outcome.fault in TRANSIENT:
        yield from route.breaker.recording_failure(ticket, context.time_left())
    else:
        route.breaker.release(ticket)
    return received


def _judge(context: CallContext, received: Received) -> Steps[ValidationResult]:
    outcome = received.outcome
    if isinstance(outcome, ModelError):
        verdict = failure(outcome.fault.mode, str(outcome), outcome.summary, cause=outcome.fault)
        verdict = replace(verdict, retry_after=outcome.retry_after)
        context.recorder.judged(verdict)
    else:
        context.reply = outcome
        if received.hopeless is not None:
            verdict = received.hopeless
        else:
            verdict = yield from _checked(context, context.call.judging(outcome))
        context.recorder.judged(verdict, outcome)
    if context.stream:
        yield from context.stream.end(verdict)
    return verdict


def _checked(context: CallContext, judging: Judging) -> Steps[ValidationResult]:
    try:
        pending: Pending = next(judging)
        while (problems := (yield Await(pending.problems, context.time_left()))) is not None:
            pending = judging.send(problems)
    except StopIteration as end:
        verdict: ValidationResult = end.value
        return verdict
    late = Message("The check {name} did not end before the deadline.", name=pending.name)
    return failure(FailureMode.TIMEOUT, late, cause=Block.DEADLINE)


def _raise_limit(context: CallContext, route: Route) -> Steps[bool]:
    """Double the output limit, as far as there is room. False if there is none."""
    assert isinstance(route, ModelRoute), "a function is asked only once"
    used = context.sent.max_output_tokens or context.reply.usage.output_tokens
    wanted = 2 * used or _FIRST_RAISED_LIMIT
    if _clamp(wanted, context.built, route) < wanted:
        yield from _load_vocabulary(context, route)  # the estimate is on the high side
    raised = _clamp(wanted, context.built, route)
    if context.tokens:
        raised = min(raised, context.tokens.longest_retry())
    if raised > used:
        context.raised_limit = raised
    return raised > used


def _load_vocabulary(context: CallContext, route: ModelRoute) -> Steps[None]:
    if not route.tokenizer.awaited:
        context.recorder.flush()
        yield Offload(partial(route.tokenizer.wait, context.timeout() / 2))


def _circuit_open(route: ModelRoute, circuit: CircuitOpen) -> ValidationResult:
    reason = (
        Message(
            "The circuit of {name} is open for this user after repeated failures.", name=route.name
        )
        if circuit.for_this_user_only
        else Message("The circuit of {name} is open after repeated failures.", name=route.name)
    )
    verdict = failure(FailureMode.CIRCUIT_OPEN, reason, cause=Block.CIRCUIT)
    return replace(verdict, retry_after=round(circuit.seconds, 3))


def _prompt_limit(config: ControlLayerConfig, settings: ModelSettings) -> int:
    if settings.context_window is None:
        return config.total_tokens
    for_reply = settings.max_output_tokens or min(settings.context_window // 4, _FIRST_RAISED_LIMIT)
    return max(min(config.total_tokens, _usable(settings.context_window) - for_reply), 1)


def _clamp(output_limit: int, built: BuiltPrompt, route: ModelRoute) -> int:
    window = route.model.settings.context_window
    room = output_limit if window is None else _usable(window) - built.tokens(route.tokenizer.count)
    return max(min(output_limit, room), 1)


def _usable(window: int) -> int:
    return window - min(_TEMPLATE_TOKENS, window // 8)
