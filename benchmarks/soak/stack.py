"""The server, PostgreSQL, Redis and the upstream: started on loopback, killed and restarted."""

import gzip
import io
import multiprocessing
import os
import signal
import tempfile
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress
from pathlib import Path
from urllib.parse import urlsplit

from conftest import OUR_VARIABLES, pytest_configure
from databases import Postgres, sql
from processes import children, connected_ports, workers_of
from redis_server import RedisServer
from script import SCHEMA, USERS, FaultyUpstream
from server_process import Server, eventually

DEADLINE_SECONDS = 2.5
_SETTINGS = """
[config]
timeout_seconds = 1
deadline_seconds = {deadline}
base_delay_ms = 10
jitter_ms = 10
cb_recovery_seconds = 0.2
rate_limits = {{ requests_per_user = 1_000_000, tokens = 1_000_000_000 }}

[audit]
rotate_megabytes = 4

[models.chain]
model = "anthropic:scripted"
base_url = "{url}"
fallbacks = ["spare"]

[models.spare]
model = "ollama:scripted"
base_url = "{url}"
"""


class KillablePostgres(Postgres):
    def kill(self):
        leader = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(leader, signal.SIGSTOP)  # or it would start new children meanwhile
        family = [*children(leader), leader]
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: not any(Path(f"/proc/{pid}").exists() for pid in family))
        (self._folder / "data/postmaster.pid").unlink()

    def stop(self):
        if (self._folder / "data/postmaster.pid").exists():
            super().stop()


class Stack:
    def __init__(self, server, postgres, redis, upstream_url):
        self.server, self.postgres, self.redis = server, postgres, redis
        self.upstream_port = urlsplit(upstream_url).port
        self.keys = {user: server.key_store.create(user, "caller")[1] for user in USERS}
        role = {"role": "orders", "body": "Извлеки заказ.", "schema": SCHEMA}
        server.client("admin").post("/api/prompts", json=role).raise_for_status()
        # It is never killed, so that whatever leaks has the whole run to pile up in it.
        self.lasting_worker = self.workers()[0]

    def workers(self):
        return workers_of(self.server.process.pid)

    def kill_worker(self):
        for pid in set(self.workers()) - {self.lasting_worker}:
            os.kill(pid, signal.SIGKILL)
            eventually(lambda pid=pid: pid not in self.workers())

    def is_whole(self):
        """Two workers that serve and reach the upstream and both stores, and state in Redis."""
        ports, workers = {self.upstream_port, self.postgres.port, self.redis.port}, self.workers()
        in_touch = len(workers) == 2 and all(ports <= connected_ports(pid) for pid in workers)
        return in_touch and all(map(self._has_served, workers)) and self.redis.client.dbsize() > 0

    def is_idle(self):
        return not any(self.upstream_port in connected_ports(pid) for pid in self.workers())

    def _has_served(self, worker):
        """On both routes, as its own file of metrics shows."""
        files = Path(self.server._scratch.name).glob(f"*/histogram_{worker}.db")
        counted = b"".join(file.read_bytes() for file in files)
        return b"/v1/chat/completions" in counted and b"/api/roles/{role}/run" in counted

    def count_stored_lines(self):
        return self._sql("SELECT count(*) FROM audit_records")[0][0]

    def stored_lines(self):
        return [line for (line,) in self._sql("SELECT line FROM audit_records")]

    def stored_calls(self):
        query = "SELECT audit_id FROM audit_calls JOIN audit_records USING (number)"
        return [audit_id for (audit_id,) in self._sql(query)]

    def written_lines(self):
        lines, home = [], self.server.folder / ".control-layer"
        for name in {path.name.removesuffix(".gz") for path in home.glob("audit*.jsonl*")}:
            try:
                content = (home / name).read_bytes()
            except FileNotFoundError:
                content = gzip.decompress((home / f"{name}.gz").read_bytes())
            lines += content.decode(errors="replace").splitlines()
        return lines

    def _sql(self, query):
        return sql(self.server.database_url, query)


@contextmanager
def running_stack(seed):
    for name in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
        del os.environ[name]
    pytest_configure()  # so that no worker downloads a vocabulary
    with ExitStack() as started:
        url = started.enter_context(_upstream(seed))
        started.enter_context(chdir(started.enter_context(tempfile.TemporaryDirectory())))
        started.callback((postgres := KillablePostgres()).remove)
        redis = started.enter_context(RedisServer())
        variables = {
            "CONTROL_LAYER_MODEL": "openai:scripted",
            "OPENAI_BASE_URL": f"{url}/v1",
            "CONTROL_LAYER_DATABASE_URL": postgres.new_database(),
            "CONTROL_LAYER_REDIS_URL": redis.url,
        }
        settings = _SETTINGS.format(deadline=DEADLINE_SECONDS, url=url)
        server = Server(toml=settings, env=variables, workers=2)
        started.callback(_close_quietly, server)
        yield Stack(server, postgres, redis, url)


def _close_quietly(server):
    """As after a failed test, but for printing the log: the verdicts have read it."""
    with redirect_stdout(io.StringIO()):
        server.__exit__(True)


@contextmanager
def _upstream(seed):
    """In a process of its own, so that its threads do not delay the clients' clocks."""
    ours, its = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(seed, its))
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def _serve(seed, pipe):
    pipe.send(FaultyUpstream(seed).url)
    multiprocessing.parent_process().join()
