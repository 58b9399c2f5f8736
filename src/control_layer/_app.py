"""The one place that wires the parts together from the settings."""

import asyncio
from functools import cached_property
from typing import Any

from control_layer._audit.database.calls import Calls
from control_layer._core.errors import NotFoundError
from control_layer._jobs.queue import JobQueue
from control_layer._layer import ControlLayer
from control_layer._models.names import ModelLike
from control_layer._settings import ANY_MODEL, Settings, load_settings
from control_layer._store.database import Database
from control_layer._store.keys import Key, Keys
from control_layer._store.people import author
from control_layer._store.removals import Removals
from control_layer.contracts import ROLES
from control_layer.contracts._served import ServedLedger
from control_layer.evals import Case
from control_layer.evals._evals import Evaluator
from control_layer.evals._golden import GoldenStore
from control_layer.evals._run_store import RunStore
from control_layer.prompts import Registry, Version
from control_layer.prompts._registry import registry_of
from control_layer.prompts._store import PromptStore

DEFAULT_MODEL = "default"


class App:
    """Each part is made on first use, and then kept."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or load_settings()
        self._layers: dict[tuple[str | None, str], ControlLayer[Any]] = {}

    @cached_property
    def database(self) -> Database:
        return Database(self.settings)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.database)

    @cached_property
    def calls(self) -> Calls:
        return Calls(self.settings, self.database)

    @cached_property
    def jobs(self) -> JobQueue:
        return JobQueue(self.database)

    @cached_property
    def removals(self) -> Removals:
        return Removals(self.database)

    @cached_property
    def prompts(self) -> PromptStore:
        return PromptStore(self.settings, self.database, ROLES)

    @cached_property
    def registry(self) -> Registry:
        return registry_of(self.prompts)

    @cached_property
    def golden(self) -> GoldenStore:
        return GoldenStore(self.prompts)

    @cached_property
    def runs(self) -> RunStore:
        return RunStore(self.prompts)

    @cached_property
    def ledger(self) -> ServedLedger:
        return ServedLedger(registry=self.registry)

    @property
    def model_names(self) -> list[str]:
        """All that a request may name. So none can choose an address, a key or a folder."""
        names = dict.fromkeys([DEFAULT_MODEL, *self.settings.models])
        return [name for name in names if name != ANY_MODEL]

    def model_named(self, name: str) -> str:
        """What a layer takes, for one of `model_names`."""
        if name in self.settings.models and name != ANY_MODEL:
            return name
        if name == DEFAULT_MODEL:
            return self.settings.model
        raise NotFoundError(
            f"There is no model {name[:100]!r}. Give one of: {', '.join(self.model_names)}."
        )

    async def layer(self, role: str | None, model: str) -> ControlLayer[Any]:
        """It follows the role's active version. Only its first use reads the database."""
        return self._layers.get((role, model)) or await asyncio.to_thread(
            self.layer_now, role, model
        )

    def check(self) -> None:
        """Raise now for a bad model, role or database, and not at the first request."""
        for name in (DEFAULT_MODEL, *self.settings.models):
            self.layer_now(None, name)
        _ = self.prompts
        self.keys.edition()

    def evaluator(self, model: ModelLike | None = None, **options: Any) -> Evaluator:
        return Evaluator(self.prompts, self.settings, model, **options)

    def case_from_document(self, document_id: str) -> tuple[str | None, Case]:
        """A reviewed document's role, and the case that it makes."""
        return self.ledger.document(document_id).role, self.ledger.golden_case(document_id)

    def revoke_key(self, name: str, *, by: str | None, even_the_last_admin: bool = False) -> Key:
        """Its promotions go with it: they alone would use its authority later."""
        revoked = self.keys.revoke(name, by=by, even_the_last_admin=even_the_last_admin)
        self.jobs.cancel_those_of(revoked.name, "eval_promote", author(by))
        return revoked

    def delete_version(self, version: str, *, by: str | None) -> Version:
        """With a record of who did it, like `remove_case`."""
        deleted = self.registry.delete(version)
        self.removals.record("version", deleted.role, deleted.to_dict(), author(by))
        return deleted

    def remove_case(
        self, role: str, case_id: str, edition: str | None = None, *, by: str | None
    ) -> Case:
        case = self.golden.remove(role, case_id, edition)
        self.removals.record("golden_case", role, case.to_dict(), author(by))
        return case

    def layer_now(self, role: str | None, model: str) -> ControlLayer[Any]:
        """`layer`, for a caller that may block."""
        if layer := self._layers.get((role, model)):
            return layer
        is_for_any = role is None and model == ANY_MODEL  # the gateway gives it each name
        wanted = model if is_for_any else self.model_named(model)
        made: ControlLayer[Any] = ControlLayer(
            wanted,
            prompt=None if role is None else self.prompts.prompt(role),
            _settings=self.settings,
        )
        return self._layers.setdefault((role, model), made)
