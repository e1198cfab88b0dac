"""What the write loop spends on a turn. Steps are taken by hand, so the counts are exact."""

from contextlib import asynccontextmanager
from itertools import count
from statistics import median

import anyio

from harness.ailing import ailing
from harness.checker import check
from harness.services import eventually
from harness.trips import round_trips
from memd import wire
from memd.daemon.worker import open_worker
from memd.notes import pieces
from memd.store.draft import Draft
from memd.store.inbox import deliver
from memd.store.records.work import Arrival
from memd.write.step import Stepper

_entries = count(1)


@asynccontextmanager
async def by_hand(settings, models):
    async with open_worker(settings, models) as worker:
        yield Stepper(worker.store, settings, models, worker.loops)


async def send(stepper, *events):
    arrivals = [Arrival(f"{next(_entries)}-0", 0, event) for event in events]
    await deliver(stepper.store, 1, {events[0].space: arrivals})


async def finish(stepper, space):
    while (await stepper.step(space, False)).due_in == 0:
        pass


def talk(space, turns, **fields):
    said = "Did Marta find the key to shed {}?", "Yes, I live in Porto and shed {} is open."
    return [
        wire.Turn(space=space, text=said[n % 2].format(n), speaker="AB"[n % 2], **fields)
        for n in range(turns)
    ]


async def test_a_step_stores_links_and_answers_a_turn_in_ten_round_trips(settings, models):
    async with by_hand(settings, models) as stepper:
        turns, counts = talk("ana", 40, reply_to="me"), []
        await send(stepper, *turns[:30])
        await finish(stepper, "ana")
        for turn in turns[30:]:
            await send(stepper, turn)
            with round_trips(stepper.store.redis) as trips:
                await finish(stepper, "ana")
            counts.append(len(trips))
        # Now and then a step also regroups topics.
        assert median(counts) <= 10
        await check(stepper.store, "ana")


async def test_the_next_batch_is_embedded_early_and_only_once(settings, models):
    asked = []

    async def before(text):
        asked.append((text, (await Draft.open(stepper.store, "ana")).state.size.notes))
        if len(asked) == 1:
            await eventually(lambda: has_two(asked))

    async with by_hand(settings, ailing(models, before)) as stepper:
        await send(stepper, *(turns := talk("ana", 70)))
        await finish(stepper, "ana")
        await check(stepper.store, "ana")
    assert [notes for _, notes in asked] == [0, 0, 64]
    assert all(sum(turn.text in text for text, _ in asked) == 1 for turn in turns)


async def has_two(items):
    return len(items) >= 2


async def test_a_forget_stops_what_was_being_embedded_early(settings, models):
    turns, forget_is_sent, was_stopped = talk("ana", 64), anyio.Event(), anyio.Event()
    turns[40] = wire.Turn(space="ana", id="secret", text="My locker's code is swordfish.")

    async def before(text):
        if "swordfish" in text:
            await send(stepper, wire.Forget(space="ana", turn="secret"))
            forget_is_sent.set()
            try:
                await anyio.sleep_forever()
            finally:
                was_stopped.set()
        await forget_is_sent.wait()
        if turns[63].text in text:
            await was_stopped.wait()

    async with by_hand(settings, ailing(models, before)) as stepper:
        await send(stepper, *turns)
        with anyio.fail_after(60):
            await finish(stepper, "ana")
        assert (await Draft.open(stepper.store, "ana")).state.size.notes == 63
        await check(stepper.store, "ana")


async def test_a_fault_in_the_next_batch_is_not_held_against_this_one(
    settings, models, monkeypatch
):
    turns, split = talk("ana", 70), pieces.split
    monkeypatch.setattr(pieces, "split", lambda t: 1 / 0 if t == turns[40].text else split(t))
    async with by_hand(settings, models) as stepper:
        await send(stepper, *turns)
        await stepper.step("ana", False)
        state = (await Draft.open(stepper.store, "ana")).state
        assert (state.size.notes, state.poison.suspects) == (32, 0)
        await finish(stepper, "ana")
        state = (await Draft.open(stepper.store, "ana")).state
        assert (state.size.notes, state.size.dead) == (69, 1)
