"""Masking the credentials in a dead letter, which can then still be mended and retried."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from memd.admin.dead import Notice
from memd.credentials.masking import mask_entry, mask_text
from memd.store import dead
from memd.store.draft import Draft, Stale
from memd.store.space import Store
from memd.streams import outgoing
from memd.write.outbox import commit_and_send


async def mask_letter(store: Store, notice: Notice) -> None:
    """The event goes last: it is what is searched, so an interrupted run can be repeated."""
    await _mask_notice(store, notice)
    if notice.space is None:
        await _mask_spaceless(store, notice.entry)
    else:
        await _mask_in_space(store, notice.space, notice.entry)


async def _mask_notice(store: Store, notice: Notice) -> None:
    """Its reason may quote the event. A stream's entry cannot be edited, so it is listed anew."""
    masked = replace(notice, id=mask_text(notice.id), reason=mask_text(notice.reason))
    if masked != notice:
        keys = store.keys
        fields = {name: value for name, value in msgspec.to_builtins(masked).items() if value}
        name = outgoing.letter_name(notice.entry, notice.space or "")
        if old := await store.redis.call("HGET", keys.dead_index, name):
            await store.redis.batch([("XDEL", keys.dead, old), outgoing.burial(keys, fields)])


async def _mask_spaceless(store: Store, entry: str) -> None:
    redis, key = store.redis, store.keys.spaceless_events
    if raw := await redis.call("HGET", key, entry):
        masked = mask_entry(msgspec.msgpack.decode(raw, type=list[bytes]))
        was_dropped_meanwhile = await redis.call("HSET", key, entry, msgspec.msgpack.encode(masked))
        if was_dropped_meanwhile:
            await outgoing.drop_spaceless(redis, store.keys, [entry])
        await redis.call(*outgoing.even_when_full("SET", store.keys.scrub, 1))


async def _mask_in_space(store: Store, name: str, entry: str) -> None:
    """It is buried again, because the names that it is filed under may hold the credential too."""
    while True:
        with suppress(Stale):  # A worker committed first.
            draft = await Draft.open(store, name)
            await draft.fetch(draft.dead.load([entry]), draft.dead_events.load([entry]))
            if not (letter := draft.dead.get(entry)):
                return
            fields, reason = mask_entry(draft.dead_events[entry]), mask_text(letter.reason)
            guesses = [(field, mask_text(value)) for field, value in letter.guesses]
            member = dead.EXPIRY_MARK + entry.encode()
            deadline = await store.redis.call("ZSCORE", draft.keys.expiry, member)
            expires = None if deadline is None else int(float(deadline))
            await dead.drop(draft, [entry])
            dead.bury(draft, entry, fields, letter.code, reason, expires, letter.notes, guesses)
            await commit_and_send(draft, even_when_full=True)
            return
