"""The filters of the pages under `/calls`, as a person typed them."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal

from fastapi import Depends, Request

from control_layer._audit.database.kinds import Asked
from control_layer._audit.database.users import spelled
from control_layer._audit.statistics import Selection
from control_layer._language.messages import Message
from control_layer._language.typed import read_day
from control_layer._server.api.calls import FAILURES
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.pages.rendering import url

NAMELESS = "—"
"""In a filter, it stands for the calls that name no model, no version or no user."""
MODES = (*FAILURES, "cancelled")
OUTCOMES = ("ok", "passed", "fallback", "failed", *MODES)

_Period = Literal["", "hour", "day", "week", "month", "year", "dates"]
_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24, "year": 365 * 24}
_YEARS = range(1970, 3000)


@dataclass(frozen=True)
class _Typed:
    """The overview goes by the first five."""

    period: _Period = ""
    first: str = ""
    last: str = ""
    model: str = ""
    version: str = ""
    user: str = ""
    outcome: str = ""
    failure: str = ""
    asked: Asked = "any"


@dataclass(frozen=True)
class _Filter:
    typed: _Typed
    """With its names as the audit spells them."""
    span: tuple[datetime, datetime] | None
    """None if a date is wrong."""
    misread: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def selection(self) -> Selection:
        since, until = self.span or (None, None)
        return Selection(since, until, name_in(self.typed.model), name_in(self.typed.version))

    def link(self, *path: str, **changes: str) -> str:
        """To another page of calls, with the filters that all of them share."""
        kept = ("period", "first", "last", "model", "version")
        return url("calls", *path, **{name: getattr(self.typed, name) for name in kept} | changes)


def name_in(typed: str) -> str | None:
    return "" if typed == NAMELESS else typed or None


def _read(
    request: Request, app: Wiring, key: Editor, typed: Annotated[_Typed, Depends()]
) -> _Filter:
    app.calls.catch_up()
    typed = replace(
        typed,
        period=typed.period or ("dates" if typed.first or typed.last else "day"),
        model=typed.model and app.calls.model_named(typed.model),
        version=typed.version and spelled(typed.version, app.calls.prompt_versions()),
        user=typed.user and app.calls.user_named(typed.user),
        outcome=spelled(typed.outcome, OUTCOMES),
        failure=spelled(typed.failure, OUTCOMES),
    )
    if typed.period == "dates":
        return _between(typed, request.state.zone)
    # It starts on a minute, as the stored totals do.
    end = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(minutes=1)
    return _Filter(typed, (end - timedelta(hours=_HOURS[typed.period]), end))


def _between(typed: _Typed, zone: tzinfo) -> _Filter:
    """With no first day it is from the start, and with no last, to today."""
    days = {"first": date(_YEARS[0], 1, 1), "last": datetime.now(zone).date()}
    misread = {}
    for name, text in ("first", typed.first), ("last", typed.last):
        try:
            days[name] = read_day(text) if text.strip() else days[name]
            if days[name].year not in _YEARS:
                raise ValueError(Message("The year is from 1970 to 2999."))
        except ValueError as error:
            misread[name] = text, str(error)
    if not misread and days["first"] > days["last"]:
        misread["first"] = typed.first, Message("The first day is after the last.")
    if misread:
        return _Filter(typed, None, misread)
    ends = days["first"], days["last"] + timedelta(days=1)
    since, until = (datetime.combine(day, time(), zone).astimezone(UTC) for day in ends)
    return _Filter(typed, (since, until))


Filter = Annotated[_Filter, Depends(_read)]
