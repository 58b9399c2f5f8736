"""The stored versions, with the roles that code defines. `Registry` is its public face."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._language.messages import Message
from control_layer._settings import Settings
from control_layer._store.database import Database
from control_layer._store.tables.evals import golden_cases
from control_layer.prompts import _activation, _defaults, _files, _removal, _rows
from control_layer.prompts._activation import Cause, Expected, lock_of
from control_layer.prompts._content import Draft, checked_draft, compile_draft
from control_layer.prompts._role import BuiltInRole, Role, roles_named
from control_layer.prompts._role_prompt import RolePrompt
from control_layer.prompts._version import Version
from control_layer.prompts._watcher import Watcher


class PromptStore:
    def __init__(self, settings: Settings, database: Database, roles: Iterable[Role]) -> None:
        self.settings, self.database = settings, database
        self.roles = {role.name: role for role in (*roles_named(settings.roles), *roles)}
        self._unseeded = {role.name for role in self.roles.values() if role.default}
        self._watcher = Watcher(database)

    def role(self, name: str) -> Role:
        """Its definition in code, or an empty one."""
        return self.roles.get(name) or Role(name)

    def require_role(self, name: str) -> None:
        """A role exists if code defines it, or if it has a version or a golden case."""
        if name in self.roles:
            return
        has_cases = sa.select(sa.exists().where(golden_cases.c.role == name))
        with self.database.read() as connection:
            if not (_rows.page(connection, name, 1, None) or connection.scalar(has_cases)):
                raise NotFoundError(Message("There is no role {role!r}.", role=name[:100]))

    def runnable_role(self, name: str) -> Role:
        """Without its checks, a role that came from code would pass wrong values."""
        if name not in self.roles:
            with self.database.read() as connection:
                if _rows.has_default(connection, name):
                    raise ConfigurationError(
                        Message(
                            "The role {role!r} is defined in code, and this registry lacks its "
                            "checks and scorer. Name it in the setting `roles`, or in "
                            "Registry(roles=…); those of contracts are "
                            "control_layer.contracts.ROLES.",
                            role=name,
                        )
                    )
        return self.role(name)

    @contextmanager
    def reading(self, *roles: str | None) -> Iterator[sa.Connection]:
        """A connection that sees the default prompts of these roles."""
        self._seed(*roles)
        with self.database.read() as connection:
            yield connection

    def get(self, id: str) -> Version:
        reference = id.id if isinstance(id, Version) else str(id)
        with self.reading(reference.partition("/")[0]) as connection:
            return _rows.find(connection, reference)

    def active(self, role: str) -> Version | None:
        with self.reading(role) as connection:
            return _rows.active(connection, role)

    def overview(self) -> list[_rows.RoleOverview]:
        with self.reading(*self._unseeded) as connection:
            return _rows.overview(connection)

    def newer_defaults(self, role: str | None) -> list[Version]:
        """Those that were not activated, since the role's prompt is the user's own."""
        built_in = [name for name, it in self.roles.items() if isinstance(it, BuiltInRole)]
        with self.reading() as connection:
            in_use = [it for it in built_in if role in (None, it) and _rows.active(connection, it)]
        with self.reading(*in_use) as connection:
            return [it for name in in_use if (it := _defaults.newer(connection, name))]

    def second_reading(self, role: str, draft: Draft) -> Version | None:
        """The active version of the other role that `draft` names in `confirm`."""
        if (other := draft.settings.get("confirm", role)) == role:
            return None
        if (found := self.active(other)) is None:
            raise ConfigurationError(
                Message(
                    "confirm names the role {role!r}, which has no active version. Make one first.",
                    role=other,
                )
            )
        return found

    def add(
        self,
        role: str,
        name: str,
        draft: Draft,
        parent_id: str | None,
        notes: str,
        by: str | None,
        also: Callable[[sa.Connection, str], None] = lambda *_: None,
    ) -> Version:
        """One with no parent becomes active, if the role has no active version.

        `also` is given its id, to store more in the same transaction.
        """
        self._seed(role)
        self.second_reading(role, draft)
        version = _rows.new_version(role, name, draft, parent_id=parent_id, notes=notes, by=by)
        with self.database.write(lock_of(role)) as connection:
            if parent_id:
                _rows.find(connection, parent_id)  # it may have been deleted meanwhile
            _rows.insert(connection, version)
            also(connection, version.id)
            return version if parent_id else self._activate_if_first(connection, version, by)

    def add_exported(self, versions: list[Version], by: str | None) -> list[Version]:
        with self.database.write("import") as connection:
            for role in sorted({version.role for version in versions}):
                self.database.lock(connection, lock_of(role))
            added = _files.add_missing(connection, versions)
            for version in versions:
                if version.is_active:
                    self._activate_if_first(connection, version, by)
            return [_rows.find(connection, version.id) for version in added]

    def latest_activation(self, role: str, expect: Expected = None) -> int:
        """For a later `expect`. Read it before whatever else the decision rests on."""
        with self.reading(role) as connection:
            number = _activation.latest_number(connection, role)
            _activation.require_expected(connection, role, expect)
        return expect if isinstance(expect, int) else number

    def activate(self, id: str, expect: Expected, cause: Cause) -> Version:
        wanted = self.get(id)
        compile_draft(wanted)
        readings = filter(None, (wanted, self.second_reading(wanted.role, wanted)))
        with self.database.write(lock_of(wanted.role)) as connection:
            _rows.find(connection, wanted.id)  # it may have been deleted meanwhile
            current = _rows.active(connection, wanted.role)
            _activation.require_expected(connection, wanted.role, expect)
            if current is None or current.id != wanted.id:
                for reading in () if cause.forced else readings:
                    _activation.require_supplied(reading, current, self.role(wanted.role))
                _activation.switch(connection, wanted, cause)
        self._watcher.refresh()
        return replace(wanted, is_active=True)

    def rollback_target(self, role: str) -> Version:
        with self.reading() as connection:
            return _rows.find(connection, _activation.step_before(connection, role).version_id)

    def rollback(self, role: str, expect: Expected, cause: Cause) -> Version:
        with self.database.write(lock_of(role)) as connection:
            _activation.require_expected(connection, role, expect)
            restored = _activation.step_back(connection, role, cause)
            # With no code to ask, a version that was active before is taken to run still.
            if not cause.forced:
                _activation.require_supplied(restored, None, self.role(role))
        self._watcher.refresh()
        return restored

    def remove_role(self, role: str, by: str | None) -> list[Version]:
        self.require_role(role)
        called = _removal.called_versions(self.settings, self.database)
        with self.database.write(lock_of(role)) as connection:
            deleted = _removal.remove_role(
                connection, role, called, in_code=role in self.roles, by=by
            )
        self._watcher.refresh()
        return deleted

    def prompt(self, role: str) -> RolePrompt:
        self._seed(role)
        watcher = self._watcher
        watcher.watch(role)
        return RolePrompt(partial(watcher.current, role), self.runnable_role(role), self.prompt)

    def pinned(self, id: str) -> RolePrompt:
        found = self.get(id)
        return RolePrompt(lambda: found, self.runnable_role(found.role), cache(self.pinned))

    def unsaved(self, role: str, draft: Draft) -> RolePrompt:
        """For a layer that tries unstored content. Its results name the version "draft"."""
        checked = checked_draft(draft.body, draft.schema, draft.examples, draft.settings)
        version = _rows.new_version(role, "draft", checked, parent_id=None, notes="", by=None)
        version = replace(version, id="draft")
        return RolePrompt(lambda: version, self.role(role), self.pinned)

    def _activate_if_first(
        self, connection: sa.Connection, version: Version, by: str | None
    ) -> Version:
        taken = _rows.active(connection, version.role) is not None
        role = self.role(version.role)
        if taken or _activation.unsupplied(version, None, role):
            return version
        _activation.switch(connection, version, Cause(kind="first", by=by))
        return replace(version, is_active=True)

    def _seed(self, *roles: str | None) -> None:
        for role in roles:
            if role in self._unseeded:
                _defaults.seed(self.database, self.roles[role])
                self._unseeded.discard(role)
