"""Writing to the streams that agents and operators read: replies and dead letters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from memd.connection import Command, Connection
from memd.keys import Keys
from memd.streams.scripts import script

_REPLY, _COMMAND = script("reply"), script("command")
_BURY, _UNBURY = script("bury"), script("unbury")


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
    name = f"{notice['entry']} {notice.get('space', '')}"
    return _BURY([keys.dead, keys.dead_index], [name, *chain.from_iterable(notice.items())])


async def unbury(redis: Connection, keys: Keys, space: str, entries: Collection[str]) -> None:
    """Unlist those of a space's dead letters that are gone. `*` stands for all its entries.

    The space itself is asked, so a worker that wakes late cannot unlist a newer letter. Letters
    that name no space are those of the space "".
    """
    letters = keys.space(space).dead if space else keys.spaceless_events
    entries = await _listed(redis, keys, space) if "*" in entries else list(entries)
    remain = await redis.batch([("HEXISTS", letters, entry) for entry in entries])
    await redis.batch(
        [
            _UNBURY([keys.dead, keys.dead_index], [f"{entry} {space}"])
            for entry, remains in zip(entries, remain, strict=True)
            if not remains
        ]
    )


async def _listed(redis: Connection, keys: Keys, space: str) -> list[str]:
    entries, start = [], b"-"
    while page := await redis.call("XRANGE", keys.dead, start, "+", "COUNT", 1000):
        notices = [dict(zip(raw[::2], raw[1::2], strict=True)) for _, raw in page]
        entries += [n[b"entry"].decode() for n in notices if n.get(b"space", b"") == space.encode()]
        start = b"(" + page[-1][0]
    return entries
