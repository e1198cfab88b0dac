"""One leased step in a space: a bounded share of each kind of work that it has waiting."""

from dataclasses import dataclass

from memd.config import Settings
from memd.connection import Full
from memd.errors import Unavailable
from memd.inference.models import Models
from memd.ingest.annotate import hang_labels
from memd.ingest.apply import apply
from memd.ingest.outbox import commit
from memd.ingest.poison import QueueWorker, suspect_queue
from memd.notes import SECOND
from memd.store.draft import Draft, Stale
from memd.store.space import Store
from memd.streams.loop import Loops
from memd.streams.schedule import Outcome, wake
from memd.upkeep import expiry
from memd.upkeep.reindex import reindex
from memd.upkeep.topics import tidy

_RETRY_SECONDS = 1.0


@dataclass
class Stepper:
    store: Store
    settings: Settings
    models: Models
    loops: Loops

    def __post_init__(self) -> None:
        self._queue = QueueWorker(self.models)
        self._was_full = False

    async def step(self, space: str, was_abandoned: bool) -> Outcome:
        draft = await Draft.open(self.store, space)
        changes_before = -1 if was_abandoned else draft.state.last_change
        is_deferred = False
        try:
            draft, is_held_up = await self._keep_order(draft, was_abandoned)
            try:
                draft = await self._use_model(draft)
            except Unavailable as outage:
                self.loops.report("work", outage)
                self._was_full |= isinstance(outage, Full)
                draft, is_deferred = await Draft.open(self.store, space), True
        except Stale:
            return Outcome(0, has_changes=True)
        if self.settings.llm_url and not _has_backlog(draft):
            await wake(self.store.redis, self.store.keys, "enrich", space)
        return Outcome(
            due_in=_due_in(draft, is_held_up, is_deferred),
            waiting_since_ms=_waiting_since(draft),
            is_empty=not (draft.state.turns or draft.state.dead or draft.oldest_waiting),
            has_changes=draft.state.last_change != changes_before,
        )

    async def _keep_order(self, draft: Draft, was_abandoned: bool) -> tuple[Draft, bool]:
        """Events and deadlines. They only move or free memory, so a full Redis allows them.

        Also says whether the inbox has to wait for the reader.
        """
        # With nothing to do, the last step may have failed waiting for a replica. Wait again:
        # once the space is idle, nobody would redo work that a failover took back.
        has_work = draft.inbox_length or expiry.is_due(draft) or _needs_model(draft)
        if was_abandoned or draft.has_outgoing or (draft.version and not has_work):
            if was_abandoned:
                suspect_queue(draft)
            draft = await commit(draft, even_when_full=True)
        if expiry.is_due(draft):
            await expiry.expire(draft)
            draft = await commit(draft, even_when_full=True)
        if draft.inbox_length and not expiry.is_due(draft):
            if not await apply(draft, self.settings, self.models.embedder):
                return draft, True
            draft = await commit(draft, even_when_full=True)
        return draft, False

    async def _use_model(self, draft: Draft) -> Draft:
        if draft.state.forgetting or not _needs_model(draft):
            return draft
        if disagreement := draft.disagreement(self.models.embedder.name):
            raise Unavailable(disagreement)
        if self._was_full:
            # Ask first, or each try would pay for embedding what cannot be stored.
            draft, self._was_full = await commit(draft), False
        if draft.state.reindexing and not draft.queue_length:
            await reindex(draft)
            draft = await commit(draft)
        if draft.queue_length:
            draft = await self._queue.step(draft)
        if draft.state.untidy and await tidy(draft, self.models):
            draft = await commit(draft)
        state = draft.state
        if state.loose_labels and not (state.untidy or state.reindexing or _has_backlog(draft)):
            await hang_labels(draft)
            draft = await commit(draft)
        return draft


def _has_backlog(draft: Draft) -> bool:
    return bool(draft.inbox_length or draft.queue_length)


def _needs_model(draft: Draft) -> bool:
    state = draft.state
    return bool(draft.queue_length or state.reindexing or state.untidy or state.loose_labels)


def _due_in(draft: Draft, is_held_up: bool, is_deferred: bool) -> float | None:
    # Upkeep gives way to waiting events, so only the queue can move while those are held up.
    has_model_work = draft.queue_length if is_held_up else _needs_model(draft)
    if (draft.inbox_length and not is_held_up) or (has_model_work and not is_deferred):
        return 0
    waits = [_RETRY_SECONDS] if is_held_up or is_deferred else []
    if draft.next_expiry is not None:
        waits.append(max(draft.next_expiry - draft.now, 0) / SECOND)
    return min(waits, default=None)


def _waiting_since(draft: Draft) -> int | str:
    return "idle" if draft.oldest_waiting is None else draft.oldest_waiting[0] or ""
