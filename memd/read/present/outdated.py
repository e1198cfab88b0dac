"""Whether a note is outdated, at present or as of some time."""

from collections.abc import Sequence

from memd.facts.corrections import first_notes, last_saying
from memd.facts.verdicts import Retirement, last_word, retirement
from memd.store.records.corrections import UNCORRECTED, Replacement
from memd.store.records.notes import NoteRecord
from memd.store.records.rows import ROLES
from memd.store.records.turns import TurnRecord
from memd.store.space import Space


async def retirements(
    space: Space, said: Sequence[tuple[NoteRecord, TurnRecord]], as_of: int | None
) -> list[tuple[bool, int | None]]:
    """For each note, as said in that turn: whether it is outdated, and what superseded it."""
    if as_of is None:
        return [(note.outdated, note.superseded_by) for note, _ in said]
    await space.fetch(space.corrections.load(note.number for note, _ in said))
    found = [await _retirement_by(space, note, turn, as_of) for note, turn in said]
    return [(each is not None, each.successor if each else None) for each in found]


async def _retirement_by(
    space: Space, note: NoteRecord, turn: TurnRecord, as_of: int
) -> Retirement | None:
    said = await last_saying(space, note.number, turn, as_of)
    word = last_word(space.corrections.get(note.number) or UNCORRECTED, said, as_of)
    if not isinstance(word, Replacement):
        return retirement(word, None, await _by_rules(space, note, turn, as_of))
    await space.fetch(space.turns.load([word.turn]))
    own = (await first_notes(space, [word.turn])).get(word.turn)
    if own is None or note.number in own:
        return None
    return retirement(word, own[0] if own else None, None)


async def _by_rules(
    space: Space, note: NoteRecord, turn: TurnRecord, as_of: int
) -> Retirement | None:
    stated = {edge.note for edge in note.edges if edge.stated and not edge.newer}
    rivals = [e for e in note.edges if e.kind == "replaces" and not (e.stated or e.note in stated)]
    if turn.role == "user":
        # An assistant's note that this one retired may have been said after this turn, too.
        agents = await _said_by_agents(space, [edge.note for edge in rivals if edge.generated])
        rivals = [edge for edge in rivals if edge.note not in agents]
    repeats = await space.get(space.read_repeats((edge.note for edge in rivals), 1, as_of))
    found = [
        Retirement(places[0].at if places else edge.at, edge.note)
        for edge, places in zip(rivals, repeats, strict=True)
    ]
    return max((f for f in found if turn.at < f.at <= as_of), key=lambda f: f.at, default=None)


async def _said_by_agents(space: Space, numbers: list[int]) -> set[int]:
    notes = await space.find(space.notes, numbers)
    rows = await space.get(space.read_rows([note.latest for note in notes]))
    return set(rows["note"][rows["role"] != ROLES.index("user")].tolist())
