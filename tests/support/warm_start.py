"""Starts the command in a process of its own, forked from one that has done its imports.

The imports take longer than most commands do, and the suite runs hundreds of commands.
"""

import atexit
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache

# Python reads these as it starts, so a command that is given others needs a start of its own.
_READ_AT_START = ("PYTHON", "LC_", "LANG")
_AS_AT_START = {name: it for name, it in os.environ.items() if name.startswith(_READ_AT_START)}
_AT_START = dict(os.environ)
# Not prometheus_client, which reads the environment as it is imported.
_IMPORTS = """
aiohttp alembic.command alembic.config genai_prices psycopg rich.console rich.table structlog
sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite uvicorn
control_layer._cli.main control_layer._server.fastapi_app
"""


def suits(env):
    """Never outside pytest: a benchmark measures the real start, and the real memory."""
    read = {name: it for name, it in env.items() if name.startswith(_READ_AT_START)}
    return "PYTEST_CURRENT_TEST" in os.environ and read == _AS_AT_START


class WarmProcess:
    """As much of `Popen` as the tests use. It leads a session of its own."""

    def __init__(self, arguments, *, env, cwd, stdin, stdout, stderr):
        self._news, theirs = os.pipe()
        order = json.dumps([arguments, dict(env), str(cwd)]).encode()
        files = [stdin.fileno(), stdout.fileno(), stderr.fileno(), theirs]
        socket.send_fds(_parent(), [order], files)
        os.close(theirs)
        self.pid, self.returncode = int(os.read(self._news, 12)), None

    def poll(self, seconds=0):
        if self.returncode is None:
            watch = select.poll()
            watch.register(self._news)
            if watch.poll(seconds and seconds * 1000):
                self.returncode = int(os.read(self._news, 12))
                os.close(self._news)
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired("control-layer", timeout)
        return self.returncode

    def terminate(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)


@cache
def _parent():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen([sys.executable, __file__], stdin=theirs, env=_AT_START)
    atexit.register(process.wait)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    return ours


def _fork_for_each_order():
    """Returns only in a command's process."""
    orders = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        order, files, _, _ = socket.recv_fds(orders, 1 << 20, 4)
        if not order:
            os._exit(0)
        if not os.fork():
            break
        for file in files:
            os.close(file)
    orders.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    *streams, news = files
    if pid := os.fork():
        for stream in streams:
            os.close(stream)
        os.write(news, b"%12d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.setsid()
    os.write(news, b"%12d" % os.getpid())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for file in files:
        os.close(file)
    return json.loads(order)


def _become_a_command(arguments, env, cwd):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv[1:], sys.path[0] = arguments, cwd
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    importlib.import_module("control_layer.__main__")


if __name__ == "__main__":
    sys.path[0] = os.devnull
    for module in _IMPORTS.split():
        importlib.import_module(module)
    assert "prometheus_client" not in sys.modules
    gc.freeze()
    _become_a_command(*_fork_for_each_order())
