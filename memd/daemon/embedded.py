"""A worker inside another program."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from memd.config import Settings
from memd.daemon.logs import log_as_library
from memd.daemon.worker import Worker, open_worker
from memd.inference.models import Models


@asynccontextmanager
async def running(settings: Settings, models: Models | None = None) -> AsyncIterator[Worker]:
    """Run a worker for the length of the block."""
    log_as_library()
    failure = None
    async with open_worker(settings, models) as worker, anyio.create_task_group() as tasks:
        await tasks.start(worker.run)
        try:
            yield worker
        except Exception as error:  # noqa: BLE001
            # Raised below, so that the caller's own exception is not wrapped in a group.
            failure = error
        finally:
            worker.loops.stop()
    if failure:
        raise failure
