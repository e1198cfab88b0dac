"""The routes that send events."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Annotated, Any

import anyio
from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.responses import Response

from memd import wire
from memd.client.agent.frameworks import read_messages
from memd.client.agent.recording import record
from memd.errors import MemdError, TooLarge
from memd.gateways.http.api import Call, Options, Routes, as_object
from memd.gateways.http.responses import as_json, as_reply
from memd.gateways.http.tokens import Grant
from memd.wire.http import MAX_BATCH, MAX_WAIT_MS, Queued
from memd.wire.messages import MAX_MESSAGES, Name, Zone

routes = Routes()


class EventOptions(Options):
    wait: Annotated[bool, Meta(description="False answers 202 once Redis has the event.")] = True
    wait_ms: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_WAIT_MS)] | None,
        Meta(description="Answer 202 if no worker has replied by then, or none is running."),
    ] = None


class Conversation(Struct, kw_only=True, forbid_unknown_fields=True):
    """A conversation's new messages, or all of them, as a model's API or a framework has them."""

    space: Name
    messages: list[Any]
    session: Name | None = None
    id: Name | None = None
    agent: Name | None = None
    speaker: Annotated[Name | None, Meta(description="The user, where a message names none.")] = (
        None
    )
    at: Annotated[str | float | None, Meta(description="When the new messages were said.")] = None
    zone: Zone | None = None
    meta: Annotated[dict[str, Any] | None, Meta(description="Goes on each new turn.")] = None
    tool_results: Annotated[bool, Meta(description="Also keep what tools returned.")] = False


@routes.add(
    "POST",
    "/v1/events",
    EventOptions,
    id="sendEvent",
    body="EventOrBatch",
    replies={200: "ReplyOrBatch", 202: "QueuedOrBatch"},
)
async def send_events(call: Call, options: EventOptions) -> Response:
    """Send an event, or an array of them. If one is refused, none is sent."""
    memory, body = call.gateway.memory, await call.body()
    is_batch = isinstance(body, list)
    events = await _batch(call, body) if is_batch else [_event(call.grant, body, "the body")]
    sizes = [len(event.messages) if isinstance(event, wire.Record) else 1 for event in events]
    with _Bill(call, sizes) as bill:
        if not options.wait:
            # A worker would write to whichever reply stream the sender named.
            entries = await memory.send([replace(event, reply_to=None) for event in events])
            for event, entry in zip(events, entries, strict=True):
                bill.replies.append(Queued(event.id or entry, entry))
                bill.on_queued(entry)
        elif is_batch or options.wait_ms is not None:
            timeout = None if options.wait_ms is None else options.wait_ms / 1000
            bill.replies = await memory.deliver(events, timeout, bill.on_queued)
        else:
            bill.replies = [await memory.call(events[0], bill.on_queued)]
    replies = bill.replies
    if not is_batch:
        return _outcome(replies[0])
    return as_json(replies, 202 if any(isinstance(each, Queued) for each in replies) else 200)


@routes.add(
    "POST", "/v1/record", id="record", body="Conversation", replies={200: "Recorded", 202: "Queued"}
)
async def record_conversation(call: Call) -> Response:
    """Store those of a conversation's messages that are new."""
    chat = await call.body_as(Conversation)
    call.grant.check_write(chat.space)
    if len(chat.messages) > MAX_MESSAGES:
        raise TooLarge(f"`messages` must be at most {MAX_MESSAGES} items")
    said = read_messages(chat.messages, tool_results=chat.tool_results)
    fields = {
        name: getattr(chat, name) for name in ("space", "session", "id", "agent", "at", "zone")
    }
    memory = call.gateway.memory
    with _Bill(call, [len(said)]) as bill:
        bill.replies = [await record(memory, said, fields, chat.speaker, chat.meta, bill.on_queued)]
    return _outcome(bill.replies[0])


@dataclass
class _Bill(AbstractContextManager["_Bill"]):
    """Charges a token for the turns that its records store, past the one that each event costs.

    A record that was queued and has no reply may store every one of its messages.
    """

    call: Call
    sizes: list[int]
    """How many messages each event has."""
    replies: list[wire.Reply | Queued] = field(default_factory=list)
    is_queued: bool = False

    def on_queued(self, entry: str) -> None:
        self.is_queued = True
        self.call.on_queued(entry)

    def __exit__(self, *_: object) -> None:
        turns = self.sizes if self.is_queued else []
        if self.replies:
            turns = list(map(_turns_stored, self.replies, self.sizes))
        self.call.gateway.limits.charge(self.call.grant, sum(max(each - 1, 0) for each in turns))


def _turns_stored(reply: wire.Reply | Queued, size: int) -> int:
    if isinstance(reply, wire.Recorded):
        return len(reply.turns)
    return size if isinstance(reply, Queued) else 0


async def _batch(call: Call, bodies: list[Any]) -> list[wire.Event]:
    if len(bodies) > MAX_BATCH:
        raise TooLarge(f"a batch must be at most {MAX_BATCH:,} events, got {len(bodies):,}")
    call.gateway.limits.charge(call.grant, max(len(bodies) - 1, 0))
    events = []
    for index, body in enumerate(bodies):
        try:
            events.append(_event(call.grant, body, "it"))
        except MemdError as error:
            raise type(error)(f"no event was sent; the one at index {index}: {error}") from None
        await anyio.lowlevel.checkpoint()  # A worker shares this event loop.
    return events


def _event(grant: Grant, body: object, what: str) -> wire.Event:
    event = wire.parse_agent_event(as_object(body, what))
    grant.check_write(event.space)
    return event


def _outcome(reply: wire.Reply | Queued) -> Response:
    return as_json(reply, 202) if isinstance(reply, Queued) else as_reply(reply)
