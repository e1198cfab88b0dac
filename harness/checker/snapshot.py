"""A space as the checks see it, and comparing what it holds with what it should."""

from collections import Counter, defaultdict

import msgspec

from memd.store.addresses import turn_of
from memd.store.records.annotations import Annotation
from memd.store.records.corrections import Corrections
from memd.store.records.notes import NoteRecord, Occurrence
from memd.store.records.rows import decode_row
from memd.store.records.state import decode_state
from memd.store.records.turns import Body, DeadLetter, TurnRecord


class Snapshot:
    """A space's keys as of one version, decoded."""

    def __init__(self, space, keys, stored, lasting, notices):
        self.name, self.keys, self.stored, self.lasting = space, keys, stored, lasting
        self.notices = [pairs(fields) for _, fields in notices]
        self.state = decode_state("", self.hash(keys.state).get(b"state"))
        self.turns = self.records(keys.turns, TurnRecord)
        self.bodies = self.records(keys.texts, Body)
        self.notes = self.records(keys.notes, NoteRecord)
        self.occurrences = self.records(keys.occurrences, Occurrence)
        self.corrections = self.records(keys.corrections, Corrections)
        self.annotations = self.records(keys.annotations, Annotation)
        self.rows = {int.from_bytes(a): decode_row(r) for a, r in self.hash(keys.rows).items()}
        self.letters = [
            msgspec.msgpack.decode(raw, type=DeadLetter)
            for field, raw in self.hash(keys.dead).items()
            if not field.startswith(b"event ")
        ]
        self.rows_of = defaultdict(list)
        for row in self.rows.values():
            self.rows_of[row.note].append(row)

    def hash(self, key):
        return pairs(self.stored.get(key, []))

    def scores(self, key):
        return {member: float(score) for member, score in self.hash(key).items()}

    def records(self, key, kind):
        decode = msgspec.msgpack.Decoder(kind).decode
        return {int.from_bytes(field): decode(raw) for field, raw in self.hash(key).items()}

    def topic_records(self, letter, kind):
        found = self.hash(self.keys.topics).items()
        decode = msgspec.msgpack.Decoder(kind).decode
        return {int(field[1:]): decode(raw) for field, raw in found if field[:1] == letter}

    def references(self):
        yield from compare("text", list(self.bodies), list(self.turns))
        yield from compare("occurrence", list(self.occurrences), list(self.rows))
        yield from compare("note", list(self.notes), list(self.rows_of))
        yield from (f"row without a turn: {a}" for a in self.rows if turn_of(a) not in self.turns)
        for note in self.notes.values():
            if note.latest not in self.rows:
                yield f"note {note.number} names a row that is gone"
            for edge in note.edges:
                if edge.note not in self.notes:
                    yield f"dangling link: {note.number} to {edge.note}"


def compare(what, stored, expected):
    """Multisets, so that something stored twice shows too."""
    stored, expected = (
        Counter(side.items() if isinstance(side, dict) else side) for side in (stored, expected)
    )
    yield from (f"stale {what}: {item!r}" for item in stored - expected)
    yield from (f"missing {what}: {item!r}" for item in expected - stored)


def pairs(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))
