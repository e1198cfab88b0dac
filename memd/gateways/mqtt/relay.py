"""From Redis to the broker. What is owed is recorded in Redis, so the next gateway carries on."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import anyio
import msgspec

from memd import wire
from memd.connection import Command, Connection
from memd.gateways.mqtt.broker import Broker
from memd.gateways.mqtt.messages import level
from memd.keys import Keys
from memd.store.draft import CHANGES_TTL
from memd.streams.loop import Loops
from memd.streams.outgoing import even_when_full

_PAGE = 100
_BLOCK_MS = 5000
# How long a reply is waited for. One whose request was dropped never comes.
_PATIENCE = 3600
_PACKET_HEADER = 16
# An emptied space is no longer listed. So the gateway's state has a field for each space that it
# has seen, until it has relayed the forget that emptied it.
_SEEN = "space "


def expect_reply(keys: Keys, mailbox: str, topic: str) -> Command:
    """The command that has whatever reaches `mailbox` relayed to `topic`."""
    return even_when_full("XADD", keys.mqtt_routes, "*", "mailbox", mailbox, "topic", topic)


class _Route(NamedTuple):
    entry: bytes
    topic: str
    deadline: float


@dataclass
class _Relay:
    redis: Connection
    keys: Keys
    broker: Broker
    loops: Loops

    async def _read(
        self, positions: dict[str, bytes]
    ) -> dict[str, list[tuple[bytes, list[bytes]]]]:
        found = None
        with self.loops.idle():
            found = await self.redis.call(
                *("XREAD", "COUNT", _PAGE, "BLOCK", _BLOCK_MS),
                *("STREAMS", *positions, *positions.values()),
            )
        return {key.decode(): entries for key, entries in found or ()}

    async def _publish(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """Send them in order, and wait for the broker's answers together."""
        async with anyio.create_task_group() as tasks:
            for topic, payload in messages:
                tasks.start_soon(partial(self.broker.publish, topic, payload, qos=1))


@dataclass
class ReplyRelay(_Relay):
    _routes: dict[str, _Route] = field(default_factory=dict)
    _position: bytes = b"0"

    async def step(self) -> None:
        keys, routes, now = self.keys, self._routes, time.monotonic()
        found = await self._read({keys.mqtt_routes: self._position} | dict.fromkeys(routes, b"0"))
        for entry, (_, mailbox, _, topic) in found.pop(keys.mqtt_routes, []):
            routes[keys.replies(mailbox.decode())] = _Route(entry, topic.decode(), now + _PATIENCE)
            self._position = entry
        await self._publish(
            self._fitted(routes[mailbox].topic, fields[1], fields[3])
            for mailbox, [(_, fields), *_] in found.items()
        )
        if done := [box for box, route in routes.items() if box in found or route.deadline < now]:
            entries = [routes.pop(mailbox).entry for mailbox in done]
            await self.redis.batch([("XDEL", keys.mqtt_routes, *entries), ("UNLINK", *done)])

    def _fitted(self, topic: str, id: bytes, body: bytes) -> tuple[str, bytes]:
        if len(topic.encode()) + len(body) + _PACKET_HEADER <= self.broker.largest_packet:
            return topic, body
        problem = f"the reply has {len(body):,} bytes, more than the broker takes; ask for less"
        error = wire.Error(id=id.decode(), code="too_large", message=problem)
        return topic, msgspec.json.encode(error)


@dataclass
class ChangeRelay(_Relay):
    _is_new: bool = True

    async def step(self) -> None:
        keys = self.keys
        since, position = await self.redis.call("HMGET", keys.mqtt_state, "since", "changed")
        entries = []
        if not self._is_new:
            entries = (await self._read({keys.changed: position or since})).get(keys.changed, [])
        if (self._is_new or (entries and position)) and await self._may_have_missed(position):
            await self._catch_up_all(since)
        self._is_new = False
        if entries:
            for space in dict.fromkeys(fields[1].decode() for _, fields in entries):
                await self._catch_up(space, since)
            last = entries[-1][0]
            await self.redis.call(*even_when_full("HSET", keys.mqtt_state, "changed", last))

    async def _may_have_missed(self, position: bytes | None) -> bool:
        """The feed of changed spaces expires and is trimmed, whether or not it was read."""
        return not (
            position and await self.redis.call("XRANGE", self.keys.changed, position, position)
        )

    async def _catch_up_all(self, since: bytes) -> None:
        async for spaces in self.redis.scan("SSCAN", self.keys.spaces, "COUNT", _PAGE):
            for space in spaces:
                await self._catch_up(space.decode(), since)
        seen = self.redis.scan("HSCAN", self.keys.mqtt_state, "MATCH", f"{_SEEN}*", "COUNT", _PAGE)
        async for fields in seen:
            names = [field.decode().removeprefix(_SEEN) for field in fields[::2]]
            listed = await self.redis.batch([("SISMEMBER", self.keys.spaces, n) for n in names])
            for name, is_listed in zip(names, listed, strict=True):
                if not is_listed:
                    await self._catch_up(name, since)

    async def _catch_up(self, space: str, since: bytes) -> None:
        state = self.keys.mqtt_state
        if is_listed := await self.redis.call("SISMEMBER", self.keys.spaces, space):
            await self.redis.call(*even_when_full("HSETNX", state, _SEEN + space, ""))
        await self._relay(space, since)
        if not is_listed:
            await self.redis.call("HDEL", state, _SEEN + space)

    async def _relay(self, space: str, since: bytes) -> None:
        keys, topic = self.keys.space(space), f"{self.keys.prefix}/{level(space)}/changes"
        last = await self.redis.call("GET", keys.relayed) or since
        while page := await self.redis.call(
            "XRANGE", keys.changes, b"(" + last, "+", "COUNT", _PAGE
        ):
            changes = (wire.parse_change(fields) for _, fields in page)
            await self._publish((topic, msgspec.json.encode(change)) for change in changes)
            last = page[-1][0]
            await self.redis.call(*even_when_full("SET", keys.relayed, last, "EX", CHANGES_TTL))
