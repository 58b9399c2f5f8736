"""JSON out, with readable letters and every digit of a number."""

from typing import Any

from starlette.responses import JSONResponse

from control_layer._core.reply import write_json


class JsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return write_json(content).encode()
