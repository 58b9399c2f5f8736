"""The REST API's names are kept for ever, and its JSON is the command's.

After a deliberate addition: PIN=1 pytest tests/test_server_surface.py
"""

import os
from pathlib import Path

import pytest
from command import control_layer
from server_api import ORDER, Api, sample_reply
from server_process import shared_server

PINNED = Path(__file__).parent / "data" / "rest_api.txt"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory) as running:
        yield running


def kind_of(schema):
    match schema:
        case {"$ref": reference}:
            return reference.rpartition("/")[2]
        case {"anyOf": choices}:
            return "|".join(map(kind_of, choices))
        case {"enum": values}:
            return "|".join(map(repr, values))
        case {"items": item}:
            return f"[{kind_of(item)}]"
        case {"properties": fields}:
            optional = fields.keys() - schema.get("required", ())
            return " ".join(
                f"{n}{'?' * (n in optional)}:{kind_of(fields[n])}" for n in sorted(fields)
            )
    return schema.get("format") or schema.get("type", "any")


def surface(description):
    def body(part):
        return "".join(kind_of(it.get("schema", {})) for it in part.get("content", {}).values())

    for path, operations in description["paths"].items():
        for method, it in operations.items():
            takes = [parameter["name"] for parameter in it.get("parameters", ())]
            takes += filter(None, [body(it.get("requestBody", {}))])
            gives = (f"{s} {body(r)}".strip() for s, r in it["responses"].items() if s.isdigit())
            call = f"{it['operationId']}({', '.join(takes)}) -> {', '.join(gives)}"
            yield f"{path} {method.upper()} {it['x-role']} {call}"
    for name, schema in description["components"]["schemas"].items():
        yield f"{name} = {kind_of(schema)}"


def test_the_routes_and_fields_are_those_that_were_released(server):
    today = sorted(surface(server.client("caller").get("/openapi.json").json()))
    if os.environ.get("PIN"):
        PINNED.write_text("".join(f"{line}\n" for line in today), "utf-8")
    assert today == PINNED.read_text("utf-8").splitlines()


def test_the_api_and_the_command_give_the_same_json(server, monkeypatch):
    def printed(words):
        return control_layer(*words.split(), "--json").json

    monkeypatch.chdir(server.folder)
    api = Api(server)
    server.upstream.script(sample_reply("00-contract"))
    document = api.result(api.send_sample("c", "00-contract"))["document_id"]
    server.upstream.script('{"item": "a", "count": 1}')
    version = api.post("/api/prompts", 201, role="orders", body="Извлеки.", schema=ORDER)["id"]
    api.post("/api/golden/orders", 201, cases=[{"input": "a", "expected": {"item": "a"}}])
    run = api.result(api.post("/api/evals", 202, version=version))

    assert printed(f"prompt show {version}") == api.get(f"/api/prompts/{version}")
    assert printed("prompt history orders") == api.every("/api/roles/orders/history")
    assert printed("golden list orders") == api.every("/api/golden/orders")
    assert printed("contract show c") == api.get("/api/contracts/c/specification")
    assert printed("contract history c") == api.every("/api/contracts/c/history")[::-1]
    assert printed(f"contract document {document}") == api.get(f"/api/documents/{document}") | {
        "calls": api.every(f"/api/documents/{document}/calls")
    }
    shown = printed(f"eval show {run['id']}")
    assert shown["results"] == api.every(f"/api/evals/{run['id']}/results")
    assert run.keys() - shown.keys() == {"done", "total"}
    ours, theirs = api.get("/api/calls/stats"), printed("audit stats")
    assert ours.keys() - theirs.keys() == {"outcomes"}
    assert ours["latency_ms"].keys() <= theirs["latency_ms"].keys()
