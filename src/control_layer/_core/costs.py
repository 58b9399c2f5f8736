"""Costs. Dollars have a field of their own, and no two currencies are ever added."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Protocol

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, WithJsonSchema

DOLLAR = "USD"

OtherCosts = Annotated[
    dict[str, Annotated[Decimal, WithJsonSchema({"type": "number"})]],
    Field(exclude_if=lambda costs: not costs),
]
_Rate = Annotated[Decimal, Field(ge=0, lt=10**12, decimal_places=12)]


class Price(BaseModel):
    """For a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: _Rate
    output: _Rate
    currency: Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]

    def of(self, input_tokens: int, output_tokens: int) -> Decimal:
        return (self.input * input_tokens + self.output * output_tokens) / 1_000_000


class Spender(Protocol):
    @property
    def cost(self) -> Decimal | None: ...

    @property
    def other_costs(self) -> Mapping[str, Decimal]: ...


def by_currency(spender: Spender) -> dict[str, Decimal]:
    """Dollars first."""
    dollars = {} if spender.cost is None else {DOLLAR: spender.cost}
    return dollars | dict(sorted(spender.other_costs.items()))


def added(ours: Mapping[str, Decimal], theirs: Mapping[str, Decimal]) -> dict[str, Decimal]:
    return {**ours, **{currency: cost + ours.get(currency, 0) for currency, cost in theirs.items()}}
