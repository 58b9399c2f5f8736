"""HTTP metrics. Each worker writes a file in one folder, and any of them adds all up."""

from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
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


def exposition(shared: Collector) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(shared)
    return generate_latest(registry)
