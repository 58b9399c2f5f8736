"""The pages for people. A route calls the services that the API calls, and renders a template."""

from fastapi import FastAPI

from control_layer._app import App
from control_layer._server.pages import (
    activation,
    assets,
    calls,
    contracts,
    editor,
    errors,
    evals,
    golden,
    jobs,
    prompts,
    signin,
)


def install(site: FastAPI, app: App) -> None:
    """Called once in each worker, after the API's routes and error handlers are in place."""
    for room in (signin, jobs, editor, activation, prompts, golden, evals, contracts, calls):
        site.include_router(room.router)
    assets.install(site)
    errors.install(site)
