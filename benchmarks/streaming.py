"""What streaming adds to the first token, and how its cost grows with the reply.

    python benchmarks/streaming.py

The peer is bare aiohttp reading the same stream from the same scripted server on loopback.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from control_layer import ControlLayer, OpenAIModel, ResponseSchema

sys.path.insert(0, str(Path(__file__).parent / "peers"))
from scripted_server import scripted_server

QUESTION = "Нужны две стойки и канал на десять гигабит."
ITEMS = {"type": "array", "items": {"type": "object", "required": ["name", "count"]}}
RULES = ResponseSchema(json_schema=ITEMS, forbidden_phrases=["as an AI"])


async def bare(session, url, model):
    body = {"model": model, "messages": [{"role": "user", "content": QUESTION}], "stream": True}
    async with session.post(f"{url}/chat/completions", json=body) as response:
        async for line in response.content:
            if line.startswith(b"data: {") and (choices := json.loads(line[6:])["choices"]):
                yield choices[0]["delta"].get("content")


async def in_task(layer):
    async for event in layer.astream(QUESTION):
        assert event.packet is None or event.packet.ok
        yield event


async def in_thread(layer):
    for event in layer.stream(QUESTION):
        assert event.packet is None or event.packet.ok
        yield event


async def timed(events):
    """Milliseconds to the first piece, and of CPU in all."""
    start, cpu, first = time.perf_counter(), time.process_time(), None
    async for _ in events:
        first = first or time.perf_counter() - start
    return first * 1000, (time.process_time() - cpu) * 1000


async def medians(contenders, rounds, which):
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, events in contenders.items():
            times[name].append((await timed(events()))[which])
    return {name: statistics.median(each) for name, each in times.items()}


async def main(url):
    async with aiohttp.ClientSession() as session:

        def contenders(model, schema):
            layer = ControlLayer(OpenAIModel(model, base_url=url), schema=schema)
            return {
                "bare aiohttp": lambda: bare(session, url, model),
                "astream": lambda: in_task(layer),
                "stream": lambda: in_thread(layer),
            }

        first = await medians(contenders("words", None), 300, 0)
        for name, ms in first.items():
            print(f"first token, {name}: {ms:.2f} ms ({ms - first['bare aiohttp']:+.2f})")
        both = {
            (name, size): events
            for size in (10, 100)
            for name, events in contenders(f"list-{size}", RULES).items()
        }
        cpu = await medians(both, 7, 1)
        for name in first:
            small, large = cpu[name, 10], cpu[name, 100]
            print(
                f"CPU, {name}: {small:.0f} ms for 10 KB, {large:.0f} ms for 100 KB, "
                f"{large / small:.1f} times; {large / cpu['bare aiohttp', 100]:.1f} times bare"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, scripted_server() as address:
        os.environ |= {"CONTROL_LAYER_HOME": home, "no_proxy": "127.0.0.1"}
        asyncio.run(main(address))
