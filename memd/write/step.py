"""The write loop: one leased step in a space, with a bounded share of each kind of waiting work.

First comes all that needs no model, in entry order, so an embedder that is down stops none of it.
Each part commits by itself, and any worker can take the next step.

A step is one such round. A worker with no other space in hand stays for more, for about a second,
so that it can embed each batch during the round before.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from memd.config import Settings
from memd.connection import Full
from memd.errors import NeedsOperator, Unavailable
from memd.inference.models import Models
from memd.llm.annotate import hang_labels
from memd.store.draft import Draft, Stale
from memd.store.records.state import FORMAT
from memd.store.space import Store
from memd.streams.heartbeat import Fleet, Serves
from memd.streams.loop import Loops
from memd.streams.schedule import Outcome, wake
from memd.topics.regroup import tidy
from memd.write import language
from memd.write.apply import apply
from memd.write.forget import expiry
from memd.write.outbox import commit_and_send
from memd.write.pending import has_backlog, needs_model, needs_own_model, outcome
from memd.write.queue import retries
from memd.write.queue.ahead import Ahead, embedding_ahead
from memd.write.queue.poison import suspect_queue
from memd.write.queue.worker import QueueWorker
from memd.write.reindex import reindex
from memd.write.upgrade.migrate import migrate, raise_format

_STAY_SECONDS = 1.0


async def _works_alone() -> bool:
    return True


async def _no_other_workers() -> list[Serves]:
    return []


@dataclass
class Stepper:
    store: Store
    settings: Settings
    models: Models
    loops: Loops
    may_raise_format: Callable[[], Awaitable[bool]] = _works_alone
    fleet: Fleet = _no_other_workers
    worker: str = ""
    """The name under which this worker sends its heartbeats."""

    def __post_init__(self) -> None:
        self._queue = QueueWorker(self.worker)
        self._was_full = False
        self._steps_in_hand = 0

    async def step(self, space: str, was_abandoned: bool) -> Outcome:
        deadline = time.monotonic() + _STAY_SECONDS

        def may_stay() -> bool:
            is_wanted_elsewhere = self._steps_in_hand > 1 or self.loops.stopping.is_set()
            return not is_wanted_elsewhere and time.monotonic() < deadline

        self._steps_in_hand += 1
        try:
            async with embedding_ahead(may_stay) as ahead:
                rounds = [await self._round(space, was_abandoned, ahead)]
                while ahead.move_on():
                    rounds.append(await self._round(space, False, ahead))
        finally:
            self._steps_in_hand -= 1
        return rounds[-1]._replace(has_changes=any(each.has_changes for each in rounds))

    async def _round(self, space: str, was_abandoned: bool, ahead: Ahead) -> Outcome:
        draft = await Draft.open(self.store, space)
        changes_before = draft.state.issued.change
        try:
            draft = await self._raise_format(draft)
            draft = await _recover(draft, was_abandoned)
            draft = await _expire(draft, ahead)
            draft = await self._count_languages(draft)
            draft, is_held_up = await self._apply_events(draft, ahead)
            draft, is_deferred = await self._use_model_unless_down(draft, ahead)
        except Stale:
            ahead.drop()
            return Outcome(0, has_changes=True)
        await self._wake_llm_stage(draft)
        has_changes = was_abandoned or draft.state.issued.change != changes_before
        return outcome(draft, is_held_up, is_deferred, has_changes)

    async def _use_model(self, draft: Draft, ahead: Ahead) -> Draft:
        draft = await self._choose_embedder(draft)
        draft = await self._check_room(draft)
        if needs_own_model(draft):
            models = await self._own_models(draft)
            draft = await _queue_retry(draft)
            draft = await _queue_reindex(draft)
            draft = await self._make_notes(draft, models, ahead)
            draft = await _tidy_topics(draft, models)
            draft = await _caption_topics(draft)
        return await self._migrate(draft)

    async def _apply_events(self, draft: Draft, ahead: Ahead) -> tuple[Draft, bool]:
        """Also says whether the inbox has to wait for the reader of the events stream."""
        if not draft.inbox_length or expiry.is_due(draft):
            return draft, False
        if self.settings.llm_url:
            draft.state.llm.is_on = True
        elif draft.state.llm.is_on:
            draft.state.llm.is_on = any(each.may_have_llm for each in await self.fleet())
        if not await apply(draft, self.settings, self.models):
            return draft, True
        if draft.outgoing.scrub or draft.state.forget.event:
            ahead.drop()
        # Events only move or free memory, so a full Redis allows them.
        return await commit_and_send(draft, even_when_full=True), False

    async def _use_model_unless_down(self, draft: Draft, ahead: Ahead) -> tuple[Draft, bool]:
        """Also says whether an outage has deferred that work."""
        if draft.state.forget.event:
            return draft, False
        try:
            return await self._use_model(draft, ahead), False
        except Unavailable as outage:
            ahead.drop()
            self.loops.report("work", outage)
            self._was_full |= isinstance(outage, Full)
            return await Draft.open(self.store, draft.name), True

    async def _raise_format(self, draft: Draft) -> Draft:
        if draft.state.stamp.format == FORMAT or not await self.may_raise_format():
            return draft
        raise_format(draft)
        # A new space's first commit records it.
        return await commit_and_send(draft, even_when_full=True) if draft.version else draft

    async def _migrate(self, draft: Draft) -> Draft:
        if not draft.state.migration.is_running:
            return draft
        await migrate(draft, (await self._models_for(draft)).embedder)
        return await commit_and_send(draft)

    async def _count_languages(self, draft: Draft) -> Draft:
        if not language.should_start_counting(draft, self.models):
            return draft
        await language.start_counting(draft)
        # In an empty space, the first turn's commit records it.
        has_turns = draft.state.size.turns
        return await commit_and_send(draft, even_when_full=True) if has_turns else draft

    async def _choose_embedder(self, draft: Draft) -> Draft:
        if await language.consider_move(draft, self.models, self.fleet):
            return await commit_and_send(draft, even_when_full=True)
        return draft

    async def _make_notes(self, draft: Draft, models: Models, ahead: Ahead) -> Draft:
        return await self._queue.step(draft, models, ahead) if draft.queue_length else draft

    async def _own_models(self, draft: Draft) -> Models:
        """Only the embedder that a space records may add to its vectors."""
        embedder = self.models.name_for(draft.state.embedding.embedder)
        if disagreement := draft.disagreement(embedder):
            raise NeedsOperator(disagreement)
        return await self._models_for(draft)

    async def _models_for(self, draft: Draft) -> Models:
        """It does not wait for a model to load, since other spaces need this lane."""
        return await self.models.for_space(draft.state.embedding.embedder, draft.state.is_tuned, 0)

    async def _check_room(self, draft: Draft) -> Draft:
        if self._was_full and needs_model(draft):
            # Ask first, or each try would pay for embedding what cannot be stored.
            draft, self._was_full = await commit_and_send(draft), False
        return draft

    async def _wake_llm_stage(self, draft: Draft) -> None:
        if self.settings.llm_url and not has_backlog(draft):
            await wake(self.store.redis, self.store.keys, "enrich", draft.name)


async def _recover(draft: Draft, was_abandoned: bool) -> Draft:
    """Finish what the last step left: replies that it did not send, or a job that killed it."""
    # With nothing to do, the last step may have failed waiting for a replica. Wait again:
    # once the space is idle, nobody would redo work that a failover took back.
    has_work = draft.inbox_length or expiry.is_due(draft) or needs_model(draft)
    if was_abandoned:
        await suspect_queue(draft)
    if was_abandoned or draft.has_outgoing or (draft.version and not has_work):
        return await commit_and_send(draft, even_when_full=True)
    return draft


async def _expire(draft: Draft, ahead: Ahead) -> Draft:
    if not expiry.is_due(draft):
        return draft
    ahead.drop()
    await expiry.expire(draft)
    return await commit_and_send(draft, even_when_full=True)


async def _queue_reindex(draft: Draft) -> Draft:
    if not draft.state.reindex.is_running or draft.queue_length:
        return draft
    await reindex(draft)
    return await commit_and_send(draft)


async def _queue_retry(draft: Draft) -> Draft:
    if not retries.is_due(draft):
        return draft
    await retries.queue_next(draft)
    return await commit_and_send(draft)


async def _tidy_topics(draft: Draft, models: Models) -> Draft:
    if draft.state.topics.untidy and await tidy(draft, models):
        return await commit_and_send(draft)
    return draft


async def _caption_topics(draft: Draft) -> Draft:
    state = draft.state
    topics_may_move = state.topics.untidy or state.reindex.is_running or has_backlog(draft)
    if not state.llm.loose_labels or topics_may_move:
        return draft
    await hang_labels(draft)
    return await commit_and_send(draft)
