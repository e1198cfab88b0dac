"""Which of two linked versions of a fact is current. A repeat or a forget can change that."""

from collections.abc import Callable, Sequence
from functools import partial

from memd.ingest.supersede import Statement, Verdict, judge
from memd.notes import turn_of
from memd.store.draft import Draft
from memd.store.records import EdgeKind, NoteRecord
from memd.store.rows import Row


def statement(draft: Draft, address: int) -> Statement:
    turn = draft.turns[turn_of(address)]
    return Statement(draft.occurrences[address].text, turn.speaker or turn.role)


def version_kind(
    one: Row, other: Row, cosine: float, statement_at: Callable[[int], Statement]
) -> EdgeKind | None:
    """How the later of two occurrences changes the earlier, if it does."""
    if one.key or other.key or turn_of(one.address) == turn_of(other.address):
        return None
    older, newer = (one, other) if one.order < other.order else (other, one)
    verdict = judge(statement_at(older.address), statement_at(newer.address), cosine)
    return verdict and ("replaces" if verdict is Verdict.SUPERSEDES else "revises")


async def orient(draft: Draft, notes: Sequence[NoteRecord]) -> list[NoteRecord]:
    """Point each version link from the note said last. Returns the notes at the other ends."""
    pairs = [(note, edge) for note in notes for edge in note.edges if edge.joins_versions]
    await draft.fetch(draft.notes.load(edge.note for _, edge in pairs))
    partners = [draft.notes[edge.note] for _, edge in pairs]
    addresses = [note.latest for note in (*partners, *(note for note, _ in pairs))]
    await draft.fetch(
        draft.rows.load(addresses),
        draft.occurrences.load(addresses),
        draft.turns.load(map(turn_of, addresses)),
    )
    for (note, edge), partner in zip(pairs, partners, strict=True):
        back = next(other for other in partner.edges if other.note == note.number)
        own, theirs = draft.rows[note.latest], draft.rows[partner.latest]
        edge.at, back.at = theirs.at, own.at
        if edge.newer != (theirs.order > own.order):
            edge.newer, back.newer = back.newer, edge.newer
            if not edge.generated:
                # What is now the older note may say more than the newer one replaces.
                kind = version_kind(own, theirs, 1.0, partial(statement, draft))
                edge.kind = back.kind = kind or "revises"
    return partners
