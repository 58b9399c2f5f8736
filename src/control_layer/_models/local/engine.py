"""One worker process for each embedded model, shared by every layer, loop and thread.

The native engine lives in a process of its own because it logs to standard output, does not
survive a fork, can crash, and cannot be interrupted while it reads a prompt.
"""

import asyncio
import atexit
import contextlib
import json
import mmap
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

from control_layer._core.exchange import ModelError
from control_layer._core.failures import Fault
from control_layer._logs import log
from control_layer._models.local import worker as local_worker
from control_layer._models.local.worker import Answer, Job

# About the cost of loading a model again, which is the price of killing its worker.
_SECONDS_TO_STOP = 3
_LOG_TAIL_BYTES = 500
# The engine grows with every call of a long prompt, until the kernel kills it or its neighbours.
_MOST_GROWTH_BYTES = 4 * 2**30


def announce_download(source: str) -> None:
    log.warning("downloading_model", model=source, effect="this first start is slow")


@dataclass(frozen=True, slots=True)
class _Call:
    line: bytes
    on_text: Callable[[str], object]
    answer: Future[Answer] = field(default_factory=Future)
    caller_left: Future[None] = field(default_factory=Future)


class _Worker:
    """A running `local_worker.py`."""

    def __init__(self, source: str) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # Unbuffered, so that a forked child has no lock to wait for and no bytes to flush.
        self._process = subprocess.Popen(
            [sys.executable, "-P", local_worker.__file__, source],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"RUST_LOG": "error", "NO_COLOR": "1"},
            start_new_session=True,  # Ctrl-C is for the caller to handle.
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        self.loaded_bytes = 0

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def resident_bytes(self) -> int:
        """0 where there is no /proc."""
        try:
            pages = Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]
        except OSError:
            return 0
        return int(pages) * mmap.PAGESIZE

    def send(self, line: bytes) -> None:
        rest = memoryview(line + b"\n")
        with contextlib.suppress(OSError):  # `receive` reports a dead worker.
            while rest:
                rest = rest[self._input.write(rest) :]

    def receive(self) -> Any:
        line = self._output.readline()
        if not line.endswith(b"\n"):
            status = self._process.wait()
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            last_words = " ".join(self._log.read().decode(errors="replace").split())
            said = f"The embedded model's process ended with status {status}."
            raise ModelError(Fault.UNAVAILABLE, f"{said} {last_words}".strip(), summary=said)
        report = json.loads(line)
        if isinstance(report, dict) and "fault" in report:
            raise ModelError(Fault[report["fault"]], report["message"])
        return report

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close_files(self) -> None:
        for file in (self._input, self._output, self._log):
            file.close()


class _Engine:
    """Answers calls one at a time, in order, and starts its worker whenever it has none."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._calls: SimpleQueue[_Call] = SimpleQueue()
        self.worker: _Worker | None = None
        threading.Thread(target=self._serve, name="control-layer-local", daemon=True).start()

    async def ask(self, job: Job, on_text: Callable[[str], None] | None) -> Answer:
        loop = asyncio.get_running_loop()

        def pass_on(piece: str) -> None:
            if on_text:
                with contextlib.suppress(RuntimeError):  # the caller left, and closed its loop
                    loop.call_soon_threadsafe(on_text, piece)

        # A Decimal in a schema only steers decoding; the validator holds the exact bound.
        call = _Call(json.dumps(job, default=float).encode(), pass_on)
        self._calls.put(call)
        try:
            return await asyncio.wrap_future(call.answer)
        finally:
            call.caller_left.set_result(None)

    def _serve(self) -> None:
        while True:
            call = self._calls.get()
            if not call.answer.set_running_or_notify_cancel():
                continue
            try:
                # Loading goes on without its caller, so that short timeouts still get somewhere.
                worker = self._loaded_worker()
            except ModelError as error:
                call.answer.set_exception(error)
                continue
            if not call.caller_left.done():
                _carry_out(call, worker)

    def _loaded_worker(self) -> _Worker:
        if self.worker and self.worker.alive:
            if self.worker.resident_bytes() - self.worker.loaded_bytes <= _MOST_GROWTH_BYTES:
                return self.worker
            self.worker.kill()
        if self.worker:
            self.worker.close_files()
        try:
            self.worker = _Worker(self._source)
        except OSError as error:
            message = f"Could not start the embedded model's process: {error}"
            raise ModelError(Fault.UNAVAILABLE, message, summary=message) from error
        try:
            while isinstance(report := self.worker.receive(), str):
                announce_download(report)
        except ModelError:
            self.worker.kill()
            raise
        self.worker.loaded_bytes = self.worker.resident_bytes()
        return self.worker


def _carry_out(call: _Call, worker: _Worker) -> None:
    def receive() -> None:
        try:
            while isinstance(report := worker.receive(), str):
                call.on_text(report)
            call.answer.set_result(report)
        except ModelError as error:
            call.answer.set_exception(error)

    worker.send(call.line)
    receiver = threading.Thread(target=receive, name="control-layer-local-reply", daemon=True)
    receiver.start()
    outcomes: list[Future[Any]] = [call.answer, call.caller_left]
    wait(outcomes, return_when=FIRST_COMPLETED)
    if not call.answer.done():
        worker.send(b"")
        if wait([call.answer], _SECONDS_TO_STOP).not_done:
            worker.kill()
    receiver.join()


_engines: dict[str, _Engine] = {}
_engines_lock = threading.Lock()


def engine_for(source: str) -> _Engine:
    with _engines_lock:
        if source not in _engines:
            _engines[source] = _Engine(source)
        return _engines[source]


def _workers() -> list[_Worker]:
    return [engine.worker for engine in list(_engines.values()) if engine.worker]


@atexit.register
def _end_workers() -> None:
    for worker in _workers():
        worker.kill()


def _leave_workers_to_the_parent() -> None:
    global _engines_lock
    for worker in _workers():
        worker.close_files()  # A pipe held open here would keep the worker alive past its parent.
    _engines.clear()
    _engines_lock = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_workers_to_the_parent)
