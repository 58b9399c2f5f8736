"""A fresh virtual environment, and the package's command and code run in it."""

import json
import re
import subprocess
from textwrap import dedent

from command import COMMAND, control_layer

# An unclosed file or socket is reported wherever it is collected, so any such warning counts.
_OUR_WARNING = re.compile(r"^.*(/control_layer/\S+:\d+: \w*Warning|ResourceWarning): .*", re.M)


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refuse_warnings(stderr):
    warning = _OUR_WARNING.search(stderr)
    assert not warning, warning[0]


class Environment:
    def __init__(self, uv, python, url, folder):
        self._uv, self._base_python, self._url, self._folder = uv, python, url, folder
        self._python = folder / "bin" / "python"
        COMMAND[:] = [folder / "bin" / "control-layer"]  # what the tests' helpers will start

    def install(self, extra):
        output_of(self._uv, "venv", "--clear", "--python", self._base_python, self._folder)
        self.pip("install", f"control-layer{f'[{extra}]' if extra else ''} @ {self._url}")

    def pip(self, *arguments):
        return output_of(self._uv, "pip", *arguments, "--python", self._python)

    def attempt(self, *arguments, **options):
        done = control_layer(*arguments, timeout=600, **options)
        refuse_warnings(done.stderr)
        return done

    def command(self, *arguments, **options):
        """The `--json` document of a command that must succeed."""
        done = self.attempt(*arguments, "--json", **options)
        assert done.status == 0, done.stderr + done.stdout
        return done.json

    def python(self, code):
        """The last line that the code prints, read as JSON."""
        command = [self._python, "-c", dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        refuse_warnings(done.stderr)
        return json.loads(done.stdout.splitlines()[-1])
