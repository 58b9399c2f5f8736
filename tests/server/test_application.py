"""What every request passes, and the commands that start the server and make its keys."""

import socket
import time

import pytest
from command import control_layer
from databases import sql
from server_process import Server, eventually, server  # noqa: F401

from control_layer._core.errors import NotFoundError


def error_of(response, status):
    assert response.status_code == status, response.text
    assert response.headers["x-request-id"]
    error = response.json()["error"]
    if response.url.path.startswith("/v1/"):
        assert error.pop("request_id") == response.headers["x-request-id"]
    assert list(error) == ["message", "type", "param", "code"]
    return error


def test_a_key_is_shown_once_kept_as_a_hash_and_revoked_within_two_seconds(database_url):
    with Server(keys={}) as running:
        made = control_layer("key", "create", "Биллинг", "--role", "admin", "--json").json
        client = running.client(key=made["key"])
        assert client.get("/metrics").status_code == 200
        assert made["key"][3:] not in str(sql(database_url, "SELECT * FROM access_keys"))
        assert control_layer("key", "create", "Биллинг").status == 1

        assert control_layer("key", "limit", "Биллинг", "60").status == 0
        assert control_layer("key", "revoke", "Биллинг").status == 0
        time.sleep(2)
        assert error_of(client.get("/metrics"), 401)["code"] == "invalid_api_key"
        (listed,) = control_layer("key", "list", "--json").json
        assert listed["revoked_at"]
        assert listed["last_used_at"]
        assert listed["requests_per_minute"] == 60
        assert "key" not in listed


def test_the_first_start_gives_a_link_that_makes_one_admin():
    with Server(keys={}) as first:
        assert first.url.startswith("http://127.0.0.1:")
        token = first.signin_url.removeprefix(f"{first.url}/signin?token=")
        key, secret = first.key_store.admit_first_admin(token)
        assert key.role == "admin"
        assert first.client(key=secret).get("/metrics").status_code == 200
        with pytest.raises(NotFoundError):
            first.key_store.admit_first_admin(token, "second")
        assert first.key_store.invite_first_admin() is None
        assert first.stop() == 0


def test_errors_have_one_shape_and_every_response_an_id(server):  # noqa: F811
    client = server.client("admin")
    assert error_of(client.get("/v1/nothing"), 404)["type"] == "not_found_error"
    assert error_of(client.get("/api/nothing"), 404)["code"] == "not_found"
    assert error_of(client.post("/healthz"), 405)["code"] == "method_not_allowed"
    assert error_of(server.client().get("/metrics"), 401)["code"] == "missing_api_key"
    for given, kept in (("trace-7", True), ("two words", False)):
        response = client.get("/healthz", headers={"x-request-id": given})
        assert (response.headers["x-request-id"] == given) is kept

    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as raw:
        raw.sendall(b"POST /v1/x HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 413")


def test_a_port_in_use_and_a_bad_model_are_one_line_each():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        finished = control_layer("serve", "--port", taken.getsockname()[1])
    assert finished.status == 1
    assert "Choose another --host or --port" in finished.stderr
    finished = control_layer("serve", "--port", 0, env={"CONTROL_LAYER_MODEL": "gpt"})
    assert finished.status == 1
    assert "Unknown model" in finished.stderr


def test_a_pages_language_does_not_reach_the_next_request_on_its_connection(server):  # noqa: F811
    page = b"GET /signin HTTP/1.1\r\nHost: x\r\nAccept-Language: ru\r\n\r\n"
    api = b"GET /api/nothing HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as raw:
        raw.sendall(page + api)
        with raw.makefile(encoding="utf-8") as replies:
            both = replies.read()
    assert 'lang="ru"' in both
    assert "There is nothing at this address." in both
