"""Sending messages to the streams and waiting for their replies."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio

from memd import wire
from memd.connection import Connection, Full, Script
from memd.errors import Unavailable
from memd.keys import Keys

_ADD_WHEN_FULL = Script(Path(__file__).with_name("add_when_full.lua"))
_COLLECT = Script(Path(__file__).with_name("collect.lua"))
# Two silent waits with no heartbeat mean no worker; one could be a Redis that just restarted.
_WAIT_MS = 1250


class NoWorker(Unavailable):
    """Redis is up, but no worker would answer."""


class Transport:
    def __init__(self, redis: Connection, keys: Keys) -> None:
        self.redis = redis
        self.keys = keys

    async def add(self, messages: Sequence[wire.Message]) -> list[str]:
        """Append messages in order, and return their entry ids."""
        try:
            entries = await self.redis.batch([self._xadd(message) for message in messages])
        except Full:
            # Reading and forgetting are how one gets out of a full Redis.
            if len(messages) > 1 or not isinstance(messages[0], wire.Read | wire.Forget):
                raise
            _, stream, _, *fields = self._xadd(messages[0])
            entries = [await self.redis.call(*_ADD_WHEN_FULL([stream], fields))]
        return [entry.decode() for entry in entries]

    def mailbox(self) -> "Mailbox":
        return Mailbox(self)

    async def has_worker(self, role: str) -> bool:
        """Whether a live worker takes that role's work: `ingest` or `recall`."""
        seconds, _ = await self.redis.call("TIME")
        live = await self.redis.call(
            "ZRANGE", self.keys.workers, int(seconds) * 1000, "+inf", "BYSCORE"
        )
        return any(worker.startswith((b"all:", role.encode())) for worker in live)

    def _xadd(self, message: wire.Message) -> tuple[Any, ...]:
        stream = self.keys.requests if isinstance(message, wire.Read) else self.keys.events
        return "XADD", stream, "*", *wire.to_entry(message)


class Mailbox:
    """A private reply stream. Its name cannot be guessed, and what is received is deleted."""

    def __init__(self, transport: Transport) -> None:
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
        queued = "; what was sent is queued for one" if role == "ingest" else ""
        if not await self._transport.has_worker(role):
            raise NoWorker(f"no worker is running{queued}. Start one with `memd serve`")
        raise Unavailable(f"no worker answered in time{queued}. See `memd status`")
