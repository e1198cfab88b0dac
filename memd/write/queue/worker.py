"""Working through a space's queue: one batch of jobs at a time, or one suspect (see `poison`)."""

from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from memd.errors import Unavailable
from memd.inference.models import Models
from memd.store.draft import Draft
from memd.write.outbox import commit_and_send
from memd.write.queue import poison
from memd.write.queue.ahead import Ahead
from memd.write.queue.jobs import MOST_JOBS, choose_batch, do_batch, texts_after


@dataclass
class QueueWorker:
    name: str
    _one_suspect: anyio.Lock = field(default_factory=anyio.Lock)
    _outage: str | None = None
    _is_retrying: bool = False

    async def step(self, draft: Draft, models: Models, ahead: Ahead) -> Draft:
        """Do some jobs and commit. During an outage, only one space at a time tries again."""
        # A model that hangs would fill every lane, and then no space could even forget.
        if is_retry := self._outage is not None:
            if self._is_retrying:
                raise Unavailable(self._outage)
            self._is_retrying = True
        try:
            work = self._try_suspect if draft.state.poison.suspects else self._do_batch
            draft, self._outage = await work(draft, models, ahead), None
        except Unavailable as outage:
            self._outage = str(outage)
            raise
        finally:
            self._is_retrying &= not is_retry
        return draft

    async def _do_batch(self, draft: Draft, models: Models, ahead: Ahead) -> Draft:
        is_suspect = draft.state.poison.suspects > 0
        jobs = await draft.get(draft.read_queue(1 if is_suspect else MOST_JOBS))
        if await poison.set_aside_if_deadly(draft, jobs[0]):
            return await commit_and_send(draft)
        try:
            batch = await choose_batch(draft, jobs)
            if not (is_suspect or self._outage) and ahead.is_allowed():
                # A fault here is the next batch's, which will meet it again.
                with suppress(Exception):
                    if texts := await texts_after(draft, batch):
                        ahead.begin(models.embedder, texts)
            await do_batch(draft, batch, ahead.for_current(models))
        except Exception as error:
            ahead.drop()
            if not poison.may_be_a_jobs_fault(error):
                raise
            draft = await draft.reopen()
            await poison.check_model(models)
            await poison.blame(draft, jobs, error)
        else:
            draft.finish_jobs(batch.done, batch.unfinished)
            poison.clear_suspects(draft, batch.done)
        return await commit_and_send(draft)

    async def _try_suspect(self, draft: Draft, models: Models, ahead: Ahead) -> Draft:
        await poison.check_model(models)
        # A job that kills the worker must not take other spaces' suspects down with it.
        async with self._one_suspect:
            draft.state.poison.is_trying, draft.state.poison.tried_by = True, self.name
            return await self._do_batch(await commit_and_send(draft), models, ahead)
