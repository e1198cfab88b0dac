"""What the model wrote goes with any turn that it was shown."""

import random
import re

import anyio
import pytest

from harness.checker import dump, where_is
from memd import wire
from memd.errors import NotFound
from tests.llm.rig import SUBJECTS, WORD, until
from tests.llm.stories import BREAD, change_career, leaky, spread


@pytest.mark.parametrize("by", ["turn", "note", "session", "all"])
async def test_a_forgotten_word_is_in_nothing_that_the_model_wrote(start, by):
    async with start() as rig:
        await spread(rig)
        later = [note for note in await rig.notes() if note.session == "s1"]
        assert any(WORD in note.text for note in later)
        assert (await rig.note(WORD)).tags == ["summary"]
        assert any(WORD in topic.label for topic in await rig.captions())

        note = await rig.note(f"My parrot is called {WORD}")
        target = {"turn": "secret", "note": note.id, "session": "s0", "all": True}[by]
        await rig.memory.forget(space="ana", **{by: target})
        assert await where_is(rig.store, WORD) == []
        await rig.settle()
        assert await where_is(rig.store, WORD) == []
        notes = await rig.notes()
        enriched = {note.turns[0] for note in notes if note.text.startswith("nothing and")}
        assert enriched == {note.turns[0] for note in notes}


async def test_what_was_written_expires_with_a_turn_that_was_shown(start):
    async with start() as rig:
        rig.llm.script = leaky
        await rig.say((f"My roses are called {WORD}", {"ttl": 2}), "I planted roses")
        await rig.settle()
        assert rig.keys.annotations in await where_is(rig.store, WORD)

        async def is_gone():
            return not await where_is(rig.store, WORD)

        await until(is_gone)
        await rig.settle()
        assert await rig.note("nothing and I planted roses")


async def test_a_forgotten_fact_is_not_written_again_and_its_turn_stays(start):
    async with start() as rig:
        await change_career(rig)
        fact = await rig.note("Ana is a baker")
        await rig.memory.forget(space="ana", note=fact.id)
        await rig.memory.call(wire.Reindex(space="ana"))
        await rig.settle()
        assert await where_is(rig.store, "baker") == []
        assert await rig.note(BREAD)
        with pytest.raises(NotFound):
            await rig.memory.note(fact.id, space="ana")


async def test_forgetting_every_turn_one_by_one_leaves_only_their_hashes(start):
    async with start() as rig:
        await rig.chat(12)
        await rig.memory.end("default", space="ana")
        await rig.settle()
        await rig.chat(1, start=12)
        for n in range(13):
            await rig.memory.forget(space="ana", turn=f"chat{n}")
        await rig.settle()
        left = await dump(rig.store, f"{rig.store.keys.prefix}:{{ana}}:*")
        hashes = {rig.keys.forgotten, rig.keys.gaps}
        assert set(left) <= {rig.keys.state, rig.keys.changes, *hashes}


@pytest.mark.parametrize("seed", range(2))
async def test_forgets_are_complete_while_two_workers_enrich_and_rebuild(start, seed):
    choose = random.Random(seed)
    async with start() as rig, start():
        rig.llm.script = leaky
        living = {}
        for n in range(40):
            word = "".join(choose.choices("bcdfghjklm", k=12))
            living[f"t{n}"] = word
            text = f"My {choose.choice(SUBJECTS[:3])} is called {word}"
            await rig.say(text, id=f"t{n}", session=f"s{n % 3}", at=1e9 + choose.random() * 1e6)
            await anyio.sleep(choose.choice([0, 0.05, 0.15]))
            if (luck := choose.random()) < 0.3:
                turn = choose.choice(sorted(living))
                await rig.memory.forget(space="ana", turn=turn)
                assert await where_is(rig.store, living.pop(turn)) == []
            elif luck < 0.45:
                await rig.memory.end(f"s{n % 3}", space="ana")
            elif luck < 0.55:
                await rig.memory.call(wire.Reindex(space="ana"))
        await rig.settle()
        notes = await rig.notes()
        assert {note.turns[0] for note in notes if note.generated} == set(living)
        assert set(re.findall("[b-m]{12}", repr([n.text for n in notes]))) == set(living.values())
