"""Runs the real `control-layer` command in a process of its own."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import warm_start

COMMAND = [sys.executable, "-m", "control_layer"]


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """Standard output, which must be exactly one JSON document."""
        return json.loads(self.stdout)


def start(arguments, env, cwd, stdin, stdout, stderr):
    arguments = list(map(str, arguments))
    options = {"env": env, "cwd": cwd, "stdin": stdin, "stdout": stdout, "stderr": stderr}
    if warm_start.suits(env):
        return warm_start.WarmProcess(arguments, **options)
    return subprocess.Popen([*COMMAND, *arguments], start_new_session=True, **options)


def kill(process):
    """With its children, and with no warning."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def control_layer(*arguments, stdin="", env=None, timeout=120):
    """`stdin` is text or bytes, and `env` adds to the environment. A traceback fails the test."""
    reading, writing = os.pipe()
    with (
        TemporaryFile() as given,
        os.fdopen(reading, "rb") as out,
        TemporaryFile() as err,
        ThreadPoolExecutor(1) as thread,
    ):
        os.pwrite(given.fileno(), stdin.encode() if isinstance(stdin, str) else stdin, 0)
        with os.fdopen(writing, "wb") as pipe:
            process = start(arguments, os.environ | (env or {}), Path.cwd(), given, pipe, err)
        printed = thread.submit(out.read)
        try:
            status = process.wait(timeout)
        finally:
            kill(process)
        err.seek(0)
        finished = Finished(status, printed.result().decode(), err.read().decode())
    assert "Traceback" not in finished.stderr, finished.stderr
    assert "Error: Unexpected" not in finished.stderr, finished.stderr
    return finished
