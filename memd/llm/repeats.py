"""Choosing the assistant's notes that may only repeat what a user has since changed.

They get a call of their own, which can retire nothing but them. In the call about notes, their
words could talk the model into retiring a user's.
"""

from itertools import chain, islice, zip_longest

from memd import wire
from memd.llm.prompts import Change, Reading, Repeating, Shown
from memd.llm.shown import show_conversation, show_speech
from memd.store.addresses import TURN_STEP
from memd.store.records.rows import ROLES
from memd.store.space import Space
from memd.wire.annotation import MAX_SOURCES

_NEAREST = 24
_PIECES_OF_A_REPLY = 3
_MOST_FOR_A_NOTE = 2
_LEAST_COSINE = 0.3


async def repeating(space: Space, reading: Reading, event: wire.Annotation) -> Repeating:
    """`space` was opened after the reply came, so that nothing forgotten meanwhile is sent."""
    shown = reading.shown
    pairs = [(link.other, link.source) for link in event.relations]
    notes = await show_speech(space, (shown[index].address for index in chain(*pairs)))
    intact = {(note.address, note.text) for note in notes}
    changes = [
        (Change(shown[old], shown[new], new), await _alike(space, shown[old], shown[new]))
        for old, new in pairs
        if shown[old].turn.speaker == shown[new].turn.speaker
        and all((shown[i].address, shown[i].text) in intact for i in (old, new))
    ]
    # Each change has its likeliest note in before any has a second.
    ranks = zip_longest(*([(change, note) for note in alike] for change, alike in changes))
    chosen: dict[int, tuple[Change, Shown]] = {}
    for change, note in filter(None, chain(*ranks)):
        chosen.setdefault(note.address, (change, note))
    return Repeating(list(islice(chosen.values(), MAX_SOURCES - len(event.sources))))


async def _alike(space: Space, old: Shown, new: Shown) -> list[Shown]:
    """The assistant's current notes from before the change, the nearest to the old note first."""
    own = await space.get(space.read_rows([old.address]))
    if not own:
        return []
    [nearest] = await space.nearest("notes", own.vectors, _NEAREST)
    reply = [old.turn.address + TURN_STEP + piece for piece in range(_PIECES_OF_A_REPLY)]
    rows = await space.get(space.read_rows(sorted({*reply, *nearest.ids.tolist()})))
    cosines = rows.vectors @ own.vectors[0]
    is_open = (rows["role"] == ROLES.index("assistant")) & (rows["superseded_at"] == 0)
    order = (-cosines).argsort()
    addresses = rows["address"][order][(is_open & (cosines >= _LEAST_COSINE))[order]]
    found = await show_conversation(space, addresses.tolist())
    return [note for note in found if note.turn.order < new.turn.order][:_MOST_FOR_A_NOTE]
