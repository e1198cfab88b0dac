"""A worker's round trips to Redis for one turn and for one recall.

    python -m benchmarks.trips LOCOMO_FILE

They are counts, so a busy machine will do.
"""

import argparse
from collections.abc import Awaitable
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anyio

from benchmarks.load import store
from harness.quality.datasets import Conversation, load
from harness.quality.recall import events_of
from harness.trips import round_trips
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running

_SAMPLES = 60
# A reply reaches its caller before the worker has tidied up after it.
_TIDYING_SECONDS = 0.05
# A worker's tasks are named after their functions.
_UNDER_LEASE, _ANSWERING = "_hold", "attempt"
_WRITING = "_accept", "_tend_spaces", _UNDER_LEASE


class Trips(NamedTuple):
    """Medians, which leave out the occasional idle wait or regrouping of topics."""

    turn: float
    """All of them: waiting for the event, accepting it, claiming its space, and the rest."""
    turn_under_lease: float
    """From opening the space to releasing it."""
    recall: float
    """From opening the space to having the reply. Taking the request and replying add two."""
    recall_after_turn: float
    """The same with a session's window, when a turn was stored since the last recall."""


async def count_trips(conversation: Conversation, data_dir: Path) -> Trips:
    settings, events = Settings(data_dir=data_dir), events_of("trips", conversation)
    texts = [question.text for question in conversation.questions[: 2 * _SAMPLES]]
    questions, others = texts[::2], texts[1::2]
    async with running(settings) as worker, open_memory(settings, timeout=120) as memory:
        with round_trips(worker.store.redis) as trips:

            async def counted(call: Awaitable[object]) -> list[str]:
                trips.clear()
                await call
                await anyio.sleep(_TIDYING_SECONDS)
                return [task.rpartition(".")[2] for task in trips]

            await store(memory, events[:-_SAMPLES])
            await memory.tree(space="trips")
            turns, talk = [], []
            for event, question in zip(events[-_SAMPLES:], cycle(questions)):
                turns.append(await counted(memory.call(event)))
                asked = memory.recall(question, space="trips", session=event.session)
                talk.append(await counted(asked))
            recalls = [await counted(memory.recall(each, space="trips")) for each in others]
    return Trips(
        median(sum(task in _WRITING for task in each) for each in turns),
        median(each.count(_UNDER_LEASE) for each in turns),
        *(median(each.count(_ANSWERING) - 1 for each in found) for found in (recalls, talk)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    with TemporaryDirectory() as folder:
        print(anyio.run(count_trips, load(parser.parse_args().file)[0], Path(folder)))
