"""The event loop behind a blocking client: a thread, and a connection, in each process.

A forked child (gunicorn, Celery) has none of its parent's threads, and shares the parent's sockets.
So it starts a loop and a connection of its own on first use, and leaves the parent's untouched.
"""

import os
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Generic, TypeVar

import anyio
from anyio.from_thread import BlockingPortal

from memd.client.memory import Memory

R = TypeVar("R")
Opening = AbstractAsyncContextManager[Memory]


class Background(AbstractContextManager["Background"]):
    def __init__(self, opening: Opening) -> None:
        loop = _Loop(opening)
        self.client = loop.client
        self._loops: dict[int, _Loop[Any]] = {os.getpid(): loop}
        # One for each process, since a lock that was held during a fork stays held in the child.
        self._starting: dict[int, threading.Lock] = {}
        self._is_closed = False

    def __exit__(self, *failure: Any) -> None:
        self._is_closed = True
        # A block that was never left ends as Python exits, when the loop's thread has stopped.
        if (loop := self._loops.get(os.getpid())) and not sys.is_finalizing():
            loop.close(*failure)

    def call(self, function: Callable[[], Awaitable[R]]) -> R:
        pid = os.getpid()
        with self._starting.setdefault(pid, threading.Lock()):
            if self._is_closed:
                raise RuntimeError("this client is closed: its `with` block has ended")
            if pid not in self._loops:
                self._loops[pid] = _Loop(self.client.transport.reconnected())
        return self._loops[pid].portal.call(function)


class _Loop(Generic[R]):
    """A thread on which a client is open.

    anyio's `start_blocking_portal` is a generator. A child that exits would finalise its copy,
    and wait for ever for a thread that it does not have.
    """

    def __init__(self, opening: AbstractAsyncContextManager[R]) -> None:
        started: Future[BlockingPortal] = Future()
        self._thread = threading.Thread(target=anyio.run, args=(_serve, started), daemon=True)
        self._thread.start()
        self.portal = started.result()
        self._opened = self.portal.wrap_async_context_manager(opening)
        try:
            self.client = self._opened.__enter__()
        except BaseException:
            self._stop()
            raise

    def close(self, *failure: Any) -> None:
        try:
            self._opened.__exit__(*failure)
        finally:
            self._stop()

    def _stop(self) -> None:
        self.portal.call(self.portal.stop, True)
        self._thread.join()


async def _serve(started: Future[BlockingPortal]) -> None:
    async with BlockingPortal() as portal:
        started.set_result(portal)
        await portal.sleep_until_stopped()
