"""Finding the one job that breaks a batch, and setting its turn aside.

After a batch fails, or its worker dies, the jobs that it may have held are done one at a time.
An outage is never held against a job: it raises `Unavailable`, and the work waits.
"""

import structlog

from memd.errors import Unavailable
from memd.inference.models import Models
from memd.ingest import turns
from memd.ingest.jobs import STEP_PIECES, do_jobs
from memd.store import dead, work
from memd.store.draft import Draft, Stale
from memd.streams.loop import where

log = structlog.get_logger()

_BATCH = 3 * STEP_PIECES
_MOST_STRIKES = 3


def suspect_queue(draft: Draft) -> None:
    """Note that the last worker to hold this space died, perhaps of its first job."""
    state = draft.state
    state.strikes += bool(state.suspects)
    state.suspects = state.suspects or min(draft.queue_length, _BATCH)


async def work_through_queue(draft: Draft, models: Models) -> Draft:
    """Do one batch of jobs. Returns the draft to commit, which is another one if they failed."""
    state = draft.state
    jobs = await draft.get(draft.read_queue(1 if state.suspects else _BATCH))
    if not jobs:
        raise Stale
    if state.strikes >= _MOST_STRIKES:
        await _set_aside(draft, jobs[0], f"{state.strikes} workers died while processing it")
        return draft
    try:
        done, unfinished = await do_jobs(draft, jobs, models)
    except Unavailable:
        raise
    except Exception as error:  # noqa: BLE001
        return await _after_failure(draft, jobs, models, error)
    draft.finish_jobs(done, unfinished)
    state.suspects, state.strikes = max(state.suspects - done, 0), 0
    return draft


async def _after_failure(
    failed: Draft, jobs: list[work.Job], models: Models, error: Exception
) -> Draft:
    draft = await failed.reopen()
    # If this fails too, the model is at fault and not the turn.
    await models.embedder.embed(["Is the model working?"])
    if len(jobs) > 1:
        draft.state.suspects = len(jobs)
    else:
        await _set_aside(draft, jobs[0], f"{type(error).__name__} at {where(error)}")
    return draft


async def _set_aside(draft: Draft, job: work.Job, reason: str) -> None:
    log.error("a job failed alone and is set aside", entry=job.entry, reason=reason)
    draft.finish_jobs(1)
    draft.state.suspects, draft.state.strikes = max(draft.state.suspects - 1, 0), 0
    if isinstance(job, work.Derive):
        await draft.fetch(draft.turns.load([job.turn]), draft.bodies.load([job.turn]))
        if turn := draft.turns.get(job.turn):
            turn.failed = True
            event = turn.as_event(draft.name, draft.bodies[job.turn].text)
            entry = f"0-{turn.serial}" if job.entry == work.UPKEEP else job.entry
            await dead.drop(draft, [entry])
            dead.bury(draft, entry, turns.as_fields(event), "failed", reason, None)
