"""Sending what a commit has to tell keys outside its space."""

import msgspec

from memd.store import work
from memd.store.draft import Draft
from memd.streams import outgoing


async def commit(draft: Draft, *, even_when_full: bool = False) -> Draft:
    """Commit, then send what that or any earlier commit left in the outbox."""
    draft = await draft.commit(even_when_full=even_when_full)
    if not draft.has_outgoing:
        return draft
    redis, keys = draft.store.redis, draft.store.keys
    found = await redis.call("HGETALL", draft.keys.outbox)
    for raw in found[1::2]:
        pending = msgspec.msgpack.decode(raw, type=work.Outgoing)
        if pending.buried or pending.unburied:
            await redis.batch([outgoing.burial(keys, notice) for notice in pending.buried])
            entries = {*pending.unburied, *(notice["entry"] for notice in pending.buried)}
            await outgoing.unbury(redis, keys, draft.name, entries)
        await redis.batch(
            [
                *([outgoing.even_when_full("SET", keys.scrub, 1)] if pending.scrub else []),
                *outgoing.replies(keys, pending.replies),
            ]
        )
    if found:
        await redis.call("HDEL", draft.keys.outbox, *found[::2])
    draft.has_outgoing = False
    return draft
