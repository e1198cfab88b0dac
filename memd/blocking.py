"""The client without `async`: the same methods, run on one background event loop."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from memd import wire
from memd.client import memory, opening, watch

P = ParamSpec("P")
R = TypeVar("R")


def _blocking(
    method: Callable[Concatenate[memory.Memory, P], Awaitable[R]],
) -> Callable[Concatenate["Memory", P], R]:
    def call(self: "Memory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.portal.call(lambda: method(self.client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _watching(
    method: Callable[Concatenate[memory.Memory, P], watch.Watch],
) -> Callable[Concatenate["Memory", P], "Watch"]:
    def call(self: "Memory", /, *args: P.args, **kwargs: P.kwargs) -> "Watch":
        return Watch(self.portal, method(self.client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


class Watch:
    """An iterator of new notes. A later watch can resume from its `cursor`."""

    def __init__(self, portal: BlockingPortal, notes: watch.Watch) -> None:
        self._portal = portal
        self._notes = notes

    @property
    def cursor(self) -> str | None:
        return self._notes.cursor

    def __iter__(self) -> "Watch":
        return self

    def __next__(self) -> wire.Note:
        return self._portal.call(self._notes.__anext__)


class Memory:
    """`memd.Memory` for code without an event loop. Safe to share between threads."""

    def __init__(self, portal: BlockingPortal, client: memory.Memory) -> None:
        self.portal = portal
        self.client = client

    publish = _blocking(memory.Memory.publish)
    forget = _blocking(memory.Memory.forget)
    end = _blocking(memory.Memory.end)
    feedback = _blocking(memory.Memory.feedback)
    recall = _blocking(memory.Memory.recall)
    list = _blocking(memory.Memory.list)
    window = _blocking(memory.Memory.window)
    note = _blocking(memory.Memory.note)
    tree = _blocking(memory.Memory.tree)
    send = _blocking(memory.Memory.send)
    call = _blocking(memory.Memory.call)
    watch = _watching(memory.Memory.watch)


def _opener(
    opener: Callable[P, AbstractAsyncContextManager[memory.Memory]],
) -> Callable[P, AbstractContextManager[Memory]]:
    @contextmanager
    @functools.wraps(opener)
    def open_blocking(*args: P.args, **kwargs: P.kwargs) -> Iterator[Memory]:
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(opener(*args, **kwargs)) as client,
        ):
            yield Memory(portal, client)

    return open_blocking


connect = _opener(opening.connect)
embedded = _opener(opening.embedded)
