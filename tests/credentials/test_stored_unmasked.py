"""What was stored before masking was on: forgetting it, and erasing its credentials."""

from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from memd import wire
from memd.admin import dead
from memd.admin.credentials import in_dead_letters, in_turns
from memd.admin.spaces import records_behind
from memd.client.opening import open_memory
from memd.credentials.search import MASK
from memd.daemon.embedded import running
from tests.credentials.made_up import github_token
from tests.credentials.test_masking import everything_in, is_in

# Its first words make it a note of its own.
LUNCH = "By the way, lunch is at noon on Fridays."


@pytest.fixture
def serving(settings, models):
    @asynccontextmanager
    async def serve(*, masking):
        own = replace(settings, mask_secrets=masking)
        async with running(own, models), open_memory(own) as memory:
            yield memory
            await memory.flush()

    return serve


async def listed(memory, space, of="notes"):
    return (await memory.list(space=space, of=of, k=200, wait_ms=30_000)).items


async def test_a_forgotten_message_stays_out_when_it_comes_back_masked(serving, space):
    def record(session, texts):
        return wire.Record(
            space=space, session=session, messages=[wire.Said(text=t) for t in texts]
        )

    histories = {
        name: ["Hi", f"The {name} build signs in with {github_token()}.\n\n{rest}", "Thanks"]
        for name, rest in [("whole", "It runs at night."), ("cut", LUNCH)]
    }
    turn = wire.Turn(space=space, id="t", text=f"CI uses {github_token()}", unless_forgotten=True)
    async with serving(masking=False) as memory:
        whole, _ = [await memory.call(record(*each)) for each in histories.items()]
        await memory.call(turn)
    async with serving(masking=True) as memory:
        [note] = [n for n in await listed(memory, space) if n.text.startswith("The cut build")]
        await memory.forget(space=space, note=note.id)
        for id in whole.turns[1], "t":
            await memory.forget(space=space, turn=id)
        left = await listed(memory, space, "turns")
        assert any(LUNCH in each.text for each in left)

        for session, history in histories.items():
            for texts in history, history[1:2]:
                assert (await memory.call(record(session, texts))).turns == []
        await memory.call(turn)
        assert await listed(memory, space, "turns") == left


async def test_corrections_hold_after_credentials_are_erased(serving, space):
    tokens = [github_token() for _ in range(8)]

    async def standing(memory):
        def masked(text):
            return next((text.replace(token, MASK) for token in tokens if token in text), text)

        return {masked(n.text): (n.outdated, n.pinned) for n in await listed(memory, space)}

    async with serving(masking=False) as memory:

        async def publish(text, **fields):
            return (await memory.call(wire.Turn(space=space, text=text, **fields))).notes

        async def mark(note, **fields):
            await memory.call(wire.Mark(space=space, note=note, **fields))

        await publish(f"Staging signs in with {tokens[0]}", id="old")
        await publish("Ask Ben about access", replaces=["old"])
        [retired] = await publish(f"The mirror needs {tokens[1]}")
        await mark(retired, outdated=True, kind="rule")
        await memory.feedback(retired, space=space, useful=True)
        text = f"The nightly job reads {tokens[2]} at its start.\n\n{LUNCH}"
        pieces = await publish(text, pin=True)
        assert len(pieces) == 2
        for note in pieces:
            await mark(note, pin=False)
        await mark(*await publish(f"Releases are signed by {tokens[3]}"), pin=True)
        [revived] = await publish(f"The wiki bot has {tokens[4]}", id="revived")
        await publish(f"Invoices go through {tokens[5]}", replaces=["revived"])
        await mark(revived, outdated=False)
        await publish(f"Pager: {tokens[6]}", id="bare", pin=True, notes=False)
        await publish("Nobody is on call", replaces=["bare"])
        for text in f"Use {tokens[7]}", "Use the vault":
            await memory.publish(text, space=space, key="login", at="2025-01-01T00:00:00Z")
        before = await standing(memory)

    async with serving(masking=True) as memory:
        assert len([each async for each in in_turns(memory, space, erase=True)]) == len(tokens)
        assert await standing(memory) == before
        notes = {note.text: note for note in await listed(memory, space)}
        assert notes[f"Staging signs in with {MASK}"].outdated
        assert notes[f"The mirror needs {MASK}"].kind == "rule"
        mirror = await memory.note(notes[f"The mirror needs {MASK}"].id, space=space)
        assert [entry.useful for entry in mirror.history if entry.change == "feedback"] == [True]
        assert (await memory.get("login", space=space)).text == "Use the vault"
        assert "Pager" not in (await memory.recall("lunch", space=space)).context


async def test_a_dead_letter_is_kept_masked_and_can_still_be_retried(serving, space):
    token = github_token()
    async with serving(masking=False) as memory:
        for fields in [
            ("space", space, "txt", f"CI uses {token}"),
            ("space", space, "text", "I keep bees", token, "quoted in the reason"),
            ("text", f"The mirror needs {token}"),
        ]:
            await memory.transport.redis.call("XADD", memory.transport.keys.events, "*", *fields)
        await memory.call(wire.Turn(space=space, text="Hi"))

    async with serving(masking=True) as memory:
        store = records_behind(memory)
        expiry = "ZRANGE", store.keys.space(space).expiry, 0, -1, "WITHSCORES"
        deadlines = await store.redis.call(*expiry)
        assert len([each async for each in in_dead_letters(memory, None, erase=True)]) == 3
        notices = await dead.notices(store, None)
        assert len(notices) == 3
        assert not is_in(token, await everything_in(memory))
        assert await store.redis.call(*expiry) == deadlines

        mend = {b"space": space.encode(), b"txt": b"", MASK.encode(): b""}
        for notice in notices:
            fields = dead.as_text(await dead.read_event(store, notice))
            text = (fields.get("txt") or fields["text"]).encode()
            await dead.retry(memory, store, notice, mend | {b"text": text})
        texts = {turn.text for turn in await listed(memory, space, "turns")}
        assert texts == {"Hi", f"CI uses {MASK}", "I keep bees", f"The mirror needs {MASK}"}
        assert await dead.notices(store, None) == []
