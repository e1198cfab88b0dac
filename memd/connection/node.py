"""One server: a pool of connections, and one round trip at a time on each.

Replies come straight from redis-py's connections. Its client layer is left out: it costs more
than Redis does for a pipeline of small reads, and its retries repeat writes.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

import anyio
import hiredis
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisError, ResponseError

from memd.connection.address import Options
from memd.errors import Unavailable

# The name and any keywords are upper-case `str`. Arguments are str, bytes, int or float.
Command = Sequence[Any]

CONNECT_TIMEOUT = 3.0
REPLY_TIMEOUT = 10.0
REPLICA_TIMEOUT_MS = 2000
REPLICA_GRACE = 5.0
TRUSTED_IDLE = 0.2
MOST_CALLERS = 32
MOST_BLOCKED_CALLERS = 512

_FIXED: Options = {
    "protocol": 2,
    "decode_responses": False,
    "driver_info": None,
    # redis-py's own timeouts can swallow a cancellation on Python 3.11.
    "socket_timeout": None,
    "socket_connect_timeout": None,
}


class Full(Unavailable):
    """Redis is at `maxmemory`."""


class Unreached(Unavailable):
    """No connection could be made, so nothing was sent."""


class Node:
    def __init__(self, options: Options) -> None:
        self.options = options | _FIXED
        self.host: str = options.get("host", "localhost")
        self.name: str = options.get("path") or f"{self.host}:{options.get('port', 6379)}"
        self._idle: list[tuple[AbstractConnection, float]] = []
        self._closed = False
        self._callers = anyio.Semaphore(MOST_CALLERS, fast_acquire=True)
        self._blocked_callers = anyio.Semaphore(MOST_BLOCKED_CALLERS, fast_acquire=True)
        self._had_replica = False
        self._trusted_alone_from = 0.0

    async def exchange(self, commands: Sequence[Command], *, replicated: bool = False) -> list[Any]:
        """Send the commands once. An error reply is returned in its place, not raised."""
        blocking = sum(map(_blocking_time, commands))
        async with self._blocked_callers if blocking else self._callers:
            link = await self._take_recent() or await self._take()
            try:
                with anyio.fail_after(REPLY_TIMEOUT + blocking):
                    send = self._send_replicated if replicated else _send
                    replies = await send(link, commands)
            except BaseException as error:
                # Replies may still be on their way, and must not reach the next caller.
                await link.disconnect(nowait=True)
                if isinstance(error, RedisError | TimeoutError):
                    raise Unavailable(f"Redis at {self.name} failed: {cause_of(error)}") from error
                raise
            self._idle.append((link, time.monotonic()))
            if self._closed:
                await self.close()
            return replies

    async def close(self) -> None:
        self._closed = True
        while self._idle:
            await self._idle.pop()[0].disconnect(nowait=True)

    async def _take_recent(self) -> AbstractConnection | None:
        """A connection that was in use a moment ago. Checking it takes no time-out."""
        if not self._idle or time.monotonic() - self._idle[-1][1] > TRUSTED_IDLE:
            return None
        link, _ = self._idle.pop()
        if await _is_alive(link, math.inf):
            return link
        await link.disconnect(nowait=True)
        return None

    async def _take(self) -> AbstractConnection:
        try:
            with anyio.fail_after(CONNECT_TIMEOUT):
                while self._idle:
                    link, since = self._idle.pop()
                    if await _is_alive(link, since):
                        return link
                    await link.disconnect(nowait=True)
                arguments = dict(self.options)
                new: AbstractConnection = arguments.pop("connection_class")(**arguments)
                await new.connect_check_health()
                return new
        except (RedisError, TimeoutError) as error:
            raise Unreached(f"cannot reach Redis at {self.name}: {cause_of(error)}") from error

    async def _send_replicated(
        self, link: AbstractConnection, commands: Sequence[Command]
    ) -> list[Any]:
        *replies, replication = await _send(link, [*commands, ("INFO", "replication")])
        if isinstance(replication, ResponseError):
            raise replication
        if b"state=online" in replication:
            self._had_replica = True
            [copies] = await _send(link, [("WAIT", 1, REPLICA_TIMEOUT_MS)])
            if not isinstance(copies, int) or copies < 1:
                raise Unavailable(f"no replica of Redis at {self.name} acknowledged a write")
        elif b"role:master" in replication:
            # A replica also leaves by being promoted, and what is written here then is lost.
            # The pause lets that news arrive before this node is trusted on its own.
            if self._had_replica:
                self._had_replica = False
                self._trusted_alone_from = time.monotonic() + REPLICA_GRACE
            if time.monotonic() < self._trusted_alone_from:
                raise Unavailable(f"Redis at {self.name} has just lost its last replica")
        return replies


async def _send(link: AbstractConnection, commands: Sequence[Command]) -> list[Any]:
    packed = b"".join([hiredis.pack_command(tuple(command)) for command in commands])
    await link.send_packed_command(packed, check_health=False)
    replies = []
    for _ in commands:
        try:
            replies.append(await link.read_response())
        except ResponseError as error:
            replies.append(error)
    return replies


async def _is_alive(link: AbstractConnection, idle_since: float) -> bool:
    """Once a write is sent it cannot be repeated, so a dead connection must be found first."""
    try:
        if await link.can_read():
            return False
        if time.monotonic() - idle_since > TRUSTED_IDLE:
            await _send(link, [("PING",)])
    except RedisError:
        return False
    return True


def _blocking_time(command: Command) -> float:
    """How many seconds Redis may rightly take to answer."""
    name = command[0]
    if name in ("XREAD", "XREADGROUP"):
        options = command[4 if name == "XREADGROUP" else 1 : command.index("STREAMS")]
        if "BLOCK" in options:
            return float(options[options.index("BLOCK") + 1]) / 1000 or math.inf
    elif name in ("BLPOP", "BRPOP", "BLMOVE", "BZPOPMIN", "BZPOPMAX"):
        return float(command[-1]) or math.inf
    return 0.0


def parse_info(reply: bytes) -> dict[str, str]:
    """The fields of a reply to INFO."""
    fields = (line.partition(":") for line in reply.decode(errors="replace").splitlines())
    return {name: value for name, _, value in fields if value}


def cause_of(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return str(error).rstrip(".")
