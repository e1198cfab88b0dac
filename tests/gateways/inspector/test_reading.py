"""Finding one's way, and following what agents do."""

import re
import shlex

import pytest
from playwright.async_api import expect

from harness.browser import accessibility_faults
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from tests.gateways.inspector.pages import ANA, ask, link
from tests.gateways.serving import open_door

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_an_empty_store_gives_a_command_and_then_shows_the_first_space(
    visit, settings, models
):
    async with open_memory(settings, timeout=30) as memory, open_door(memory) as door:
        page = await visit(await link(door))
        command = shlex.split(await page.locator(".command code").inner_text())
        assert command[:-1] == ["memd", "publish", "--space", "default"]
        await expect(page.locator("#outage")).to_contain_text("No worker is running")
        assert await accessibility_faults(page) == []

        async with running(settings, models):
            await memory.publish(command[-1], space="ana")
            await expect(page.locator(".line")).to_contain_text(command[-1])
            await expect(page.locator("#health")).to_have_text("live")
        await expect(page.get_by_label("Space")).to_have_value("ana")
        assert "memd_" not in page.url


async def test_reload_and_back_keep_the_topic_the_question_and_the_note(door, visit, demo):
    page = await visit(await link(door, demo))
    note, chosen = page.locator("#note .lead"), page.locator("#topics [aria-current=true]")
    for level in ("domain", "category", "trace"):
        await page.locator(f"#topics .{level}").first.click()
        await expect(chosen).to_have_class(level)
        await expect(chosen).to_be_focused()
    await ask(page, "What did Ana say?")
    await page.locator(".card:has(.score)").first.click()
    opened = await note.inner_text()

    await page.reload()
    await expect(note).to_have_text(opened)
    await expect(chosen).to_have_class("trace")
    await expect(page.get_by_label("Question")).to_have_value("What did Ana say?")
    await page.evaluate("history.back()")
    await expect(note).to_have_count(0)
    await page.evaluate("history.back()")
    await expect(page.get_by_label("Question")).to_have_value("")
    await page.evaluate("history.back()")
    await expect(chosen).to_have_class("category")

    await page.locator("#results .path a").nth(1).click()
    await expect(chosen).to_have_class("domain")
    await expect(page.locator(".card")).to_have_count(
        int(await chosen.locator("small").inner_text())
    )
    await page.locator("#results").get_by_text("All notes").click()
    await expect(chosen).to_contain_text("All notes")


async def test_a_note_shows_what_was_said_around_it_its_fields_and_its_history(
    door, visit, memory, space
):
    said = {"space": space, **ANA}
    await memory.publish("Which port is it?", at="2025-03-01T09:00:00+02:00", **said)
    fields = {"key": "port", "meta": {"ticket": 7}, "source": "ops/ports.md"}
    old = await memory.publish("Use `port=80`", at="2025-03-01T09:41:00+02:00", **fields, **said)
    await memory.publish("Thanks for that", at="2025-03-01T09:50:00+02:00", **said)
    await memory.publish("Use `port=443`", at="2025-04-01", key="port", space=space, wait=True)

    page = await visit(await link(door, space, note=old.notes[0]))
    around, timeline = page.locator(".around .text"), page.locator(".timeline li")
    await expect(around).to_have_text(["Which port is it?", "Use port=80", "Thanks for that"])
    for shown in ("09:41 UTC+02:00", "s1", "ops/ports.md", "port", '"ticket": 7', old.notes[0]):
        await expect(page.locator("#note dl")).to_contain_text(shown)
    await expect(page.locator(".lead code")).to_have_css("font-family", re.compile("monospace"))
    await expect(timeline.first).to_contain_text(re.compile("since outdated.*port=80"))
    await page.locator(".timeline .current a").click()
    await expect(page.locator(".lead")).to_have_text("Use port=443")


async def test_the_reasons_for_a_rank_are_explained_and_follow_the_question(door, visit, demo):
    page = await visit(await link(door, demo, view="notes", q="Where does Ana work?"))
    await page.locator(".card", has_text="joined Halden").click()
    reasons = page.locator(".breakdown")
    before = await reasons.text_content()
    assert "" not in await reasons.locator(".meaning").all_text_contents()

    await ask(page, "Who joined Halden Labs?")
    await expect(reasons).not_to_have_text(before)
    await expect(reasons).to_be_visible()
    await page.get_by_label("Question").fill("")
    await expect(reasons).to_have_count(0)
    await expect(page.locator(".lead")).to_contain_text("joined Halden")


async def test_the_page_follows_what_agents_say_replace_and_forget(door, visit, memory, space):
    said = {"space": space, **ANA}
    tea = await memory.publish("I drink tea", at="2025-03-01", **said)
    other = await memory.publish("The gate code is 4711", at="2025-01-01", **said)
    page = await visit(await link(door, space, view="notes", note=tea.notes[0]))
    cards, note = page.locator(".card"), page.locator("#note")
    await expect(cards).to_have_count(2)
    await page.get_by_label("Question").fill("half a quest")

    # One comes and one goes, so the counts do not show that anything happened.
    await memory.publish("Coffee it is", at="2025-02-01", replaces=tea.notes, **said)
    await memory.forget(space=space, turn=other.id)
    await expect(cards.locator(".text")).to_have_text(["I drink tea", "Coffee it is"])
    await expect(cards.first).to_contain_text("superseded")
    await expect(note.locator(".lead")).to_have_text("I drink tea")
    await expect(page.get_by_label("Question")).to_have_value("half a quest")

    await memory.forget(space=space, note=tea.notes[0])
    await expect(note).to_contain_text("This note is gone")
    await expect(page.locator("body")).not_to_contain_text("drink tea")
