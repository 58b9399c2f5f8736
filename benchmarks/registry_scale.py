"""Listing a page and finding the active version, with 10,000 versions against 1,000.

    python benchmarks/registry_scale.py [POSTGRES_URL]

On PostgreSQL it makes two schemas named registry_scale_*, and leaves them for you to drop.
"""

import statistics
import sys
import tempfile
import time
import uuid

from control_layer.prompts import Registry

SIZES = (1_000, 10_000)
BODY = "Извлеки заказ из письма. " * 80


def operations(registry, size):
    ids = [registry.create("orders", f"v{n}", BODY).id for n in range(size)]
    return {
        "first page of 50": lambda: registry.list("orders", limit=50),
        "a page in the middle": lambda: registry.list("orders", limit=50, before=ids[size // 2]),
        "the active version": lambda: registry.active("orders"),
    }


def compare(name, open_registry):
    small, large = (operations(open_registry(size), size) for size in SIZES)
    for operation in small:
        times = [], []
        for _ in range(200):
            for spent, contender in zip(times, (small, large), strict=True):
                start = time.perf_counter()
                contender[operation]()
                spent.append(time.perf_counter() - start)
        few, many = map(statistics.median, times)
        print(f"{name}, {operation}: {few * 1000:.2f} ms, then {many / few:.2f} times that")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compare("SQLite", lambda size: Registry(f"sqlite:///{folder}/{size}.db"))
    for url in sys.argv[1:]:
        compare(
            "PostgreSQL",
            lambda _, url=url: Registry(url, database_schema=f"registry_scale_{uuid.uuid4().hex}"),
        )
