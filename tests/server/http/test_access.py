"""Every route of the application, with no key, a revoked key, each role and a browser's cookie."""

import asyncio
import re
import time

import pytest
from fastapi.routing import iter_route_contexts
from server_process import shared_server

from control_layer._app import App
from control_layer._server.application import Application
from control_layer._server.http.access import SESSION_COOKIE
from control_layer._server.http.dependencies import Requires
from control_layer._server.http.key_cache import KeyCache
from control_layer._store.keys import ROLES

OPEN = ("/healthz", "/signin", "/signin/first", "/language/{language}")
FOR_CALLERS = {
    "GET /api/roles",
    "GET /api/roles/{role}/active",
    "POST /api/roles/{role}/run",
    "GET /metrics",
    "GET /openapi.json",
    "GET /docs",
}
FOR_ADMINS = {
    "POST /api/prompts/{id:path}/activate",
    "POST /api/roles/{role}/rollback",
    "DELETE /api/roles/{role}",
    "POST /api/evals/promote",
    "POST /api/golden/{role}/from-call",
    "GET /api/keys",
    "POST /api/keys",
    "POST /api/keys/{name}/limit",
    "DELETE /api/keys/{name}",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with shared_server(tmp_path_factory) as running:
        yield running


@pytest.fixture
def routes():
    """Method, a path that fits, and the lowest role. Mounted static files have no methods."""
    application = Application(App())
    found = [
        (method, re.sub(r"\{.*?\}", "0", route.path), lowest_role(method, route))
        for route in iter_route_contexts([*application.plain.routes, *application.web.routes])
        for method in sorted((route.methods or set()) - {"HEAD"})
        if route.path not in OPEN
    ]
    assert len(found) > 50
    return found


def lowest_role(method, route):
    name = f"{method} {route.path}"
    if name in FOR_CALLERS or route.path.startswith("/v1/"):
        return "caller"
    if route.path.startswith("/api/"):
        return "admin" if name in FOR_ADMINS else "editor"
    return max(roles_asked(route.dependant), key=ROLES.index, default="caller")


def roles_asked(dependant):
    for need in dependant.dependencies:
        yield from [need.call.role] if isinstance(need.call, Requires) else roles_asked(need)


def browser(server, role):
    (key,) = (key for key in server.key_store.all() if key.name == role and not key.revoked_at)
    client = server.client()
    client.cookies.set(SESSION_COOKIE, server.key_store.open_session(key))
    return client


def is_sent_to_sign_in(response):
    to_the_page = response.headers.get("location", "").startswith("/signin")
    return response.status_code == 401 or (to_the_page and not is_for_programs(response))


def is_for_programs(response):
    return response.request.url.path.startswith(("/api/", "/v1/", "/metrics", "/openapi.json"))


def test_no_route_answers_without_a_key_or_with_a_revoked_one(server, routes):
    _, secret = server.key_store.create("leaver", "admin")
    revoked, signed_in = server.client(key=secret), browser(server, "leaver")
    assert revoked.get("/api/keys").status_code == signed_in.get("/api/keys").status_code == 200
    assert server.client("admin").delete("/api/keys/leaver").json()["revoked_by"] == "admin"
    time.sleep(2)
    for client in (server.client(), revoked, signed_in):
        for method, path, _ in routes:
            response = client.request(method, path)
            assert is_sent_to_sign_in(response), (method, path, response.status_code)
            if is_for_programs(response):
                assert response.json()["error"]["type"] == "authentication_error"


@pytest.mark.parametrize("role", ROLES)
def test_each_role_reaches_its_routes_and_no_others(server, routes, role):
    client = server.client(role)
    for method, path, lowest in routes:
        status = client.request(method, path).status_code
        if ROLES.index(role) < ROLES.index(lowest):
            assert status == 403, (method, path, status)
        else:
            assert status not in (401, 403), (method, path, status)
            assert status < 500, (method, path, status)


def test_a_browser_changes_nothing_without_its_own_csrf_token(server, routes):
    def token_of(client):
        return re.search(r'data-csrf-token="(\w+)"', client.get("/docs").text)[1]

    ours, others = browser(server, "admin"), browser(server, "admin")
    for headers in ({}, {"x-csrf-token": token_of(others)}):
        for method, path, _ in routes:
            if method != "GET":
                assert ours.request(method, path, headers=headers).status_code == 403, path

    new = {"role": "signed", "body": "Ответь."}
    made = ours.post("/api/prompts", json=new, headers={"x-csrf-token": token_of(ours)})
    assert made.json()["created_by"] == "admin"
    cases = {"file": ("cases.jsonl", '{"input": "a", "expected": "b"}')}
    form = {"csrf_token": token_of(ours)}
    assert ours.post("/api/golden/signed/import", files=cases, data=form).status_code == 201


def test_a_body_is_not_read_before_the_key(server):
    broken = {"content": "{", "headers": {"content-type": "application/json"}}
    assert server.client().post("/api/prompts", **broken).status_code == 401


def test_the_docs_page_needs_nothing_from_outside(server):
    page = server.client("caller").get("/docs")
    assets = re.findall(r'(?:src|href)="(?!data:)(.*?)"', page.text)
    assert len(assets) == 3
    assert [server.client().get(asset).status_code for asset in assets] == [200] * 3
    assert "default-src 'self'" in page.headers["content-security-policy"]


async def test_requests_share_a_few_reads_of_the_keys(monkeypatch):
    keys, reads = App().keys, []
    _, secret = keys.create("app", "caller")
    edition = keys.edition
    monkeypatch.setattr(keys, "edition", lambda: reads.append(1) or edition())
    cache = KeyCache(keys)
    found = await asyncio.gather(*(cache.find(given) for given in [secret, "wrong"] * 500))
    assert [key and key.name for key in found] == ["app", None] * 500
    assert all([await cache.find(secret) for _ in range(1000)])
    assert len(reads) < 10
