"""One worker's ASGI application.

`/v1/*`, `/healthz` and `/metrics` are plain Starlette routes. All else goes to FastAPI.

For a route, `request.state` has `app`, `request_id` and, once it is authenticated, `key`. For a
page it also has `zone`.
"""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from starlette.requests import HTTPConnection
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from control_layer._app import App
from control_layer._jobs.worker import Worker
from control_layer._language.choice import speaking
from control_layer._server import background_jobs, gateway, health
from control_layer._server.fastapi_app import create_fastapi_app
from control_layer._server.http.key_cache import KeyCache
from control_layer._server.http.key_use import KeyUse
from control_layer._server.http.middleware import Middleware
from control_layer._server.pages.language import language_of
from control_layer._server.pages.zone import zone_of

_WITHOUT_V1 = ("/chat/completions", "/models", "/responses", "/messages", "/embeddings")
_PLAIN_PATHS = ("/v1/", "/healthz", "/metrics", *_WITHOUT_V1)
_FOR_PROGRAMS = (*_PLAIN_PATHS, "/api/", "/openapi.json")
# With the drain, within the 30 s that Kubernetes allows. A job that is cut short starts again.
_JOB_PATIENCE_SECONDS = 3
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class Application:
    def __init__(self, app: App) -> None:
        self._app = app
        self._state = {"app": app, "key_cache": KeyCache(app.keys), "key_use": KeyUse(app.keys)}
        self._middleware = Middleware(self._dispatch, app.settings)
        self.web = create_fastapi_app()
        self.plain = Router(
            [*gateway.routes(app), *health.routes(app)],
            redirect_slashes=False,
            default=gateway.no_such_route,
            lifespan=self._lifespan,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.plain(scope, receive, send)
        # With `app` in the scope, Starlette raises its 404 and 405 and leaves their form to us.
        scope["app"], scope["state"] = self, self._state.copy()
        if scope["path"].startswith(_FOR_PROGRAMS):
            return await self._middleware(scope, receive, send)
        request = HTTPConnection(scope)
        scope["state"]["zone"] = zone_of(request)
        with speaking(language_of(request)):
            return await self._middleware(scope, receive, send)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        inner = self.plain if scope["path"].startswith(_PLAIN_PATHS) else self.web
        await inner(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        settings = self._app.settings.server
        worker = Worker(
            self._app.jobs,
            partial(background_jobs.perform, self._app),
            add_due=partial(background_jobs.submit_due, self._app),
            concurrency=settings.max_concurrent_jobs,
            lease_seconds=settings.job_lease_seconds,
        )
        with self._app.calls.following():
            worker.start()
            # What is loaded by now stays for good, and most of a request is freed by counting.
            # Without these two lines, a gateway request takes 7% more CPU.
            gc.freeze()
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
            yield
            await asyncio.to_thread(worker.stop, min(settings.drain_seconds, _JOB_PATIENCE_SECONDS))
