"""Anthropic's Messages API."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from control_layer._core.exchange import FinishReason, ModelReply, ModelRequest
from control_layer._core.results import Usage
from control_layer._models.addresses import parse_url, with_route
from control_layer._models.bodies import (
    text_of,
    token_count,
    unreadable,
    without_unset,
)
from control_layer._models.http import HttpModel
from control_layer._models.strict_schema import native_schema

if TYPE_CHECKING:
    from yarl import URL

DEFAULT_OUTPUT_TOKENS = 16_384

_STOP_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "refusal",
}
_SYSTEM_ROLES = ("system", "developer")
_PREDATES_SCHEMAS = re.compile(r"claude-(\d|(opus|sonnet)-4($|-[01]\b|-\d{8}))")


class AnthropicModel(HttpModel):
    """A model at Anthropic. Its API refuses a temperature, so none is sent."""

    _DEFAULT_ADDRESS = "https://api.anthropic.com"
    _ADDRESS_VARIABLE = "ANTHROPIC_BASE_URL"
    _KEY_VARIABLE = "ANTHROPIC_API_KEY"
    _HEADERS: ClassVar[Mapping[str, str]] = {"anthropic-version": "2026-10-21"}

    def _locate(self, address: str, source: str) -> "URL":
        return with_route(parse_url(address, source), "/v1/messages", already="/v1(/messages)?")

    def _key_header(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def _build_request(self, request: ModelRequest) -> dict[str, Any]:
        system, turns = [], []
        for message in request.messages:
            role, content = message["role"], message.get("content") or ""
            if role in _SYSTEM_ROLES:
                system.append(text_of(content))
            elif not isinstance(content, str) or content.strip():  # a blank turn is refused
                turns.append({"role": role, "content": content})
        known = self._own_endpoint and not _PREDATES_SCHEMAS.match(self.name)
        native = native_schema(request, known_to_work=known, must_be_closed=True)
        output = {
            "effort": request.settings.reasoning_effort,
            "format": {"type": "json_schema", "schema": native[0]} if native else None,
        }
        return {
            "model": self.name,
            "max_tokens": request.settings.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
            "system": "\n\n".join(system).strip() or None,
            "messages": turns,
            "output_config": without_unset(output) or None,
        }

    def _read_reply(self, document: dict[str, Any], request: ModelRequest) -> ModelReply:
        blocks, reason = document.get("content"), document.get("stop_reason")
        if not isinstance(blocks, list):
            raise unreadable(f"has no content: {document}")
        usage = self._usage(document.get("usage"))
        if reason == "schema_enforcement_failed":
            # The text is not to be trusted. An empty reply is asked for again, and is no outage.
            return ModelReply("", "stop", usage)
        finish = _STOP_REASONS.get(str(reason))
        if finish is None:
            raise unreadable(f"may be incomplete: its stop_reason is {reason!r}")
        text = text_of(blocks)
        calls = [_tool_call(block) for block in blocks if block["type"] == "tool_use"]
        return ModelReply(text, finish, usage, calls if finish == "tool_calls" else ())

    def _usage(self, usage: Any) -> Usage:
        cache_read = token_count(usage, "cache_read_input_tokens")
        cache_write = token_count(usage, "cache_creation_input_tokens")
        return self._prices.usage(
            self.name,
            token_count(usage, "input_tokens") + cache_read + cache_write,
            token_count(usage, "output_tokens"),
            cache_read,
            cache_write,
        )


def _tool_call(block: dict[str, Any]) -> dict[str, Any]:
    arguments = json.dumps(block.get("input", {}), ensure_ascii=False)
    function = {"name": block.get("name"), "arguments": arguments}
    return {"id": block.get("id"), "type": "function", "function": function}
