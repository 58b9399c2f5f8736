"""What every request passes: an id, the limits, the error shape, a metric and a log event."""

import asyncio
import random
import re
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from control_layer._core.audit_record import REQUEST_ID
from control_layer._jobs.worker import where_raised
from control_layer._language import messages
from control_layer._logs import log
from control_layer._server import metrics
from control_layer._server.http.errors import CLIENT_LEFT, ApiError, as_api_error, retry_after
from control_layer._server.http.responses import JsonResponse, event
from control_layer._settings import Settings

_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")
_BODY_PAUSE_SECONDS = 60
_EVENT_STREAM = (b"content-type", b"text/event-stream; charset=utf-8")


class Middleware:
    def __init__(self, inner: ASGIApp, settings: Settings) -> None:
        self._inner = inner
        self._settings = settings
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        exchange = _HttpExchange(scope, receive, send, self._settings)
        self._in_flight += 1
        try:
            most = self._settings.server.max_concurrent_requests
            if self._in_flight > most and scope["path"] not in ("/healthz", "/metrics"):
                said = messages.Message(
                    "The server is at its limit of {most:,} requests. Try again shortly.", most=most
                )
                raise ApiError(503, "overloaded", said, headers=retry_after(1))
            exchange.require_fitting(exchange.declared_bytes)
            await self._inner(scope, exchange.receive, exchange.send)
        except asyncio.CancelledError:
            said = messages.Message("The server is shutting down. Send the request again.")
            await exchange.fail(ApiError(503, "shutting_down", said, headers=retry_after(1)))
        except Exception as error:
            await exchange.fail(error)
        finally:
            self._in_flight -= 1
            exchange.close(time.perf_counter() - started)


class _HttpExchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send, settings: Settings) -> None:
        limits, self._deadline_seconds = settings.server, settings.config.deadline_seconds
        self._scope, self._receive, self._send = scope, receive, send
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id", b"")
        is_usable = _REQUEST_ID.fullmatch(given)
        self._id = given.decode() if is_usable else _new_id()
        scope["state"]["request_id"] = self._id
        REQUEST_ID.set(self._id)
        self._is_anthropic = scope["path"].startswith("/v1/messages")
        is_upload = headers.get(b"content-type", b"").startswith(b"multipart/form-data")
        # The gateway reads JSON whatever the content type says.
        is_upload = is_upload and not scope["path"].startswith("/v1/")
        self._limit = limits.max_upload_bytes if is_upload else limits.max_body_bytes
        self.declared_bytes = int(headers.get(b"content-length", 0))
        self._received_bytes = 0
        self._more_body = True
        self._received_at = time.monotonic()
        self._status: int | None = None
        self._in_event_stream = False
        self._timer: asyncio.TimerHandle | None = None
        self._sender: asyncio.Task[object] | None = None

    def require_fitting(self, size: int) -> None:
        if size > self._limit:
            said = messages.Message("The request is larger than {most:,} bytes.", most=self._limit)
            raise ApiError(413, "too_large", said)

    async def receive(self) -> Message:
        if not self._more_body:
            return await self._receive()
        try:
            async with asyncio.timeout(_BODY_PAUSE_SECONDS):
                message = await self._receive()
        except TimeoutError:
            said = messages.Message("The rest of the body did not come.")
            raise ApiError(408, "body_timeout", said) from None
        self._more_body = message.get("more_body", False)
        self._received_at = time.monotonic()
        self._received_bytes += len(message.get("body", b""))
        self.require_fitting(self._received_bytes)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._status = message["status"]
            message["headers"] = [
                *message.get("headers", ()),
                (b"x-request-id", self._id.encode()),
                (b"x-content-type-options", b"nosniff"),
            ]
            if self._is_anthropic:
                message["headers"].append((b"request-id", self._id.encode()))
            self._in_event_stream = _EVENT_STREAM in message["headers"]
        if self._in_event_stream:
            await self._send_by_deadline(message)
        else:
            await self._send(message)

    async def _send_by_deadline(self, message: Message) -> None:
        """A send waits only for a client that does not read, which must not keep its slot."""
        self._sender = sender = asyncio.current_task()
        assert sender is not None
        # One timer serves the whole stream. One for each send took a tenth of a chunk's CPU.
        if self._timer is None:
            left = self._received_at + self._deadline_seconds - time.monotonic()
            self._timer = sender.get_loop().call_later(left, self._stop_the_sender)
        try:
            await self._send(message)
        except asyncio.CancelledError:
            if self._sender is not None or sender.uncancel():
                raise
            self._in_event_stream = False
            raise ClientDisconnect from None
        finally:
            self._sender = None
        self._in_event_stream = message.get("more_body", message["type"] == "http.response.start")

    def _stop_the_sender(self) -> None:
        sender, self._sender, self._timer = self._sender, None, None
        if sender:
            sender.cancel()

    async def fail(self, error: Exception) -> None:
        told = as_api_error(error)
        if told.code == "internal_error":
            log.error("request_failed", request_id=self._id, **where_raised(error))
        if self._scope["path"].startswith("/v1/"):
            told.request_id = self._id
        if self._status is None:
            response = told.response()
            if self._is_anthropic:
                body = told.anthropic_body() | {"request_id": self._id}
                response = JsonResponse(body, told.status_code, told.headers)
            await response(self._scope, self._receive, self.send)
        elif self._in_event_stream:
            # A stream whose protocol has its own form for this has left it in the state.
            written = self._scope["state"].get("error_event")
            last = written(told) if written else event(told.body())
            with suppress(ClientDisconnect):
                await self.send({"type": "http.response.body", "body": last})

    def close(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        scope, status = self._scope, self._status or CLIENT_LEFT
        route = getattr(scope.get("route"), "path", "unmatched")
        metrics.count_request(scope["method"], route, status, seconds)
        if log.shows_info:
            # With no query string, which may hold a sign-in token.
            log.info(
                "request",
                request_id=self._id,
                method=scope["method"],
                path=scope["path"],
                status=status,
                key=getattr(scope["state"].get("key"), "name", None),
                latency_ms=round(seconds * 1000, 1),
            )


def _new_id() -> str:
    """The time comes first. Indexing ids that have no order adds a quarter to the sink's work."""
    return f"{time.time_ns() // 1_000_000:012x}{random.getrandbits(48):012x}"
