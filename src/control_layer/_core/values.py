"""Walking and comparing JSON values."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from pydantic_core import to_jsonable_python

from control_layer._core.errors import ConfigurationError
from control_layer._core.reply import write_json
from control_layer._core.reply.values import MAX_DEPTH

Path: TypeAlias = tuple[str | int, ...]

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
"""What is no text to PostgreSQL or to UTF-8."""
LOCAL_NUMBER = re.compile(
    r"-?(?![1-9]\d{0,2},\d{3}\b)(?:[1-9]\d{0,2}(?:[ \xa0\u202f]\d{3})+(?:,\d+)?|\d+,\d+)\b"
)
"""Such as 0,7 and 1 200. Not 1,200, in which an English writer means thousands."""

_SAME_MEANING = str.maketrans(
    {"ё": "е"}
    | dict.fromkeys("'«»„“”‟‘’‚‹›`", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff")
)


def fold(text: str) -> str:
    """Drop differences that carry no meaning: case, spacing, ё, the style of quotes and dashes."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_SAME_MEANING).split())


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def without(value: Any, paths: set[Path], here: Path = ()) -> Any:
    """A copy that lacks the object fields at `paths`."""
    if isinstance(value, dict):
        return {
            k: without(v, paths, (*here, k)) for k, v in value.items() if (*here, k) not in paths
        }
    if isinstance(value, list):
        return [without(item, paths, (*here, index)) for index, item in enumerate(value)]
    return value


def plain(value: Any) -> Any:
    """JSON data for any value that pydantic can write. A bare `Decimal` stays an exact number."""
    if value is None or isinstance(value, Decimal) or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return to_jsonable_python(value, by_alias=True)


def as_text(value: Any) -> str:
    """Text as it is; anything else as a model would write it."""
    data = plain(value)
    return data if isinstance(data, str) else write_json(data)


def pretty(value: Any) -> str:
    """Text as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else write_json(value, indent=2)


def variables_as_text(variables: Mapping[str, Any]) -> dict[str, str]:
    """None is no value."""
    texts = {}
    for name, value in variables.items():
        try:
            if value is not None:
                texts[name] = as_text(value)
        except (ValueError, RuntimeError):
            raise ConfigurationError(
                f"The variable {name!r} cannot be written as JSON. Give it as a string, or as "
                f"JSON data with finite numbers, nested at most {MAX_DEPTH} levels deep."
            ) from None
    return texts


def with_point(local_number: str) -> str:
    return "".join(local_number.split()).replace(",", ".")


def load_json(text: str) -> Any:
    """A number that a float cannot hold comes as a `Decimal`."""
    return json.loads(text, parse_float=_exact_number)


def _exact_number(written: str) -> float | Decimal:
    number = float(written)
    return number if Decimal(repr(number)) == Decimal(written) else Decimal(written)
