"""Reading `memd:requests`. Workers share them through a consumer group.

A worker reads all that it can, even when it is overloaded: only so can it find another space's
request behind a flood, and refuse the flood at once.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, NamedTuple

import anyio
import msgspec
from anyio.abc import TaskGroup
from redis.exceptions import ResponseError

from memd import metrics, wire
from memd.connection import Connection
from memd.errors import MemdError
from memd.keys import Keys
from memd.streams import outgoing
from memd.streams.admission import Admission, Busy, Ticket
from memd.streams.loop import Loops
from memd.streams.scripts import script

Entry = tuple[bytes, list[bytes]]
Aside = Callable[[float], AbstractAsyncContextManager[None]]
"""Lets other requests run while one waits, for up to so many seconds."""
Answer = Callable[[list[bytes], Aside], Awaitable[wire.Answer]]
"""Takes an entry's fields. Raises `MemdError`."""

_GROUP = "memd"
_SWEEP = script("sweep")
_LIFETIME_MS = 10_000
_TAKEOVER_MS = 3_000
_SWEEP_SECONDS = 1.0
_RENEW_SECONDS = 0.5
_TICK_SECONDS = 0.025
_READ_AT_ONCE = 64
_MOST_UNSENT = 4096


class Sender(NamedTuple):
    """Where a request's reply goes, if anywhere, and under which id."""

    entry: bytes
    reply_to: str | None
    id: str


class RequestReader:
    def __init__(
        self, redis: Connection, keys: Keys, loops: Loops, worker: str, admission: Admission
    ) -> None:
        self._redis = redis
        self._keys = keys
        self._loops = loops
        self._worker = worker
        self._admission = admission
        self._held: set[bytes] = set()
        self._refused: list[Sender] = []
        self._has_work = anyio.Event()
        self._swept = self._renewed = 0.0

    async def serve(self, answer: Answer) -> None:
        """Answer requests until the worker stops and those that it holds are answered."""
        async with anyio.create_task_group() as background:
            background.start_soon(self._tend)
            async with anyio.create_task_group() as tasks:
                await self._loops.run("requests", partial(self._start_next, answer, tasks))
            await self._loops.attempt("requests", self._send_refusals)
            background.cancel_scope.cancel()

    async def _start_next(self, answer: Answer, tasks: TaskGroup) -> None:
        if len(self._refused) >= _MOST_UNSENT:
            await self._send_refusals()
        # A sweep comes first after any outage too, so no stale request is ever read.
        is_sweep_due = time.monotonic() - self._swept > _SWEEP_SECONDS
        for entry, fields in await (self._sweep() if is_sweep_due else self._read()):
            if entry in self._held:
                continue
            self._held.add(entry)
            self._has_work.set()
            reply_to, id, space = (wire.salvage(fields, n) for n in ("reply_to", "id", "space"))
            sender = Sender(entry, reply_to, id or entry.decode())
            if reply_to and (ticket := self._admission.admit(space or "", sum(map(len, fields)))):
                run = partial(self._answer, answer, sender, ticket, fields)
                tasks.start_soon(self._loops.attempt, "requests", run)
            else:
                self._refused.append(sender)

    async def _tend(self) -> None:
        """It goes on after the worker is told to stop, for as long as requests are held."""
        while True:
            if not self._held:
                self._has_work = anyio.Event()
                await self._has_work.wait()
            await anyio.sleep_until(tick := anyio.current_time() + _TICK_SECONDS)
            self._admission.tune(anyio.current_time() - tick)
            if self._refused:
                await self._loops.attempt("requests", self._send_refusals)
            if time.monotonic() - self._renewed > _RENEW_SECONDS:
                await self._loops.attempt("requests", self._renew)

    async def _renew(self) -> None:
        """Show that this worker is alive, or another would take its requests and run them too."""
        self._renewed = time.monotonic()
        if self._held:
            claim = "XCLAIM", self._keys.requests, _GROUP, self._worker, 0, *self._held, "JUSTID"
            await self._in_group(*claim)

    async def _sweep(self) -> list[Entry]:
        arguments = [_GROUP, self._worker, _LIFETIME_MS, _TAKEOVER_MS]
        claimed = await self._redis.call(*_SWEEP([self._keys.requests], arguments))
        self._swept = time.monotonic()
        return list(claimed)

    async def _read(self) -> list[Entry]:
        # Not cancelled on stopping: an entry on its way here would wait to be taken over.
        found = await self._in_group(
            *("XREADGROUP", "GROUP", _GROUP, self._worker, "COUNT", _READ_AT_ONCE, "BLOCK", 500),
            *("STREAMS", self._keys.requests, ">"),
        )
        return list(found[0][1]) if found else []

    async def _in_group(self, *command: object) -> Any:
        """The reply, or None if the stream was deleted. The next sweep makes the group again."""
        try:
            return await self._redis.call(*command)
        except ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
            self._swept = 0.0
            return None

    async def _answer(
        self, answer: Answer, sender: Sender, ticket: Ticket, fields: list[bytes]
    ) -> None:
        reply: wire.Answer | wire.Error
        try:
            async with self._admission.turn(ticket):
                reply = await answer(fields, partial(self._admission.aside, ticket))
            reply.id = sender.id
        except Busy:
            self._refused.append(sender)
            return
        except MemdError as error:
            reply = wire.Error.of(error, sender.id)
        except Exception as error:  # noqa: BLE001
            self._loops.report("requests", error)
            reply = wire.Error(
                id=sender.id, code="failed", message="the worker failed; see its log"
            )
        await self._send([(sender, reply)])

    async def _send_refusals(self) -> None:
        """Many go in one round trip, so that refusing costs far less than answering."""
        refused, self._refused, busy = self._refused, [], Busy()
        if refused:
            metrics.REFUSED.inc(sum(sender.reply_to is not None for sender in refused))
            await self._send([(sender, wire.Error.of(busy, sender.id)) for sender in refused])

    async def _send(self, replies: list[tuple[Sender, wire.Answer | wire.Error]]) -> None:
        stream, entries = self._keys.requests, [sender.entry for sender, _ in replies]
        try:
            messages = [
                (sender.reply_to, sender.id, msgspec.json.encode(reply))
                for sender, reply in replies
                if sender.reply_to
            ]
            done = ("XACK", stream, _GROUP, *entries), ("XDEL", stream, *entries)
            await outgoing.send_replies(self._redis, self._keys, messages, *done)
        finally:
            self._held.difference_update(entries)
