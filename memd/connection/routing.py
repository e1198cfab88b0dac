"""Send each command to its server. One is sent again only when it is known not to have run.

redis-py's cluster client is not used for this. It follows a redirect on another connection, out
of the sight of `WAIT`, and its retries either repeat writes or give up during a failover.
"""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
from redis.exceptions import AuthenticationError, ResponseError

from memd.config import Settings
from memd.connection.address import address_of
from memd.connection.node import Command, Full, Node, Unreached, cause_of
from memd.connection.script import loads_for
from memd.connection.topology import Topology, discover
from memd.errors import Unavailable

# How long a command waits for a slot to settle or a replica to take over.
PATIENCE = 10.0
LONGEST_PAUSE = 0.25

_REDIRECTS = frozenset({"MOVED", "ASK", "TRYAGAIN"})
_FAILOVERS = frozenset({"CLUSTERDOWN", "READONLY", "MASTERDOWN", "UNBLOCKED"})
_PASSING = _REDIRECTS | _FAILOVERS
_OUTAGES = _PASSING | {"BUSY", "NOREPLICAS"}


class Refused(Unavailable):
    """Redis is there, and does not take the password."""


class Connection:
    """Replies are RESP2 as it comes: bytes, integers, lists and None."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self._refreshing = anyio.Lock()

    def describe(self) -> str:
        """The address, with no password."""
        return self.topology.address.shown

    async def call(self, *command: Any) -> Any:
        return (await self.batch([command]))[0]

    async def batch(self, commands: Sequence[Command], *, replicated: bool = False) -> list[Any]:
        """Run the commands in one round trip per server, and raise the first error among them.

        A server runs its share in order, but this is no transaction: a command runs though an
        earlier one failed, or was put off because its slot is moving. With `replicated`, a
        primary that has replicas must hear from one that it holds these commands' writes.
        """
        replies: list[Any] = [None] * len(commands)
        waiting: Sequence[int] = range(len(commands))
        deadline, pause = 0.0, 0.0
        while waiting:
            await self._refresh()
            shares: dict[Node, list[int]] = {}
            for place in waiting:
                shares.setdefault(self._node_for(commands[place], replies[place]), []).append(place)
            if len(shares) == 1:
                await self._run(*shares.popitem(), commands, replies, replicated)
            else:
                async with anyio.create_task_group() as group:
                    for node, places in shares.items():
                        group.start_soon(self._run, node, places, commands, replies, replicated)
            failed = [place for place in waiting if isinstance(replies[place], Exception)]
            waiting = [place for place in failed if self._may_repeat(replies[place])]
            deadline = deadline or time.monotonic() + PATIENCE
            if len(waiting) < len(failed):
                raise _translate(replies[next(p for p in failed if p not in waiting)])
            if waiting:
                if time.monotonic() > deadline:
                    raise _translate(replies[waiting[0]])
                await anyio.sleep(pause)
                pause = min(2 * pause + 0.002, LONGEST_PAUSE)
        return replies

    async def on_primaries(self, *command: Any) -> list[Any]:
        """Run a command that has no key on every primary."""
        await self._refresh()
        primaries = self.topology.primaries
        replies: list[Any] = [None] * len(primaries)
        for place, node in enumerate(primaries):
            await self._run(node, [place], [command] * len(primaries), replies, replicated=False)
            if isinstance(replies[place], Exception):
                raise _translate(replies[place])
        return replies

    async def scan(self, command: str, key: str, *options: Any) -> AsyncIterator[list[bytes]]:
        """Every page of an `SSCAN`, `HSCAN` or `ZSCAN`."""
        cursor = None
        while cursor != b"0":
            cursor, page = await self.call(command, key, cursor or 0, *options)
            yield page

    async def _refresh(self) -> None:
        if time.monotonic() > self.topology.fresh_until:
            async with self._refreshing:
                if time.monotonic() > self.topology.fresh_until:
                    await self.topology.refresh()

    def _node_for(self, command: Command, last_reply: Any) -> Node:
        if last_reply is not None and _code(last_reply) in ("MOVED", "ASK"):
            host = last_reply.host or self.topology.node_for(command).host
            return self.topology.node_at(host, last_reply.port)
        return self.topology.node_for(command)

    async def _run(
        self,
        node: Node,
        places: list[int],
        commands: Sequence[Command],
        replies: list[Any],
        replicated: bool,
    ) -> None:
        """Send one node its share, and put each reply, or the failure, in its place."""
        sent: list[Command] = []
        if len(places) > 1 or replies[places[0]] is not None:
            # Loading only after NOSCRIPT would let the commands behind a script overtake it.
            sent += loads_for(commands[place] for place in places)
        loads = len(sent)
        positions = []
        for place in places:
            if replies[place] is not None and _code(replies[place]) == "ASK":
                sent.append(("ASKING",))
            positions.append(len(sent))
            sent.append(commands[place])
        try:
            received = await node.exchange(sent, replicated=replicated)
        except Unavailable as error:
            received = [error] * len(sent)
        for place, position in zip(places, positions, strict=True):
            reply = replies[place] = received[position]
            if not isinstance(reply, Exception):
                continue
            if _code(reply) == "NOSCRIPT":
                # A script that does not compile is never loaded: report why.
                replies[place] = next((r for r in received[:loads] if type(r) is not bytes), reply)
            elif isinstance(reply, Unavailable) or _code(reply) in _FAILOVERS | {"MOVED"}:
                self.topology.fresh_until = 0.0

    def _may_repeat(self, error: Exception) -> bool:
        if _code(error) == "NOSCRIPT":
            return True
        can_move = self.topology.kind != "single"
        return can_move and (isinstance(error, Unreached) or _code(error) in _PASSING)


@asynccontextmanager
async def connect_redis(settings: Settings) -> AsyncIterator[Connection]:
    """Connect to `settings.redis_url`, else to the embedded server of `settings.data_dir`."""
    address = address_of(settings)
    async with AsyncExitStack() as stack:
        try:
            topology = await discover(address)
            stack.push_async_callback(_close, topology)
            await topology.refresh()
        except Unavailable as error:
            cause = error.__cause__ or error
            if isinstance(cause, AuthenticationError):
                problem = f"Redis at {address.shown} refused the password; check MEMD_REDIS_URL"
                raise Refused(problem) from None
            advice = "; start one with `memd serve`"
            if settings.redis_url is not None:
                advice = (
                    f" ({cause_of(cause)}); start it, or unset MEMD_REDIS_URL and run `memd serve`"
                )
            raise Unavailable(f"no Redis at {address.shown}{advice}") from None
        yield Connection(topology)


async def _close(topology: Topology) -> None:
    """Also when cancelled, and without waiting long for a server that has gone."""
    with anyio.move_on_after(1, shield=True):
        await topology.close()


def _code(error: Exception) -> str | None:
    return error.status_code if isinstance(error, ResponseError) else None


def _translate(error: Exception) -> Exception:
    code = _code(error)
    if code == "OOM":
        return Full("Redis is full; forget something, or raise its `maxmemory`")
    if code == "MISCONF":
        return Unavailable(f"Redis cannot write to its disk, which may be full: {error}")
    if code in _OUTAGES:
        return Unavailable(f"Redis cannot serve this now ({code}): {error}")
    return error
