"""`memd serve`: a worker's life as a process."""

import signal

import anyio

from memd.config import Settings
from memd.daemon.embedded import running
from memd.daemon.logs import log_as_service


async def serve(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT. Raises a `MemdError` if the worker cannot start."""
    log_as_service()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with running(settings):
            await anext(signals)
