"""`/api/calls`: the audit log of every worker. What was said is shown only to admins."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Response
from pydantic import AfterValidator
from typing_extensions import TypedDict

from control_layer._app import App
from control_layer._audit.database.calls import Calls
from control_layer._audit.database.figures import CallStats, CallStatsPoint, Interval
from control_layer._audit.database.listing import Call
from control_layer._audit.statistics import Selection
from control_layer._audit.steps import with_zone
from control_layer._core.failures import FailureMode
from control_layer._server.api.routing import listed, page_of, router_for
from control_layer._server.http.dependencies import Editor, Wiring
from control_layer._server.http.errors import ApiError
from control_layer._server.http.paging import Paging
from control_layer._server.http.responses import JsonResponse
from control_layer._store.state import Circuit, circuits

router = router_for("/api/calls", "Calls")

_ID_LENGTH = 36


def _in_range(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError("the year is from 1970 to 2999")
    return with_zone(moment)


_Moment = Annotated[datetime, AfterValidator(_in_range)]


@dataclass(frozen=True)
class _Filter:
    since: Annotated[_Moment | None, Query(description="With no zone, UTC.")] = None
    until: _Moment | None = None
    model: str | None = None
    prompt_version: Annotated[str | None, Query(description="An id, or a start of one.")] = None

    def selection(self, app: App) -> Selection:
        if self.since and self.until and self.since >= self.until:
            raise ApiError(400, "invalid_request", "since must come before until.", param="since")
        version = self.prompt_version
        # A whole id may be that of a version which has been deleted since.
        if version and version != "draft" and len(version) != _ID_LENGTH:
            version = app.registry.get(version).id
        model = self.model and app.calls.model_named(self.model)
        return Selection(self.since, self.until, model, version)


Filter = Annotated[_Filter, Depends()]
_OUTCOMES = "passed", "fallback", "cancelled", "failed"
FAILURES = [mode.value for mode in FailureMode if mode is not FailureMode.NONE]
_Outcome: Any = Literal[*_OUTCOMES, *FAILURES]


class CallSeries(TypedDict):
    points: list[CallStatsPoint]


class CallSteps(TypedDict):
    audit_id: str
    steps: list[dict[str, Any]]


@router.get("", response_model=page_of(Call))
def list_calls(
    app: Wiring,
    key: Editor,
    paging: Paging,
    wanted: Filter,
    outcome: Annotated[_Outcome | None, Query(description="`failed` is any with no value.")] = None,
    user: Annotated[str | None, Query(description="A key's name.")] = None,
) -> Response:
    """Newest first."""
    user = user and _calls(app).user_named(user)
    calls = partial(_calls(app).recent, wanted.selection(app), outcome=outcome, user=user)
    return listed(paging.page(calls, "place"))


@router.get("/stats", response_model=CallStats)
def get_call_stats(app: Wiring, key: Editor, wanted: Filter) -> Response:
    return JsonResponse(_calls(app).summary(wanted.selection(app)).to_dict())


@router.get("/series", response_model=CallSeries)
def get_call_series(
    app: Wiring, key: Editor, wanted: Filter, interval: Interval | None = None
) -> Response:
    """The statistics for each minute, hour or day in UTC."""
    points = _calls(app).series(wanted.selection(app), interval)
    return JsonResponse({"points": [point.to_dict() for point in points]})


@router.get("/circuits", response_model=page_of(Circuit))
def list_circuits(app: Wiring, key: Editor, paging: Paging) -> Response:
    """By model. Without Redis, they are those of the worker that answers."""
    return listed(paging.page([*circuits(app.settings).values()]))


@router.get("/{audit_id}", response_model=CallSteps)
def get_call(app: Wiring, key: Editor, audit_id: str) -> Response:
    """Its steps. For an admin they have their `content`, if `audit_content` was on.

    A reply's id, a request's, or the start of an id will do too, if it names one call.
    """
    if len(found := _calls(app).find(audit_id)) > 1:
        raise ApiError(409, "conflict", f"That names several calls: {', '.join(found)}.")
    audit_id, steps = found.popitem() if found else (audit_id, app.calls.records(audit_id))
    shown = steps if key.may("admin") else list(map(without_content, steps))
    return JsonResponse({"audit_id": audit_id, "steps": shown})


def without_content(step: dict[str, Any]) -> dict[str, Any]:
    """Where content was kept, the message may quote it too."""
    if "content" not in step and "reason" not in step:
        return step
    kept = {name: value for name, value in step.items() if name != "content"}
    return kept | {"message": step.get("reason", "")}


def _calls(app: App) -> Calls:
    """So that a call which this machine has just answered is there."""
    app.calls.catch_up()
    return app.calls
