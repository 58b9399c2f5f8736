"""The figures of a selection by model, by prompt version and by user. Each adds up to the total."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

import sqlalchemy as sa

from control_layer._audit.database.columns import named_as
from control_layer._audit.database.figures import (
    CallStats,
    minutes_of,
    stats_of,
    totals_within,
    within,
)
from control_layer._audit.database.kinds import Kind, Narrowing
from control_layer._audit.database.totals import Totals
from control_layer._audit.database.users import read_costs
from control_layer._audit.statistics import Counts, Selection
from control_layer._core.costs import added, by_currency
from control_layer._store.tables.audit import audit_kind_totals, audit_kinds, audit_user_totals


@dataclass(frozen=True, slots=True)
class Share:
    calls: int = 0
    tokens: int = 0
    costs: Mapping[str, Decimal] = field(default_factory=dict)
    """By currency."""

    @classmethod
    def of(cls, counts: Counts) -> "Share":
        tokens = counts.input_tokens + counts.output_tokens
        return cls(sum(counts.outcomes.values()), tokens, by_currency(counts))

    def __sub__(self, other: "Share") -> "Share":
        costs = added(self.costs, {currency: -cost for currency, cost in other.costs.items()})
        left = {currency: cost for currency, cost in costs.items() if cost}
        return Share(self.calls - other.calls, self.tokens - other.tokens, left)

    def __bool__(self) -> bool:
        return bool(self.calls or self.tokens or self.costs)


@dataclass(frozen=True, slots=True)
class Shares:
    named: dict[str, Share]
    """Those with the most tokens. '' stands for no name."""
    rest: Share
    has_more: bool
    """If not, any `rest` is of calls that have expired, and whose users are forgotten."""

    @classmethod
    def largest(cls, shares: Mapping[str, Share], total: Share, limit: int) -> "Shares":
        ranked = sorted(shares.items(), key=lambda it: (-it[1].tokens, -it[1].calls, it[0]))
        for _, share in ranked[:limit]:
            total -= share
        return cls(dict(ranked[:limit]), total, len(ranked) > limit)


@dataclass(frozen=True, slots=True)
class Breakdown:
    selection: Selection
    figures: CallStats
    total: Share
    models: Shares
    versions: Shares
    users: Shares
    kinds: Mapping[Kind, int]

    def count(self, narrowing: Narrowing, model: str | None = None) -> int:
        """As many as `Calls.recent` lists."""
        selection = self.selection if model is None else replace(self.selection, model=model)
        return sum(self.kinds[kind] for kind in narrowing.among(self.kinds, selection))


def read_breakdown(connection: sa.Connection, selection: Selection, limit: int) -> Breakdown:
    # Or calls that are stored meanwhile would be in one table's sum, and not in another's.
    snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    connection.exec_driver_sql("BEGIN" if connection.dialect.name == "sqlite" else snapshot)
    first, end = minutes_of(connection, selection)
    pairs: defaultdict[tuple[str, str], Totals] = defaultdict(Totals)
    for row, totals in totals_within(connection, selection, [(first, end)]):
        pairs[row.model, row.prompt_version].merge(totals)
    whole = Totals()
    models: defaultdict[str, Counts] = defaultdict(Counts)
    versions: defaultdict[str, Counts] = defaultdict(Counts)
    for (model, version), totals in pairs.items():
        whole.merge(totals)
        models[model].merge(totals.counts)
        versions[version].merge(totals.counts)
    total = Share.of(whole.counts)

    def largest(counts: Mapping[str, Counts]) -> Shares:
        return Shares.largest({name: Share.of(it) for name, it in counts.items()}, total, limit)

    users = Shares.largest(_users(connection, selection, first, end, limit + 1), total, limit)
    kinds = _kinds(connection, first, end)
    return Breakdown(
        selection, stats_of(whole), total, largest(models), largest(versions), users, kinds
    )


def _users(
    connection: sa.Connection, selection: Selection, first: int, end: int, limit: int
) -> dict[str, Share]:
    table = audit_user_totals.c
    columns = sa.select(table.user_name, table.calls, table.tokens, table.costs)
    rows = within(columns.where(*named_as(audit_user_totals, selection)), table, first, end)
    calls, tokens = sa.func.sum(rows.calls), sa.func.sum(rows.tokens)
    query = sa.select(rows.user_name, calls, tokens, sa.func.aggregate_strings(rows.costs, " "))
    query = query.group_by(rows.user_name).order_by(tokens.desc(), calls.desc(), rows.user_name)
    return {
        name: Share(int(calls), int(tokens), read_costs(costs))
        for name, calls, tokens, costs in connection.execute(query.limit(limit))
    }


def _kinds(connection: sa.Connection, first: int, end: int) -> dict[Kind, int]:
    table = audit_kind_totals.c
    rows = within(sa.select(table.kind, table.calls), table, first, end)
    sums = sa.select(rows.kind, sa.func.sum(rows.calls).label("calls")).group_by(rows.kind)
    counted = sums.subquery()
    query = sa.select(audit_kinds, counted.c.calls).where(audit_kinds.c.number == counted.c.kind)
    return {Kind.from_row(row): int(row.calls) for row in connection.execute(query)}
