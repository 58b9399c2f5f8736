"""A naive call, blind retries and the layer, on one seeded scripted model and the same prompts.

    python benchmarks/scripted_failures.py [--prompts 2000] [--seed 1]

The script's assumptions:
- 55% of first attempts fail, evenly over the kinds in `faulty`.
- Whether attempt n of a prompt fails, and how, is drawn once and is the same for all contenders.
- A retry fails as often as a first attempt. The script does not read corrections, so the layer
  gets no credit for them: what they are worth takes a real model (benchmarks/snips.py).
- The fallback is a cache that knows the right answer to every second prompt.
"""

import argparse
import json
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import jsonschema_rs

from control_layer import ControlLayer, ControlLayerConfig, grounded

FAILURE_RATE = 0.55
ATTEMPTS = 3
ITEMS = ["racks", "cross-connects", "стойки", "каналы связи", "IP-адреса"]
SCHEMA = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["item", "count"],
    "additionalProperties": False,
}


def faulty(order):
    good = json.dumps(order, ensure_ascii=False)
    other = json.dumps(order | {"count": order["count"] + 1}, ensure_ascii=False)
    return {
        "fenced": f"```json\n{good}\n```",
        "prose around it": f"Here is the order: {good} Anything else?",
        "a draft in reasoning": f"<think>Perhaps {other}</think>{good}",
        "missing key": json.dumps({"item": order["item"]}),
        "wrong type": json.dumps(order | {"count": "several"}),
        "cut off": good[:-2],
        "two answers": f"{good} or {other}",
        "invented item": json.dumps(order | {"item": "servers"}),
        "wrong count": other,
        "provider error": ConnectionError("503"),
    }


class Script:
    def __init__(self, orders, seed):
        self.orders, self.seed, self.asked = orders, seed, Counter()

    def __call__(self, prompt):
        number = order_number(prompt)
        self.asked[number] += 1
        draw = random.Random(f"{self.seed}/{number}/{self.asked[number]}")
        if draw.random() >= FAILURE_RATE:
            return json.dumps(self.orders[number])
        reply = draw.choice(list(faulty(self.orders[number]).values()))
        if isinstance(reply, Exception):
            raise reply
        return reply


def order_number(prompt):
    return int(re.search(r"Order (\d+)", prompt)[1])


def by_hand(model, attempts, accepts):
    def ask(prompt):
        for _ in range(attempts):
            try:
                value = json.loads(model(prompt))
            except (ValueError, ConnectionError):
                continue
            if accepts(value):
                return value, False
        return None, False

    return ask


def through_layer(model, folder):
    # With no pauses between calls, runs of scripted errors would trip the breaker by chance.
    config = ControlLayerConfig(
        max_attempts=ATTEMPTS,
        base_delay_ms=0,
        jitter_ms=0,
        cb_failure_threshold=10**6,
        audit_log_path=Path(folder, "audit.jsonl"),
    )
    layer = ControlLayer(model, schema=SCHEMA, checks=[grounded()], config=config)
    cache = dict(list(enumerate(model.orders))[::2])
    layer.register_fallback("cache", lambda text: cache.get(order_number(text)))

    def ask(prompt):
        packet = layer.run(prompt)
        return packet.value, packet.strategy_used == "fallback"

    return ask


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--prompts", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draw = random.Random(options.seed)
    orders = [
        {"item": draw.choice(ITEMS), "count": draw.randint(10, 99)} for _ in range(options.prompts)
    ]
    fits = jsonschema_rs.validator_for(SCHEMA).is_valid
    columns = ["Right, from the model", "From the fallback", "Wrong, passed as right", "Failed"]
    print("| |", " | ".join(columns), "| Requests a prompt |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        contenders = {
            "One call, `json.loads`": lambda model: by_hand(model, 1, lambda value: True),
            "Blind retries until the schema fits": lambda model: by_hand(model, ATTEMPTS, fits),
            "The layer": lambda model: through_layer(model, folder),
        }
        for name, contender in contenders.items():
            model, counts = Script(orders, options.seed), [0, 0, 0, 0]
            ask = contender(model)
            for number, order in enumerate(orders):
                value, fell_back = ask(f"Order {number}: {order['item']}, {order['count']}")
                counts[3 if value is None else 2 if value != order else int(fell_back)] += 1
            shares = " | ".join(f"{count / len(orders):.1%}" for count in counts)
            print(f"| {name} | {shares} | {model.asked.total() / len(orders):.2f} |")


if __name__ == "__main__":
    main()
