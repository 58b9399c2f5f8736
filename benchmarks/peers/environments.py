"""Each contender in an environment of its own, with its telemetry off."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
REQUIREMENTS = {
    "control-layer": str(ROOT),
    "instructor": "instructor",
    "pydantic-ai": "pydantic-ai-slim[openai]",
    "litellm": "litellm",
    "litellm-proxy": "litellm[proxy]",
}
QUIET = {
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_TELEMETRY": "False",
    "LITELLM_LOG": "ERROR",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "no_proxy": "127.0.0.1",
}


def variables(home):
    return os.environ | QUIET | {"CONTROL_LAYER_HOME": str(home)}


@cache
def python_of(name):
    """A peer is installed once, and kept. Ours is installed again from the checkout."""
    folder = ROOT / ".cache" / "peers" / name
    python = folder / "bin" / "python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        subprocess.run([*install, REQUIREMENTS[name]], check=True)
        (folder / "installed").touch()
    elif name == "control-layer":
        subprocess.run([*install, "--force-reinstall", "--no-deps", ROOT], check=True)
        subprocess.run([*install, REQUIREMENTS[name]], check=True)  # any new dependency
    return python


def version_of(name):
    distribution = "control-layer" if name == "control-layer" else REQUIREMENTS[name].split("[")[0]
    ask = f"import importlib.metadata as m; print(m.version({distribution!r}))"
    return subprocess.check_output([python_of(name), "-c", ask], text=True).strip()


def megabytes_of(name):
    files = (python_of(name).parents[1] / "lib").rglob("*")
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6
