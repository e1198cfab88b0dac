"""Which note of a key's current version has taken the place of a note of an older one."""

from collections.abc import Sequence

from memd.read.present.load import Loaded
from memd.store.addresses import turn_of
from memd.store.records.rows import Rows, is_among, turns_of
from memd.store.space import Space

_PIECES_AROUND = 16
_REWORDED = 0.7


async def mark_older_versions(space: Space, items: Sequence[Loaded]) -> None:
    """A note that the current version still has is not outdated. Their notes must be loaded."""
    keyed = [(item, item.turn.key) for item in items if item.turn.key and item.turn.outdated]
    await space.fetch(space.current.load(key for _, key in keyed))
    older = [(item, space.current.get(key)) for item, key in keyed]
    wanted = {address for item, current in older for address in _compared(item, current)}
    rows = await space.get(space.read_rows(sorted(wanted), is_scan=True))
    for item, current in older:
        note = space.notes.get(item.hit.note)
        turns = turns_of(rows["address"])
        before, now = rows.take(turns == item.turn.address), rows.take(turns == (current or 0))
        is_latest_there = note is not None and turn_of(note.latest) == current
        if not (is_latest_there or item.hit.note in now["note"].tolist()):
            item.outdated, item.superseded_by = True, _successor(item.address, before, now)


def _compared(item: Loaded, current: int | None) -> list[int]:
    """The addresses at about its place, in its own version and in the current one."""
    piece = item.address - item.turn.address
    near = range(max(piece - _PIECES_AROUND, 0), piece + _PIECES_AROUND + 1)
    return [turn + each for turn in (item.turn.address, current) if turn for each in near]


def _successor(address: int, before: Rows, now: Rows) -> int | None:
    """The new note that rewords this one, or that is all of the new version as this was."""
    own = before.take(before["address"] == address)
    new = now.take(~is_among(now["note"], before["note"]))
    if not (len(own) and len(new)):
        return None
    cosines = new.vectors @ own.vectors[0]
    are_whole = own["pieces"][0] == new["pieces"][0] == 1
    return int(new["note"][cosines.argmax()]) if are_whole or cosines.max() >= _REWORDED else None
