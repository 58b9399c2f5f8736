"""What a request's `model` may name: an alias, a role, or under the alias "*" anything else."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from control_layer._app import DEFAULT_MODEL, App
from control_layer._core.call.pipeline import Pipeline
from control_layer._core.call.question import ModelRoute
from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._core.failures import Fault
from control_layer._core.model import Model
from control_layer._core.results import ControlPacket
from control_layer._models.http.model import HttpModel
from control_layer._models.names import embeddings_for
from control_layer._server.gateway.embeddings import embedding_pipeline
from control_layer._server.gateway.request import invalid
from control_layer._server.http.errors import ApiError
from control_layer._settings import ANY_MODEL
from control_layer._store.state import Post, breaker_for

ROLE_PREFIX = "prompt:"

_MODEL_NAME = re.compile(r"[\w.:/@+~=\[\]-]{1,256}")
_NAMES_REMEMBERED = 1024


class Models:
    """All names under "*" share its layer and its metrics. Each has a breaker of its own."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._known = frozenset(app.model_names)
        self._embedding: Callable[[str], Pipeline] = cache(self._make_embedding)
        self._route_to = lru_cache(_NAMES_REMEMBERED)(self._renamed)

    async def chat(self, name: str) -> Pipeline:
        if name.startswith(ROLE_PREFIX):
            try:
                layer = await self._app.layer(name.removeprefix(ROLE_PREFIX), DEFAULT_MODEL)
            except NotFoundError as error:
                raise unknown(str(error)) from None
            return layer.pipeline
        alias = self._alias(name)
        return self._named((await self._app.layer(None, alias)).pipeline, alias, name)

    def embeddings(self, name: str) -> Pipeline:
        alias = self._alias(name)
        return self._named(self._embedding(alias), alias, name)

    def is_unknown_upstream(self, name: str, packet: ControlPacket[Any]) -> bool:
        """Where the caller chose the name, the upstream's 404 is no fault of the server's."""
        verdict = packet.validation
        is_callers = name not in self._known and not name.startswith(ROLE_PREFIX)
        return is_callers and verdict.cause is Fault.REJECTED and verdict.message[:8] == "HTTP 404"

    def listed(self) -> list[dict[str, Any]]:
        roles = [
            ROLE_PREFIX + each["role"]
            for each in self._app.prompts.overview()
            if each["active_version_id"]
        ]
        return [
            {"id": name, "object": "model", "created": 0, "owned_by": "control-layer"}
            for name in [*self._app.model_names, *roles]
        ]

    def _alias(self, name: str) -> str:
        if name in self._known:
            return name
        if ANY_MODEL in self._app.settings.models and _MODEL_NAME.fullmatch(name):
            return ANY_MODEL
        known = ", ".join(self._app.model_names)
        raise unknown(f"There is no model {name[:100]!r}. Give one of: {known}.")

    def _make_embedding(self, alias: str) -> Pipeline:
        app = self._app
        try:
            wanted = alias if alias in app.settings.models else app.settings.model
            model = embeddings_for(wanted, app.settings.models)
        except ConfigurationError as error:
            raise invalid("model", f"gives no embeddings. {error}") from None
        chat = app.layer_now(None, alias).pipeline
        return embedding_pipeline(chat, self._route(chat.first, model, model.name))

    def _named(self, pipeline: Pipeline, alias: str, name: str) -> Pipeline:
        if alias != ANY_MODEL or ANY_MODEL not in pipeline.first.model.name:
            return pipeline
        return replace(pipeline, first=self._route_to(pipeline.first, name))

    def _renamed(self, route: ModelRoute, name: str) -> ModelRoute:
        model = route.model
        assert isinstance(model, HttpModel), "the settings allow * in no other model's name"
        return self._route(route, model.renamed(model.name.replace(ANY_MODEL, name)), model.name)

    def _route(self, like: ModelRoute, model: Model, listed_as: str) -> ModelRoute:
        """One model may be down, or give no embeddings, while the others at its server are well."""
        settings = self._app.settings
        breaker = breaker_for(model, settings.config, settings, Post(like.name), listed_as)
        return replace(like, model=model, breaker=breaker)


def is_all_anthropic(pipeline: Pipeline) -> bool:
    """Its fallbacks too, since they are sent the same parameters."""
    return all(
        isinstance(route, ModelRoute) and route.model.provider == "anthropic"
        for route in pipeline.routes
    )


def unknown(message: str) -> ApiError:
    said = f"{message} /v1/models lists all, with roles as prompt:ROLE."
    return ApiError(404, "model_not_found", said, param="model")
