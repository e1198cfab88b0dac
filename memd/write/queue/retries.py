"""Trying a turn again, after it was set aside.

The fault may pass, or may not have been the turn's. It waits longer each time, and in the end
stays a dead letter.
"""

from memd.store import dead
from memd.store.draft import Draft
from memd.store.records import work
from memd.store.records.state import Retry
from memd.store.times import SECOND
from memd.write import aside

WAITS_SECONDS = (10, 60, 300, 1800, 3 * 3600, 24 * 3600)
_MOST_WAITING = 128


def plan(draft: Draft, job: work.Derive) -> None:
    waiting = draft.state.retries.turns
    if len(waiting) < _MOST_WAITING and not is_listed(draft, job.turn):
        waiting.append(Retry(job.turn, job.entry, draft.now + int(WAITS_SECONDS[0] * SECOND)))


def is_listed(draft: Draft, turn: int) -> bool:
    return any(retry.turn == turn for retry in draft.state.retries.turns)


def seconds_until_next(draft: Draft) -> float | None:
    due = (max(retry.due - draft.now, 0) / SECOND for retry in draft.state.retries.turns)
    return min(due, default=None)


def is_due(draft: Draft) -> bool:
    """A retry gives way to every other turn."""
    return seconds_until_next(draft) == 0 and not (draft.inbox_length or draft.queue_length)


async def queue_next(draft: Draft) -> None:
    waiting = draft.state.retries.turns
    retry = min(waiting, key=lambda each: each.due)
    await draft.fetch(draft.turns.load([retry.turn]))
    turn = draft.turns.get(retry.turn)
    is_wanted = turn and turn.failed and retry.tries < len(WAITS_SECONDS)
    # With no letter, an operator has dropped it.
    if not (turn and is_wanted and await dead.take_under(draft, "id", [turn.id])):
        waiting.remove(retry)
        return
    # It stays listed after its last try too, so that failing then does not start it afresh.
    retry.tries += 1
    retry.due = draft.now + int(WAITS_SECONDS[min(retry.tries, len(WAITS_SECONDS) - 1)] * SECOND)
    await aside.queue_again(draft, retry.entry, turn)
    draft.state.poison.suspects = 1
