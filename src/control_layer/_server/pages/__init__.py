"""The pages for people. A route calls the services that the API calls, and renders a template.

A new page is a module with a `page_router`, its template, and its place in `_SECTIONS`.
"""

from types import ModuleType

from fastapi import FastAPI

from control_layer._language.messages import Message
from control_layer._server.pages import assets, jobs, keys, language, signin
from control_layer._server.pages.calls import routes as calls
from control_layer._server.pages.contracts import ledger
from control_layer._server.pages.evals import golden, runs
from control_layer._server.pages.prompts import activation, editor, versions

# The navigation, in order: the section at `/NAME`, its title, who is shown it, and its modules.
_SECTIONS: list[tuple[str, str, str, list[ModuleType]]] = [
    ("prompts", Message("Prompts"), "caller", [editor, activation, versions]),
    ("evals", Message("Evals"), "editor", [golden, runs]),
    ("contracts", Message("Contracts"), "editor", [ledger]),
    ("calls", Message("Calls"), "editor", [calls]),
    ("keys", Message("Keys"), "admin", [keys]),
]


def install(web: FastAPI) -> None:
    web.state.navigation = {name: role for name, _, role, _ in _SECTIONS}
    web.state.section_names = {name: title for name, title, _, _ in _SECTIONS}
    in_sections = (module for *_, modules in _SECTIONS for module in modules)
    for module in (signin, language, jobs, *in_sections):
        web.include_router(module.router)
    assets.install(web)
