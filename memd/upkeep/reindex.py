"""Rebuilding a space from its turns, a few at a time, while it goes on accepting and answering.

A turn's old notes go in the same commit that makes its new ones, so it never drops out of recall,
unless it is too long for one step. Progress is in the space's state, so any worker can go on.
"""

from memd.inference.models import Models
from memd.ingest.erase import STEP_OCCURRENCES, strip
from memd.ingest.jobs import do_jobs
from memd.store import work
from memd.store.draft import Draft
from memd.store.records import TurnRecord


async def reindex(draft: Draft, models: Models) -> None:
    state = draft.state
    places = await draft.walk_timeline(state.reindexed_to, STEP_OCCURRENCES, backwards=False)
    await draft.fetch(draft.turns.load(place.address for place in places))
    turns = draft.turns.found(place.address for place in places)
    state.reindexing = bool(turns)

    passed: list[TurnRecord] = []
    stale: list[TurnRecord] = []
    room = STEP_OCCURRENCES
    for turn in turns:
        if turn.notes and turn.generation != state.generation:
            if turn.pieces > room and stale:
                break
            stale.append(turn)
            room -= max(turn.pieces, 1)
        passed.append(turn)

    draft.is_rebuilding = True
    bare = await strip(draft, stale)
    await _derive_again(draft, bare, models)
    if passed and len(bare) == len(stale):
        state.reindexed_to = passed[-1].order
        state.reindexed += len(passed)


async def _derive_again(draft: Draft, turns: list[TurnRecord], models: Models) -> None:
    await draft.fetch(draft.bodies.load(turn.address for turn in turns))
    for turn in turns:
        # Splitting what a forget has cut could join pieces that were apart.
        if len(turn.digests) == 1:
            draft.bodies[turn.address].spans = None
    jobs: list[work.Job] = [
        work.Derive(work.UPKEEP, turn.address) for turn in turns if not turn.failed
    ]
    done, unfinished = await do_jobs(draft, jobs, models)
    for job in [unfinished, *jobs[done + 1 :]] if unfinished else jobs[done:]:
        draft.enqueue(job)
