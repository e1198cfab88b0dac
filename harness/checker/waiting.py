"""Waiting for workers to finish."""

import anyio

from memd.store.records.state import decode_state


async def at_rest(link, space, timeout=60):
    keys = link.keys.space(space)
    with anyio.fail_after(timeout):
        while True:
            events = await link.redis.call("XLEN", link.keys.events)
            waiting = await link.redis.call("EXISTS", keys.inbox, keys.queue, keys.outbox)
            state = decode_state("", await link.redis.call("HGET", keys.state, "state"))
            if not (
                events
                or waiting
                or state.reindex.is_running
                or state.is_moving
                or state.migration.is_running
                or state.topics.untidy
                or state.llm.loose_labels
            ):
                return
            await anyio.sleep(0.02)


async def eventually(condition, timeout=60):
    """Wait until an async function gives something true, and return that."""
    with anyio.fail_after(timeout):
        while not (result := await condition()):  # noqa: ASYNC110
            await anyio.sleep(0.02)
    return result


async def texts(memory, space, of="notes"):
    """What `list` shows, once all that this client published is done."""
    page = await memory.list(space=space, of=of, k=200, wait_ms=60_000)
    assert not page.pending
    return sorted(item.text for item in page.items)
