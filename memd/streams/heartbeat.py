"""Telling clients and `memd status` that a worker is alive."""

import msgspec

from memd import metrics
from memd.connection import Connection
from memd.keys import Keys
from memd.streams.outgoing import even_when_full
from memd.streams.scripts import script

INTERVAL = 2.0

_BEAT = script("heartbeat")
_LIFETIME_MS = 7000


async def beat(redis: Connection, keys: Keys, worker: str) -> None:
    counts = msgspec.json.encode(metrics.snapshot())
    await redis.batch(
        [
            _BEAT([keys.workers], [worker, _LIFETIME_MS]),
            even_when_full("SET", keys.worker_counts(worker), counts, "PX", _LIFETIME_MS),
        ]
    )


async def leave(redis: Connection, keys: Keys, worker: str) -> None:
    await redis.batch([("ZREM", keys.workers, worker), ("UNLINK", keys.worker_counts(worker))])


async def read_activity(redis: Connection, keys: Keys) -> metrics.Activity:
    """What the living workers have done, as of their last beats."""
    workers = await redis.call("ZRANGE", keys.workers, 0, -1)
    found = await redis.batch([("GET", keys.worker_counts(name.decode())) for name in workers])
    return metrics.activity(msgspec.json.decode(counts) for counts in found if counts)
