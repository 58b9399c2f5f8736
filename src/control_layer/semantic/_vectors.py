"""Taking vectors from an embedder."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from control_layer.semantic._interface import Embedder, EmbeddingError

Vectors: TypeAlias = NDArray[np.float32]


def unit_vectors(embedder: Embedder, texts: list[str]) -> Vectors:
    """Checked, because a NaN compares as below every threshold and would pass unseen."""
    answer = embedder(texts)
    try:
        vectors = np.asarray(answer, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim == 2 and len(vectors) == len(texts):
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if np.isfinite(lengths).all() and lengths.all():
            units: Vectors = vectors / lengths
            return units
    raise EmbeddingError(
        "The embedder must give one vector for each text: of one size, finite and not zero."
    )
