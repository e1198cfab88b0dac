"""Carrying out a `forget`.

It stays at the head of the inbox until it is done, so it erases exactly what was published before
it. Meanwhile the space's state names it, and readers hide what it matches.
"""

import msgspec

from memd import wire
from memd.llm.retract import retract_shown
from memd.store import dead
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.indexes import postings
from memd.store.records.state import Forgetting
from memd.store.records.turns import Receipt
from memd.store.times import SECOND
from memd.write.forget.clear import clear_space
from memd.write.forget.erase import erase
from memd.write.forget.notes import forget_notes

RECEIPTS_LAST = 7 * 24 * 3600 * SECOND
_RECEIPTS_CHECKED = 16


async def forget(draft: Draft, entry: str, event: wire.Forget) -> bool:
    """Take one step. True when all is erased and the reply is on its way."""
    if event.id is not None and (receipt := await draft.find_one(draft.receipts, event.id)):
        draft.reply(event.reply_to, _repeated(event.id, _target(event), receipt))
        return True

    draft.state.forget.event = event
    if not await _take_step(draft, entry, event):
        return False
    erased, draft.state.forget = draft.state.forget.turns, Forgetting()
    if event.id is not None:
        draft.receipts[event.id] = Receipt(_target(event), erased, draft.now)
        await _drop_old_receipts(draft)
    draft.reply(event.reply_to, wire.Forgotten(id=event.id or entry, turns=erased))
    return True


async def _drop_old_receipts(draft: Draft) -> None:
    """Each new receipt checks a few others at random, so old ones stay a small share of all."""
    key = draft.keys.receipts
    found = await draft.store.redis.call("HRANDFIELD", key, _RECEIPTS_CHECKED, "WITHVALUES")
    for field, raw in zip(found[::2], found[1::2], strict=True):
        receipt = msgspec.msgpack.decode(raw, type=Receipt)
        if not receipt.at:
            receipt.at = draft.now
            draft.write(("HSET", key, field, msgspec.msgpack.encode(receipt)))
        elif receipt.at < draft.now - RECEIPTS_LAST:
            draft.write(("HDEL", key, field))


def _target(event: wire.Forget) -> int:
    names = (name or "" for name in (event.turn, event.note, event.key, event.session))
    return digest(*names, *sorted(set(event.notes or ())))


def _repeated(id: str, target: int, receipt: Receipt) -> wire.Forgotten | wire.Error:
    if target == receipt.target:
        return wire.Forgotten(id=id, turns=receipt.turns)
    message = "`id` is taken by a forget of something else, so nothing was erased"
    return wire.Error(id=id, code="conflict", message=message)


async def _take_step(draft: Draft, entry: str, event: wire.Forget) -> bool:
    if event.note_ids:
        return await forget_notes(draft, entry, event.note_ids)
    if event.turn is not None:
        addresses = await draft.find(draft.ids, [event.turn])
        return await _forget_turns(draft, entry, "id", event.turn, addresses, len(addresses))
    for field, value, names in (
        ("session", event.session, ["session"]),
        ("key", event.key, ["key", "amends"]),
    ):
        if value is not None:
            facets = [postings.facet(name, value) for name in names]
            found = await draft.get(draft.read_facets(facets, 1))
            addresses = [address for each in found for address in each.entries["address"].tolist()]
            total = sum(each.total for each in found)
            return await _forget_turns(draft, entry, field, value, addresses, total)
    return await clear_space(draft)


async def _forget_turns(
    draft: Draft, entry: str, field: str, value: str, addresses: list[int], total: int
) -> bool:
    if await retract_shown(draft, addresses):
        return False
    erased = await erase(draft, entry, await draft.find(draft.turns, addresses))
    draft.state.forget.turns += erased
    return erased == total and await dead.drop_under(draft, field, [value, dead.ANY])
