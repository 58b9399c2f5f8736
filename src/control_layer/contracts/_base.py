"""What the parts of the `Ledger` share."""

import datetime
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from control_layer._core.errors import ConfigurationError
from control_layer._documents.for_calls import name_and_bytes
from control_layer._language.messages import Message
from control_layer._store.database import Database
from control_layer.contracts._billing.indexation import ask_what_is_due
from control_layer.contracts._intake.flow import Intake, Sent
from control_layer.contracts._ops import Terms
from control_layer.contracts._values import read_day

Day = datetime.date | str | None
File = str | Path | tuple[str, bytes]
"""A path, or a file's name and content."""


class LedgerBase:
    _intake: Intake
    _database: Database

    @contextmanager
    def _up_to_date(self) -> Iterator[sa.Connection]:
        """For a read that counts or lists questions."""
        ask_what_is_due(self._database)
        with self._database.read() as connection:
            yield connection


def day_of(given: Day) -> datetime.date | None:
    if not isinstance(given, str):
        return given.date() if isinstance(given, datetime.datetime) else given
    try:
        return read_day(given)
    except ValueError as error:
        raise ConfigurationError(Message("{error}.", error=error)) from None


def sent_to(
    contract: str, file: File, day: Day, by: str | None, encoding: str | None = None
) -> Sent:
    filename, data = name_and_bytes(file)
    return Sent(contract, data, filename, day_of(day), by, encoding)


def terms_of(currency: str | None, vat_basis: str | None) -> Terms:
    if currency is not None and not re.fullmatch("[A-Za-z]{3}", currency):
        raise ConfigurationError(Message("A currency is a code of three letters, such as RUB."))
    if vat_basis not in (None, "included", "excluded"):
        raise ConfigurationError(Message("The VAT basis is 'included' or 'excluded'."))
    return Terms(currency and currency.upper(), vat_basis)
