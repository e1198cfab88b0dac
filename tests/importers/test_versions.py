"""What a document's new version does to the notes of the one before."""

from datetime import UTC, datetime

import pytest

from harness.checker import check
from memd.admin.export import export
from memd.admin.reindex import reindex
from memd.admin.spaces import records_behind
from memd.client.agent.correcting import correct_note
from memd.importers.files import Options
from memd.importers.run import Import
from memd.wire.lines import as_json
from tests.importers.document import WORD
from tests.importers.handbook import SECTIONS, handbook


@pytest.fixture
async def sections(memory, space):
    """Gives a turn's notes by their headings."""

    async def of(turn):
        notes = memory.list_all(space=space, filter={"ids": turn.id})
        return {note.text.split()[1]: note async for note in notes}

    yield of
    await check(memory.transport, space)


async def test_an_old_section_is_superseded_only_by_its_own_new_wording(
    document, memory, space, sections
):
    await document.save(handbook())
    first = await memory.get(document.key, space=space)
    for gone in (), ("Printer",):
        await document.save(handbook(*gone, Leave=SECTIONS["Leave"].replace("14", "30")))
    old, new = await sections(first), await sections(await memory.get(document.key, space=space))
    assert {name: (note.outdated, note.superseded_by) for name, note in old.items()} == {
        "Parking": (False, None),
        "Leave": (True, new["Leave"].id),
        "Printer": (True, None),
        "Lunch": (False, None),
    }
    await document.save(handbook("Leave", "Printer", "Lunch"))
    assert {note.superseded_by for note in (await sections(first)).values()} == {None}


async def test_a_correction_outlasts_an_edit_elsewhere_and_can_be_taken_back(
    document, memory, space, sections
):
    async def outdated():
        replies = [await memory.note(id, space=space) for id in (leave.id, correction)]
        then = await memory.recall("holidays", space=space, as_of=datetime.now(UTC), k=50)
        by_id = {note.id: note.outdated for note in then.notes}
        assert [by_id[leave.id], by_id[correction]] == [each.note.outdated for each in replies]
        return [each.note.outdated for each in replies]

    await document.save(handbook())
    leave = (await sections(await memory.get(document.key, space=space)))["Leave"]
    [correction] = (await correct_note(memory, space, leave.id, "Ask 30 days ahead.")).notes
    await document.save(handbook("Printer"))
    assert await outdated() == [True, False]

    back = await correct_note(memory, space, correction, leave.text)
    await document.save(handbook("Lunch"))
    for _ in range(2):
        assert await outdated() == [False, True]
        await reindex(memory, space, lambda *_: None)
    await memory.forget(space=space, turn=back.id)
    assert await outdated() == [True, False]


async def test_a_file_of_one_note_that_returns_to_corrected_words_means_them(
    document, memory, space
):
    await document.save("Lunch is at noon.")
    [noon] = (await memory.list(space=space)).items
    await correct_note(memory, space, noon.id, "Lunch is at one.")
    await document.save("Lunch is at two.")
    await document.save("Lunch is at noon.")
    assert not (await memory.note(noon.id, space=space)).note.outdated
    await document.save("", prune=True)
    assert not (await memory.list(space=space)).items


async def test_a_documents_corrections_are_erased_with_it(document, memory, space, sections):
    await document.save(handbook())
    leave = (await sections(await memory.get(document.key, space=space)))["Leave"]
    await correct_note(memory, space, leave.id, f"Ask {WORD} for holidays.")
    same_names = {"session": document.key, "source": document.key}
    await memory.publish("We have a handbook", space=space, **same_names)
    await memory.forget(space=space, key=document.key)
    assert [note.text async for note in memory.list_all(space=space)] == ["We have a handbook"]
    await document.assert_gone()


async def test_a_prune_erases_every_version_and_no_correction(document, memory, space, sections):
    await document.save(handbook(Lunch=f"The canteen is run by {WORD}, and opens at noon. "))
    leave = (await sections(await memory.get(document.key, space=space)))["Leave"]
    await correct_note(memory, space, leave.id, "Ask 30 days ahead.")
    await document.save(handbook())
    await document.save("", prune=True)
    assert [note.text async for note in memory.list_all(space=space)] == ["Ask 30 days ahead."]
    await document.assert_gone()
    assert await document.save(handbook()) == (1, 0, 0)


async def test_a_restored_correction_stands_though_the_corrected_version_is_forgotten(
    document, memory, space, sections
):
    await document.save(handbook())
    first = await memory.get(document.key, space=space)
    await correct_note(memory, space, (await sections(first))["Leave"].id, "Ask 30 days ahead.")
    await document.save(handbook("Printer"))
    await memory.forget(space=space, turn=first.id)
    events = [as_json(each) async for each in export(records_behind(memory), space)]
    (backup := document.path.with_name("backup.jsonl")).write_bytes(b"".join(events))
    await Import(memory, Options(f"{space} restored"), pytest.fail, lambda *_: None).add(backup)
    for name in space, f"{space} restored":
        notes = memory.list_all(space=name)
        assert [note.text.split()[1] async for note in notes if note.outdated] == ["Leave"]
