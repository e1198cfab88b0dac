"""Telling clients and `memd status` that a worker is alive."""

from memd.connection import Connection
from memd.keys import Keys
from memd.streams.scripts import script

INTERVAL = 2.0

_BEAT = script("heartbeat")
_LIFETIME_MS = 7000


async def beat(redis: Connection, keys: Keys, worker: str) -> None:
    await redis.call(*_BEAT([keys.workers], [worker, _LIFETIME_MS]))


async def leave(redis: Connection, keys: Keys, worker: str) -> None:
    await redis.call("ZREM", keys.workers, worker)
