"""The ways to find notes: vectors, topics, postings and relations."""

import struct
from collections import defaultdict
from typing import get_args

import msgspec

from harness.checker.snapshot import compare
from memd.store.addresses import turn_of
from memd.store.ids import digest
from memd.store.indexes import postings, relations, tags
from memd.store.indexes.relations import Place
from memd.store.indexes.vectors import Collection
from memd.store.records import topics
from memd.store.records.turns import Session


def check_vectors(space):
    stored = [name.decode() for name in space.stored.get(space.keys.vector_names, [])]
    hashes = [key.split("}:")[1] for key in space.stored if key.startswith(space.keys.vector(""))]
    yield from compare("vector hash", hashes, stored)
    for name in get_args(Collection):
        stored += [f"{name}:{int(id)}" for id in space.stored.get(space.keys.vectors(name), [])]
    expected = [
        f"{'past' if row.outdated else 'notes'}:{row.address}"
        for row in (space.rows[note.latest] for note in space.notes.values())
        if row.is_readable and not row.echo and row.generation == space.state.embedding.generation
    ]
    descriptions = space.topic_records(b"p", topics.Description)
    expected += [f"topics:{number}" for number, each in descriptions.items() if each.quantized]
    yield from compare("vector", stored, expected)


def check_topics(space):
    tree = space.topic_records(b"t", topics.Topic)
    traces = [topic for topic in tree.values() if topic.level == topics.TRACE]
    filed = [(trace.number, address) for trace in traces for address in trace.members]
    current = [
        (note.trace, row.address)
        for note in space.notes.values()
        if not (row := space.rows[note.latest]).outdated
        and row.generation == space.state.embedding.generation
    ]
    yield from compare("member of a trace", filed, current)
    inner = [topic for topic in tree.values() if topic.level != topics.TRACE]
    children = [(topic.number, child) for topic in inner for child in topic.members]
    parents = [(topic.parent, topic.number) for topic in tree.values() if topic.number]
    yield from compare("child of a topic", children, parents)

    under = defaultdict(set)
    for note in space.notes.values():
        number = (
            note.trace
            if space.rows[note.latest].generation == space.state.embedding.generation
            else 0
        )
        while number in tree and number != topics.ROOT:
            under[number].add(note.number)
            number = tree[number].parent
    sizes = {number: topic.notes for number, topic in tree.items() if number}
    yield from compare("size of a topic", sizes, {n: len(each) for n, each in under.items()})
    descriptions = space.topic_records(b"p", topics.Description)
    yield from compare("description", list(descriptions), list(sizes))
    sources = [(number, profile.summary) for number, profile in descriptions.items()]
    sources += [(n, c.sources) for n, c in space.topic_records(b"c", topics.Caption).items()]
    for number, notes in sources:
        if not under[number].issuperset(notes):
            yield f"topic {number} is described by a note that it does not hold"


def check_postings(space):
    terms, facets = Postings(), Postings()
    for address, row in space.rows.items():
        postings.edit_terms(terms, row, space.occurrences[address].terms, add=True)
    for turn in space.turns.values():
        postings.edit_facets(facets, turn, postings.facets_of(turn), add=True)
    for key, expected, width in (
        (space.keys.terms, terms, postings.TERM.itemsize),
        (space.keys.facets, facets, postings.FACET.itemsize),
    ):
        stored = []
        for block in space.hash(key):
            term, first, last = struct.unpack_from(">QII", block)
            for start in range(16, len(block), width):
                stored.append((term, posting := block[start : start + width]))
                turn = space.turns.get(turn_of(int.from_bytes(posting[:8], "little")))
                if turn and not first <= turn.serial <= last:
                    yield f"a posting of turn {turn.id!r} is in the wrong block"
        yield from compare("posting", stored, expected)


def check_relations(space):
    stored = set(space.hash(space.keys.relations))
    expected = [
        relations.shown_to(turn) + number.to_bytes(8)
        for number, record in space.annotations.items()
        for turn in record.turns
    ]
    for number, rows in space.rows_of.items():
        places = [relations.repeats_of(number) + Place(*row.order).packed() for row in rows]
        # A note that was never repeated needs none; one that was may be down to one again.
        expected += places if len(rows) > 1 or places[0] in stored else []
        expected += tags.entries(space.notes[number]) if space.state.stamp.has_labels else []
        expected += space.notes[number].listed
        if standing := space.notes[number].standing:
            expected.append(relations.standing(standing, number))
    for turn in space.turns.values():
        expected += [relations.set_aside_with(n) + turn.address.to_bytes(8) for n in turn.unmade]
        if turn.key:
            place = Place(*turn.order, turn.address)
            expected.append(relations.versions_of(digest(turn.key)) + place.packed())
    for number, corrections in space.corrections.items():
        expected += relations.of_corrections(number, corrections)
    if space.state.stamp.lists_sessions:
        places = defaultdict(list)
        for turn in space.turns.values():
            places[turn.session].append(place := Place(*turn.order, turn.address))
            expected.append(relations.turns_in(turn.session) + place.packed())
            if turn.message_id:
                wordings = relations.wordings_of(turn.session, turn.message_id)
                expected.append(wordings + turn.address.to_bytes(8))
        expected += [relations.LAST_TURNS + max(own).packed() for own in places.values()]
        for name, raw in space.hash(space.keys.sessions).items():
            last = msgspec.msgpack.decode(raw, type=Session).last
            if last != max(places[name.decode()], default=None):
                yield f"session {name} has the wrong last turn"
    for letter in space.letters:
        expected += [
            relations.dead_under("note", note) + letter.entry.encode() for note in letter.notes
        ]
        own = [(field, getattr(letter, field)) for field in ("id", "session", "key")]
        for field, value in {*own, *letter.guesses}:
            if value is not None:
                expected.append(relations.dead_under(field, value) + letter.entry.encode())
    yield from compare("relation", stored, expected)


class Postings(list):
    def edit(self, add, term, serial, posting):
        self.append((term, posting))
