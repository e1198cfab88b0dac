"""Which of two linked versions of a fact is current. A repeat or a forget can change that."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from memd.facts.supersede import Statement, Verdict, judge
from memd.store.addresses import turn_of
from memd.store.draft import Draft
from memd.store.indexes.postings import Postings
from memd.store.reads import Read
from memd.store.records.notes import EdgeKind, NoteRecord
from memd.store.records.rows import Row
from memd.store.times import DAY

_RIVALS = 4
_SOON = 3 * DAY


def statement(draft: Draft, address: int) -> Statement:
    turn, text = draft.turns[turn_of(address)], draft.occurrences[address].text
    is_whole_turn = draft.rows[address].pieces == 1
    # The default session is where turns go that belong to no conversation.
    session = None if turn.session == "default" else turn.session
    return Statement(
        text, turn.first_person, turn.role, is_whole_turn=is_whole_turn, session=session
    )


def read_rivals(
    draft: Draft, new: Sequence[Row], statement_at: Callable[[int], Statement]
) -> Read[dict[int, list[int]]]:
    """For each new note, the latest occurrences that give a value to the same matter.

    "I live in Porto" and "I moved to Lisbon" need not be neighbours among many notes.
    """
    matters = {row.note: statement_at(row.address).matters for row in new if not row.key}
    wanted = list({matter for found in matters.values() for matter in found})
    return draft.read_terms(wanted, 1).then(
        lambda lists: _rivals(new, matters, dict(zip(wanted, lists, strict=True)))
    )


def _rivals(
    new: Sequence[Row], matters: dict[int, list[str]], lists: dict[str, Postings]
) -> dict[int, list[int]]:
    holders = {}
    for matter, found in lists.items():
        # A note that was repeated counts once, so that it cannot crowd out the others.
        entries = np.sort(found.entries, order=["day", "address"])[["note", "address"]].tolist()
        last = dict(entries)
        holders[matter] = [address for note, address in entries if last[note] == address]
    latest: dict[int, list[int]] = {row.note: [] for row in new}
    for row in new:
        for matter in matters.get(row.note, ()):
            latest[row.note] += holders[matter][: -_RIVALS - 1 : -1]
            holders[matter].append(row.address)
    return latest


def version_kind(one: Row, other: Row, statement_at: Callable[[int], Statement]) -> EdgeKind | None:
    """How the later of two occurrences changes the earlier, if it does."""
    if one.key or other.key or turn_of(one.address) == turn_of(other.address):
        return None
    older, newer = (one, other) if one.order < other.order else (other, one)
    first, second = statement_at(older.address), statement_at(newer.address)
    share_session = first.session is not None and first.session == second.session
    verdict = judge(first, second, share_session or newer.at - older.at <= _SOON)
    return verdict and ("replaces" if verdict is Verdict.SUPERSEDES else "revises")


async def orient(draft: Draft, notes: Sequence[NoteRecord]) -> list[NoteRecord]:
    """Point each version link from the note said last. Returns the notes at the other ends."""
    pairs = [(note, edge) for note in notes for edge in note.edges if edge.joins_versions]
    pairs = [(note, edge) for note, edge in pairs if not edge.stated]
    partners = await draft.find(draft.notes, (edge.note for _, edge in pairs))
    addresses = [note.latest for note in (*partners, *(note for note, _ in pairs))]
    await draft.load_occurrences(addresses)
    for (note, edge), partner in zip(pairs, partners, strict=True):
        end = note.number, edge.annotation, False
        back = next(e for e in partner.edges if (e.note, e.annotation, e.stated) == end)
        own, theirs = draft.rows[note.latest], draft.rows[partner.latest]
        edge.at, back.at = theirs.at, own.at
        if edge.newer != (theirs.order > own.order):
            edge.newer, back.newer = back.newer, edge.newer
            if own.role != theirs.role:
                # A user may retire an assistant's note, which must not retire theirs in its turn.
                edge.kind = back.kind = "revises"
        if not edge.generated:
            # The notes may have changed places, or an earlier release may have judged them.
            kind = version_kind(own, theirs, partial(statement, draft))
            edge.kind = back.kind = kind or "revises"
    return partners
