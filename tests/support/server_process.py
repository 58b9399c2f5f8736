"""The real `control-layer serve` on a free port, in the test's folder, with a key of each role.

    with Server(upstream, toml='[models.fast]\\nmodel = "openai:other"') as server:
        server.client("editor").post("/api/prompts", json=...)
        OpenAI(base_url=f"{server.url}/v1", api_key=server.keys["caller"])

The default model is the scripted `upstream`. A key's name is its role.
"""

import json
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from command import kill, start
from conftest import OUR_VARIABLES
from upstream import Upstream

from control_layer._settings import load_settings
from control_layer._store.database import Database
from control_layer._store.keys import ROLES, Keys


class Server:
    def __init__(self, upstream=None, *, toml=None, env=None, workers=1, keys=None, folder=None):
        """`keys` are another server's in the same database, or {} for a first start."""
        self.upstream = upstream
        self.folder = Path(folder or Path.cwd())
        if toml is not None:
            (self.folder / "control-layer.toml").write_text(toml, "utf-8")
        self.env = os.environ | {"no_proxy": "127.0.0.1"}
        if upstream is not None:
            self.env["CONTROL_LAYER_MODEL"] = "openai:scripted"
            self.env["OPENAI_BASE_URL"] = upstream.openai_url
        self.env |= env or {}
        self.database_url = self.env.get(
            "CONTROL_LAYER_DATABASE_URL", f"sqlite:///{self.folder}/.control-layer/control-layer.db"
        )
        self.key_store = Keys(Database(load_settings(), self.database_url))
        self.keys = {r: self.key_store.create(r, r)[1] for r in ROLES} if keys is None else keys
        self._clients = []
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name, "stderr")
        reading, writing = os.pipe()
        self._output = os.fdopen(reading, "rb")
        serve = ["serve", "--port", "0", "--workers", workers, "--json"]
        env = self.env | {"TMPDIR": self._scratch.name}
        with (
            Path(os.devnull).open("rb") as nothing,
            os.fdopen(writing, "wb") as output,
            self._log.open("wb") as log,
        ):
            self.process = start(serve, env, self.folder, nothing, output, log)
        try:
            announced = self._announcement()
            self.url, self.signin_url = announced["url"], announced["signin_url"]
            self.client().get("/healthz").raise_for_status()
        except BaseException as error:
            error.add_note(self.log)
            self.kill()
            raise

    @property
    def log(self):
        """Its standard error so far."""
        return self._log.read_text("utf-8")

    def client(self, role=None, *, key=None):
        secret = key or (role and self.keys[role])
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        client = httpx2.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)
        self._clients.append(client)
        return client

    def stop(self):
        """SIGTERM, and the exit status."""
        self.process.terminate()
        return self.process.wait(90)

    def kill(self):
        """The server and its workers, with no warning."""
        kill(self.process)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for client in self._clients:
            client.close()
        self.kill()
        self._output.close()
        log = self.log
        self._scratch.cleanup()
        print(log)
        assert failure or "request_failed" not in log, log

    def _announcement(self):
        lines = []
        for line in self._output:
            lines.append(line)
            if line.rstrip() == b"}":
                break
        return json.loads(b"".join(lines))


def eventually(look, seconds=60):
    """The first true value that `look` gives."""
    give_up = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < give_up, f"still not so after {seconds} s"
        time.sleep(0.05)
    return found


@contextmanager
def shared_server(tmp_path_factory, **options):
    """For a fixture of a whole module, which starts before a test's own clean-up of settings."""
    with pytest.MonkeyPatch.context() as patch, Upstream() as upstream:
        for name in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
            patch.delenv(name)
        patch.chdir(tmp_path_factory.mktemp("server"))
        running = Server(upstream, **options)
        patch.undo()
        with running:
            yield running


@pytest.fixture
def server(upstream):
    with Server(upstream) as running:
        yield running
