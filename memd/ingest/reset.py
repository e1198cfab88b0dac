"""Emptying a whole space, or all of its vectors before a reindex."""

from memd import wire
from memd.inference.embedder import Embedder
from memd.store.draft import Draft
from memd.store.records import State

_WINDOWS_PER_STEP = 500


async def clear_space(draft: Draft) -> bool:
    """Take one step. True when nothing of what the space remembered is left."""
    keys, state = draft.keys, draft.state
    sessions = await draft.store.redis.call("HRANDFIELD", keys.sessions, _WINDOWS_PER_STEP)
    for session in map(bytes.decode, sessions):
        draft.write(("UNLINK", keys.window(session)))
        del draft.sessions[session]
    if len(sessions) == _WINDOWS_PER_STEP or not await _clear_vectors(draft):
        return False

    draft.write(*(("UNLINK", key) for key in keys.contents()))
    if state.dead:
        draft.outgoing.unburied.append("*")
    if state.turns:
        draft.announce("forgotten", None, None)
    draft.outgoing.scrub = True
    # Addresses are never used twice: jobs that name the old ones may still be queued.
    fresh = State(forgotten_turns=state.turns)
    for name in State.__struct_fields__:
        if not name.startswith("last_"):
            setattr(state, name, getattr(fresh, name))
    return True


async def start_reindex(draft: Draft, entry: str, event: wire.Reindex, embedder: Embedder) -> bool:
    """Take one step. True when the space is this worker's to rebuild; upkeep does the rest."""
    state = draft.state
    if state.reindexing and not draft.disagreement(embedder.name):
        draft.reply(event.reply_to, wire.Done(id=event.id or entry))  # It is under way already.
        return True
    if not await _clear_vectors(draft):
        return False
    draft.write(("UNLINK", draft.keys.topics))
    state.embedder, state.dimensions = embedder.name, embedder.dimensions
    state.index = draft.store.indexes.chosen
    state.generation += 1
    state.credit = 0  # Or the new topics would cost calls. Stored labels are used again.
    state.reindexing, state.reindexed, state.reindexed_to = True, 0, None
    draft.reply(event.reply_to, wire.Done(id=event.id or entry))
    return True


async def _clear_vectors(draft: Draft) -> bool:
    if draft.state.index not in draft.store.indexes.available:
        return True
    commands, is_last = await draft.index.clear(draft.keys)
    draft.write(*commands)
    return is_last
