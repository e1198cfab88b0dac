"""`memd serve`: a worker's life as a process."""

import gc
import math
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import TypeVar

import anyio
import structlog
from anyio.abc import TaskGroup
from msgspec.structs import replace

from memd.client.opening import open_memory
from memd.client.transport.spooled import send_spooled
from memd.config import Settings
from memd.connection import connect_redis
from memd.connection.address import address_of
from memd.connection.routing import Refused
from memd.daemon.health import Health
from memd.daemon.logs import log_as_service
from memd.daemon.notify import feed_watchdog, notify
from memd.daemon.worker import Worker, open_worker
from memd.errors import Invalid, MemdError, Unavailable, first_cause
from memd.inference.models import load_models
from memd.streams.loop import Loops

T = TypeVar("T")

_START_PATIENCE = 15.0
# Gateways close first, since their requests need a worker. This is their share of the deadline.
_DOORS_SHARE = 0.25

log = structlog.get_logger()


async def serve(settings: Settings) -> None:
    """Work until SIGTERM or SIGINT. Raises a `MemdError` if the worker cannot start."""
    log_as_service()
    service = _Service(settings)
    try:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(service.obey, signals, tasks.cancel_scope)
                tasks.start_soon(feed_watchdog, lambda: not service.health.why_not_alive())
                await service.run()
                tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        error = first_cause(group)
        raise error if isinstance(error, MemdError) else group from None
    log.info("stopped")


class _Service:
    def __init__(self, settings: Settings) -> None:
        """Check the settings, before anything slow is begun."""
        if settings.redis_url:
            address_of(settings)
        elif os.environ.get("KUBERNETES_SERVICE_HOST"):
            raise Invalid("set MEMD_REDIS_URL: without it, each pod would have a private memory")
        self.health = Health()
        self._settings = settings
        self._doors = Loops()
        self._gateway = self._listener = None
        if settings.mqtt_url:
            with _extra("mqtt", "--mqtt-url (MEMD_MQTT_URL)"):
                from memd.gateways.mqtt.gateway import Gateway
            self._gateway = Gateway(settings, self._doors)
        if settings.http:
            with _extra("http", "--http (MEMD_HTTP)"):
                from memd.daemon.listener import Listener
            self._listener = Listener(settings.http, self.health, self._doors.stopping)

    async def obey(self, signals: AsyncIterator[signal.Signals], life: anyio.CancelScope) -> None:
        """The first signal drains a running worker. A second hands its work back at once."""
        async for received in signals:
            log.info("stopping", signal=received.name)
            notify("STOPPING=1")
            if self._doors.stopping.is_set() or self.health.worker is None:
                life.cancel()
            self._doors.stop()

    async def run(self) -> None:
        drain_seconds = self._settings.shutdown_timeout * _DOORS_SHARE
        listener_closed = anyio.Event()

        async def listen() -> None:
            if self._listener:
                await self._listener.run(drain_seconds)
            listener_closed.set()

        async with anyio.create_task_group() as listening, AsyncExitStack() as stack:
            listening.start_soon(listen)
            worker = await self._open(stack)
            with suppress(MemdError):  # What hooks kept then waits for the next of them.
                await send_spooled(worker.store.redis, self._settings)
            async with anyio.create_task_group() as working:
                await working.start(worker.run)
                async with anyio.create_task_group() as gateways:
                    await self._open_gateways(worker, stack, gateways)
                    self._announce(worker)
                    await self._doors.stopping.wait()
                    gateways.cancel_scope.deadline = anyio.current_time() + drain_seconds
                    await listener_closed.wait()
                worker.loops.stop()

    async def _open(self, stack: AsyncExitStack) -> Worker:
        timeout = self._settings.shutdown_timeout * (1 - _DOORS_SHARE)
        settings = replace(self._settings, shutdown_timeout=timeout)
        models = await self._patiently("the model", lambda: load_models(settings))
        return await self._patiently(
            "Redis",
            lambda: stack.enter_async_context(open_worker(settings, models)),
            is_ours=settings.redis_url is None,
        )

    async def _open_gateways(
        self, worker: Worker, stack: AsyncExitStack, gateways: TaskGroup
    ) -> None:
        # Each has its own connections, so that waiting callers cannot use up the worker's.
        if self._listener:
            self._listener.open_door(await stack.enter_async_context(open_memory(self._settings)))
        if self._gateway:
            redis = await stack.enter_async_context(connect_redis(self._settings))
            gateways.start_soon(self._gateway.run, redis, worker.name)

    def _announce(self, worker: Worker) -> None:
        # What start-up loaded lives for ever, and a request's objects go by reference counting.
        gc.freeze()
        gc.set_threshold(20_000)
        # Between runs the model's threads need the interpreter, and would wait 5 ms for it.
        sys.setswitchinterval(0.0005)
        self.health.worker = worker
        notify("READY=1\nSTATUS=working")
        shown = {"redis": worker.store.redis.describe(), "role": worker.settings.role}
        log.info("ready", **shown, **({"http": self._settings.http} if self._listener else {}))

    async def _patiently(
        self, what: str, start: Callable[[], Awaitable[T]], *, is_ours: bool = False
    ) -> T:
        """Ride out an outage at start: briefly, or for as long as `/readyz` can tell of it."""
        self.health.waiting_for = what
        notify(f"STATUS=waiting for {what}")
        patience = 0 if is_ours else math.inf if self._listener else _START_PATIENCE
        deadline, reported = anyio.current_time() + patience, ""
        while True:
            try:
                return await start()
            except Unavailable as error:
                if isinstance(error, Refused) or anyio.current_time() >= deadline:
                    raise
                if reported != str(error):
                    reported = str(error)
                    log.warning(f"waiting for {what}", reason=reported)
            await anyio.sleep(1)


@contextmanager
def _extra(name: str, setting: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Invalid(f"{setting} needs {error.name}: pip install 'memd-daemon[{name}]'") from None
