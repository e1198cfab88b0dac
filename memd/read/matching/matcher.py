"""Checking given turns and notes against a filter. The cost follows how many are checked."""

from collections.abc import Iterable, Sequence
from itertools import compress

import msgspec
import numpy as np

from memd.read.matching.conditions import (
    Condition,
    Field,
    GivenTags,
    Kinds,
    MetaEquals,
    MetaRange,
    Node,
    NoteIds,
    OfNote,
    OfTurn,
    Period,
    Topics,
    Truth,
    conditions_in,
    judge,
)
from memd.store.addresses import turn_of
from memd.store.reads import Fields, Read, decoder, number_field, read_fields
from memd.store.records.labels import kind_codes
from memd.store.records.rows import (
    COLUMNS,
    ROLES,
    Addresses,
    Mask,
    Rows,
    decode_rows,
    is_among,
    turns_of,
)
from memd.store.records.turns import TurnRecord
from memd.store.space import Space
from memd.store.turn_table import ask_within
from memd.topics import hierarchy

_RECORDS_PER_CALL = 1000
_TURNS_AT_ONCE = 64
_READ_WHOLE = 256
"""The worker may have these already, and ranking will want most of them."""
_BYTES_PER_CALL = 1024 * 1024
# A turn's record is about 100 bytes, but its tags and `meta` may take half a megabyte.
MOST_BYTES = 48 * 1024 * 1024


class Matcher:
    """It keeps a few bytes of each turn that it has looked at, and not the turn's record."""

    def __init__(self, space: Space, tree: Node) -> None:
        self.space = space
        self.tree = tree
        conditions = list(conditions_in(tree))
        self.of_turns = [each for each in conditions if isinstance(each, OfTurn)]
        self.of_notes = [each for each in conditions if isinstance(each, OfNote)]
        self.bytes_read = 0
        self._needs_meta = any(isinstance(each, MetaEquals | MetaRange) for each in conditions)
        self._seen: dict[int, bytes] = {}
        self._absent: set[int] = set()
        self._traces: dict[Topics, list[int]] = {}
        self._settled: tuple[Addresses, Truth] | None = None

    def settle(self, turns: Addresses, truth: Truth) -> None:
        """Take the indexes' word for these sorted turns, which include every match.

        After that no record is read.
        """
        self._settled = turns, truth

    def learn(self, turns: Iterable[TurnRecord]) -> None:
        for turn in turns:
            if turn.address not in self._seen:
                meta = msgspec.json.decode(turn.meta) if turn.meta and self._needs_meta else {}
                self._seen[turn.address] = bytes([each.test(turn, meta) for each in self.of_turns])

    async def look_at(self, addresses: Iterable[int]) -> None:
        """Learn the turns of these occurrences."""
        if self.of_turns and self._settled is None:
            wanted = dict.fromkeys(map(turn_of, addresses))
            await self.read([a for a in wanted if a not in self._seen and a not in self._absent])

    async def read(self, turns: Sequence[int]) -> list[int]:
        """Learn these turns, as far as `MOST_BYTES` goes. Returns their occurrences."""
        key, ask = self.space.keys.turns, ask_within(_BYTES_PER_CALL)
        pieces: list[int] = []
        while turns and self.bytes_read < MOST_BYTES:
            found = await self._records(self.space.read_fields(key, _fields(turns), ask))
            self._absent.update(turn for turn, raw in zip(turns, found, strict=False) if not raw)
            records = [decoder(TurnRecord)(raw) for raw in found if raw]
            self.learn(records)
            pieces += [address for record in records for address in record.addresses]
            turns = turns[len(found) :]
        return pieces

    async def read_heads(self, addresses: Sequence[int]) -> Rows:
        """The rows at these addresses. If they are many, without their vectors."""
        if len(addresses) <= _READ_WHOLE:
            return await self.space.get(self.space.read_rows(addresses))
        key, ask = self.space.keys.rows, ask_within(_BYTES_PER_CALL, COLUMNS.itemsize)
        heads: Fields = []
        while len(heads) < len(addresses):
            rest = addresses[len(heads) : len(heads) + _RECORDS_PER_CALL]
            heads += await self._records(read_fields(key, _fields(rest), ask))
        return decode_rows(heads, 0, self.space.state.embedding.generation)

    def turns_match(self, turns: Addresses, node: Node, *, if_unknown: bool) -> Mask:
        """By the conditions on turns alone. A turn that was not looked at does not match."""
        is_seen, truth = self._truth_of_turns(turns)
        return is_seen & judge(node, truth, len(turns), if_unknown=if_unknown)

    async def records_match(self, turns: Sequence[TurnRecord]) -> Mask:
        """Whether each turn matches, or has a note that does."""
        self.learn(turns)
        addresses = np.array([turn.address for turn in turns], np.uint64)
        may = self.turns_match(addresses, self.tree, if_unknown=True)
        if not self.of_notes:
            return may
        # A turn may have thousands of pieces, so a few turns' rows are held at a time.
        for start in range(0, len(turns), _TURNS_AT_ONCE):
            part = slice(start, start + _TURNS_AT_ONCE)
            possible = compress(turns[part], may[part])
            rows = await self.read_heads([a for turn in possible for a in turn.addresses])
            may[part] &= self.having(addresses[part], rows, await self.rows_match(rows))
        return may

    def having(self, turns: Addresses, rows: Rows, matches: Mask) -> Mask:
        """Whether each turn has a row that matches or, having no row, matches without one."""
        owners = turns_of(rows["address"])
        return np.where(
            np.isin(turns, owners),
            np.isin(turns, owners[matches]),
            self._match_without_notes(turns),
        )

    def _match_without_notes(self, turns: Addresses) -> Mask:
        is_seen, truth = self._truth_of_turns(turns)
        truth |= {each: np.zeros(len(turns), np.bool_) for each in self.of_notes}
        return is_seen & judge(self.tree, truth, len(turns), if_unknown=False)

    async def rows_match(self, rows: Rows) -> Mask:
        if (truth := self._truth_in(rows)) is not None:
            is_seen = np.ones(len(rows), np.bool_)
        else:
            await self.look_at(rows["address"].tolist())
            is_seen, truth = self._truth_of_turns(turns_of(rows["address"]))
        for each in self.of_notes:
            truth[each] = await self._truth_of_notes(each, rows)
        return is_seen & judge(self.tree, truth, len(rows), if_unknown=False)

    async def traces(self, topics: Topics) -> list[int]:
        if topics not in self._traces:
            self._traces[topics] = await hierarchy.traces_under(self.space, topics.ids)
        return self._traces[topics]

    def _truth_in(self, rows: Rows) -> dict[Condition, Mask] | None:
        """A row has its turn's time and role. None if the filter asks more of a turn."""
        truth: dict[Condition, Mask] = {}
        for each in self.of_turns:
            if isinstance(each, Period):
                truth[each] = each.includes(rows["at"])
            elif isinstance(each, Field) and each.name == "role":
                truth[each] = np.array([role in each.values for role in ROLES])[rows["role"]]
            else:
                return None
        return truth

    def _truth_of_turns(self, turns: Addresses) -> tuple[Mask, dict[Condition, Mask]]:
        if not (width := len(self.of_turns)):
            return np.ones(len(turns), np.bool_), {}
        if self._settled:
            listed, truth = self._settled
            places = np.searchsorted(listed, turns).clip(max=len(listed) - 1)
            return listed[places] == turns, {each: truth[each][places] for each in truth}
        seen, blank = list(map(self._seen.get, turns.tolist())), bytes(width)
        table = np.frombuffer(b"".join([each or blank for each in seen]), np.bool_)
        is_seen = np.array([each is not None for each in seen], np.bool_)
        return is_seen, dict(zip(self.of_turns, table.reshape(-1, width).T, strict=True))

    async def _truth_of_notes(self, condition: OfNote, rows: Rows) -> Mask:
        match condition:
            case NoteIds(numbers):
                return np.isin(rows["note"], np.fromiter(numbers, np.uint64))
            case Kinds(codes):
                return is_among(kind_codes(rows["traits"]), list(codes))
            case GivenTags(tags):
                numbers = rows["note"].tolist()
                found = await self.space.find(self.space.notes, numbers)
                having = [note.number for note in found if not tags.isdisjoint(note.given_tags)]
                return np.isin(rows["note"], np.array(having, np.uint64))
            case Topics():
                # Only a note's latest row has its trace.
                earlier, traces = rows["note"][~rows["latest"]].tolist(), rows["trace"].copy()
                await self.space.fetch(self.space.notes.load(earlier))
                notes = map(self.space.notes.get, earlier)
                traces[~rows["latest"]] = [note.trace if note else 0 for note in notes]
                return np.isin(traces, await self.traces(condition))

    async def _records(self, read: Read[Fields]) -> Fields:
        found = await self.space.get(read)
        self.bytes_read += sum(map(len, filter(None, found)))
        return found


def _fields(numbers: Sequence[int]) -> list[bytes]:
    return list(map(number_field, numbers[:_RECORDS_PER_CALL]))
