"""The `Ledger`'s methods for a billing team."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError, NotFoundError
from control_layer._language.messages import Message
from control_layer._store.database import Database
from control_layer.contracts._base import Day, LedgerBase, day_of
from control_layer.contracts._billing.changes import changes_between
from control_layer.contracts._billing.indexation import ask_what_is_due
from control_layer.contracts._billing.records import Changes, Statement
from control_layer.contracts._billing.statement import read_month, statement
from control_layer.contracts._storage import queries
from control_layer.contracts._storage.transaction import ContractTransaction, each_of
from control_layer.contracts._tables.exporting import statement_table
from control_layer.contracts._tables.writing import Format


class BillingMethods(LedgerBase):
    def statement(
        self,
        month: datetime.date | str,
        contract: str | None = None,
        *,
        customer: str | None = None,
    ) -> Statement:
        """What one contract, one customer or all owe for a month, such as "2026-03"."""
        period, rates = read_month(month), self._intake.settings.contracts.vat_rates
        with self._up_to_date() as connection:
            chosen = _chosen(connection, contract, customer)
            return statement(chosen, period, rates, with_empty=contract is not None)

    def export_statement(
        self,
        month: datetime.date | str,
        format: Format,
        contract: str | None = None,
        *,
        customer: str | None = None,
    ) -> bytes:
        """The statement's lines as a `csv` or `xlsx` file."""
        return statement_table(self.statement(month, contract, customer=customer), format)

    def changes(
        self, start: Day, end: Day, contract: str | None = None, *, customer: str | None = None
    ) -> Changes:
        """Why the monthly charge on `end` is not that on `start`, change by change."""
        first, last = day_of(start), day_of(end)
        if first is None or last is None or first > last:
            raise ConfigurationError(Message("Give two days, the earlier one first."))
        with self._up_to_date() as connection:
            found = [
                it
                for tx in _chosen(connection, contract, customer)
                for it in changes_between(tx, first, last)
                if contract is not None or it.changes or it.backdated or it.waiting
            ]
        return Changes(start=first, end=last, contracts=found)


@contextmanager
def each_named(database: Database, names: Sequence[str]) -> Iterator[Iterable[ContractTransaction]]:
    """For a page of contracts, which are read together in a few queries."""
    ask_what_is_due(database)
    with database.read() as connection:
        queries.take_snapshot(connection)
        yield each_of(connection, names)


def _chosen(
    connection: sa.Connection, contract: str | None, customer: str | None
) -> Iterable[ContractTransaction]:
    if contract is not None and customer is not None:
        raise ConfigurationError(Message("Give a contract or a customer, not both."))
    queries.take_snapshot(connection)
    if contract is not None:
        return [ContractTransaction(connection, queries.known_contract(connection, contract))]
    if not (names := queries.names_of(connection, customer)) and customer is not None:
        raise NotFoundError(no_such_customer(customer))
    return each_of(connection, names)


def no_such_customer(customer: str) -> str:
    return Message(
        "No contract has a customer or tax id like {customer!r}.", customer=customer[:100]
    )
