"""Sending what a commit has to tell keys outside its space."""

import msgspec

from memd.store.draft import Draft
from memd.store.records import work
from memd.streams import outgoing


async def commit_and_send(draft: Draft, *, even_when_full: bool = False) -> Draft:
    """Commit, then send what that or any earlier commit left in the outbox."""
    after = await draft.commit(even_when_full=even_when_full)
    if not after.has_outgoing:
        return after
    redis, outbox = draft.store.redis, draft.keys.outbox
    pending = {after.version: draft.outgoing}
    if draft.has_outgoing:
        found = await redis.call("HGETALL", outbox)
        for version, raw in zip(found[::2], found[1::2], strict=True):
            pending[version] = msgspec.msgpack.decode(raw, type=work.Outgoing)
    for each in pending.values():
        await _tell_operators(draft, each)
    replies = (reply for each in pending.values() for reply in each.replies)
    removal = "HDEL", outbox, *pending
    await outgoing.send_replies(redis, draft.store.keys, replies, once_sent=[removal])
    after.has_outgoing = False
    return after


async def _tell_operators(draft: Draft, pending: work.Outgoing) -> None:
    redis, keys = draft.store.redis, draft.store.keys
    if pending.buried or pending.unburied:
        await redis.batch([outgoing.burial(keys, notice) for notice in pending.buried])
        entries = {*pending.unburied, *(notice["entry"] for notice in pending.buried)}
        await outgoing.unbury(redis, keys, draft.name, entries)
    if pending.scrub:
        await redis.call(*outgoing.even_when_full("SET", keys.scrub, 1))
