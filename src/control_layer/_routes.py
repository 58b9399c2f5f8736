"""Who may answer a call: a model with its breaker and tokenizer, then the fallbacks in order."""

from collections.abc import Sequence

from control_layer._core.call.question import FunctionRoute, ModelRoute, Route
from control_layer._core.config import ControlLayerConfig
from control_layer._core.errors import ConfigurationError
from control_layer._core.model import Model
from control_layer._models.function import FunctionModel
from control_layer._models.local.model import LocalModel
from control_layer._models.names import ModelLike, model_for
from control_layer._models.tokens import Vocabulary, vocabulary_named
from control_layer._settings import Settings, load_settings
from control_layer._store.state import Post, breaker_for


def model_route(
    post: Post, model: Model, config: ControlLayerConfig, settings: Settings
) -> ModelRoute:
    breaker = breaker_for(model, config, settings, post)
    # The embedded model's own tokenizer comes with its download, so it is looked up late.
    late = isinstance(model, LocalModel) and model.settings.tokenizer is None
    vocabulary = Vocabulary(model.tokenizer) if late else vocabulary_named(model.tokenizer())
    return ModelRoute(post.route, model, breaker, vocabulary)


class FallbackRouter:
    """Named fallbacks, in the order in which they are tried."""

    def __init__(
        self,
        config: ControlLayerConfig | None = None,
        *,
        _settings: Settings | None = None,
        _first: Post | None = None,
    ) -> None:
        self._config = config or ControlLayerConfig()
        self._settings = _settings or load_settings()
        self._first = _first
        self.routes: Sequence[Route] = ()

    def register(self, name: str, fallback: ModelLike) -> None:
        """Add a function of the user's input, or another model by its name or as an object."""
        if name in self.names():
            raise ConfigurationError(f"There is already a fallback named {name!r}.")
        route: Route
        if callable(fallback):
            route = FunctionRoute(name, FunctionModel(fallback, name=name))
        else:
            model = model_for(fallback, self._settings.models)
            post = Post(name, self._first.role, self._first.route) if self._first else Post(name)
            route = model_route(post, model, self._config, self._settings)
        # A new tuple, so that calls in flight keep the order that they started with.
        self.routes = (*self.routes, route)

    def names(self) -> list[str]:
        return [route.name for route in self.routes]
