"""One worker at three times its capacity, and beside thousands of idle watches.

    python -m benchmarks.overload [--seconds 60] [--watches 5000]

Capacity is the rate of answers with 16 recalls outstanding. The flood then sends at a fixed rate,
whatever comes back, while another space asks one question at a time. The worker's rate counts its
answers to both. Turns and questions are the model-written everyday histories.

All but the CPU times are wall time, so run this on a quiet machine. CPU times need Linux. The exit
status is 1 if a figure is out of its bound.
"""

import argparse
import asyncio
import math
import os
import random
import resource
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from statistics import median

import anyio
import numpy as np

from benchmarks.daemon import cpu_seconds, serving
from harness.checker import at_rest
from harness.quality.datasets import EVERYDAY, load
from harness.servers import free_port
from memd import wire
from memd.connection import parse_info
from memd.errors import Unavailable
from memd.gateways.http.tokens import Tokens

OUTSTANDING = 16
BURST = 2000
WATCHES_PER_TOKEN = 10
PROBE_PAUSE = 0.05
HISTORIES = load(EVERYDAY)
QUERIES = [question.text for history in HISTORIES for question in history.questions]


class Report:
    def __init__(self):
        self.missed = 0

    def say(self, name, text):
        print(f"{name:40}{text}", flush=True)

    def check(self, name, value, detail, least=0, most=float("inf")):
        is_met = least <= value <= most
        self.missed += not is_met
        bound = f"at least {least:g}" if least else f"at most {most:g}"
        self.say(name, f"{value:.2f}  {'ok' if is_met else 'MISSED'}, {bound}  ({detail})")


class Flood:
    """Recalls of one space, sent as plain entries so that sending them costs little."""

    def __init__(self, link):
        self.redis, self.keys = link.redis, link.keys
        self.sent = 0
        self.replies = []
        """When each came, and whether it was an answer."""

    async def send(self, count):
        if not count:
            return
        fields = "space", "flooded", "reply_to", "flood", "query"
        adds = [
            ("XADD", self.keys.requests, "*", *fields, q) for q in random.choices(QUERIES, k=count)
        ]
        self.sent += count
        await self.redis.batch(adds)

    async def listen(self):
        key, position = self.keys.replies("flood"), 0
        while True:
            found = await self.redis.call("XREAD", "BLOCK", 1000, "STREAMS", key, position)
            for position, fields in found[0][1] if found else ():  # noqa: B007
                self.replies.append((time.monotonic(), b'"type":"error"' not in fields[3][:20]))
            await self.redis.call("XTRIM", key, "MINID", position)
            await anyio.sleep(0.005)

    async def settle(self):
        with anyio.fail_after(60):
            while len(self.replies) < self.sent:  # noqa: ASYNC110
                await anyio.sleep(0.005)

    def answered(self, start, end):
        return sum(is_answer and start <= at <= end for at, is_answer in self.replies)

    async def run(self, seconds, due):
        """Send whatever `due` asks for, given the seconds passed. Returns the answers."""
        start = time.monotonic()
        while (passed := time.monotonic() - start) < seconds:
            await self.send(max(due(passed), 0))
            await anyio.sleep(0.01)
        return self.answered(start, start + seconds)


async def probe(memory, seconds):
    """The milliseconds of each of another space's recalls. One that fails takes for ever."""
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        started = time.monotonic()
        try:
            await memory.recall(random.choice(QUERIES), space="quiet")
            times.append(1000 * (time.monotonic() - started))
        except Unavailable:
            times.append(float("inf"))
        await anyio.sleep(PROBE_PAUSE)
    return times


def p95(times):
    return sorted(times)[int(0.95 * len(times))]


async def cpu_times(daemon):
    """The seconds that the worker, Redis and this program have used."""
    info = parse_info(await daemon.memory.transport.redis.call("INFO", "cpu"))
    redis = float(info["used_cpu_sys"]) + float(info["used_cpu_user"])
    return np.array([cpu_seconds(daemon.pid), redis, time.process_time()])


def say_cpu(report, name, seconds):
    report.say(name, "worker {:.2f}, Redis {:.2f}, senders {:.2f}".format(*1000 * seconds))


async def measure_capacity(daemon, flood, seconds, report):
    def missing(_):
        return OUTSTANDING - flood.sent + len(flood.replies)

    await flood.run(seconds / 10, missing)  # The first recalls are slower.
    before = await cpu_times(daemon)
    answers = await flood.run(seconds, missing)
    report.say("capacity", f"{answers / seconds:.0f} recalls a second")
    say_cpu(report, "  CPU ms for each answer", (await cpu_times(daemon) - before) / answers)
    await flood.settle()
    return answers / seconds


async def overload(daemon, flood, seconds, report):
    memory, brief = daemon.memory, min(seconds, 20)
    capacity = await measure_capacity(daemon, flood, brief, report)
    idle, sizes = await probe(memory, brief), [daemon.megabytes()]

    async def weigh():
        for _ in range(6):
            await anyio.sleep(seconds / 6.1)
            sizes.append(await anyio.to_thread.run_sync(daemon.megabytes))

    before, sent = await cpu_times(daemon), flood.sent
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(weigh)
        probing = tasks.create_task(probe(memory, seconds))
        flooded = await flood.run(seconds, lambda t: int(3 * capacity * t) + sent - flood.sent)
        ended, used = time.monotonic(), await cpu_times(daemon) - before
        await flood.settle()
        drained = time.monotonic() - ended
    await anyio.sleep(max(ended + 2 - time.monotonic(), 0))
    busy, after = probing.return_value, await probe(memory, brief)

    others = sum(map(math.isfinite, busy))
    rates = f"{flooded / seconds:.0f} a second to the flood, {others / seconds:.0f} to the other"
    share = (flooded + others) / seconds / capacity
    report.check(f"share answered at 3x for {seconds:g} s", share, rates, least=0.8)
    say_cpu(report, "  CPU ms for each answer, all included", used / (flooded + others))
    compare(report, "other space's p95, times idle", p95(idle), p95(busy), 3)
    megabytes = ", ".join(f"{size:.0f}" for size in sizes)
    report.check("memory, times that before", max(sizes) / sizes[0], f"{megabytes} MB", most=1.1)
    report.check("seconds until all have a reply", drained, "from the flood's end", most=2)
    compare(report, "median 2 s later, times idle", median(idle), median(after), 1.2)


def compare(report, name, idle, busy, most):
    report.check(name, busy / idle, f"{busy:.1f} ms against {idle:.1f}", most=most)


async def burst(flood, report):
    flood.replies, flood.sent, started = [], 0, time.monotonic()
    await flood.send(BURST)
    await flood.settle()
    waits = [at - started for at, is_answer in flood.replies if not is_answer]
    told = f", half of those within {median(waits):.2f} s" if waits else ""
    report.say(f"{BURST:,} at once", f"{BURST - len(waits)} answered, {len(waits)} refused{told}")


@asynccontextmanager
async def idle_watches(link, port, count):
    """Open HTTP watches, each on a space of its own."""
    tokens, writers = Tokens(link.redis, link.keys), []
    try:
        for number in range(count):
            if number % WATCHES_PER_TOKEN == 0:
                token, _ = await tokens.create(None, write=False)
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writers.append(writer)
            writer.write(
                f"GET /v1/watch?space=idle-{number} HTTP/1.1\r\n"
                f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
            )
            assert b" 200 " in await reader.readline()
        yield
    finally:
        for writer in writers:
            writer.close()


async def watched(daemon, port, seconds, count, report):
    # Long enough to take in the 15 s between a watch's pings.
    seconds = min(seconds, 30)
    idle = await probe(daemon.memory, seconds)
    async with idle_watches(daemon.memory.transport, port, count):
        beside = await probe(daemon.memory, seconds)
        megabytes = daemon.megabytes()
    for name, measure in ("median", median), ("p95", p95):
        compare(
            report, f"{name} by {count:,} watches, times idle", *map(measure, (idle, beside)), 1.2
        )
    report.say("  memory with them", f"{megabytes:.0f} MB")


async def fill(memory, space):
    await memory.send(
        [
            wire.Turn(
                space=space, text=t.text, role=t.role, at=t.at, session=f"{h.name} {t.session}"
            )
            for h in HISTORIES
            for t in h.turns
        ]
    )
    await at_rest(memory.transport, space, timeout=600)


async def run(seconds, watches):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (watches + 1000, hard))
    os.environ["MEMD_HTTP"] = f"127.0.0.1:{(port := free_port())}"
    with tempfile.TemporaryDirectory() as directory:
        async with serving(directory) as daemon:
            for space in "flooded", "quiet":
                await fill(daemon.memory, space)
            flood, report = Flood(daemon.memory.transport), Report()
            async with anyio.create_task_group() as listening:
                listening.start_soon(flood.listen)
                await overload(daemon, flood, seconds, report)
                await burst(flood, report)
                listening.cancel_scope.cancel()
            if watches:
                await watched(daemon, port, seconds, watches, report)
    return report.missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--watches", type=int, default=5000)
    options = parser.parse_args()
    sys.exit(anyio.run(run, options.seconds, options.watches) > 0)
