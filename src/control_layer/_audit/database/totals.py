"""The figures of one period as the database keeps them: any two add up, at a fixed cost."""

import json
import math
import struct
import zlib
from bisect import bisect_left
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import accumulate

from control_layer._audit.statistics import Counts

PERIOD_MINUTES = {"day": 1440, "hour": 60, "minute": 1}

# Stored histograms depend on these four. Bucket 0 is zero, and the last lies at four hours.
_BUCKETS = 480
_GROWTH = 1.04
_LOWEST_MS = 0.1
_COUNTERS = struct.Struct(f"<{_BUCKETS}I")


@dataclass(slots=True)
class Totals:
    counts: Counts = field(default_factory=Counts)
    histogram: int = 0
    """Calls by latency, as 32-bit counters side by side, so that one addition merges them all."""

    def add_latency(self, milliseconds: float) -> None:
        steps = round(math.log(max(milliseconds / _LOWEST_MS, 1 / _GROWTH), _GROWTH))
        self.histogram += 1 << 32 * min(steps + 1, _BUCKETS - 1)

    def merge(self, other: "Totals") -> None:
        self.counts.merge(other.counts)
        self.histogram += other.histogram

    def percentiles(self, *shares: int) -> list[float | None]:
        """By nearest rank, to within 2%. None if no call has a latency."""
        if not self.histogram:
            return [None] * len(shares)
        ranks = list(accumulate(_COUNTERS.unpack(self._histogram_bytes())))
        buckets = (bisect_left(ranks, math.ceil(ranks[-1] * share / 100)) for share in shares)
        return [float(f"{_LOWEST_MS * _GROWTH ** (n - 1):.4g}") if n else 0.0 for n in buckets]

    def to_columns(self) -> dict[str, object]:
        counts = self.counts
        cost = None if counts.cost is None else str(counts.cost)
        listed: list[object] = [
            counts.outcomes,
            counts.failures,
            counts.input_tokens,
            counts.output_tokens,
            cost,
        ]
        if counts.other_costs:
            listed.append({code: str(it) for code, it in counts.other_costs.items()})
        return {
            "counts": json.dumps(listed, separators=(",", ":")),
            "latencies": zlib.compress(self._histogram_bytes(), 1),
        }

    @classmethod
    def from_columns(cls, counts: str, latencies: bytes) -> "Totals":
        outcomes, failures, input_tokens, output_tokens, cost, *more = json.loads(counts)
        others = {code: Decimal(it) for code, it in more[0].items()} if more else {}
        return cls(
            Counts(outcomes, failures, input_tokens, output_tokens, cost and Decimal(cost), others),
            int.from_bytes(zlib.decompress(latencies), "little"),
        )

    def _histogram_bytes(self) -> bytes:
        return self.histogram.to_bytes(_COUNTERS.size, "little")
