"""How the time and memory of a call grow with its input and with its reply."""

import os
import statistics
import time
import tracemalloc

from environments import variables

SENTENCES = (
    "Исполнитель предоставляет Заказчику две стойки и канал связи по цене 85 000 рублей в месяц. ",
    "The provider shall give the customer two racks and a cross-connect for 850 pounds a month. ",
)


def growth(url, home):
    os.environ |= variables(home)
    from control_layer import ControlLayer, ControlLayerConfig, OpenAIModel, grounded

    def caller(model, text, schema, checks=()):
        config = ControlLayerConfig(total_tokens=1_000_000)
        layer = ControlLayer(
            OpenAIModel(model, base_url=url), schema=schema, checks=checks, config=config
        )
        return lambda: layer.run(text).unwrap()

    def prose(kilobytes):
        both = "".join(SENTENCES)
        return both * (kilobytes * 1000 // len(both.encode()))

    items = {"type": "array", "items": {"type": "object", "required": ["name", "count"]}}
    kinds = {
        "input": lambda size: caller("order", prose(size), {"type": "object"}, [grounded()]),
        "reply": lambda size: caller(f"list-{size}", "Стойки", items),
    }
    print("| | 10 KB | 100 KB | Times the time | Times the memory |\n|---|---|---|---|---|")
    for kind, make in kinds.items():
        calls = make(10), make(100)
        rounds = [[cpu_ms(call) for call in calls] for _ in range(40)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        memory = peak_bytes(calls[1]) / peak_bytes(calls[0])
        print(f"| {kind} | {small:.1f} ms | {large:.1f} ms | {large / small:.1f} | {memory:.1f} |")


def cpu_ms(call):
    start = time.process_time()
    call()
    return (time.process_time() - start) * 1000


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
