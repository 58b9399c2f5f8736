"""The libraries side by side: CPU for a call, time to start, size, and conduct under faults."""

import contextlib
import json
import statistics
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

from environments import megabytes_of, python_of, variables, version_of
from scripted_server import FAULTS, HAVE_NO_ANSWER, ORDER

LIBRARIES = ["control-layer", "instructor", "pydantic-ai", "litellm"]
PATIENCE_SECONDS = 15


@contextlib.contextmanager
def contender(name, url, home, *task):
    python = python_of("control-layer" if name == "bare aiohttp" else name)
    command = [python, Path(__file__).with_name("contender.py"), name, url, *task]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes, text=True, env=variables(home), cwd=home) as process:
        try:
            yield process
        finally:
            process.kill()


def result_of(process):
    lines = (line for line in process.stdout if line.startswith("RESULT"))
    return json.loads(next(lines, "RESULT null").removeprefix("RESULT"))


def calls(url, home):
    names = ["bare aiohttp", *LIBRARIES]
    print("| CPU for a validated call | sync | async | times bare | share of instructor's |")
    print("|---|---|---|---|---|")
    with contextlib.ExitStack() as stack:
        running = {
            (name, form): stack.enter_context(contender(name, url, home, form))
            for name in names
            for form in ("sync", "async")
        }
        rounds = {key: [] for key in running}
        for _ in range(10):
            for key, process in running.items():
                print(300 if key[0] in names[:2] else 60, file=process.stdin, flush=True)
                rounds[key].append(result_of(process))
    ms = {key: statistics.median(each[1:]) for key, each in rounds.items()}
    for name in names:
        ratios = [
            " / ".join(f"{ms[name, form] / ms[peer, form]:.2f}" for form in ("sync", "async"))
            for peer in ("bare aiohttp", "instructor")
        ]
        print(
            f"| {name} | {ms[name, 'sync']:.2f} ms | {ms[name, 'async']:.2f} ms "
            f"| {' | '.join(ratios)} |"
        )


def start(url, home):
    def first_reply(name):
        with contender(name, url, home, "once") as process:
            assert result_of(process) == 2

    def help_page(_):
        command = [python_of("control-layer").with_name("control-layer"), "--help"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    work = dict.fromkeys(LIBRARIES, first_reply) | {"control-layer --help": help_page}
    rounds = {name: [] for name in work}
    for _ in range(8):
        for name, do in work.items():
            began = time.perf_counter()
            do(name)
            rounds[name].append(time.perf_counter() - began)
    seconds = {name: statistics.median(each[1:]) for name, each in rounds.items()}
    print("| | Version | Start to first reply | Share of instructor's | Installed |")
    print("|---|---|---|---|---|")
    for name, took in seconds.items():
        version, size = (
            (version_of(name), f"{megabytes_of(name):.0f} MB") if name in LIBRARIES else ("", "")
        )
        print(
            f"| {name} | {version} | {took:.2f} s | {took / seconds['instructor']:.2f} | {size} |"
        )


def faults(url, home):
    print(f"| The upstream gives | {' | '.join(LIBRARIES)} |\n|---|{'---|' * len(LIBRARIES)}")
    for fault in FAULTS:
        cells = [conduct(name, url, home, fault) for name in LIBRARIES]
        print(f"| {fault} | {' | '.join(cells)} |", flush=True)


def conduct(name, url, home, fault):
    model = f"fault-{list(FAULTS).index(fault)}-{name}"
    with contender(name, url, home, "fault", model) as process:
        assert result_of(process) == "started"
        timer = threading.Timer(PATIENCE_SECONDS, process.kill)
        timer.start()
        outcome = result_of(process)
        timer.cancel()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    requests = json.load(direct.open(f"{url}/count/{model}"))
    if outcome is None:
        return f"**still waiting** after {PATIENCE_SECONDS} s, {requests}"
    if isinstance(outcome, str):
        return f"`{outcome}`, {requests}"
    is_right = outcome == json.loads(ORDER) and fault not in HAVE_NO_ANSWER
    return f"{'value' if is_right else '**a guess**'}, {requests}"
