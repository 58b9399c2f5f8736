"""The golden sets that are stored in the database, one for each role."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from control_layer._core.errors import ConflictError, NotFoundError
from control_layer._core.reply.values import same_value
from control_layer._documents.text_files import InputFileError, read_file
from control_layer._language.messages import Message, joined
from control_layer._logs import log
from control_layer._store.columns import now
from control_layer._store.people import author
from control_layer._store.tables.evals import golden_cases, golden_seeds
from control_layer.evals._case import Case, case_of, edition_of, require_room, with_unique_ids
from control_layer.evals._case_files import CaseFile, parse_cases
from control_layer.evals._case_validation import (
    in_few_words,
    require_suitable,
    unmatchable,
    validate_cases,
)
from control_layer.prompts import Registry, Version
from control_layer.prompts._registry import store_of
from control_layer.prompts._role import BuiltInRole
from control_layer.prompts._rows import require_page
from control_layer.prompts._store import PromptStore


class CaseChangedError(ConflictError):
    """Someone has saved the case since it was read. `stored` is theirs."""

    def __init__(self, stored: Case) -> None:
        super().__init__(
            Message(
                "Someone has changed the case {id!r} since you opened it. Nothing was changed.",
                id=stored.id,
            )
        )
        self.stored = stored


@contextmanager
def if_the_id_is_taken(advice: str) -> Iterator[None]:
    """Add what to do about it here."""
    try:
        yield
    except CaseChangedError:
        raise
    except ConflictError as error:
        raise ConflictError(joined([error, advice], " ")) from None


class GoldenStore:
    def __init__(self, prompts: PromptStore) -> None:
        self._prompts, self._database = prompts, prompts.database

    def cases(self, role: str, *, limit: int | None = None, offset: int = 0) -> list[Case]:
        """In the order in which they were added."""
        require_page(limit, offset)
        self._seed(role)
        query = sa.select(golden_cases.c.content).where(golden_cases.c.role == role)
        with self._database.read() as connection:
            stored = connection.scalars(
                query.order_by(golden_cases.c.number).limit(limit).offset(offset)
            )
            return [case_of(content) for content in stored]

    def get(self, role: str, case_id: str) -> Case:
        """To edit it, `add` a changed copy with `replace`."""
        self._seed(role)
        with self._database.read() as connection:
            return _find(connection, role, case_id)

    def sizes(self) -> dict[str, int]:
        for role in self._prompts.roles:
            self._seed(role)
        query = sa.select(golden_cases.c.role, sa.func.count()).group_by(golden_cases.c.role)
        with self._database.read() as connection:
            return dict(sorted((role, count) for role, count in connection.execute(query)))

    def add(
        self,
        role: str,
        cases: Iterable[Case],
        *,
        editions: Mapping[str, str] = {},
        replace: bool = False,
        by: str | None = None,
    ) -> list[Case]:
        """Store all or none, and return those that were new or, with `replace`, changed.

        A case whose id is in `editions` replaces that edition of it, and no other.
        """
        unique = with_unique_ids(cases)
        # One case that does not suit would stop every run of the role.
        for active in active_versions(self._prompts, role):
            validate_cases(unique, active, self._prompts.runnable_role(role))
        self._seed(role)
        replaceable = {case.id for case in unique if replace or case.id in editions}
        with self._database.write(f"golden/{role}") as connection:
            for case_id, edition in editions.items():
                _find(connection, role, case_id, edition)
            return _save(connection, role, unique, replaceable, by=author(by))

    def remove(self, role: str, case_id: str, edition: str | None = None) -> Case:
        """Runs that saw the case keep their copy of it."""
        self._seed(role)
        with self._database.write(f"golden/{role}") as connection:
            case = _find(connection, role, case_id, edition)
            connection.execute(golden_cases.delete().where(_is(role, case_id)))
        return case

    def read(
        self,
        role: str,
        path: str | Path,
        versions: Sequence[Version] = (),
        *,
        encoding: str | None = None,
    ) -> list[Case]:
        """The cases in a JSONL or CSV file, or a folder of contract chains. Nothing is stored.

        `versions` say what a CSV's columns are. Left out, the active one does.
        """
        found = read_cases(self._prompts, role, Path(path), versions, encoding)
        for warning in found.warnings:
            log.warning("ignored_in_cases", file=str(path), reason=warning)
        return found.cases

    def _seed(self, role: str) -> None:
        if not isinstance(defined := self._prompts.role(role), BuiltInRole):
            return
        seeded = sa.select(sa.exists().where(golden_seeds.c.role == role))
        with self._database.read() as connection:
            if connection.scalar(seeded):
                return
        if starters := list(defined.read_cases(None)):
            with self._database.write(f"golden/{role}") as connection:
                if not connection.scalar(seeded):
                    connection.execute(golden_seeds.insert().values(role=role))
                    stored = _stored(connection, role)
                    absent = [case for case in starters if case.id not in stored]
                    _save(connection, role, absent, replaceable=(), by="control-layer")


class GoldenSets(GoldenStore):
    """What `Evals.golden` is."""

    def __init__(self, registry: Registry) -> None:
        super().__init__(store_of(registry))


def active_versions(prompts: PromptStore, role: str) -> list[Version]:
    """One or none. Refuses an unknown role: cases under a misspelt name would guard nothing."""
    if active := prompts.active(role):
        return [active]
    known = {*prompts.roles, *(each["role"] for each in prompts.overview())}
    if role not in known:
        if meant := get_close_matches(role[:100], known, n=1):
            raise NotFoundError(
                Message(
                    "There is no role {role!r}. Is it meant to be {meant!r}? "
                    "If not, make its first prompt version.",
                    role=role,
                    meant=meant[0],
                )
            )
        raise NotFoundError(
            Message("There is no role {role!r}. Make its first prompt version.", role=role)
        )
    return []


def read_cases(
    prompts: PromptStore, role: str, path: Path, versions: Sequence[Version], encoding: str | None
) -> CaseFile:
    versions = versions or active_versions(prompts, role)
    if not path.is_dir():
        return parse_cases(read_file(path, encoding), str(path), versions, path.parent)
    defined = prompts.runnable_role(role)
    cases = list(defined.read_cases(path)) if isinstance(defined, BuiltInRole) else []
    if not cases:
        raise InputFileError(
            f"The folder {path} has no cases for {role!r}. Give a JSONL or CSV file."
        )
    return CaseFile(with_unique_ids(cases))


def label_warnings(prompts: PromptStore, role: str, cases: Sequence[Case]) -> list[str]:
    """What to tell a person who adds these. It raises for those that `add` would refuse."""
    for active in active_versions(prompts, role):
        defined = prompts.runnable_role(role)
        require_suitable(cases, active, defined)
        return in_few_words(unmatchable(cases, active, defined))
    return []


def _stored(connection: sa.Connection, role: str) -> dict[str, Any]:
    query = sa.select(golden_cases.c.content).where(golden_cases.c.role == role)
    return {content["id"]: content for content in connection.scalars(query)}


def _save(
    connection: sa.Connection, role: str, cases: list[Case], replaceable: Container[str], *, by: str
) -> list[Case]:
    stored, stamp = _stored(connection, role), {"saved_at": now(), "saved_by": by}
    new = [case for case in cases if case.id not in stored]
    changed = [c for c in cases if c.id in stored and not same_value(c.to_dict(), stored[c.id])]
    require_room(len(stored) + len(new))
    if taken := [case.id for case in changed if case.id not in replaceable]:
        raise ConflictError(Message("The set already has another case {id!r}.", id=taken[0]))
    for case in changed:
        update = golden_cases.update().where(_is(role, case.id))
        connection.execute(update.values(content=case.to_dict(), **stamp))
    if new:
        rows = [{"role": role, "case_id": c.id, "content": c.to_dict(), **stamp} for c in new]
        connection.execute(golden_cases.insert(), rows)
    return [*changed, *new]


def _find(connection: sa.Connection, role: str, case_id: str, edition: str | None = None) -> Case:
    found = connection.scalar(sa.select(golden_cases.c.content).where(_is(role, case_id)))
    if found is None:
        raise NotFoundError(
            Message("The golden set of {role!r} has no case {id!r}.", role=role, id=case_id)
        )
    case = case_of(found)
    if edition not in (None, edition_of(case)):
        raise CaseChangedError(case)
    return case


def _is(role: str, case_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(golden_cases.c.role == role, golden_cases.c.case_id == case_id)
