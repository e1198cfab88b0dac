"""What a worker keeps of a space is never stale, is bounded, and lets forgotten words go."""

import gc
import pickle
import random
import secrets
import tracemalloc
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from harness.ailing import hashed_models
from harness.checker import at_rest, eventually
from memd import wire
from memd.client.opening import open_memory
from memd.connection import connect_redis
from memd.daemon.embedded import running
from memd.read.answer import Answerer
from memd.store import hot, ids
from memd.store.hot import HotSpaces

pytestmark = pytest.mark.anyio

WORDS = ["garden", "piano", "invoice", "ferry", "kitten", "server", "bread", "tennis"]


def holds(worker, word):
    return word.encode() in pickle.dumps(worker.store.hot)


async def answer(store, models, **fields):
    """The reply, and how many records were asked of Redis for it."""
    entry = wire.to_entry(wire.parse_request({"at": "2025-06-01", **fields}))
    parts = [part.encode() if isinstance(part, str) else part for part in entry]
    asked = []

    class Counting:
        def __getattr__(self, name):
            return getattr(store.redis, name)

        async def batch(self, commands):
            asked.extend(field for each in commands if each[0] == "HMGET" for field in each[2:])
            return await store.redis.batch(commands)

    answerer = Answerer(store._replace(redis=Counting()), models)
    return await answerer.answer(parts, lambda _: nullcontext()), len(asked)


async def test_a_conversation_stays_hot_and_gets_the_replies_of_a_cold_worker(settings):
    models, pick = await hashed_models(), random.Random(1).choice
    costs = []
    async with running(settings, models) as worker, open_memory(settings) as memory:
        for n in range(40):
            text = f"My {pick(WORDS)} is now {pick(['red', 'green'])}"
            await memory.publish(text, space="s", session="a", id=str(n), at=1_700_000_000 + n)
            if n % 7 == 6:
                await memory.forget(space="s", turn=str(n - 3))
            await at_rest(worker.store, "s")
            request = {"space": "s", "session": "a", "query": f"What about my {pick(WORDS)}?"}
            warm, few = await answer(worker.store, models, **request)
            cold, many = await answer(worker.store._replace(hot=None), models, **request)
            assert warm == cold
            costs.append((few, many))
    few, many = map(sum, zip(*costs[10:], strict=True))
    assert few < many / 10


@pytest.mark.parametrize("target", [{"turn": "t"}, {"session": "a"}, {"all": True}])
async def test_what_a_worker_forgets_leaves_it_at_once(settings, target):
    async with running(settings, await hashed_models()) as worker, open_memory(settings) as memory:
        await memory.publish("The code is zanzibar", space="s", session="a", id="t")
        await memory.publish("The ferry is late", space="s", session="b")
        await at_rest(worker.store, "s")
        await memory.recall("code", space="s", session="a")
        assert holds(worker, "zanzibar")
        await memory.forget(space="s", **target)
        await at_rest(worker.store, "s")
        assert not holds(worker, "zanzibar")


async def test_what_another_worker_forgets_is_not_served_and_leaves_unasked(settings, monkeypatch):
    models = await hashed_models()
    async with (
        running(replace(settings, role="ingest"), models),
        running(replace(settings, role="recall"), models) as reader,
        open_memory(settings) as memory,
    ):
        for space, word in ("asked", "zanzibar"), ("left", "timbuktu"):
            await memory.publish(f"The code is {word}", space=space, id="t")
            await memory.publish("The ferry is late", space=space)
            await at_rest(reader.store, space)
            assert word in (await memory.recall("code", space=space)).context
            await memory.forget(space=space, turn="t")
            assert holds(reader, word)
        assert "zanzibar" not in repr(await memory.recall("code", space="asked"))
        assert not holds(reader, "zanzibar")

        async def is_gone():
            return not holds(reader, "timbuktu")

        monkeypatch.setattr(hot, "LIFETIME", 0.1)
        await eventually(is_gone, timeout=10)


@pytest.mark.parametrize("role", ["all", "ingest"])
async def test_forgotten_words_leave_the_caches_of_text_too(settings, monkeypatch, role):
    def holders():
        caches = (each for each in gc.get_objects() if type(each) is type(ids.term_digest))
        own = (each for each in caches if each.__module__.startswith("memd."))
        return [each for each in own if word in repr(gc.get_referents(each))]

    async def is_gone():
        return not holders()

    word, settings = str(secrets.randbits(64)), replace(settings, role=role)
    async with running(settings, await hashed_models()) as worker, open_memory(settings) as memory:
        await memory.publish(f"The code is {word}", space="s", id="t", wait=True)
        await memory.forget(space="s", turn="t")
        await at_rest(worker.store, "s")
        assert holders()
        monkeypatch.setattr(hot, "LIFETIME", 0.1)
        await eventually(is_gone, timeout=10)


def test_a_space_in_constant_use_is_read_again_after_its_lifetime():
    now = 0
    spaces, reads = HotSpaces(clock=lambda: now), []
    for now in range(0, int(2.5 * hot.LIFETIME), 10):
        spaces.expire()
        spaces.see("state", b"v")
        if (read := spaces.read("state", b"v", "records", [b"field"])).commands:
            read.parse([[b"record"], b"v"])
            reads.append(now)
    assert len(reads) == 3


async def test_no_order_of_commits_reads_and_restores_gives_a_stale_record(settings):
    """Commits and restores also fall between the steps of a request, and of a commit."""
    dice, spaces = random.Random(2), HotSpaces()
    state, key = f"{settings.prefix}:{{s}}:state", f"{settings.prefix}:{{s}}:records"
    fields = [bytes([n]) for n in range(4)]
    history, current, unfinished, hits = {b"": {}}, b"", [], 0
    async with connect_redis(settings) as redis:

        async def become(version):
            nonlocal current
            current = version
            writes = [("HSET", key, *pair) for pair in history[version].items()]
            stamp = [("HSET", state, "version", version)] if version else []
            await redis.batch([("DEL", key, state), *writes, *stamp])

        async def commit(is_own):
            before, after, field = current, secrets.token_hex(8).encode(), dice.choice(fields)
            command, history[after] = dice.choices(
                [
                    (("HSET", key, field, after), history[before] | {field: after}),
                    (("HDEL", key, field), history[before] | {field: None}),
                    (("UNLINK", key), {}),
                ],
                [12, 4, 1],
            )[0]
            history[after] = {field: raw for field, raw in history[after].items() if raw}
            await become(after)
            yield
            if is_own:
                spaces.follow(state, before, after, [command])

        async def request():
            nonlocal hits
            version, wanted = current, dice.sample(fields, 2)
            yield
            spaces.see(state, version)
            read = spaces.read(state, version, key, wanted)
            hits += not read.commands
            yield
            at_read, replies = current, await redis.batch(read.commands)
            yield
            for field, raw in zip(wanted, read.parse(replies), strict=True):
                assert raw in (history[version].get(field), history[at_read].get(field))

        for _ in range(10_000):
            roll = dice.random()
            if roll < 0.02:
                await become(dice.choice(list(history)[-3:]))
            elif roll < 0.05:
                unfinished.append(commit(is_own=roll < 0.045))
            elif roll < 0.2 or not unfinished:
                unfinished.append(request())
            elif await anext(work := dice.choice(unfinished), "done"):
                unfinished.remove(work)
        await become(b"")
    assert hits > 100


@pytest.mark.parametrize("record_bytes", [0, 100, 5000, 100_000])
def test_memory_is_bounded_however_many_spaces_and_records_are_read(record_bytes):
    dice, most = random.Random(3), 2**20
    tracemalloc.start()
    spaces = HotSpaces(most)
    for n in range(600):
        state = f"space {dice.choice([0, n])}"
        spaces.see(state, b"v")
        fields = [dice.randbytes(8) for _ in range(20)]
        read = spaces.read(state, b"v", state + " records", fields)
        read.parse([[bytes(record_bytes) or None for _ in fields], b"v"])
    del read
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used <= most
    assert 0 < spaces.size <= most
