"""What the package raises. A failed call is a packet; only `unwrap()` turns it into an error."""

from typing import TYPE_CHECKING

from control_layer._language.messages import Message, joined

if TYPE_CHECKING:
    from pydantic import ValidationError


class ControlLayerError(Exception):
    """Base of every error that this package raises on purpose."""


class ConfigurationError(ControlLayerError, ValueError):
    """A mistake in the program or its settings: a bad schema, model name or limit."""


class MissingVariableError(ConfigurationError):
    """The prompt has a placeholder for which the call gave no value."""


class NotFoundError(ControlLayerError, LookupError):
    """Nothing stored goes by that id or name."""


class ConflictError(ControlLayerError):
    """The change is refused because of what is stored now, as when another one came first."""


class StorageError(ControlLayerError):
    """The database cannot be reached or used."""


class QueueFullError(ControlLayerError):
    """Too many jobs are waiting."""


class MissingExtraError(ConfigurationError):
    """A feature was used whose optional dependencies are not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(extra)
        self.extra = extra

    def __str__(self) -> str:
        from importlib.metadata import requires

        # Its packages are named, since on an index our own name could be anybody's.
        marker = f"extra == '{self.extra}'"
        wanted = (line for line in requires("control-layer") or () if line.endswith(marker))
        packages = (line.removesuffix(marker).removesuffix(" and ").strip("; ") for line in wanted)
        quoted = " ".join(f'"{package}"' for package in packages)
        return f"This needs the extra control-layer[{self.extra}]. Add it: pip install {quoted}"


# pydantic's commonest words. A bound follows the last three.
_FAULTS: dict[str, str] = {
    words: words
    for words in (
        Message("Extra inputs are not permitted"),
        Message("Unexpected keyword argument"),
        Message("Input should be a valid number, unable to parse string as a number"),
        Message("Input should be a valid number"),
        Message("Input should be a finite number"),
        Message("Input should be a valid integer, unable to parse string as an integer"),
        Message("Input should be a valid integer, got a number with a fractional part"),
        Message("Input should be a valid integer"),
        Message("Input should be a valid boolean, unable to interpret input"),
        Message("Input should be a valid boolean"),
        Message("Input should be a valid string"),
        Message("Input should be a valid list"),
        Message("Input should be greater than"),
        Message("Input should be greater than or equal to"),
        Message("Input should be less than or equal to"),
    )
}


def faults_of(error: "ValidationError") -> str:
    """As `place: what is wrong`. The values are left out: one may be a key in the wrong place."""
    faults = (
        joined(filter(None, (".".join(map(str, it["loc"])), _fault(it["msg"]))), ": ")
        for it in error.errors(include_input=False)[:10]
    )
    return joined(faults, "; ")


def _fault(said: str) -> str:
    rule, _, bound = said.rpartition(" ")
    if rule in _FAULTS:
        return joined((_FAULTS[rule], bound), " ")
    return _FAULTS.get(said, said.replace("Value error, ", ""))
