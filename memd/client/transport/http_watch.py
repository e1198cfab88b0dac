"""A watch that reads the gateway's server-sent events, and reconnects where it left off."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractContextManager, aclosing
from typing import Any, Protocol

import httpx2
import msgspec

from memd import wire
from memd.client.transport.base import NoteStream
from memd.client.transport.redis_watch import parse_cursor
from memd.errors import Unavailable
from memd.wire.http import MAX_BODY_BYTES
from memd.wire.zones import local_zone

Events = AsyncGenerator[httpx2.ServerSentEvent, None]


class _Gateway(Protocol):
    session: httpx2.AsyncClient

    async def stream(self, path: str, options: Mapping[str, Any]) -> httpx2.Response: ...

    def reaching(self) -> AbstractContextManager[None]: ...


class HttpWatch(NoteStream):
    def __init__(self, gateway: _Gateway, request: wire.Recall, cursor: str | None) -> None:
        super().__init__(request, cursor)
        self._gateway = gateway
        self._open: tuple[httpx2.AsyncClient, Events] | None = None

    async def position(self) -> str:
        if self.cursor is None:
            async with aclosing(_events(self._gateway, self._request, None)) as events:
                now_ms, _ = wire.entry_order(parse_cursor((await anext(events)).id)[0])
                self.cursor = self._position_at_creation(now_ms)
        return self.cursor

    async def _next_note(self) -> wire.Note:
        """The stream is kept only after a note, so an error or a cancellation means a new one."""
        (session, events), self._open = self._open or self._connect(), None
        if session is not self._gateway.session:  # It is the parent's, and this is a forked child.
            session, events = self._connect()
        while (event := await anext(events)).event != "note":
            self.cursor = event.id
        self.cursor, self._open = event.id, (session, events)
        return msgspec.json.decode(event.data, type=wire.Note)

    def _connect(self) -> tuple[httpx2.AsyncClient, Events]:
        return self._gateway.session, _events(self._gateway, self._request, self.cursor)


async def _events(gateway: _Gateway, request: wire.Recall, cursor: str | None) -> Events:
    """Ends only by raising. It does not refer to its watch, so dropping the watch closes it."""
    options = {
        "space": request.space,
        "query": request.query,
        "min_score": request.min_score,
        "filter": request.filter and msgspec.json.encode(request.filter).decode(),
        "zone": request.zone or local_zone(),
        "cursor": cursor,
    }
    given = {name: value for name, value in options.items() if value is not None}
    with gateway.reaching():
        async with aclosing(await gateway.stream("v1/watch", given)) as response:
            async for event in httpx2.EventSource(response, MAX_BODY_BYTES):
                if event.event == "error":
                    raise msgspec.json.decode(event.data, type=wire.Error).exception()
                yield event
    raise Unavailable("the daemon ended the watch")
