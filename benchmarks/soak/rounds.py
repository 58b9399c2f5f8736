"""The run: rounds of load, each with its kills, and a rest after each to take measure."""

import asyncio
import os
import random
import sys
import time
from dataclasses import dataclass, field

import aiohttp
from client import make_call
from processes import footprint, thread_times
from script import call_for

_CLIENTS = 24
_PATIENCE_SECONDS = 90
_ONE_BY_ONE = [["Redis"], ["PostgreSQL"], ["worker"]]
_AT_ONCE = [["Redis", "PostgreSQL", "worker"]]
_ROUNDS = [_ONE_BY_ONE, _AT_ONCE, _ONE_BY_ONE, _AT_ONCE]
_CALLS_THAT_SHOW_RECOVERY = 100


@dataclass
class Outage:
    killed: list
    began: float
    ended: float = 0
    seconds_to_recover: float | None = None


@dataclass
class Evidence:
    results: list = field(default_factory=list)
    outages: list = field(default_factory=list)
    worker_kills: list = field(default_factory=list)
    footprints: list = field(default_factory=list)
    """After each round, by process."""
    scheduling: list = field(default_factory=list)
    """A moment, and for how long by then the clients and workers had run, and waited for a core."""
    """From each start of a worker until it was seen to serve."""
    written_lines: list = field(default_factory=list)
    stored_lines: list = field(default_factory=list)
    stored_calls: list = field(default_factory=list)
    log: str = ""


class Soak:
    def __init__(self, stack, calls, seed):
        self._stack, self._calls, self._seed = stack, calls, seed
        self._draw, self._begun = random.Random(seed), 0
        self._seen = Evidence()

    async def run(self):
        watching = asyncio.create_task(self._watch_the_scheduler())
        for place, kills in enumerate(_ROUNDS, 1):
            await self._round(kills, until=self._calls * place // len(_ROUNDS))
            await self._rest()
            print(f"Round {place} of {len(_ROUNDS)}: {self._begun:,} calls", file=sys.stderr)
        watching.cancel()
        stack, seen = self._stack, self._seen
        seen.written_lines, seen.stored_lines = stack.written_lines(), stack.stored_lines()
        seen.stored_calls, seen.log = stack.stored_calls(), stack.server.log
        return seen

    async def _round(self, kills, until):
        """It goes on past `until` for as long as its kills take."""
        killing = asyncio.create_task(self._kill_in_turn(kills, until))

        async def client(session):
            while self._begun < until or not killing.done():
                call = call_for(self._seed, self._begun)
                self._begun += 1
                result = await make_call(session, self._stack.server.url, self._stack.keys, call)
                self._seen.results.append(result)
                if result.outcome in ("circuit_open", "database_unavailable", "lost"):
                    await asyncio.sleep(0.2)  # or a short outage would use up the calls

        async with aiohttp.ClientSession() as session:
            await asyncio.gather(killing, *(client(session) for _ in range(_CLIENTS)))

    async def _kill_in_turn(self, kills, until):
        first = self._begun
        await self._recovery()
        for place, names in enumerate(kills):
            due = first + (until - first) * (place + self._draw.random()) / (len(kills) + 1)
            await _wait_for(lambda due=due: self._begun >= due, float("inf"))
            self._seen.outages.append(outage := Outage(names, time.monotonic()))
            await asyncio.to_thread(self._kill_and_restart, names, self._draw.uniform(2, 5))
            outage.ended = time.monotonic()
            outage.seconds_to_recover = await self._recovery()

    def _kill_and_restart(self, names, seconds):
        stores = {"Redis": self._stack.redis, "PostgreSQL": self._stack.postgres}
        killed = [store for name, store in stores.items() if name in names]
        for store in killed:
            store.kill()
        if "worker" in names:
            self._seen.worker_kills.append(time.monotonic())
            self._stack.kill_worker()  # `serve` starts another
        if killed:
            time.sleep(seconds)
        for store in killed:
            store.start()

    async def _recovery(self):
        """Seconds until the stack is whole, calls are answered and their lines are stored."""
        began, stack, results = time.monotonic(), self._stack, self._seen.results
        lines, ended = await asyncio.to_thread(stack.count_stored_lines), len(results)

        def has_recovered():
            answered = sum(result.outcome == "answered" for result in results[ended:])
            is_serving = answered >= _CALLS_THAT_SHOW_RECOVERY and stack.is_whole()
            return is_serving and stack.count_stored_lines() > lines

        recovered = await _wait_for(has_recovered, _PATIENCE_SECONDS)
        return time.monotonic() - began if recovered else None

    async def _rest(self):
        """Until idle connections have closed and the audit is stored, or plainly never will be."""
        stack, lasting = self._stack, self._stack.lasting_worker
        await _wait_for(stack.is_idle, _PATIENCE_SECONDS)
        written = sum(line.endswith("}") for line in stack.written_lines())
        await _wait_for(lambda: stack.count_stored_lines() >= written, _PATIENCE_SECONDS)
        workers = sorted(stack.workers(), key=lambda pid: pid != lasting)
        pids = {"supervisor": stack.server.process.pid}
        if lasting in workers:
            pids |= dict(zip(("lasting worker", "newest worker"), workers, strict=False))
        self._seen.footprints.append({name: footprint(pid) for name, pid in pids.items()})

    async def _watch_the_scheduler(self):
        ran, waited, before = 0, 0, {}
        while True:
            now = {}
            for pid in os.getpid(), *self._stack.workers():
                now |= thread_times(pid)
            for thread in now.keys() & before.keys():
                ran += now[thread][0] - before[thread][0]
                waited += now[thread][1] - before[thread][1]
            before = now
            self._seen.scheduling.append((time.monotonic(), ran, waited))
            await asyncio.sleep(0.25)


async def _wait_for(condition, seconds):
    give_up = time.monotonic() + seconds
    while not await asyncio.to_thread(condition):
        if time.monotonic() > give_up:
            return False
        await asyncio.sleep(0.2)
    return True
