"""What was said of a document still holds when its file is renamed, or returns after a prune."""

import random
from itertools import pairwise

import pytest

from harness.checker import at_rest, check
from memd.client.agent.correcting import correct_note
from memd.importers import carrying
from memd.importers.renames import paired
from tests.importers.document import WORD, Document
from tests.importers.handbook import SECTIONS, handbook

FIX = "Ask 30 days ahead."
REST = ["Lunch", "Parking", "Printer"]


class Shelf:
    """A folder, and the notes of its files by heading."""

    def __init__(self, document):
        self.document, self.memory, self.space = document, document.memory, document.space

    async def notes(self):
        filter = {"source": self.document.key}
        notes = self.memory.list_all(space=self.space, filter=filter)
        oldest_first = sorted([note async for note in notes], key=lambda note: note.at)
        return {n.text.split()[1] if n.text[0] == "#" else n.text: n for n in oldest_first}

    async def current(self):
        return sorted(name for name, note in (await self.notes()).items() if not note.outdated)

    async def correct(self, name, text):
        return await correct_note(self.memory, self.space, (await self.notes())[name].id, text)

    async def rename(self, name, **options):
        self.document.path = self.document.path.rename(self.document.path.with_name(name))
        await self.document.save_folder(**options)

    async def turns(self):
        return [turn async for turn in self.memory.list_all(space=self.space, of="turns")]


@pytest.fixture
async def shelf(document, memory, space):
    await document.save(handbook())
    yield Shelf(document)
    await at_rest(memory.transport, space)
    await check(memory.transport, space)


@pytest.mark.parametrize("prune", [False, True])
async def test_a_correction_follows_its_file_and_can_still_be_undone(shelf, memory, space, prune):
    old = (await shelf.notes())["Leave"]
    await shelf.correct("Leave", FIX)
    for name in "rules.md", "staff.md":
        await shelf.rename(name, prune=prune)
        await shelf.document.save_folder(prune=prune)
        notes = await shelf.notes()
        assert await shelf.current() == [FIX, *REST]
        assert notes["Leave"].superseded_by == notes[FIX].id
    [correction] = [turn for turn in await shelf.turns() if turn.text == FIX]
    assert len(await shelf.turns()) == (2 if prune else 4)
    assert prune or (await memory.note(old.id, space=space)).note.superseded_by == notes[FIX].id
    await memory.forget(space=space, turn=correction.id)
    assert await shelf.current() == ["Leave", *REST]


async def test_the_new_key_erases_the_correction(shelf, memory, space):
    await shelf.correct("Leave", f"Ask {WORD} for holidays.")
    await shelf.rename("rules.md", prune=True)
    await memory.forget(space=space, key=shelf.document.key)
    await shelf.document.assert_gone()


@pytest.mark.parametrize("name", ["office.md", "rules.md"])
async def test_corrections_hold_when_a_pruned_file_returns(shelf, name):
    await shelf.correct("Leave", "Ask 20 days ahead.")
    await shelf.correct("Ask 20 days ahead.", FIX)
    document = shelf.document
    for _ in range(2):
        document.path.unlink()
        await document.save_folder(prune=True)
        document.path = document.path.with_name(name)
        await document.save(handbook())
        assert await shelf.current() == [FIX, *REST]
        assert len(await shelf.turns()) == 3


async def test_a_pruned_file_gets_its_key_back_through_an_import_of_its_parent(shelf, tmp_path):
    document = shelf.document
    document.path.unlink()
    parent = Document(shelf.memory, shelf.space, tmp_path / "company/about.md")
    document.path = tmp_path / "company/hr/leave.md"
    document.path.parent.mkdir(parents=True)
    await document.save(handbook("Printer"))
    await shelf.correct("Leave", FIX)
    parent.path.write_text("We make bicycles.")
    await parent.save_folder()
    document.path.unlink()
    await parent.save_folder(prune=True)
    assert await shelf.current() == [FIX]
    document.path.write_text(handbook("Printer"))
    await parent.save_folder()
    assert await shelf.current() == [FIX, "Lunch", "Parking"]


async def test_a_correction_that_was_taken_back_stays_so(shelf, memory, space):
    await shelf.correct("Leave", FIX)
    await shelf.document.save("", prune=True)
    await shelf.document.save(handbook("Printer"))
    await memory.mark((await shelf.notes())["Leave"].id, space=space, outdated=False)
    await shelf.document.save_folder()
    await shelf.rename("rules.md")
    assert "Leave" in await shelf.current()


async def test_marks_and_what_a_conversation_replaced_follow_too(shelf, memory, space):
    notes = await shelf.notes()
    await memory.mark(notes["Parking"].id, space=space, outdated=True)
    await memory.mark(notes["Lunch"].id, space=space, pin=True, kind="rule")
    await memory.publish(FIX, space=space, replaces=[notes["Leave"].id], wait=True)
    await shelf.rename("rules.md")
    assert await shelf.current() == ["Lunch", "Printer"]

    await memory.mark((await shelf.notes())["Parking"].id, space=space, outdated=False)
    await shelf.rename("staff.md", prune=True)
    assert await shelf.current() == REST
    lunch = (await shelf.notes())["Lunch"]
    assert (lunch.pinned, lunch.kind) == (True, "rule")


async def test_a_correction_of_a_whole_file_follows_it(shelf, memory, space):
    await shelf.document.save("Lunch is at noon.")
    await shelf.correct("Lunch is at noon.", "Lunch is at one.")
    await shelf.correct("Lunch is at one.", "Lunch is at two.")
    await shelf.rename("lunch.md", prune=True)
    assert (await memory.get(shelf.document.key, space=space)).text == "Lunch is at two."
    assert {turn.key for turn in await shelf.turns()} == {shelf.document.key}
    await shelf.document.save("Lunch is at three.")
    assert await shelf.current() == ["Lunch is at three."]


@pytest.mark.parametrize("prune", [False, True])
async def test_corrections_follow_a_file_that_takes_its_name_back(shelf, prune):
    await shelf.correct("Leave", FIX)
    await shelf.rename("rules.md")
    await shelf.correct("Lunch", "Soup is at one.")
    for _ in range(2):
        await shelf.rename("office.md", prune=prune)
        assert await shelf.current() == [FIX, "Parking", "Printer", "Soup is at one."]


async def test_marks_follow_an_edited_file_that_takes_its_name_back(shelf, memory, space):
    await shelf.rename("rules.md")
    await shelf.document.save(handbook("Printer"))
    await memory.mark((await shelf.notes())["Leave"].id, space=space, outdated=True)
    await shelf.rename("office.md", prune=True)
    assert await shelf.current() == ["Lunch", "Parking"]


async def test_a_return_to_an_earlier_correction_stands(shelf):
    for old, new in pairwise(["Leave", FIX, "Ask 20 days ahead.", FIX]):
        await shelf.correct(old, new)
    await shelf.rename("rules.md", prune=True)
    assert await shelf.current() == [FIX, *REST]


async def test_a_file_that_lost_a_note_is_recognised(shelf):
    await shelf.document.save(handbook(Lunch=f"The canteen is run by {WORD} all day long. "))
    await shelf.correct("Leave", FIX)
    await shelf.document.forget()
    await shelf.rename("rules.md", prune=True)
    assert await shelf.current() == [FIX, "Parking", "Printer"]


async def test_a_correction_is_erased_with_a_document_that_has_no_source(memory, space):
    as_first_imported = {"key": "hr/a.md", "session": "hr/a.md", "meta": {"folder": "hr"}}
    stored = await memory.publish(
        handbook(), space=space, id=f"{1:016x}-1", wait=True, **as_first_imported
    )
    await correct_note(memory, space, stored.notes[1], FIX)
    await memory.forget(space=space, key="hr/a.md")
    assert not (await memory.list(space=space)).items


async def test_an_import_that_was_cut_short_is_made_good(shelf, monkeypatch):
    async def interrupt(*_):
        raise InterruptedError

    await shelf.correct("Leave", FIX)
    for step in "carry", "_forget":
        with monkeypatch.context() as patch:
            patch.setattr(carrying, step, interrupt)
            with pytest.raises(InterruptedError):
                await shelf.rename("rules.md", prune=True)
    await shelf.document.save_folder(prune=True)
    assert await shelf.current() == [FIX, *REST]
    assert len(await shelf.turns()) == 2


async def test_a_copy_and_a_file_that_was_there_before_get_no_correction(shelf):
    await shelf.correct("Leave", FIX)
    document = shelf.document
    original, document.path = document.path, document.path.with_name("paris.md")
    await document.save(handbook())
    original.unlink()
    await document.save_folder(prune=True)
    assert await shelf.current() == ["Leave", *REST]


def test_equal_files_are_paired_by_their_paths():
    gone = {"a/old/oslo/hours.md": 1, "a/old/rome/hours.md": 1, "a/x.md": 2, "a/y.md": 2}
    new = {"a/new/rome/hours.md": 1, "a/v.md": 2, "a/w.md": 2}
    assert paired(gone, new) == {"a/old/rome/hours.md": "a/new/rome/hours.md"}


@pytest.mark.parametrize("target", ["note", "key"])
async def test_what_was_restored_stays_when_its_file_is_renamed(shelf, memory, space, target):
    document, text = shelf.document, handbook(Lunch=f"The canteen is run by {WORD} all day long. ")
    await document.save(text)
    if target == "note":
        await document.forget()
        await shelf.rename("rules.md", prune=True)
    else:
        await memory.forget(space=space, key=document.key)
    await document.save(text, restore_forgotten=True)
    await shelf.rename("staff.md", prune=True)
    assert await document.text() == text


async def test_a_context_does_not_put_a_correction_in_the_documents_mouth(shelf, memory, space):
    await shelf.correct("Leave", FIX)
    line = f"{shelf.document.key} (correction): {FIX}"
    assert line in (await memory.recall("how many days ahead?", space=space)).context
    await memory.mark((await shelf.notes())[FIX].id, space=space, pin=True)
    assert f"(correction; pinned): {FIX}" in (await memory.recall("soup", space=space)).context


@pytest.mark.parametrize("seed", range(4))
async def test_corrections_last_through_any_renames_prunes_and_edits(shelf, seed):
    chance, document = random.Random(seed), shelf.document
    holds, text = {name: name for name in ("Leave", "Lunch", "Parking")}, handbook()
    for step in range(12):
        name, prune = chance.choice(["office.md", "rules.md", "staff.md"]), chance.random() < 0.5
        match chance.choice(["correct", "correct", "rename", "rename", "return", "edit"]):
            case "correct":
                section, fix = chance.choice(sorted(holds)), f"See memo {step}."
                await shelf.correct(holds[section], fix)
                holds[section] = fix
            case "rename":
                await shelf.rename(name, prune=prune)
            case "return":
                document.path.unlink()
                await document.save_folder(prune=True)
                document.path = document.path.with_name(name)
                await document.save(text)
            case "edit":
                text = handbook(Printer=SECTIONS["Printer"].replace("second", f"{step}th"))
                await document.save(text)
        assert await shelf.current() == sorted([*holds.values(), "Printer"])
