"""A form that is sent again, because its answer was lost, is carried out once.

`forms.js` names each submission in a header, and keeps the name until it has an answer. Of a
redirect, the address and the notice are kept. A fragment is never kept: it may show a secret.
"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from control_layer._core.errors import StorageError
from control_layer._language.messages import Message
from control_layer._server.http.access import CSRF_FIELD, authenticate
from control_layer._server.http.errors import ApiError, as_api_error
from control_layer._server.http.responses import JsonResponse
from control_layer._store.keys import digest
from control_layer._store.submissions import SILENCE, Earlier, Submissions

_POLL_SECONDS = 0.2
_MAY_HAVE_CHANGED_SOMETHING = ("internal_error", "database_unavailable")


class OnceRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def once(request: Request) -> Response:
            if request.method != "POST" or not (name := request.headers.get("x-submission")):
                return await handle(request)
            key = await authenticate(request)
            store, id = Submissions(request.state.app.database), digest(f"{key.id}/{name}")
            async with request.form() as form:
                content = await run_in_threadpool(_digest_of, request.url.path, form)
                while earlier := await run_in_threadpool(store.claim, id, content):
                    if not earlier.is_running:
                        return _answer_again(earlier, content)
                    await asyncio.sleep(_POLL_SECONDS)
                return await _carry_out(store, id, handle(request))

        return once


def _digest_of(path: str, form: FormData) -> str:
    parts: list[object] = [path]
    for name, value in form.multi_items():
        if not isinstance(value, str):
            content = hashlib.file_digest(value.file, "sha256")  # type: ignore[call-overload]
            parts.append([name, value.filename, content.hexdigest()])
            value.file.seek(0)
        elif name != CSRF_FIELD:
            parts.append([name, value])
    return digest(json.dumps(parts))


async def _carry_out(store: Submissions, id: str, work: Awaitable[Response]) -> Response:
    async def beat() -> None:
        while True:
            await asyncio.sleep(SILENCE.total_seconds() / 4)
            await _record(store.keep_alive, id)

    beating = asyncio.create_task(beat())
    try:
        response = await work
    except Exception as error:
        if as_api_error(error).code in _MAY_HAVE_CHANGED_SOMETHING:
            await _record(store.finish, id, {})
        else:
            await _record(store.release, id)
        raise
    finally:
        beating.cancel()
    if response.status_code >= 400:
        await _record(store.release, id)
    elif isinstance(response, JsonResponse):
        notice = response.headers.get("set-cookie", "")
        await _record(store.finish, id, json.loads(bytes(response.body)) | {"notice": notice})
    else:
        await _record(store.finish, id, {})
    return response


async def _record(write: Callable[..., None], *values: object) -> None:
    """What was done stays done. Unrecorded, the submission falls silent, and counts as unknown."""
    with suppress(StorageError):
        await run_in_threadpool(write, *values)


def _answer_again(earlier: Earlier, content: str) -> Response:
    location = earlier.answer.get("location")
    if location and earlier.digest == content:
        notice = earlier.answer["notice"]
        return JsonResponse({"location": location}, 200, {"set-cookie": notice} if notice else {})
    if location:
        said = Message(
            "The form went through the first time, without what you have changed since. "
            "If you send it again, that is done in addition."
        )
    else:
        said = Message(
            "The server already had this form, but its answer was lost. Check what came of it: "
            "if you send it again, it is done anew."
        )
    error = ApiError(409, "already_sent", said).body()["error"]
    return JsonResponse({"error": error | {"location": location}}, 409)
