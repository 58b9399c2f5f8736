"""OpenAI's chat completions, as OpenAI and the many compatible servers speak them."""

import re
from typing import TYPE_CHECKING, Any

from control_layer._core.exchange import FinishReason, ModelReply, ModelRequest
from control_layer._core.results import Usage
from control_layer._models.http import (
    HttpModel,
    dig,
    parse_url,
    provider_error,
    token_count,
    unreadable,
    with_route,
)

if TYPE_CHECKING:
    from yarl import URL

_FINISH_REASONS: dict[str, FinishReason] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
    "content_filter": "refusal",
}
_REJECTS_MAX_TOKENS = re.compile(r"gpt-[5-9]|o\d")
_TAKES_SCHEMAS = re.compile(r"(?!.*chat)(gpt-4o(-mini)?$|gpt-4\.1|gpt-[5-9]|o[34])")


class OpenAIModel(HttpModel):
    """A model at OpenAI or on a compatible server, such as vLLM, llama.cpp or OpenRouter."""

    _DEFAULT_ADDRESS = "https://api.openai.com/v1"
    _ADDRESS_VARIABLE = "OPENAI_BASE_URL"
    _KEY_VARIABLE = "OPENAI_API_KEY"

    def _locate(self, address: str, source: str) -> "URL":
        route = "/chat/completions"
        return with_route(parse_url(address, source), route, already=route)

    def _build_request(self, request: ModelRequest) -> dict[str, Any]:
        # Several compatible servers silently ignore the newer field.
        at_openai = (self._url.host or "").endswith((".openai.com", ".azure.com"))
        newer = at_openai or _REJECTS_MAX_TOKENS.match(self.name)
        return {
            "model": self.name,
            "messages": list(request.messages),
            "max_completion_tokens" if newer else "max_tokens": request.settings.max_output_tokens,
            "temperature": request.settings.temperature,
            "reasoning_effort": request.settings.reasoning_effort,
            "response_format": self._response_format(request),
        }

    def _response_format(self, request: ModelRequest) -> dict[str, Any] | None:
        known = self._own_endpoint and bool(_TAKES_SCHEMAS.match(self.name))
        if (native := native_schema(request, known_to_work=known)) is None:
            return None
        schema, strict = native
        return {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": schema, "strict": strict},
        }

    def _read_reply(self, document: dict[str, Any], request: ModelRequest) -> ModelReply:
        choices = document.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        if error := dig(choice, "error"):
            raise provider_error(error)
        if choice is None:
            raise unreadable(f"has no choices: {document}")
        reason = dig(choice, "finish_reason")
        finish = _FINISH_REASONS.get(str(reason).lower())
        if finish is None:
            raise unreadable(f"may be incomplete: its finish_reason is {reason!r}")
        usage = self._usage(document)
        message = dig(choice, "message")
        if finish == "refusal":
            return ModelReply("The provider's content filter stopped the reply.", finish, usage)
        if not isinstance(message, dict):
            raise unreadable("has no message")

        # `reasoning` and `reasoning_content` are never read: a draft in them is not the answer.
        content = message.get("content")
        text = text_of(content)
        refusal = message.get("refusal") or (
            isinstance(content, list) and text_of(content, "refusal")
        )
        if refusal:
            return ModelReply(str(refusal), "refusal", usage)
        calls = message.get("tool_calls")
        if isinstance(calls, list) and calls and finish != "length":
            return ModelReply(text, "tool_calls", usage, calls)
        return ModelReply(text, finish, usage)

    def _usage(self, document: dict[str, Any]) -> Usage:
        usage = document.get("usage")
        read = token_count(usage, "prompt_tokens")
        # Some servers count reasoning in the total alone.
        unlisted = token_count(usage, "total_tokens") - read if read else 0
        return self._prices.usage(
            # On Azure the name in the request is only that of a deployment.
            str(document.get("model") or self.name),
            read,
            max(token_count(usage, "completion_tokens"), unlisted),
            token_count(usage, "prompt_tokens_details", "cached_tokens"),
            token_count(usage, "prompt_tokens_details", "cache_write_tokens"),
        )


def text_of(content: Any, kind: str = "text") -> str:
    """Join the parts of one kind. Content is a string, null, or a list of typed parts."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(dig(part, "type") for part in content):
        texts = [part.get(kind) for part in content if part["type"] == kind]
        if all(isinstance(text, str) for text in texts):
            return "".join(texts)
    raise unreadable("has content that is not text")


# Strict schemas. OpenAI defined the subset, and the other providers take it too.

_SHAPE = frozenset({"type", "enum", "const", "title", "description", "required"})
# A decoder that enforces a bound cuts or bends the value to fit it. The validator checks these.
_LEFT_TO_THE_VALIDATOR = re.compile(
    r"(min|max)(imum|Length|Items)|exclusiveM(in|ax)imum|multipleOf|uniqueItems|pattern|format"
    r"|default|examples|deprecated|\$(schema|defs|comment)|definitions"
)
_MAX_DEPTH = 10
_ALLOWANCE = {"nodes": 500, "enum values": 250, "unions": 16}


class _NoStrictFormError(Exception):
    pass


class _StrictForm:
    """A schema with references inlined, bounds left out and objects closed."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._left = dict(_ALLOWANCE)
        self.exact = True
        """False if closing an object, or requiring all its fields, rules out a valid answer."""
        self.schema = self._rewrite(root, 1)
        if self.schema.get("type") != "object" or "anyOf" in self.schema:
            raise _NoStrictFormError

    def _spend(self, what: str, count: int) -> None:
        self._left[what] -= count
        if self._left[what] < 0:
            raise _NoStrictFormError

    def _rewrite(self, node: Any, depth: int) -> dict[str, Any]:
        if not isinstance(node, dict) or depth > _MAX_DEPTH:
            raise _NoStrictFormError
        self._spend("nodes", 1)
        rest = {k: v for k, v in node.items() if not _LEFT_TO_THE_VALIDATOR.fullmatch(k)}
        if reference := rest.pop("$ref", None):
            if not reference.startswith("#/") or rest.keys() - {"title", "description"}:
                raise _NoStrictFormError
            return self._rewrite(dig(self._root, *reference.split("/")[1:]), depth + 1) | rest

        form = {key: rest.pop(key) for key in node if key in _SHAPE}
        declared = form.get("type", [])
        types = [declared] if isinstance(declared, str) else declared
        self._spend("enum values", len(form.get("enum", ())))
        self._spend("unions", len(types) > 1 or "anyOf" in rest)
        if not types:
            form["anyOf"] = [self._rewrite(one, depth + 1) for one in rest.pop("anyOf", [None])]
        if "array" in types:
            form["items"] = self._rewrite(rest.pop("items", None), depth + 1)
        if "object" in types:
            fields, others = rest.pop("properties", {}), rest.pop("additionalProperties", None)
            required = set(form.get("required", ()))
            if not fields or others not in (None, False) or not required <= fields.keys():
                raise _NoStrictFormError
            self.exact &= others is False and required == fields.keys()
            form["properties"] = {k: self._rewrite(v, depth + 1) for k, v in fields.items()}
            form["additionalProperties"] = False
        if rest:
            raise _NoStrictFormError
        return form


def native_schema(
    request: ModelRequest, *, known_to_work: bool, must_be_closed: bool = False
) -> tuple[dict[str, Any], bool] | None:
    """The schema for the provider to enforce, if any, and whether it is a strict one."""
    wanted = request.settings.structured_output
    if request.json_schema is None or not (known_to_work if wanted is None else wanted):
        return None
    try:
        form = _StrictForm(request.json_schema)
    except _NoStrictFormError:
        return (request.json_schema, False) if wanted else None
    if form.exact:
        return form.schema, True
    return (form.schema if must_be_closed else request.json_schema, False) if wanted else None
