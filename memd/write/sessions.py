"""Keeping each session's turns in order of time, and the sessions in order of their last turn.

Both are lists in `relations`, as are the turns of each message id. A space in format 1 has none of
them, since an older worker would not keep them up.
"""

from collections.abc import Sequence

from memd.store.addresses import TURN_STEP
from memd.store.draft import Draft
from memd.store.indexes import relations
from memd.store.indexes.relations import Place
from memd.store.records.turns import Session, TurnRecord

_GAP = 4 * TURN_STEP


def add_to_session(draft: Draft, turn: TurnRecord) -> None:
    """Its session must be loaded. Adding a turn twice changes nothing."""
    if draft.state.stamp.lists_sessions:
        session, place = draft.sessions[turn.session], Place(*turn.order, turn.address)
        if session.last and place < session.last and turn.serial > Place(*session.last).serial:
            draft.state.order.has_late_turns = True
        draft.relate(relations.turns_in(turn.session) + place.packed())
        if session.last is None or place > session.last:
            _set_last(draft, session, place)
        list_by_message_id(draft, turn)


def list_by_message_id(draft: Draft, turn: TurnRecord) -> None:
    if turn.message_id and draft.state.stamp.lists_sessions:
        draft.relate(_wording(turn))


async def notice_late_turns(draft: Draft, stored: Sequence[TurnRecord]) -> None:
    """For turns that were stored before the lists were kept. A forget may have left gaps."""
    earlier = {turn.address: range(turn.address - _GAP, turn.address, TURN_STEP) for turn in stored}
    await draft.fetch(draft.turns.load(address for each in earlier.values() for address in each))
    for turn in stored:
        before = draft.turns.found(earlier[turn.address])
        if any(each.session == turn.session and each.at > turn.at for each in before):
            draft.state.order.has_late_turns = True


async def remove_from_sessions(draft: Draft, turns: Sequence[TurnRecord]) -> None:
    """Their sessions must be loaded, and not yet deleted."""
    if not draft.state.stamp.lists_sessions:
        return
    removed = {Place(*turn.order, turn.address): turn.session for turn in turns}
    for place, name in removed.items():
        draft.unrelate(relations.turns_in(name) + place.packed())
    for turn in turns:
        if turn.message_id:
            draft.unrelate(_wording(turn))
    ended = [name for place, name in removed.items() if draft.sessions[name].last == place]
    prefixes = list(map(relations.turns_in, ended))
    latest = await draft.get(relations.read_places(draft.keys.relations, prefixes, len(turns) + 1))
    for name, places in zip(ended, latest, strict=True):
        _set_last(draft, draft.sessions[name], next((p for p in places if p not in removed), None))


def _wording(turn: TurnRecord) -> bytes:
    return relations.wordings_of(turn.session, turn.message_id) + turn.address.to_bytes(8)


def _set_last(draft: Draft, session: Session, place: Place | None) -> None:
    if session.last:
        draft.unrelate(relations.LAST_TURNS + Place(*session.last).packed())
    if place:
        draft.relate(relations.LAST_TURNS + place.packed())
    session.last = place
