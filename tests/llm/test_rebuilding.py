"""A reindex or an import keeps what the model wrote, and asks only about what it has not read."""

import msgspec
import pytest

from harness.checker import dump, where_is
from memd import wire
from memd.admin.export import export
from tests.llm.rig import WORD
from tests.llm.stories import change_career, spread


async def written(rig, space="ana"):
    """All that the model wrote, in a form that does not depend on the space."""
    notes = await rig.notes(space)
    texts = {note.id: note.text for note in notes}
    return {
        (
            (note.text, note.generated, *note.turns, texts.get(note.superseded_by)),
            note.kind,
            frozenset(texts[link.note] for link in note.links if link.kind == "updates"),
        )
        for note in notes
    }


async def test_a_reindex_makes_no_call_and_keeps_what_was_written(start):
    async with start() as rig:
        await change_career(rig)
        await spread(rig)
        before, calls = await written(rig), len(rig.llm.calls)
        await rig.memory.call(wire.Reindex(space="ana"))
        await rig.settle()
        assert await written(rig) == before
        assert await rig.captions()
        assert len(rig.llm.calls) == calls


@pytest.mark.parametrize("into", ["ana", "copy"])
async def test_an_import_makes_no_call_and_restores_what_was_written(start, into):
    async with start() as rig:
        await change_career(rig)
        await spread(rig)
        before, calls = await written(rig), len(rig.llm.calls)
        lines = [msgspec.to_builtins(event) async for event in export(rig.store, "ana")]
        await rig.memory.forget(space="ana", all=True)
        for _ in range(2):
            await rig.memory.send([wire.parse_event(line | {"space": into}) for line in lines])
            await rig.settle(space=into)
            assert await written(rig, into) == before
        assert await rig.captions(into)
        assert len(rig.llm.calls) == calls

        # An annotation cannot bring back what was forgotten since it was exported.
        await rig.memory.forget(space=into, turn="secret")
        stale = next(line for line in lines if "sources" in line and WORD in repr(line))
        assert (
            await rig.memory.call(wire.parse_event(stale | {"space": into}))
        ).code == "not_found"
        assert await where_is(rig.store, WORD) == []


async def test_a_reindex_enriches_turns_from_before_there_was_a_model(start):
    async with start(llm_url=None) as rig:
        await rig.chat(3)
        await rig.settle()
        assert not await dump(rig.store, f"{rig.store.keys.prefix}:*enrich*")
    async with start() as rig:
        await rig.memory.call(wire.Reindex(space="ana"))
        await rig.settle()
        assert sum(note.generated for note in await rig.notes()) == 3
