"""The pages for people."""

from fastapi import FastAPI

from control_layer._app import App


def install(api: FastAPI, app: App) -> None:
    """Called once in each worker, after the API's routes and error handlers are in place."""
