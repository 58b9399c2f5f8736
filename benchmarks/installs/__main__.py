"""The committed HEAD as a user gets it: the base and each extra alone, each doing its job.

    python benchmarks/installs [PYTHON ...]

Every Python installs from the wheel and from a git URL, in fresh environments outside the checkout.
A warning from the package is a failure. It needs the programs that `.ci/run` installs, and it
downloads SmolLM2-135M and the embedding model.
"""

import os
import subprocess
import sys
import tempfile
import traceback
from contextlib import chdir
from functools import partial
from importlib.metadata import PathDistribution
from pathlib import Path
from zipfile import Path as ZipPath

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests" / "support"), str(ROOT / "tests")]

import archives  # noqa: E402
from conftest import OUR_VARIABLES  # noqa: E402
from environment import Environment, output_of  # noqa: E402
from jobs import JOBS  # noqa: E402
from missing import each_missing_extra_is_named  # noqa: E402
from upstream import Upstream  # noqa: E402


def passes(title, check, *arguments):
    try:
        check(*arguments)
    except Exception:
        print(f"FAILED  {title}\n{traceback.format_exc(-2)}", flush=True)
        return False
    print(f"ok      {title}", flush=True)
    return True


def in_a_new_project(environment, extra, job):
    environment.install(extra)
    with tempfile.TemporaryDirectory() as empty, chdir(empty), Upstream() as upstream:
        os.environ["OPENAI_BASE_URL"] = upstream.openai_url
        job(environment, upstream)


def checks(pythons, work):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "-t", work, "uv"], check=True)
    uv = work / "bin" / "uv"
    commit = output_of("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    print(f"Commit {commit}", flush=True)
    source = work / "source"
    output_of("git", "clone", "--no-checkout", ROOT, source)
    output_of("git", "-C", source, "checkout", "--detach", commit)
    output_of(uv, "build", "--out-dir", work / "dist", source)
    [wheel], [sdist] = work.glob("dist/*.whl"), work.glob("dist/*.tar.gz")
    [record] = (each for each in ZipPath(wheel).iterdir() if each.name.endswith(".dist-info"))
    metadata = PathDistribution(record).metadata

    yield passes("files", archives.hold_the_package_and_no_more, source, wheel, sdist)
    yield passes("metadata", archives.metadata_is_whole, metadata, pythons)
    yield passes("dependencies", archives.imports_are_the_dependencies, source, metadata)
    extras = metadata.get_all("Provides-Extra")
    for python in pythons:
        version = output_of(python, "--version").strip()
        for origin, url in {"wheel": wheel.as_uri(), "git": f"git+{source.as_uri()}"}.items():
            environment = Environment(uv, python, url, work / "environment")
            title = f"{version}, {origin}"
            for extra in (None, *extras):
                job = JOBS[extra]
                yield passes(f"{title}, {job.__name__}", in_a_new_project, environment, extra, job)
            job = partial(each_missing_extra_is_named, extras=extras)
            yield passes(f"{title}, missing extras", in_a_new_project, environment, None, job)


def main(pythons):
    if any(python.startswith("-") for python in pythons):
        sys.exit(__doc__)
    pythons = [
        output_of(each, "-c", "import sys; print(sys.executable)").strip() for each in pythons
    ]
    for name in [
        name for name in os.environ if name.startswith((*OUR_VARIABLES, "AWS_", "PYTHON"))
    ]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as work:
        os.environ.update(
            CONTROL_LAYER_MODEL="openai:scripted",
            OPENBLAS_NUM_THREADS="1",
            RAYON_NUM_THREADS="1",
            CANDLE_NUM_THREADS="1",
            # The environments take turns at one path, so that a file is compiled once.
            PYTHONPYCACHEPREFIX=f"{work}/bytecode",
            PYTHONWARNINGS="default",
            no_proxy=f"127.0.0.1,{os.environ.get('no_proxy', '')}",
        )
        results = list(checks(pythons, Path(work)))
    print(f"{sum(results)} of {len(results)} passed")
    sys.exit(not all(results))


main(sys.argv[1:] or [sys.executable])
