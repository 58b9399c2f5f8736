"""`/openapi.json`, and `/docs`, which shows it with Swagger UI 5.36.0 from the package."""

from functools import cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute, iter_route_contexts
from starlette.staticfiles import StaticFiles

from control_layer._server.http.access import csrf_token
from control_layer._server.http.dependencies import Caller, Requires
from control_layer._server.http.responses import JsonResponse

_ABOUT = (
    "Send a key as `Authorization: Bearer KEY`. The `curl` lines here take it from the shell: "
    "run `KEY=cl-…` first. A list comes in pages: pass its `next_cursor` as "
    "`cursor` until it is null. The routes under `/v1` follow OpenAI's and Anthropic's protocols, "
    "and are not described here."
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>control-layer API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/docs/static/swagger-ui.css">
<body data-csrf-token="{token}">
<div id="api"></div>
<script src="/docs/static/swagger-ui-bundle.js"></script>
<script src="/docs/static/start.js"></script>
"""
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'"
)


def install(web: FastAPI) -> None:
    described = cache(lambda: describe(web))

    @web.get("/openapi.json", include_in_schema=False)
    def openapi(key: Caller) -> Response:
        return JsonResponse(described())

    @web.get("/docs", include_in_schema=False)
    async def docs(request: Request, key: Caller) -> Response:
        headers = {"content-security-policy": _POLICY, "cache-control": "no-store"}
        return HTMLResponse(_PAGE.format(token=csrf_token(request)), headers=headers)

    web.mount("/docs/static", StaticFiles(directory=Path(__file__).with_name("swagger")))


def describe(web: FastAPI) -> dict[str, Any]:
    routes = [r for r in iter_route_contexts(web.routes) if (r.path or "").startswith("/api/")]
    document = get_openapi(title=web.title, version=web.version, description=_ABOUT, routes=routes)
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]
    for route in routes:
        assert isinstance(route.original_route, APIRoute)
        needs = (need.call for need in route.original_route.dependant.dependencies)
        (role,) = (need.role for need in needs if isinstance(need, Requires))
        for method in route.methods or ():
            operation = document["paths"][route.path_format][method.lower()]
            operation["x-role"] = role
            operation["description"] = (
                f"{operation.get('description', '')}\n\nRole: {role}.".strip()
            )
    return document
