"""Whether a difference in F1 is more than chance. The unit is the case, with all its repeats."""

import itertools
import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import getitem
from statistics import NormalDist, fmean, pvariance

from control_layer.evals._scores import Counts, total

LEVEL = 0.05
FEWEST_CASES = 5
"""Four cases can be swapped in 16 ways, so even a clean sweep has a chance of 6%."""

_POWER = 0.8
_EXACT_UP_TO = 13
_DRAWS = 9_999
_TOLERANCE = 1e-12
# Student's t at 95%, by degrees of freedom from 1. Beyond these a series is exact enough.
_SMALL_T = (6.314, 2.920, 2.353, 2.132)

Pair = tuple[Counts, Counts]


@dataclass(frozen=True)
class Evidence:
    difference: float
    interval: tuple[float, float]
    """90%, so that each end answers to a one-sided test at 5%."""
    p_better: float
    p_worse: float
    cases_needed: int | None
    """About how many would settle a difference of this size. None if there is no difference."""

    @property
    def verdict(self) -> str:
        return (
            "better" if self.p_better <= LEVEL else "worse" if self.p_worse <= LEVEL else "unclear"
        )


def weigh(pairs: Sequence[Pair]) -> Evidence:
    old, new = (total(pair[side] for pair in pairs) for side in (0, 1))
    difference = new.f1 - old.f1
    # F1 needs two sums. As one complex number they are added in one step.
    shifts = [_packed(b) - _packed(a) for a, b in pairs if _packed(a) != _packed(b)]
    start, end = _packed(old), _packed(new)
    by_chance = [_f1(end - moved) - _f1(start + moved) for moved in _subset_sums(shifts)]
    p_better = fmean(value >= difference - _TOLERANCE for value in by_chance)
    p_worse = fmean(value <= difference + _TOLERANCE for value in by_chance)

    size = len(pairs)
    error = _standard_error([_f1(end - _packed(b)) - _f1(start - _packed(a)) for a, b in pairs])
    margin = _t_quantile(size - 1) * error if size > 1 else 2.0
    needed = None
    if abs(difference) > _TOLERANCE:
        z = NormalDist().inv_cdf(1 - LEVEL) + NormalDist().inv_cdf(_POWER)
        by_spread = size * (z * error / difference) ** 2
        needed = math.ceil(max(by_spread, FEWEST_CASES * size / len(shifts), size + 1))
    interval = max(difference - margin, -1.0), min(difference + margin, 1.0)
    return Evidence(difference, interval, p_better, p_worse, needed)


def _packed(counts: Counts) -> complex:
    return complex(2 * counts.right, counts.given + counts.wanted)


def _f1(packed: complex) -> float:
    return packed.real / packed.imag if packed.imag > _TOLERANCE else 1.0


def _subset_sums(shifts: Sequence[complex]) -> Iterable[complex]:
    """What swapping the two versions on some of the cases moves: all ways, or a seeded draw."""
    if len(shifts) <= _EXACT_UP_TO:
        return _all_sums(shifts)
    tables = [_all_sums([*shifts[at : at + 8], *[0j] * 8][:8]) for at in range(0, len(shifts), 8)]
    draw = random.Random(0)
    drawn = (sum(map(getitem, tables, draw.randbytes(len(tables))), 0j) for _ in range(_DRAWS))
    # The observed arrangement is one of the ways, and counting it keeps the level.
    return itertools.chain([0j], drawn)


def _all_sums(shifts: Sequence[complex]) -> list[complex]:
    sums = [0j]
    for shift in shifts:
        sums += [earlier + shift for earlier in sums]
    return sums


def _standard_error(without_one: Sequence[float]) -> float:
    """By the jackknife, from the difference with each case left out in turn."""
    size = len(without_one)
    return math.sqrt((size - 1) * pvariance(without_one)) if size > 1 else 0.0


def _t_quantile(freedom: int) -> float:
    if freedom <= len(_SMALL_T):
        return _SMALL_T[freedom - 1]
    z = NormalDist().inv_cdf(1 - LEVEL)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def confidence_report(stated: Sequence[tuple[float, bool]]) -> dict[str, float | None] | None:
    """`auc` is the chance that a right item has more confidence than a wrong one; 0.5 is none."""
    if not stated:
        return None
    right, wrong = (sorted(c for c, correct in stated if correct is side) for side in (True, False))
    below = [(bisect_left(wrong, c) + bisect_right(wrong, c)) / 2 for c in right]
    return {
        "mean_when_right": fmean(right) if right else None,
        "mean_when_wrong": fmean(wrong) if wrong else None,
        "auc": fmean(below) / len(wrong) if right and wrong else None,
    }
