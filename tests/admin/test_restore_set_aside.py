"""Feedback waits for a note whose turn is set aside, as a restore may leave it."""

import pytest

from harness.checker import check
from memd import wire
from memd.admin.export import export
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.errors import NotFound
from memd.write.queue import retries
from tests.write.test_poison import POISON, choking


@pytest.fixture
async def memory(settings, monkeypatch):
    monkeypatch.setattr(retries, "WAITS_SECONDS", (3600,))
    async with open_memory(settings, timeout=60) as memory:
        yield memory


@pytest.fixture
async def note(settings, models, memory):
    """The id of a rated note that the restore could not make."""
    async with running(settings, models) as worker:
        await memory.publish("I keep bees", space="a")
        [note] = (await memory.publish(POISON, space="a", id="t", wait=True)).notes
        await memory.call(wire.Feedback(space="a", note=note, useful=True))
        backup = [event async for event in export(worker.store, "a")]
        await memory.forget(space="a", all=True)
    async with running(settings, choking(models)) as worker:
        for _ in range(2):
            _, turn, feedback = await memory.deliver(backup)
            assert (turn.code, feedback) == ("failed", wire.Done(id=backup[-1].id))
        await check(memory.transport, "a")
        assert [event async for event in export(worker.store, "a")] == backup
    return note


async def ratings(memory, note):
    history = (await memory.note(note, space="a")).history
    return [entry.useful for entry in history if entry.change == "feedback"]


async def test_the_note_has_its_feedback_once_it_is_made(settings, models, memory, note):
    async with running(settings, models):
        await memory.publish(POISON, space="a", id="t", wait=True)
        assert await ratings(memory, note) == [True]
        await check(memory.transport, "a")


@pytest.mark.parametrize("by", ["turn", "note"])
async def test_the_feedback_goes_with_the_turn_or_the_note(settings, models, memory, note, by):
    async with running(settings, models):
        await memory.forget(space="a", **{by: {"turn": "t", "note": note}[by]})
        await check(memory.transport, "a")
        with pytest.raises(NotFound):
            wire.unless_error(await memory.call(wire.Feedback(space="a", note=note, useful=True)))
        await memory.publish(POISON, space="a", wait=True)
        assert await ratings(memory, note) == []
