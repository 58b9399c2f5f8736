"""Settings from the environment and `control-layer.toml`; the environment wins."""

import os
import re
import tomllib
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from control_layer._core.config import ControlLayerConfig, ModelSettings
from control_layer._core.costs import Price
from control_layer._core.errors import ConfigurationError, faults_of
from control_layer._settings.audit import AuditSettings
from control_layer._settings.semantic import SemanticSettings
from control_layer._settings.server import ServerSettings

SETTINGS_FILE = Path("control-layer.toml")
ANY_MODEL = "*"
"""The alias for any other name that the gateway is given. In its `model`, that name."""
_VARIABLES = {"LOG_FORMAT": "log_format"} | {
    f"CONTROL_LAYER_{name.upper()}": name
    for name in ("model", "home", "database_url", "database_schema", "redis_url", "roles")
}


class Alias(BaseModel):
    """A `[models.NAME]` table."""

    model_config = ConfigDict(extra="forbid")

    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the variable that holds the key, so that the file can go into git."""
    fallbacks: list[str] = []
    settings: ModelSettings = ModelSettings()
    price: Price | None = None


_VatRates = dict[str, dict[date, Decimal]]
_RUSSIAN_VAT = {
    "RUB": {
        date(2004, 1, 1): Decimal(18),
        date(2019, 1, 1): Decimal(20),
        date(2026, 1, 1): Decimal(22),
    }
}


class ContractSettings(BaseModel):
    """The `[contracts]` table."""

    model_config = ConfigDict(extra="forbid")

    min_confidence: float = Field(default=0.8, ge=0, le=1)
    review_all: bool = False
    second_model: str | None = None
    vat_rates: dict[str, dict[date, Annotated[Decimal, Field(ge=0, le=100)]]] = _RUSSIAN_VAT
    """For a currency, the general VAT rate from each day on. These add to the Russian ones."""

    @field_validator("vat_rates")
    @classmethod
    def _over_the_known(cls, given: _VatRates) -> _VatRates:
        given = {code.upper(): rates for code, rates in given.items()}
        return given | {"RUB": _RUSSIAN_VAT["RUB"] | given.get("RUB", {})}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = "local"
    home: Path = Path(".control-layer")
    database_url: str | None = Field(default=None, repr=False)
    database_schema: str | None = None
    redis_url: str | None = Field(default=None, repr=False)
    roles: list[str] = []
    """Roles that code defines, each as `module:name`."""
    log_format: str = "readable"
    config: ControlLayerConfig = ControlLayerConfig()
    models: dict[str, Alias] = {}
    contracts: ContractSettings = ContractSettings()
    audit: AuditSettings = AuditSettings()
    semantic: SemanticSettings = SemanticSettings()
    server: ServerSettings = ServerSettings()

    @field_validator("models")
    @classmethod
    def _any_model_is_a_servers(cls, models: dict[str, Alias]) -> dict[str, Alias]:
        for name, alias in models.items():
            if ANY_MODEL in alias.model and (name != ANY_MODEL or alias.model.startswith("local")):
                raise ValueError('only [models."*"] may have * in its model, and not under local')
            if any(ANY_MODEL in fallback for fallback in alias.fallbacks):
                raise ValueError("a fallback names one model, with no *")
        return models

    @property
    def audit_path(self) -> Path:
        return Path(self.config.audit_log_path or self.home / "audit.jsonl").expanduser()


def _from_the_environment() -> dict[str, Any]:
    found: dict[str, Any] = {
        name: value for variable, name in _VARIABLES.items() if (value := os.environ.get(variable))
    }
    if "roles" in found:
        # Separated by commas, or as a JSON list.
        found["roles"] = re.findall(r"[^\s,\[\]\"]+", found["roles"])
    return found


def load_settings() -> Settings:
    try:
        text = SETTINGS_FILE.read_text("utf-8-sig") if SETTINGS_FILE.exists() else ""
        return Settings(**tomllib.loads(text) | _from_the_environment())
    except ValidationError as error:
        raise ConfigurationError(
            f"Bad setting in {SETTINGS_FILE} or the environment. {faults_of(error)}."
        ) from None
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"Cannot read {SETTINGS_FILE} as TOML in UTF-8: {error}") from None
