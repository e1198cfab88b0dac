"""Reading `memd:events` in order. One worker at a time does it, under a lease."""

from collections.abc import Iterable
from typing import NamedTuple

from memd.connection import Connection
from memd.keys import Keys
from memd.streams.loop import Loops
from memd.streams.scripts import script

_TAKE, _FINISH, _RESIGN = script("take"), script("finish"), script("resign")
_MOST_ENTRIES = 256
_MOST_BYTES = 1024 * 1024
_STANDBY_SECONDS = 0.5


class Taken(NamedTuple):
    epoch: int
    now_ms: int
    entries: list[tuple[bytes, list[bytes]]]


class EventReader:
    def __init__(
        self, redis: Connection, keys: Keys, loops: Loops, worker: str, lease: float
    ) -> None:
        self._redis = redis
        self._keys = keys
        self._loops = loops
        self._worker = worker
        self._lease_ms = int(lease * 1000)
        self._is_reader = False

    async def take(self) -> Taken | None:
        """The oldest events, if any come soon and this worker is the reader."""
        keys = self._keys
        block = min(self._lease_ms // 4, 1000)
        wait = [("XREAD", "COUNT", 1, "BLOCK", block, "STREAMS", keys.events, 0)] * self._is_reader
        limits = [self._worker, self._lease_ms, _MOST_ENTRIES, _MOST_BYTES]
        take, taken = _TAKE([keys.events, keys.reader], limits), None
        with self._loops.idle():
            # Were a failover to lose an event that its space has, nothing would make the space due.
            *_, taken = await self._redis.batch([*wait, take], replicated=True)
        self._is_reader = taken is not None
        if not self._is_reader:
            await self._loops.pause(_STANDBY_SECONDS)
        return Taken(*taken) if taken and taken[2] else None

    async def finish(self, taken: Taken, spaces: Iterable[str]) -> None:
        """Delete events that their spaces now have, and make those spaces due."""
        keys = self._keys
        due, _, _, wake = keys.schedule("work")
        ids = [id for id, _ in taken.entries]
        await self._redis.call(
            *_FINISH(
                [keys.events, keys.reader, due, wake, keys.spaces, keys.waiting],
                [taken.epoch, len(ids), *ids, *spaces],
            )
        )

    async def resign(self) -> None:
        await self._redis.call(*_RESIGN([self._keys.reader], [self._worker]))
