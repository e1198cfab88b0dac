"""A worker: its parts, and the loops that it runs."""

import os
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import anyio
import structlog
from anyio.abc import TaskStatus
from threadpoolctl import threadpool_limits

from memd.admin.server import check_server, given_up
from memd.admin.trial import refusals_named, try_server
from memd.config import Settings
from memd.connection import connect_redis
from memd.daemon.redis.server import embedded_redis
from memd.inference.models import Models, load_models
from memd.keys import Keys
from memd.llm.stage import Enricher, load_llm
from memd.read.answer import Answerer
from memd.store import hot
from memd.store.indexes.back_ends import open_indexes
from memd.store.records.state import FORMATS
from memd.store.space import Store
from memd.streams import heartbeat, outgoing
from memd.streams.admission import Admission
from memd.streams.events import EventReader
from memd.streams.loop import Loops
from memd.streams.requests import RequestReader
from memd.streams.schedule import Schedule, Step
from memd.text import caches
from memd.write.accept import accept
from memd.write.language import readiness_of
from memd.write.step import Stepper
from memd.write.upgrade.rollout import Rollout

# Enough that one space's commit overlaps another's embedding.
_LANES = 3
_EXPIRY_SECONDS = 1.0

log = structlog.get_logger()


@dataclass
class Worker:
    settings: Settings
    store: Store
    models: Models
    admission: Admission
    loops: Loops = field(default_factory=Loops)

    def __post_init__(self) -> None:
        self.name = f"{self.settings.role}:{os.getpid()}:{secrets.token_hex(4)}"
        self._llm = load_llm(self.settings)
        self._heartbeat = heartbeat.Heartbeat(
            self.store.redis, self.store.keys, self.name, self._serves
        )
        self._rollout = Rollout(self.store, self._heartbeat, self.loops)
        self._cleared_at = time.monotonic()

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Work until `loops.stop()`, then finish or hand back what is held, within the deadline."""
        await self._heartbeat.beat()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.loops.run, "expiry", self._expire_shared)
            tasks.start_soon(self.loops.run, "cache", self._expire_copies)
            if self.models.multilingual:
                tasks.start_soon(self.loops.run, "models", self._follow_other_workers)
            if self.settings.role != "recall":
                tasks.start_soon(self._accept)
                tasks.start_soon(self._tend_spaces)
                tasks.start_soon(self._enrich)
                tasks.start_soon(self.loops.run, "upgrade", self._rollout.step)
            if self.settings.role != "ingest":
                tasks.start_soon(self._answer)
            task_status.started()
            while not self.loops.stopping.is_set():
                await self.loops.pause(heartbeat.INTERVAL)
                await self.loops.attempt("heartbeat", self._heartbeat.beat)
            tasks.cancel_scope.deadline = anyio.current_time() + self.settings.shutdown_timeout
        with anyio.move_on_after(2):
            await self.loops.attempt("heartbeat", self._heartbeat.leave)

    def _serves(self) -> heartbeat.Serves:
        problems, has_llm = tuple(self.models.problems()), self._llm is not None
        return heartbeat.Serves(FORMATS, readiness_of(self.models), problems, has_llm)

    async def _follow_other_workers(self) -> None:
        """Load the multilingual embedder once any worker needs it: a move waits for all."""
        model = self.models.multilingual
        if model and not model.loaded:
            readiness = {each.multilingual for each in await self._heartbeat.all_serve()}
            if readiness - {"never", "idle"}:
                model.want()
        await self.loops.pause(heartbeat.INTERVAL)

    async def _expire_shared(self) -> None:
        await outgoing.expire(self.store.redis, self.store.keys)
        await self.loops.pause(_EXPIRY_SECONDS)

    async def _expire_copies(self) -> None:
        """It asks nothing of Redis, so that no outage can keep forgotten words here."""
        if self.store.hot:
            self.store.hot.expire()
        if time.monotonic() > self._cleared_at + hot.LIFETIME:
            caches.clear()
            self._cleared_at = time.monotonic()
        await self.loops.pause(_EXPIRY_SECONDS)

    async def _accept(self) -> None:
        store = self.store
        reader = EventReader(store.redis, store.keys, self.loops, self.name, self.settings.lease)
        retention, masks = self.settings.retention, self.settings.mask_secrets
        await self.loops.run(
            "events", partial(accept, reader, store, retention, masks_secrets=masks)
        )
        await self.loops.attempt("events", reader.resign)

    async def _tend_spaces(self) -> None:
        stepper = Stepper(
            self.store,
            self.settings,
            self.models,
            self.loops,
            self._rollout.is_allowed,
            self._heartbeat.all_serve,
            self.name,
        )
        await self._serve("work", stepper.step)

    async def _enrich(self) -> None:
        if self._llm:
            async with aclosing(self._llm):
                await self._serve("enrich", Enricher(self.store, self._llm, self.loops).step)

    async def _serve(self, name: str, step: Step) -> None:
        store, lease = self.store, self.settings.lease
        schedule = Schedule(name, store.redis, store.keys, self.loops, self.name, lease)
        await schedule.serve(step, _LANES)

    async def _answer(self) -> None:
        store = self.store
        reader = RequestReader(store.redis, store.keys, self.loops, self.name, self.admission)
        await reader.serve(Answerer(store, self.models, self.settings.mask_secrets).answer)


@asynccontextmanager
async def open_worker(settings: Settings, models: Models | None = None) -> AsyncIterator[Worker]:
    """A worker that is ready to run, with an embedded Redis unless the settings name another."""
    async with AsyncExitStack() as stack:
        # Every product here is small, and BLAS threads would spin on the model's cores.
        stack.enter_context(threadpool_limits(1, "blas"))
        if settings.redis_url is None:
            await stack.enter_async_context(embedded_redis(settings))
        redis = await stack.enter_async_context(connect_redis(settings))
        await check_server(redis)
        with refusals_named(redis, "say which commands it has"):
            indexes = await open_indexes(redis, settings)
        admission = Admission()
        store = Store(redis, Keys(settings.prefix), indexes, hot.HotSpaces(), admission.give_way)
        models = models or await load_models(settings)
        await try_server(store, models.embedder.dimensions)
        if lacks := await given_up(redis):
            log.warning("working with less", reason=lacks)
        yield Worker(settings, store, models, admission)
