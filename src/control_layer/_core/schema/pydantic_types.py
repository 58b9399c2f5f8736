"""JSON data as the caller's pydantic type, without the coercions that would falsify it."""

import math
from collections.abc import Iterator, Set
from decimal import Decimal
from itertools import islice
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from control_layer._core.checks.crashes import crash_of
from control_layer._core.errors import ConfigurationError
from control_layer._core.results import Problem
from control_layer._core.schema.coercions import Coercions
from control_layer._core.schema.fields import Tables, core_nodes
from control_layer._core.values import leaves
from control_layer._language.messages import Message

_MAX_PROBLEMS = 100
_OUT_OF_RANGE = Problem(Message("a number is out of range"))


def adapt(schema: Any) -> tuple[TypeAdapter[Any], dict[str, Any]]:
    wanted = "a pydantic type, a JSON Schema dict, a ResponseSchema or None"
    if isinstance(schema, str):
        raise ConfigurationError(f"A schema is {wanted}, not a string.")
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(schema)
        described = adapter.json_schema()
    except PydanticUserError as error:
        raise ConfigurationError(f"A schema is {wanted}: {str(error).splitlines()[0]}") from None
    if any(node["type"] == "generator" for node in core_nodes(adapter.core_schema)):
        raise ConfigurationError(
            "pydantic checks the items of an Iterable or a Generator only as they are read, "
            "so a wrong one would pass. Write list[…] in the schema; stream() gives them early."
        )
    return adapter, described


class Converter:
    def __init__(self, adapter: TypeAdapter[Any], formats: Set[str]) -> None:
        self._adapter = adapter
        self._coercions = Coercions(Tables(adapter), formats)

    def convert(self, data: Any, deps: Any) -> tuple[Any, list[Problem]]:
        # A float field would take such a number as infinity.
        if any(type(leaf) is Decimal and math.isinf(leaf) for _, leaf in leaves(data)):
            return None, [_OUT_OF_RANGE]
        try:
            # pydantic would read a number through a float. A Decimal is quoted, and stays exact.
            value = self._adapter.validate_json(to_json(data), context=deps)
        except OverflowError:
            return None, [_OUT_OF_RANGE]
        except ValidationError as error:
            return None, list(_type_problems(error))
        except Exception as error:  # the type's own validator broke on this reply
            return None, [Problem(f"a validator {crash_of(error) or error}")]
        return value, list(islice(self._coercions.problems(data, value), _MAX_PROBLEMS))


def _type_problems(error: ValidationError) -> Iterator[Problem]:
    wording: dict[str, str] = {
        "missing": Message("is required but missing"),
        "extra_forbidden": Message("is not an allowed field"),
    }
    for detail in error.errors(include_url=False, include_input=False):
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Exception) and (crash := crash_of(cause)):
            yield Problem(f"a validator {crash}", detail["loc"])
        else:
            yield Problem(wording.get(detail["type"], detail["msg"]), detail["loc"])
