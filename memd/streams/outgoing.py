"""Writing to the streams that agents and operators read: replies and dead letters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from memd.connection import Command, Connection
from memd.keys import Keys
from memd.streams.scripts import script

_REPLY, _COMMAND = script("reply"), script("command")


def even_when_full(command: str, key: str, *arguments: object) -> Command:
    return _COMMAND([key], [command, *arguments])


def replies(keys: Keys, messages: Iterable[tuple[str, str, bytes]]) -> list[Command]:
    """The commands that send each (stream's name, message's id, body)."""
    by_stream: dict[str, list[str | bytes]] = defaultdict(list)
    for name, id, body in messages:
        by_stream[name] += id, body
    return [_REPLY([keys.replies(name)], arguments) for name, arguments in by_stream.items()]


def burial(keys: Keys, notice: Mapping[str, str]) -> Command:
    """The command that lists a dead letter. The notice says why, and holds no text."""
    return even_when_full("XADD", keys.dead, "*", *chain.from_iterable(notice.items()))


async def unbury(redis: Connection, keys: Keys, space: str, entries: Collection[str]) -> None:
    """Unlist some of a space's dead letters, or all of them if `entries` holds `*`."""
    start = b"-"
    while page := await redis.call("XRANGE", keys.dead, start, "+", "COUNT", 1000):
        notices = [(id, dict(zip(raw[::2], raw[1::2], strict=True))) for id, raw in page]
        gone = [
            id
            for id, notice in notices
            if notice.get(b"space") == space.encode()
            and ("*" in entries or notice[b"entry"].decode() in entries)
        ]
        if gone:
            await redis.call("XDEL", keys.dead, *gone)
        start = b"(" + page[-1][0]
