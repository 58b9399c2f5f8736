"""A plain or async function from prompt text to reply text, as a model."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from control_layer._core.config import ModelSettings
from control_layer._core.exchange import Fault, Message, ModelError, ModelReply, ModelRequest
from control_layer._core.model import Model
from control_layer._core.values import as_text
from control_layer._logs import log
from control_layer._models.threads import run_in_thread


class FunctionModel(Model):
    def __init__(
        self,
        function: Callable[[str], Any],
        *,
        name: str | None = None,
        settings: ModelSettings | None = None,
    ) -> None:
        own_name: str = getattr(function, "__name__", type(function).__name__)
        super().__init__(name or own_name, settings)
        self._function = function
        self._may_block_loop = inspect.iscoroutinefunction(function)

    async def _complete(self, request: ModelRequest) -> ModelReply:
        # In a task of its own, a function that ignores cancellation cannot hold up the call.
        task = asyncio.ensure_future(self._answer(prompt_text(request.messages)))
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        if task.cancelled():
            raise ModelError(Fault.UNAVAILABLE, f"{self.name} was cancelled.")
        outcome = task.result()
        if isinstance(outcome, ModelError):
            raise outcome
        return outcome

    async def _answer(self, prompt: str) -> ModelReply | ModelError:
        try:
            if inspect.iscoroutinefunction(self._function):
                answer = self._function(prompt)
            else:
                answer = await asyncio.wrap_future(run_in_thread(self._function, prompt))
            if inspect.isawaitable(answer):
                answer = await answer
            return ModelReply("" if answer is None else as_text(answer))
        except Exception as error:
            log.warning("function_raised", function=self.name, error=type(error).__name__)
            return error_of(self.name, error)


def error_of(name: str, error: Exception) -> ModelError:
    fault = Fault.TIMEOUT if isinstance(error, TimeoutError) else Fault.UNAVAILABLE
    # The text of a stranger's exception may hold the input or a key, so logs get only its kind.
    summary = f"{name} raised {type(error).__name__}"
    return ModelError(fault, f"{summary}: {error}", summary=summary)


def prompt_text(messages: Sequence[Message]) -> str:
    """The turns as one text. Speakers are named only where there is a dialogue to follow."""
    dialogue = any(turn["role"] == "assistant" for turn in messages)
    return "\n\n".join(
        f"{turn['role'].title()}: {turn['content']}"
        if dialogue and turn["role"] != "system"
        else turn["content"]
        for turn in messages
    )
