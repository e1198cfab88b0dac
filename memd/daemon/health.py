"""Whether a worker is alive and ready, and its metrics. None of it shows a name or text."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import anyio
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from memd import metrics
from memd.admin.status import Status, read_status
from memd.daemon.worker import Worker
from memd.errors import Unavailable

# Longer than any wait for Redis, a model or `after`: those end in an error, and the loop goes on.
STUCK_SECONDS = 300.0

_PING_SECONDS = 2.0
_SCRAPE_SECONDS = 5.0


@dataclass
class Health:
    worker: Worker | None = None
    waiting_for: str = "the model"

    def why_not_alive(self) -> str | None:
        if self.worker is None:
            return None
        settings = self.worker.settings
        stuck = self.worker.loops.stuck(
            STUCK_SECONDS + settings.llm_timeout * bool(settings.llm_url)
        )
        return f"stuck: {', '.join(stuck)}" if stuck else None

    async def why_not_ready(self) -> str | None:
        if self.worker is None:
            return f"waiting for {self.waiting_for}"
        with anyio.move_on_after(_PING_SECONDS), suppress(Unavailable):
            await self.worker.store.redis.call("PING")
            return None
        return "waiting for Redis"

    async def scrape(self) -> bytes:
        """This worker's own counts, and the whole system's gauges while Redis answers."""
        status = None
        if worker := self.worker:
            with anyio.move_on_after(_SCRAPE_SECONDS), suppress(Unavailable):
                status = await read_status(worker.store.redis, worker.settings)
        return generate_latest(metrics.REGISTRY) + generate_latest(_Gauges(status))


@dataclass
class _Gauges:
    status: Status | None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge, status = GaugeMetricFamily, self.status
        yield gauge("memd_redis_up", "Whether this worker reaches Redis.", status is not None)
        if status:
            yield gauge("memd_workers", "Workers that are alive.", status.workers)
            yield gauge("memd_backlog", "Events and jobs that wait.", status.backlog)
            yield gauge("memd_dead_letters", "Events that could not be processed.", status.dead)
            oldest = status.oldest_waiting_seconds or 0
            yield gauge("memd_oldest_waiting_seconds", "The age of the oldest that waits.", oldest)
