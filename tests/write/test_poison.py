"""A turn that fails alone is set aside, still stored, and nothing else is."""

import asyncio
import signal

import anyio
import pytest
from anyio import to_thread
from msgspec.structs import replace

from harness.ailing import ailing, ailing_worker
from harness.checker import at_rest, check, dump, texts, where_is
from memd import wire
from memd.admin import dead
from memd.admin.export import export
from memd.admin.status import read_status
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.daemon.worker import open_worker
from memd.errors import Failed, Unavailable
from memd.notes import pieces
from memd.streams.events import EventReader
from memd.streams.loop import Loops
from memd.write.accept import accept
from memd.write.queue import retries
from memd.write.step import Stepper

POISON = "My sister plays the zither"
SOUND = ["I keep bees", "We sail on Sundays"]
BATCH = [SOUND[0], POISON, SOUND[1]]


@pytest.fixture(autouse=True)
def no_retry_comes_due(monkeypatch):
    monkeypatch.setattr(retries, "WAITS_SECONDS", (3600,))


@pytest.fixture
async def memory(settings):
    async with open_memory(settings, timeout=60) as memory:
        yield memory


def turns(space, said=BATCH):
    return [wire.Turn(space=space, id=text[:2], text=text) for text in said]


def choking(models, error=None):
    async def choke(text):
        if "zither" in text:
            raise error or ValueError(text)

    return ailing(models, choke)


async def notices(memory):
    link = memory.transport
    found = await link.redis.call("XRANGE", link.keys.dead, "-", "+")
    return [dict(zip(fields[::2], fields[1::2], strict=True)) for _, fields in found]


@pytest.mark.parametrize(
    ("error", "reason"), [(None, b"ValueError at"), (Failed("HTTP 422"), b"HTTP 422")]
)
async def test_a_turn_that_fails_is_set_aside_and_its_batch_goes_on(
    settings, models, memory, error, reason
):
    await memory.send(turns("a"))
    async with running(settings, choking(models, error)):
        assert await texts(memory, "a") == SOUND
        assert await texts(memory, "a", "turns") == sorted(BATCH)
        await check(memory.transport, "a")
    [notice] = await notices(memory)
    assert notice[b"id"] == b"My"
    assert notice[b"reason"].startswith(reason)
    assert memory.transport.keys.dead not in await where_is(memory.transport, "zither")


@pytest.mark.parametrize("was_said_alone", [True, False])
async def test_a_forgotten_note_is_cut_from_a_turn_that_was_set_aside(
    settings, models, memory, was_said_alone
):
    secret = "# Bank\n\nMy PIN is quillfeather." + " The branch opens at nine." * 12
    link, both = memory.transport, f"{secret}\n\n# Music\n\n{POISON}." + " She is good." * 24
    async with running(settings, choking(models)):
        alone = await memory.publish(secret, space="a", wait=True)
        if not was_said_alone:
            await memory.forget(space="a", turn=alone.id)
        with pytest.raises(Failed):
            await memory.publish(both, space="a", id="t", wait=True)
        await memory.forget(space="a", note=alone.notes[0])
        assert await where_is(link, "quillfeather") == []
        await check(link, "a")
        [left] = await texts(memory, "a", "turns")
        assert POISON in left
        assert [notice[b"id"] for notice in await notices(memory)] == [b"t"]


async def test_a_failed_turn_says_so_and_is_tried_again_when_sent_again(settings, models, memory):
    async with running(settings, choking(models)):
        for _ in range(2):
            with pytest.raises(Failed, match="memd dead"):
                await memory.publish(POISON, space="a", id="t", wait=True)
            assert len(await notices(memory)) == 1
    async with running(settings, models):
        assert (await memory.publish(POISON, space="a", id="t", wait=True)).notes
        await check(memory.transport, "a")
    assert await notices(memory) == []


async def test_a_turn_that_was_replaced_while_set_aside_comes_back_replaced(
    settings, models, memory
):
    async with running(settings, choking(models)):
        await memory.send(turns("a", [POISON]))
        new = await memory.publish("She plays the harp", space="a", replaces=["My"], wait=True)
    async with running(settings, models):
        [old] = (await memory.publish(POISON, space="a", id="My", wait=True)).notes
        assert (await memory.note(old, space="a")).note.superseded_by == new.notes[0]
        await check(memory.transport, "a")


async def test_a_note_is_cut_from_a_set_aside_turn_whose_letter_was_dropped(
    settings, models, memory
):
    async with running(settings, models):
        [note] = (await memory.publish(POISON, space="a", wait=True)).notes
    async with running(settings, choking(models)) as worker:
        with pytest.raises(Failed):
            await memory.publish(POISON, space="a", wait=True)
        await dead.drop(worker.store, await dead.notices(worker.store, "a"))
        await memory.forget(space="a", note=note)
        assert await where_is(memory.transport, "zither") == []
        await check(memory.transport, "a")


async def restore_with_a_turn_set_aside(settings, models, memory):
    """Returns the id of that turn's note, which was replaced and then marked."""
    async with running(settings, models) as worker:
        [old] = (await memory.publish(POISON, space="a", id="My", wait=True)).notes
        await memory.publish("She plays the harp", space="a", replaces=[old], wait=True)
        await memory.mark(old, space="a", kind="rule")
        backup = [event async for event in export(worker.store, "a")]
        await memory.forget(space="a", all=True)
    async with running(settings, choking(models)) as worker:
        await memory.send(backup)
        assert await texts(memory, "a") == ["She plays the harp"]
        await check(memory.transport, "a")
        assert [event async for event in export(worker.store, "a")] == backup
    return old


async def test_a_note_keeps_its_corrections_while_its_turn_is_set_aside(settings, models, memory):
    old = await restore_with_a_turn_set_aside(settings, models, memory)
    async with running(settings, models):
        await memory.publish(POISON, space="a", id="My", wait=True)
        note = (await memory.note(old, space="a")).note
        assert (note.outdated, note.kind) == (True, "rule")
        await check(memory.transport, "a")


@pytest.mark.parametrize("by", ["turn", "note"])
async def test_those_corrections_go_with_the_turn_or_the_note(settings, models, memory, by):
    old = await restore_with_a_turn_set_aside(settings, models, memory)
    async with running(settings, models) as worker:
        await memory.forget(space="a", **{by: {"turn": "My", "note": old}[by]})
        await check(memory.transport, "a")
        assert (await worker.store.open("a")).state.size.corrected == 0


async def test_a_mark_outlasts_its_turn_for_a_repeat_that_is_set_aside(settings, models, memory):
    async with running(settings, models):
        [note] = (await memory.publish(POISON, space="a", id="first", wait=True)).notes
    async with running(settings, choking(models)):
        with pytest.raises(Failed):
            await memory.publish(POISON, space="a", id="again", wait=True)
        await memory.mark(note, space="a", outdated=True)
        await memory.forget(space="a", turn="first")
        await check(memory.transport, "a")
    async with running(settings, models):
        await memory.publish(POISON, space="a", id="again", wait=True)
        assert (await memory.note(note, space="a")).note.outdated


async def set_aside_alone(settings, models, memory):
    """Returns the id of the note that the turn "My" should have made."""
    async with running(settings, models):
        first = await memory.publish(POISON, space="a", wait=True)
        await memory.forget(space="a", turn=first.id)
    async with running(settings, choking(models)):
        with pytest.raises(Failed):
            await memory.publish(POISON, space="a", id="My", wait=True)
    return first.notes[0]


async def send_together(settings, models, memory, events):
    """All are in the inbox before a worker takes its first step."""
    await memory.send(events)
    async with open_worker(settings, models) as worker:
        store = worker.store
        await accept(EventReader(store.redis, store.keys, Loops(), "gone", 0.2), store)


@pytest.mark.parametrize("fails_again", [False, True])
@pytest.mark.parametrize("by", ["replaces", "mark"])
async def test_a_correction_holds_if_the_set_aside_turn_is_sent_again_right_after_it(
    settings, models, memory, by, fails_again
):
    note = await set_aside_alone(settings, models, memory)
    correction = {
        "replaces": wire.Turn(space="a", text="We sail on Sundays", replaces=[note]),
        "mark": wire.Mark(space="a", note=note, outdated=True),
    }[by]
    await send_together(settings, models, memory, [correction, *turns("a", [POISON])])
    async with running(settings, choking(models) if fails_again else models):
        await check(memory.transport, "a")
    async with running(settings, models):
        await memory.publish(POISON, space="a", id="My", wait=True)
        assert (await memory.note(note, space="a")).note.outdated
        await check(memory.transport, "a")


@pytest.mark.parametrize("by", ["turn", "note"])
async def test_that_correction_still_goes_with_a_forget(settings, models, memory, by):
    note = await set_aside_alone(settings, models, memory)
    mark = wire.Mark(space="a", note=note, outdated=True)
    forget = wire.Forget(space="a", **{by: {"turn": "My", "note": note}[by]})
    anew = wire.Turn(space="a", text=POISON)
    await send_together(settings, models, memory, [mark, *turns("a", [POISON]), forget, anew])
    async with running(settings, models):
        await check(memory.transport, "a")
        assert not (await memory.note(note, space="a")).note.outdated


async def test_a_mark_outlasts_its_turn_for_a_repeat_whose_letter_was_dropped(
    settings, models, memory
):
    async with running(settings, models):
        [note] = (await memory.publish(POISON, space="a", id="first", wait=True)).notes
    async with running(settings, choking(models)) as worker:
        with pytest.raises(Failed):
            await memory.publish(POISON, space="a", id="again", wait=True)
        await dead.drop(worker.store, await dead.notices(worker.store, "a"))
        await memory.mark(note, space="a", outdated=True)
        await memory.forget(space="a", turn="first")
        await check(memory.transport, "a")
    async with running(settings, models):
        await memory.publish(POISON, space="a", id="again", wait=True)
        assert (await memory.note(note, space="a")).note.outdated


async def test_a_failure_that_does_not_repeat_sets_nothing_aside(settings, models, memory):
    errors = [RuntimeError("once")]

    async def stumble(text):
        if errors:
            raise errors.pop()

    async with running(settings, ailing(models, stumble)):
        assert (await memory.publish(POISON, space="a", wait=True)).notes


async def test_a_turn_that_kills_every_worker_is_set_aside_alone(settings, models, memory):
    settings = replace(settings, lease=0.5)
    await memory.send([*turns("a"), *turns("b", SOUND), *turns("c", SOUND)])
    for _ in range(4):
        with ailing_worker(settings, "die:zither") as worker:
            assert await to_thread.run_sync(worker.wait, 120) == -signal.SIGKILL
    async with running(settings, models):
        for space in "abc":
            assert await texts(memory, space) == SOUND
            await check(memory.transport, space)
        assert await texts(memory, "a", "turns") == sorted(BATCH)
    [notice] = await notices(memory)
    assert (notice[b"id"], notice[b"reason"]) == (b"My", b"3 workers died while processing it")
    assert (await read_status(memory.transport.redis, settings)).dead == 1


async def test_a_turn_that_kills_whoever_splits_it_is_set_aside(settings, memory):
    settings, deaths = replace(settings, lease=0.5), 0
    await memory.send(turns("a"))
    with anyio.fail_after(120):
        while not await notices(memory):
            with ailing_worker(settings, "split:zither") as worker:
                while worker.poll() is None and not await notices(memory):  # noqa: ASYNC110
                    await anyio.sleep(0.1)
                deaths += worker.poll() is not None
    assert deaths == 5


@pytest.mark.parametrize("cause", ["outage", "shutdown"])
async def test_workers_lost_for_another_cause_count_against_no_turn(
    settings, models, memory, cause
):
    async def fail(text):
        if cause == "outage":
            raise Unavailable("down")
        if "bees" in text:
            raise asyncio.CancelledError

    await memory.send(turns("a"))
    async with open_worker(settings, ailing(models, fail)) as worker:
        store = worker.store
        await accept(EventReader(store.redis, store.keys, Loops(), "gone", 0.2), store)
        stepper = Stepper(store, settings, worker.models, Loops())
        for attempt in range(8):
            if cause == "outage":
                await stepper.step("a", was_abandoned=True)
            else:
                # A worker that is stopped hands its lease back, so only the first was abandoned.
                with pytest.raises(asyncio.CancelledError):
                    await stepper.step("a", was_abandoned=attempt == 1)
    async with running(settings, models):
        assert await texts(memory, "a") == sorted(BATCH)


async def test_a_turn_that_fails_only_in_a_reindex_does_not_stall_it(settings, models, memory):
    async with running(settings, models):
        await memory.send(turns("a"))
        await at_rest(memory.transport, "a")
    async with running(settings, choking(models)):
        await memory.call(wire.Reindex(space="a"))
        await check(memory.transport, "a")
        assert [notice[b"id"] for notice in await notices(memory)] == [b"My"]
        assert (await memory.recall("zither", space="a")).notes[0].text == POISON
    async with running(settings, models):
        await memory.publish(POISON, space="a", id="My", wait=True)
        await check(memory.transport, "a")
    assert await notices(memory) == []


@pytest.mark.parametrize(("ttl", "retention"), [(["ttl", "0.5"], 0), ([], 1)])
async def test_a_refused_event_does_not_outlive_its_ttl(settings, models, memory, ttl, retention):
    link = memory.transport
    fields = ["space", "a", "text", POISON, "speeker", "Ana", "reply_to", "me", *ttl]
    async with running(replace(settings, retention=retention), models):
        await link.redis.call("XADD", link.keys.events, "*", *fields)
        assert await link.redis.call(
            "XREAD", "BLOCK", 60_000, "STREAMS", link.keys.replies("me"), 0
        )
        with anyio.fail_after(30):
            while await dump(link, link.keys.space("a").dead):  # noqa: ASYNC110
                await anyio.sleep(0.05)
        await check(link, "a")
    assert await where_is(link, "zither") == []


async def test_a_turn_that_cannot_be_split_can_be_forgotten(settings, models, memory, monkeypatch):
    split = pieces.split
    monkeypatch.setattr(pieces, "split", lambda text: 1 / 0 if text == POISON else split(text))
    async with running(settings, models):
        [note] = (await memory.publish(SOUND[0], space="a", wait=True)).notes
        await memory.mark(note, space="a", outdated=True)
        with pytest.raises(Failed):
            await memory.publish(POISON, space="a", id="p", wait=True)
    # The forget must find other turns waiting for the model.
    await memory.send([wire.Turn(space="a", text=f"Boat {n} is red") for n in range(80)])
    forget = asyncio.create_task(memory.forget(space="a", turn="p"))
    await anyio.sleep(0.2)
    async with running(settings, models):
        assert (await forget).turns == 1
        assert await where_is(memory.transport, "zither") == []
