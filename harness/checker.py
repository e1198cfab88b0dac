"""Reads a whole space, and says where its keys disagree with one another.

`link` is anything with `.redis` and `.keys`: `memory.transport`, or a worker's `store`.
"""

import base64
import re
import struct
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import get_args
from urllib.parse import quote, unquote

import anyio
import msgspec

from memd.facts import profile, verdicts
from memd.store.addresses import CLOCK_SLACK, turn_of
from memd.store.dead import EXPIRY_MARK
from memd.store.ids import digest, note_number, voice
from memd.store.indexes import postings, relations, tags
from memd.store.indexes.relations import Place
from memd.store.indexes.vectors import Collection
from memd.store.records import topics
from memd.store.records.annotations import Annotation
from memd.store.records.corrections import UNCORRECTED, Corrections, Mark, Replacement
from memd.store.records.labels import note_kind
from memd.store.records.notes import NoteRecord, Occurrence
from memd.store.records.rows import decode_row
from memd.store.records.state import decode_state
from memd.store.records.turns import Body, DeadLetter, Session, TurnRecord
from memd.store.space import timeline_member
from memd.text.sentences import sentences

_DUMP = {
    b"string": ("GET",),
    b"hash": ("HGETALL",),
    b"list": ("LRANGE", 0, -1),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1, "WITHSCORES"),
    b"stream": ("XRANGE", "-", "+"),
    b"vectorset": ("VRANDMEMBER", 100_000_000),
}


async def check(link, space, timeout=60):
    """Wait until the space has no work left, then fail if anything in it is wrong."""
    await at_rest(link, space, timeout)
    found = await problems(link, space)
    assert not found, "\n".join(found[:20])


async def at_rest(link, space, timeout=60):
    keys = link.keys.space(space)
    with anyio.fail_after(timeout):
        while True:
            events = await link.redis.call("XLEN", link.keys.events)
            waiting = await link.redis.call("EXISTS", keys.inbox, keys.queue, keys.outbox)
            state = _state(await link.redis.call("HGET", keys.state, "state"))
            if not (
                events
                or waiting
                or state.reindex.is_running
                or state.is_moving
                or state.migration.is_running
                or state.topics.untidy
                or state.llm.loose_labels
            ):
                return
            await anyio.sleep(0.02)


async def problems(link, space):
    """All that is wrong with a space at rest, one line each."""
    keys = link.keys.space(space)
    while True:
        version = await link.redis.call("HGET", keys.state, "version")
        stored = await dump(link, f"{link.keys.prefix}:*{{{quote(space, safe='')}}}:*")
        lifetimes = await link.redis.batch([("PTTL", key) for key in stored])
        notices = await link.redis.call("XRANGE", link.keys.dead, "-", "+")
        if version == await link.redis.call("HGET", keys.state, "version"):
            break
    lasting = {key for key, left in zip(stored, lifetimes, strict=True) if left == -1}
    return list(Snapshot(space, keys, stored, lasting, notices).problems())


async def where_is(link, word, *, replies=False):
    """The keys whose name or content holds a word, in any case. Sent replies count if asked."""
    needle, prefix = word.casefold(), link.keys.prefix
    return sorted(
        key
        for key, content in (await dump(link, f"{prefix}:*")).items()
        if (replies or not key.startswith(link.keys.replies("")))
        and any(needle in text.casefold() for text in (unquote(key), *_texts(content)))
    )


async def dump(link, pattern):
    """Each matching key's whole content."""
    shards = await link.redis.on_primaries("KEYS", pattern)
    names = [name for shard in shards for name in shard]
    kinds = await link.redis.batch([("TYPE", name) for name in names])
    found = {name: _DUMP[kind] for name, kind in zip(names, kinds, strict=True) if kind != b"none"}
    contents = await link.redis.batch([(c[0], name, *c[1:]) for name, c in found.items()])
    return {name.decode(): content for name, content in zip(found, contents, strict=True)}


def _texts(content):
    if isinstance(content, list):
        for part in content:
            yield from _texts(part)
    elif content:
        yield content.decode(errors="replace")
        # A rejected event waits in the inbox as JSON, where bytes are base64.
        for quoted in re.findall(rb'"([A-Za-z0-9+/]+=*)"', content):
            with suppress(ValueError):
                yield base64.b64decode(quoted).decode(errors="replace")


def _state(raw):
    return decode_state("", raw)


def _pairs(flat):
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _compare(what, stored, expected):
    """Multisets, so that something stored twice shows too."""
    stored, expected = (
        Counter(side.items() if isinstance(side, dict) else side) for side in (stored, expected)
    )
    yield from (f"stale {what}: {item!r}" for item in stored - expected)
    yield from (f"missing {what}: {item!r}" for item in expected - stored)


class Snapshot:
    """Each check works out what one key should hold from the others."""

    def __init__(self, space, keys, stored, lasting, notices):
        self.space, self.keys, self.stored, self.lasting = space, keys, stored, lasting
        self.notices = [_pairs(fields) for _, fields in notices]
        self.state = _state(self.hash(keys.state).get(b"state"))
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
        return _pairs(self.stored.get(key, []))

    def scores(self, key):
        return {member: float(score) for member, score in self.hash(key).items()}

    def records(self, key, kind):
        decode = msgspec.msgpack.Decoder(kind).decode
        return {int.from_bytes(field): decode(raw) for field, raw in self.hash(key).items()}

    def topic_records(self, letter, kind):
        found = self.hash(self.keys.topics).items()
        decode = msgspec.msgpack.Decoder(kind).decode
        return {int(field[1:]): decode(raw) for field, raw in found if field[:1] == letter}

    def problems(self):
        # The other checks follow these references, so they cannot run over broken ones.
        if broken := list(self.references()):
            yield from broken
            return
        for name in vars(Snapshot):
            if name.startswith("check_"):
                yield from getattr(self, name)()

    def references(self):
        yield from _compare("text", list(self.bodies), list(self.turns))
        yield from _compare("occurrence", list(self.occurrences), list(self.rows))
        yield from _compare("note", list(self.notes), list(self.rows_of))
        yield from (f"row without a turn: {a}" for a in self.rows if turn_of(a) not in self.turns)
        for note in self.notes.values():
            if note.latest not in self.rows:
                yield f"note {note.number} names a row that is gone"
            for edge in note.edges:
                if edge.note not in self.notes:
                    yield f"dangling link: {note.number} to {edge.note}"

    def check_counts(self):
        counted = {
            "turns": len(self.turns),
            "notes": len(self.notes),
            "occurrences": len(self.rows),
            "length": sum(row.length for row in self.rows.values()),
            "dead": len(self.letters),
            "corrected": len(self.corrections),
            "annotations": len(self.annotations),
        }
        stored = msgspec.structs.asdict(self.state.size) | msgspec.structs.asdict(self.state.llm)
        for name, count in counted.items():
            if stored[name] != count:
                yield f"wrong count of {name}: {stored[name]}, not {count}"
        speakers = Counter(turn.speaker.encode() for turn in self.turns.values() if turn.speaker)
        yield from _compare("speaker", self.scores(self.keys.speakers), dict(speakers))
        sessions = {
            name.decode(): msgspec.msgpack.decode(raw, type=Session).turns
            for name, raw in self.hash(self.keys.sessions).items()
        }
        in_use = Counter(turn.session for turn in self.turns.values())
        yield from _compare("session", sessions, dict(in_use))

    def check_names(self):
        turns = sorted(self.turns.values(), key=lambda turn: turn.order)
        latest = {turn.key: turn for turn in turns if turn.key}
        # A version dated far ahead gives way to a later update that is not older than the last.
        horizon = time.time_ns() // 1000 + CLOCK_SLACK
        for key, turn in {t.key: t for t in turns if t.key and t.at <= horizon}.items():
            ahead = latest[key]
            is_update = ahead.displaced_at is None or turn.at >= ahead.displaced_at
            if turn.serial > ahead.serial and is_update:
                latest[key] = turn
        current = {key: turn.address for key, turn in latest.items()}
        expected = [(b"t" + turn.id.encode(), turn.address) for turn in turns]
        expected += [(b"k" + key.encode(), address) for key, address in current.items()]
        names = {n: msgspec.msgpack.decode(a) for n, a in self.hash(self.keys.names).items()}
        yield from _compare("name", names, expected)
        for turn in turns:
            if turn.outdated != bool(turn.key and current[turn.key] != turn.address):
                yield f"turn {turn.id!r} is wrong about being outdated"

    def check_times(self):
        keys, turns = self.keys, self.turns.values()
        timeline = {timeline_member(turn): float(turn.at) for turn in turns}
        yield from _compare("timeline entry", self.scores(keys.timeline), timeline)
        homes = {timeline_member(turn): keys.window(turn.session) for turn in turns}
        for key in self.stored:
            if key.startswith(keys.window("")):
                yield from (f"stale entry in {key}" for m in self.hash(key) if homes.get(m) != key)
        letters = {EXPIRY_MARK + letter.entry.encode() for letter in self.letters}
        deadlines = {m: at for m, at in self.scores(keys.expiry).items() if m not in letters}
        expected = {t.address.to_bytes(8): float(t.expires) for t in turns if t.expires}
        yield from _compare("deadline", deadlines, expected)

    def check_pieces(self):
        expected = []
        for turn in self.turns.values():
            body = self.bodies[turn.address]
            if turn.size != len(body.text) or digest(body.text) not in turn.digests:
                yield f"turn {turn.id!r} does not match its text"
            if turn.notes and not turn.failed and body.spans is None:
                yield f"turn {turn.id!r} was never split"
            for address, (low, high) in enumerate(body.spans or [], turn.address):
                if (text := body.text[low:high]) and (not turn.failed or address in self.rows):
                    number = note_number(
                        self.space, voice(turn.speaker, turn.role), turn.origin, text
                    )
                    expected.append((address, text, number))
        pieces = [
            (address, self.occurrences[address].text, row.note)
            for address, row in self.rows.items()
            if not row.generated
        ]
        yield from _compare("piece", pieces, expected)
        for address, row in self.rows.items():
            turn = self.turns[turn_of(address)]
            if (row.address, row.at, row.serial) != (address, *turn.order):
                yield f"row {address} does not match its turn"
            if row.outdated != turn.outdated:
                yield f"row {address} is on the wrong shelf"
            if row.generation != self.state.embedding.generation and not turn.failed:
                yield f"row {address} was passed over by a reindex"

    def check_labels(self):
        has_labels, kept = self.state.stamp.has_labels, defaultdict(dict)
        for address, row in self.rows.items():
            occurrence, turn = self.occurrences[address], self.turns[turn_of(address)]
            spans = [(label.start, label.end) for label in occurrence.labels]
            if spans != (sentences(occurrence.text) if has_labels else []):
                yield f"the labels of occurrence {address} are not those of its sentences"
            marked = self.notes[row.note].marked_kind
            if marked and row.latest and row.kind != marked:
                yield f"row {address} does not have its marked kind"
            if (
                has_labels
                and not marked
                and row.kind != (turn.kind or note_kind(occurrence.labels))
            ):
                yield f"row {address} has the wrong kind"
            if has_labels and not row.generated:
                kept[turn.address][digest(occurrence.text)] = occurrence.packed_labels
        for address, body in self.bodies.items():
            if not self.turns[address].failed:
                yield from _compare("labels in a body", body.labels, kept[address])

    def check_profile(self):
        for number, note in self.notes.items():
            grades, listed = Counter(), []
            for row in self.rows_of[number]:
                turn, occurrence = self.turns[turn_of(row.address)], self.occurrences[row.address]
                embedding = self.state.embedding
                if occurrence.grades != profile.grade_sentences(turn, occurrence, row, embedding):
                    yield f"occurrence {row.address} has the wrong grades"
                if grade := max(occurrence.grades, default=0):
                    grades[grade] += 1
                    if not turn.kind and (turn.role != "user" or turn.source or row.generated):
                        yield f"note {number} is in the profile, though no user said it"
            yield from _compare(f"grade of note {number}", note.grades, dict(grades))
            if self.state.stamp.has_labels:
                corrections = self.corrections.get(number, UNCORRECTED)
                listed = profile.entries(note, self.rows[note.latest], corrections)
            yield from _compare(f"profile entry of note {number}", note.listed, listed)

    def check_notes(self):
        for number, note in self.notes.items():
            rows = self.rows_of[number]
            latest = max(rows, key=lambda row: row.order)
            if note.count != len(rows):
                yield f"wrong count in note {number}: {note.count}, not {len(rows)}"
            if [row.address for row in rows if row.latest] != [latest.address] or (
                note.latest != latest.address
            ):
                yield f"note {number} is wrong about its latest occurrence"
            if latest.trace != note.trace or (not latest.echo and latest.repeats != len(rows)):
                yield f"note {number} and its latest row disagree"
            if bool(latest.superseded_at) != note.outdated:
                yield f"the row of note {number} is wrong about being superseded"
        rated = map(int.from_bytes, self.hash(self.keys.feedback))
        if (
            not self.state.embedding.generation
        ):  # A reindex keeps feedback for notes that it means to remake.
            yield from (f"feedback without a note: {n}" for n in rated if n not in self.notes)

    def check_corrections(self):
        bare_pins = {turn.address for turn in self.turns.values() if turn.pin and not turn.notes}
        for number, corrections in self.corrections.items():
            if not corrections or not (number in self.notes or number in bare_pins):
                yield f"corrections without a note: {number}"
            if corrections.held:
                yield f"corrections still held for a queue that is empty: {number}"
            for each in corrections.replacements:
                turn = self.turns.get(each.turn)
                if not turn or turn.order != (each.at, each.serial) or turn.replaces is None:
                    yield f"note {number} is replaced by a turn that is gone"
        first_notes = {}
        for address in sorted(self.rows, reverse=True):
            first_notes[turn_of(address)] = self.rows[address].note
        for number, note in self.notes.items():
            corrections, row = self.corrections.get(number, UNCORRECTED), self.rows[note.latest]
            mark = verdicts.pin_mark(corrections)
            if (note.pinned, note.marked_kind) != (
                mark and mark.pin,
                verdicts.marked_kind(corrections),
            ):
                yield f"note {number} does not follow its marks"
            word = verdicts.last_word(corrections, (row.at, row.serial))
            said_in = {turn_of(each.address) for each in self.rows_of[number]}
            replaced = {e.note for e in note.edges if e.stated and not e.newer}
            links = [e for e in note.edges if e.kind == "replaces" and e.newer]
            successors = [e.note for e in links if not e.stated and e.note not in replaced]
            outdated, stated = bool(successors), []
            if isinstance(word, Replacement) and word.turn not in said_in:
                outdated, stated = True, [first_notes.get(word.turn)]
                successors = stated
            elif isinstance(word, Mark):
                outdated, successors = word.outdated, successors * word.outdated
            if note.outdated != outdated or note.superseded_by not in (successors or [None]):
                yield f"note {number} is wrong about what supersedes it"
            if [e.note for e in links if e.stated] not in (stated, []):
                yield f"note {number} has a stale link to its replacement"

    def check_links(self):
        edges = [(note.number, edge) for note in self.notes.values() for edge in note.edges]
        ends = [(own, e.note, e.kind, e.newer, e.annotation, e.stated) for own, e in edges]
        far_ends = {(other, own, kind, not newer, *by) for own, other, kind, newer, *by in ends}
        yield from _compare("link end", ends, far_ends)
        for own, other, kind, newer, _, stated in ends:
            mine, theirs = (self.rows[self.notes[number].latest] for number in (own, other))
            if (
                kind in ("revises", "replaces")
                and not stated
                and newer != (theirs.order > mine.order)
            ):
                yield f"the link from {own} to {other} points back in time"

    def check_vectors(self):
        stored = [name.decode() for name in self.stored.get(self.keys.vector_names, [])]
        hashes = [key.split("}:")[1] for key in self.stored if key.startswith(self.keys.vector(""))]
        yield from _compare("vector hash", hashes, stored)
        for name in get_args(Collection):
            stored += [f"{name}:{int(id)}" for id in self.stored.get(self.keys.vectors(name), [])]
        expected = [
            f"{'past' if row.outdated else 'notes'}:{row.address}"
            for row in (self.rows[note.latest] for note in self.notes.values())
            if row.is_readable
            and not row.echo
            and row.generation == self.state.embedding.generation
        ]
        descriptions = self.topic_records(b"p", topics.Description)
        expected += [f"topics:{number}" for number, each in descriptions.items() if each.quantized]
        yield from _compare("vector", stored, expected)

    def check_topics(self):
        tree = self.topic_records(b"t", topics.Topic)
        traces = [topic for topic in tree.values() if topic.level == topics.TRACE]
        filed = [(trace.number, address) for trace in traces for address in trace.members]
        current = [
            (note.trace, row.address)
            for note in self.notes.values()
            if not (row := self.rows[note.latest]).outdated
            and row.generation == self.state.embedding.generation
        ]
        yield from _compare("member of a trace", filed, current)
        inner = [topic for topic in tree.values() if topic.level != topics.TRACE]
        children = [(topic.number, child) for topic in inner for child in topic.members]
        parents = [(topic.parent, topic.number) for topic in tree.values() if topic.number]
        yield from _compare("child of a topic", children, parents)

        under = defaultdict(set)
        for note in self.notes.values():
            number = (
                note.trace
                if self.rows[note.latest].generation == self.state.embedding.generation
                else 0
            )
            while number in tree and number != topics.ROOT:
                under[number].add(note.number)
                number = tree[number].parent
        sizes = {number: topic.notes for number, topic in tree.items() if number}
        yield from _compare("size of a topic", sizes, {n: len(each) for n, each in under.items()})
        descriptions = self.topic_records(b"p", topics.Description)
        yield from _compare("description", list(descriptions), list(sizes))
        sources = [(number, profile.summary) for number, profile in descriptions.items()]
        sources += [(n, c.sources) for n, c in self.topic_records(b"c", topics.Caption).items()]
        for number, notes in sources:
            if not under[number].issuperset(notes):
                yield f"topic {number} is described by a note that it does not hold"

    def check_postings(self):
        terms, facets = Postings(), Postings()
        for address, row in self.rows.items():
            postings.edit_terms(terms, row, self.occurrences[address].terms, add=True)
        for turn in self.turns.values():
            postings.edit_facets(facets, turn, postings.facets_of(turn), add=True)
        for key, expected, width in (
            (self.keys.terms, terms, postings.TERM.itemsize),
            (self.keys.facets, facets, postings.FACET.itemsize),
        ):
            stored = []
            for block in self.hash(key):
                term, first, last = struct.unpack_from(">QII", block)
                for start in range(16, len(block), width):
                    stored.append((term, posting := block[start : start + width]))
                    turn = self.turns.get(turn_of(int.from_bytes(posting[:8], "little")))
                    if turn and not first <= turn.serial <= last:
                        yield f"a posting of turn {turn.id!r} is in the wrong block"
            yield from _compare("posting", stored, expected)

    def check_relations(self):
        stored = set(self.hash(self.keys.relations))
        expected = [
            relations.shown_to(turn) + number.to_bytes(8)
            for number, record in self.annotations.items()
            for turn in record.turns
        ]
        for number, rows in self.rows_of.items():
            places = [relations.repeats_of(number) + Place(*row.order).packed() for row in rows]
            # A note that was never repeated needs none; one that was may be down to one again.
            expected += places if len(rows) > 1 or places[0] in stored else []
            expected += tags.entries(self.notes[number]) if self.state.stamp.has_labels else []
            expected += self.notes[number].listed
            if standing := self.notes[number].standing:
                expected.append(relations.standing(standing, number))
        for turn in self.turns.values():
            if turn.key:
                place = Place(*turn.order, turn.address)
                expected.append(relations.versions_of(digest(turn.key)) + place.packed())
        for number, corrections in self.corrections.items():
            expected += relations.of_corrections(number, corrections)
        if self.state.stamp.lists_sessions:
            places = defaultdict(list)
            for turn in self.turns.values():
                places[turn.session].append(place := Place(*turn.order, turn.address))
                expected.append(relations.turns_in(turn.session) + place.packed())
            expected += [relations.LAST_TURNS + max(own).packed() for own in places.values()]
            for name, raw in self.hash(self.keys.sessions).items():
                last = msgspec.msgpack.decode(raw, type=Session).last
                if last != max(places[name.decode()], default=None):
                    yield f"session {name} has the wrong last turn"
        for letter in self.letters:
            expected += [
                relations.dead_under("note", note) + letter.entry.encode() for note in letter.notes
            ]
            own = [(field, getattr(letter, field)) for field in ("id", "session", "key")]
            for field, value in {*own, *letter.guesses}:
                if value is not None:
                    expected.append(relations.dead_under(field, value) + letter.entry.encode())
        yield from _compare("relation", stored, expected)

    def check_annotations(self):
        for number, record in self.annotations.items():
            for address, source in zip(record.addresses, record.event.sources, strict=True):
                turn = self.turns.get(turn_of(address))
                if not turn or f"{turn.digests[-1]:016x}" != source.turn_digest:
                    yield f"annotation {number} outlives a text that its model was shown"
        made = [(t, t.address + piece) for t in self.turns.values() for piece in t.generated]
        rows = [address for address, row in self.rows.items() if row.generated]
        yield from _compare("generated piece", [address for _, address in made], rows)
        origins = [turn.annotation_of(address) for turn, address in made]
        origins += [e.annotation for n in self.notes.values() for e in n.edges if e.generated]
        origins += [c.annotation for c in self.topic_records(b"c", topics.Caption).values()]
        for origin in set(origins) - {0, *self.annotations}:
            yield f"something outlives the annotation {origin} that it came from"
        sessions = {turn.session.encode() for turn in self.turns.values()}
        waiting = set(map(int.from_bytes, self.hash(self.keys.unread))) - self.turns.keys()
        waiting |= self.hash(self.keys.unsummarised).keys() - sessions
        yield from (f"{each!r} is gone but waits for the LLM" for each in waiting)

    def check_dead_letters(self):
        entries = [letter.entry.encode() for letter in self.letters]
        events = [field[6:] for field in self.hash(self.keys.dead) if field.startswith(b"event ")]
        yield from _compare("dead event", events, entries)
        listed = [n[b"entry"] for n in self.notices if n.get(b"space") == self.space.encode()]
        yield from _compare("dead notice", listed, entries)

    def check_forgotten(self):
        keys = self.keys
        hashes, gaps = self.hash(keys.forgotten), self.hash(keys.gaps)
        lapsed = self.stored.get(keys.lapsed, [])
        if (hashes or gaps or lapsed) and hashes.pop(b"key", None) is None:
            yield "hashes of forgotten turns have lost their key"
        for field, speakers in hashes.items():
            is_source = len(field) == 9 and field.startswith(b"s")
            msgspec.msgpack.decode(speakers, type=str if is_source else dict[int, int])
            if len(field) != 8 and not is_source:
                yield f"not a hash of a forgotten turn: {field!r}"
        for gap in gaps:
            if len(gap) != 56 or int.from_bytes(gap[8:16]) in self.turns:
                yield f"not the gap of a turn that is gone: {gap!r}"
        for item in lapsed:
            if item[8:] and item[8:] not in gaps:
                yield f"an expired turn has lost its gap: {item!r}"
        if self.state.history.recording:
            yield "a record was never finished"

    def check_keys(self):
        keys = self.keys
        if self.state.forget.event:
            yield "a forget was never finished"
        for key in self.stored:
            must_expire = key == keys.changes or key.startswith(keys.window(""))
            if key in (keys.inbox, keys.queue, keys.outbox):
                yield f"work is left in {key}"
            elif key in self.lasting and (must_expire or not (self.turns or self.letters)):
                yield f"leaked key: {key}"
            elif key not in self.lasting and not must_expire and (self.turns or self.letters):
                yield f"{key} would expire while the space is in use"


class Postings(list):
    def edit(self, add, term, serial, posting):
        self.append((term, posting))


async def eventually(condition, timeout=60):
    """Wait until an async function gives something true, and return that."""
    with anyio.fail_after(timeout):
        while not (result := await condition()):  # noqa: ASYNC110
            await anyio.sleep(0.02)
    return result


async def texts(memory, space, of="notes"):
    """What `list` shows, once all that this client published is done."""
    page = await memory.list(space=space, of=of, k=200, wait_ms=60_000)
    assert not page.pending
    return sorted(item.text for item in page.items)
