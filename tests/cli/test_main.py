"""The command's help, logs and errors."""

import json
from importlib.metadata import version
from pathlib import Path

import pytest
from command import control_layer


def test_help_and_version():
    assert control_layer("--version").stdout == f"control-layer {version('control-layer')}\n"
    bare = control_layer()
    assert bare.status == 0
    assert "audit" in bare.stdout


def test_json_logs_go_to_standard_error(provider):
    done = control_layer("run", "a private matter", "--json", env={"LOG_FORMAT": "json"})
    events = [json.loads(line) for line in done.stderr.splitlines()]
    assert [event["level"] for event in events if done.json["audit_id"] in str(event)] == ["info"]
    assert "private" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["frobnicate"], 2, "frobnicate"),
        (["run", "x", "--var", "novalue"], 2, "NAME=VALUE"),
        (["run", "x", "--grounded"], 2, "--schema"),
        (["run", "x", "--schema", "absent.json"], 2, "absent.json"),
        (["run", "--input", "broken.json"], 2, "--output"),
        (["run", "x", "--schema", "broken.json"], 1, "line 1 column 10"),
        (["run", "x", "--model", "nosuch:model"], 1, "nosuch"),
        (["run", "x", "--system", "Greet {name}."], 1, "{name}"),
        (["audit", "show", "feed"], 1, "feed"),
    ],
)
def test_a_mistake_is_one_line_and_one_json_document(provider, arguments, status, words):
    Path("broken.json").write_text('{"type": ')
    done = control_layer(*arguments, "--json")
    [line] = done.stderr.splitlines()
    assert done.status == status
    assert words in line
    assert words in done.json["error"]["message"]
    assert provider.requests == []


def test_help_loads_no_large_library():
    imported = control_layer("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr

    assert " typer\n" in imported
    assert not [it for it in ("pydantic", "sqlalchemy", "babel") if f" {it}\n" in imported]
