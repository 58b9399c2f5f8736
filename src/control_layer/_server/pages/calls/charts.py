"""The plots of the calls, each with the activations marked."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import partial
from itertools import accumulate

from markupsafe import Markup

from control_layer._audit.database.figures import CallStatsPoint
from control_layer._core.costs import by_currency
from control_layer._core.failures import failure_words
from control_layer._language.formats import day
from control_layer._language.messages import Message, ngettext
from control_layer._server.pages.formats import amount, duration, percent
from control_layer._server.pages.plots import Series, TimePlot
from control_layer._server.pages.zone import day_and_time
from control_layer.prompts._labels import Switch

_COLOURS = 4
_LEAST_COUNT = 4
"""So that an axis of counts has whole steps."""
_DAY_MINUTES = 1440
_INTERVALS = {1: Message("by minute"), 60: Message("by hour"), _DAY_MINUTES: Message("by day")}


@dataclass(frozen=True)
class Plots:
    interval: str
    calls: TimePlot
    pass_rate: TimePlot
    failures: TimePlot | None
    """Stacked: each series includes those before it."""
    latency: TimePlot
    costs: list[TimePlot]
    """One for each currency."""


def of(points: Sequence[CallStatsPoint], activations: Sequence[Switch], zone: tzinfo) -> Plots:
    minutes = points[0].minutes

    def dated(moment: datetime) -> str:
        local = moment.astimezone(zone)
        if minutes >= _DAY_MINUTES:
            return day(local.date())
        return f"{local:%H:%M}" if minutes == 1 else day_and_time(local)

    def mark(it: Switch) -> tuple[datetime, str]:
        time = day_and_time(it.at.astimezone(zone))
        # A point stands at the start of its interval, so what happens in the last is marked on it.
        moment = min(it.at, points[-1].start)
        return moment, Message(
            "{version} activated, {time}",
            version=Markup('<span translate="no">{}</span>').format(it.label),
            time=time,
        )

    end = points[-1].start + timedelta(minutes=minutes)
    plot = partial(TimePlot, dates=dated, marks=[mark(it) for it in activations if it.at < end])

    def line(name: str, value: Callable[[CallStatsPoint], float | None]) -> Series:
        return Series(name, [(point.start, value(point)) for point in points])

    def failed(name: str, modes: Sequence[str]) -> Series:
        return line(name, lambda p: sum(p.failure_distribution.get(mode, 0) for mode in modes))

    def cost_in(currency: str) -> TimePlot:
        def cost(point: CallStatsPoint) -> float | None:
            costs = by_currency(point)
            return None if point.calls and not costs else float(costs.get(currency, 0))

        return plot([line(Message("Cost"), cost)], show=partial(amount, currency=currency))

    rates = [
        line(Message("With fallbacks"), lambda p: p.pass_rate if p.calls else None),
        line(
            Message("Without fallbacks"),
            lambda p: p.pass_rate_without_fallbacks if p.calls else None,
        ),
    ]
    latencies = [
        line(Message("Median"), lambda p: p.latency_ms.p50),
        line(Message("90th percentile"), lambda p: p.latency_ms.p90),
        line(Message("99th percentile"), lambda p: p.latency_ms.p99),
    ]
    commonest = _commonest(points)
    failures = list(map(failed, commonest, accumulate(commonest.values())))
    currencies = dict.fromkeys(currency for point in points for currency in by_currency(point))
    days = ngettext("by {count} day", "by {count} days", minutes // _DAY_MINUTES)
    return Plots(
        _INTERVALS.get(minutes, days),
        calls=plot([line(Message("Calls"), lambda p: p.calls)], reach=_LEAST_COUNT),
        pass_rate=plot(rates, show=_share, reach=1),
        failures=plot(failures, reach=_LEAST_COUNT) if failures else None,
        latency=plot(latencies, show=duration),
        costs=list(map(cost_in, currencies)),
    )


def _share(share: float) -> str:
    return percent(share, 1 if round(share * 1000) % 10 else 0)


def _commonest(points: Sequence[CallStatsPoint]) -> dict[str, list[str]]:
    """The modes of each line. Those past the colours share the last."""
    counts: Counter[str] = Counter()
    for point in points:
        counts.update(point.failure_distribution)
    modes = [mode for mode, _ in counts.most_common()]
    apart = len(modes) if len(modes) <= _COLOURS else _COLOURS - 1
    lines = {failure_words(mode): [mode] for mode in modes[:apart]}
    return lines | {Message("All others"): modes[apart:]} if modes[apart:] else lines
