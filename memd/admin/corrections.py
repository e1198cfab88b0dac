"""A space's corrections as an export gives them: among its turns, where they were entered."""

from collections import deque
from collections.abc import Iterator, Sequence

from memd import wire
from memd.admin.waiting import Forgets
from memd.facts.corrections import last_saying
from memd.facts.verdicts import last_word, takes_back
from memd.store.addresses import turn_of
from memd.store.ids import digest, note_id
from memd.store.records.corrections import UNCORRECTED, Replacement
from memd.store.records.turns import TurnRecord
from memd.store.space import Space
from memd.store.times import moment
from memd.wire.messages import MAX_NAMES

_REPEATS_READ = 1000

PlacedMark = tuple[int, wire.Mark]
"""A mark, and the serial of the turn that it has to follow."""


async def turns_of_notes(space: Space, numbers: Sequence[int]) -> dict[int, list[TurnRecord]]:
    """The turns that made each note or, if none has, those that are set aside and would."""
    repeats = space.read_repeats(numbers, _REPEATS_READ)
    set_aside = space.read_set_aside(numbers, _REPEATS_READ)
    await space.fetch(space.notes.load(numbers), repeats, set_aside)
    turns = {number: each for number, each in zip(numbers, set_aside.value, strict=True) if each}
    turns |= {
        number: [turn_of(a) for a in [place.address for place in places] or [note.latest]]
        for number, places in zip(numbers, repeats.value, strict=True)
        if (note := space.notes.get(number))
    }
    await space.fetch(space.turns.load(address for each in turns.values() for address in each))
    return {number: space.turns.found(addresses) for number, addresses in turns.items()}


async def marks_on(space: Space, numbers: Sequence[int], forgets: Forgets) -> list[PlacedMark]:
    """The marks on these notes. One whose note may still wait for the model is among them."""
    await space.fetch(space.corrections.load(numbers))
    turns = await turns_of_notes(space, numbers)
    placed = []
    for number in numbers:
        left = [turn for turn in turns.get(number, ()) if not forgets.hide(space, turn)]
        if number in forgets.notes or not (left or (space.queue_length and number not in turns)):
            continue
        # The turn that a mark was made on may be forgotten, and a later repeat left.
        first = min(left, key=lambda turn: turn.serial, default=None)
        for mark in (space.corrections.get(number) or UNCORRECTED).marks:
            outdated = None if first and takes_back(first, mark) else mark.outdated
            if mark.annotation or (mark.pin, outdated, mark.kind) == (None, None, None):
                continue
            event = wire.Mark(
                space=space.name,
                id=mark.id,
                note=note_id(number),
                at=moment(mark.at),
                pin=mark.pin,
                outdated=outdated,
                kind=mark.kind,
            )
            placed.append((max(mark.serial, first.serial if first else 0), event))
        if first and (late := await _replaced_before_made(space, number, left, forgets)):
            placed.append((first.serial, late))
    return placed


async def _replaced_before_made(
    space: Space, number: int, turns: Sequence[TurnRecord], forgets: Forgets
) -> wire.Mark | None:
    """A mark in place of a `replaces` that an import would meet before any turn of the note."""
    known, first = space.corrections_of(number), min(turn.serial for turn in turns)
    if not any(each.serial < first for each in known.replacements):
        return None
    word = last_word(known, await last_saying(space, number, max(turns, key=lambda t: t.order)))
    if not isinstance(word, Replacement) or word.serial > first:
        return None
    by = await space.find_one(space.turns, word.turn)
    if by is None or forgets.hide(space, by):
        return None
    id = f"replaced-{digest(by.id):016x}"
    return wire.Mark(
        space=space.name, id=id, note=note_id(number), at=moment(word.at), outdated=True
    )


def marks_before(marks: deque[PlacedMark], turn: TurnRecord) -> Iterator[wire.Mark]:
    while marks and marks[0][0] < turn.serial:
        yield marks.popleft()[1]


async def replaced_ids(space: Space, turn: TurnRecord, forgets: Forgets) -> list[str]:
    """A turn's `replaces`, without what has been forgotten since."""
    if turn.replaces is None:
        return []
    replaced = space.read_replaced([turn.address])
    await space.fetch(replaced, space.turns.load(turn.replaces))
    numbers = sorted({*replaced.value[0]} - forgets.notes)
    await space.fetch(space.corrections.load(numbers))
    turns = {t.address: t for t in space.turns.found(turn.replaces) if not forgets.hide(space, t)}
    named: list[str] = []
    implied: list[str] = []
    for number in numbers:
        for each in (space.corrections.get(number) or UNCORRECTED).replacements:
            if each.turn == turn.address:
                (named if each.names_note else implied).append(note_id(number))
    # A note that was replaced through a turn since forgotten may live on in a repeat.
    implied = implied if len(turns) < len(turn.replaces) else []
    return [*(t.id for t in turns.values()), *named, *implied][:MAX_NAMES]
