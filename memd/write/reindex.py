"""Rebuilding a space from its turns, a few at a time, while it goes on accepting and answering.

It only queues each turn again. Its job removes the old notes in the same commit that makes the new
ones, so a turn never drops out of recall, unless it is too long for one step. Progress is in the
space's state, so any worker can go on.
"""

from memd import wire
from memd.inference.embedder import Embedder
from memd.inference.models import Models
from memd.llm import agenda, sources
from memd.store.draft import Draft
from memd.store.records import work
from memd.store.records.state import Reindexing
from memd.write.forget.clear import clear_vectors
from memd.write.queue.jobs import STEP_PIECES


async def reindex(draft: Draft) -> None:
    """Queue about one step's worth of the next turns."""
    state = draft.state
    places = await draft.walk_timeline(state.reindex.reached, STEP_PIECES, backwards=False)
    if not places:
        state.reindex.is_running, state.reindex.former = False, None
    room, queued = STEP_PIECES, []
    for turn in await draft.find(draft.turns, (place.address for place in places)):
        if turn.notes and not turn.failed and turn.generation != state.embedding.generation:
            if turn.pieces * turn.weight > room and room < STEP_PIECES:
                break
            draft.enqueue(work.Derive(None, turn.address))
            agenda.await_reading(draft, turn)
            queued.append(turn.address)
            room -= max(turn.pieces * turn.weight, 1)
        state.reindex.reached = turn.order
        state.reindex.turns += 1
    # Links go with a note, so each annotation is applied again after any of its sources.
    for number in await sources.shown(draft, queued):
        draft.enqueue(work.Annotate(None, number))


async def start_reindex(draft: Draft, entry: str, event: wire.Reindex, models: Models) -> bool:
    """Take one step. True when the space is this worker's to rebuild; upkeep does the rest."""
    name = models.name_for(draft.state.embedding.embedder)
    if not draft.state.reindex.is_running or draft.disagreement(name):
        if not await clear_vectors(draft):
            return False
        rebuild(draft, models.embedder if name == models.embedder.name else None)
    draft.reply(event.reply_to, wire.Done(id=event.id or entry))
    return True


def rebuild(draft: Draft, embedder: Embedder | None) -> None:
    """Begin a new generation, with that embedder or else with the one that the space has."""
    state = draft.state
    draft.write(("UNLINK", draft.keys.topics))
    if embedder:
        state.embedding.embedder, state.embedding.dimensions = embedder.name, embedder.dimensions
    state.embedding.is_tuned = state.stamp.has_tuning
    state.embedding.index = draft.store.indexes.chosen
    state.embedding.generation += 1
    state.llm.credit = 0  # Or the new topics would cost calls. Stored labels are used again.
    state.reindex = Reindexing(is_running=True)
