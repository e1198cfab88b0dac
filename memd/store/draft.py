"""The changes that one step makes to a space.

A step reads through its draft, decides in Python, and commits everything at once. The commit
holds only if nothing else was committed since the draft was opened. So steps on a space are
serial whatever becomes of leases, and a forget can never race with the work that it undoes.
"""

import secrets
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from memd import metrics, wire
from memd.connection import Command, Script
from memd.keys import SpaceKeys
from memd.store.addresses import turn_of
from memd.store.ids import digest, note_id
from memd.store.indexes import postings, tags
from memd.store.indexes.vectors import Collection, Floats, Nearest
from memd.store.reads import Read, Table, at_hand, decoder, in_parts, number_field, read_items
from memd.store.records import work
from memd.store.records.rows import decode_row, encode_row
from memd.store.records.state import encode_state
from memd.store.records.turns import Receipt, TurnRecord
from memd.store.space import SCRIPTS, Space, Store, snapshot_keys

CHANGES_KEPT = 10_000
CHANGES_TTL = 24 * 3600

_VIEW = [SCRIPTS / name for name in ("snapshot.lua", "waiting.lua")]
_BEGIN = Script(SCRIPTS / "reading.lua", *_VIEW, SCRIPTS / "begin.lua")
_BODY = [*_VIEW, *(SCRIPTS / name for name in ("postings.lua", "vectors.lua", "commit.lua"))]
_COMMIT = Script(SCRIPTS / "unless_full.lua", *_BODY)
_COMMIT_EVEN_WHEN_FULL = Script(SCRIPTS / "even_when_full.lua", *_BODY)
_HEAD = Script(SCRIPTS / "head.lua")
_HEAD_BYTES = 1024 * 1024
_FEW_TURNS = 8


class Stale(Exception):
    """Another commit came first. Nothing was written; read again."""


class Draft(Space):
    def __init__(self, store: Store, name: str, keys: SpaceKeys, seen: Sequence[Any]) -> None:
        *snapshot, self._short_inbox, self._short_queue = seen
        super().__init__(store, name, keys, snapshot)
        self.rows = Table(keys.rows, number_field, decode_row, encode_row)
        self.receipts: Table[str, Receipt] = Table(
            keys.receipts, lambda id: number_field(digest(id)), decoder(Receipt)
        )
        self.forgotten = Table(keys.forgotten, number_field, decoder(dict[int, int]))
        self.forgotten_key: Table[str, bytes] = Table(keys.forgotten, str.encode, decoder(bytes))
        self.sources: Table[int, str] = Table(
            keys.forgotten, lambda hash: b"s" + number_field(hash), decoder(str)
        )
        self.terms = postings.Edits(keys.terms, postings.TERM.itemsize)
        self.facets = postings.Edits(keys.facets, postings.FACET.itemsize)
        self.outgoing = work.Outgoing()
        self.derived: list[str] = []
        """The entries of the turns that this commit makes recallable."""
        self.has_announced = False
        self.is_rebuilding = False
        """Notes that go are about to be made again, so nothing is news and feedback stays."""
        self._commands: list[Command] = []
        self._jobs: list[bytes] = []

    @classmethod
    async def open(cls, store: Store, name: str) -> "Draft":
        keys = store.keys.space(name)
        return cls(store, name, keys, await store.redis.call(*_BEGIN(snapshot_keys(keys))))

    async def reopen(self) -> "Draft":
        """The same version with none of these changes. Raises `Stale` if it has passed."""
        draft = await Draft.open(self.store, self.name)
        if draft.version != self.version:
            raise Stale
        return draft

    async def fetch(self, *reads: Read[Any]) -> None:
        """Raises `Stale` rather than let a step act on records of two versions."""
        reads, self._deferred = (*reads, *self._deferred), []
        check = [("HGET", self.keys.state, "version")] * any(read.commands for read in reads)
        versions = Read(check, list)
        await super().fetch(*reads, versions)
        if any((version or b"") != self.version for version in versions.value):
            raise Stale
        await self.give_way()

    async def give_way(self) -> None:
        """A few turns have somebody waiting for them, and an import can afford to pause."""
        if self.store.give_way and self.inbox_length + self.queue_length > _FEW_TURNS:
            await self.store.give_way()

    async def nearest(self, collection: Collection, vectors: Floats, k: int) -> list[Nearest]:
        """During a move the index also has the former embedder's vectors. Those are left out."""
        found = await super().nearest(collection, vectors, k)
        if self.state.reindex.former is None or collection == "topics":
            return found
        rows = await self.find(self.rows, {a for each in found for a in each.ids.tolist()})
        current = [r.address for r in rows if r.generation == self.state.embedding.generation]
        kept = (np.isin(each.ids, np.array(current, np.uint64)) for each in found)
        return [
            Nearest(ids[keep], cosines[keep])
            for (ids, cosines), keep in zip(found, kept, strict=True)
        ]

    async def load_occurrences(self, addresses: Sequence[int] | set[int]) -> None:
        """With their rows and their turns."""
        turns = self.turns.load(map(turn_of, addresses))
        await self.fetch(self.rows.load(addresses), self.occurrences.load(addresses), turns)

    def read_inbox(self, limit: int) -> Read[list[work.Arrival]]:
        if self._short_inbox is not None:
            return at_hand(self._short_inbox[:limit], work.decode_arrival)
        return read_items(_HEAD([self.keys.inbox], [limit, _HEAD_BYTES]), work.decode_arrival)

    def read_queue(self, limit: int, start: int = 0) -> Read[list[work.Job]]:
        if self._short_queue is not None:
            return at_hand(self._short_queue[start : start + limit], work.decode_job)
        return read_items(("LRANGE", self.keys.queue, start, start + limit - 1), work.decode_job)

    def write(self, *commands: Command) -> None:
        """Add commands to the commit. Each has one key, as its first argument."""
        self._commands += commands

    def relate(self, member: bytes) -> None:
        self.write(("ZADD", self.keys.relations, 0, member))

    def unrelate(self, member: bytes) -> None:
        self.write(("ZREM", self.keys.relations, member))

    def finish_arrivals(self, count: int) -> None:
        self.write(("LTRIM", self.keys.inbox, count, -1))

    def enqueue(self, job: work.Job) -> None:
        self._jobs.append(work.encode(job))

    @property
    def has_jobs(self) -> bool:
        """Whether any wait in the queue, counting those that this step adds."""
        return bool(self.queue_length or self._jobs)

    def finish_jobs(self, count: int, unfinished: work.Job | None = None) -> None:
        """Drop the first jobs, and record how far the next one got."""
        self.write(("LTRIM", self.keys.queue, count, -1))
        if unfinished:
            self.write(("LSET", self.keys.queue, 0, work.encode(unfinished)))

    def reply(
        self,
        to: str | None,
        reply: wire.Stored
        | wire.Recorded
        | wire.Recognised
        | wire.Forgotten
        | wire.Done
        | wire.Error,
    ) -> None:
        if to is not None:
            self.outgoing.replies.append((to, reply.id, msgspec.json.encode(reply)))

    def announce(self, kind: wire.ChangeKind, note: int | None, turn: TurnRecord | None) -> None:
        """Add an entry to the space's `changes` stream."""
        if self.is_rebuilding:
            return
        self.has_announced = True
        self.state.issued.change += 1
        fields = (
            *("kind", kind, "note", "" if note is None else note_id(note)),
            *("turn", turn.id if turn else "", "agent", (turn and turn.agent) or ""),
            *("seq", self.state.issued.change),
        )
        self.write(("XADD", self.keys.changes, "MAXLEN", "~", CHANGES_KEPT, "*", *fields))

    async def commit(self, *, even_when_full: bool = False) -> "Draft":
        """Write everything or nothing, and return a draft for the next step. Raises `Stale`."""
        version = secrets.token_hex(8)
        commands = self._writes(version)
        written = (command[1] for command in commands)
        fences = self.keys.receipts, self.keys.forgotten, self.keys.gaps, self.keys.lapsed
        keys = dict.fromkeys([*snapshot_keys(self.keys), *fences, *written])
        is_empty = not (self.state.size.turns or self.state.size.dead)
        arguments = [self.version, version, encode_state(self.state), int(is_empty)]
        for command in commands:
            arguments += len(command), *command
        script = _COMMIT_EVEN_WHEN_FULL if even_when_full else _COMMIT
        [seen] = await self.store.redis.batch([script(list(keys), arguments)], replicated=True)
        if seen is None:
            raise Stale
        if hot := self.store.hot:
            hot.follow(self.keys.state, self.version, version.encode(), commands)
        draft = Draft(self.store, self.name, self.keys, seen)
        # Making notes of new turns is most often what comes next.
        draft.turns.keep_added(self.turns)
        draft.bodies.keep_added(self.bodies)
        for entry in self.derived:
            metrics.RECALLABLE.observe(max(draft.now / 1e6 - wire.entry_order(entry)[0] / 1e3, 0))
        return draft

    def parts(self) -> list[Table[Any, Any] | postings.Edits]:
        """All whose changes a commit writes. A new table goes here too."""
        return [
            *(self.turns, self.bodies, self.ids, self.current, self.sessions),
            *(self.feedback, self.corrections, self.annotations),
            *(self.dead, self.dead_events),
            *(self.receipts, self.forgotten, self.forgotten_key, self.sources),
            *(self.notes, self.occurrences, self.rows, self.terms, self.facets),
            *(self.topics, self.descriptions, self.captions, self.backlog),
        ]

    def _writes(self, version: str) -> list[Command]:
        commands = [command for part in self.parts() for command in part.writes()]
        if self.state.stamp.has_labels:
            commands += tags.writes(self.keys.relations, self.notes.edits())
        commands += self._commands
        commands += in_parts("RPUSH", self.keys.queue, self._jobs)
        if self.has_announced:
            commands.append(("EXPIRE", self.keys.changes, CHANGES_TTL))
        if self.outgoing != work.Outgoing():
            outgoing = msgspec.msgpack.encode(self.outgoing)
            commands.append(("HSET", self.keys.outbox, version, outgoing))
        return commands
