"""One call through the server, and what came of it."""

import asyncio
import json
import time
from dataclasses import dataclass

import aiohttp
from script import SCHEMA

_GIVE_UP_SECONDS = 60
_FORMAT = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}


@dataclass(slots=True)
class Result:
    number: int
    user: str
    began: float
    ended: float = 0
    outcome: str = "unreadable"
    """`answered`, `left`, `lost` (no whole response came), or the name of a failure."""
    audit_id: str | None = None
    wrong: str | None = None
    """What was returned, if it is not the call's own value."""


async def make_call(session, url, keys, call):
    result = Result(call.number, call.user, time.monotonic())
    path, body = _request(call)
    headers = {"authorization": f"Bearer {keys[call.user]}"}
    if call.reconnects:
        headers["connection"] = "close"
    try:
        async with (
            asyncio.timeout(call.leaves_after or _GIVE_UP_SECONDS),
            session.post(url + path, json=body, headers=headers) as response,
        ):
            text = await response.text()
    except TimeoutError:
        result.outcome = "left" if call.leaves_after else "no end"
    except aiohttp.ClientError:
        result.outcome = "lost"
    else:
        result.audit_id = response.headers.get("x-control-layer-audit-id")
        try:
            result.outcome, is_right = _read(call, response.status, text)
        except (ValueError, LookupError, TypeError):
            is_right = False
        result.wrong = None if is_right else f"{call}: {text}"
    result.ended = time.monotonic()
    return result


def _request(call):
    if call.route == "role":
        return "/api/roles/orders/run", {"input": call.question, "model": call.model}
    body = {
        "model": call.model,
        "messages": [{"role": "user", "content": call.question}],
        "stream": call.route.endswith("streamed"),
    }
    if call.route.startswith("json"):
        body["response_format"] = _FORMAT
    return "/v1/chat/completions", body


def _read(call, status, body):
    """The outcome, and whether all that came is the call's own."""
    if status != 200:
        return json.loads(body)["error"]["code"], True
    if call.route == "role":
        packet = json.loads(body)
        if packet["ok"]:
            return "answered", packet["value"] == call.expected
        return packet["failure_mode"], packet["value"] is None
    text, ending = _read_stream(body) if call.route.endswith("streamed") else _read_whole(body)
    if call.route.startswith("json"):
        return "answered", ending == "stop" and json.loads(text) == call.expected
    if ending == "stop":
        return "answered", text == call.expected
    # Text that is marked as cut off, or that an error follows, must be a start of the right text.
    return ending, call.expected.startswith(text)


def _read_whole(body):
    (choice,) = json.loads(body)["choices"]
    return choice["message"]["content"], choice["finish_reason"]


def _read_stream(body):
    *events, last = (event.removeprefix("data: ") for event in body.split("\n\n") if event)
    choices = [json.loads(event)["choices"][0] for event in events]
    text = "".join(choice["delta"].get("content") or "" for choice in choices)
    if last == "[DONE]":
        return text, choices[-1]["finish_reason"]
    return text, json.loads(last)["error"]["code"]
