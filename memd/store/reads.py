"""Reads that can share a round trip, and hashes of records that remember what they read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from memd.connection import Command

K = TypeVar("K")
V = TypeVar("V")
W = TypeVar("W")

Fields = list[bytes | None]
Ask = Callable[[str, Sequence[bytes]], Command]
"""Makes the command that reads some fields of a hash."""


class Read(Generic[V]):
    """Commands, and how to make sense of their replies. `Space.fetch` fills in `value`."""

    value: V

    def __init__(self, commands: Sequence[Command], parse: Callable[[list[Any]], V]) -> None:
        self.commands = commands
        self.parse = parse

    def then(self, use: Callable[[V], W]) -> "Read[W]":
        """The same commands, with `use` applied to their value."""
        return Read(self.commands, lambda replies: use(self.parse(replies)))


def read_items(command: Command, parse: Callable[[Any], V]) -> Read[list[V]]:
    """One command whose reply is a list. `parse` takes one of its items."""
    return Read([command], lambda replies: list(map(parse, replies[0])))


def at_hand(items: list[Any], parse: Callable[[Any], V]) -> Read[list[V]]:
    """The same, for a reply that has come already."""
    return Read([], lambda _: list(map(parse, items)))


def ask_all(key: str, fields: Sequence[bytes]) -> Command:
    return "HMGET", key, *fields


def read_fields(key: str, fields: Sequence[bytes], ask: Ask = ask_all) -> Read[Fields]:
    """The values of some fields of a hash. Another `ask` may give only the first of them."""
    return Read([ask(key, fields)] if fields else [], lambda replies: replies[0] if replies else [])


class Table(Generic[K, V]):
    """A Redis hash of records. Load some with `load`, then use it like a dict.

    It compares each record with what was read, so a change made in place is never missed.
    """

    def __init__(
        self,
        key: str,
        field: Callable[[K], bytes],
        decode: Callable[[bytes], V],
        encode: Callable[[V], bytes] = msgspec.msgpack.encode,
    ) -> None:
        self.key = key
        self.read_fields: Callable[..., Read[Fields]] = read_fields
        self._field = field
        self._decode = decode
        self._encode = encode
        self._stored: dict[K, bytes | None] = {}
        self._records: dict[K, V] = {}

    def load(self, keys: Iterable[K]) -> Read[None]:
        if not (wanted := self._unread(keys)):
            return Read([], lambda _: None)

        def keep(found: Fields) -> None:
            for key, raw in zip(wanted, found, strict=True):
                self._keep(key, raw)

        return self.read_fields(self.key, list(map(self._field, wanted))).then(keep)

    def load_by(self, command: Command) -> Read[None]:
        """Load what a script finds. It replies with pairs of a key and what is stored under it."""

        def keep(replies: list[Any]) -> None:
            for key, raw in replies[0]:
                self._keep(key, raw)

        return Read([command], keep)

    def keep_added(self, committed: "Table[K, V]") -> None:
        """Take over the records that the commit just before this version added."""
        for key, record in committed._records.items():
            if not committed._stored[key]:
                self._keep(key, self._encode(record))

    def is_loaded(self, key: K) -> bool:
        return key in self._stored

    def _unread(self, keys: Iterable[K]) -> list[K]:
        return [key for key in dict.fromkeys(keys) if key not in self._stored]

    def _keep(self, key: K, raw: bytes | None) -> V | None:
        """The record, unless there is none or another read brought it first."""
        if key in self._stored:
            return None
        self._stored[key] = raw
        if raw is None:
            return None
        record = self._records[key] = self._decode(raw)
        return record

    def get(self, key: K) -> V | None:
        """None if Redis does not have it. It is a bug to ask for what was not loaded."""
        self._stored[key]
        return self._records.get(key)

    def found(self, keys: Iterable[K]) -> list[V]:
        return [record for key in keys if (record := self.get(key)) is not None]

    def __getitem__(self, key: K) -> V:
        return self._records[key]

    def __setitem__(self, key: K, record: V) -> None:
        self._stored.setdefault(key, b"")
        self._records[key] = record

    def __delitem__(self, key: K) -> None:
        self._stored.setdefault(key, b"")
        self._records.pop(key, None)

    def edits(self) -> Iterator[tuple[V | None, V | None]]:
        """Each record that was loaded or set, as it was read and as it is now."""
        for key, stored in self._stored.items():
            yield self._decode(stored) if stored else None, self._records.get(key)

    def writes(self) -> Iterator[Command]:
        changed: list[bytes] = []
        removed: list[bytes] = []
        for key, stored in self._stored.items():
            if key in self._records:
                if (raw := self._encode(self._records[key])) != stored:
                    changed += self._field(key), raw
            elif stored is not None:
                removed.append(self._field(key))
        yield from in_parts("HSET", self.key, changed)
        yield from in_parts("HDEL", self.key, removed)


def in_parts(command: str, key: str, arguments: Sequence[Any]) -> Iterator[Command]:
    """Lua can pass on about 8,000 arguments at once."""
    for start in range(0, len(arguments), 2000):
        yield command, key, *arguments[start : start + 2000]


@cache
def decoder(kind: type[V]) -> Callable[[bytes], V]:
    return msgspec.msgpack.Decoder(kind).decode


def number_field(number: int) -> bytes:
    return number.to_bytes(8)
