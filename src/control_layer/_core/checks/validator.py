"""Judging a reply: first its form, then its text, then its meaning."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from control_layer._core.checks.grounding import Grounded, grounded
from control_layer._core.checks.rules import Check, CheckContext, Pending, Rule
from control_layer._core.errors import ConfigurationError
from control_layer._core.failures import FailureMode
from control_layer._core.reply import (
    Reading,
    UnreadableReplyError,
    read_json,
    read_label,
    read_text,
    write_json,
)
from control_layer._core.results import Problem, ValidationResult, failure
from control_layer._core.schema.fields import reply_data
from control_layer._core.schema.keywords import require_known_keywords
from control_layer._core.schema.response_schema import ResponseSchema, Shape
from control_layer._core.values import leaves, without
from control_layer._core.words.markup import foldings, without_unseen
from control_layer._language.messages import Message, joined, pgettext

_PROBLEMS_IN_MESSAGE = 10
_REFUSAL_CHARS = 500
# Listing every fault of a huge reply would take seconds of the deadline.
_LARGE_REPLY_CHARS = 100_000

Judging: TypeAlias = Generator[Pending, list[Problem], ValidationResult]
"""Yields each async check, and is sent its problems."""


class ResponseValidator:
    """`judge`, for a schema and checks that are not compiled yet."""

    def validate(
        self,
        text: str | None,
        schema: object = None,
        *,
        checks: Sequence[Check] = (),
        input: str = "",
        finish_reason: str | None = "stop",
        deps: Any = None,
    ) -> ValidationResult:
        """Judge a raw reply. `input` is what `checks` compare it with."""
        require_known_keywords(schema)
        shape = Shape(schema)
        rules, context = rules_for(checks, shape), CheckContext(input, deps=deps)
        return judge(text or "", finish_reason, shape, rules, context)


def rules_for(checks: Sequence[Check], shape: Shape) -> list[Rule]:
    if any(check is grounded for check in checks):
        raise ConfigurationError("Call it to get the check: checks=[grounded()].")
    return [Rule(each.under(shape) if isinstance(each, Grounded) else each) for each in checks]


def judge(
    text: str, finish_reason: str | None, shape: Shape, rules: Sequence[Rule], context: CheckContext
) -> ValidationResult:
    """`judging`, for rules that wait for nothing."""
    try:
        pending = next(judging(text, finish_reason, shape, rules, context))
    except StopIteration as end:
        verdict: ValidationResult = end.value
        return verdict
    pending.discard()
    raise ConfigurationError(f"The check {pending.name} is async. Give it to a ControlLayer.")


def judging(
    text: str, finish_reason: str | None, shape: Shape, rules: Sequence[Rule], context: CheckContext
) -> Judging:
    if finish_reason not in ("stop", "end_turn", "stop_sequence"):
        return _unfinished(text, finish_reason)
    try:
        reading = _read(text, shape)
    except UnreadableReplyError as error:
        json = shape.wants_json
        return failure(
            FailureMode.SCHEMA_VIOLATION if json else FailureMode.CONSTRAINT_VIOLATION, str(error)
        )
    result = _judge_form(reading, shape, context)
    if rules and result.passed:
        result = yield from _judge_meaning(result, reading, rules, context)
    if result.problems and all(problem.droppable for problem in result.problems):
        reduced = _judge_form(reading := _drop(reading, result.problems), shape, context)
        if reduced.passed:
            reduced = yield from _judge_meaning(reduced, reading, rules, context)
        if reduced.passed and not _defaults_step_in(reduced.value, result.problems):
            return reduced
    return result if result.passed else replace(result, summary=_places(result.problems, shape))


def forbidden(phrase: str) -> Problem:
    return Problem(Message("do not use the phrase {phrase}", phrase=write_json(phrase)))


def rejection(mode: FailureMode, problems: Sequence[Problem], shape: Shape) -> ValidationResult:
    """The verdict on a reply that was not read whole."""
    rejected = _rejected(mode, problems, Reading(None, "", ()), score=0.0)
    return replace(rejected, summary=_places(problems, shape))


def _unfinished(text: str, finish_reason: str | None) -> ValidationResult:
    if finish_reason in ("refusal", "content_filter"):
        summary = Message("The model refused to answer.")
        said = joined(filter(None, (summary, text[:_REFUSAL_CHARS].rstrip())), " ")
        return failure(FailureMode.REFUSAL, said, summary)
    if finish_reason in ("length", "max_tokens"):
        return failure(
            FailureMode.TOKEN_OVERFLOW, Message("The reply was cut off at the output limit.")
        )
    reason = Message(
        "The reply ended with {end!r}, not with an answer. Answer directly.", end=finish_reason
    )
    return failure(FailureMode.SCHEMA_VIOLATION, reason)


def _defaults_step_in(value: object, dropped: Sequence[Problem]) -> bool:
    """A type's default in place of a dropped field would be a value that nobody stated."""
    paths = {problem.path for problem in dropped}
    return any(path in paths and leaf not in (None, "") for path, leaf in leaves(reply_data(value)))


def _places(problems: Sequence[Problem], shape: Shape) -> str:
    """Where the problems are, in the schema's words only: their wording may quote the reply."""

    def place(problem: Problem) -> str:
        path = tuple(
            s if isinstance(s, int) or s in shape.field_names else "*" for s in problem.path
        )
        return Problem("", path).location or "the whole reply"

    return f"Rejected at: {', '.join(dict.fromkeys(map(place, problems[:_PROBLEMS_IN_MESSAGE])))}"


def _read(text: str, shape: Shape) -> Reading:
    if text.strip():
        if shape.labels and (label := read_label(text, shape.labels)):
            return label
        reading = (
            read_json(text, shape.json_schema or None) if shape.wants_json else read_text(text)
        )
        if reading.text.strip():
            return reading
    raise UnreadableReplyError(Message("The reply is empty."))


def _judge_form(reading: Reading, shape: Shape, context: CheckContext) -> ValidationResult:
    value, problems = shape.convert(
        reading.value, context.deps, every_problem=len(reading.text) < _LARGE_REPLY_CHARS
    )
    if problems:
        return _rejected(FailureMode.SCHEMA_VIOLATION, problems, reading, score=0.0)
    score, phrase_problems = _judge_phrases(reading, shape)
    if problems := [*_judge_length(reading.text, shape.rules), *phrase_problems]:
        return _rejected(FailureMode.CONSTRAINT_VIOLATION, problems, reading, score)
    return ValidationResult(
        True, score=score, value=value, text=reading.text, repairs=reading.repairs
    )


def _judge_meaning(
    formed: ValidationResult, reading: Reading, rules: Sequence[Rule], context: CheckContext
) -> Judging:
    """One check at a time, since they may share a connection that allows no more."""
    context, problems = replace(context, data=reading.value), []
    for rule in rules:
        found = rule.problems(formed.value, context)
        problems += found if isinstance(found, list) else (yield found)
    if not problems:
        return formed
    rejected = _rejected(FailureMode.CONSTRAINT_VIOLATION, problems, reading, formed.score)
    return replace(rejected, value=formed.value)


def _judge_length(text: str, rules: ResponseSchema) -> Iterator[Problem]:
    length = len(text)
    if rules.min_length and length < rules.min_length:
        yield Problem(
            Message(
                "the reply has {length} characters; write at least {least}",
                length=length,
                least=rules.min_length,
            )
        )
    if rules.max_length and length > rules.max_length:
        yield Problem(
            Message(
                "the reply has {length} characters; be shorter, at most {most}",
                length=length,
                most=rules.max_length,
            )
        )


def _judge_phrases(reading: Reading, shape: Shape) -> tuple[float, list[Problem]]:
    if not shape.forbidden and not shape.wanted:
        return 1.0, []
    # Decoded strings too, so that a JSON escape cannot hide a phrase.
    texts = [leaf for _, leaf in leaves(reading.value) if isinstance(leaf, str)]
    texts += [write_json(reading.value)] if shape.wants_json else []
    said = _as_read(texts)
    problems = [forbidden(phrase.written) for phrase in shape.forbidden if phrase.is_in(said)]
    visible = [without_unseen(text) for text in texts] if shape.wanted else texts
    seen = said if visible == texts else _as_read(visible)
    # Words must be where a reader sees them. An address or a piece of markup may be anywhere.
    missing = [p.written for p in shape.wanted if not p.is_whole_in(seen if p.is_words else said)]
    wanted = len(shape.wanted)
    score = (wanted - len(missing)) / wanted if wanted else 1.0
    if score < shape.rules.min_score:
        phrases = ", ".join(map(write_json, missing))
        problems.append(Problem(Message("the reply must mention {phrases}", phrases=phrases)))
    return score, problems


def _as_read(texts: Sequence[str]) -> str:
    return "\0".join(dict.fromkeys(folding(text) for text in texts for folding in foldings(text)))


def _drop(reading: Reading, problems: Sequence[Problem]) -> Reading:
    data = without(reading.value, {problem.path for problem in problems})
    dropped = dict.fromkeys(f"dropped_field:{problem.location}" for problem in problems)
    return Reading(data, write_json(data), (*reading.repairs, *dropped))


def _rejected(
    mode: FailureMode, problems: Sequence[Problem], reading: Reading, score: float
) -> ValidationResult:
    said = [
        joined((it.location, it.message), ": ") if it.path else it.message
        for it in problems[:_PROBLEMS_IN_MESSAGE]
    ]
    if rest := len(problems) - len(said):
        said.append(pgettext("problems", "and {rest} more", rest=rest))
    return ValidationResult(
        False,
        mode,
        joined(said, "; "),
        score=score,
        text=reading.text,
        problems=tuple(problems),
        repairs=reading.repairs,
    )
