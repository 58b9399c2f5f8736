"""CPU time of one `log()`, beside the standard library's one-process rotating handler.

python benchmarks/audit_log.py
"""

import json
import logging
import os
import tempfile
import time
from logging.handlers import RotatingFileHandler

from control_layer import AuditLogger, ControlLayer

LINES = 5000


def main():
    layer = ControlLayer(lambda prompt: "fine")
    [record] = layer.audit.call(layer.run("Hello").audit_id)
    peer = logging.Logger("peer")
    peer.addHandler(RotatingFileHandler("peer.jsonl", maxBytes=10**8, backupCount=1))
    writers = {
        "AuditLogger": AuditLogger("audit.jsonl").log,
        "RotatingFileHandler": lambda record: peer.info(json.dumps(record)),
    }
    times = {name: [] for name in writers}
    for _ in range(5):
        for name, write in writers.items():
            started = time.process_time()
            for _ in range(LINES):
                write(record)
            times[name].append((time.process_time() - started) / LINES * 1e6)
    for name, taken in times.items():
        print(f"{name:20}{min(taken):6.1f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
