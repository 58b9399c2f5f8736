"""One HTTP exchange with a provider: where it goes, what carries it, and how it can fail."""

import asyncio
import atexit
import base64
import ctypes
import io
import json
import math
import os
import re
import ssl
import time
from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

import jiter

from control_layer._core.config import ModelSettings
from control_layer._core.errors import ConfigurationError
from control_layer._core.exchange import Fault, ModelError, ModelReply, ModelRequest
from control_layer._core.model import Model
from control_layer._models.prices import PriceList

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession
    from yarl import URL

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_ERROR_CHARS = 1_000

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_KEY = re.compile(r"[!-~]*")


class HttpModel(Model):
    """A model behind HTTP. A subclass builds the request and reads the reply, with no I/O."""

    _DEFAULT_ADDRESS: ClassVar[str]
    _ADDRESS_VARIABLE: ClassVar[str]
    _KEY_VARIABLE: ClassVar[str | None] = None
    _HEADERS: ClassVar[Mapping[str, str]] = {}
    _DEFAULT_SETTINGS: ClassVar[ModelSettings] = ModelSettings()

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        settings: ModelSettings | None = None,
    ) -> None:
        # Slow imports are paid here, where no call's deadline is running.
        import aiohttp  # noqa: F401

        if not isinstance(name, str) or not name.strip():
            raise ConfigurationError("Give the model's name, as its provider spells it.")
        if not isinstance(settings, ModelSettings | None):
            raise ConfigurationError("settings must be a ModelSettings.")
        super().__init__(name, (settings or ModelSettings()).over(self._DEFAULT_SETTINGS))

        source = "base_url"
        if base_url is None:
            source = self._ADDRESS_VARIABLE
            base_url = os.environ.get(source, "").strip() or self._DEFAULT_ADDRESS
            if api_key is None and self._KEY_VARIABLE:
                api_key = os.environ.get(self._KEY_VARIABLE)
        url = self._locate(base_url, source)
        key = _checked_key(api_key)
        extra = _checked_headers(headers or {})
        credentials = self._key_header(key) if key else {}
        if login := _basic_login(url):
            if "authorization" in credentials | extra:
                raise ConfigurationError(f"Give a password in {source} or a key, not both.")
            credentials["authorization"] = login

        self._url = url.with_user(None)
        self._own_endpoint = self._url.origin() == parse_url(self._DEFAULT_ADDRESS, "").origin()
        self._keyless = not (credentials or extra)
        self._headers = {"content-type": "application/json", **self._HEADERS} | credentials | extra
        self._proxy = _proxy_for(url)
        self._tls = url.scheme == "http" or _tls_context(
            os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
        )
        self._secrets = _secret_pattern([key, *extra.values()], [url, self._proxy])
        self._prices = PriceList(str(self._url))

    @abstractmethod
    def _locate(self, address: str, source: str) -> "URL":
        """The URL to post to. `source` names where the address came from."""

    @abstractmethod
    def _build_request(self, request: ModelRequest) -> dict[str, Any]:
        """The body to send. Fields that are None are left out."""

    @abstractmethod
    def _read_reply(self, document: dict[str, Any], request: ModelRequest) -> ModelReply:
        """Read a body that holds no error, or raise `ModelError`."""

    def _key_header(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def _tokenizer(self) -> str:
        harmony = "gpt-oss" in self.name.lower() and not self.settings.tokenizer
        return "o200k_harmony" if harmony else super()._tokenizer()

    async def _complete(self, request: ModelRequest) -> ModelReply:
        try:
            response, body = await self._post(self._encode(request))
            return self._read_reply(_document(response.status, response.headers, body), request)
        except ModelError as error:
            # Scrubbed before it is shortened, or the cut could leave half a key.
            message = self._secrets.sub("***", str(error)[: 100 * MAX_ERROR_CHARS])
            scrubbed = ModelError(error.fault, message[:MAX_ERROR_CHARS], error.retry_after)
        raise scrubbed  # outside the handler, so that the original is not chained to it

    def _encode(self, request: ModelRequest) -> bytes:
        if self._keyless and self._own_endpoint and self._KEY_VARIABLE:
            # Most likely the address of a private server was forgotten: the prompt stays here.
            raise ModelError(
                Fault.REJECTED,
                f"There is no key for {self._url.host}. Set {self._KEY_VARIABLE} or pass api_key; "
                f"for another server, set {self._ADDRESS_VARIABLE}.",
            )
        text = _to_json(without_unset(self._build_request(request)))
        try:
            return text.encode()
        except UnicodeEncodeError:  # a lone surrogate, which servers refuse even when escaped
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()

    async def _post(self, payload: bytes) -> tuple["ClientResponse", bytes]:
        from aiohttp import ClientError
        from aiohttp.http import HttpProcessingError

        response = None
        try:
            async with (await _session()).post(
                self._url,
                # aiohttp wants more than 1 MiB as a stream, which it sends in pieces.
                data=payload if len(payload) <= 2**20 else io.BytesIO(payload),
                headers=self._headers,
                proxy=self._proxy,
                ssl=self._tls,
                allow_redirects=False,
            ) as response:
                return response, await _read_body(response)
        except (ClientError, HttpProcessingError, OSError) as error:
            if response is not None and response.status >= 300:
                return response, b""  # the status still says whether to try again
            message = f"The request to {self._url.origin()} failed: {type(error).__name__}: {error}"
            raise ModelError(Fault.UNAVAILABLE, message) from None


_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=float).encode


def without_unset(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def dig(document: Any, *path: str) -> Any:
    """The value at `path`, or None: any part of a provider's body may be missing or misshapen."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def token_count(document: Any, *path: str) -> int:
    count = dig(document, *path)
    return count if type(count) is int and 0 <= count < 2**40 else 0


def unreadable(what: str) -> ModelError:
    return ModelError(Fault.UNAVAILABLE, f"The provider's reply {what}.")


# Addresses and secrets


def parse_url(address: str, source: str) -> "URL":
    from yarl import URL

    try:
        url = URL(address.strip())
        host = (url.raw_host or "").encode("idna")
        if url.scheme in ("http", "https") and url.port and re.fullmatch(rb"[\w.:%-]+", host):
            return url.with_fragment(None)
    except (ValueError, AttributeError):
        pass
    # The address is not quoted, since it may hold a password.
    raise ConfigurationError(f"{source} must be an address like https://host:port/path.")


def with_route(url: "URL", route: str, *, already: str) -> "URL":
    """Add `route` to a base address. `already` matches a part of it that people tend to include."""
    base = re.sub(f"(?:{already})$", "", url.raw_path.rstrip("/"))
    return url.with_path(base + route, encoded=True, keep_query=True)


def _checked_key(key: str | None) -> str:
    if key is None:
        return ""
    if not isinstance(key, str) or not _KEY.fullmatch(key.strip()):
        raise ConfigurationError("An API key is ASCII text with no spaces or line breaks inside.")
    return key.strip()


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        raise ConfigurationError("headers must be a dict from names to values.")
    for name, value in headers.items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ConfigurationError("A header's name has only letters, digits and hyphens.")
        if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value.strip()):
            raise ConfigurationError(f"The header {name} must be one line of ASCII text.")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise ConfigurationError(f"Leave out the header {name}: each request sets its own.")
    return {name.lower(): value.strip() for name, value in headers.items()}


def _basic_login(url: "URL") -> str:
    if not (url.user or url.password):
        return ""
    return "Basic " + base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()


def _proxy_for(url: "URL") -> "URL | None":
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = proxies[scheme]
    return parse_url(proxy if "://" in proxy else f"http://{proxy}", f"{scheme.upper()}_PROXY")


@cache
def _tls_context(_certificate_file: str | None, _certificate_folder: str | None) -> ssl.SSLContext:
    """OpenSSL reads the two variables itself; as arguments they only key the cache."""
    return ssl.create_default_context()


def _secret_pattern(values: list[str], urls: list["URL | None"]) -> re.Pattern[str]:
    secrets = set(values)
    for url in filter(None, urls):
        secrets |= {url.password or url.user or "", url.raw_password or "", _basic_login(url)}
        secrets |= set(url.query.values())
    secrets |= {secret.rpartition(" ")[2] for secret in secrets}  # the token of "Bearer TOKEN"
    forms = {form for s in secrets if s for form in (s, quote(s, safe=""), json.dumps(s)[1:-1])}
    # A short one is hidden only as a whole word, or a key like "x" would garble every message.
    patterns = (
        re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in sorted(forms, key=len, reverse=True)
    )
    return re.compile("|".join(patterns) or "(?!)")


# Sessions: one for each event loop

_sessions: dict[
    asyncio.AbstractEventLoop, tuple["ClientSession", AsyncGenerator["ClientSession", None]]
] = {}


async def _session() -> "ClientSession":
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        keeper = _keep_session(loop)
        _sessions[loop] = await anext(keeper), keeper
        for other in list(_sessions):
            # A loop that was closed by hand has not finished its generators.
            if other.is_closed() and (left := _sessions.pop(other, None)):
                await left[1].aclose()
    return _sessions[loop][0]


async def _keep_session(loop: asyncio.AbstractEventLoop) -> AsyncGenerator["ClientSession", None]:
    """Waits at `yield` until the loop shuts its generators down, as `asyncio.run` has it do."""
    import aiohttp

    owner = os.getpid()
    session = aiohttp.ClientSession(
        # Servers such as vLLM drop an idle connection after 5 s; racing that would cost an attempt.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
    try:
        yield session
    finally:
        _sessions.pop(loop, None)
        if os.getpid() == owner:
            await session.close()


def _abandon_sessions() -> None:
    """Forget the open sessions, and hold a reference so that they are never finalised.

    After a fork, a finaliser would take the sockets out of the selector that the parent still
    waits on. At exit, it would complain of connections that the system is about to close anyway.
    """
    if _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_sessions.copy()))
        _sessions.clear()


atexit.register(_abandon_sessions)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_sessions)


async def _read_body(response: "ClientResponse") -> bytes:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise unreadable(f"is over the limit of {MAX_BODY_BYTES >> 20} MiB")
    return bytes(body)


# Failures. Providers borrow each other's shapes, so one reading serves them all.

_OUT_OF_QUOTA = re.compile(
    r"insufficient_quota|billing_not_active|billing_error|credit_balance_exhausted"
    r"|spend_limit_(?:reached|exceeded)|credit balance is too low"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size_error|maximum context length|prompt is too long"
    r"|exceeds? (?:the )?(?:available |model's )?context (?:length|size|window|limit)"
    r"|longer than the (?:maximum model|context) length|input token count.{0,40} exceeds"
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|responsibleaipolicyviolation")
_IMPLIED_STATUS = {
    re.compile(r"rate[_ ]limit|resource_exhausted"): 429,
    re.compile(r"invalid_(?:request|api_key)|(?:authentication|permission|not_found)_error"): 400,
}


def _document(status: int, headers: Mapping[str, str], body: bytes) -> dict[str, Any]:
    """The body of a good reply. Anything else is raised as a `ModelError`."""
    try:
        document = jiter.from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_mode="keys")
    except ValueError:
        document = None
    if isinstance(document, list) and document and dig(document[0], "error"):
        document = document[0]
    error = dig(document, "error") or (document if dig(document, "object") == "error" else None)
    if status < 300 and not error and isinstance(document, dict):
        return document
    if 300 <= status < 400:
        target = headers.get("location", "another address")
        message = f"HTTP {status}: redirects are not followed. The server points to {target}"
        raise ModelError(Fault.REJECTED, message)
    if not error and status < 300:
        raise unreadable(f"is not a JSON object: {_as_text(body)}")
    if dig(document, "message") and not isinstance(error, dict):
        error = document
    raise provider_error(error or document or _as_text(body), status, _retry_after(headers))


def _as_text(body: bytes) -> str:
    text = body[: 100 * MAX_ERROR_CHARS].decode(errors="replace")
    return " ".join(re.sub(r"<[^<>]*>", " ", text).split()) or "(empty body)"


def provider_error(error: Any, status: int = 200, retry_after: float | None = None) -> ModelError:
    """Name the fault behind an `error` object or string, keeping the provider's words."""
    words = dig(error, "message") or dig(error, "detail") or error
    message = words if isinstance(words, str) else _to_json(words)
    code = dig(error, "code")
    labels = (dig(error, "type"), code, dig(error, "status"), dig(error, "details", "error_code"))
    clues = f"{labels} {message[:MAX_ERROR_CHARS]}".lower()

    meant = status
    if status < 300:
        implied = (number for sign, number in _IMPLIED_STATUS.items() if sign.search(clues))
        meant = int(code) if re.fullmatch("[45][0-9]{2}", str(code)) else next(implied, 500)
    if meant == 402 or _OUT_OF_QUOTA.search(clues):
        fault = Fault.OUT_OF_QUOTA
    elif meant == 429:
        fault = Fault.RATE_LIMITED
    elif meant == 413 or _TOO_LONG.search(clues):
        fault = Fault.PROMPT_TOO_LONG
    elif _FILTERED.search(clues) or (meant == 403 and dig(error, "metadata", "flagged_input")):
        fault = Fault.FILTERED
    elif meant in (408, 409) or meant >= 500:
        fault = Fault.UNAVAILABLE
    else:
        fault = Fault.REJECTED
    return ModelError(fault, f"HTTP {status}: {message}", retry_after)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value) and math.isfinite(float(value)):
            return float(value) / per_second
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
