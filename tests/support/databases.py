"""Real databases for tests: a SQLite file, and a PostgreSQL server of the test run's own."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from control_layer._store import migrate


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


class Postgres:
    def __init__(self):
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
        if not any(found):
            pytest.skip("PostgreSQL is not installed")
        self._programs = Path(next(filter(None, found))).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._run("initdb", "--no-sync", "-U", "tests", "-A", "trust", "-E", "UTF8", "--locale=C")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -F -N 300"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self._folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "-m", "immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        address = f"postgresql://tests@127.0.0.1:{self.port}"
        sql(f"{address}/postgres", f"CREATE DATABASE {name}")
        return f"{address}/{name}"

    def dump(self, url, path):
        dump = subprocess.check_output([self._programs / "pg_dump", "--no-owner", url])
        # An older psql does not know these two commands.
        Path(path).write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))

    def restore(self, path):
        url = self.new_database()
        load = [self._programs / "psql", "-v", "ON_ERROR_STOP=1", "-f", path, url]
        subprocess.run(load, check=True, capture_output=True)
        return url

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, capture_output=True)


def connect(url):
    """As any other program would, with none of the package's set-up."""
    address = url.replace("postgresql:", "postgresql+psycopg:")
    return sa.create_engine(address, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect()


def sql(url, statement):
    with connect(url) as connection:
        result = connection.execute(sa.text(statement))
        return result.all() if result.returns_rows else None


@pytest.fixture(scope="session", autouse=True)
def migrate_an_empty_file_once():
    """Later ones get the same tables from its dump, ten times as fast. Commands still migrate."""
    upgrade, dump = migrate.upgrade, []

    def copy_or_upgrade(connection):
        is_empty = (
            connection.dialect.name == "sqlite" and not sa.inspect(connection).get_table_names()
        )
        if is_empty and dump:
            for statement in dump:
                connection.exec_driver_sql(statement)
            return
        upgrade(connection)
        if is_empty:
            dump.extend(list(connection.connection.iterdump())[1:-1])  # less BEGIN and COMMIT

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(migrate, "upgrade", copy_or_upgrade)
        yield


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path, monkeypatch):
    """An empty database of each kind, also set in the environment."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/база.db"
    else:
        url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("CONTROL_LAYER_DATABASE_URL", url)
    return url
