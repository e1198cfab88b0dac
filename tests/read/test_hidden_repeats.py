"""A note stays in sight while its latest turns wait to be erased, if an earlier one remains."""

from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from memd import wire
from memd.admin.spaces import records_of
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.errors import NotFound
from memd.store.draft import Draft

BEES, BOAT, GONE = "I keep bees", "We sail on Sundays", "The boiler is serviced in March"


@pytest.fixture(params=[("expiry", 1), ("expiry", 70), ("forget", 1), ("forget", 4)], ids=str)
def hiding(request, settings, models):
    return with_hidden_turns(settings, models, *request.param)


@asynccontextmanager
async def with_hidden_turns(settings, models, cause, times):
    """The session "going" is hidden, and no worker erases it. It repeats BEES so many times."""
    kept = [("first", BEES), ("second", BEES), ("boat", BOAT)]
    going = [*[BEES] * times, GONE, GONE]
    async with open_memory(settings, timeout=30) as memory:
        async with running(settings, models):
            for id, text in kept:
                await memory.publish(text, space="a", id=id, session=id, tags=["home"])
            for text in going:
                await memory.publish(text, space="a", session="going", tags=["home"], ttl=3600)
            ids = {note.text: note.id for note in (await memory.list(space="a")).items}
            turns = (await memory.list(space="a", of="turns", k=100)).items
        draft = await Draft.open(records_of(memory.transport.redis, memory.transport.keys), "a")
        if cause == "forget":
            draft.state.forget.event = wire.Forget(space="a", session="going")
        else:
            await bring_deadlines_forward(draft, [t.id for t in turns if t.session == "going"])
        await draft.commit()
        async with running(replace(settings, role="recall"), models):
            yield memory, ids


async def bring_deadlines_forward(draft, ids):
    for turn in await draft.find(draft.turns, await draft.find(draft.ids, ids)):
        turn.expires = draft.now
        draft.write(("ZADD", draft.keys.expiry, turn.expires, turn.address.to_bytes(8)))


async def listed(memory, **options):
    page = await memory.list(space="a", **options)
    notes = [*page.items]
    while page.next:
        page = await memory.list(space="a", cursor=page.next, **options)
        notes += page.items
    return [(note.text, note.turns) for note in notes]


async def test_it_is_listed_once_where_its_last_remaining_turn_stands(hiding):
    both = [(BOAT, ["boat"]), (BEES, ["second", "first"])]
    async with hiding as (memory, _):
        for options in {}, {"k": 1}, {"filter": wire.Filter(tags=["home"])}:
            assert await listed(memory, **options) == both
        assert await listed(memory, filter=wire.Filter(session="first")) == [(BEES, ["first"])]


async def test_it_is_shown_with_its_remaining_turns(hiding):
    async with hiding as (memory, ids):
        reply = await memory.note(ids[BEES], space="a")
        with pytest.raises(NotFound):
            await memory.note(ids[GONE], space="a")
    assert (reply.note.session, reply.note.turns) == ("second", ["second", "first"])
    assert [entry.turn for entry in reply.history] == ["first", "second"]


async def test_it_is_recalled(hiding):
    async with hiding as (memory, _):
        reply = await memory.recall("Do I keep bees?", space="a")
    assert [note.turns for note in reply.notes if note.text == BEES] == [["second", "first"]]
    assert BEES in reply.context
    assert GONE not in repr(reply)
