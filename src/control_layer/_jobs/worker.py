"""Runs the queue's jobs in threads, and keeps their leases alive."""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from control_layer._core.errors import ControlLayerError, StorageError
from control_layer._jobs.queue import Job, JobQueue
from control_layer._jobs.stopping import Stop, StoppedError, current_stop
from control_layer._language.messages import Message
from control_layer._logs import Outage, log

Report = Callable[[str, int, int], None]
"""Takes the step, how much of it is done, and of how much. It raises when the job must stop."""

_POLL_SECONDS = 0.25


def where_raised(error: Exception) -> dict[str, str]:
    """For the log. The error's own text is left out, since it may quote a key or a document."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = (f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    return {"error": type(error).__name__, "at": " < ".join(places)}


@dataclass
class _RunningJob:
    job: Job
    stop: Stop
    progress: tuple[str, int, int] = ("", 0, 0)
    renewed_at: float = 0.0

    def report(self, step: str, done: int, total: int) -> None:
        self.progress = step, done, total
        if self.stop.is_asked:
            raise StoppedError


class Worker:
    """`perform` gives a job's result. It may be called again for a job that it began before."""

    def __init__(
        self,
        queue: JobQueue,
        perform: Callable[[Job, Report], Any],
        *,
        add_due: Callable[[], None] = lambda: None,
        concurrency: int,
        lease_seconds: float,
    ) -> None:
        self._queue, self._perform, self._add_due = queue, perform, add_due
        self._concurrency, self._lease_seconds = concurrency, lease_seconds
        self._running: dict[threading.Thread, _RunningJob] = {}
        self._wake = threading.Event()
        self._give_up_at: float | None = None
        self._poller = threading.Thread(target=self._poll, name="control-layer-jobs", daemon=True)

    def start(self) -> None:
        if self._concurrency:
            self._poller.start()

    def stop(self, patience: float) -> None:
        """Take no more jobs. Each is given back once it has stopped, or when patience runs out."""
        self._give_up_at = time.monotonic() + patience
        self._wake.set()
        if self._poller.is_alive():
            self._poller.join(patience + self._lease_seconds)

    def _poll(self) -> None:
        outage = Outage("jobs_paused", "jobs_resumed", "no job starts, and leases may run out")
        while self._give_up_at is None or (self._running and time.monotonic() < self._give_up_at):
            try:
                self._renew()
                self._claim()
                self._add_due()
                outage.end()
            except Exception as error:
                outage.begin(error)
            self._wake.wait(_POLL_SECONDS)
            self._wake.clear()
        for running in list(self._running.values()):
            with suppress(StorageError):
                self._queue.give_back(running.job)

    def _renew(self) -> None:
        for running in list(self._running.values()):
            running.stop.is_asked |= self._give_up_at is not None
            if time.monotonic() - running.renewed_at >= min(1, self._lease_seconds / 4):
                running.renewed_at = time.monotonic()
                if not self._queue.renew(running.job, self._lease_seconds, running.progress):
                    running.stop.is_asked = True

    def _claim(self) -> None:
        while self._give_up_at is None and len(self._running) < self._concurrency:
            if (job := self._queue.claim(self._lease_seconds)) is None:
                return
            thread = threading.Thread(target=self._run, name=f"job-{job.id[:8]}", daemon=True)
            stop = Stop(partial(self._queue.commit, job), partial(self._queue.reopen, job))
            self._running[thread] = _RunningJob(job, stop)
            thread.start()

    def _run(self) -> None:
        running = self._running[threading.current_thread()]
        current_stop.set(running.stop)
        try:
            self._run_to_end(running)
        except StorageError as error:
            # Its lease runs out, and then it is started again.
            log.warning("job_interrupted", job=running.job.id, reason=str(error))
        finally:
            del self._running[threading.current_thread()]
            self._wake.set()

    def _run_to_end(self, running: _RunningJob) -> None:
        job = running.job
        try:
            self._queue.finish(job, self._perform(job, running.report), running.progress)
        except StoppedError:
            self._queue.give_back(job)
        except StorageError:
            raise
        except ControlLayerError as error:
            self._queue.fail(job, str(error))
        except Exception as error:
            log.error("job_failed", job=job.id, **where_raised(error))
            said = Message(
                "Unexpected {error}. The server's log has more.", error=type(error).__name__
            )
            self._queue.fail(job, said)
