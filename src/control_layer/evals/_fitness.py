"""Whether cases suit a version, asked before any call is paid for."""

from collections.abc import Callable, Sequence

from control_layer._core.checks import CheckContext
from control_layer._core.errors import ConfigurationError, MissingVariableError
from control_layer._core.template import require
from control_layer._core.values import as_text
from control_layer._logs import log
from control_layer.evals._case import Case
from control_layer.evals._cells import takes_text
from control_layer.evals._scores import Scorer, score_leaves, score_with
from control_layer.prompts import Role, Version


def require_fit(cases: Sequence[Case], version: Version, scorer: Scorer) -> None:
    needed = version.variables
    wants_object = (version.schema or {}).get("type") == "object"
    for case in cases:
        try:
            require(needed, _variables(case))
        except MissingVariableError as error:
            raise MissingVariableError(f"The case {case.id!r} lacks a variable. {error}") from None
        if scorer is not score_leaves:
            score_with(scorer, case, case.expected, answered=True)
        elif wants_object and not isinstance(case.expected, dict):
            raise ConfigurationError(
                f"{version.label} answers with an object, but the case {case.id!r} expects "
                f"{as_text(case.expected)[:60]!r}. Write its expected value as a JSON object."
            )
    if scorer is score_leaves and wants_object:
        _warn_of_quoted_values(cases, version)


def can_be_example(version: Version, role: Role) -> Callable[[Case], bool]:
    """An example that fails the version's own checks would teach the model to fail them."""
    prompt = version._compile(role.checks)

    def passes(case: Case) -> bool:
        sources = CheckContext(case.input, variables=_variables(case))
        verdict = prompt.judge(as_text(case.expected), "stop", sources)
        return verdict.passed and not verdict.repairs

    return passes


def _warn_of_quoted_values(cases: Sequence[Case], version: Version) -> None:
    """Not refused: the labels may be meant for another version's schema."""
    quoted = [
        f"{case.id}: {field}"
        for case in cases
        for field, value in case.expected.items()
        if isinstance(value, str) and not takes_text(field, version.schema or {})
    ]
    if quoted:
        log.warning(
            "labels_cannot_match",
            version=version.label,
            count=len(quoted),
            first=quoted[0],
            advice="the label is text, but the schema wants another type; take off the quotes",
        )


def _variables(case: Case) -> dict[str, str]:
    return {name: as_text(value) for name, value in case.variables.items() if value is not None}
