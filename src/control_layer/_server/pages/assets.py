"""Styles, scripts and fonts, all from the package. The fonts' licences lie beside them."""

import zlib
from functools import cache
from pathlib import Path

from fastapi import FastAPI
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).with_name("static")


@cache
def asset(name: str) -> str:
    """The address changes with the content, so that no browser keeps an old release's file."""
    return f"/static/{name}?v={zlib.crc32((_FOLDER / name).read_bytes()):x}"


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # A script that another imports has no version in its address.
        if path.endswith(".js") and not scope["query_string"]:
            response.headers["cache-control"] = "no-cache"
        return response


def install(web: FastAPI) -> None:
    web.mount("/static", _Files(directory=_FOLDER))
