"""Laying out the messages of one request, within a budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

from control_layer._core.errors import ConfigurationError, ControlLayerError
from control_layer._core.exchange import Message, joined, text_part, turn_text
from control_layer._core.prompt.budget import Budget, byte_length
from control_layer._core.prompt.outline import outline
from control_layer._core.prompt.sentences import cut_to_fit
from control_layer._core.prompt.template import (
    CONTRACT_TITLE,
    EXAMPLES_TITLE,
    INPUT_TITLE,
    INPUT_VARIABLE,
    Section,
    Template,
    fill,
    placeholders,
    with_text,
)
from control_layer._core.schema.fields import as_reply
from control_layer._core.schema.response_schema import Shape
from control_layer._core.values import as_text
from control_layer._language import messages as words

Example: TypeAlias = tuple[str | Mapping[str, Any], Any]
"""The user's text or the prompt's variables, and the right reply."""

# What a chat template adds around each message, and what joining the last turn's parts adds.
_TOKENS_PER_MESSAGE = 8
_TOKENS_FOR_JOINS = 12
# Providers count a picture by its size, each in its own way. This is about a megapixel.
_TOKENS_PER_IMAGE = 800
_PARTS: dict[str, str] = {
    name: name
    for name in (
        words.pgettext("a part of a prompt", "system"),
        words.pgettext("a part of a prompt", "examples"),
        words.pgettext("a part of a prompt", "constraints"),
        words.pgettext("a part of a prompt", "correction"),
        words.pgettext("a part of a prompt", "input"),
        words.pgettext("a part of a prompt", "history"),
        words.pgettext("a part of a prompt", "files"),
        words.pgettext("a part of a prompt", "images"),
        words.pgettext("a part of a prompt", "framing"),
    )
}


class PromptOverflowError(ControlLayerError):
    """A part of the prompt that may not be cut does not fit the budget."""


@dataclass(frozen=True, slots=True)
class BuiltPrompt:
    messages: list[Message]
    truncated: bool = False
    beside: str = ""
    """What the model reads besides the messages: the definitions of tools, and attachments."""
    images: int = 0

    def tokens(self, count: Callable[[str], int]) -> int:
        turns = sum(count(turn_text(turn)) + _TOKENS_PER_MESSAGE for turn in self.messages)
        beside = self.images * _TOKENS_PER_IMAGE + (count(self.beside) if self.beside else 0)
        return turns + _TOKENS_FOR_JOINS + beside


@dataclass(frozen=True, slots=True)
class Enclosures:
    """What comes with a question, and is never cut."""

    history: Sequence[Message]
    documents: str
    parts: Sequence[dict[str, Any]]
    """Of the question's own turn, such as pictures."""
    attached: str
    images: int
    """These two are what is counted for the parts, in the history too."""

    def turn(self, question: str, above: Sequence[str] = ()) -> Message:
        text = _under([*above, self.documents], question)
        if not self.parts:
            return _turn("user", text)
        return {"role": "user", "content": [text_part(text)] * bool(text) + list(self.parts)}


class PromptBuilder:
    """The static part comes first and never varies, so that a provider's cache can hit."""

    def __init__(
        self, system_prompt: str = "", *, schema: object = None, examples: Sequence[Example] = ()
    ) -> None:
        self.shape, self.template = Shape(schema), Template(system_prompt)
        self._static = _static_pieces(self.template.sections, outline(self.shape), len(examples))
        varies = any(placeholders(written) for written, _ in self._static)
        self._fixed_system = None if varies else self._filled_system({})
        self.examples = [turn for example in examples for turn in self._example_turns(example)]
        texts = self.template.input, *chain(*self._static), *map(turn_text, self.examples)
        self.static_bytes = sum(map(byte_length, texts))

    def build(
        self,
        text: str = "",
        *,
        variables: Mapping[str, str] | None = None,
        constraints: Sequence[str] = (),
        context: str = "",
        correction: str = "",
        rejected_reply: str = "",
        budget: Budget | None = None,
        enclosed: Enclosures | None = None,
    ) -> BuiltPrompt:
        """With `rejected_reply`, the model sees that reply as its own turn, then the correction."""
        values = with_text(text, variables or {})
        system, question = self._system(values), self.template.question(text, values)
        numbered = "".join(f"\n{n}. {rule}" for n, rule in enumerate(constraints, 1))
        rules = f"Hard constraints:{numbered}" if numbered else ""
        head = [_turn("system", system)] if system else []
        tail = (
            [_turn("assistant", rejected_reply), _turn("user", correction)]
            if rejected_reply
            else []
        )
        kept = context
        if budget is not None:
            turns = len(head) + len(self.examples) + 1 + len(tail)
            slots = {
                "system": [system],
                "examples": [turn["content"] for turn in self.examples],
                "constraints": [rules],
                "correction": [rejected_reply, correction],
                "input": [question],
            }
            if enclosed:
                turns += len(enclosed.history)
                slots["history"] = list(map(turn_text, enclosed.history))
                slots["files"] = [enclosed.documents, enclosed.attached]
            kept = _fit(budget, slots, turns, enclosed.images if enclosed else 0, context)
        above = [rules, "" if tail else correction, f"Context:\n{kept}" if kept else ""]
        if enclosed is None:
            last = _turn("user", _under(above, question) if any(above) else question)
            return BuiltPrompt([*head, *self.examples, last, *tail], kept != context)
        own = [*enclosed.history, enclosed.turn(question, above), *tail]
        messages = joined([*head, *self.examples], own)
        return BuiltPrompt(messages, kept != context, enclosed.attached, enclosed.images)

    def _system(self, values: Mapping[str, str]) -> str:
        return self._filled_system(values) if self._fixed_system is None else self._fixed_system

    def _filled_system(self, values: Mapping[str, str]) -> str:
        system = "".join(fill(written, values) + made for written, made in self._static)
        return "" if system.isspace() else system  # some providers refuse a blank turn

    def _example_turns(self, example: Example) -> list[Message]:
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise ConfigurationError("An example is a pair: the input, and the right reply.")
        given, reply = example
        if isinstance(given, Mapping):
            values = {name: as_text(value) for name, value in given.items()}
            question = self.template.question(values.get(INPUT_VARIABLE, ""), values)
        else:
            question = self.template.example_question(as_text(given))
        return [_turn("user", question), _turn("assistant", as_reply(reply))]


def _static_pieces(parts: list[Section], contract: str, examples: int) -> list[tuple[str, str]]:
    """Pairs of the author's text, which has placeholders, and text made for it, which has none."""
    made = {
        CONTRACT_TITLE: contract,
        EXAMPLES_TITLE: "The next turns are worked examples." if examples else "",
    }
    pieces = []
    for section in parts:
        if section.title != INPUT_TITLE:
            written, addition = section.heading + section.text, made.pop(section.title, "")
            pieces.append((written.rstrip(), f"\n\n{addition}\n\n") if addition else (written, ""))
    if made.get(CONTRACT_TITLE):
        written, addition = pieces.pop()
        pieces.append((written.rstrip(), f"{addition.rstrip()}\n\n{contract}"))
    return _trimmed(pieces)


def _trimmed(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Before any filling, so that a value at either end keeps its own spaces."""
    texts = list(chain(*pieces))
    for order, trim in ((range(len(texts)), str.lstrip), (range(len(texts))[::-1], str.rstrip)):
        for at in order:
            texts[at] = trim(texts[at])
            if texts[at]:
                break
    return list(zip(texts[::2], texts[1::2], strict=True))


def _fit(budget: Budget, slots: dict[str, list[str]], turns: int, images: int, context: str) -> str:
    """Reserve every slot, and return as much of the context as then fits."""
    needs = {name: sum(map(budget.count, filter(None, texts))) for name, texts in slots.items()}
    if images:
        needs["images"] = images * _TOKENS_PER_IMAGE
    needs["framing"] = turns * _TOKENS_PER_MESSAGE + _TOKENS_FOR_JOINS
    budget.reserve_tokens("context", 0)
    if not all(budget.reserve_tokens(name, tokens) for name, tokens in needs.items()):
        parts = (words.joined((_PARTS[name], size), " ") for name, size in needs.items() if size)
        raise PromptOverflowError(
            words.Message(
                "The prompt needs {needed} tokens ({parts}) and the limit is {limit}. "
                "Shorten it, or raise total_tokens or the context window.",
                needed=sum(needs.values()),
                parts=words.joined(parts),
                limit=budget.total_tokens,
            )
        )
    if not budget.reserve("context", context):
        context = cut_to_fit(context, budget.remaining(), budget.count)
        budget.reserve("context", context)
    return context


def _under(above: Sequence[str], question: str) -> str:
    last = f"Input:\n{question}" if question and any(above) else question
    return "\n\n".join(filter(None, [*above, last]))


def _turn(role: str, content: str) -> Message:
    return {"role": role, "content": content}
