"""The pages for people. A route calls the services that the API calls, and renders a template."""

from fastapi import FastAPI

from control_layer._server.pages import (
    activation,
    assets,
    calls,
    contracts,
    editor,
    evals,
    golden,
    jobs,
    prompts,
    signin,
)


def install(site: FastAPI) -> None:
    for room in (signin, jobs, editor, activation, prompts, golden, evals, contracts, calls):
        site.include_router(room.router)
    assets.install(site)
