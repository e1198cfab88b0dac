"""Turns and questions for the speed benchmarks, and ways to time them."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import count
from typing import Any

from harness.quality.datasets import Conversation
from memd import Memory, wire
from memd.client.bulk import publish_all
from memd.connection import parse_info
from memd.text.sentences import sentences

SESSION_TURNS = 24


def endless(
    space: str,
    conversations: Sequence[Conversation],
    seed: int = 0,
    apart: timedelta = timedelta(hours=6),
) -> Iterator[wire.Turn]:
    """Turns without end: each is the first half of one real turn and the second of another.

    They keep the words, lengths and speakers of real talk, and are seldom exact repeats.
    `apart` is the time from one session to the next.
    """
    pick = random.Random(seed).choice
    start = conversations[0].turns[0].at
    for session in count():
        turns, at = pick(conversations).turns, start + apart * session
        for _ in range(SESSION_TURNS):
            first, second = pick(turns), pick(turns)
            text = f"{_halves(first.text)[0]} {_halves(second.text)[1]}"
            yield wire.Turn(
                space=space, text=text, speaker=first.speaker, session=f"s{session}", at=at
            )


async def store(memory: Memory, events: Iterable[wire.Turn]) -> float:
    """Publish as `memd import` does. Returns turns per second, until the last is recallable."""
    replies: list[wire.Reply] = []
    started = time.perf_counter()
    await publish_all(memory, ((None, event) for event in events), lambda _, r: replies.append(r))
    assert all(isinstance(reply, wire.Stored) for reply in replies)
    return len(replies) / (time.perf_counter() - started)


async def store_at_once(memory: Memory, events: Sequence[wire.Turn]) -> float:
    """The same for turns that are all on the stream from the start, as many agents' would be."""
    started = time.perf_counter()
    await memory.send(events)
    while not await memory.flush():
        pass
    return len(events) / (time.perf_counter() - started)


async def settled_tree(memory: Memory, space: str) -> wire.TreeReply:
    """Its domains, once the upkeep that an import leaves behind is done."""
    while (tree := await memory.tree(space=space, wait_ms=60_000)).pending:
        pass
    return tree


async def time_recalls(
    memory: Memory, questions: Iterable[tuple[str, str]], **options: Any
) -> list[float]:
    """Milliseconds for each (space, question), one after another."""
    times, empty = [], 0
    for space, question in questions:
        started = time.perf_counter()
        reply = await memory.recall(question, space=space, **options)
        times.append(1000 * (time.perf_counter() - started))
        empty += not reply.notes
    # A question about a day on which nothing was said rightly gets no note.
    assert empty <= 1 + len(times) // 50
    return times


async def redis_bytes(memory: Memory) -> int:
    """Memory that Redis uses for data: its buffers for clients and the disk are left out."""
    info = parse_info(await memory.transport.redis.call("INFO", "memory"))
    return int(info["used_memory"]) - int(info["mem_clients_normal"]) - int(info["mem_aof_buffer"])


def _halves(text: str) -> tuple[str, str]:
    spans = sentences(text)
    middle = spans[len(spans) // 2][0]
    return text[:middle], text[middle:]
