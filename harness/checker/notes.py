"""Pieces and notes: their labels, corrections and links, and what an LLM wrote of them."""

from collections import Counter, defaultdict

from harness.checker.snapshot import compare
from memd.facts import profile, verdicts
from memd.store.addresses import turn_of
from memd.store.ids import digest, note_number, voice
from memd.store.imported import is_from_file
from memd.store.records import topics
from memd.store.records.corrections import UNCORRECTED, Mark, Replacement
from memd.store.records.labels import note_kind
from memd.text.sentences import sentences


def check_pieces(space):
    expected = []
    for turn in space.turns.values():
        body = space.bodies[turn.address]
        if turn.size != len(body.text) or digest(body.text) not in turn.digests:
            yield f"turn {turn.id!r} does not match its text"
        if turn.notes and not turn.failed and body.spans is None:
            yield f"turn {turn.id!r} was never split"
        for address, (low, high) in enumerate(body.spans or [], turn.address):
            if (text := body.text[low:high]) and (not turn.failed or address in space.rows):
                number = note_number(space.name, voice(turn.speaker, turn.role), turn.origin, text)
                expected.append((address, text, number))
    pieces = [
        (address, space.occurrences[address].text, row.note)
        for address, row in space.rows.items()
        if not row.generated
    ]
    yield from compare("piece", pieces, expected)
    for address, row in space.rows.items():
        turn = space.turns[turn_of(address)]
        if (row.address, row.at, row.serial) != (address, *turn.order):
            yield f"row {address} does not match its turn"
        if row.outdated != turn.outdated:
            yield f"row {address} is on the wrong shelf"
        if row.generation != space.state.embedding.generation and not turn.failed:
            yield f"row {address} was passed over by a reindex"


def check_labels(space):
    has_labels, kept = space.state.stamp.has_labels, defaultdict(dict)
    for address, row in space.rows.items():
        occurrence, turn = space.occurrences[address], space.turns[turn_of(address)]
        spans = [(label.start, label.end) for label in occurrence.labels]
        if spans != (sentences(occurrence.text) if has_labels else []):
            yield f"the labels of occurrence {address} are not those of its sentences"
        marked = space.notes[row.note].marked_kind
        if marked and row.latest and row.kind != marked:
            yield f"row {address} does not have its marked kind"
        if has_labels and not marked and row.kind != (turn.kind or note_kind(occurrence.labels)):
            yield f"row {address} has the wrong kind"
        if has_labels and not row.generated:
            kept[turn.address][digest(occurrence.text)] = occurrence.packed_labels
    for address, body in space.bodies.items():
        if not space.turns[address].failed:
            yield from compare("labels in a body", body.labels, kept[address])


def check_profile(space):
    for number, note in space.notes.items():
        grades, listed = Counter(), []
        for row in space.rows_of[number]:
            turn, occurrence = space.turns[turn_of(row.address)], space.occurrences[row.address]
            if occurrence.grades != profile.grade_sentences(turn, occurrence, row):
                yield f"occurrence {row.address} has the wrong grades"
            if grade := max(occurrence.grades, default=0):
                grades[grade] += 1
                if not turn.kind and (turn.role != "user" or turn.source or row.generated):
                    yield f"note {number} is in the profile, though no user said it"
        yield from compare(f"grade of note {number}", note.grades, dict(grades))
        if space.state.stamp.has_labels:
            corrections = space.corrections.get(number, UNCORRECTED)
            listed = profile.entries(note, space.rows[note.latest], corrections)
        yield from compare(f"profile entry of note {number}", note.listed, listed)


def check_notes(space):
    for number, note in space.notes.items():
        rows = space.rows_of[number]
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
    rated = set(map(int.from_bytes, space.hash(space.keys.feedback)))
    rated -= {number for turn in space.turns.values() if turn.failed for number in turn.unmade}
    if (
        not space.state.embedding.generation
    ):  # A reindex keeps feedback for notes that it means to remake.
        yield from (f"feedback without a note: {n}" for n in rated if n not in space.notes)


def check_corrections(space):
    bare_pins = {turn.address for turn in space.turns.values() if turn.pin and not turn.notes}
    unmade = {number for turn in space.turns.values() if turn.failed for number in turn.unmade}
    for number, corrections in space.corrections.items():
        if not corrections or not any(number in each for each in (space.notes, bare_pins, unmade)):
            yield f"corrections without a note: {number}"
        if corrections.held:
            yield f"corrections still held for a queue that is empty: {number}"
        for each in corrections.replacements:
            turn = space.turns.get(each.turn)
            if not turn or turn.order != (each.at, each.serial) or turn.replaces is None:
                yield f"note {number} is replaced by a turn that is gone"
    first_notes = {}
    for address in sorted(space.rows, reverse=True):
        first_notes[turn_of(address)] = space.rows[address].note
    for number, note in space.notes.items():
        corrections = space.corrections.get(number, UNCORRECTED)
        mark = verdicts.pin_mark(corrections)
        if (note.pinned, note.marked_kind) != (
            mark and mark.pin,
            verdicts.marked_kind(corrections),
        ):
            yield f"note {number} does not follow its marks"
        said_in = {turn_of(each.address) for each in space.rows_of[number]}
        said = [space.turns[address] for address in said_in]
        keys = {space.turns[each.turn].key for each in corrections.replacements}
        on_purpose = [turn for turn in said if turn.key in keys or not is_from_file(turn)]
        word = verdicts.last_word(corrections, max(on_purpose, key=lambda t: t.order, default=None))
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


def check_links(space):
    edges = [(note.number, edge) for note in space.notes.values() for edge in note.edges]
    ends = [(own, e.note, e.kind, e.newer, e.annotation, e.stated) for own, e in edges]
    far_ends = {(other, own, kind, not newer, *by) for own, other, kind, newer, *by in ends}
    yield from compare("link end", ends, far_ends)
    for own, other, kind, newer, _, stated in ends:
        mine, theirs = (space.rows[space.notes[number].latest] for number in (own, other))
        if kind in ("revises", "replaces") and not stated and newer != (theirs.order > mine.order):
            yield f"the link from {own} to {other} points back in time"


def check_annotations(space):
    for number, record in space.annotations.items():
        for address, source in zip(record.addresses, record.event.sources, strict=True):
            turn = space.turns.get(turn_of(address))
            if not turn or f"{turn.digests[-1]:016x}" != source.turn_digest:
                yield f"annotation {number} outlives a text that its model was shown"
    made = [(t, t.address + piece) for t in space.turns.values() for piece in t.generated]
    rows = [address for address, row in space.rows.items() if row.generated]
    yield from compare("generated piece", [address for _, address in made], rows)
    origins = [turn.annotation_of(address) for turn, address in made]
    origins += [e.annotation for n in space.notes.values() for e in n.edges if e.generated]
    origins += [c.annotation for c in space.topic_records(b"c", topics.Caption).values()]
    for origin in set(origins) - {0, *space.annotations}:
        yield f"something outlives the annotation {origin} that it came from"
    sessions = {turn.session.encode() for turn in space.turns.values()}
    waiting = set(map(int.from_bytes, space.hash(space.keys.unread))) - space.turns.keys()
    waiting |= space.hash(space.keys.unsummarised).keys() - sessions
    yield from (f"{each!r} is gone but waits for the LLM" for each in waiting)
