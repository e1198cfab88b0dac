"""Turns, and the counts, names and times that are kept of them."""

import time
from collections import Counter

import msgspec

from harness.checker.snapshot import compare
from memd.store.addresses import CLOCK_SLACK
from memd.store.dead import EXPIRY_MARK
from memd.store.records.turns import Session
from memd.store.space import timeline_member


def check_counts(space):
    counted = {
        "turns": len(space.turns),
        "notes": len(space.notes),
        "occurrences": len(space.rows),
        "length": sum(row.length for row in space.rows.values()),
        "dead": len(space.letters),
        "corrected": len(space.corrections),
        "annotations": len(space.annotations),
    }
    stored = msgspec.structs.asdict(space.state.size) | msgspec.structs.asdict(space.state.llm)
    for name, count in counted.items():
        if stored[name] != count:
            yield f"wrong count of {name}: {stored[name]}, not {count}"
    speakers = Counter(turn.speaker.encode() for turn in space.turns.values() if turn.speaker)
    yield from compare("speaker", space.scores(space.keys.speakers), dict(speakers))
    sessions = {
        name.decode(): msgspec.msgpack.decode(raw, type=Session).turns
        for name, raw in space.hash(space.keys.sessions).items()
    }
    in_use = Counter(turn.session for turn in space.turns.values())
    yield from compare("session", sessions, dict(in_use))


def check_names(space):
    turns = sorted(space.turns.values(), key=lambda turn: turn.order)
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
    names = {n: msgspec.msgpack.decode(a) for n, a in space.hash(space.keys.names).items()}
    yield from compare("name", names, expected)
    for turn in turns:
        if turn.outdated != bool(turn.key and current[turn.key] != turn.address):
            yield f"turn {turn.id!r} is wrong about being outdated"


def check_times(space):
    keys, turns = space.keys, space.turns.values()
    timeline = {timeline_member(turn): float(turn.at) for turn in turns}
    yield from compare("timeline entry", space.scores(keys.timeline), timeline)
    homes = {timeline_member(turn): keys.window(turn.session) for turn in turns}
    for key in space.stored:
        if key.startswith(keys.window("")):
            yield from (f"stale entry in {key}" for m in space.hash(key) if homes.get(m) != key)
    letters = {EXPIRY_MARK + letter.entry.encode() for letter in space.letters}
    deadlines = {m: at for m, at in space.scores(keys.expiry).items() if m not in letters}
    expected = {t.address.to_bytes(8): float(t.expires) for t in turns if t.expires}
    yield from compare("deadline", deadlines, expected)


def check_dead_letters(space):
    entries = [letter.entry.encode() for letter in space.letters]
    events = [field[6:] for field in space.hash(space.keys.dead) if field.startswith(b"event ")]
    yield from compare("dead event", events, entries)
    listed = [n[b"entry"] for n in space.notices if n.get(b"space") == space.name.encode()]
    yield from compare("dead notice", listed, entries)
