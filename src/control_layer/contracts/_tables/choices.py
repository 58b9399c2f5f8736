"""What a person says of a table, and what a preview tells them of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from control_layer._core.errors import ConfigurationError
from control_layer._core.records import Record
from control_layer._language.messages import Message
from control_layer.contracts._ops import Row
from control_layer.contracts._reasons import Reason
from control_layer.contracts._records import Explained
from control_layer.contracts._tables.headings import billing_in

DEFAULTS = ("unit", "billing", "quantity")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table whose headings are not enough."""

    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """A column's title for a field, or "" if no column is that field."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """The `unit`, `billing` or `quantity` of the rows that state none."""
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(it, str) for it in (*self.columns.values(), *self.defaults.values())):
            raise ConfigurationError(
                Message("Give each column's title and each default as a string.")
            )
        if unknown := sorted(self.defaults.keys() - {*DEFAULTS}):
            raise ConfigurationError(
                Message(
                    "{unknown!r} takes no default. These do: {known}.",
                    unknown=unknown[0][:40],
                    known=", ".join(DEFAULTS),
                )
            )
        if "billing" in self.defaults and not billing_in(self.defaults["billing"]):
            raise ConfigurationError(
                Message("The default billing is monthly, one_time, quarterly, yearly or usage.")
            )


@dataclass(frozen=True)
class TableColumn(Record):
    title: str
    field: str | None
    """None if it is left out."""
    samples: list[str]


@dataclass(frozen=True, kw_only=True)
class TablePreview(Explained):
    """As much of a table as could be read. Its reasons list what is left out or assumed."""

    reason_codes: list[Reason]
    sheets: list[str]
    sheet: str | None
    columns: list[TableColumn]
    rows: dict[str, list[Row]]
    """By contract. A specification's are under ""."""
    problem: str | None
    """Why an import would be refused."""
