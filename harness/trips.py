"""Counting round trips to Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import anyio

from memd.connection import Connection


@contextmanager
def round_trips(redis: Connection) -> Iterator[list[str]]:
    """A list that gains, for each round trip that ends in the block, the name of its task."""
    trips: list[str] = []
    send = redis.batch

    async def counted(commands, **options):
        replies = await send(commands, **options)
        if commands:
            trips.append(anyio.get_current_task().name or "")
        return replies

    with patch.object(redis, "batch", counted):
        yield trips
