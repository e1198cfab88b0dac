"""The records that a worker has lately read for requests, so that it need not read them again.

A space's records are kept as Redis has them, under the space's version. Each commit draws a new
version at random, so a version names one content for ever, also across a failover or a restore.
A request uses them only if it has just seen that version in Redis.

A commit that this worker makes is applied here too, so a conversation that stores a turn between
any two recalls stays hot. After a commit by any other worker, the space starts cold.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from memd.connection import Command
from memd.store.reads import Ask, Fields, Read, ask_all, read_fields

MOST_BYTES = 32 * 2**20
LIFETIME = 240.0
"""Seconds until a space starts cold again. So what another worker forgets is gone by then."""

_LARGEST_RECORD = 8 * 2**10
# What Python adds to a record, and to a space.
_RECORD_BYTES, _SPACE_BYTES = 160, 4096
_UNKNOWN: Any = object()


class _Hot:
    """One space."""

    def __init__(self, version: bytes, made: float) -> None:
        self.version, self.made = version, made
        self.size = _SPACE_BYTES
        self.hashes: dict[str, dict[bytes, bytes | None]] = {}
        """By key and field. None says that Redis has no such field."""

    def put(self, key: str, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        known = self.hashes.setdefault(key, {})
        for field, raw in records:
            self.remove(known, field)
            if raw is None or len(raw) <= _LARGEST_RECORD:
                known[field] = raw
                self.size += _RECORD_BYTES + len(raw or b"")

    def remove(self, known: dict[bytes, bytes | None], field: bytes) -> None:
        if field in known:
            self.size -= _RECORD_BYTES + len(known.pop(field) or b"")

    def apply(self, command: Command) -> None:
        if (known := self.hashes.get(command[1])) is None:
            return
        name, key, *arguments = command
        if name == "HSET":
            self.put(key, zip(arguments[::2], arguments[1::2], strict=True))
        else:
            # Any other command, such as UNLINK, may have changed every field.
            for field in arguments if name == "HDEL" else list(known):
                self.remove(known, field)


class HotSpaces:
    def __init__(
        self, most_bytes: int = MOST_BYTES, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.size = 0
        """In bytes."""
        self._most_bytes, self._clock = most_bytes, clock
        self._spaces: dict[str, _Hot] = {}
        """By the key of their state, the longest unused first."""

    def see(self, state: str, version: bytes) -> None:
        """Note a space's version, which a request has just read."""
        if (hot := self._spaces.get(state)) and hot.version != version:
            self._drop(state)
        if not version:
            return
        if (hot := self._spaces.pop(state, None)) is None:
            hot = _Hot(version, self._clock())
            self.size += hot.size
        self._spaces[state] = hot
        self._make_room(state)

    def read(
        self, state: str, version: bytes, key: str, fields: Sequence[bytes], ask: Ask = ask_all
    ) -> Read[Fields]:
        """As `read_fields`, for a request that has seen `version`."""
        if (hot := self._at(state, version)) is None:
            return read_fields(key, fields, ask)
        lookup = hot.hashes.get(key, {}).get
        found = [lookup(field, _UNKNOWN) for field in fields]
        missing = [place for place, raw in enumerate(found) if raw is _UNKNOWN]
        if not missing:
            return Read([], lambda _: found)
        asked = [fields[place] for place in missing]

        def fill(replies: list[Any]) -> Fields:
            fetched, version_after = replies
            if version_after == version and (hot := self._at(state, version)):
                with self._changing(state, hot):
                    hot.put(key, zip(asked, fetched, strict=False))
            for place, raw in zip(missing, fetched, strict=False):
                found[place] = raw
            return found if len(fetched) == len(missing) else found[: missing[len(fetched)]]

        return Read([ask(key, asked), ("HGET", state, "version")], fill)

    def follow(self, state: str, before: bytes, after: bytes, commands: Iterable[Command]) -> None:
        """Apply a commit that this worker has made."""
        if (hot := self._at(state, before)) is None:
            if self._at(state, after) is None:
                self._drop(state)
            return
        hot.version = after
        with self._changing(state, hot):
            for command in commands:
                hot.apply(command)

    def expire(self) -> None:
        oldest = self._clock() - LIFETIME
        for state in [state for state, hot in self._spaces.items() if hot.made < oldest]:
            self._drop(state)

    def _at(self, state: str, version: bytes) -> _Hot | None:
        hot = self._spaces.get(state)
        return hot if hot and hot.version == version else None

    @contextmanager
    def _changing(self, state: str, hot: _Hot) -> Iterator[None]:
        self.size -= hot.size
        yield
        self.size += hot.size
        self._make_room(state)

    def _make_room(self, grown: str) -> None:
        """No space may take more than half, so that one large space cannot flush all the others."""
        if self._spaces[grown].size > self._most_bytes // 2:
            self._drop(grown)
        while self.size > self._most_bytes:
            self._drop(next(iter(self._spaces)))

    def _drop(self, state: str) -> None:
        if hot := self._spaces.pop(state, None):
            self.size -= hot.size
