"""Turn records, loaded within a request's allowance of memory.

A record is about 100 bytes, but its tags and `meta` may take two megabytes. So a limit on how many
are loaded is no limit on the cost.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memd.connection import Script
from memd.errors import TooLarge
from memd.store.reads import Ask, Fields, Read, Table, decoder, number_field
from memd.store.records.turns import TurnRecord

_RECORDS = Script(Path(__file__).with_name("lua") / "records.lua")
NEEDED_BYTES = 32 * 2**20
OPTIONAL_BYTES = 8 * 2**20

# What Python adds to each string that it holds.
_BYTES_PER_TAG = 56


@dataclass
class Room:
    left: int


class Allowance:
    """The memory that one request may fill with turn records, in all its spaces."""

    def __init__(self) -> None:
        self.needed = Room(NEEDED_BYTES)
        """For records without which the reply would be wrong."""
        self.optional = Room(OPTIONAL_BYTES)
        """For records without which it is only shorter."""


class TurnTable(Table[int, TurnRecord]):
    def __init__(self, key: str) -> None:
        super().__init__(key, number_field, decoder(TurnRecord))
        self.allowance: Allowance | None = None
        """A step of the write loop has none: it limits its own work."""

    def load(self, keys: Iterable[int]) -> Read[None]:
        """Fetching it raises `TooLarge` if the allowance does not cover them all."""
        if self.allowance is None:
            return super().load(keys)
        wanted = self._unread(keys)
        read = self._load_within(self.allowance.needed, wanted)

        def keep_all(replies: list[Any]) -> None:
            read.parse(replies)
            if self._unread(wanted):
                raise TooLarge(
                    f"the turns that this request needs have over {NEEDED_BYTES >> 20} MiB of "
                    "`tags` and `meta`; ask for less, with a lower `k` or `budget`"
                )

        return Read(read.commands, keep_all)

    def load_some(self, keys: Iterable[int]) -> Read[None]:
        """The first of these, as far as the allowance goes. `loaded` says which."""
        if self.allowance is None:
            return super().load(keys)
        return self._load_within(self.allowance.optional, self._unread(keys))

    def loaded(self, keys: Iterable[int]) -> list[int]:
        return [key for key in keys if key in self._stored]

    @property
    def can_load_more(self) -> bool:
        return self.allowance is None or self.allowance.optional.left > 0

    def _load_within(self, room: Room, wanted: Sequence[int]) -> Read[None]:
        def keep(found: Fields) -> None:
            for key, raw in zip(wanted, found, strict=False):
                if room.left <= 0:
                    break
                if (turn := self._keep(key, raw)) and raw:
                    room.left -= len(raw) + _BYTES_PER_TAG * len(turn.tags)

        if not wanted or room.left <= 0:
            return Read([], lambda _: None)
        fields = list(map(number_field, wanted))
        return self.read_fields(self.key, fields, ask_within(room.left)).then(keep)


def ask_within(most_bytes: int, length: int = -1) -> Ask:
    """The reply stops after so many bytes. With `length`, it has only each record's start."""
    return lambda key, fields: _RECORDS([key], [most_bytes, length, *fields])
