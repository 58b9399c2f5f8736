"""Every page with a million calls, 2,000 contracts and 10,000 versions, and with a tenth of each.

    python benchmarks/pages.py [--scale 0.1] [--only calls]

The real application answers in this process, on SQLite, to a reader in Moscow. Each figure is the
least CPU time of 5, taken in turns. Exits with 1 if a page takes over twice as long, or if a page's
route is left out. At a small scale, a list that does not fill its page yet shows a high ratio.

The calls span 30 days, and are stored as the audit's sink stores them. One contract in three has
an applied amendment with a question, and a held one. One version in ten has a run, and was active.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
import uuid
from contextlib import chdir
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from urllib.parse import unquote

from fastapi.routing import iter_route_contexts
from starlette.testclient import TestClient

from control_layer._app import App
from control_layer._audit.database.ingest import read_entry, store
from control_layer._audit.lines import encode_line
from control_layer._server.application import Application
from control_layer._server.fastapi_app import create_fastapi_app
from control_layer._server.http.paging import cursor_at
from control_layer._server.pages.rendering import url
from control_layer._store.columns import now
from control_layer._store.tables.evals import eval_runs, eval_samples
from control_layer._store.tables.prompts import activations, prompts
from control_layer.contracts import Ledger
from control_layer.evals import Case, Evals

CALLS, CONTRACTS, VERSIONS = 1_000_000, 2_000, 10_000
ROUNDS, LIMIT = 5, 2
END = datetime.now(UTC)
USERS = [f"служба-{number}" for number in range(10)]
BODY = "Извлеки заказ из письма.\n" * 80
TABLE = "name,quantity,unit,unit_price,billing\n" + "".join(
    f"Стойка {row},1,шт.,1000,monthly\n" for row in range(1, 6)
)
# The last is a picture of one page of a scan.
NOT_PAGES = ("/api/", "/docs", "/openapi.json", "/static", "/contracts/documents/{id}/pages/")


def audit_lines(count, versions):
    """Three models, and a new pair of versions every ten days. Half of the failures fall back."""
    chance, modes = random.Random(0), ["timeout", "schema_violation"] * 10 + ["refusal"]
    for number in range(count):
        mode = chance.choice(modes) if chance.random() < 0.1 else "none"
        line = {
            "audit_id": f"{chance.getrandbits(128):032x}",
            "request_id": f"request-{number}",
            "timestamp": (END - timedelta(days=30) * (1 - number / count)).isoformat(),
            "model": chance.choice(["small", "medium", "large"]),
            "prompt_version": versions[number * 3 // count * 2 + number % 2],
            "user": chance.choice(USERS),
            "failure_mode": mode,
            "latency_ms": round(chance.lognormvariate(7, 1)),
            "input_tokens": chance.getrandbits(11),
            "cost": f"0.00{chance.getrandbits(13):04}",
        }
        if mode != "none" and chance.random() < 0.5:
            yield line | {"final": False}
            line |= {"event": "fallback", "model": "spare", "failure_mode": "none"}
        yield line


def calls(app, count, versions):
    entries = (read_entry(encode_line(line)) for line in audit_lines(count, versions))
    with app.database.write("audit") as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -250000")
        while batch := list(islice(entries, 20_000)):
            store(connection, batch)
        connection.exec_driver_sql("PRAGMA cache_size = -2000")
    assert app.calls.summary().calls == count
    (newest,) = app.calls.recent(limit=1)
    middle = {"first": END.date() - timedelta(20), "last": END.date() - timedelta(10)}
    periods = [{"period": it} for it in ("hour", "day", "week", "month", "year")] + [middle]
    month = {"period": "month"}
    return [
        *(url("calls", *path, **period) for path in ((), ("list",)) for period in periods),
        url("calls", **month, model="LARGE"),
        url("calls", **month, model="spare", version=versions[2]),
        url("calls", "list", **month, outcome="failed", user=USERS[7].upper()),
        url("calls", "list", **month, outcome="ok", failure="timeout"),
        url("calls", "list", **middle, model="spare", asked="fallback"),
        url("calls", "list", **month, outcome="failed", user="никто"),
        *(
            url("calls", "find", id=typed)
            for typed in (f"chatcmpl-{newest.audit_id}", newest.audit_id[:8], "request-7", "0" * 9)
        ),
        url("calls", newest.audit_id),
        "/keys",
    ]


def clerk(prompt):
    """Scripted: it reads the clauses that `amend` writes, and doubts that of a second paper."""
    text = prompt.rpartition("<document>")[2]
    price = re.search(r"С (\S+) цена услуги «Стойка (\d)» равна (\d+) руб\.", text)
    change = {"op": "UPDATE", "target_id": f"r{price[2]}", "fields": {"unit_price": price[3]}}
    change |= {"effective_date": price[1], "source_quote": price[0]}
    ops = [change | {"confidence": 1 if price[2] == "1" else 0.3}]
    if unclear := re.search(r"Порядок доступа.*\.", text):
        ops += [
            {"op": "UNRESOLVED", "reason": "Неясно", "source_quote": unclear[0], "confidence": 1}
        ]
    return json.dumps({"mode": "patch", "ops": ops})


def amend(ledger, name, number, more=""):
    text = (
        f"Дополнительное соглашение № {number} от 01.0{number}.2021\nк Договору № {name}\n\n"
        f"С 01.0{number}.2021 цена услуги «Стойка {number}» равна 2000 руб.\n{more}"
    )
    return ledger.apply(name, (f"{number}.txt", text.encode())).document_id


def contracts(app, client, count):
    ledger = Ledger(clerk, registry=app.registry)
    for number in reversed(range(count)):
        name, terms = f"ЦОД-{number}", {"currency": "RUB", "vat_basis": "excluded"}
        ledger.import_specification(name, ("a.csv", TABLE.encode()), date=date(2020, 1, 1), **terms)
        ledger.edit(name, customer=f"ООО «Заказчик {number // 2}»")
        if number % 3 == 0:
            applied = amend(ledger, name, 1, "Порядок доступа стороны согласуют отдельно.")
            held = amend(ledger, name, 2)
    assert ledger.document(held).status == "held"
    question = ledger.questions(name)[0]
    ingest = client.post("/api/ingests", files={"files": ("a.txt", "Договор № 1".encode())})
    tabs = "specification", "history", "documents", "details", "queue", "questions"
    whose = {}, {"contract": name}, {"customer": "заказчик 0»"}
    return [
        *(url("contracts", search=it) for it in ("", "цод", "заказчик 0»", "нет такого")),
        *(url("contracts", it) for it in ("queue", "questions", "archive", "import")),
        *(url("contracts", it, contract=name) for it in tabs),
        url("contracts", "export", contract=name, format="csv"),
        *(url("contracts", "documents", it) for it in (applied, held)),
        *(url("contracts", "documents", held, it) for it in ("correct", "replies", "next")),
        url("contracts", "questions", question.id),
        url("contracts", "archive", "ingests", ingest.raise_for_status().json()["id"]),
        *(url("contracts", "statement", month="2021-01", **it) for it in whose),
        url("contracts", "statement", "export", month="2021-01", format="csv", contract=name),
        *(url("contracts", "changes", **{"from": "2021-01-01"}, **it) for it in whose),
    ]


def copy_versions(connection, first, count):
    """Of the one real version, its run and its activation."""
    version, run, sample, activation = (
        connection.execute(query).mappings().one()
        for query in (
            prompts.select().where(prompts.c.id == first),
            eval_runs.select(),
            eval_samples.select(),
            activations.select().where(activations.c.version_id == first),
        )
    )
    draw, versions = random.Random(0), [version]
    for n in range(1, count):
        own = {"id": str(uuid.uuid4()), "name": f"v{n}", "body": f"{BODY}{n}", "is_active": False}
        parent = draw.choice(versions[-5:])
        versions.append({**version, **own, "parent_id": parent["id"], "created_at": now()})
    runs = [
        {**run, "id": str(uuid.uuid4()), "version_id": one["id"], "started_at": now()}
        for one in versions[10::10]
    ]
    switches = [
        {**activation, "number": n, "version_id": one["version_id"]}
        for n, one in enumerate(runs, 100)
    ]
    connection.execute(prompts.insert(), versions[1:])
    connection.execute(eval_runs.insert(), runs)
    connection.execute(eval_samples.insert(), [{**sample, "run_id": one["id"]} for one in runs])
    connection.execute(activations.insert(), switches)
    return [one["id"] for one in versions], run["id"], runs[-1]["id"]


def prompts_and_evals(app, client, count):
    first = app.registry.create("orders", "v0", BODY, schema={"type": "object"})
    evals = Evals(app.registry, lambda _: json.dumps({"count": 1}))
    evals.golden.add("orders", [Case(id="one", input="Одна стойка", expected={"count": 1})])
    evals.run(first.id)
    with app.database.write() as connection:
        ids, old, new = copy_versions(connection, first.id, count)
    app.registry.activate(ids[-20])
    job = client.post("/api/evals/compare", json={"old": ids[0], "new": ids[1]}).json()["id"]
    return ids, [
        *("/", "/signin", "/language/en?next=/prompts", "/prompts", "/prompts/new"),
        *(f"/prompts/roles/orders{it}" for it in ("", "/history", "/rollback")),
        f"/prompts/roles/orders?cursor={cursor_at(ids[count // 2])}",
        *(f"/prompts/{ids[-1]}{it}" for it in ("", "/edit", "/activate")),
        f"/prompts/diff?v={ids[0]}&v={ids[-1]}",
        *("/evals", "/evals/roles/orders", "/evals/golden/orders"),
        "/evals/golden/orders/case?id=one",
        *(f"/evals/runs/{old}", f"/evals/pair?v={old}&v={new}"),
        *(f"/evals/jobs/{job}", f"/jobs/{job}", f"/jobs/{job}/progress"),
    ]


def site(scale, only):
    """A client, and the addresses of the pages."""
    started = time.process_time()
    os.environ["CONTROL_LAYER_HOME"] = f"home-{scale}"
    app = App()
    for user in USERS:
        secret = app.keys.create(user, "admin")[1]
    headers = {"authorization": f"Bearer {secret}", "accept": "text/html"}
    client = TestClient(Application(app), headers=headers)
    client.cookies["control_layer_zone"] = "Europe/Moscow"
    ids, pages = prompts_and_evals(app, client, max(round(VERSIONS * scale), 50))
    pages = pages if only in (None, "prompts") else []
    if only in (None, "contracts"):
        pages += contracts(app, client, max(round(CONTRACTS * scale), 1))
    if only in (None, "calls"):
        pages += calls(app, round(CALLS * scale), ids[-6:])
    print(f"Filled {scale:g} of the full size in {time.process_time() - started:.0f} s", flush=True)
    return client, pages


def least_times(requests, visited):
    times = [[] for _ in requests]
    for _ in range(ROUNDS):
        for (client, address), taken in zip(requests, times, strict=True):
            started = time.process_time()
            answer = client.get(address).raise_for_status()
            taken.append((time.process_time() - started) * 1000)
            visited.update(it.url.path for it in (*answer.history, answer))
    return map(min, times)


def left_out(visited):
    routes = [
        it for it in iter_route_contexts(create_fastapi_app().routes) if "GET" in (it.methods or ())
    ]
    reached = {next(it.path for it in routes if it.path_regex.match(path)) for path in visited}
    return sorted(it for it in {it.path for it in routes} - reached if not it.startswith(NOT_PAGES))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=["calls", "contracts", "prompts"])
    options = parser.parse_args()
    os.environ.update(CONTROL_LAYER_MODEL="openai:unused", OPENAI_API_KEY="unused")
    os.environ.pop("CONTROL_LAYER_DATABASE_URL", None)
    (small, few), (large, many) = (site(options.scale / n, options.only) for n in (10, 1))
    ratios, visited = [], set()
    for one, other in zip(few, many, strict=True):
        less, more = least_times([(small, one), (large, other)], visited)
        ratios.append(more / less)
        name = re.sub("[0-9a-f-]{32,36}", "ID", unquote(other))
        print(f"{less:7.1f} ms{more:8.1f} ms{more / less:6.2f}x  {name}", flush=True)
    print(f"{len(ratios)} pages, from {min(ratios):.2f} to {max(ratios):.2f} times")
    if missing := [] if options.only else left_out(visited):
        print("Left out:", *missing)
    return max(ratios) > LIMIT or bool(missing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sys.exit(main())
