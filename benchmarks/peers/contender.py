"""One contender, in its own environment: `python contender.py NAME URL TASK [MODEL]`.

Each asks for the same pydantic type with three attempts, a timeout of two seconds where a fault is
scripted, and no native structured output. All else is left at its defaults.
"""

import asyncio
import json
import sys
import time

from pydantic import BaseModel

SYSTEM = "Extract the order. Reply with JSON."
QUESTION = "Здравствуйте! Нам нужны две стойки в первом зале с первого марта. Спасибо."


class Order(BaseModel):
    item: str
    count: int


def messages():
    return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": QUESTION}]


def bare_aiohttp(url, model, timeout):
    """The floor: one request and one parse. A thread reaches it through a loop in another."""
    import threading

    import aiohttp

    sessions, loop = {}, asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    async def ask():
        if (running := asyncio.get_running_loop()) not in sessions:
            sessions[running] = aiohttp.ClientSession()
        body = {"model": model, "messages": messages()}
        async with sessions[running].post(f"{url}/chat/completions", json=body) as response:
            reply = await response.json()
        return Order.model_validate_json(reply["choices"][0]["message"]["content"])

    return lambda: asyncio.run_coroutine_threadsafe(ask(), loop).result(), ask


def control_layer(url, model, timeout):
    """With the guard, the budget, validation and the audit on, as they are by default."""
    from control_layer import ControlLayer, ControlLayerConfig, OpenAIModel

    layer = ControlLayer(
        OpenAIModel(model, base_url=url),
        system_prompt=SYSTEM,
        schema=Order,
        config=ControlLayerConfig(timeout_seconds=timeout),
    )

    async def ask():
        return (await layer.arun(QUESTION)).unwrap()

    return lambda: layer.run(QUESTION).unwrap(), ask


def instructor(url, model, timeout):
    import instructor
    import openai

    def asker(client):
        made = []

        def ask():
            if not made:
                raw = client(base_url=url, api_key="none", timeout=timeout)
                made.append(instructor.from_openai(raw, mode=instructor.Mode.MD_JSON))
            return made[0].create(
                model=model, messages=messages(), response_model=Order, max_retries=2
            )

        return ask

    return asker(openai.OpenAI), asker(openai.AsyncOpenAI)


def pydantic_ai(url, model, timeout):
    from pydantic_ai import Agent, PromptedOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(
        OpenAIChatModel(model, provider=OpenAIProvider(base_url=url, api_key="none")),
        instructions=SYSTEM,
        output_type=PromptedOutput(Order),
        retries=2,
        model_settings={"timeout": timeout},
    )

    async def ask():
        return (await agent.run(QUESTION)).output

    return lambda: agent.run_sync(QUESTION).output, ask


def litellm(url, model, timeout):
    """It has no validation with retries, so its reply is parsed once."""
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    options = {"model": f"openai/{model}", "api_base": url, "api_key": "none", "timeout": timeout}

    def parsed(reply):
        return Order.model_validate_json(reply.choices[0].message.content)

    async def ask():
        return parsed(await litellm.acompletion(messages=messages(), **options))

    return lambda: parsed(litellm.completion(messages=messages(), **options)), ask


CONTENDERS = {
    "bare aiohttp": bare_aiohttp,
    "control-layer": control_layer,
    "instructor": instructor,
    "pydantic-ai": pydantic_ai,
    "litellm": litellm,
}


def say(value):
    print("RESULT", json.dumps(value), flush=True)


def count_cpu(call, acall, form):
    """For each line read, make that many calls, and print the milliseconds of CPU of one."""

    async def many(calls):
        for _ in range(calls):
            assert (await acall()).count == 2

    with asyncio.Runner() as runner:
        for calls in map(int, sys.stdin):
            start = time.process_time()
            if form == "async":
                runner.run(many(calls))
            else:
                for _ in range(calls):
                    assert call().count == 2
            say((time.process_time() - start) * 1000 / calls)


def meet_fault(call):
    say("started")
    try:
        outcome = call().model_dump()
    except Exception as error:
        outcome = str(getattr(error, "failure_mode", type(error).__name__))
    say(outcome)


if __name__ == "__main__":
    name, url, task, model = [*sys.argv[1:], "order"][:4]
    call, acall = CONTENDERS[name](url, model, 2 if task == "fault" else 60)
    if task == "once":
        say(call().count)
    elif task == "fault":
        meet_fault(call)
    else:
        count_cpu(call, acall, task)
