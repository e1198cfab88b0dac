"""Correcting and forgetting."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from harness.browser import accessibility_faults
from memd import wire
from tests.gateways.inspector.pages import ANA, ask, link, press, texts

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_a_line_of_the_profile_can_be_pinned_retired_restored_and_corrected(
    door, visit, memory, space
):
    await memory.publish("Always answer in French", kind="rule", space=space, **ANA)
    page = await visit(await link(door, space))

    async def is_under(heading, text="French"):
        group = page.locator(".group", has=page.locator("h2", has_text=heading))
        await expect(group).to_contain_text(text)

    await is_under("Rules")
    await press(page, "Pin")
    await is_under("Pinned")
    await press(page, "Undo")
    await is_under("Rules")
    await press(page, "Retire")
    await is_under("No longer true")
    assert (await memory.profile(space=space)).notes == []
    await press(page, "Restore")
    await press(page, "Correct")
    await page.get_by_label("What is true instead").fill("Always answer in Dutch")
    assert await accessibility_faults(page) == []
    await press(page, "Save")
    await is_under("Rules", "Dutch")
    await is_under("No longer true")
    [current] = (await memory.profile(space=space)).notes
    assert (current.text, current.speaker) == ("Always answer in Dutch", "Ana")


async def test_a_correction_of_a_keys_only_note_is_its_next_version(door, visit, memory, space):
    text = ("Always answer in French, " * 12 + "please.\n\n") * 2
    await memory.publish(text, pin=True, key="language", space=space, **ANA)
    [note] = (await memory.list(space=space)).items
    assert note.text != text.strip()
    page = await visit(await link(door, space))
    await press(page, "Correct")
    await page.get_by_label("What is true instead").fill("Always answer in Dutch")
    await press(page, "Save")
    await expect(page.get_by_text("Corrected.")).to_be_visible()
    assert (await memory.get("language", space=space)).text == "Always answer in Dutch"


async def test_a_correction_takes_a_key_whose_version_is_dated_later(door, visit, memory, space):
    soon = datetime.now(UTC) + timedelta(hours=3)
    await memory.publish("Answer in French", pin=True, key="language", at=soon, space=space, **ANA)
    page = await visit(await link(door, space))
    await press(page, "Correct")
    await page.get_by_label("What is true instead").fill("Answer in Dutch")
    await press(page, "Save")
    await expect(page.get_by_text("Corrected.")).to_be_visible()
    assert (await memory.get("language", space=space)).text == "Answer in Dutch"


async def test_restoring_an_earlier_version_of_a_key_says_why_not(door, visit, memory, space):
    own = {"key": "language", "space": space, **ANA}
    [old] = (await memory.publish("Answer in French", **own)).notes
    await memory.publish("Answer in Dutch", **own)
    page = await visit(await link(door, space, view="notes", note=old))
    await press(page, "Restore")
    await expect(page.locator("#notice")).to_contain_text("earlier version")


async def test_every_session_can_be_read_whole_and_is_counted_before_it_is_forgotten(
    door, visit, memory, space
):
    long, quiet = "word " * 600 + "the end", {"space": space, "notes": False}
    await memory.send([wire.Turn(text=text, session="first", **quiet) for text in ("Hello", long)])
    await memory.send([wire.Turn(text="Hi", session=f"s{n}", **quiet) for n in range(25)])
    await memory.recall(space=space, wait_ms=60_000)
    page = await visit(await link(door, space, view="sessions"))
    cards, turns, dialog = page.locator(".card"), page.locator(".turn"), page.locator("dialog")
    await expect(cards).to_have_count(20)
    await page.get_by_text("Older sessions").click()
    await expect(cards).to_have_count(6)
    await expect(cards.filter(has_text="first")).to_contain_text("word word")
    await cards.filter(has_text="first").click()
    await expect(turns.locator(".text")).to_have_text(["Hello", long])
    await expect(turns.get_by_text("in window")).to_have_count(2)

    await press(page, "Forget session")
    await expect(dialog).to_contain_text(re.compile(f"{space}.*2 of the space's 27 turns.*Hello"))
    await memory.publish("One more", session="first", wait=True, **quiet)
    await expect(turns).to_have_count(3)
    await press(page, "Forget 2 turns")
    await expect(dialog).to_contain_text("has grown")
    await press(page, "Forget 3 turns")
    await expect(dialog).to_contain_text("Erased 3 turns")
    assert await texts(memory, space, "turns") == {"Hi"}


async def test_forgetting_a_subject_erases_what_is_ticked_and_nothing_else(
    door, visit, memory, space
):
    kept = {"We had tomato soup for lunch", "Tom lent me a ladder"}
    for text in (*kept, "I argued with Tom about the fence"):
        await memory.publish(text, space=space, **ANA)
    await memory.publish("Tom is a neighbour", role="system", space=space, wait=True)
    page = await visit(await link(door, space, view="forget"))
    dialog = page.locator("dialog")
    await ask(page, "tom", "Subject")
    await page.get_by_label("Notes that name it (2)").check()
    await page.get_by_label("ladder").uncheck()
    await page.get_by_label("neighbour").check()
    assert await accessibility_faults(page) == []
    await press(page, "Forget ticked")
    await expect(dialog).to_contain_text(space)
    await press(page, "Keep")
    assert len(await texts(memory, space, "turns")) == 4

    await press(page, "Forget ticked")
    await press(page, "Forget 1 note and 1 turn")
    await expect(dialog).to_contain_text(re.compile("Erased 1 note and 1 turn.*fence.*neighbour"))
    assert await accessibility_faults(page) == []
    await press(page, "Done")
    await expect(page.locator("body")).not_to_contain_text("fence")
    assert await texts(memory, space, "turns") == kept


async def test_forgetting_the_last_note_of_a_topic_leaves_the_topic(door, visit, memory, space):
    zebra = await memory.publish("The zebra escaped from the zoo", space=space, **ANA)
    await memory.publish("Good morning", notes=False, space=space, **ANA)
    path = (await memory.note(zebra.notes[0], space=space)).note.path
    page = await visit(await link(door, space, view="notes", topic="/".join(path)))
    await page.locator(".card").click()
    await press(page, "Forget")
    await press(page, "Forget 1 note")
    await expect(page.locator("dialog")).to_contain_text(re.compile("Erased 1 note.*zebra"))
    await press(page, "Done")
    await expect(page.locator("#notice")).to_contain_text("That topic is gone")
    await expect(page.locator("#topics [aria-current=true]")).to_contain_text("All notes")
    await expect(page.locator("body")).not_to_contain_text("zebra")
    assert "topic=" not in page.url
