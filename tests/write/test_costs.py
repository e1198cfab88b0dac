"""What the write loop spends on a turn. Steps are taken by hand, so the counts are exact."""

from contextlib import asynccontextmanager
from itertools import count
from statistics import median

from harness.checker import check
from harness.trips import round_trips
from memd import wire
from memd.daemon.worker import open_worker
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
