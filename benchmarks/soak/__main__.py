"""Seeded calls through two workers, against a faulty upstream, while parts are killed.

Needs Linux, PostgreSQL, Redis and the dev dependencies. Exits with 1 unless every verdict holds.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[2] / it) for it in ("tests/support", "tests")]

from rounds import Soak
from stack import running_stack
from verdicts import VERDICTS

parser = argparse.ArgumentParser("python benchmarks/soak", description=__doc__)
parser.add_argument("--calls", type=int, default=100_000, help="at least; the kills may need more")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

began = time.monotonic()
with running_stack(options.seed) as stack:
    seen = asyncio.run(Soak(stack, options.calls, options.seed).run())

print(
    f"Seed {options.seed}, {time.monotonic() - began:.0f} s\n\n| Verdict | | Seen |\n|---|---|---|"
)
faults = []
for name, verdict in VERDICTS.items():
    summary, found = verdict(seen)
    print(f"| {name} | {'FAILS' if found else 'holds'} | {summary} |")
    faults += [f"{name}: {fault}" for fault in found[:5]]
if faults:
    with tempfile.NamedTemporaryFile("w", prefix="soak-", suffix=".log", delete=False) as log:
        log.write(seen.log)
    sys.exit("\n".join([*faults, f"The server's log is in {log.name}"]))
