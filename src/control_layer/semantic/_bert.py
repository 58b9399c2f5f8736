"""BERT's forward pass in NumPy: PyTorch would add gigabytes, and seconds to every start."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from control_layer.semantic._vectors import Vectors

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, weights: Path, *, layers: int, heads: int, epsilon: float) -> None:
        self._layers, self._heads, self._epsilon = layers, heads, epsilon
        file: Any = safe_open(weights, "numpy")
        # The vocabulary is most of the file, and a text needs few of its rows: it stays mapped.
        self._file = file
        self._words = file.get_slice(_WORDS)
        self._weights: dict[str, Vectors] = {
            name: np.ascontiguousarray(file.get_tensor(name).T, np.float32)
            for name in file.keys()  # noqa: SIM118
            if name != _WORDS
        }

    def encode(self, texts: list[list[int]]) -> list[Vectors]:
        """For each text, its tokens' vectors after each layer, indexed by layer and token.

        Texts are laid end to end, with no padding.
        """
        starts = np.cumsum([len(tokens) for tokens in texts])[:-1]
        positions = np.concatenate([np.arange(len(tokens)) for tokens in texts])
        state = np.array([self._words[token] for tokens in texts for token in tokens], np.float32)
        state += self._weights["embeddings.position_embeddings.weight"].T[positions]
        state += self._weights["embeddings.token_type_embeddings.weight"].T[0]
        state = self._normalise(state, "embeddings")
        states = []
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            queries, keys, values = (
                np.split(self._linear(state, f"{layer}.attention.self.{part}"), starts)
                for part in ("query", "key", "value")
            )
            attended = np.concatenate(list(map(self._attend, queries, keys, values)))
            state += self._linear(attended, f"{layer}.attention.output.dense")
            state = self._normalise(state, f"{layer}.attention.output")
            widened = _gelu(self._linear(state, f"{layer}.intermediate.dense"))
            state += self._linear(widened, f"{layer}.output.dense")
            state = self._normalise(state, f"{layer}.output")
            states.append(state.copy())
        return np.split(np.stack(states), starts, axis=1)

    def _attend(self, queries: Vectors, keys: Vectors, values: Vectors) -> Vectors:
        tokens = len(queries)
        queries, keys, values = (
            part.reshape(tokens, self._heads, -1).swapaxes(0, 1) for part in (queries, keys, values)
        )
        scores = queries @ keys.swapaxes(1, 2) / keys.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Vectors = shares @ values / shares.sum(-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(tokens, -1)

    def _linear(self, state: Vectors, name: str) -> Vectors:
        result = state @ self._weights[f"{name}.weight"]
        result += self._weights[f"{name}.bias"]
        return result

    def _normalise(self, state: Vectors, name: str) -> Vectors:
        state -= state.mean(-1, keepdims=True)
        state /= np.sqrt(np.square(state).mean(-1, keepdims=True) + self._epsilon)
        state *= self._weights[f"{name}.LayerNorm.weight"]
        state += self._weights[f"{name}.LayerNorm.bias"]
        return state


def _gelu(x: Vectors) -> Vectors:
    """The usual approximation by tanh, since NumPy has no erf."""
    result: Vectors = 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x)))
    return result
