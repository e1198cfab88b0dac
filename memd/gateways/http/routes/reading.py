"""The routes that read."""

from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response
from starlette.types import ASGIApp

from memd import wire
from memd.admin.export import export
from memd.admin.spaces import records_behind
from memd.errors import Unavailable
from memd.gateways.http.api import (
    Call,
    PageOptions,
    Routes,
    SpaceOptions,
    Stream,
    as_object,
    parse_json,
)
from memd.gateways.http.export import JSON_LINES, ExportStream
from memd.gateways.http.responses import as_json, as_reply
from memd.gateways.http.watch import EventStream
from memd.store.records.state import decode_state
from memd.wire.http import Spaces
from memd.wire.messages import EntryId, Zone

routes = Routes()

_NOTES = Stream(
    "text/event-stream", "Server-sent events: `note` with a `Note`, and at most one last `error`."
)
_EVENTS = Stream(JSON_LINES, "One event a line. If it fails half-way, the last line is an `Error`.")


class WatchOptions(SpaceOptions):
    query: Annotated[str | None, Meta(description="Without one, every new note is sent.")] = None
    min_score: Annotated[float, Meta(ge=0, le=1)] = 0.3
    filter: Annotated[str | None, Meta(description="A `Filter`, as JSON.")] = None
    cursor: Annotated[
        str | None, Meta(description="An event's id to resume after. `Last-Event-ID` overrides it.")
    ] = None
    zone: Zone = "+00:00"


class ExportOptions(SpaceOptions):
    after: Annotated[
        EntryId | None, Meta(description="Begin once the space's events up to this entry are done.")
    ] = None


class SpaceStatus(Struct):
    """`backlog` is the work that waits in this space, and `worker` whether anyone will do it.

    `version` is different after any change to the space.
    """

    turns: int
    notes: int
    backlog: int
    dead: int
    worker: bool
    version: str


@routes.add("POST", "/v1/requests", id="sendRequest", body="Request", replies={200: "Reply"})
async def send_request(call: Call) -> Response:
    """Recall, or send any other request."""
    read = wire.parse_request(as_object(await call.body(), "the body"))
    call.grant.check_read(read.space, *getattr(read, "also", ()))
    return as_reply(await call.gateway.memory.call(read, call.on_queued))


@routes.add("GET", "/v1/watch", WatchOptions, id="watch", replies={200: _NOTES})
async def watch(call: Call, options: WatchOptions) -> ASGIApp:
    """Follow new notes."""
    call.grant.check_read(options.space)
    wanted = options.filter
    notes = call.gateway.memory.watch(
        options.query,
        space=options.space,
        filter=None if wanted is None else as_object(parse_json(wanted, "`filter`"), "`filter`"),
        min_score=options.min_score,
        cursor=call.request.headers.get("last-event-id") or options.cursor,
        zone=options.zone,
    )
    return EventStream(notes, call)


@routes.add("GET", "/v1/export", ExportOptions, id="exportSpace", replies={200: _EVENTS})
async def export_space(call: Call, options: ExportOptions) -> ASGIApp:
    """Stream a space as the events that would make it again."""
    call.grant.check_read(options.space)
    if options.after:
        memory = call.gateway.memory
        page = await memory.list(space=options.space, k=1, after=options.after, wait_ms=60_000)
        if page.pending:
            raise Unavailable("the events up to `after` are not all done yet; export again later")
    store = records_behind(call.gateway.memory)
    return ExportStream(export(store, options.space), call.reauthorize)


@routes.add("GET", "/v1/spaces", PageOptions, id="listSpaces", replies={200: "Spaces"})
async def list_spaces(call: Call, options: PageOptions) -> Response:
    """List the token's spaces."""
    grant, names, more = call.grant, call.grant.readable, None
    if names is None:
        names, more = await call.gateway.transport.page_of_spaces(str(options.cursor))
    read_only = [name for name in names if not grant.may_write(name)]
    return as_json(Spaces(names, write=grant.writable != [], read_only=read_only, next=more))


@routes.add("GET", "/v1/status", SpaceOptions, id="getStatus", replies={200: "SpaceStatus"})
async def status(call: Call, options: SpaceOptions) -> Response:
    """Count what a space holds."""
    call.grant.check_read(options.space)
    transport = call.gateway.transport
    keys = transport.keys.space(options.space)
    (raw, version), inbox, queue = await transport.redis.batch(
        [("HMGET", keys.state, "state", "version"), ("LLEN", keys.inbox), ("LLEN", keys.queue)]
    )
    size = decode_state(options.space, raw).size
    worker = await transport.has_worker("ingest")
    counts = size.turns, size.notes, inbox + queue, size.dead
    return as_json(SpaceStatus(*counts, worker, (version or b"").decode()))
