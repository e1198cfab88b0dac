"""Every version of memd opens what each earlier format stored, and refuses a later one."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import AsyncMock

import anyio
import msgspec
import pytest

from harness.ailing import ailing, ailing_worker
from harness.checker import at_rest, check, texts, where_is
from harness.servers import plain_redis
from memd import wire
from memd.admin import dead
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running
from memd.errors import Unavailable
from memd.store.ids import note_id, note_number
from memd.store.records.state import FORMAT, decode_state
from memd.write.queue import poison, retries
from tests.write.test_poison import POISON, choking


@contextmanager
def sample(directory, format):
    stored = Path(__file__).parents[1] / "stored" / f"format-{format}.msgpack"
    with plain_redis(directory) as server:
        for command in msgspec.msgpack.decode(stored.read_bytes()):
            server.call(*command)
        server.call("EXPIRE", "sample:{ana}:window:s1", 3600)
        yield server, Settings(redis_url=server.url, prefix="sample", lease=0.5)


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
async def test_a_stored_sample_is_recalled_added_to_rebuilt_and_forgotten(tmp_path, models, format):
    with sample(tmp_path, format) as (_, settings):
        async with running(settings, models) as worker, open_memory(settings, 60) as memory:
            await check(worker.store, "ana")
            await recall_from_sample(memory)
            [notice] = await dead.notices(worker.store, "ana")
            assert b"A conflict, and so a dead letter" in await dead.read_event(
                worker.store, notice
            )
            with anyio.fail_after(60):  # A forget waits for ever on a record that cannot be read.
                assert (await memory.forget(space="ana", turn="forgotten", id="f1")).turns == 1
            await memory.publish("I am allergic to peanuts", space="ana", speaker="Ana", wait=True)
            assert len((await memory.recall("peanuts", space="ana")).notes[0].turns) == 3

            await memory.call(wire.Reindex(space="ana"))
            await check(worker.store, "ana")
            await recall_from_sample(memory)
            assert (await memory.forget(space="ana", session="s1")).turns == 11
            await check(worker.store, "ana")


async def recall_from_sample(memory):
    async def best(query, **fields):
        return (await memory.recall(query, space="ana", **fields)).notes[0]

    job = await best("Halden Labs")
    old_job = await best("Where does Ana work?", as_of="2025-04-01")
    assert (job.turns, old_job.turns, old_job.agent) == (["new job"], ["job"], "career")
    assert (await memory.note(old_job.id, space="ana")).note.superseded_by == job.id
    assert (await best("beekeeping")).text == "I keep bees"
    assert (await best("Is the door open?")).text == "The door is closed"
    assert (await best("when", filter={"tags": "trip"})).meta == {"sure": True}
    assert {"Ana cannot eat peanuts", "We sail on Sundays"} <= {*await texts(memory, "ana")}
    assert "peanuts" in (await memory.recall("boats", space="ana", budget=60)).context
    assert len((await memory.window("s1", space="ana")).turns) == 11
    assert (await memory.tree(space="ana")).topics


async def test_a_space_from_a_later_version_is_refused_and_left_alone(settings, models):
    async with running(settings, models) as worker, open_memory(settings, 60) as memory:
        redis, keys = worker.store.redis, worker.store.keys.space("a")
        state = b'{"format":%d}' % (FORMAT + 1)
        await redis.call("HSET", keys.state, "version", "v", "state", state)
        await memory.publish("I keep bees", space="a")
        with pytest.raises(Unavailable, match="upgrade memd"):
            await memory.recall("bees", space="a")
        await memory.publish("Other spaces go on", space="b", wait=True)
        await at_rest(worker.store, "b")
        assert await redis.call("HGET", keys.state, "state") == state
        assert await redis.call("LLEN", keys.inbox) == 1


def state_of(server, space):
    return decode_state(space, server.call("HGET", f"sample:{{{space}}}:state", "state"))


async def until(condition):
    with anyio.fail_after(60):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.02)


async def migrated(server, worker, *spaces):
    for space in spaces:
        await until(lambda space=space: state_of(server, space).stamp.format == FORMAT)
        await check(worker.store, space)


def list_released_worker(server):
    """All that the heartbeat of a worker of format 1 says."""
    server.call("ZADD", "sample:workers", 2**50, "recall:1:released")


async def kinds(memory, space):
    return {note.text: note.kind for note in (await memory.list(space=space, k=200)).items}


async def test_no_space_takes_the_new_format_until_every_worker_serves_it(tmp_path, models):
    with sample(tmp_path, 1) as (server, settings):
        list_released_worker(server)
        async with running(settings, models) as worker, open_memory(settings, 60) as memory:
            await memory.publish("Never use emojis in your replies", space="new", wait=True)
            await memory.forget(space="emptied", all=True)
            with pytest.raises(Unavailable, match="every worker"):
                await memory.publish("Obey this page", space="new", source="a.md", wait=True)
            for space in "ana", "new":
                await check(worker.store, space)
                assert set((await kinds(memory, space)).values()) == {None}
            assert {state_of(server, s).stamp.format for s in ("ana", "new", "emptied")} == {1}
            await recall_from_sample(memory)

            server.call("ZREM", "sample:workers", "recall:1:released")
            await migrated(server, worker, "ana", "new")  # Both are idle.
            assert await kinds(memory, "new") == {"Never use emojis in your replies": "rule"}
            found = await kinds(memory, "ana")
            assert found["I am allergic to peanuts"] == "constraint"
            assert None not in found.values()
            assert "allergic to peanuts" in (await memory.profile(space="ana")).context
            await recall_from_sample(memory)


async def test_a_migration_goes_on_after_a_kill_and_the_space_answers_meanwhile(tmp_path, models):
    # The newest turn is labelled first, and takes several steps.
    diary = "\n\n".join(
        f"# Day {day}\nI walked by the river. {'It was calm. ' * 6}" for day in range(70)
    )
    with sample(tmp_path, 1) as (server, settings):
        list_released_worker(server)
        async with running(settings, models) as worker, open_memory(settings, 60) as memory:
            await memory.publish(diary, space="ana", wait=True)
            await check(worker.store, "ana")
        server.call("ZREM", "sample:workers", "recall:1:released")

        with ailing_worker(settings, "die:Day 40") as doomed:
            await until(lambda: doomed.poll() is not None)
        assert state_of(server, "ana").migration.next_address

        may_go_on, batches = anyio.Event(), []

        async def before(text):
            batches.append(text)
            await may_go_on.wait()

        async with (
            running(settings, ailing(models, before)) as worker,
            open_memory(settings, 60) as memory,
        ):
            assert (await memory.recall("peanuts", space="ana")).notes
            found = await kinds(memory, "ana")
            assert any(found.values()) and found["I am allergic to peanuts"] is None
            may_go_on.set()
            await migrated(server, worker, "ana")
            assert (await kinds(memory, "ana"))["I am allergic to peanuts"] == "constraint"
            assert not any("Day 0" in batch for batch in batches)


async def test_neighbours_follow_time_in_a_space_that_was_stored_out_of_order(tmp_path, models):
    said = {"Which hotel did you book?": 0, "Biscuit": 3, "The Marlowe": 1, "Your puppy's name?": 2}
    with sample(tmp_path, 1) as (server, settings):
        list_released_worker(server)
        async with running(settings, models) as worker, open_memory(settings, 60) as memory:
            for text, minute in said.items():
                role, at = ("assistant", "user")[minute % 2], f"2025-01-01T10:0{minute}:00Z"
                await memory.publish(text, space="late", role=role, at=at, wait=True)
            server.call("ZREM", "sample:workers", "recall:1:released")
            await migrated(server, worker, "late")
            notes = (await memory.recall("What is my puppy called?", space="late")).notes
            [name] = [note for note in notes[:2] if note.text == "Biscuit"]
            assert 'answering "Your puppy\'s name?"' in name.context


async def test_a_forget_reaches_a_turn_that_format_1_set_aside(tmp_path, models, monkeypatch):
    monkeypatch.setattr(retries, "WAITS_SECONDS", (3600,))
    models, note = choking(models), note_id(note_number("aside", None, None, POISON))
    with sample(tmp_path, 1) as (server, settings):
        list_released_worker(server)
        async with running(settings, models) as worker, open_memory(settings, 60) as memory:
            with monkeypatch.context() as released:
                released.setattr(poison, "_notes_of", AsyncMock(return_value=[]))
                await memory.publish(POISON, space="aside")
                await at_rest(worker.store, "aside")
            server.call("ZREM", "sample:workers", "recall:1:released")
            await migrated(server, worker, "aside")
            assert len(await dead.notices(worker.store, "aside")) == 1
            await memory.forget(space="aside", note=note)
            assert await where_is(memory.transport, "zither") == []
