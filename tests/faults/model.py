"""What a space should hold after some events, worked out plainly and with no Redis."""

from dataclasses import dataclass, field
from itertools import pairwise

from memd import wire
from memd.notes.split import split
from memd.store.ids import digest, note_id, note_number

WINDOW = 3


@dataclass
class Kept:
    event: wire.Turn
    serial: int
    parts: list[str]
    """Its text: a blank, a piece, a blank, and so on."""
    known_as: set[str]

    @property
    def order(self):
        return self.event.at, self.serial

    @property
    def text(self):
        return "".join(self.parts)

    def as_source(self):
        index = min(self.notes())
        return {
            "turn": self.event.id,
            "turn_digest": f"{digest(self.text):016x}",
            "piece": index // 2,
            "piece_digest": f"{digest(self.parts[index]):016x}",
        }

    def notes(self):
        event = self.event
        return {
            index: note_id(note_number(event.space, event.speaker, event.key, self.parts[index]))
            for index in range(1, len(self.parts), 2)
            if self.parts[index] and event.notes is not False
        }


@dataclass
class Model:
    """One space, as the contract describes it."""

    turns: dict[str, Kept] = field(default_factory=dict)
    windows: dict[str, list[str]] = field(default_factory=dict)
    dead: list[wire.Turn] = field(default_factory=list)
    receipts: dict[str, tuple] = field(default_factory=dict)
    facts: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    serial: int = 0
    corrections: dict[str, list] = field(default_factory=dict)
    """For each note, in entry order: its marks, and the turns that replace it."""

    def correct(self, notes, correction):
        for note in notes:
            self.corrections.setdefault(note, []).append(correction)

    def verdicts(self, note):
        """What somebody's word says of a note. Fields that nobody spoke of are left out."""
        turns = [kept for kept in self.newest_first() if note in kept.notes().values()]
        said = {"pinned": any(kept.event.pin for kept in turns)}
        for each in self.corrections.get(note, []):
            if isinstance(each, Kept):
                is_said_again = (
                    turns[0].serial >= each.serial and turns[0].event.at >= each.event.at
                )
                if self.turns.get(each.event.id) is each and not is_said_again:
                    said["outdated"] = None if each in turns else True
                continue
            serial, mark = each
            said |= {n: v for n in ("outdated", "kind") if (v := getattr(mark, n)) is not None}
            if mark.pin is not None:
                said["pinned"] = mark.pin or any(k.event.pin and k.serial > serial for k in turns)
        if note not in self.current_notes() or said.get("outdated") is None:
            said.pop("outdated", None)
        return said

    def publish(self, event):
        if kept := self.turns.get(event.id):
            if event.text in kept.known_as:
                return "stored"
            self.dead.append(event)
            return "error"
        self.serial += 1
        cuts = [0, *(end for span in split(event.text) for end in span), len(event.text)]
        parts = [event.text[low:high] for low, high in pairwise(cuts)]
        kept, known = Kept(event, self.serial, parts, {event.text}), self.notes()
        for id in event.replaces:
            named = self.turns[id].notes().values() if id in self.turns else known.keys() & {id}
            self.correct(named, kept)
        self.turns[event.id] = kept
        window = [*self.windows.get(event.session, []), event.id]
        self.windows[event.session] = sorted(window, key=lambda id: self.turns[id].order)[-WINDOW:]
        return "stored"

    def forget(self, event):
        target = event.turn, event.note, event.key, event.session
        if event.id in self.receipts:
            earlier, reply = self.receipts[event.id]
            return reply if earlier == target else {"code": "conflict"}
        count = (
            self.cut(set(ids))
            if (ids := event.note_ids)
            else self.erase(lambda t: _matches(event, t))
        )
        reply = {"type": "forgotten", "turns": count}
        if event.id:
            self.receipts[event.id] = target, reply
        return reply

    def erase(self, matches):
        gone = [id for id, kept in self.turns.items() if matches(kept.event)]
        self.turns = {id: kept for id, kept in self.turns.items() if id not in gone}
        left = self.notes()
        self.corrections = {note: said for note, said in self.corrections.items() if note in left}
        self.windows = {s: [id for id in w if id not in gone] for s, w in self.windows.items()}
        self.dead = [event for event in self.dead if event.id not in gone and not matches(event)]
        return len(gone)

    def cut(self, notes):
        affected = {id: kept for id, kept in self.turns.items() if notes & {*kept.notes().values()}}
        for kept in affected.values():
            for index, own in kept.notes().items():
                kept.parts[index] *= own not in notes
            kept.known_as.add(kept.text)
        self.dead = [e for e in self.dead if e.id not in affected and not notes & _notes_in(e)]
        self.erase(lambda turn: turn.id in affected and not affected[turn.id].notes())
        return len(affected)

    def newest_first(self):
        return sorted(self.turns.values(), key=lambda kept: kept.order, reverse=True)

    def notes(self):
        notes = {}
        for kept in self.newest_first():
            for note in dict.fromkeys(kept.notes().values()):
                notes.setdefault(note, []).append(kept.event.id)
        return notes

    def current_notes(self):
        latest = {kept.event.key: kept for kept in reversed(self.newest_first())}
        current = [k for k in self.turns.values() if not k.event.key or latest[k.event.key] is k]
        return {note for kept in current for note in kept.notes().values()}


def _notes_in(turn):
    pieces = (turn.text[low:high] for low, high in split(turn.text))
    return {note_id(note_number(turn.space, turn.speaker, turn.key, piece)) for piece in pieces}


def _matches(forget, turn):
    named = [(forget.turn, turn.id), (forget.session, turn.session), (forget.key, turn.key)]
    return forget.all or any(wanted and wanted == own for wanted, own in named)
