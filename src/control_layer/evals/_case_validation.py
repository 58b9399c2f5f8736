"""Whether cases suit a version, asked before they are stored and before any call is paid for."""

import html
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import islice
from typing import Any

from control_layer._core.checks.rules import CheckContext
from control_layer._core.checks.validator import judge
from control_layer._core.errors import ConfigurationError, MissingVariableError
from control_layer._core.prompt.prompt import Prompt
from control_layer._core.prompt.template import INPUT_VARIABLE, placeholders, require
from control_layer._core.reply import write_json
from control_layer._core.values import as_text, variables_as_text
from control_layer._language.messages import Message, joined, ngettext
from control_layer._logs import log
from control_layer.evals._case import Case
from control_layer.evals._cells import takes
from control_layer.evals._scoring.fields import Fields
from control_layer.evals._scoring.judge import Judge
from control_layer.evals._scoring.places import Place
from control_layer.evals._scoring.scorer import scorer_of
from control_layer.prompts import Role, Version
from control_layer.prompts._content import compile_draft
from control_layer.prompts._role_prompt import compile_version

_IDS_SHOWN = 5
_FAULTS_SHOWN = 10


class _Field(str):
    """Its name in a message. A page sets it as code."""

    def __html__(self) -> str:
        return f"<code>{html.escape(self)}</code>"


def validate_cases(cases: Sequence[Case], version: Version, role: Role) -> None:
    require_suitable(cases, version, role)
    # Not refused: the labels may be meant for another version's schema.
    if faults := unmatchable(cases, version, role):
        first = ": ".join(next(iter(faults.items())))
        log.warning("labels_cannot_match", version=version.label, count=len(faults), first=first)


def require_suitable(cases: Sequence[Case], version: Version, role: Role) -> None:
    needed, prompt = placeholders(version.body), compile_version(version, role)
    wants_object = (prompt.shape.json_schema or {}).get("type") == "object"
    scorer = scorer_of(role, version)
    for case in cases:
        try:
            given = variables_as_text(case.variables)
            asks = case.input or case.encloses_its_question
            require(needed, given | ({INPUT_VARIABLE: case.input} if asks else {}))
        except MissingVariableError as error:
            said = Message("The case {id!r} lacks a variable. {cause}", id=case.id, cause=error)
            raise MissingVariableError(said) from None
        if not isinstance(scorer.function, Fields | Judge):
            scorer.tally(case, case.expected)
        elif (
            isinstance(scorer.function, Fields)
            and wants_object
            and not isinstance(case.expected, dict)
        ):
            raise ConfigurationError(
                Message(
                    "{version} answers with an object, but the case {id!r} expects {text!r}. "
                    "Write its expected value as a JSON object.",
                    version=version.label,
                    id=case.id,
                    text=as_text(case.expected)[:60],
                )
            )


def unmatchable(cases: Sequence[Case], version: Version, role: Role) -> dict[str, str]:
    """By a case's id, why no valid reply can equal its label."""
    prompt, scorer = compile_version(version, role), scorer_of(role, version).function
    if not (isinstance(scorer, Fields) and prompt.shape.json_schema):
        return {}
    return {case.id: it for case in cases if (it := _mismatch(case.expected, prompt, scorer))}


def in_few_words(faults: Mapping[str, str]) -> list[str]:
    """A sentence for each fault of `unmatchable`, with the cases that have it."""
    by_fault = defaultdict(list)
    for case_id, fault in faults.items():
        by_fault[fault].append(case_id)
    said: list[str] = [
        ngettext(
            "No reply can match the label of {count:,} case ({ids}): {fault}.",
            "No reply can match the labels of {count:,} cases ({ids}): {fault}.",
            len(ids),
            ids=", ".join(ids[:_IDS_SHOWN] + ["…"] * (len(ids) > _IDS_SHOWN)),
            fault=fault,
        )
        for fault, ids in by_fault.items()
    ]
    if more := sum(map(len, list(by_fault.values())[_FAULTS_SHOWN:])):
        said[_FAULTS_SHOWN:] = [Message("Other labels that cannot match: {count:,}.", count=more)]
    return said


def require_inputs(cases: Sequence[Case], version: Version) -> None:
    """Asked only of a run: a stored case may have variables that only a later version will use."""
    prompt = compile_draft(version)
    for case in cases:
        if case.encloses_its_question:
            continue
        variables = variables_as_text(case.variables)
        seen = variables.keys() - prompt.template.unseen(variables)
        if not case.input.strip() and not any(variables[name].strip() for name in seen):
            raise ConfigurationError(
                Message(
                    "The case {id!r} gives {version} an empty input. Give it an input, "
                    "or give the prompt a placeholder for its variables.",
                    id=case.id,
                    version=version.label,
                )
            )


def can_be_example(version: Version, role: Role) -> Callable[[Case], bool]:
    """An example that fails the version's own checks would teach the model to fail them."""
    prompt = compile_version(version, role)

    def passes(case: Case) -> bool:
        if case.history or case.files:  # an example is an input and its reply, and no more
            return False
        sources = CheckContext(
            case.input, variables=variables_as_text(case.variables), deps=deepcopy(case.deps)
        )
        verdict = prompt.judge(as_text(case.expected), "stop", sources)
        has_no_label = case.expected is None and isinstance(role.scorer, Judge)
        return verdict.passed and not verdict.repairs and not has_no_label

    return passes


def _mismatch(label: Any, prompt: Prompt, scorer: Fields) -> str:
    """It names a field, and quotes no value."""
    schema = prompt.shape.json_schema or {}
    label = _as_typed(label, scorer.place)
    unknown = (
        Message("the schema has no field {field}", field=_Field(".".join(names)[:100]))
        for names in _unknown_fields(label, scorer, scorer.place, ())
    )
    faults: list[str] = list(islice(unknown, 1))
    if isinstance(label, dict):
        if schema.get("type") == "object":
            faults.append(_fault_of_object(label, prompt, scorer))
    elif not isinstance(label, list | None):
        replies = write_json(label), as_text(label)
        if not any(judge(it, "stop", prompt.shape, (), CheckContext()).passed for it in replies):
            faults.append(Message("it does not fit the schema"))
    return joined(filter(None, faults), "; ")


def _unknown_fields(
    value: Any, scorer: Fields, place: Place, above: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """Those that are scored, and that no model is asked for."""
    for n, item in enumerate(value) if isinstance(value, list) else ():
        yield from _unknown_fields(item, scorer, place.at(n), above)
    for name, item in value.items() if isinstance(value, dict) else ():
        if item is None or scorer.options.at(names := (*above, name)).is_ignored:
            continue
        if place.asks_for(name):
            yield from _unknown_fields(item, scorer, place.at(name), names)
        else:
            yield names


def _fault_of_object(label: dict[str, Any], prompt: Prompt, scorer: Fields) -> str:
    schema = prompt.shape.json_schema or {}
    ignored = {it for it in (*label, *schema.get("required", ())) if scorer.ignores(it)}
    label = {field: value for field, value in label.items() if field not in ignored}
    for field, value in label.items():
        if isinstance(value, str) and not takes("string", field, schema):
            return Message(
                "{field} is text, but the schema wants another type", field=_Field(field)
            )
    # A null and a confidence are not scored, so a label may leave them out.
    unscored = {name for name in schema.get("required", ()) if takes("null", name, schema)}
    unscored = (unscored | ignored | {"confidence"}) - label.keys()
    if lacking := set(schema.get("required", ())) - unscored - label.keys():
        return Message(
            "it lacks {fields}, which the schema requires",
            fields=_Field(", ".join(sorted(lacking))),
        )
    verdict = judge(as_text(label), "stop", prompt.shape, (), CheckContext())
    fields = [str(problem.path[0]) for problem in verdict.problems if problem.path]
    wrong = [it for it in fields if label.get(it) is not None and scorer.place.asks_for(it)]
    return Message("{field} does not fit the schema", field=_Field(wrong[0])) if wrong else ""


def _as_typed(value: Any, place: Place) -> Any:
    """With "12.50" as the number that it is scored as."""
    if isinstance(value, dict):
        return {name: _as_typed(item, place.at(name)) for name, item in value.items()}
    if isinstance(value, list):
        items = [_as_typed(item, place.at(n)) for n, item in enumerate(value)]
        return list({as_text([it]): it for it in items}.values()) if place.is_set else items
    meant = place.meaning(value) if isinstance(value, str) else value
    return value if isinstance(meant, str) and not place.is_choice else meant
