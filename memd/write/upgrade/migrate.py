"""From format 1 to format 2, which labels every occurrence, and lists tags and sessions.

The format is raised first, which keeps older workers out: they would erase an occurrence and leave
what its labels had added. Stored turns are then labelled a few at a time, newest first. Progress
is in the space's state, so any worker can go on.
"""

from math import ceil

from memd.inference.embedder import Embedder
from memd.inference.kinds.head import head_for
from memd.inference.subjects import SUBJECTS
from memd.notes.labelling import label_generated, label_pieces
from memd.notes.pieces import pieces_of
from memd.notes.refresh import refresh_notes
from memd.store import dead
from memd.store.addresses import turn_of
from memd.store.draft import Draft
from memd.store.indexes import tags
from memd.store.records.rows import Row
from memd.store.records.state import FORMAT, Migrating
from memd.write import aside
from memd.write.queue.jobs import STEP_PIECES
from memd.write.sessions import add_to_session, notice_late_turns


def raise_format(draft: Draft) -> None:
    draft.state.stamp.format = FORMAT
    draft.state.migration = Migrating(is_running=draft.state.size.turns > 0)


async def migrate(draft: Draft, embedder: Embedder) -> None:
    """Label about one step's worth of the next turns."""
    addresses = await _next_addresses(draft)
    await draft.fetch(draft.rows.load(addresses), draft.occurrences.load(addresses))
    stored = draft.rows.found(addresses)
    rows = [row for row in stored if not draft.occurrences[row.address].packed_labels]
    spoken = [row.address for row in rows if not row.generated]
    await draft.fetch(
        draft.notes.load(row.note for row in stored), draft.bodies.load(map(turn_of, spoken))
    )
    pieces = []
    for address in spoken:
        turn = draft.turns[turn_of(address)]
        index = address - turn.address
        pieces += pieces_of(draft.name, turn, draft.bodies[turn.address], index, index + 1)
    vectors = None
    # Without a head the words decide, so a hosted embedder is never paid for this.
    if pieces and head_for(embedder.name):
        vectors = (await embedder.embed([piece.text for piece in pieces])).sentences
    label_pieces(draft, pieces, embedder.name, vectors)
    label_generated(draft, [row.address for row in rows if row.generated])
    await refresh_notes(draft, [row.note for row in rows])
    for row in stored:
        _list_tags(draft, row)


def _list_tags(draft: Draft, row: Row) -> None:
    note = draft.notes[row.note]
    if not row.generated:
        # Format 1 tagged a note that had no clear subject with its longest word.
        note.tags = [tag for tag in note.tags if tag in SUBJECTS]
    for entry in tags.entries(note):
        draft.relate(entry)


async def _next_addresses(draft: Draft) -> list[int]:
    """Also records that they are done, which the step's commit makes true."""
    progress = draft.state.migration
    places = await draft.walk_timeline(progress.reached, STEP_PIECES, backwards=True)
    chosen: list[int] = []
    room = STEP_PIECES
    turns = await draft.find(draft.turns, (place.address for place in places))
    await draft.fetch(draft.sessions.load(turn.session for turn in turns))
    await notice_late_turns(draft, turns)
    for turn in turns:
        add_to_session(draft, turn)
        begun = progress.next_address if turn_of(progress.next_address) == turn.address else 0
        left = [address for address in turn.addresses if address >= begun]
        count = max(ceil(room / turn.weight), 0)
        chosen += left[:count]
        if len(left) > count:
            progress.next_address = left[count]
            return chosen
        room -= len(left) * turn.weight
        progress.reached = turn.order
        if turn.failed and not turn.unmade:
            # Format 1 did not list it under its notes, where a forget looks. Failing again does.
            await dead.drop_under(draft, "id", [turn.id])
            await aside.queue_again(draft, None, turn)
    if len(places) < STEP_PIECES:
        draft.state.migration = Migrating()
    return chosen
