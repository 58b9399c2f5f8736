"""The part of the server that FastAPI routes: the API and the pages."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException

from control_layer._core.errors import ControlLayerError
from control_layer._server import api, pages
from control_layer._server.http.errors import as_api_error
from control_layer._server.pages.errors import error_response
from control_layer._server.pages.refusals import in_plain_words

_HANDLED = (HTTPException, RequestValidationError, ControlLayerError, Exception)


def create_fastapi_app() -> FastAPI:
    web = FastAPI(
        title="control-layer",
        version=version("control-layer"),
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(_HANDLED, _respond),
    )
    api.install(web)
    pages.install(web)
    return web


async def _respond(request: Request, error: Exception) -> Response:
    said = as_api_error(error)
    if isinstance(error, RequestValidationError) and not request.url.path.startswith("/api/"):
        fault = error.errors()[0]
        said.message, said.param = in_plain_words(fault), next(iter(fault["loc"][1:]), None)
    if said.status_code == 405:
        said.headers = {"allow": ", ".join(_methods_at(request))}
    return await error_response(request, said)


def _methods_at(request: Request) -> list[str]:
    """The router itself names only those of the first route that fits."""
    routes = iter_route_contexts(request.app.routes)
    fitting = (route for route in routes if route.path_regex.match(request.scope["path"]))
    return sorted({method for route in fitting for method in route.methods or ("GET",)})
