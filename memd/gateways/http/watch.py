"""A watch as server-sent events, which ends when its token does."""

import logging
from dataclasses import dataclass
from typing import cast

import anyio
import msgspec
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.types import Receive, Scope, Send

from memd import wire
from memd.client.transport.base import NoteStream
from memd.errors import MemdError
from memd.gateways.http.api import Call

_HEADERS = {"content-type": "text/event-stream"}

logging.getLogger("sse_starlette").setLevel(logging.INFO)  # Its debug lines quote every note.


@dataclass
class EventStream:
    watch: NoteStream
    call: Call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.call.gateway.limits.watching(self.call.grant):
            await self._respond(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def forward_notes() -> None:
            async for note in self.watch:
                await self.call.reauthorize()
                await sink.send(_event("note", note, self.watch.cursor))

        async def fill() -> None:
            try:
                async with anyio.create_task_group() as jobs:
                    jobs.start_soon(forward_notes)
                    jobs.start_soon(self.call.until_revoked)
                    await self.call.gateway.stopping.wait()
                    jobs.cancel_scope.cancel()
            except* MemdError as failed:
                error = cast(MemdError, failed.exceptions[0])
                await sink.send(_event("error", wire.Error.of(error, "")))
            sink.close()

        # A client that is cut off before its first note must have somewhere to resume from.
        start = ServerSentEvent(id=await self.watch.position(), sep="\n")
        sink, events = anyio.create_memory_object_stream[ServerSentEvent](1)
        with sink, events:
            sink.send_nowait(start)
            respond = EventSourceResponse(
                events, headers=_HEADERS, sep="\n", data_sender_callable=fill
            )
            await respond(scope, receive, send)


def _event(name: str, body: msgspec.Struct, id: str | None = None) -> ServerSentEvent:
    return ServerSentEvent(msgspec.json.encode(body).decode(), event=name, id=id, sep="\n")
