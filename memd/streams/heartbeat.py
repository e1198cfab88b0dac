"""Telling clients, `memd status` and other workers that a worker is alive, and what it serves."""

import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from memd import metrics
from memd.connection import Connection
from memd.keys import Keys
from memd.streams.outgoing import even_when_full
from memd.streams.scripts import script

INTERVAL = 2.0

_BEAT = script("heartbeat")
_LIVING = script("living")
_LIFETIME_MS = 7000

Readiness = Literal["never", "idle", "loading", "ready", "failed"]


class Serves(msgspec.Struct, frozen=True):
    """What a worker can serve. Each default holds for a worker too old to send that field."""

    formats: frozenset[int] = frozenset({1})
    multilingual: Readiness = "never"
    """How far it is with the multilingual embedder, which it loads when a space needs that."""
    problems: tuple[str, ...] = ()
    """Why it lacks a model that was needed."""
    may_have_llm: bool = True


Fleet = Callable[[], Awaitable[list[Serves]]]
"""What each live worker serves."""


@dataclass
class Heartbeat:
    redis: Connection
    keys: Keys
    worker: str
    serves: Callable[[], Serves]

    def __post_init__(self) -> None:
        self._last_beat = self._doubt_ends = time.monotonic()

    async def beat(self) -> None:
        keys, worker, encode = self.keys, self.worker, msgspec.json.encode
        said = {
            keys.worker_serves(worker): self.serves(),
            keys.worker_counts(worker): metrics.snapshot(),
        }
        await self.redis.batch(
            [
                *(even_when_full("SET", k, encode(v), "PX", _LIFETIME_MS) for k, v in said.items()),
                _BEAT([keys.workers], [worker, _LIFETIME_MS]),
            ]
        )
        if self._has_lapsed():
            self._doubt_ends = time.monotonic() + 2 * INTERVAL
        self._last_beat = time.monotonic()

    async def leave(self) -> None:
        keys, worker = self.keys, self.worker
        said = keys.worker_serves(worker), keys.worker_counts(worker)
        await self.redis.batch([("ZREM", keys.workers, worker), *(("UNLINK", key) for key in said)])

    async def all_serve(self) -> list[Serves]:
        """What each live worker serves, this one included."""
        served = await read_serves(self.redis, self.keys) | {self.worker: self.serves()}
        # After an outage, a worker that is alive may not be listed again yet. Assume the oldest.
        in_doubt = self._has_lapsed() or time.monotonic() < self._doubt_ends
        return [*served.values(), *[Serves()] * in_doubt]

    def _has_lapsed(self) -> bool:
        """Whether this worker has been silent for so long that another's beat may have run out."""
        return time.monotonic() - self._last_beat > _LIFETIME_MS / 1000 - INTERVAL


async def read_serves(redis: Connection, keys: Keys) -> dict[str, Serves]:
    """What each living worker serves, as of its last beat."""
    names = [name.decode() for name in await redis.call(*_LIVING([keys.workers]))]
    found = await redis.batch([("GET", keys.worker_serves(name)) for name in names])
    served = (msgspec.json.decode(raw or b"{}", type=Serves) for raw in found)
    return dict(zip(names, served, strict=True))


async def read_last_beats(redis: Connection, keys: Keys, workers: Iterable[str]) -> dict[str, int]:
    """For each worker a number that rises with its every beat, or 0 if it is not listed."""
    names = list(workers)
    found = await redis.batch([("ZSCORE", keys.workers, name) for name in names])
    return {name: int(float(score or 0)) for name, score in zip(names, found, strict=True)}


async def read_activity(redis: Connection, keys: Keys) -> metrics.Activity:
    """What the living workers have done, as of their last beats."""
    workers = await redis.call("ZRANGE", keys.workers, 0, -1)
    found = await redis.batch([("GET", keys.worker_counts(name.decode())) for name in workers])
    return metrics.activity(msgspec.json.decode(counts) for counts in found if counts)
