"""The client: one method for each message type."""

import builtins
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from memd import wire
from memd.client.transport.base import NoteStream, OnQueued, Transport
from memd.credentials.masking import count_masks, mask_message, mask_messages, without_blocking
from memd.errors import Invalid, Unavailable
from memd.wire.http import Queued
from memd.wire.messages import MAX_K
from memd.wire.zones import with_local_zone

When = datetime | str | float
AnyFilter = wire.Filter | Mapping[str, Any]
R = TypeVar("R")
M = TypeVar("M", bound=wire.Message)

_TRACKED_SPACES = 10_000
_LONGEST_WAIT_MS = 60_000


class Published(Struct):
    """A turn that Redis has. `notes` is known only when the caller waited for them."""

    id: str
    entry: str
    notes: list[str] | None = None
    missing: list[str] | None = None
    """The ids in `replaces` that name nothing."""
    masked: int = 0
    """How many masks stand in it for credentials."""


class Client:
    """Sends messages and waits for their replies. A read waits for its earlier events."""

    def __init__(self, transport: Transport, timeout: float) -> None:
        self.transport = transport
        self.timeout = timeout
        self._unconfirmed: dict[str, str] = {}

    async def publish(
        self,
        text: str,
        *,
        space: str,
        session: str | None = None,
        speaker: str | None = None,
        role: wire.Role | None = None,
        agent: str | None = None,
        at: When | None = None,
        zone: str | None = None,
        id: str | None = None,
        tags: Sequence[str] | None = None,
        meta: Mapping[str, Any] | None = None,
        key: str | None = None,
        pin: bool | None = None,
        notes: bool | None = None,
        ttl: float | None = None,
        kind: wire.Kind | None = None,
        source: str | None = None,
        replaces: Sequence[str] | None = None,
        pasted: bool | None = None,
        wait: bool = False,
    ) -> Published:
        """Add a turn. Returns once Redis has it or, with `wait`, once it is recallable."""
        turn = wire.build(wire.Turn, with_local_zone(_fields(locals(), "wait")))
        if not wait:
            [turn] = await self._masked([turn])
            [entry] = await self._add([turn])
            return Published(turn.id or entry, entry, masked=count_masks(turn))
        entries: builtins.list[str] = []
        stored = cast(wire.Stored, wire.unless_error(await self.call(turn, entries.append)))
        return Published(stored.id, entries[0], stored.notes, stored.missing, stored.masked)

    async def forget(
        self,
        *,
        space: str,
        turn: str | None = None,
        note: str | None = None,
        notes: Sequence[str] | None = None,
        key: str | None = None,
        session: str | None = None,
        all: bool = False,
        id: str | None = None,
    ) -> wire.Forgotten:
        """Erase a turn, notes, a key, a session or the whole space. Returns when it is gone."""
        return await self._ask(wire.Forgotten, wire.build(wire.Forget, _fields(locals())))

    async def mark(
        self,
        note: str,
        *,
        space: str,
        pin: bool | None = None,
        outdated: bool | None = None,
        kind: wire.Kind | None = None,
        at: When | None = None,
        id: str | None = None,
    ) -> wire.Done:
        """Pin or unpin a note, retire it or make it current, or set its kind."""
        return await self._ask(wire.Done, wire.build(wire.Mark, _fields(locals())))

    async def end(self, session: str, *, space: str, id: str | None = None) -> wire.Done:
        """Clear a session's window. Its notes stay."""
        return await self._ask(wire.Done, wire.build(wire.End, _fields(locals())))

    async def feedback(
        self, note: str, *, space: str, useful: bool, at: When | None = None, id: str | None = None
    ) -> wire.Done:
        """Move a note up or down among near-equals."""
        return await self._ask(wire.Done, wire.build(wire.Feedback, _fields(locals())))

    async def recall(
        self,
        query: str | None = None,
        *,
        space: str,
        session: str | None = None,
        k: int | None = None,
        budget: int | None = None,
        min_score: float | None = None,
        also: Sequence[str] | None = None,
        filter: AnyFilter | None = None,
        at: When | None = None,
        as_of: When | None = None,
        zone: str | None = None,
        strategy: wire.Strategy | None = None,
        explain: bool | None = None,
        rerank: bool | None = None,
        profile: int | None = None,
        speaker: str | None = None,
        after: str | None = None,
        wait_ms: int | None = None,
    ) -> wire.Recalled:
        """The best notes for a query, and a context for a prompt."""
        request = wire.build(wire.Recall, with_local_zone(_fields(locals())))
        return await self._ask(wire.Recalled, request)

    async def profile(
        self,
        *,
        space: str,
        speaker: str | None = None,
        budget: int | None = None,
        filter: AnyFilter | None = None,
        as_of: When | None = None,
        query: str | None = None,
        after: str | None = None,
        wait_ms: int | None = None,
    ) -> wire.ProfileReply:
        """The pins, then what always applies and what is true now."""
        return await self._ask(wire.ProfileReply, wire.build(wire.GetProfile, _fields(locals())))

    async def list(
        self,
        *,
        space: str,
        of: Literal["notes", "turns", "sessions"] | None = None,
        filter: AnyFilter | None = None,
        k: int | None = None,
        cursor: str | None = None,
        after: str | None = None,
        wait_ms: int | None = None,
    ) -> wire.ListReply:
        """A page of notes, turns or sessions, newest first. Pass its `next` as `cursor`."""
        return await self._ask(wire.ListReply, wire.build(wire.GetList, _fields(locals())))

    async def list_all(
        self,
        *,
        space: str,
        of: Literal["notes", "turns", "sessions"] | None = None,
        filter: AnyFilter | None = None,
    ) -> AsyncGenerator[Any, None]:
        """The items of every page of a `list`, newest first."""
        cursor = None
        while True:
            page = await self.list(space=space, of=of, filter=filter, k=MAX_K, cursor=cursor)
            for item in page.items:
                yield item
            if (cursor := page.next) is None:
                return

    async def window(
        self, session: str, *, space: str, after: str | None = None, wait_ms: int | None = None
    ) -> wire.WindowReply:
        """A session's latest turns, oldest first."""
        return await self._ask(wire.WindowReply, wire.build(wire.GetWindow, _fields(locals())))

    async def note(
        self, note: str, *, space: str, after: str | None = None, wait_ms: int | None = None
    ) -> wire.NoteReply:
        """One note with its links and history."""
        return await self._ask(wire.NoteReply, wire.build(wire.GetNote, _fields(locals())))

    async def tree(
        self,
        topic: str | None = None,
        *,
        space: str,
        depth: int | None = None,
        after: str | None = None,
        wait_ms: int | None = None,
    ) -> wire.TreeReply:
        """The topics under `topic`, or under the root."""
        return await self._ask(wire.TreeReply, wire.build(wire.GetTree, _fields(locals())))

    def watch(
        self,
        query: str | None = None,
        *,
        space: str,
        filter: AnyFilter | None = None,
        min_score: float = 0.3,
        cursor: str | None = None,
        zone: str | None = None,
    ) -> NoteStream:
        """Notes relevant to `query` as they are made: from now, or from an earlier `cursor`."""
        request = wire.build(wire.Recall, _fields(locals(), "cursor"))
        if cursor is not None and not re.fullmatch(
            r"[0-9]{1,19}(-[0-9]{1,19})?(\.[0-9]{1,19})?", cursor
        ):
            raise Invalid("`cursor` must be one that an earlier watch gave, or 0")
        request = mask_message(request) if self.transport.masks_secrets else request
        return self.transport.watch(request, cursor, self.call)

    async def get(self, key: str, *, space: str) -> wire.StoredTurn | None:
        """The current version of a key, or None if it has none."""
        cursor = None
        while True:
            page = await self.list(space=space, of="turns", filter={"key": key}, k=1, cursor=cursor)
            if page.items:
                return cast(wire.StoredTurn, page.items[0])
            if (cursor := page.next) is None:
                return None

    async def spaces(self) -> builtins.list[str]:
        """The names of the spaces in Redis, or over HTTP those that the token may read."""
        names, cursor = await self.transport.page_of_spaces("0")
        while cursor:
            more, cursor = await self.transport.page_of_spaces(cursor)
            names += more
        return sorted(set(names))

    async def export(self, *, space: str) -> AsyncGenerator[wire.Event, None]:
        """A space as the events that would make it again, with all that this client has sent."""
        wire.build(wire.Message, {"space": space})
        if space in self._unconfirmed and not await self._flush(space, _LONGEST_WAIT_MS):
            raise Unavailable("this client's events are not all stored yet; export again later")
        async for event in self.transport.export(space):
            yield event

    async def send(self, events: Sequence[wire.Event]) -> builtins.list[str]:
        """Append events in order without waiting for a worker, and return their entry ids."""
        return await self._add(await self._masked(events))

    async def deliver(
        self,
        events: Sequence[wire.Event],
        timeout: float | None = None,
        on_queued: OnQueued | None = None,
    ) -> builtins.list[wire.Reply | Queued]:
        """Send events in order. Each gets its reply, or `Queued` if none came within `timeout`."""
        events = await self._masked(events)
        patience = 6 * self.timeout if timeout is None else timeout
        return await self.transport.deliver(events, patience, self._tracker(events, on_queued))

    async def flush(self, wait_ms: int = _LONGEST_WAIT_MS) -> bool:
        """Wait until all that this client has sent is done. False if a space ran out of time."""
        for space in list(self._unconfirmed):
            if not await self._flush(space, wait_ms):
                return False
        return True

    async def call(
        self, message: wire.Event | wire.Request, on_queued: OnQueued | None = None
    ) -> wire.Reply:
        """Send any message and return its reply, which may be an `Error`."""
        [message] = await self._masked([message])
        if not isinstance(message, wire.Read):
            # A forget takes as long as what it erases, and fails only if the workers stop.
            limit = None if isinstance(message, wire.Forget) else 6 * self.timeout
            return await self.transport.exchange(
                message, limit, self._tracker([message], on_queued)
            )
        awaited = {} if message.after else self._awaited_by(message)
        if awaited:
            message = replace(message, after=max(awaited.values(), key=wire.entry_order))
        timeout = self.timeout + (message.wait_ms / 1000 if message.after else 0)
        reply = await self.transport.exchange(message, timeout, self._tracker([], on_queued))
        if isinstance(reply, wire.Answer) and not reply.pending:
            self._confirm(awaited)
        return reply

    async def _masked(self, messages: Sequence[M]) -> Sequence[M]:
        if not self.transport.masks_secrets:
            return messages
        return await without_blocking(mask_messages, messages)

    async def _add(self, events: Sequence[wire.Event]) -> builtins.list[str]:
        entries = await self.transport.add(events)
        for event, entry in zip(events, entries, strict=True):
            self._track(event.space, entry)
        return entries

    async def _ask(self, kind: type[R], message: wire.Event | wire.Request) -> R:
        return cast(R, wire.unless_error(await self.call(message)))

    async def _flush(self, space: str, wait_ms: int) -> bool:
        return not (await self.list(space=space, k=1, wait_ms=wait_ms)).pending

    def _tracker(self, events: Sequence[wire.Event], on_queued: OnQueued | None) -> OnQueued:
        def track(entry: str) -> None:
            for space in {event.space for event in events}:
                self._track(space, entry)
            if on_queued:
                on_queued(entry)

        return track

    def _track(self, space: str, entry: str) -> None:
        earlier = self._unconfirmed.pop(space, entry)
        self._unconfirmed[space] = max(earlier, entry, key=wire.entry_order)
        if len(self._unconfirmed) > _TRACKED_SPACES:
            del self._unconfirmed[next(iter(self._unconfirmed))]

    def _awaited_by(self, request: wire.Read) -> dict[str, str]:
        spaces = [request.space, *(request.also if isinstance(request, wire.Recall) else ())]
        return {space: self._unconfirmed[space] for space in spaces if space in self._unconfirmed}

    def _confirm(self, awaited: Mapping[str, str]) -> None:
        for space, entry in awaited.items():
            if self._unconfirmed.get(space) == entry:
                del self._unconfirmed[space]


def _fields(arguments: Mapping[str, Any], *not_sent: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in ("self", *not_sent)}
