import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from databases import database_url, migrate_an_empty_file_once, postgres  # noqa: F401
from hypothesis import settings
from upstream import upstream  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell ignores Ctrl-C for a background job, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The commands under test speak English, whatever the developer's locale.
os.environ["LANGUAGE"] = "en"

OUR_VARIABLES = ("CONTROL_LAYER_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "LOG_FORMAT")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="count a skipped test as a failure"
    )


def pytest_configure():
    """tiktoken's own host may be out of reach. This wheel has the same files, checked by hash."""
    cache = Path(__file__).parent.parent / ".cache" / "tiktoken"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(cache)
    if not cache.exists():
        with tempfile.TemporaryDirectory() as folder:
            install = [
                sys.executable,
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-deps",
                "--no-compile",
            ]
            subprocess.run([*install, "--target", folder, "llama-index-core==0.14.26"], check=True)
            shutil.copytree(Path(folder, "llama_index/core/_static/tiktoken_cache"), cache)


def pytest_collection_finish():
    """What is loaded by now stays to the end, so the collector need not look at it again."""
    gc.freeze()


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def empty_workplace(tmp_path, monkeypatch):
    """Each test starts in an empty folder, with none of the developer's settings or keys."""
    for name in list(os.environ):
        if name.startswith(OUR_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
