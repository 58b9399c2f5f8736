"""Prometheus metrics.

For HTTP, each worker writes a file in one folder, and any of them adds all up. Those of model
calls, circuits and jobs are read at each scrape from what workers share. So they count evals and
documents too, cost a request nothing, and outlive a restart.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from control_layer._app import App
from control_layer._audit.statistics import Selection
from control_layer._core.errors import StorageError
from control_layer._core.limits.breaker import CircuitState
from control_layer._store.state import circuits

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_LATENCY_WINDOW = timedelta(minutes=5)
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))

_requests = Histogram(
    "control_layer_http_request_seconds",
    "HTTP requests, to the last byte of the response.",
    ["method", "route", "status"],
    buckets=_SECONDS,
    registry=None,
)
_requests_of = cache(_requests.labels)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    _requests_of(method if method in _METHODS else "other", route, status).observe(seconds)


def exposition(app: App) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_Shared(app))
    return generate_latest(registry)


class _Shared(Collector):
    def __init__(self, app: App) -> None:
        self._app = app

    def collect(self) -> Iterator[Metric]:
        try:
            stored = [*self._calls(), self._jobs()]
        except StorageError:
            stored = []
        yield from stored
        yield GaugeMetricFamily("control_layer_database_up", "1 if it answers.", int(bool(stored)))
        is_open = _gauge("circuit_open", "1 unless the model's circuit is closed.", "model")
        shut_out = _gauge("users_shut_out", "Each alone, for failures of their own.", "model")
        for model, circuit in circuits(self._app.settings).items():
            is_open.add_metric([model], int(circuit.state is not CircuitState.CLOSED))
            shut_out.add_metric([model], circuit.users_shut_out)
        yield from (is_open, shut_out)

    def _calls(self) -> list[Metric]:
        calls = _counter("calls", "By the model asked first.", "model", "outcome")
        failures = _counter("failed_steps", "Those that a retry made good too.", "model", "mode")
        tokens = _counter("tokens", "As the provider reported them.", "model", "direction")
        cost = _counter("cost_dollars", "Where the price is known.", "model")
        other = _counter("other_cost", "Where it is not in dollars.", "model", "currency")
        latency = _gauge("call_seconds", "Over the last five minutes.", "model", "quantile")
        log = self._app.calls
        log.catch_up()
        for model in log.models():
            ever = log.summary(Selection(model=model))
            for outcome, count in ever.outcomes.items():
                calls.add_metric([model, outcome], count)
            for mode, count in ever.failure_distribution.items():
                failures.add_metric([model, mode], count)
            tokens.add_metric([model, "input"], ever.input_tokens)
            tokens.add_metric([model, "output"], ever.output_tokens)
            if ever.cost is not None:
                cost.add_metric([model], float(ever.cost))
            for currency, amount in ever.other_costs.items():
                other.add_metric([model, currency], float(amount))
            late = log.summary(Selection(since=datetime.now(UTC) - _LATENCY_WINDOW, model=model))
            took = late.latency_ms
            for share, ms in (("0.5", took.p50), ("0.9", took.p90), ("0.99", took.p99)):
                if ms is not None:
                    latency.add_metric([model, share], ms / 1000)
        return [calls, failures, tokens, cost, other, latency]

    def _jobs(self) -> Metric:
        jobs = _gauge("jobs", "Unfinished evals and documents.", "status")
        for status, count in self._app.jobs.unfinished().items():
            jobs.add_metric([status], count)
        return jobs


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"control_layer_{name}", meaning, labels=labels)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"control_layer_{name}", meaning, labels=labels)
