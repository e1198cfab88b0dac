"""Sending messages to the streams and waiting for their replies."""

import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import replace

from memd import wire
from memd.client.changes import Changes
from memd.client.transport.base import Ask, OnQueued, Transport
from memd.client.transport.crowd import Crowd
from memd.client.transport.redis_watch import Watch
from memd.client.transport.spooled import ADD_WHEN_FULL, send_spooled
from memd.config import Settings
from memd.connection import Connection, Full, Script, connect_redis
from memd.errors import Forbidden, Unavailable
from memd.keys import Keys
from memd.wire.http import Queued

Exporter = Callable[[Connection, Keys, str], AsyncGenerator[wire.Event, None]]
"""An export reads the stored records, which the client knows nothing of, so it is handed one."""

_COLLECT = Script(Path(__file__).with_name("collect.lua"))
# Two silent waits with no heartbeat mean no worker; one could be a Redis that just restarted.
_WAIT_MS = 1250
_MOST_WAITING_ALONE = 32


class NoWorker(Unavailable):
    """Redis is up, but no worker would answer."""


class RedisTransport(Transport):
    def __init__(
        self, redis: Connection, settings: Settings, exporter: Exporter | None = None
    ) -> None:
        self.redis = redis
        self.keys = Keys(settings.prefix)
        self.changes = Changes(redis)
        self._crowd = self._new_crowd()
        self._waiting_alone = 0
        self._settings = settings
        self.masks_secrets = settings.mask_secrets
        self._exporter = exporter

    async def add(self, messages: Sequence[wire.Message]) -> list[str]:
        if any(isinstance(message, wire.Forget) for message in messages):
            # Otherwise what a hook kept before this forget would be stored after it.
            await send_spooled(self.redis, self._settings, even_when_full=True)
        try:
            entries = await self.redis.batch([self._xadd(message) for message in messages])
        except Full:
            # Reading and forgetting are how one gets out of a full Redis.
            if len(messages) > 1 or not isinstance(messages[0], wire.Read | wire.Forget):
                raise
            _, stream, _, *fields = self._xadd(messages[0])
            entries = [await self.redis.call(*ADD_WHEN_FULL([stream], fields))]
        return [entry.decode() for entry in entries]

    async def exchange(
        self, message: wire.Event | wire.Request, timeout: float | None, on_queued: OnQueued
    ) -> wire.Reply:
        if isinstance(message, wire.Read) and self._waiting_alone >= _MOST_WAITING_ALONE:
            return await self._ask_in_crowd(message, timeout, on_queued)
        mailbox = self.mailbox()
        self._waiting_alone += 1
        try:
            on_queued(*await self.add([replace(message, reply_to=mailbox.name)]))
            role = "recall" if isinstance(message, wire.Read) else "ingest"
            return (await mailbox.receive(role, timeout))[0]
        finally:
            self._waiting_alone -= 1

    async def deliver(
        self, events: Sequence[wire.Event], timeout: float, on_queued: OnQueued
    ) -> list[wire.Reply | Queued]:
        if not events:
            return []
        has_worker = await self.has_worker("ingest")
        mailboxes = self._mailboxes_for(events)
        entries = await self.add(
            [
                replace(event, reply_to=mailbox.name if has_worker else None)
                for event, mailbox in zip(events, mailboxes, strict=True)
            ]
        )
        on_queued(entries[-1])
        queued = [Queued(e.id or entry, entry) for e, entry in zip(events, entries, strict=True)]
        replies: dict[tuple[Mailbox, str], wire.Reply] = {}
        # Redis has the events, which is all that was promised.
        with suppress(Unavailable), anyio.move_on_after(timeout):
            for mailbox, each in zip(mailboxes, queued, strict=True):
                while has_worker and (mailbox, each.id) not in replies:
                    for reply in await mailbox.receive("ingest", None):
                        replies.setdefault((mailbox, reply.id), reply)
        return [replies.get((m, each.id), each) for m, each in zip(mailboxes, queued, strict=True)]

    def watch(self, request: wire.Recall, cursor: str | None, ask: Ask) -> Watch:
        return Watch(self, ask, request, cursor)

    async def page_of_spaces(self, cursor: str) -> tuple[list[str], str | None]:
        after, found = await self.redis.call("SSCAN", self.keys.spaces, cursor, "COUNT", 1000)
        return sorted(name.decode() for name in found), None if after == b"0" else after.decode()

    def export(self, space: str) -> AsyncGenerator[wire.Event, None]:
        if self._exporter is None:
            raise Forbidden("this client cannot export; open one with `memd.connect`")
        return self._exporter(self.redis, self.keys, space)

    @asynccontextmanager
    async def reconnected(self) -> AsyncIterator[None]:
        async with connect_redis(self._settings) as self.redis:
            self.changes, self._crowd = Changes(self.redis), self._new_crowd()
            yield

    def mailbox(self) -> "Mailbox":
        return Mailbox(self)

    async def has_worker(self, role: str) -> bool:
        """Whether a live worker takes that role's work: `ingest` or `recall`."""
        seconds, _ = await self.redis.call("TIME")
        live = await self.redis.call(
            "ZRANGE", self.keys.workers, int(seconds) * 1000, "+inf", "BYSCORE"
        )
        return any(worker.startswith((b"all:", role.encode())) for worker in live)

    def _new_crowd(self) -> Crowd:
        mailbox = self.mailbox()
        return Crowd(mailbox.name, partial(mailbox.receive, "recall", None))

    async def _ask_in_crowd(
        self, request: wire.Request, timeout: float | None, on_queued: OnQueued
    ) -> wire.Reply:
        with self._crowd.expecting() as (id, awaited):
            [entry] = await self.add([replace(request, id=id, reply_to=self._crowd.reply_to)])
            on_queued(entry)
            with anyio.move_on_after(timeout):
                if isinstance(reply := await awaited, Exception):
                    raise reply
                reply.id = request.id or entry
                return reply
        raise await _silence(self, "recall")

    def _mailboxes_for(self, events: Sequence[wire.Event]) -> list["Mailbox"]:
        """A reply names only an id, so events that share one are answered in different places."""
        by_copy: dict[int, Mailbox] = defaultdict(self.mailbox)
        copies: Counter[str | None] = Counter()
        mailboxes = []
        for event in events:
            mailboxes.append(by_copy[copies[event.id]])
            copies[event.id] += event.id is not None
        return mailboxes

    def _xadd(self, message: wire.Message) -> tuple[Any, ...]:
        stream = self.keys.requests if isinstance(message, wire.Read) else self.keys.events
        return "XADD", stream, "*", *wire.to_entry(message)


def over_redis(transport: Transport) -> RedisTransport:
    """For an operator's work, which no gateway offers."""
    if not isinstance(transport, RedisTransport):
        raise Forbidden("this needs a client of Redis, not of HTTP")
    return transport


class Mailbox:
    """A private reply stream. Its name cannot be guessed, and what is received is deleted."""

    def __init__(self, transport: RedisTransport) -> None:
        self.name = secrets.token_hex(12)
        self._transport = transport
        self._key = transport.keys.replies(self.name)

    async def receive(self, role: str, timeout: float | None) -> list[wire.Reply]:
        """Wait for at least one reply from a worker of that role."""
        redis, misses = self._transport.redis, 0
        with anyio.move_on_after(timeout):
            while misses < 2:
                # Sent together, the deletion shares the reply's own write to disk.
                wait = "XREAD", "COUNT", 1, "BLOCK", _WAIT_MS, "STREAMS", self._key, 0
                _, entries = await redis.batch([wait, _COLLECT([self._key])])
                if entries:
                    return [wire.parse_reply(fields[3]) for _, fields in entries]
                misses = 0 if await self._transport.has_worker(role) else misses + 1
        raise await _silence(self._transport, role)


async def _silence(transport: RedisTransport, role: str) -> Unavailable:
    """Why no reply came."""
    queued = "; what was sent is queued for one" if role == "ingest" else ""
    if not await transport.has_worker(role):
        return NoWorker(f"no worker is running{queued}. Start one with `memd serve`")
    return Unavailable(f"no worker answered in time{queued}. See `memd status`")
