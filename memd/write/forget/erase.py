"""Erasing turns and all that was derived from them, a bounded amount at a time."""

from collections.abc import Sequence
from math import ceil

from memd.notes.outdated import sync_outdated
from memd.notes.pieces import STEP_CHARACTERS, pieces_of, try_to_split
from memd.notes.remove import remove_occurrences
from memd.store.draft import Draft
from memd.store.records import work
from memd.store.records.turns import TurnRecord
from memd.write import aside, correct, turns

STEP_OCCURRENCES = 32


async def erase(draft: Draft, entry: work.Cause, victims: Sequence[TurnRecord]) -> int:
    """Erase as many of the turns as one step allows, first ones first. Returns how many."""
    victims, overtaking = await _split_if_corrected(draft, victims)
    counts = [turn.pieces for turn in overtaking]
    bare = await strip(draft, victims)
    stripped = [
        piece
        for turn, count in zip(overtaking, counts, strict=True)
        for piece in pieces_of(draft.name, turn, draft.bodies[turn.address], turn.pieces, count)
    ]
    await correct.overtake(draft, stripped)
    await remove_turns(draft, entry, bare)
    return len(bare)


async def _split_if_corrected(
    draft: Draft, victims: Sequence[TurnRecord]
) -> tuple[Sequence[TurnRecord], list[TurnRecord]]:
    """The victims of this step, and those of them whose notes the queue may have to correct."""
    if not draft.queue_length:
        return victims, []
    overtaking, size = [], 0
    for count, turn in enumerate(victims):
        if count == STEP_OCCURRENCES or size > STEP_CHARACTERS:
            victims = victims[:count]
            break
        if turn.notes and (draft.state.size.corrected or turn.replaced_by):
            overtaking.append(turn)
            size += turn.size
    await draft.fetch(draft.bodies.load(turn.address for turn in overtaking))
    return victims, [t for t in overtaking if await try_to_split(t, draft.bodies[t.address])]


async def strip(draft: Draft, victims: Sequence[TurnRecord]) -> list[TurnRecord]:
    """Remove one step's worth of occurrences. Returns the turns that have none left."""
    addresses: list[int] = []
    bare = []
    room = STEP_OCCURRENCES
    for turn in victims:
        count = min(turn.pieces, ceil(room / turn.weight))
        turn.pieces -= count
        addresses += range(turn.address + turn.pieces, turn.address + turn.pieces + count)
        room -= max(count * turn.weight, 1) + len(turn.tags) // 16 + len(turn.meta) // 128
        if not turn.pieces:
            bare.append(turn)
        if room <= 0:
            break
    await remove_occurrences(draft, addresses)
    return bare


async def remove_turns(draft: Draft, entry: work.Cause, bare: Sequence[TurnRecord]) -> None:
    room = STEP_OCCURRENCES
    for heir in await turns.remove(draft, bare):
        # Done at once where it is small, so that it is current by the time `forgotten` is sent.
        count = min(heir.pieces, room // heir.weight)
        await sync_outdated(draft, heir, 0, count)
        room -= count * heir.weight
        if count < heir.pieces:
            draft.enqueue(work.SyncOutdated(entry, heir.address, count))
    await correct.forget_turns(draft, entry, bare)
    for turn in bare:
        aside.take_out(draft, turn)
