"""The part of the server that FastAPI routes: the API and the pages."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from control_layer._app import App
from control_layer._core.errors import ControlLayerError
from control_layer._server import api, pages
from control_layer._server.errors import ApiError, as_api_error

HANDLED = (HTTPException, RequestValidationError, ControlLayerError, Exception)
"""To show errors as pages, add a handler for each of these, and word them with `explain`."""


def create_site(app: App) -> FastAPI:
    site = FastAPI(
        title="control-layer",
        version=version("control-layer"),
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(HANDLED, _respond),
    )
    api.install(site)
    pages.install(site, app)
    return site


def explain(error: Exception) -> ApiError:
    if not isinstance(error, RequestValidationError):
        return as_api_error(error)
    fault = error.errors()[0]
    param = ".".join(map(str, fault["loc"][1:])) or None
    if param is None and isinstance(fault.get("input"), bytes):
        return ApiError(400, "invalid_request", "Send JSON, as 'Content-Type: application/json'.")
    return ApiError(400, "invalid_request", f"{param or 'The body'}: {fault['msg']}.", param=param)


async def _respond(request: Request, error: Exception) -> Response:
    return explain(error).response()
