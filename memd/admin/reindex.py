"""Asking the workers to rebuild a space, and following them."""

from collections.abc import Callable

import anyio

from memd import wire
from memd.admin.spaces import records_behind
from memd.client.memory import Memory
from memd.client.transport.redis import NoWorker, over_redis
from memd.errors import NotFound

_POLL_SECONDS = 0.1
# A Redis that has just restarted shows no worker until the next heartbeat.
_POLLS_WITHOUT_WORKER = 30


async def reindex(memory: Memory, name: str, on_progress: Callable[[int, int], None]) -> int:
    """Returns how many turns the space has. A rebuild that is under way is joined."""
    transport, store = over_redis(memory.transport), records_behind(memory)
    if not (await store.open(name)).state.size.turns:
        raise NotFound(f"space {name!r} has no turns; `memd spaces` lists those that have")
    wire.unless_error(await memory.call(wire.Reindex(space=name)))

    misses = 0
    while (state := (await store.open(name)).state).reindex.is_running:
        on_progress(state.reindex.turns, state.size.turns)
        misses = 0 if await transport.has_worker("ingest") else misses + 1
        if misses == _POLLS_WITHOUT_WORKER:
            raise NoWorker(
                "no worker is running; the rest of the reindex is queued for one. "
                "Start one with `memd serve`"
            )
        await anyio.sleep(_POLL_SECONDS)
    return state.size.turns
