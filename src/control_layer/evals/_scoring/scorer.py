"""The scorer of a run, and what tells it from every other."""

import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from importlib.metadata import version as installed
from numbers import Real
from types import CodeType
from typing import Any

from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.schema.response_schema import Shape
from control_layer._language.messages import Message
from control_layer.evals._case import Case, digest
from control_layer.evals._fingerprint import fingerprint
from control_layer.evals._reports import ScoredBy
from control_layer.evals._scoring.fields import Fields
from control_layer.evals._scoring.places import Place
from control_layer.evals._scoring.tally import Score, Tally, tally_of
from control_layer.prompts import Draft, Role, Version
from control_layer.prompts._scoring import ScoringOptions

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MOST_HELPERS = 200


@dataclass(frozen=True)
class Scorer:
    identity: ScoredBy
    function: Callable[[Any, Any], Any]

    def tally(self, case: Case, actual: Any) -> Tally:
        try:
            score = self.function(case.expected, actual)
        except Exception as error:
            raise ConfigurationError(
                Message(
                    "The case {id!r} cannot be scored. {kind}: {cause}",
                    id=case.id,
                    kind=type(error).__name__,
                    cause=error,
                )
            ) from error
        if isinstance(score, Real | Decimal):
            score = float(score)
        if isinstance(score, Score) or (isinstance(score, float) and 0 <= score <= 1):
            return tally_of(score)
        given = score if isinstance(score, float) else type(score).__name__
        raise ConfigurationError(
            Message(
                "A scorer returns a Score, or a number from 0 to 1. "
                "For the case {id!r} it gave {given}.",
                id=case.id,
                given=given,
            )
        )

    def unanswered(self, case: Case) -> Tally:
        """A call that failed gave nothing, and missed all that was wanted."""
        return self.tally(case, case.expected).unanswered()

    def require_paths(self, cases: Sequence[Case]) -> None:
        if isinstance(self.function, Fields):
            self.function.require_paths([case.expected for case in cases])

    def as_used_on(self, role: Role, version: Draft) -> ScoredBy:
        own = self.identity["name"] if role.scorer else scorer_of(role, version).identity["name"]
        return (
            self.identity if own == self.identity["name"] else {**self.identity, "instead_of": own}
        )


def score_with(scorer: Scorer, case: Case, actual: Any, *, answered: bool) -> Tally:
    return scorer.tally(case, actual) if answered else scorer.unanswered(case)


def referee_first(old: Version, new: Version) -> tuple[Version, Version]:
    """Two are scored as the active one says, or else the old, so that no draft marks itself."""
    return (new, old) if new.is_active else (old, new)


def scorer_of(role: Role, version: Draft, rival: Draft | None = None) -> Scorer:
    """The role's own, or else the fields as `version` types them and says to score them.

    A `rival` has no say, but for the types of the fields that it alone has.
    """
    own = role.scorer or Fields(ScoringOptions.model_validate(version.settings.get("scoring", {})))
    if not isinstance(own, Fields):
        name = getattr(own, "__name__", type(own).__name__)
        return Scorer(identity(name, [fingerprint(it) for it in _with_helpers(own)]), own)
    schemas = [it for it in (Shape(role.schema).json_schema, version.schema) if it]
    spare = rival.schema if rival and rival.schema != version.schema else None
    options = ", ".join(f"{name}={write_json(it)}" for name, it in own.options.given().items())
    typed = replace(own, place=Place.of(schemas, spare))
    return Scorer(identity(f"fields({options})", [schemas, spare]), typed)


def identity(name: str, made_of: object) -> ScoredBy:
    return {"id": digest([name, made_of, installed("control-layer")])[:12], "name": name}


def _with_helpers(scorer: object) -> list[object]:
    """And the user's functions that it calls: after one is mended, no old score may be reused."""
    found = [scorer]
    for each in found:
        for helper in _named_by(each):
            if len(found) < _MOST_HELPERS and not any(helper is it for it in found):
                found.append(helper)
    return found


def _named_by(value: Any) -> Iterator[object]:
    if not inspect.isfunction(value):
        wrapped = [getattr(value, name, None) for name in ("func", "__func__", "__wrapped__")]
        named = [*wrapped, *vars(value if inspect.isclass(value) else type(value)).values()]
    else:
        names = sorted(_names_in(value.__code__))
        named = [value.__globals__.get(name) for name in names]
        named += [vars(it).get(name) for it in named if inspect.ismodule(it) for name in names]
    yield from (it for it in named if callable(it) and _is_the_users(it))


def _is_the_users(code: object) -> bool:
    name = str(getattr(code, "__module__", None))
    source = getattr(sys.modules.get(name), "__file__", None)
    if name.partition(".")[0] == "control_layer":  # known by the release's number
        return False
    return name == "__main__" or bool(source and not source.startswith(_LIBRARIES))


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(it) for it in code.co_consts if isinstance(it, CodeType))
    return set(code.co_names).union(*inner)
