"""What users stored with any release opens whole. `released/record.py` made the folders."""

import json
import re
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import pytest
from command import control_layer
from databases import sql
from server_process import Server

from control_layer.contracts import ROLES, Ledger
from control_layer.contracts._labels.chains import as_a_reply
from control_layer.evals import Case, Evals, Item, Score
from control_layer.prompts import Registry, Role

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
CONTRACT = "ЦОД-14/26"


def exact(text):
    return json.loads(text, parse_float=Decimal)


def do(words, *others):
    ran = control_layer(*words.split(), *others, "--json")
    assert ran.status == 0, ran
    return exact(ran.stdout)


def as_far_as(then, now):
    """`now` without the fields that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as(then[name], now[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


def restore(folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return json.loads(Path("seen.json").read_text("utf-8"))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_database_and_its_log_read_as_they_did_and_take_more(
    release, kind, upstream, request, monkeypatch
):
    seen = restore(release / kind)
    Path("home").rename(".control-layer")
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.openai_url)
    if kind == "postgres":
        url = request.getfixturevalue("postgres").restore("database.sql")
        monkeypatch.setenv("CONTROL_LAYER_DATABASE_URL", url)

    for words, printed in seen["commands"].items():
        assert as_far_as(exact(printed), do(words)) == exact(printed), words

    with Server(upstream, keys=seen["keys"]) as server:
        for path, given in seen["routes"].items():
            assert as_far_as(given, server.client("admin").get(path).json()) == given, path
        assert server.client("caller").get("/v1/models").status_code == 401

    # An answer from another address is asked for again, and the scripted server's port is new.
    answers = Path("answers.jsonl")
    answers.write_bytes(re.sub(rb',"batch_server":"\w+"', b"", answers.read_bytes()))
    do("run --prompt orders --input batch.jsonl --output answers.jsonl")
    assert not upstream.requests, "the batch was finished"

    upstream.script('{"item": "шкафы", "count": 1}')
    assert do("run шкаф --prompt orders")["prompt_version"]
    assert do("audit stats")["calls"] == exact(seen["commands"]["audit stats"])["calls"] + 1
    (held,) = [it for it in do(f"contract list {CONTRACT}") if it["status"] == "held"]
    assert do(f"contract approve {held['id']}")["status"] == "applied"


def test_exports_go_into_an_empty_database(release):
    commands = restore(release / "sqlite")["commands"]

    def assert_same(words, fields):
        then = [{name: it[name] for name in it.keys() & fields} for it in exact(commands[words])]
        assert as_far_as(then, do(words)) == then

    do("prompt import exports/prompts")
    assert_same("prompt list orders", ["id", "name", "body", "schema", "settings", "notes"])
    do("golden import orders exports/golden.jsonl")
    assert_same("golden list orders", ["id", "input", "expected", "critical"])
    then = exact(commands[f"contract show {CONTRACT}"])
    then.pop("waiting", None)  # a held document is no part of an export
    for kind in ("csv", "xlsx"):
        do(f"contract import {kind} exports/specification.{kind}")
        now = do(f"contract show {kind}")
        for it in (then, now):
            it["rows"] = [row | {"id": None} for row in it["rows"]]
        assert as_far_as(then, now) == then | {"contract": kind}


@pytest.mark.parametrize("edited", [False, True])
def test_a_default_prompt_is_upgraded_unless_it_was_edited(edited):
    restore(RELEASES[0] / "sqlite")
    Path("home").rename(".control-layer")
    plain = Registry()  # it has no roles, so it upgrades nothing
    old = plain.active("diff")
    own = plain.activate(plain.edit(old.id, old.body + "!").id) if edited else None

    listed = control_layer("prompt", "list")
    new = plain.get("diff/default") if not edited else plain.list("diff")[0]
    assert (new.parent_id, "facts" in new.body, plain.get(old.id).body) == (old.id, True, old.body)
    assert plain.active("diff").id == (own or new).id
    assert ("diff has a newer default" in listed.stderr) == edited
    if not edited:
        latest = plain.history("diff")[0]
        assert (latest.kind, "new default" in latest.note) == ("upgrade", True)
        plain.rollback("diff")
        assert Registry(roles=ROLES).active("diff").id == old.id


def test_what_a_release_left_held_is_read_again(release):
    restore(release / "sqlite")
    Path("home").rename(".control-layer")
    (held,) = Ledger().documents(status="held")
    reply = as_a_reply(held.proposal)
    for op in reply["ops"]:
        op["confidence"] = 1
    outcome = Ledger(lambda prompt: reply).reread(held.id)
    assert (outcome.status, outcome.document_id) == ("applied", held.id), outcome.reasons


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_runs_of_the_first_release_keep_its_figures_whatever_scored_them(
    kind, request, monkeypatch
):
    restore(RELEASES[0] / kind)
    Path("home").rename(".control-layer")
    url = "sqlite:///.control-layer/control-layer.db"
    if kind == "postgres":
        url = request.getfixturevalue("postgres").restore("database.sql")
        monkeypatch.setenv("CONTROL_LAYER_DATABASE_URL", url)
    by_position, in_code = str(sql(url, "SELECT id FROM eval_runs")[0][0]), str(uuid.uuid4())
    for table, key in (("eval_runs", "id"), ("eval_samples", "run_id")):
        sql(url, f"CREATE TABLE twin AS SELECT * FROM {table}")
        sql(url, f"UPDATE twin SET {key} = '{in_code}'")
        sql(url, f"INSERT INTO {table} SELECT * FROM twin")
        sql(url, "DROP TABLE twin")

    def as_if(run_id, label, value, right, size):
        """What that release stores for two cases with this label, both answered with `value`."""
        f1 = right / size
        field = dict.fromkeys(("precision", "recall", "f1"), f1)
        counts = {"right": 2 * right, "given": 2 * size, "wanted": 2 * size}
        figures = field | {"exact_match": 0, "by_field": {"a": field | counts}}
        cases = [{"id": it, "input": it, "expected": label} for it in ("exact", "plain")]
        for table, key, column, change in (
            ("eval_runs", "id", "cases", lambda _: cases),
            ("eval_runs", "id", "summary", lambda it: it | figures),
            ("eval_samples", "run_id", "content", lambda it: it | {"value": value}),
        ):
            where = f"WHERE {key} = '{run_id}'"
            stored = json.loads(sql(url, f"SELECT {column} FROM {table} {where}")[0][0])
            sql(url, f"UPDATE {table} SET {column} = '{json.dumps(change(stored))}' {where}")

    as_if(by_position, {"a": [1, 2, 3, 4]}, {"a": [2, 1, 3, 4]}, 2, 4)
    as_if(in_code, {"a": "x y z w"}, {"a": "w x y q"}, 3, 4)

    def words(expected, actual):
        return Score(*([Item("a", word) for word in it["a"].split()] for it in (expected, actual)))

    evals = Evals(Registry())
    old = evals.get(by_position).to_dict()
    assert (old["f1"], old["results"][0]["missed"]) == (0.5, ["a[0]: 1", "a[1]: 2"])
    assert evals.rescore(by_position, [Case(input="other", expected={})]).f1 == 1

    # With the role's scorer at hand on one database, and gone on the other.
    reader = Evals(Registry(roles=[Role("orders", scorer=words)])) if kind == "sqlite" else evals
    first_read = reader.get(in_code)
    assert (first_read.f1, first_read.results[0].f1) == (0.75, 0.75 if kind == "sqlite" else 0)
    assert ("0.1.0" in first_read.scorer["name"]) == (kind == "postgres")
    assert evals.get(in_code).to_dict() == first_read.to_dict()
