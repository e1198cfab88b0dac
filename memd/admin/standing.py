"""Giving a turn's copy the corrections of the original.

A copy is entered last, so it would undo them: it pins its notes again, and replaces again what
somebody had brought back. A note whose words differ has another id, and no corrections at all.
So what holds is read before and after the copy is stored, and marks make up the difference.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from difflib import SequenceMatcher
from itertools import product
from typing import Any, NamedTuple

from msgspec.structs import replace

from memd import wire
from memd.facts.corrections import last_saying
from memd.facts.verdicts import is_pinned, is_retired, last_word, marked_kind, pin_mark
from memd.store.addresses import turn_of
from memd.store.ids import note_id, parse_note_id
from memd.store.records.corrections import Corrections, Mark
from memd.store.records.turns import TurnRecord
from memd.store.space import Space
from memd.store.times import moment


class Verdict(NamedTuple):
    value: Any
    at: int | None = None
    """When somebody said so, if that is known."""


class Standing(NamedTuple):
    notes: list[int]
    """The turn's own, in order."""
    verdicts: dict[int, dict[str, Verdict]]
    """For those and for the notes that it replaces, by the field of a mark."""
    is_retired_pin: bool = False
    """It has no notes that a mark could name, and was replaced."""
    ties_with_successor: bool = False
    """Only its place in entry order makes it an older version of its key."""

    def applied_to(self, copy: wire.Turn) -> wire.Turn:
        """With what no mark can say."""
        at = copy.at and copy.at - timedelta(microseconds=self.ties_with_successor)
        return replace(copy, at=at, pin=copy.pin and not self.is_retired_pin)


async def standing_of(space: Space, id: str, replaces: Sequence[str]) -> Standing:
    await space.fetch(space.ids.load([id, *replaces]))
    await space.fetch(space.turns.load(space.ids.found([id, *replaces])))
    if not (found := space.turns.found(space.ids.found([id]))):
        return Standing([], {})
    turn = found[0]
    own = await _notes_of(space, found)
    others = await _notes_of(space, space.turns.found(space.ids.found(replaces)))
    numbers = [*own, *others, *filter(None, map(parse_note_id, replaces))]
    await space.fetch(
        space.notes.load(numbers),
        space.corrections.load([*numbers, turn.address]),
        space.current.load(keys := [turn.key] if turn.key and turn.outdated else []),
    )
    notes, versions = space.notes.found(numbers), space.current.found(keys)
    await space.fetch(space.turns.load([*versions, *(turn_of(note.latest) for note in notes)]))

    verdicts = {
        note.number: _outdated(
            space.corrections_of(note.number), await last_saying(space, note.number, latest)
        )
        for note in notes
        if (latest := space.turns.get(turn_of(note.latest)))
    }
    for number in verdicts.keys() & own:
        verdicts[number] |= _pin_and_kind(space.corrections_of(number), turn)
    return Standing(
        own,
        verdicts,
        is_retired(space.corrections_of(turn.address), turn, None),
        any(version.at == turn.at for version in space.turns.found(versions)),
    )


def counterparts(before: Standing, after: Standing) -> Iterator[tuple[int, int]]:
    """Each note that only the original has, with the copy's note in its place."""
    for change, *edges in SequenceMatcher(None, before.notes, after.notes).get_opcodes():
        if change == "replace":
            old, new = before.notes[edges[0] : edges[1]], after.notes[edges[2] : edges[3]]
            yield from zip(old, new, strict=True) if len(old) == len(new) else product(old, new)


def marks_to_restore(space: str, before: Standing, after: Standing) -> Iterator[wire.Mark]:
    kept = [(number, number) for number in before.verdicts]
    for old, new in [*kept, *counterparts(before, after)]:
        if old not in before.verdicts or new not in after.verdicts:
            continue
        for field, now in after.verdicts[new].items():
            was = before.verdicts[old].get(field, now)
            # A note that nobody had retired may be replaced by the copy.
            is_newly_retired = field == "outdated" and was.value is None and now.value
            value: Any = False if is_newly_retired else was.value
            if value is not None and value != now.value:
                at = None if was.at is None else moment(was.at)
                yield wire.Mark(space=space, note=note_id(new), at=at, **{field: value})


async def _notes_of(space: Space, turns: Sequence[TurnRecord]) -> list[int]:
    addresses = [turn.address + piece for turn in turns for piece in range(turn.pieces)]
    notes: list[int] = (await space.get(space.read_rows(addresses)))["note"].tolist()
    return notes


def _outdated(corrections: Corrections, latest: TurnRecord | None) -> dict[str, Verdict]:
    """Only by somebody's word: the rules and an LLM judge the copy for themselves."""
    word = last_word(corrections, latest)
    if word is None or (isinstance(word, Mark) and word.annotation):
        return {"outdated": Verdict(None)}
    return {"outdated": Verdict(is_retired(corrections, latest, None), word.at)}


def _pin_and_kind(corrections: Corrections, turn: TurnRecord) -> dict[str, Verdict]:
    mark = pin_mark(corrections)
    pin = Verdict(is_pinned(corrections, turn), mark.at if mark else None)
    return {"pin": pin, "kind": Verdict(marked_kind(corrections))}
