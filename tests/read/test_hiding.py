"""No request shows words that only wait to be erased."""

import anyio
import pytest
from msgspec.structs import replace

from memd import wire
from memd.admin.spaces import records_of
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.store.draft import Draft

WORD = "quillfeather"
GOING = f"My beagle {WORD} loves long walks in the park. " + "He is a very good dog indeed. " * 16
STAYING = "The boiler is serviced every October. " + "The plumber comes in the morning. " * 16


async def everything_shown(memory, notes):
    replies = [
        await memory.recall("Who loves walks in the park?", space="a", session="s", k=50),
        await memory.recall("What happened today?", space="a"),
        await memory.recall(space="a"),
        await memory.profile(space="a"),
        await memory.window("s", space="a"),
        await memory.list(space="a", k=50),
        await memory.list(space="a", of="turns"),
        await memory.tree(space="a", depth=3),
        *[await memory.note(note, space="a") for note in notes],
    ]
    return [repr(reply).lower() for reply in replies]


@pytest.mark.parametrize("by", ["turn", "notes"])
async def test_a_running_forget_hides_its_words_from_every_request(settings, models, by):
    own = {"space": "a", "session": "s", "wait": True}
    async with open_memory(settings, timeout=30) as memory:
        async with running(settings, models):
            await memory.publish("My beagle loves long walks in the park", **own)
            await memory.publish(f"{GOING}\n\n{STAYING}", id="t", pin=True, **own)
            after = await memory.publish("Does he? How nice", speaker="Ben", **own)
            notes = (await memory.list(space="a", k=50)).items
        target = {"turn": "t", "notes": [note.id for note in notes if WORD in note.text]}[by]
        draft = await Draft.open(records_of(memory.transport.redis, memory.transport.keys), "a")
        draft.state.forget.event = wire.Forget(space="a", **{by: target})
        await draft.commit()

        async with running(replace(settings, role="recall"), models):
            shown = await everything_shown(memory, after.notes)
            assert [place for place, reply in enumerate(shown) if WORD in reply] == []
            window = await memory.window("s", space="a")
            assert ("boiler" in repr(window)) == (by == "notes")


async def test_a_session_whose_turns_have_expired_is_not_listed(settings, models):
    async with open_memory(settings, timeout=30) as memory:
        async with running(settings, models):
            await memory.publish("Hello", space="a", session="kept", wait=True)
            for session in "kept", "brief":
                await memory.publish("Bye", space="a", session=session, ttl=1, notes=False)
            await memory.list(space="a")
        await anyio.sleep(1)
        async with running(replace(settings, role="recall"), models):
            listed = await memory.list(space="a", of="sessions")
    assert [each.session for each in listed.items] == ["kept"]
