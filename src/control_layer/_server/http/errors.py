"""The shape of an error, which is OpenAI's: `{"error": {message, type, param, code}}`.

Under `/v1/messages` it has Anthropic's envelope and types.
"""

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from control_layer._core.error_codes import codes_of
from control_layer._core.errors import ControlLayerError, StorageError
from control_layer._language.messages import Message, translated
from control_layer._logs import log
from control_layer._server.http.responses import JsonResponse

CLIENT_LEFT = 499
"""Never sent. It is what the metrics and the log say, as nginx does."""

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    429: "rate_limit_error",
}
_ANTHROPIC_TYPES = {
    413: "request_too_large",
    500: "api_error",
    502: "api_error",
    503: "overloaded_error",
    504: "timeout_error",
}
_ROUTERS_REFUSALS = {
    404: Message("There is nothing at this address. Check its spelling."),
    405: Message("This address does not take that method. See the Allow header."),
}


class ApiError(HTTPException):
    """Raise it anywhere under a request."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
        audit_id: str | None = None,
    ) -> None:
        super().__init__(status, message, headers)
        self.code, self.message, self.param, self.audit_id = code, message, param, audit_id
        self.request_id: str | None = None
        self.details: dict[str, str] = {}
        """Only Anthropic's form has them."""

    def body(self) -> dict[str, Any]:
        usual = "server_error" if self.status_code >= 500 else "invalid_request_error"
        kind = _TYPES.get(self.status_code, usual)
        error = {
            "message": translated(self.message),
            "type": kind,
            "param": self.param,
            "code": self.code,
        }
        ids = {"audit_id": self.audit_id, "request_id": self.request_id}
        return {"error": error | {name: value for name, value in ids.items() if value}}

    def anthropic_body(self) -> dict[str, Any]:
        error = self.body()["error"]
        kind = _ANTHROPIC_TYPES.get(self.status_code, error["type"])
        details = {"details": self.details} if self.details else {}
        return {"type": "error", "error": error | {"type": kind} | details}

    def response(self) -> Response:
        return JsonResponse(self.body(), self.status_code, self.headers)


def retry_after(seconds: float) -> dict[str, str]:
    return {"retry-after": str(max(1, math.ceil(seconds)))}


def as_api_error(error: BaseException) -> ApiError:
    """What a client is told of any exception."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        said = _ROUTERS_REFUSALS.get(error.status_code, str(error.detail))
        return ApiError(error.status_code, code, said, headers=error.headers)
    if isinstance(error, ClientDisconnect):
        return ApiError(CLIENT_LEFT, "client_left", "The client closed the connection.")
    if isinstance(error, RequestValidationError):
        return _invalid_request(error)
    if not isinstance(error, ControlLayerError):
        return ApiError(
            500, "internal_error", Message("The server failed. Its log has this x-request-id.")
        )
    codes, said = codes_of(error), str(error)
    if isinstance(error, StorageError):
        log.error("database_unavailable", reason=said)
        said = Message("The database cannot be used now. Try again shortly.")
    headers = retry_after(codes.retry_seconds) if codes.retry_seconds else None
    return ApiError(codes.status, codes.http, said, headers=headers)


def own_words(fault: Mapping[str, Any]) -> Message | None:
    """What a validator of ours said, if that is the cause of this error of pydantic's."""
    said = str(fault.get("ctx", {}).get("error"))
    return said if isinstance(said, Message) else None


def _invalid_request(error: RequestValidationError) -> ApiError:
    fault = error.errors()[0]
    param = ".".join(map(str, fault["loc"][1:])) or None
    if param is None and isinstance(fault.get("input"), bytes):
        said = "Send JSON, as 'Content-Type: application/json'."
    elif fault["type"] == "extra_forbidden":
        said = f"The field {param!r} is unknown. /openapi.json lists those of each route."
    elif (reason := own_words(fault)) is not None:
        said = reason
    else:
        said = f"{param or 'The body'}: {fault['msg']}."
    return ApiError(400, "invalid_request", said, param=param)
