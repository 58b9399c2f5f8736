"""The users in the audit. On the server, a user is a key."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa

from control_layer._audit.database.columns import moment_at, stored_name
from control_layer._core.costs import DOLLAR
from control_layer._store.tables.audit import audit_users


@dataclass(frozen=True, slots=True)
class Use:
    """A user's, since their first call. It expires with their last."""

    last_call: datetime
    cost: Decimal | None
    other_costs: dict[str, Decimal]


def read_uses(connection: sa.Connection, names: Iterable[str]) -> dict[str, Use]:
    query = sa.select(audit_users).where(audit_users.c.name.in_(list(map(stored_name, names))))
    uses = {}
    for row in connection.execute(query):
        costs = read_costs(row.costs)
        uses[row.name] = Use(moment_at(row.last_ms), costs.pop(DOLLAR, None), costs)
    return uses


def latest_users(connection: sa.Connection, limit: int) -> list[str]:
    query = sa.select(audit_users.c.name).order_by(audit_users.c.last_ms.desc()).limit(limit)
    return sorted(filter(None, connection.scalars(query)), key=str.casefold)


def users_like(connection: sa.Connection, typed: str) -> list[str]:
    """In any letter case."""
    spellings = folded(typed), folded(typed.strip())
    query = sa.select(audit_users.c.name).where(audit_users.c.folded.in_(spellings))
    return sorted(connection.scalars(query))


def spelled(typed: str, known: Collection[str]) -> str:
    """Letter case counts only between names that differ in nothing else."""
    if typed in known:
        return typed
    typed = typed.strip()
    alike = (name for name in known if folded(name) == folded(typed))
    return typed if typed in known else next(alike, typed)


def folded(name: str) -> str:
    return stored_name(name.casefold())


def costs_as_text(costs: Mapping[str, Decimal]) -> str:
    return " ".join(f"{currency} {cost}" for currency, cost in costs.items())


def read_costs(text: str) -> dict[str, Decimal]:
    """Texts that are joined with a space add up, so the database can gather them."""
    costs: dict[str, Decimal] = {}
    words = iter(text.split())
    for currency, cost in zip(words, words, strict=True):
        costs[currency] = Decimal(cost) + costs.get(currency, 0)
    return costs
