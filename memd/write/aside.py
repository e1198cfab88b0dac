"""Turns that are set aside: stored, but without the notes that they should have made.

Each is listed under those notes. So a forget of one finds the turn, and a correction of one or
feedback on it waits for it.
"""

from collections.abc import Sequence

from memd.facts import corrections
from memd.store.draft import Draft
from memd.store.indexes import relations
from memd.store.records import work
from memd.store.records.turns import TurnRecord
from memd.write.correct import enqueue_reviews


def put(draft: Draft, turn: TurnRecord, notes: Sequence[int]) -> None:
    turn.failed, turn.unmade = True, list(notes)
    for note in notes:
        draft.relate(_member(turn, note))


async def queue_again(draft: Draft, entry: work.Cause, turn: TurnRecord) -> None:
    """Make its notes. Any turn that replaced it meanwhile found none to replace."""
    await _hold_corrections(draft, turn)
    draft.enqueue(work.Derive(entry, turn.address))
    for by in turn.replaced_by:
        draft.enqueue(work.Replace(entry, turn.address, by))
    take_out(draft, turn)


def take_out(draft: Draft, turn: TurnRecord) -> None:
    """It is queued again, or erased. What waited for its notes goes if they are not made."""
    for note in turn.unmade:
        draft.unrelate(_member(turn, note))
    enqueue_reviews(draft, None, turn.unmade, draft.state.issued.serial)
    turn.failed, turn.unmade = False, []


async def _hold_corrections(draft: Draft, turn: TurnRecord) -> None:
    """A review that is queued already would find neither the notes nor a turn that is set aside."""
    if draft.state.size.corrected:
        # Such a review carries the latest serial, and ends every hold up to it. With a new serial,
        # this hold outlasts it.
        draft.state.issued.serial += 1
        await draft.fetch(draft.corrections.load(turn.unmade))
        for note in turn.unmade:
            corrections.hold(draft, note, turn.serial)


def _member(turn: TurnRecord, note: int) -> bytes:
    return relations.set_aside_with(note) + turn.address.to_bytes(8)
