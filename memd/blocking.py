"""The client without `async`: the same methods, run on one background event loop."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

from memd import connecting, wire
from memd.client import memory
from memd.client.agent import binding
from memd.client.background import Background, Opening
from memd.client.transport.base import NoteStream

A = TypeVar("A")
P = ParamSpec("P")
R = TypeVar("R")


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[R]],
) -> Callable[Concatenate["Memory | Binding", P], R]:
    def call(self: "Memory | Binding", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.background.call(lambda: method(self.client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _wrapping(
    method: Callable[Concatenate[memory.Memory, P], A], wrap: Callable[[Background, A], R]
) -> Callable[Concatenate["Memory", P], R]:
    def call(self: "Memory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return wrap(self.background, method(self.client, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


class Watch:
    """An iterator of new notes. A later watch can resume from its `cursor`."""

    def __init__(self, background: Background, notes: NoteStream) -> None:
        self._background = background
        self._notes = notes

    @property
    def cursor(self) -> str | None:
        return self._notes.cursor

    def __iter__(self) -> "Watch":
        return self

    def __next__(self) -> wire.Note:
        return self._background.call(self._notes.__anext__)


def _iterated(background: Background, items: AsyncGenerator[A, None]) -> Iterator[A]:
    while (item := background.call(lambda: anext(items, None))) is not None:
        yield item


class Binding:
    """One conversation's view of memory."""

    def __init__(self, background: Background, client: binding.Binding) -> None:
        self.background = background
        self.client = client

    context = _blocking(binding.Binding.context)
    record = _blocking(binding.Binding.record)

    def tools(self) -> list[Callable[..., str]]:
        """`remember`, `recall`, `list` and `forget`, as plain typed functions."""
        return [self._tool(tool) for tool in self.client.tools()]

    def _tool(self, tool: Callable[P, Awaitable[str]]) -> Callable[P, str]:
        @functools.wraps(tool)
        def call(*args: P.args, **kwargs: P.kwargs) -> str:
            return self.background.call(lambda: tool(*args, **kwargs))

        # A framework that followed `__wrapped__` would take it for a coroutine function.
        vars(call).clear()
        vars(call)["__signature__"] = inspect.signature(tool)
        return call


class Memory:
    """`memd.Memory` for code without an event loop. Safe to share between threads, and to fork."""

    def __init__(self, background: Background, client: memory.Memory) -> None:
        self.background = background
        self.client = client

    publish = _blocking(memory.Memory.publish)
    forget = _blocking(memory.Memory.forget)
    mark = _blocking(memory.Memory.mark)
    end = _blocking(memory.Memory.end)
    feedback = _blocking(memory.Memory.feedback)
    recall = _blocking(memory.Memory.recall)
    profile = _blocking(memory.Memory.profile)
    list = _blocking(memory.Memory.list)
    list_all = _wrapping(memory.Memory.list_all, _iterated)
    window = _blocking(memory.Memory.window)
    note = _blocking(memory.Memory.note)
    tree = _blocking(memory.Memory.tree)
    get = _blocking(memory.Memory.get)
    spaces = _blocking(memory.Memory.spaces)
    export = _wrapping(memory.Memory.export, _iterated)
    deliver = _blocking(memory.Memory.deliver)
    send = _blocking(memory.Memory.send)
    flush = _blocking(memory.Memory.flush)
    call = _blocking(memory.Memory.call)
    watch = _wrapping(memory.Memory.watch, Watch)
    bind = _wrapping(memory.Memory.bind, Binding)


def _opener(
    opener: Callable[P, Opening],
) -> Callable[P, AbstractContextManager[Memory]]:
    @contextmanager
    @functools.wraps(opener)
    def open_blocking(*args: P.args, **kwargs: P.kwargs) -> Iterator[Memory]:
        with Background(opener(*args, **kwargs)) as background:
            yield Memory(background, background.client)

    return open_blocking


connect = _opener(connecting.connect)
embedded = _opener(connecting.embedded)
