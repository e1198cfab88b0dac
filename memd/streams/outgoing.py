"""Writing to the streams that agents and operators read: replies and dead letters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from memd.connection import Command, Connection
from memd.keys import Keys
from memd.streams.scripts import script

_REPLY, _COMMAND = script("reply"), script("command")
_BURY, _UNBURY = script("bury"), script("unbury")
_DUE = script("due")
_MOST_EXPIRED = 1000


def even_when_full(command: str, key: str, *arguments: object) -> Command:
    return _COMMAND([key], [command, *arguments])


async def send_replies(
    redis: Connection,
    keys: Keys,
    messages: Iterable[tuple[str, str, bytes]],
    *then: Command,
    once_sent: Sequence[Command] = (),
) -> None:
    """Send each (stream's name, message's id, body), and `then` in the same round trip.

    `once_sent` runs only when all of them are in their streams.
    """
    by_stream: dict[str, list[str | bytes]] = defaultdict(list)
    for name, id, body in messages:
        by_stream[name] += id, body
    deadlines = await _add_and_trim(redis, keys, by_stream, *then)
    await redis.batch([*deadlines, *once_sent])


async def _add_and_trim(
    redis: Connection, keys: Keys, by_stream: Mapping[str, list[str | bytes]], *then: Command
) -> list[Command]:
    """Returns the commands that record when each stream has to be trimmed again."""
    scripts = [_REPLY([keys.replies(name)], arguments) for name, arguments in by_stream.items()]
    deadlines = await redis.batch([*scripts, *then])
    return [
        even_when_full("ZADD", keys.reply_deadlines, "LT", deadline, name)
        for name, deadline in zip(by_stream, deadlines, strict=False)
        if deadline
    ]


async def expire(redis: Connection, keys: Keys) -> None:
    """Drop old replies from streams that have newer ones, and expired letters of no space."""
    while True:
        names, entries = await redis.batch(
            [
                _DUE([key], [_MOST_EXPIRED])
                for key in (keys.reply_deadlines, keys.spaceless_deadlines)
            ]
        )
        if names:
            # Removed first, so that a deadline which a new reply sets meanwhile is not lost.
            await redis.call("ZREM", keys.reply_deadlines, *names)
            await redis.batch(
                await _add_and_trim(redis, keys, {name.decode(): [] for name in names})
            )
        if entries:
            await drop_spaceless(redis, keys, [entry.decode() for entry in entries])
        if max(len(names), len(entries)) < _MOST_EXPIRED:
            return


async def drop_spaceless(redis: Connection, keys: Keys, entries: Collection[str]) -> None:
    """Erase letters that name no space. Their deadlines go last, so a crash only delays it."""
    await redis.call("HDEL", keys.spaceless_events, *entries)
    await redis.call(*even_when_full("SET", keys.scrub, 1))
    await unbury(redis, keys, "", entries)
    await redis.call("ZREM", keys.spaceless_deadlines, *entries)


def letter_name(entry: str, space: str) -> str:
    """Its field in the index of dead letters."""
    return f"{entry} {space}"


def burial(keys: Keys, notice: Mapping[str, str]) -> Command:
    """The command that lists a dead letter. The notice says why, and holds no text."""
    name = letter_name(notice["entry"], notice.get("space", ""))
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
            _UNBURY([keys.dead, keys.dead_index], [letter_name(entry, space)])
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
