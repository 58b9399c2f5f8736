"""The calls and the upstream's faults. Both ends derive them from the seed and a call's number."""

import json
import os
import random
import re
import socket
import struct
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass

from upstream import Drip, Drop, Hang, Reply, Status, Stream, Upstream

USERS = ("anna", "boris", "vera", "gleb", "dina", "egor")
SCHEMA = {
    "type": "object",
    "properties": {"item": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["item", "count"],
    "additionalProperties": False,
}
ROUTES = ("json", "json, streamed", "text", "text, streamed", "role")
# `default` speaks OpenAI's protocol. `chain` speaks Anthropic's, and its fallback Ollama's.
MODELS = ("default", "default", "chain")

_FAULTY_ATTEMPTS = 0.2
_CALLS_WITH_ONE_LASTING_FAULT = 0.02
_CLIENTS_THAT_LEAVE = 0.01
_CLIENTS_THAT_RECONNECT = 0.05
_MOST_ATTEMPTS = 6


@dataclass(frozen=True, slots=True)
class Call:
    number: int
    route: str
    model: str
    user: str
    expected: str | dict
    faults: list
    """That of each attempt, or None for a good reply."""
    leaves_after: float | None
    reconnects: bool

    @property
    def question(self):
        return f"Заказ №{self.number}: что и сколько?"


def call_for(seed, number):
    draw = random.Random(f"{seed}/{number}")
    route, count = draw.choice(ROUTES), draw.randrange(1, 1000)
    item = f"стойка {number}-{draw.getrandbits(32):x}"
    is_text = route.startswith("text")
    kinds = FAULTS if is_text else FAULTS + FAULTS_OF_JSON
    faults = [
        draw.choice(kinds) if draw.random() < _FAULTY_ATTEMPTS else None
        for _ in range(_MOST_ATTEMPTS)
    ]
    if draw.random() < _CALLS_WITH_ONE_LASTING_FAULT:
        faults = [draw.choice(kinds)] * _MOST_ATTEMPTS
    return Call(
        number,
        route,
        draw.choice(MODELS),
        draw.choice(USERS),
        f"Нужна {item}, штук: {count}." if is_text else {"item": item, "count": count},
        faults,
        draw.uniform(0.001, 0.1) if draw.random() < _CLIENTS_THAT_LEAVE else None,
        draw.random() < _CLIENTS_THAT_RECONNECT,
    )


FAULTS = (
    *("429", "500", "503", "quota", "error under 200", "null content", "refusal", "cut off"),
    *("think tags", "unclosed think tag", "slow", "no reply", "drip", "stall", "reset"),
    *("closed", "junk body", "junk HTTP", "half a body", "no ending"),
)
FAULTS_OF_JSON = ("bad schema", "two answers", "fence", "half the JSON", "prose")


class FaultyUpstream(Upstream):
    def __init__(self, seed):
        super().__init__(self._step)
        self.requests = deque(maxlen=0)
        self._seed, self._attempts = seed, Counter()

    def _step(self, request):
        call = call_for(self._seed, int(re.search(r"№(\d+)", request.prompt)[1]))
        fault = call.faults[self._attempts[call.number]]
        self._attempts[call.number] += 1
        if fault == "reset":
            return self._reset(request)
        is_text = isinstance(call.expected, str)
        right = call.expected if is_text else json.dumps(call.expected, ensure_ascii=False)
        # It fits the schema, so only the comparison with the call's own value would catch it.
        decoy = json.dumps({"item": "decoy", "count": 0})
        return _step_with(fault, request, right, decoy)

    def _reset(self, request):
        for connection in list(self._connections):
            with suppress(OSError):
                if connection.getpeername()[1] == request.client_port:
                    abort = struct.pack("ii", 1, 0)
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, abort)
                    os.close(connection.detach())
        return Drop()


def _step_with(fault, request, right, decoy):
    is_stream, half = request.json.get("stream"), right[: len(right) // 2]
    half_a_body = b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"choices": ['

    def said(text, finish="stop"):
        pieces = [text[at : at + 7] for at in range(0, len(text), 7)]
        return Stream(pieces, finish) if is_stream else Reply(text, finish)

    def error(status, kind, headers=None):
        return Status(status, {"error": {"message": kind, "type": kind}}, headers or {})

    match fault:
        case None:
            return said(right)
        case "429":
            return error(429, "rate_limit_error", {"retry-after-ms": 50})
        case "500" | "503":
            return Status(int(fault))
        case "quota":
            return error(429, "insufficient_quota")
        case "error under 200" if is_stream:
            return Stream([half, b'data: {"error": {"message": "overloaded"}}\n\n'], None)
        case "error under 200":
            return error(200, "server_error")
        case "null content":
            return said("") if is_stream else _without_content(request, None)
        case "refusal":
            return error(400, "content_filter") if is_stream else _without_content(request, decoy)
        case "cut off":
            return said(half, "length")
        case "think tags":
            return said(f"<think>{decoy}</think>{right}")
        case "unclosed think tag":
            return said(f"<think>{decoy}")
        case "slow":
            return Reply(right, delay=0.3)
        case "no reply":
            return Hang()
        case "drip":
            return Drip(0.1)
        case "stall":
            return Stream([half, Hang()])
        case "closed":
            return Stream([half, Drop()]) if is_stream else Drop()
        case "junk body":
            return Status(200, b"<html>\xff\xfe Bad gateway</html>")
        case "junk HTTP":
            return Drop(b"\x00\x01 not HTTP\r\n\r\n")
        case "half a body":
            return Drop(half_a_body)
        case "no ending":
            return Stream([half], None)
        case "bad schema":
            return said('{"item": "decoy", "count": "two"}')
        case "two answers":
            return said(f"{decoy}\n{right}")
        case "fence":
            return said(f"Вот ответ:\n```json\n{right}\n```")
        case "half the JSON":
            return said(right[:-2])
        case "prose":
            return said("Не могу найти такой заказ.")
    raise ValueError(fault)


def _without_content(request, refusal):
    if request.path.endswith("/v1/messages"):
        blocks = [{"type": "text", "text": refusal}] if refusal else []
        return Status(200, {"content": blocks, "stop_reason": "refusal" if refusal else "end_turn"})
    if request.path.endswith("/api/chat"):
        return Status(200, {"message": {"content": None}, "done": True, "done_reason": "stop"})
    message = {"role": "assistant", "content": None, "refusal": refusal}
    return Status(200, {"choices": [{"message": message, "finish_reason": "stop"}]})
