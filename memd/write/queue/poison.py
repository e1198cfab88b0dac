"""Finding the one job that breaks a batch, and setting its turn aside.

After a batch fails, or its worker dies, the jobs that it may have held are done one at a time.
An outage is never held against a job: the model must be working both before and after it fails.

A worker that was paused or cut off loses its lease just as a dead one does. So it counts as dead
only until its next heartbeat. Even a real death may have had another cause, and so a turn that is
set aside is always tried again (see `retries`).
"""

from collections.abc import Sequence
from copy import copy

import structlog
from redis.exceptions import ResponseError

from memd.errors import MemdError, Unavailable
from memd.inference.embedder import ModelError
from memd.inference.models import Models
from memd.notes.pieces import find_spans, pieces_of
from memd.store import dead
from memd.store.draft import Draft, Stale
from memd.store.records import work
from memd.store.records.state import Poison
from memd.store.records.turns import TurnRecord
from memd.streams.heartbeat import read_last_beats
from memd.streams.loop import where
from memd.write import aside, turns
from memd.write.queue import retries
from memd.write.queue.jobs import MOST_JOBS

log = structlog.get_logger()

_MOST_DEATHS = 3
# A job that freezes each worker for longer than a lease kills none, and still blocks its space.
_MOST_STRIKES = 10


async def suspect_queue(draft: Draft) -> None:
    """Note that the last worker to hold this space went silent, perhaps because of a job."""
    poison, store = draft.state.poison, draft.store
    poison.suspects = poison.suspects or min(draft.queue_length, MOST_JOBS)
    if poison.is_trying:
        poison.is_trying = False
        poison.strikes += 1
        poison.silent |= await read_last_beats(store.redis, store.keys, [poison.tried_by])


def clear_suspects(draft: Draft, count: int) -> None:
    draft.state.poison = Poison(suspects=max(draft.state.poison.suspects - count, 0))


def may_be_a_jobs_fault(error: Exception) -> bool:
    is_outage = isinstance(error, Unavailable | Stale | ResponseError)
    return isinstance(error, ModelError) or not is_outage


async def blame(draft: Draft, jobs: Sequence[work.Job], error: Exception) -> None:
    """These jobs failed with a working model: suspect a batch, and set a suspect aside."""
    if draft.state.poison.suspects:
        await _set_aside(draft, jobs[0], _describe(error))
    else:
        draft.state.poison.suspects = len(jobs)


async def set_aside_if_deadly(draft: Draft, job: work.Job) -> bool:
    if reason := await _why_deadly(draft, job):
        await _set_aside(draft, job, reason)
    return reason is not None


async def _why_deadly(draft: Draft, job: work.Job) -> str | None:
    poison, store = draft.state.poison, draft.store
    # Any other job would be dropped for good, so it gets every strike.
    if poison.silent and isinstance(job, work.Derive):
        beats = await read_last_beats(store.redis, store.keys, poison.silent)
        deaths = sum(beats[worker] <= last for worker, last in poison.silent.items())
        if deaths >= _MOST_DEATHS:
            return f"{deaths} workers died while processing it"
        if deaths and retries.is_listed(draft, job.turn):
            return "a worker died while trying it again"
    if poison.strikes >= _MOST_STRIKES:
        return f"workers went silent {poison.strikes} times while processing it"
    return None


async def check_model(models: Models) -> None:
    try:
        await models.embedder.embed(["Is the model working?"])
    except Exception as error:  # noqa: BLE001
        raise Unavailable(f"the embedder is not working: {_describe(error)}") from None


def _describe(error: Exception) -> str:
    """Only memd's own messages are sure not to quote a turn."""
    is_ours = isinstance(error, MemdError)
    return str(error) if is_ours else f"{type(error).__name__} at {where(error)}"


async def _notes_of(draft: Draft, turn: TurnRecord) -> list[int]:
    """The notes that a turn should have made."""
    turn, body = copy(turn), copy(draft.bodies[turn.address])
    try:
        await find_spans(turn, body)
    except Exception:  # noqa: BLE001
        return []  # Splitting is what failed, so the turn has no notes.
    return sorted({piece.note for piece in pieces_of(draft.name, turn, body)})


async def _set_aside(draft: Draft, job: work.Job, reason: str) -> None:
    log.error("a job failed alone and is set aside", entry=job.entry, reason=reason)
    draft.finish_jobs(1)
    # A further strike means that setting it aside killed a worker too, so splitting is deadly.
    may_split = draft.state.poison.strikes <= _MOST_DEATHS
    clear_suspects(draft, 1)
    if isinstance(job, work.Derive):
        await draft.fetch(draft.turns.load([job.turn]), draft.bodies.load([job.turn]))
        if turn := draft.turns.get(job.turn):
            aside.put(draft, turn, await _notes_of(draft, turn) if may_split else [])
            retries.plan(draft, job)
            event = turn.as_event(draft.name, draft.bodies[job.turn].text)
            # The turns of one `record` share its entry, and each needs a letter of its own.
            entry = job.entry or f"0-{turn.serial}"
            await draft.fetch(draft.dead.load([entry]))
            if draft.dead.get(entry):
                entry = f"0-{turn.serial}"
            await dead.drop(draft, [entry])
            dead.bury(draft, entry, turns.as_fields(event), "failed", reason, None)
