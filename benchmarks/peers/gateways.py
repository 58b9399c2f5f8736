"""The gateways side by side, each as one worker. Linux only: CPU and memory come from /proc."""

import asyncio
import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
from contender import Order, messages
from environments import python_of, variables

CALLERS = 16
TURNS = 40
# The audit reaches the database within two seconds.
SETTLING_SECONDS = 2.5
BODY = {
    "model": "default",
    "messages": messages(),
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "order", "schema": Order.model_json_schema()},
    },
}


def family(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [
        pid,
        *(p for task in tasks for child in task.read_text().split() for p in family(child)),
    ]


def cpu_seconds(pid):
    fields = [Path(f"/proc/{p}/stat").read_text().rpartition(")")[2].split() for p in family(pid)]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    pages = sum(int(Path(f"/proc/{p}/statm").read_text().split()[1]) for p in family(pid))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def commands(url, home, env):
    """Each gateway's command, to which a port is added; its key; and its requests in a turn."""
    ours = [sys.executable, "-m", "control_layer"]
    create = [*ours, "key", "create", "load", "--role", "caller", "--json"]
    key = json.loads(subprocess.check_output(create, env=env, cwd=home))["key"]
    master_key = f"sk-{secrets.token_hex(24)}"
    upstream = {"model": "openai/order", "api_base": url, "api_key": "none"}
    config = Path(home, "litellm.yaml")
    config.write_text(
        json.dumps(
            {
                "model_list": [{"model_name": "default", "litellm_params": upstream}],
                "general_settings": {"master_key": master_key},
                "litellm_settings": {"telemetry": False},
            }
        )
    )
    litellm = [python_of("litellm-proxy").with_name("litellm"), "--config", config]
    return {
        "bare passthrough": (
            [sys.executable, Path(__file__).with_name("passthrough.py"), url],
            "",
            1600,
        ),
        "control-layer": ([*ours, "serve", "--port"], key, 1600),
        "LiteLLM proxy": ([*litellm, "--host", "127.0.0.1", "--port"], master_key, 32),
    }


async def load(port, key, requests):
    async def caller(session):
        for _ in range(requests // CALLERS):
            async with session.post(
                f"http://127.0.0.1:{port}/v1/chat/completions", json=BODY
            ) as got:
                reply = await got.json()
            assert Order.model_validate_json(reply["choices"][0]["message"]["content"]).count == 2

    async with aiohttp.ClientSession(headers={"authorization": f"Bearer {key}"}) as session:
        await asyncio.gather(*(caller(session) for _ in range(CALLERS)))


async def warm_up(process, port, key):
    while process.poll() is None:
        with contextlib.suppress(aiohttp.ClientConnectionError):
            return await load(port, key, 4 * CALLERS)
        await asyncio.sleep(0.5)
    raise SystemExit(f"{process.args} ended with status {process.returncode}")


def gateways(url, home):
    env = variables(home) | {"CONTROL_LAYER_MODEL": "openai:order", "OPENAI_BASE_URL": url}
    with contextlib.ExitStack() as stack:
        running = {}
        for name, (command, key, requests) in commands(url, home, env).items():
            port, quiet = free_port(), subprocess.DEVNULL
            process = subprocess.Popen(
                [*command, port], env=env, cwd=home, stdout=quiet, stderr=quiet
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            asyncio.run(warm_up(process, port, key))
            running[name] = process.pid, port, key, requests
        # Many short turns, since a machine's speed drifts. Idle and deferred work counts too.
        before = {name: cpu_seconds(pid) for name, (pid, *_) in running.items()}
        for _ in range(TURNS):
            for _, port, key, requests in running.values():
                asyncio.run(load(port, key, requests))
        time.sleep(SETTLING_SECONDS)
        rate = {
            name: TURNS * requests / (cpu_seconds(pid) - before[name])
            for name, (pid, _, _, requests) in running.items()
        }
        print("| | Requests for a CPU-second | Share of bare | Times LiteLLM | Memory |")
        print("|---|---|---|---|---|")
        for name, (pid, *_) in running.items():
            print(
                f"| {name} | {rate[name]:,.0f} | {rate[name] / rate['bare passthrough']:.2f} "
                f"| {rate[name] / rate['LiteLLM proxy']:.1f} | {megabytes(pid):.0f} MB |"
            )
