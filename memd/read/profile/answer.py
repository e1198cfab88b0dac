"""Answering `profile`: the pins, and then the profile."""

from memd import wire
from memd.inference.embedder import Embedder
from memd.read.filters import resolve_scope
from memd.read.present.pack import lay_out_head
from memd.read.present.pins import pinned_lines, pinned_notes, pinned_turns, read_pins
from memd.read.present.show import as_note
from memd.read.profile.reader import ProfileReader
from memd.store.space import Space


async def profile(
    space: Space, request: wire.GetProfile, embedder: Embedder | None
) -> wire.ProfileReply:
    """Only a `query` needs the embedder."""
    reader = ProfileReader(space, request, request.budget, await space.get(space.read_speakers()))
    pins = await space.get(read_pins(space, past=request.as_of is not None))
    scope = await resolve_scope(space, request.filter, request.as_of)
    turns = await pinned_turns(scope, pins, request.budget)
    query = await embedder.embed_query(request.query) if embedder and request.query else None
    await reader.list_notes(scope)
    reader.choose(query)
    found, items = await reader.read(scope, as_notes=True)

    head = lay_out_head(await pinned_lines(scope, turns), found, request.budget)
    shown = await pinned_notes(scope, turns, head.pinned)
    shown += [items[each.line.note] for each in head.profile.lines]
    notes = {item.hit.note: note for item in shown if (note := as_note(item, scope.as_of))}
    return wire.ProfileReply(notes=list(notes.values()), context=head.text, tokens=head.tokens)
