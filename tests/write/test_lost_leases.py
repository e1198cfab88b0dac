"""Workers that are paused, cut off or killed from outside cost a healthy turn nothing."""

from contextlib import AsyncExitStack

import anyio
import pytest

from harness.ailing import ailing
from harness.checker import at_rest, check, texts
from memd import wire
from memd.admin import dead
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.daemon.worker import open_worker
from memd.streams.events import EventReader
from memd.streams.heartbeat import Heartbeat, Serves
from memd.streams.loop import Loops
from memd.write.accept import accept
from memd.write.queue import retries
from memd.write.step import Stepper

FIRST, SECOND = "I keep bees", "We sail on Sundays"


class Crew:
    """Workers that take over the space "a" in turn, and go silent while they embed `FIRST`."""

    def __init__(self, settings, models, memory, store):
        self.settings, self.models, self.memory, self.store = settings, models, memory, store
        self.lost = 0

    async def beat(self, name):
        await anyio.sleep(0.002)  # Heartbeats are told apart by the millisecond.
        await Heartbeat(self.store.redis, self.store.keys, name, Serves).beat()

    async def step(self, name, was_abandoned=True):
        async def go_silent(text):
            if FIRST in text:
                self.lost += 1
                step.cancel()
                await anyio.sleep_forever()

        await self.beat(name)
        models = ailing(self.models, go_silent)
        with anyio.CancelScope() as step:
            stepper = Stepper(self.store, self.settings, models, Loops(), worker=name)
            await stepper.step("a", was_abandoned)

    async def reasons(self):
        return [notice.reason for notice in await dead.notices(self.store, "a")]


@pytest.fixture
async def crew(settings, models):
    async with AsyncExitStack() as stack:
        memory = await stack.enter_async_context(open_memory(settings, timeout=60))
        store = (await stack.enter_async_context(open_worker(settings, models))).store
        await memory.send([wire.Turn(space="a", text=text) for text in (FIRST, SECOND)])
        await accept(EventReader(store.redis, store.keys, Loops(), "gone", 0.2), store)
        crew = Crew(settings, models, memory, store)
        await crew.step("first", was_abandoned=False)
        yield crew


async def test_workers_that_come_back_do_not_get_a_turn_set_aside(crew, settings, models):
    for name in "xyzxyz":
        await crew.step(name)
        for other in set("xyz") - {name}:
            await crew.beat(other)
    assert (crew.lost, await crew.reasons()) == (7, [])
    async with running(settings, models):
        assert await texts(crew.memory, "a") == [FIRST, SECOND]


async def test_a_turn_on_which_three_workers_were_killed_gets_its_notes_later(
    crew, settings, models, monkeypatch
):
    monkeypatch.setattr(retries, "WAITS_SECONDS", (0.05,))
    for name in "wxyz":
        await crew.step(name)
    assert await crew.reasons() == ["3 workers died while processing it"]
    await anyio.sleep(0.05)
    async with running(settings, models):
        with anyio.fail_after(20):
            while await texts(crew.memory, "a") != [FIRST, SECOND]:  # noqa: ASYNC110
                await anyio.sleep(0.02)
        await check(crew.memory.transport, "a")
    assert await crew.reasons() == []


async def test_a_turn_that_freezes_every_worker_does_not_block_its_space(crew, settings, models):
    for name in "xy" * 5 + "x":
        await crew.step(name)
    assert await crew.reasons() == ["workers went silent 10 times while processing it"]
    async with running(settings, models):
        await at_rest(crew.memory.transport, "a")
        assert SECOND in await texts(crew.memory, "a")


@pytest.mark.parametrize(("is_dropped", "deaths"), [(False, 4 + 2), (True, 4)])
async def test_each_retry_of_a_deadly_turn_costs_one_worker_until_its_letter_is_dropped(
    crew, monkeypatch, is_dropped, deaths
):
    monkeypatch.setattr(retries, "WAITS_SECONDS", (0, 0))
    for name in "wxyz":
        await crew.step(name)
    if is_dropped:
        await dead.drop(crew.store, await dead.notices(crew.store, "a"))
    for number in range(10):
        await crew.step(f"new {number}")
    space = await crew.store.open("a")
    assert (crew.lost, space.queue_length, space.state.retries.turns) == (deaths, 0, [])
    assert len(await crew.reasons()) == (not is_dropped)
