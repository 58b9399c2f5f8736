import json
import re
import shlex
import sys
from pathlib import Path

from command import control_layer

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
    assert prompt("rollback", "orders").json["id"] == first["id"]
    assert [line["kind"] for line in prompt("history", "orders").json] == [
        "rollback",
        "manual",
        "first",
    ]

    prompt("export", "out")
    assert len(prompt("import", "out", env={"CONTROL_LAYER_HOME": "elsewhere"}).json) == 3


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
