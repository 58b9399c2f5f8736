"""The time of each prompt and eval page, with 10,000 versions of one role against 1,000.

    python benchmarks/pages_prompts.py

Two real servers on SQLite are asked in turn. One version in ten has an eval run and has been
active. It exits with 1 if a page takes more than twice as long.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from page_parts import BODY, SCHEMA, orders
from server_process import Server

from control_layer import ControlLayerConfig
from control_layer.evals import Evals
from control_layer.prompts import Registry

SIZES = (1_000, 10_000)
ROUNDS = 40
LIMIT = 2


def scripted(_):
    return json.dumps({"item": "диски", "count": 12})


def fill(server, size):
    registry, draw = Registry(server.database_url), random.Random(0)
    config = ControlLayerConfig(audit_log_path=str(server.folder / "filling.jsonl"))
    evals = Evals(registry, scripted, config=config)
    evals.golden.add("orders", orders(in_packs=1, plain=0))
    ids, runs = [registry.create("orders", "v0", BODY, schema=SCHEMA).id], []
    for n in range(1, size):
        ids.append(registry.edit(draw.choice(ids[-5:]), f"{BODY}\n{n}", name=f"v{n}").id)
        if n % 10 == 0:
            runs.append(evals.run(ids[-1]).id)
            registry.activate(ids[-1])
    return {
        "roles": "/prompts",
        "lineage": "/prompts/roles/orders",
        "lineage, in the middle": f"/prompts/roles/orders?cursor={ids[size // 2]}",
        "version": f"/prompts/{ids[-1]}",
        "editor": f"/prompts/{ids[-1]}/edit",
        "diff": f"/prompts/diff?v={ids[0]}&v={ids[-1]}",
        "history": "/prompts/roles/orders/history",
        "rollback": "/prompts/roles/orders/rollback",
        "evals": "/evals",
        "runs": "/evals/roles/orders",
        "comparison": f"/evals/compare?old={runs[0]}&new={runs[-1]}",
    }


def main():
    with ExitStack() as stack:
        sides = []
        for size in SIZES:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            model = {"CONTROL_LAYER_MODEL": "openai:unused", "OPENAI_API_KEY": "unused"}
            server = stack.enter_context(Server(folder=folder, env=model))
            sides.append((server.client("admin"), fill(server, size)))
        ratios = []
        for name in sides[0][1]:
            times = [], []
            for _ in range(ROUNDS):
                for spent, (client, paths) in zip(times, sides, strict=True):
                    start = time.perf_counter()
                    client.get(paths[name]).raise_for_status()
                    spent.append(time.perf_counter() - start)
            # The lower quartile, since other work on the machine only ever adds.
            few, many = (statistics.quantiles(spent)[0] for spent in times)
            ratios.append(many / few)
            print(f"{name}: {few * 1000:.1f} ms, then {many * 1000:.1f} ms ({many / few:.2f})")
    return max(ratios) > LIMIT


if __name__ == "__main__":
    sys.exit(main())
