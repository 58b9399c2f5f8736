"""Settings from the environment and `control-layer.toml`; the environment wins."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from control_layer._core.config import ControlLayerConfig, ModelSettings
from control_layer._core.errors import ConfigurationError
from control_layer._settings.audit import AuditSettings
from control_layer._settings.semantic import SemanticSettings
from control_layer._settings.server import ServerSettings

SETTINGS_FILE = Path("control-layer.toml")


class Alias(BaseModel):
    """A `[models.NAME]` table."""

    model_config = ConfigDict(extra="forbid")

    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the variable that holds the key, so that the file can go into git."""
    fallbacks: list[str] = []
    settings: ModelSettings = ModelSettings()


class ContractSettings(BaseModel):
    """The `[contracts]` table."""

    model_config = ConfigDict(extra="forbid")

    min_confidence: float = Field(default=0.8, ge=0, le=1)
    review_all: bool = False


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CONTROL_LAYER_", env_ignore_empty=True, extra="forbid", populate_by_name=True
    )

    model: str = "local"
    home: Path = Path(".control-layer")
    database_url: str | None = Field(default=None, repr=False)
    database_schema: str | None = None
    redis_url: str | None = Field(default=None, repr=False)
    roles: list[str] = []
    """Roles that code defines, each as `module:name`."""
    log_format: str = Field("readable", validation_alias="LOG_FORMAT")
    config: ControlLayerConfig = ControlLayerConfig()
    models: dict[str, Alias] = {}
    contracts: ContractSettings = ContractSettings()
    audit: AuditSettings = AuditSettings()
    semantic: SemanticSettings = SemanticSettings()
    server: ServerSettings = ServerSettings()

    @property
    def audit_path(self) -> Path:
        return Path(self.config.audit_log_path or self.home / "audit.jsonl").expanduser()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings() -> Settings:
    try:
        text = SETTINGS_FILE.read_text("utf-8-sig") if SETTINGS_FILE.exists() else ""
        return Settings(**tomllib.loads(text))
    except ValidationError as error:
        # The values are left out: one of them may be a key in the wrong place.
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ConfigurationError(
            f"Bad setting in {SETTINGS_FILE} or the environment. {'; '.join(faults)}."
        ) from None
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"Cannot read {SETTINGS_FILE} as TOML in UTF-8: {error}") from None
