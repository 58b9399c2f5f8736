"""The REST API. A route parses, calls one service and presents; no rule of the domain is here."""

from fastapi import FastAPI

from control_layer._server.api import (
    admin,
    calls,
    contracts,
    description,
    documents,
    evals,
    golden,
    jobs,
    prompts,
    roles,
)


def install(site: FastAPI) -> None:
    for room in (prompts, roles, golden, evals, contracts, documents, jobs, calls, admin):
        site.include_router(room.router)
    description.install(site)
