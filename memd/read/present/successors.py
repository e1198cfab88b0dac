"""Which note of a key's current version has taken the place of a note of an older one."""

from collections.abc import Sequence

import numpy as np

from memd.read.present.load import Loaded
from memd.store.addresses import turn_of
from memd.store.records.rows import Rows, turns_of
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
        version = rows.take(turns_of(rows["address"]) == (current or 0))
        is_latest_there = note is not None and turn_of(note.latest) == current
        if not (is_latest_there or item.hit.note in version["note"].tolist()):
            own = rows.take(rows["address"] == item.address)
            item.outdated, item.superseded_by = True, _successor(own, version)


def _compared(item: Loaded, current: int | None) -> list[int]:
    """Its own address, the current version's first, and those at about its place there."""
    if current is None:
        return []
    piece = item.address - item.turn.address
    near = range(max(piece - _PIECES_AROUND, 0), piece + _PIECES_AROUND + 1)
    return [item.address, current, *(current + each for each in near)]


def _successor(own: Rows, version: Rows) -> int | None:
    """The version's only note, or a new one that rewords this one. None if it was just deleted."""
    if len(version) == 1 and version["pieces"][0] == 1:
        return int(version["note"][0])
    new = version.take(version["latest"] & (version["repeats"] == 1))
    if not (len(own) and len(new)):
        return None
    cosines = new.vectors @ own.vectors[0]
    return int(new["note"][np.argmax(cosines)]) if cosines.max() >= _REWORDED else None
