"""The listening socket, and uvicorn's workers on it."""

import os
import signal
import socket
import sys
import tempfile
import time
from functools import partial

import uvicorn
from starlette.types import ASGIApp
from uvicorn.importer import import_from_string
from uvicorn.supervisors import Multiprocess

from control_layer._core.errors import ControlLayerError, StorageError
from control_layer._logs import log
from control_layer._settings.server import ServerSettings

_BACKLOG = 2048
# Longer than a load balancer's usual 60 s, so that it is never the server that hangs up first.
_KEEP_ALIVE_SECONDS = 75
_UNREAD_SECONDS = 60
_SILENT_WORKER_SECONDS = 30
_RESTART_PAUSE_SECONDS = 2


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise ControlLayerError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # uvicorn would keep any response, and its connection, for a client that never reads it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_SECONDS * 1000)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(factory: str, listener: socket.socket, settings: ServerSettings) -> None:
    """Serve until SIGTERM or Ctrl-C, then drain. `factory` is `module:function`."""
    config = uvicorn.Config(
        partial(_start_worker, factory),
        factory=True,
        workers=settings.workers,
        ws="none",
        # Or a request can inherit the language of the one before it on its connection.
        reset_contextvars=True,
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=_SILENT_WORKER_SECONDS,
    )
    with tempfile.TemporaryDirectory(prefix="control-layer-metrics-") as folder:
        # prometheus-client reads this when it is first imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        if settings.workers > 1:
            return _Supervisor(config, [listener]).run()
        server = uvicorn.Server(config)
        for number in (signal.SIGINT, signal.SIGTERM):
            # uvicorn raises the signal again once it has drained, which would skip the clean-up.
            signal.signal(number, server.handle_exit)
        return server.run([listener])


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # With its end of the pipe open here too, a worker's death would pass for silence.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


def _start_worker(factory: str) -> ASGIApp:
    """Without the database it knows no key, so it leaves the requests to workers that do."""
    try:
        application: ASGIApp = import_from_string(factory)()
    except StorageError as error:
        log.error("worker_not_started", reason=str(error))
        time.sleep(_RESTART_PAUSE_SECONDS)
        sys.exit(1)  # uvicorn then starts another; with status 3 it would stop them all
    return application
