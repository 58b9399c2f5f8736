"""The guard's detector of reworded injections."""

from control_layer._settings import Settings, load_settings
from control_layer.semantic._interface import Embedder
from control_layer.semantic._names import embedder_for
from control_layer.semantic._passages import passages


class SemanticDetector:
    """Finds attempts to override or extract the instructions. A filter, not a guarantee.

    `embedder` is a name or a function from texts to vectors; the default is in `[semantic]`.
    Everything slow happens here, where no call's deadline is running.
    """

    def __init__(
        self, embedder: str | Embedder | None = None, *, _settings: Settings | None = None
    ) -> None:
        settings = _settings or load_settings()
        embedder = embedder_for(embedder, settings)

        from control_layer.semantic._classifier import Classifier
        from control_layer.semantic._local import LocalEmbedder

        if isinstance(embedder, LocalEmbedder):
            embedder = embedder.with_inner_layer
        self._classifier = Classifier(embedder, settings.home.expanduser() / "semantic")

    def __call__(self, text: str) -> str | None:
        return "semantic.injection" if self._classifier.finds_attack(passages(text)) else None
