"""One space, as a request or a step reads it.

A space is a fixed set of keys, whatever it holds:

    state        hash        `State`, its version, and the last entry delivered
    inbox        list        events that wait to be applied, in entry order
    queue        list        jobs that wait for the model
    outbox       hash        replies that are committed but not yet sent
    receipts     hash        digest of a forget's id -> digest of its target, turns erased, when
    turns, texts hashes      address -> `TurnRecord`, `Body`
    names        hash        a turn's id or a key -> address
    sessions     hash        name -> `Session`
    speakers     sorted set  name, by number of turns
    timeline     sorted set  turns by time. A window is the same, for one session
    expiry       sorted set  turns and dead letters by deadline
    feedback     hash        note -> ratings
    corrections  hash        note -> its marks, and the turns that replace it
    dead         hash        entry -> `DeadLetter`, and the event's fields
    forgotten, gaps, lapsed  hashes of the turns that were erased, see `forgotten`
    facets       sorted set  see `postings`
    annotations  hash        what an LLM wrote, see `annotations`
    unread, unsummarised     sorted sets of the turns and sessions that wait for it

From those, the rest can be rebuilt:

    notes        hash        note -> `NoteRecord`
    occurrences  hash        address -> `Occurrence`
    rows         hash        address -> `Row`
    terms        sorted set  see `postings`
    relations    sorted set  see `relations`
    topics       hash        see `topics`

A `Space` lives for one request or step. Between requests a worker keeps only what `hot` says.
"""

import struct
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from memd import wire
from memd.connection import Command, Connection, Script
from memd.errors import NeedsOperator
from memd.keys import Keys, SpaceKeys
from memd.store.hot import HotSpaces
from memd.store.indexes import postings, relations
from memd.store.indexes.back_ends import Indexes
from memd.store.indexes.bridge import Bridge, merge
from memd.store.indexes.relations import Place
from memd.store.indexes.vectors import Collection, Floats, Nearest, VectorIndex
from memd.store.reads import (
    Fields,
    Read,
    Table,
    at_hand,
    decoder,
    number_field,
    read_fields,
    read_items,
)
from memd.store.records.annotations import Annotation
from memd.store.records.corrections import UNCORRECTED, Corrections
from memd.store.records.notes import NoteRecord, Occurrence, Rating
from memd.store.records.rows import Addresses, Rows, decode_rows
from memd.store.records.state import decode_state
from memd.store.records.topics import Backlog, Caption, Description, Direction, Topic, topic_field
from memd.store.records.turns import Body, DeadLetter, Session, TurnRecord
from memd.store.times import SECOND
from memd.store.turn_table import TurnTable

K = TypeVar("K")
T = TypeVar("T")

SCRIPTS = Path(__file__).with_name("lua")
MOST_SPEAKERS = 256
_OPEN = Script(SCRIPTS / "reading.lua", SCRIPTS / "snapshot.lua", SCRIPTS / "open.lua")
_TIMELINE_MEMBER = struct.Struct(">IQ")


class Store(NamedTuple):
    redis: Connection
    keys: Keys
    indexes: Indexes
    hot: HotSpaces | None = None
    give_way: Callable[[], Awaitable[None]] | None = None
    """A step calls it between its parts, to let the worker's requests go first."""

    async def open(self, name: str, *ahead: Command, first: Sequence[Command] = ()) -> "Space":
        """Other commands may share the round trip, and the space has their replies.

        `ahead` are its own, and run after it is opened. `first` run before, and may have any key.
        """
        keys, replies = self.keys.space(name), []
        if first and self.redis.topology.kind == "cluster":
            # Only one server keeps the order of a batch.
            replies = await self.redis.batch(first)
        replies += await self.redis.batch([*first[len(replies) :], snapshot_command(keys), *ahead])
        space = Space(self, name, keys, replies.pop(len(first)))
        space.read_ahead = dict(zip([*first, *ahead], replies, strict=True))
        return space


class Space:
    def __init__(self, store: Store, name: str, keys: SpaceKeys, seen: Sequence[Any]) -> None:
        self.store = store
        self.name = name
        self.keys = keys
        version, state, seconds, micros, arrival, job, inbox, queue, expiry, outbox = seen
        self.version: bytes = version or b""
        self.state = decode_state(name, state)
        self.now = int(seconds) * SECOND + int(micros)
        self.inbox_length: int = inbox
        self.queue_length: int = queue
        self.oldest_waiting = min(
            (wire.entry_order(e.decode()) for e in (arrival, job) if e), default=None
        )
        self.next_expiry = int(float(expiry)) if expiry else None
        self.has_outgoing = bool(outbox)
        self.bridge: Bridge | None = None
        """Set by a recall while the space moves to another embedder."""
        self.read_fields: Callable[..., Read[Fields]] = read_fields
        self.read_ahead: dict[Command, Any] = {}
        self._deferred: list[Read[Any]] = []

        self.turns = TurnTable(keys.turns)
        self.bodies = Table(keys.texts, number_field, decoder(Body))
        self.notes = Table(keys.notes, number_field, decoder(NoteRecord))
        self.occurrences = Table(keys.occurrences, number_field, decoder(Occurrence))
        self.feedback = Table(keys.feedback, number_field, decoder(list[Rating]))
        self.corrections = Table(keys.corrections, number_field, decoder(Corrections))
        self.ids: Table[str, int] = Table(keys.names, lambda id: b"t" + id.encode(), decoder(int))
        self.current: Table[str, int] = Table(
            keys.names, lambda key: b"k" + key.encode(), decoder(int)
        )
        self.sessions = Table(keys.sessions, str.encode, decoder(Session))
        self.dead = Table(keys.dead, str.encode, decoder(DeadLetter))
        self.dead_events: Table[str, list[bytes]] = Table(
            keys.dead, lambda entry: b"event " + entry.encode(), decoder(list[bytes])
        )
        self.annotations = Table(keys.annotations, number_field, decoder(Annotation))
        self.topics = Table(keys.topics, topic_field(b"t"), decoder(Topic))
        self.descriptions = Table(keys.topics, topic_field(b"p"), decoder(Description))
        self.directions = Table(keys.topics, topic_field(b"p"), decoder(Direction))
        self.captions = Table(keys.topics, topic_field(b"c"), decoder(Caption))
        self.backlog = Table(keys.topics, topic_field(b"b"), decoder(Backlog))

    def use_hot_records(self) -> None:
        """For a request: from here on, ask Redis only for records that the worker lacks."""
        if hot := self.store.hot:
            hot.see(self.keys.state, self.version)
            self.read_fields = partial(hot.read, self.keys.state, self.version)
            for table in (
                *(self.turns, self.bodies, self.notes, self.occurrences, self.corrections),
                *(self.annotations, self.topics, self.descriptions, self.directions),
            ):
                table.read_fields = self.read_fields

    @cached_property
    def index(self) -> VectorIndex:
        """The back end that holds this space's vectors."""
        name = self.state.embedding.index or self.store.indexes.chosen
        if name not in self.store.indexes.available:
            raise NeedsOperator(
                f"space {self.name!r} uses the index {name}, which this Redis lacks"
            )
        return self.store.indexes.available[name]

    @property
    def is_erasing(self) -> bool:
        """Whether words that are forgotten or expired may still be in what other notes borrowed."""
        has_expired = self.next_expiry is not None and self.next_expiry <= self.now
        return has_expired or self.state.forget.event is not None

    @property
    def notes_going(self) -> set[str]:
        """The ids of the notes that are being forgotten."""
        return set(self.state.forget.event.note_ids if self.state.forget.event else ())

    def hides(self, turn: TurnRecord) -> bool:
        """Whether a turn has expired or is being forgotten, and only waits to be erased."""
        forget = self.state.forget.event
        return turn.has_expired(self.now) or (
            forget is not None
            and (
                forget.all
                or forget.turn == turn.id
                or forget.session == turn.session
                or (forget.key is not None and forget.key in (turn.key, turn.amends))
            )
        )

    def corrections_of(self, note: int) -> Corrections:
        """They must be loaded, unless the space has none."""
        return (self.corrections.get(note) if self.state.size.corrected else None) or UNCORRECTED

    def disagreement(self, embedder: str) -> str | None:
        """Why a worker with that embedder and this store's index may not use the vectors."""
        for verb, recorded, own in (
            ("embedded", self.state.embedding.embedder, embedder),
            ("indexed", self.state.embedding.index, self.store.indexes.chosen),
        ):
            if recorded not in (None, own):
                return (
                    f"space {self.name!r} was {verb} with {recorded}, this worker uses {own}; "
                    f"run memd reindex --space {self.name!r}"
                )
        return None

    async def fetch(self, *reads: Read[Any]) -> None:
        """Do the reads, and any that were deferred, in one round trip."""
        reads, self._deferred = (*reads, *self._deferred), []
        commands = [command for read in reads for command in read.commands]
        replies = await self.store.redis.batch(commands) if commands else []
        start = 0
        for read in reads:
            read.value = read.parse(replies[start : (start := start + len(read.commands))])

    def defer(self, *reads: Read[Any]) -> None:
        """Leave reads to the next `fetch`, so that they cost no round trip of their own."""
        self._deferred += reads

    async def get(self, read: Read[T]) -> T:
        await self.fetch(read)
        return read.value

    async def find(self, table: Table[K, T], keys: Iterable[K]) -> list[T]:
        """Load records, and return those that exist."""
        keys = list(keys)
        await self.fetch(table.load(keys))
        return table.found(keys)

    async def find_one(self, table: Table[K, T], key: K) -> T | None:
        await self.fetch(table.load([key]))
        return table.get(key)

    async def nearest(self, collection: Collection, vectors: Floats, k: int) -> list[Nearest]:
        """With vector sets, this takes the deferred reads along."""
        found = await self.index.search(
            self.keys, collection, vectors, k, lambda commands: self.get(Read(commands, list))
        )
        if self.bridge is None or collection == "topics":
            return found
        former = await self.index.search(self.keys, collection, self.bridge.carry(vectors), k)
        return list(map(merge, found, former))

    def read_rows(
        self, addresses: Addresses | Sequence[int], *, is_scan: bool = False
    ) -> Read[Rows]:
        """The rows that exist at these addresses, in the same order.

        A scan reads thousands only once, so it must not push other records out of the worker.
        """
        fields = np.asarray(addresses, ">u8").view("V8").tolist()
        state = self.state
        return (read_fields if is_scan else self.read_fields)(self.keys.rows, fields).then(
            lambda found: decode_rows(
                found,
                state.embedding.dimensions,
                state.embedding.generation,
                self.bridge.carry if self.bridge else None,
            ),
        )

    def read_terms(
        self, terms: Sequence[str], limit: int | None, *, past: bool = False
    ) -> Read[list[postings.Postings]]:
        digests = [postings.term_key(term, past=past) for term in terms]
        return postings.read_lists(self.keys.terms, postings.TERM, digests, limit)

    def read_facets(
        self, facets: Sequence[int], limit: int | None = None
    ) -> Read[list[postings.Postings]]:
        return postings.read_lists(self.keys.facets, postings.FACET, facets, limit)

    def read_repeats(
        self, notes: Iterable[int], limit: int, until: int | None = None
    ) -> Read[list[list[Place]]]:
        """The latest places of each note, latest first. One that was never repeated has none."""
        prefixes = [relations.repeats_of(note) for note in notes]
        return relations.read_places(self.keys.relations, prefixes, limit, until)

    def read_set_aside(self, notes: Iterable[int], limit: int) -> Read[list[list[int]]]:
        """For each note, some of the set-aside turns that should have made it."""
        return self._read_numbers(map(relations.set_aside_with, notes), limit)

    def read_replaced(self, turns: Iterable[int]) -> Read[list[list[int]]]:
        """For each turn's address, the notes that it replaces."""
        return self._read_numbers(map(relations.replaced_by, turns), -1)

    def _read_numbers(self, prefixes: Iterable[bytes], limit: int) -> Read[list[list[int]]]:
        return relations.read_tails(self.keys.relations, list(prefixes), limit).then(
            lambda found: [list(map(int.from_bytes, tails)) for tails in found]
        )

    def read_speakers(self) -> Read[list[str]]:
        """Those who speak most."""
        return self._read_items(speakers_command(self.keys), bytes.decode)

    def read_window(self, session: str) -> Read[list[int]]:
        """The addresses of a window's turns, oldest first."""
        command = window_command(self.keys, session)
        return self._read_items(command, lambda member: _TIMELINE_MEMBER.unpack(member)[1])

    def _read_items(self, command: Command, parse: Callable[[bytes], T]) -> Read[list[T]]:
        if command in self.read_ahead:
            return at_hand(self.read_ahead[command], parse)
        return read_items(command, parse)

    def read_timeline(self, since: int | None, until: int | None, limit: int) -> Read[list[Place]]:
        """The latest turns between two times, both included, latest first."""
        low, high = _bounds(since, until)
        page = ("BYSCORE", "REV", "LIMIT", 0, limit, "WITHSCORES")
        return Read([("ZRANGE", self.keys.timeline, high, low, *page)], _places)

    def read_timeline_runs(self, ranks: Sequence[int], length: int) -> Read[list[Place]]:
        """The turns that follow each of some positions in the timeline."""
        return Read(
            [("ZRANGE", self.keys.timeline, at, at + length - 1, "WITHSCORES") for at in ranks],
            lambda replies: [place for reply in replies for place in _places([reply])],
        )

    def count_timeline(self, since: int | None, until: int | None) -> Read[int]:
        return Read([("ZCOUNT", self.keys.timeline, *_bounds(since, until))], lambda r: r[0])

    async def walk_timeline(
        self, start: tuple[int, int] | None, limit: int, *, backwards: bool
    ) -> list[Place]:
        """The turns that follow a time and serial, in either direction. That turn may be gone."""
        keys, bounds = [self.keys.timeline], start or ("", "")
        return _places(
            [await self.store.redis.call(*_WALK(keys, [int(backwards), limit, *bounds]))]
        )


_WALK = Script(SCRIPTS / "walk.lua")


def snapshot_command(keys: SpaceKeys) -> tuple[Any, ...]:
    """The command whose reply makes a `Space`."""
    return _OPEN(snapshot_keys(keys))


def speakers_command(keys: SpaceKeys) -> Command:
    return "ZRANGE", keys.speakers, 0, MOST_SPEAKERS - 1, "REV"


def window_command(keys: SpaceKeys, session: str) -> Command:
    return "ZRANGE", keys.window(session), 0, -1


def snapshot_keys(keys: SpaceKeys) -> list[str]:
    return [keys.state, keys.inbox, keys.queue, keys.expiry, keys.outbox]


def timeline_member(turn: TurnRecord) -> bytes:
    """Its serial comes first, so turns of one instant sort in entry order."""
    return _TIMELINE_MEMBER.pack(turn.serial, turn.address)


def _places(replies: list[Any]) -> list[Place]:
    return [
        Place(int(float(at)), *_TIMELINE_MEMBER.unpack(member))
        for member, at in zip(replies[0][::2], replies[0][1::2], strict=True)
    ]


def _bounds(since: int | None, until: int | None) -> tuple[int | str, int | str]:
    return "-inf" if since is None else since, "+inf" if until is None else until
