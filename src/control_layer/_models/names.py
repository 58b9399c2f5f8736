"""From what a caller names to a model object."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from control_layer._core.config import ModelSettings
from control_layer._core.errors import ConfigurationError
from control_layer._core.model import Model
from control_layer._models.function import FunctionModel
from control_layer._models.http.model import HttpModel
from control_layer._models.local.model import LocalModel
from control_layer._models.providers.anthropic import AnthropicModel
from control_layer._models.providers.embeddings import OllamaEmbeddings, OpenAIEmbeddings
from control_layer._models.providers.ollama import OllamaModel
from control_layer._models.providers.openai import OpenAIModel
from control_layer._settings import SETTINGS_FILE, Alias

ModelLike: TypeAlias = str | Model | Callable[[str], Any]

PROVIDERS: dict[str, type[HttpModel]] = {
    kind.provider: kind for kind in (OpenAIModel, AnthropicModel, OllamaModel)
}
_EMBEDDINGS: dict[str, type[HttpModel]] = {"openai": OpenAIEmbeddings, "ollama": OllamaEmbeddings}


def model_for(wanted: ModelLike, aliases: Mapping[str, Alias]) -> Model:
    if isinstance(wanted, Model):
        return wanted
    if callable(wanted):
        return FunctionModel(wanted)
    alias = aliases.get(wanted) or Alias(model=str(wanted))
    model = _model_of(alias)
    model.alias, model.price = wanted if wanted in aliases else None, alias.price
    return model


def _model_of(alias: Alias) -> Model:
    provider, _, name = alias.model.partition(":")
    settings = None if alias.settings == ModelSettings() else alias.settings
    if provider == "local":
        return LocalModel(name, settings=settings) if name else LocalModel(settings=settings)
    if provider in PROVIDERS and name:
        return PROVIDERS[provider](
            name, base_url=alias.base_url, api_key=api_key_of(alias), settings=settings
        )
    forms = ", ".join(f"{provider}:NAME" for provider in PROVIDERS)
    raise ConfigurationError(
        f"Unknown model {alias.model!r}. Write {forms}, local, "
        f"local:HUB_ID_OR_FOLDER, or an alias from {SETTINGS_FILE}."
    )


def embeddings_for(wanted: str, aliases: Mapping[str, Alias]) -> HttpModel:
    alias = aliases.get(wanted) or Alias(model=wanted)
    provider, _, name = alias.model.partition(":")
    if provider not in _EMBEDDINGS:
        raise ConfigurationError("Name an alias of an embedding model: openai:NAME or ollama:NAME.")
    model = _EMBEDDINGS[provider](name, base_url=alias.base_url, api_key=api_key_of(alias))
    model.price = alias.price
    return model


def api_key_of(alias: Alias) -> str | None:
    if alias.api_key_env is None:
        return None
    if key := os.environ.get(alias.api_key_env):
        return key
    # The name is not repeated: people paste the key itself there.
    raise ConfigurationError(f"The variable that api_key_env names for {alias.model} is not set.")
