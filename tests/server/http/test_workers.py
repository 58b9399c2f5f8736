"""What must hold across workers. Each has its own `App`, and they share only the database."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import httpx2
import pytest
from databases import sql
from fastapi import Request

from control_layer._app import App
from control_layer._core.errors import ConflictError, StorageError
from control_layer._server.application import Application
from control_layer._server.http.dependencies import Editor
from control_layer._server.http.errors import ApiError
from control_layer._server.http.key_use import KeyUse
from control_layer._server.pages import submissions
from control_layer._server.pages.rendering import Text, page_router, redirect
from control_layer._store import keys as key_store
from control_layer._store import submissions as submission_store


async def admitted(workers, key, requests):
    asking = (workers[n % len(workers)] for n in range(requests))
    asked = (worker.admit(key, key.requests_per_minute) for worker in asking)
    outcomes = await asyncio.gather(*asked, return_exceptions=True)
    assert all(it is None or isinstance(it, ApiError) for it in outcomes)
    return outcomes.count(None)


async def test_a_limit_is_shared_comes_back_evenly_and_costs_few_writes(database_url, monkeypatch):
    stores, writes, start = [App().keys, App().keys], [], key_store.now()
    key, _ = stores[0].create("бот", "caller", requests_per_minute=1000)
    draw = key_store.Keys.draw
    monkeypatch.setattr(key_store.Keys, "draw", lambda *given: writes.append(1) or draw(*given))
    monkeypatch.setattr(key_store, "now", lambda: start)
    assert await admitted([*map(KeyUse, stores)], key, 3000) == 1000
    assert len(writes) < 250
    monkeypatch.setattr(key_store, "now", lambda: start + timedelta(seconds=15))
    assert await admitted([*map(KeyUse, stores)], key, 1000) == 250


async def test_without_the_database_a_worker_keeps_the_limit_alone(monkeypatch):
    def fail(*_):
        raise StorageError("down")

    keys = App().keys
    key, _ = keys.create("бот", "caller", requests_per_minute=3)
    monkeypatch.setattr(keys, "draw", fail)
    assert await admitted([KeyUse(keys)], key, 10) == 3


async def test_many_uses_of_a_key_are_one_write(monkeypatch):
    keys, noted = App().keys, []
    key, _ = keys.create("бот", "caller", requests_per_minute=1)
    monkeypatch.setattr(keys, "note_use", noted.append)
    use = KeyUse(keys)
    for _ in range(100):
        use.note(key)
    await use.admit(key, 1)  # on the same thread, and so after the notes
    assert noted == [key.id]


def test_admins_who_revoke_each_other_at_once_leave_one(database_url):
    def revoke(name):
        with suppress(ConflictError):
            keys.revoke(name)

    keys = App().keys
    names = [keys.create(f"админ {n}", "admin")[0].name for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(revoke, names))
    assert sum(not key.revoked_at for key in keys.all()) == 1


@pytest.mark.parametrize("fault", [None, ConflictError("Нет."), StorageError("down"), "death"])
async def test_a_form_sent_to_another_worker_waits_for_the_first(database_url, monkeypatch, fault):
    for module in (submissions, submission_store):
        monkeypatch.setattr(module, "SILENCE", timedelta(seconds=0.4 if fault == "death" else 20))
    router, begun, may_end = page_router("/slow"), asyncio.Queue(), asyncio.Event()

    @router.post("")
    async def slow(request: Request, key: Editor, text: Text):
        begun.put_nowait(text)
        if not may_end.is_set():
            await may_end.wait()
            if fault:
                raise fault
        return redirect(request, "/done")

    def send():
        worker = Application(App())
        worker.web.include_router(router)
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(worker), headers=headers)
        return asyncio.create_task(client.post("http://server/slow", data={"text": "тайна"}))

    _, secret = App().keys.create("анна", "editor")
    headers = {"authorization": f"Bearer {secret}", "x-submission": "1"}
    headers["x-requested-with"] = "fetch"
    first = send()
    await begun.get()
    claim, asked = submission_store.Submissions.claim, threading.Event()

    def watched(*given):
        earlier = claim(*given)
        asked.set()
        return earlier

    monkeypatch.setattr(submission_store.Submissions, "claim", watched)
    second = send()
    assert await asyncio.to_thread(asked.wait, 60)
    first.cancel() if fault == "death" else may_end.set()
    await first
    answer = (await second).json()

    is_unknown = fault == "death" or isinstance(fault, StorageError)
    assert (
        answer["error"]["code"] == "already_sent" if is_unknown else answer["location"] == "/done"
    )
    assert begun.qsize() == isinstance(fault, ConflictError)
    assert "тайна" not in str(sql(database_url, "SELECT * FROM submissions"))
