"""A note that was forgotten from a document stays out of its later versions."""

import pytest

from memd.client.agent.correcting import correct_note
from tests.importers.document import WORD

CODE = f"The code of the side door is {WORD} until May."


def prose(subject, count=8):
    return " ".join(f"Rule {n} about {subject} is on the board." for n in range(count))


TEXT = f"# Doors\n\n{CODE} {prose('doors', 3)}\n\n# Lunch\n\n{prose('lunch')}"


@pytest.mark.parametrize(
    "edited",
    [
        f"{TEXT} Soup is free.",
        TEXT.replace(CODE, f"{prose('keys', 15)} Soup is free. {CODE}"),
        TEXT.replace("side door is ", "side door\nis ") + " Soup is free.",
        TEXT.replace(CODE, "") + f"\n\n- Soup is free.\n- {CODE}",
    ],
    ids=["elsewhere", "split anew", "wrapped anew", "moved"],
)
async def test_an_edit_is_stored_without_the_forgotten_words(document, edited):
    await document.save(TEXT)
    await document.forget()
    assert await document.save(edited) == (1, 0, 0)
    stored = await document.text()
    assert "Soup is free." in stored and prose("lunch") in stored
    await document.assert_gone()
    assert await document.save(edited) == (0, 1, 0)
    assert await document.save(f"{edited}\n\nTea is too.") == (1, 0, 0)
    await document.assert_gone()


async def test_only_the_forgotten_parts_of_a_long_sentence_stay_out(document):
    items = [f"locker{n}x" for n in range(300)]
    text = f"We have {', '.join(items)}."
    await document.save(text)
    gone = await document.forget("locker100x") + await document.forget("locker200x")
    await document.save(f"{prose('lockers', 5)} {text}")
    stored = await document.text()
    assert [item for item in items if item not in stored] == [i for i in items if i in gone]


async def test_a_line_that_the_document_still_has_elsewhere_is_not_kept_out(document):
    text = TEXT.replace("\n\n", "\n\nAsk Bo.\n").replace("Ask Bo.\n# ", "# ")
    await document.save(text)
    await document.forget()
    await document.save(f"{text} Soup is free.")
    assert f"Ask Bo.\n{prose('lunch')}" in await document.text()


async def test_a_document_of_one_note_keeps_only_what_is_new(document):
    await document.save(f"1. {CODE}\n2. Knock first.")
    await document.forget()
    assert await document.save(f"1. Knock first.\n2. {CODE}") == (0, 0, 1)
    assert await document.save(f"1. Soup is free.\n2. {CODE}") == (1, 0, 0)
    assert (await document.text()).strip() == "1. Soup is free."
    await document.assert_gone()


async def test_another_document_may_say_the_same(document):
    await document.save(TEXT)
    await document.forget()
    document.path = document.path.with_name("other.md")
    await document.save(CODE)
    assert await document.text() == CODE


@pytest.mark.parametrize("way", ["keep_out", "all", "flag", "flag afterwards"])
async def test_the_words_can_be_let_in_again(document, memory, space, way):
    edited = f"{TEXT} Soup is free."
    await document.save(TEXT)
    await document.forget(keep_out=way != "keep_out")
    if way == "all":
        await memory.forget(space=space, all=True)
    if way == "flag afterwards":
        await document.save(edited)
    for tally in (1, 0, 0), (0, 1, 0):
        assert await document.save(edited, restore_forgotten="flag" in way) == tally
        assert await document.text() == edited
    await document.save(f"{edited} Tea is too.")
    assert CODE in await document.text()


@pytest.mark.parametrize("since", ["nothing", "an edit", "an edit and a forget"])
async def test_a_renamed_file_keeps_all_but_the_forgotten_words(document, memory, space, since):
    text = TEXT if since == "nothing" else f"{TEXT}\n\n# Soup\n\n{prose('soup')}"
    await document.save(TEXT)
    await document.forget()
    await document.save(text)
    if "forget" in since:
        await document.forget("soup")
    kept = await document.text()
    for name in "rules.md", "house.md":
        document.path = document.path.rename(document.path.with_name(name))
        assert await document.save_folder(prune=True) == (1, 0, 0)
        [turn] = (await memory.list(space=space, of="turns")).items
        assert turn.text.split() == kept.split()
    assert await document.save(f"{text} Tea is free.") == (1, 0, 0)
    await document.assert_gone()


async def test_a_renamed_file_of_one_forgotten_note_keeps_only_what_is_new(document):
    await document.save(CODE)
    await document.forget()
    document.path = document.path.rename(document.path.with_name("doors.md"))
    assert await document.save(CODE) == (0, 0, 1)
    await document.save(f"{CODE} Knock first.")
    assert (await document.text()).strip() == "Knock first."


async def test_restoring_a_copy_lets_nothing_into_the_original(document):
    await document.save(TEXT)
    await document.forget()
    original, document.path = document.path, document.path.with_name("copy.md")
    await document.save(TEXT)
    await document.save(TEXT, restore_forgotten=True)
    assert await document.text() == TEXT
    document.path = original
    await document.save(f"{TEXT} Soup is free.")
    assert WORD not in await document.text()


async def test_a_file_that_is_reverted_is_current_without_the_forgotten_words(document):
    await document.save(TEXT)
    await document.forget()
    await document.save(f"{TEXT} Soup is free.")
    assert [await document.save(TEXT) for _ in range(2)] == [(1, 0, 0), (0, 1, 0)]
    assert (await document.text()).endswith(prose("lunch"))
    await document.assert_gone()


async def test_a_file_that_lost_a_note_and_then_its_key_stays_out(document, memory, space):
    await document.save(TEXT)
    await document.forget()
    await memory.forget(space=space, key=f"{document.path.parent.name}/office.md")
    assert await document.save(TEXT) == (0, 0, 1)


@pytest.mark.parametrize("by", ["key", "session", "turn"])
async def test_a_forgotten_file_stays_out_when_it_is_edited(document, memory, space, by):
    await document.save(TEXT)
    turn = await memory.get(document.key, space=space)
    await memory.forget(space=space, **{by: turn.id if by == "turn" else document.key})
    assert await document.save(f"{TEXT} Soup is free.") == (0, 0, 1)
    await document.assert_gone()
    assert await document.save("Soup is free.", restore_forgotten=True) == (1, 0, 0)
    assert await document.save("Tea is free.") == (1, 0, 0)


async def test_forgetting_an_older_version_keeps_no_edit_out(document, memory, space):
    await document.save(TEXT)
    older = await memory.get(document.key, space=space)
    await document.save("Soup is free.")
    await memory.forget(space=space, turn=older.id)
    assert await document.save("Tea is free.") == (1, 0, 0)


async def test_a_forgotten_file_stays_out_though_it_had_been_corrected(document, memory, space):
    await document.save(CODE)
    [note] = (await memory.list(space=space)).items
    await correct_note(memory, space, note.id, "The side door is locked.")
    await memory.forget(space=space, key=document.key)
    assert await document.save(f"{CODE} Knock.") == (0, 0, 1)
