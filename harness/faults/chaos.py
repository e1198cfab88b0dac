"""Three workers take turns, records, marks and forgets, while they, Redis and the network fail."""

import random
import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import AsyncExitStack, aclosing, suppress
from itertools import groupby

import anyio

from harness.checker import at_rest, dump, problems
from harness.faults.network import Network
from harness.faults.story import Story
from harness.servers import plain_redis
from harness.services import MEMD, variables
from memd import wire
from memd.admin.status import read_status
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.redis.replay import guard_removals
from memd.errors import Unavailable
from memd.write.queue.retries import WAITS_SECONDS

# Taken in this order, again and again. Those that cost a process's start come once.
FAULTS = [
    "worker killed",
    "worker's traffic held",
    "publisher's replies lost",
    "worker cut off",
    "Redis killed",
    "worker paused",
    "worker's replies lost",
    "disk full",
    "worker cut off",
    "worker's replies lost",
]
LEASE = 1.0
REFERENCE = re.compile(rb"ref\d+x")
# Frequent rewrites keep each restart short, and are themselves interrupted by faults.
REDIS = "appendonly yes", "appendfsync always", "auto-aof-rewrite-min-size 2mb"


class Crew:
    """`memd serve` processes, each behind its own network. One that is gone is started again."""

    def __init__(self, networks, log):
        self._networks = networks
        self._log = log
        self.workers = {}
        self.ailing = set()

    def fill(self):
        for network in self._networks:
            if network not in self.workers or self.workers[network].poll() is not None:
                environment = variables(redis_url=network.url, lease=LEASE)
                self.workers[network] = subprocess.Popen(
                    [*MEMD, "serve"], env=environment, stdout=self._log, stderr=self._log
                )

    def among(self, names):
        """The networks of the workers, well and alive, that go by these names in Redis."""
        pids = {int(name.split(b":")[1]) for name in names if name}
        return [n for n, each in self.workers.items() if each.pid in pids and n not in self.ailing]

    def kill(self, network):
        self.workers[network].kill()
        self.workers.pop(network).wait()

    async def afflict(self, network, fault, dice):
        """A pause or a hold outlasts the lease, so the worker goes on with work it has lost."""
        self.ailing.add(network)
        if fault == "worker paused":
            worker = self.workers[network]
            worker.send_signal(signal.SIGSTOP)
            await anyio.sleep(LEASE * dice.uniform(1.2, 2))
            worker.send_signal(signal.SIGCONT)
        elif fault == "worker's traffic held":
            await network.hold(LEASE * dice.uniform(1.2, 2))
        elif fault == "worker cut off":
            await network.cut(LEASE * dice.uniform(0, 1.2))
        else:
            await network.lose_replies(dice.uniform(0.05, 0.3))
        self.ailing.remove(network)


async def run(directory, turns, faults, seed):
    """What was done, and what went wrong. Every count of the second should be 0."""
    log_path = directory / "workers.log"
    async with AsyncExitStack() as stack:
        server = stack.enter_context(plain_redis(directory, *REDIS))
        log = stack.enter_context(log_path.open("wb"))
        networks = [await Network().start(server.port) for _ in range(4)]
        publishers, *others = [await stack.enter_async_context(aclosing(n)) for n in networks]
        story, crew = Story(seed), Crew(others, log)
        try:
            async with (
                open_memory(Settings(redis_url=server.url), timeout=60) as memory,
                open_memory(Settings(redis_url=publishers.url)) as publisher,
            ):
                havoc = Havoc(server, crew, story, memory.transport, publisher, publishers)
                done = await havoc.wreak(turns, faults)
                crew.fill()
                wrong = await _judge(memory, story)
        except Exception:
            print(log_path.read_text()[-5000:], file=sys.stderr)
            raise
        finally:
            for network in list(crew.workers):
                crew.kill(network)
    kept = sum(map(len, story.kept.values()))
    done |= {"turns": len(story.homes), **story.sent, "turns kept": kept}
    lines = log_path.read_text().splitlines()
    errors = [line for line in lines if "unexpected error" in line]
    set_aside = [line for line in lines if "is set aside" in line]
    done["jobs set aside at some time"] = len(set_aside)
    for line in [*errors[:5], *set_aside[:5]]:
        print(line, file=sys.stderr)
    return done, wrong | {"unexpected errors": len(errors)}


class Havoc:
    def __init__(self, server, crew, story, link, publisher, publishers_network):
        self._server, self._crew, self._story = server, crew, story
        self._redis, self._keys = link.redis, link.keys
        self._publisher, self._publishers_network = publisher, publishers_network
        self._dice = random.Random(story.random.random())
        self._done = Counter()

    async def wreak(self, turns, faults):
        """Each fault strikes while events are being sent. A worker's lasts into later rounds."""
        async with anyio.create_task_group() as lasting:
            for round in range(faults):
                well = await _persist(self._well_workers)
                fault = FAULTS[round % len(FAULTS)]
                events = list(self._story.events((round + 1) * turns // faults))
                async with anyio.create_task_group() as publishing:
                    publishing.start_soon(self._publish, events)
                    if fault != "publisher's replies lost":
                        await anyio.sleep(self._dice.uniform(0.005, 0.1))
                    await self._strike(fault, well, lasting)
                self._done[fault] += 1
        return dict(self._done)

    async def _strike(self, fault, well, lasting):
        if fault == "publisher's replies lost":
            await self._publishers_network.lose_replies(0.05)
            return
        redis, keys, crew = self._redis, self._keys, self._crew
        busy = crew.among(await redis.call("HVALS", keys.schedule("work")[2]))
        reader = crew.among([await redis.call("HGET", keys.reader, "holder")])
        victim = self._dice.choice([*busy, *reader] or well)
        self._done["faults while a space was leased"] += bool(busy)
        if fault == "worker killed":
            crew.kill(victim)
        elif fault == "Redis killed":
            await self._restart_redis(self._dice.uniform(0, 1.2 * LEASE))
        elif fault == "disk full":
            await self._fill_disk()
        else:
            lasting.start_soon(crew.afflict, victim, fault, self._dice)

    async def _restart_redis(self, seconds_down):
        self._server.kill()
        guard_removals(self._server.directory)  # As for the embedded Redis.
        await anyio.sleep(seconds_down)
        await anyio.to_thread.run_sync(self._server.start)

    async def _fill_disk(self):
        """A Redis that syncs every write exits at a full disk. Any other refuses writes."""
        server, exits = self._server, self._done["disk full"] % 2 == 0
        if not exits:
            server.call("CONFIG", "SET", "appendfsync", "everysec")

        async def writes(work):
            with suppress(Unavailable):
                await self._redis.call("SET", "filler", "x" * 1000)
                return work
            return not work

        # A Redis that goes on after half a write damages its own file: see docs/redis.md.
        with server.full_disk(room=self._dice.randrange(4000) if exits else 0):
            await _persist(writes, False)
            await anyio.sleep(0 if exits else self._dice.uniform(0, 0.3))
        if exits:
            await self._restart_redis(0)
        else:
            await _persist(writes, True)
            server.call("CONFIG", "SET", "appendfsync", "always")

    async def _well_workers(self):
        """Those that can be hurt, once the crew has nearly caught up."""
        self._crew.fill()
        well = self._crew.among(await self._redis.call("ZRANGE", self._keys.workers, 0, -1))
        status = await read_status(self._redis, Settings(redis_url=self._server.url))
        return status.backlog < 150 and well

    async def _publish(self, events):
        # A batch whose fate is unknown is sent again, so it must not span a forget.
        for _, batch in groupby(events, lambda event: isinstance(event, wire.Forget)):
            await _persist(self._publisher.send, list(batch))


async def _persist(action, *arguments):
    with anyio.fail_after(120):
        while True:
            with suppress(Unavailable):
                if result := await action(*arguments):
                    return result
            await anyio.sleep(0.05)


async def _judge(memory, story):
    link = memory.transport
    kinds = "lost", "doubled", "back", "in another space", "wrongly marked", "inconsistencies"
    wrong = dict.fromkeys(kinds, 0)
    for space in story.kept:
        await at_rest(link, space, timeout=120)
    # A turn that the last faults set aside has its first two retries in this time.
    with anyio.move_on_after(sum(WAITS_SECONDS[:2]) + 5):
        while await link.redis.call("XLEN", link.keys.dead):  # noqa: ASYNC110
            await anyio.sleep(0.1)
    for space, kept in story.kept.items():
        await at_rest(link, space, timeout=120)
        turns = await _everything(memory, space, "turns")
        notes = await _everything(memory, space, "notes")
        noted = [id for note in notes for id in note.turns]
        whole = {turn.id for turn in turns if turn.id in kept and turn.text == kept[turn.id].text}
        strays = {*noted, *(turn.id for turn in turns)} - kept.keys()
        lost = kept.keys() - (whole & set(noted))
        if lost or strays:
            print(space, "lacks", sorted(lost)[:5], "and has", sorted(strays)[:5], file=sys.stderr)
        wrong["lost"] += len(lost)
        wrong["doubled"] += len(turns) - len({t.id for t in turns}) + len(noted) - len(set(noted))
        wrong["back"] += sum(story.homes.get(id, space) == space for id in strays)
        wrong["in another space"] += sum(story.homes.get(id, space) != space for id in strays)
        for note in notes:
            said = {"pin": False} | story.marked.get(note.turns[0], {})
            shown = {"pin": note.pinned, "outdated": note.outdated}
            wrong["wrongly marked"] += not said.items() <= shown.items()
        wrong["inconsistencies"] += len(found := await problems(link, space))
        for line in found[:5]:
            print(space, line, file=sys.stderr)
    texts = " ".join(turn.text for kept in story.kept.values() for turn in kept.values())
    stored = await dump(link, f"{link.keys.prefix}:*")
    left = {
        mark
        for key, content in stored.items()
        if not key.startswith(link.keys.replies(""))
        for mark in REFERENCE.findall(repr(content).encode())
    }
    return wrong | {
        "forgotten words in some key": len(left - set(REFERENCE.findall(texts.encode()))),
        "dead letters": await link.redis.call("XLEN", link.keys.dead),
    }


async def _everything(memory, space, of):
    async def page(cursor):
        return await memory.list(space=space, of=of, k=200, cursor=cursor)

    items, reply = [], None
    while reply is None or reply.next:
        reply = await _persist(page, reply and reply.next)
        items += reply.items
    return items
