"""What searches leave in the database: their replies, and the cases that shaped each fork."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from control_layer._language.messages import Message, in_every_language, restored
from control_layer._store.columns import now
from control_layer._store.database import Database
from control_layer._store.tables.evals import search_calls, searches
from control_layer._store.tables.prompts import prompts
from control_layer.evals._case import Case, question_key
from control_layer.evals._comparison import Searched
from control_layer.evals._reports import Sample, sample_of, to_store
from control_layer.evals._scoring.store import KEYS_A_QUERY
from control_layer.evals._search import FORK_NAME, is_fork
from control_layer.prompts import Version


class SearchStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def samples(self, keys: Sequence[str]) -> dict[str, Sample]:
        found: dict[str, Sample] = {}
        with self._database.read() as connection:
            for at in range(0, len(keys), KEYS_A_QUERY):
                query = search_calls.select().where(
                    search_calls.c.key.in_(keys[at : at + KEYS_A_QUERY])
                )
                found |= {row.key: sample_of(row.content) for row in connection.execute(query)}
        return found

    def keep(self, key: str, sample: Sample) -> None:
        with self._database.write(f"search/{key}") as connection:
            connection.execute(search_calls.delete().filter_by(key=key))
            row = {"key": key, "content": to_store(sample), "taken_at": now()}
            connection.execute(search_calls.insert().values(row))

    @staticmethod
    def record(connection: sa.Connection, fork_id: str, seen: Iterable[Case], notes: str) -> None:
        keys = sorted(set(map(question_key, seen)))
        row = {"version_id": fork_id, "seen": keys, "notes_said": in_every_language(notes)}
        connection.execute(searches.insert().values(row))

    def found_again(self, fork_id: str, seen: Iterable[Case]) -> bool:
        """What this search saw favours the fork too. False if no recorded search made it."""
        with self._database.write(f"search/{fork_id}") as connection:
            before = connection.scalar(sa.select(searches.c.seen).filter_by(version_id=fork_id))
            if before is not None:
                keys = sorted({*before, *map(question_key, seen)})
                connection.execute(
                    searches.update().filter_by(version_id=fork_id).values(seen=keys)
                )
        return before is not None

    def notes(self, fork: Version) -> str:
        """Its notes as a page can say them."""
        with self._database.read() as connection:
            said = connection.scalar(sa.select(searches.c.notes_said).filter_by(version_id=fork.id))
        return restored(said) if said and restored(said) == fork.notes else fork.notes

    def searched(self, old_id: str, new_id: str, cases: Iterable[Case]) -> Searched:
        """A search that both versions descend from favours both alike, so its cases count again."""
        old, new = self._behind(old_id), self._behind(new_id)
        records = [(old | new)[fork] for fork in old.keys() ^ new.keys()]
        seen = {key for record in records for key in record or ()}
        reason = Message("a search that made one of the versions saw it")
        unfair = {case.id: reason for case in cases if seen and question_key(case) in seen}
        return Searched(unfair, is_known=None not in records)

    def _behind(self, version_id: str) -> dict[str, list[str] | None]:
        """What each search saw that made this version or an ancestor. None if it was not kept."""
        link = sa.select(prompts.c.id, prompts.c.parent_id, prompts.c.name)
        # The walk costs as much as the lineage is deep, and most roles were never searched.
        fork = prompts.alias()
        has_forks = sa.exists().where(fork.c.role == prompts.c.role, fork.c.name == FORK_NAME)
        line = link.where(prompts.c.id == version_id, has_forks).cte(recursive=True)
        line = line.union_all(link.where(prompts.c.id == line.c.parent_id))
        query = (
            sa.select(prompts.c.id, prompts.c.name, prompts.c.notes, searches.c.seen)
            .outerjoin(searches)
            .where(prompts.c.id.in_(sa.select(line.c.id).where(line.c.name == FORK_NAME)))
        )
        with self._database.read() as connection:
            return {
                it.id: it.seen for it in connection.execute(query) if is_fork(it.name, it.notes)
            }
