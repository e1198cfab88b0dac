"""All that a client needs of a transport."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Self

import anyio

from memd import wire
from memd.errors import NeedsOperator, Unavailable
from memd.wire.http import Queued

OnQueued = Callable[[str], None]
"""Told the entry id of the last message sent, if Redis has it. The call may still fail."""
Ask = Callable[[wire.Request], Awaitable[wire.Reply]]


class NoteStream(ABC):
    """An async iterator of new notes, which rides out outages. A later one resumes at `cursor`."""

    def __init__(self, request: wire.Recall, cursor: str | None) -> None:
        self.cursor = cursor
        self._request = request
        self._created = time.monotonic()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> wire.Note:
        await self.position()
        while True:
            try:
                return await self._next_note()
            except NeedsOperator:
                raise
            except Unavailable:
                await anyio.sleep(1)

    @abstractmethod
    async def position(self) -> str:
        """`cursor`, even before the first note."""

    @abstractmethod
    async def _next_note(self) -> wire.Note: ...

    def _position_at_creation(self, now_ms: float) -> str:
        """Iteration may begin long after `watch()`, and the notes between must not be missed."""
        return f"{int(now_ms - (time.monotonic() - self._created) * 1000)}-0"


class Transport(ABC):
    masks_secrets = True
    """Whether the client masks credentials before it hands a message over."""

    @abstractmethod
    async def add(self, messages: Sequence[wire.Message]) -> list[str]:
        """Append messages in order, and return their entry ids."""

    @abstractmethod
    async def exchange(
        self, message: wire.Event | wire.Request, timeout: float | None, on_queued: OnQueued
    ) -> wire.Reply:
        """Send one message and return its reply. No reply in time is an error."""

    @abstractmethod
    async def deliver(
        self, events: Sequence[wire.Event], timeout: float, on_queued: OnQueued
    ) -> list[wire.Reply | Queued]:
        """Send events in order. One that no worker answers in time is `Queued`, and no error."""

    @abstractmethod
    def watch(self, request: wire.Recall, cursor: str | None, ask: Ask) -> NoteStream:
        """The new notes that match a request. `ask` is the client's own way to send one."""

    @abstractmethod
    async def page_of_spaces(self, cursor: str) -> tuple[list[str], str | None]:
        """Some of the spaces that may be read, and the cursor of the next page if there is one."""

    @abstractmethod
    def export(self, space: str) -> AsyncGenerator[wire.Event, None]:
        """The events that would make a space again."""

    @abstractmethod
    def reconnected(self) -> AbstractAsyncContextManager[object]:
        """Move to a new connection, as a forked child must. The old one is not touched."""
