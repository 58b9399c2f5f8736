"""OpenAI's protocol, under `/v1`."""

from starlette.routing import Route

from control_layer._app import App


def routes(app: App) -> list[Route]:
    return []
