import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from command import control_layer

from control_layer import ControlLayerError
from control_layer._cli.option_files import read_examples
from control_layer.prompts import Registry


def prompt(*arguments, **options):
    return control_layer("prompt", *arguments, "--json", **options)


def editor_that_writes(text):
    script = f"import sys; open(sys.argv[1], 'w', encoding='utf-8').write({text!r})"
    return {"EDITOR": shlex.join([sys.executable, "-c", script]), "VISUAL": ""}


def test_from_the_starter_to_a_call_and_back(upstream):
    Path("schema.json").write_text('{"type": "object", "required": ["item"]}')
    Path("examples.jsonl").write_text(
        '{"input": "стойка", "expected": {"item": "стойка"}}\n', "utf-16"
    )
    first = prompt("new", "orders", "--schema", "schema.json", "--examples", "examples.jsonl").json
    assert len(re.findall("^## ", first["body"], re.MULTILINE)) == 9
    [warning] = prompt("lint", "orders/default").json["warnings"]
    assert "starter's hints" in warning
    assert first["is_active"]
    shown = control_layer("prompt", "show", first["id"][:8]).stdout
    assert "- item (any value, required)" in shown
    assert '[assistant]\n{"item": "стойка"}' in shown

    prompt("fork", "orders/default", "trial")
    second = prompt(
        "edit", "orders/trial", env=editor_that_writes("Извлеки.\n## Input\n{text}")
    ).json
    assert "+Извлеки." in prompt("diff", "orders/default", "orders/trial").json["diff"]
    assert prompt("activate", "orders/trial").status == 1
    assert prompt("activate", "orders/trial", "--force", "--expect", first["id"]).json["is_active"]

    upstream.script(json.dumps({"item": "канал"}))
    arguments = ["--prompt", "orders", "--var", "text=канал", "--model", "openai:x", "--json"]
    packet = control_layer("run", *arguments, env={"OPENAI_BASE_URL": upstream.openai_url}).json
    assert (packet["value"], packet["prompt_version"]) == ({"item": "канал"}, second["id"])
    assert prompt("rollback", "orders", "--by", "Анна").json["id"] == first["id"]
    assert prompt("history", "orders", "-n", 1).json[0]["activated_by"] == "Анна"
    assert [line["kind"] for line in prompt("history", "orders").json] == [
        "rollback",
        "manual",
        "first",
    ]
    assert "calls have used it" in prompt("remove-role", "orders").stderr

    prompt("export", "out", "orders")
    assert len(prompt("import", "out", env={"CONTROL_LAYER_HOME": "elsewhere"}).json) == 3
    deleted = prompt("remove-role", "orders", env={"CONTROL_LAYER_HOME": "elsewhere"}).json
    assert deleted == {"role": "orders", "versions": 3}


def test_an_example_that_fails_the_schema_is_warned_of_at_once():
    Registry().create("orders", "v", "Body", schema={"properties": {"n": {"type": "integer"}}})
    Path("e.txt").write_text('[{"input": "две", "expected": {"n": "две"}}]', "utf-8")
    edited = prompt("edit", "orders", "--examples", "e.txt")
    assert edited.json["examples"] == [{"input": "две", "expected": {"n": "две"}}]
    assert "Example 1 fails" in edited.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n", "is empty"),
        ('{"input": "а", "expected": 1}\n\n{"inpt": "б", "expected": 2}', "line 3: An example"),
        ('[{"input": "а"}]', "item 1: An example"),
        ('{"input": "а", "expected": NaN}', "line 1, is not JSON"),
    ],
)
def test_a_bad_file_of_examples_is_refused_with_the_place(content, words):
    Path("e.jsonl").write_text(content, "utf-8")
    with pytest.raises(ControlLayerError, match=words):
        read_examples(Path("e.jsonl"))


def test_text_that_cannot_be_stored_is_kept():
    Registry().create("orders", "v", "Body", examples=[({"a": "x"}, "y")])
    failed = prompt("edit", "orders/v", env=editor_that_writes("## Input\n{b}"))
    kept = re.search(r"kept in (.*)\.$", failed.json["error"]["message"])[1]
    assert Path(kept).read_text() == "## Input\n{b}"


def test_the_command_uses_roles_that_the_settings_name():
    Path("our_roles.py").write_text(
        "from control_layer.prompts import Role\nORDERS = Role('orders', variables=['text'])"
    )
    Path("control-layer.toml").write_text('roles = ["our_roles:ORDERS"]')
    assert prompt("new", "orders", "--set", "grounded=true").json["body"].endswith("{text}\n")
    Path("body.md").write_text("## Input\n{hall}")
    assert prompt("edit", "orders/default", "--file", "body.md").json["settings"] == {
        "grounded": True
    }
    assert "does not supply" in prompt("activate", "orders/default").stderr


def test_a_new_version_that_is_not_what_it_may_seem_says_so():
    Registry().create("triage", "default", "Triage.")
    again = control_layer("prompt", "new", "triage").stderr
    assert "not active" in again
    assert "triage/default was in use" in again
    assert "defined in code" in control_layer("prompt", "new", "extract").stderr
