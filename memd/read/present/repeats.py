"""Finding where a repeated note was last said, if its latest turns only wait to be erased."""

from collections.abc import Iterable

from memd.read.scope import Scope
from memd.store.addresses import turn_of

_PLACES_TRIED = (4, 64, 1024, 16_384)


async def latest_visible(scope: Scope, notes: Iterable[int]) -> dict[int, int]:
    """The address of each note's latest occurrence that is in scope and not hidden.

    A note that has none, or was said only once, is left out.
    """
    space, waiting, start = scope.space, list(set(notes)), 0
    found: dict[int, int] = {}
    for stop in _PLACES_TRIED:
        if not waiting:
            break
        repeats = await space.get(space.read_repeats(waiting, stop, scope.until))
        held = await scope.holds([places[start:] for places in repeats])
        turns = await space.find(space.turns, {turn_of(p.address) for each in held for p in each})
        shown = {turn.address for turn in turns if not space.hides(turn)}
        for note, places in zip(waiting, held, strict=True):
            if place := next((p for p in places if turn_of(p.address) in shown), None):
                found[note] = place.address
        have_more = (n for n, places in zip(waiting, repeats, strict=True) if len(places) == stop)
        waiting, start = [note for note in have_more if note not in found], stop
    return found
