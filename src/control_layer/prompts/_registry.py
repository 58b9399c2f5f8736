"""Prompts as immutable versions, one of them active for each role."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from control_layer._core.schema.keywords import require_known_keywords
from control_layer._settings import load_settings
from control_layer._store.database import Database
from control_layer.prompts import _activation, _files, _rows
from control_layer.prompts._activation import Cause, lock_of
from control_layer.prompts._content import Draft, checked_draft
from control_layer.prompts._diff import diff
from control_layer.prompts._lint import LintReport, lint
from control_layer.prompts._role import Role
from control_layer.prompts._role_prompt import RolePrompt
from control_layer.prompts._store import PromptStore
from control_layer.prompts._version import Activation, Version


class Registry:
    """A `version` is an id, a unique start of one, `ROLE/NAME`, or `ROLE` (the active one)."""

    def __init__(
        self,
        database_url: str | None = None,
        *,
        database_schema: str | None = None,
        roles: Sequence[Role] = (),
    ) -> None:
        settings = load_settings()
        self._store = PromptStore(
            settings, Database(settings, database_url, database_schema), roles
        )

    def create(
        self,
        role: str,
        name: str,
        body: str,
        *,
        schema: object = None,
        examples: Iterable[Any] = (),
        settings: Mapping[str, Any] | None = None,
        notes: str = "",
        by: str | None = None,
    ) -> Version:
        """A version with no parent. A role's first becomes active."""
        require_known_keywords(schema)
        draft = checked_draft(body, schema, examples, settings)
        return self._store.add(role, name, draft, None, notes, by)

    def edit(
        self,
        id: str,
        body: str | None = None,
        *,
        name: str | None = None,
        schema: object = ...,
        examples: Iterable[Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        notes: str = "",
        by: str | None = None,
    ) -> Version:
        """A child that takes from its parent whatever is not given. It is not activated.

        Settings change one by one. None removes a setting, or the schema.
        """
        parent = self.get(id)
        draft = edited_draft(parent, body, schema, examples, settings)
        name = parent.name if name is None else name
        return self._store.add(parent.role, name, draft, parent.id, notes, by)

    def fork(self, id: str, name: str, *, notes: str = "", by: str | None = None) -> Version:
        """A child with the same content under another name."""
        return self.edit(id, name=name, notes=notes, by=by)

    def get(self, id: str) -> Version:
        return self._store.get(id)

    def list(
        self, role: str | None = None, *, limit: int | None = None, before: str | None = None
    ) -> builtins.list[Version]:
        """Newest first. For the next page, give the last version of this one as `before`."""
        _rows.require_page(limit)
        last = None if before is None else self.get(before)
        with self._store.reading(role) as connection:
            return _rows.page(connection, role, limit, last)

    def active(self, role: str) -> Version | None:
        return self._store.active(role)

    def activate(
        self,
        id: str,
        *,
        expect: str | int | None = None,
        force: bool = False,
        note: str = "",
        by: str | None = None,
    ) -> Version:
        """Raises `ConflictError` if `expect` no longer holds.

        It is the version that must be active, or the `number` of the latest activation.
        """
        cause = Cause(kind="manual", by=by, note=note, forced=force)
        return self._store.activate(id, expect, cause)

    def rollback(
        self,
        role: str,
        *,
        expect: str | int | None = None,
        force: bool = False,
        note: str = "",
        by: str | None = None,
    ) -> Version:
        """Go back to the version that was active before; called again, one further."""
        cause = Cause(kind="rollback", by=by, note=note, forced=force)
        return self._store.rollback(role, expect, cause)

    def history(
        self, role: str, *, limit: int | None = None, before: int | None = None
    ) -> builtins.list[Activation]:
        """Newest first. `before` is an activation's number."""
        _rows.require_page(limit)
        with self._store.reading(role) as connection:
            return _activation.history(connection, role, limit, before)

    def lineage(self, id: str) -> builtins.list[Version]:
        """The version, its parent, and so on to the first."""
        line = [self.get(id)]
        with self._store.reading() as connection:
            while (parent_id := line[-1].parent_id) is not None:
                line.append(_rows.find(connection, parent_id))
        return line

    def diff(self, old: str, new: str) -> str:
        """A unified diff of body, schema, examples and settings. Empty if they are the same."""
        return diff(self.get(old), self.get(new))

    def lint(self, id: str) -> LintReport:
        found = self.get(id)
        return lint(found, self._store.role(found.role))

    def delete(self, id: str) -> Version:
        """Remove an experiment that was never active and that nothing but its eval runs names."""
        found = self.get(id)
        with self._store.database.write(lock_of(found.role)) as connection:
            _rows.delete(connection, found)
        return found

    def remove_role(self, role: str, *, by: str | None = None) -> builtins.list[Version]:
        """Remove a role that nothing has used, and return its versions."""
        return self._store.remove_role(role, by)

    def export_to(self, folder: str | Path, role: str | None = None) -> builtins.list[Version]:
        """Write each version as a Markdown file and a JSON file, for git."""
        versions = self.list(role)
        _files.write(Path(folder), versions)
        return versions

    def import_from(self, folder: str | Path, *, by: str | None = None) -> builtins.list[Version]:
        """Add the exported versions that are missing here, all or none, and return them.

        The export's active version is activated only in a role that has none.
        """
        return self._store.add_exported(_files.read(Path(folder)), by)

    def prompt(self, role: str) -> RolePrompt:
        """For a layer that follows the role's active version, with no query for each call."""
        return self._store.prompt(role)

    def pinned(self, id: str) -> RolePrompt:
        """For a layer that stays on one version, active or not."""
        return self._store.pinned(id)


def edited_draft(
    parent: Draft,
    body: str | None,
    schema: object,
    examples: Iterable[Any] | None,
    settings: Mapping[str, Any] | None,
) -> Draft:
    """The arguments are those of `Registry.edit`."""
    schema = parent.schema if schema is ... else schema
    require_known_keywords(schema)
    return checked_draft(
        parent.body if body is None else body,
        schema,
        parent.examples if examples is None else examples,
        {**parent.settings, **(settings or {})},
    )


def store_of(registry: Registry) -> PromptStore:
    return registry._store  # noqa: SLF001


def registry_of(store: PromptStore) -> Registry:
    """For a caller that has read the settings and opened the database already."""
    registry = Registry.__new__(Registry)
    registry._store = store  # noqa: SLF001
    return registry
