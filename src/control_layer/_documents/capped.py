"""Runs a parser of `parsers.py` in a process of its own, which alone can crash, swell or hang."""

import json
import os
import signal
import subprocess
import sys
from typing import Any

from control_layer._documents import parsers
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

_WALL_SECONDS = 6 * parsers.CPU_SECONDS


def run_capped(parser: str, data: bytes, name: str, *options: str) -> Any:
    """What the parser returns. If it fails, a `ValueError` with the end of what it printed."""
    try:
        ran = subprocess.run(
            [sys.executable, "-P", "-m", parsers.__name__, parser, *options],
            input=data,
            capture_output=True,
            timeout=_WALL_SECONDS,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    except subprocess.TimeoutExpired:
        raise _too_costly(name) from None
    if ran.returncode == 0:
        return json.loads(ran.stdout)
    said = ran.stderr.decode(errors="replace").strip()[-500:]
    if -ran.returncode == signal.SIGKILL or "MemoryError" in said or "memory allocation" in said:
        raise _too_costly(name)
    raise ValueError(said)


def _too_costly(name: str) -> InputFileError:
    return InputFileError(
        Message(
            "{name} takes more than the limit of {seconds} seconds or {size} MB to read. Split it, "
            "or save it as .docx or .xlsx.",
            name=name,
            seconds=parsers.CPU_SECONDS,
            size=parsers.MEMORY_BYTES >> 20,
        )
    )
