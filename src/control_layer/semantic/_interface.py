"""What an embedder is."""

from collections.abc import Callable
from typing import TypeAlias

from control_layer._core.errors import ControlLayerError

Embedder: TypeAlias = Callable[[list[str]], object]
"""Given texts, returns a vector for each, in order: as lists of numbers or as an array."""


class EmbeddingError(ControlLayerError):
    """The embedder could not be loaded or reached, or gave something other than vectors."""
