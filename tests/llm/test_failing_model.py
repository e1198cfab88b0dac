"""A model that fails, hangs or answers late loses nothing, and holds up nothing."""

import anyio
import pytest

from harness.checker import where_is
from tests.llm.rig import WORD, until
from tests.llm.server import Raw, completion, plain
from tests.llm.stories import leaky


async def test_faults_defer_the_work_and_bury_nothing(start):
    faults = [
        Raw(429, headers=[("Retry-After", "1")]),
        completion('{"notes": [{"n": 0, "line": "Ana li'),
        Raw(503),
        completion('{"notes": "none"}'),
    ]
    async with start() as rig:
        rig.llm.script = lambda call: faults.pop(0) if faults else plain(call)
        await rig.chat(3)
        await rig.settle()
        assert rig.llm.calls[1].at - rig.llm.calls[0].at >= 1
        assert sum(note.generated for note in await rig.notes()) == 3
        assert (await rig.store.open("ana")).state.size.dead == 0


async def test_a_hanging_model_holds_up_neither_ingest_nor_shutdown(start, llm):
    llm.gate.clear()
    with anyio.fail_after(60):
        async with start(shutdown_timeout=600) as rig:
            await rig.chat(1)
            await rig.called()
            await rig.memory.publish("I moved to Lisbon", space="ana", wait=True)
            assert (await rig.recall("Lisbon")).notes[0].text == "I moved to Lisbon"
    llm.gate.set()
    async with start() as rig:
        await rig.settle()
        assert sum(note.generated for note in await rig.notes()) == 2


async def test_a_turn_that_the_model_never_answers_blocks_no_other(start):
    async with start() as rig:
        rig.llm.script = lambda call: Raw(400) if WORD in call.prompt else plain(call)
        await rig.say(f"I think about my garden {WORD}", id="refused")
        await rig.chat(11)
        await rig.settle(unread=1)
        enriched = {note.turns[0] for note in await rig.notes() if note.generated}
        assert enriched == {f"chat{n}" for n in range(11)}


@pytest.mark.parametrize("fate", ["session", "all", "cut", "expired", "republished"])
async def test_a_reply_whose_source_went_meanwhile_writes_nothing(start, fate):
    async with start() as rig:
        memory, text = rig.memory, f"My roses are called {WORD}\n\nBy the way, the bus was late"
        rig.llm.script = leaky
        rig.llm.gate.clear()
        ttl = 2 if fate == "expired" else None
        await rig.say((text, {"id": "t1", "session": "s1", "ttl": ttl}), "I planted roses")
        await rig.called()
        assert WORD in rig.llm.calls[0].prompt

        async def has_expired():
            return (await rig.store.open("ana")).state.size.turns == 1

        if fate == "expired":
            await until(has_expired)
        elif fate == "cut":
            await memory.forget(space="ana", note=(await rig.recall(WORD)).notes[0].id)
        else:
            await memory.forget(
                space="ana", **{"all": True} if fate == "all" else {"session": "s1"}
            )
        if fate == "republished":
            await memory.publish(text, space="ana", id="t1", wait=True)
        await memory.publish("The roses need water", space="ana", wait=True)
        # Only the late reply has the word, however often the turn is shown again.
        late = rig.llm.calls[0]
        rig.llm.script = lambda call: leaky(call) if call is late else plain(call)
        rig.llm.gate.set()
        await rig.settle()
        assert not any(f"{WORD} and" in note.text for note in await rig.notes())
        assert fate == "republished" or await where_is(rig.store, WORD) == []
        assert await rig.note("It was said: The roses need water")
