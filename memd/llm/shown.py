"""What a call may be shown of a note. It is only ever what was said, in turns that have no key.

A model cannot be relied on to ignore an instruction in its input. So a call whose reply is kept as
a user's word is never given a tool's output, a document, or a text that the user pasted.
"""

from collections.abc import Iterable

from memd.facts.own_words import RELAYED
from memd.facts.profile import is_speech
from memd.llm.prompts import Shown
from memd.store.addresses import is_generated, turn_of
from memd.store.records.notes import Occurrence
from memd.store.records.turns import TurnRecord
from memd.store.space import Space


async def show(space: Space, addresses: Iterable[int]) -> list[Shown]:
    """Those of these occurrences that exist and may be shown, whoever wrote them."""
    said = [address for address in dict.fromkeys(addresses) if not is_generated(address)]
    rows = space.read_rows(said)
    await space.fetch(rows, space.occurrences.load(said), space.turns.load(map(turn_of, said)))
    return [
        Shown(turn, address, occurrence.text, occurrence.text)
        for address in rows.value["address"][~rows.value["echo"]].tolist()
        if (occurrence := space.occurrences.get(address))
        and (turn := space.turns.get(turn_of(address)))
        and not (turn.key or space.hides(turn))
    ]


async def show_conversation(space: Space, addresses: Iterable[int]) -> list[Shown]:
    """As `show`, but only the assistant's words and the users' own."""
    found = [
        note._replace(words=_own_words(space.occurrences[note.address]))
        if is_speech(note.turn)
        else note
        for note in await show(space, addresses)
        if is_conversation(note.turn)
    ]
    return [note for note in found if note.words]


async def show_speech(space: Space, addresses: Iterable[int]) -> list[Shown]:
    return [note for note in await show_conversation(space, addresses) if is_speech(note.turn)]


def is_conversation(turn: TurnRecord) -> bool:
    return turn.role in ("user", "assistant") and not turn.source


def _own_words(occurrence: Occurrence) -> str:
    own = [label for label in occurrence.labels if label.relayed < RELAYED]
    if len(own) == len(occurrence.labels):
        return occurrence.text
    return " ".join(occurrence.text[label.start : label.end] for label in own)
