"""Rebuilding a space from its turns, a few at a time, while it goes on accepting and answering.

It only queues each turn again. Its job removes the old notes in the same commit that makes the new
ones, so a turn never drops out of recall, unless it is too long for one step. Progress is in the
space's state, so any worker can go on.
"""

from memd.ingest.jobs import STEP_PIECES
from memd.store import annotations, work
from memd.store.draft import Draft


async def reindex(draft: Draft) -> None:
    """Queue about one step's worth of the next turns."""
    state = draft.state
    places = await draft.walk_timeline(state.reindexed_to, STEP_PIECES, backwards=False)
    await draft.fetch(draft.turns.load(place.address for place in places))
    state.reindexing = bool(places)
    room, queued = STEP_PIECES, []
    for turn in draft.turns.found(place.address for place in places):
        if turn.notes and not turn.failed and turn.generation != state.generation:
            if turn.pieces * turn.weight > room and room < STEP_PIECES:
                break
            draft.enqueue(work.Derive(work.UPKEEP, turn.address))
            annotations.await_reading(draft, turn)
            queued.append(turn.address)
            room -= max(turn.pieces * turn.weight, 1)
        state.reindexed_to = turn.order
        state.reindexed += 1
    # Links go with a note, so each annotation is applied again after any of its sources.
    for number in await annotations.shown(draft, queued):
        draft.enqueue(work.Annotate(work.UPKEEP, number))
