"""Where things go in a plot. `plots.html` draws it; positions are percentages, so it stretches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from control_layer._language.formats import day, localized

_TICKS = 4


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]

    @classmethod
    def around(cls, *values: float) -> "Axis":
        """Round numbers that span the values and zero."""
        low, high = min(0, *values), max(0, *values)
        rough = (high - low or 1) / _TICKS
        power = 10 ** math.floor(math.log10(rough))
        # Not in steps of two and a half, which a count cannot take.
        multiples = (1, 2, 5, 10) if power == 1 else (1, 2, 2.5, 5, 10)
        step = next(power * m for m in multiples if power * m >= rough)
        first = math.floor(round(low / step, 9))
        last = max(math.ceil(round(high / step, 9)), first + 1)
        return cls(first * step, last * step, [n * step for n in range(first, last + 1)])

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 3)


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[datetime, float | None]]
    """In order of time. None leaves a gap."""
    shape: Literal["line", "steps"] = "line"


class TimePlot:
    def __init__(
        self,
        series: Sequence[Series],
        *,
        show: Callable[[float], str] = lambda value: localized(f"{value:,.10g}"),
        dates: Callable[[datetime], str] = lambda moment: day(moment.date()),
        marks: Sequence[tuple[datetime, str]] = (),
        reach: float = 0,
    ) -> None:
        """It needs a point. `marks` are upright lines, and the axis goes to `reach` at least."""
        points = [point for one in series for point in one.points]
        self.series, self.show, self.dates = series, show, dates
        self.y = Axis.around(reach, *(value for _, value in points if value is not None))
        self._start, self._end = min(t for t, _ in points), max(t for t, _ in points)
        self.marks = [(self.x(t), name) for t, name in marks if self._start <= t <= self._end]

    def x(self, moment: datetime) -> float:
        span = self._end - self._start
        return round(100 * ((moment - self._start) / span), 3) if span else 50

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        moments = (self._start + (self._end - self._start) * n / 3 for n in range(4))
        ticks: dict[str, float] = {}
        for moment in moments:
            ticks.setdefault(self.dates(moment), self.x(moment))
        return [(x, label) for label, x in ticks.items()]

    def path(self, series: Series) -> str:
        moves, joined = [], False
        for moment, value in series.points:
            if value is not None:
                x, y = self.x(moment), 100 - self.y.at(value)
                onward = f"H{x}V{y:.3f}" if series.shape == "steps" else f"L{x} {y:.3f}"
                moves.append(onward if joined else f"M{x} {y:.3f}")
            joined = value is not None
        return "".join(moves)
