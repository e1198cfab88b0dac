"""Choosing the notes of a call about notes: the new ones, and those that they may retire."""

from itertools import chain, zip_longest

from memd.llm.agenda import Waiting, read_failed
from memd.llm.prompts import Reading, Shown
from memd.llm.shown import show_conversation, show_speech
from memd.store.addresses import TURN_STEP
from memd.store.indexes import profile as lists
from memd.store.records.labels import kind_code, kind_codes
from memd.store.space import Space
from memd.text.sentences import QUESTION_MARKS

MOST_TURNS = 24

# New notes, known ones and questions are 64 at most. An annotation's other sources are repeats.
_MOST_NEW = 18
_KNOWN = 18
"""And one more for each new note."""
_MOST_ASKED = 10
_PIECES_OF_A_TURN = 3
_NEAREST = 48
_LISTED = 100
_CANDIDATES_LOADED = 200
_PRECEDING_TURNS = 2
_KNOWN_LENGTH = 400
_SURE = 0.7


async def reading(space: Space, waiting: list[Waiting]) -> tuple[Reading, list[Waiting]]:
    """Also returns those of the turns that it deals with."""
    turns = [int.from_bytes(each.member) for each in waiting]
    said = await show_speech(space, (t + n for t in turns for n in range(_PIECES_OF_A_TURN)))
    asked = await _questions(space, said)
    new = [note for note in said if note.address in asked or not _is_small_talk(space, note)]
    if len(new) > _MOST_NEW:
        waiting = waiting[: turns.index(new[_MOST_NEW].turn.address)]
        new = [note for note in new if note.turn.address in turns[: len(waiting)]]
    new.sort(key=lambda note: note.turn.order)
    # What cannot be answered may be another note, so the last resort is a turn all by itself.
    if not new or MOST_TURNS >> waiting[0].tries == 0:
        return Reading(new, []), waiting
    answers = [note.address for note in new if note.address in asked][:_MOST_ASKED]
    return Reading(new, await _known(space, new), {a: asked[a] for a in answers}), waiting


def _is_small_talk(space: Space, note: Shown) -> bool:
    labels = space.occurrences[note.address].labels
    return bool(labels) and all(e.kind == "chatter" and e.confidence >= _SURE for e in labels)


async def _questions(space: Space, notes: list[Shown]) -> dict[int, Shown]:
    """The question that each note answers, if it does, without the rest of the asker's turn."""
    rows = await space.get(space.read_rows([note.address for note in notes]))
    prefaces = dict(zip(rows["address"].tolist(), rows["preface"].tolist(), strict=True))
    found = await show_conversation(space, filter(None, prefaces.values()))
    before = {note.address: note for note in found}
    asked = {}
    for address, preface in prefaces.items():
        span = space.occurrences[address].preface_span
        if span and (note := before.get(preface)):
            question = note.text[slice(*span)]
            if question.endswith(QUESTION_MARKS) and question in note.words:
                asked[address] = note._replace(words=question)
    return asked


async def _known(space: Space, new: list[Shown]) -> list[Shown]:
    """The turns just before, then by turns each new note's nearest and the profile's latest.

    A change often shares no word with what it ends, and then only the profile has that.
    """
    own = {note.address for note in new}
    rows = await space.get(space.read_rows(sorted(own)))
    nearest = await space.nearest("notes", rows.vectors[rows["readable"] >= 0.5], _NEAREST)
    speakers = sorted(set(rows["speaker"].tolist()))
    listed = [
        lists.read(space.keys.relations, [lists.FIRM, lists.SOFT], speaker, _LISTED)
        for speaker in speakers
    ]
    await space.fetch(*listed)
    sources = [near.ids.tolist() for near in nearest]
    sources += [entries["address"].tolist() for read in listed for entries in read.value]

    found = await space.get(space.read_rows(sorted(set(chain(*sources)) - own)))
    is_open = (found["superseded_at"] == 0) & ~found["generated"]
    is_open &= kind_codes(found["traits"]) != kind_code("chatter")
    is_open &= found["at"] <= new[-1].turn.at
    still_open = set(found["address"][is_open].tolist())
    ranks = zip_longest(*([a for a in source if a in still_open] for source in sources))
    first = new[0].turn.address
    preceding = [first - TURN_STEP * back for back in range(1, _PRECEDING_TURNS + 1)]
    others = [a for a in dict.fromkeys(chain(preceding, *ranks)) if a and a > 0 and a not in own]
    known = await show_speech(space, others[:_CANDIDATES_LOADED])
    known = [note for note in known if note.turn.order < new[-1].turn.order]
    # A note that the endpoint refuses would otherwise spoil every later call.
    failed = await space.get(read_failed(space.keys.unread, [n.turn.address for n in known]))
    known = [note for note in known if note.turn.address not in failed]
    known = known[: _KNOWN + len(new)]
    known.sort(key=lambda note: note.turn.order)
    return [note._replace(words=note.words[:_KNOWN_LENGTH]) for note in known]
