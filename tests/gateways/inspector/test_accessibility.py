"""By keyboard, under axe-core, and on a phone."""

import pytest
from playwright.async_api import expect

from harness.browser import accessibility_faults
from tests.gateways.inspector.pages import ask, link, press, show

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_the_keyboard_keeps_its_place(door, visit, demo, space):
    page = await visit(await link(door, demo, space, space=demo, view="notes"))
    focused, card = page.locator(":focus"), page.locator(".card").last
    await expect(card).to_be_attached()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await page.keyboard.press("Tab")
    await expect(page.locator(".card").first).to_be_focused()

    await card.press("Enter")
    await expect(focused).to_have_id("note")
    await page.get_by_role("button", name="Forget", exact=True).press("Enter")
    await expect(focused).to_have_text("Keep")
    await page.keyboard.press("Escape")
    await expect(focused).to_have_text("Forget")
    await page.keyboard.press("Escape")
    await expect(card).to_be_focused()
    await expect(page.locator(".lead")).to_have_count(0)

    assert await page.locator("#view").evaluate("e => e.scrollTop") > 0
    await page.get_by_label("Space").select_option(space)
    await expect(page.locator(".welcome")).to_be_visible()
    await page.get_by_label("Space").select_option(demo)
    await expect(page.locator(".card").first).to_be_in_viewport()


async def test_the_keyboard_follows_a_line_to_its_new_group(door, visit, memory, space):
    await memory.publish("Always answer in French", kind="rule", space=space, wait=True)
    page = await visit(await link(door, space))
    await page.get_by_role("button", name="Pin", exact=True).press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator(".line.outdated a")).to_be_focused()


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_no_view_has_an_accessibility_fault(door, visit, demo, scheme):
    page = await visit(await link(door, demo), color_scheme=scheme)

    async def check(selector):
        await expect(page.locator(selector).first).to_be_visible()
        assert await accessibility_faults(page) == []

    await check(".line")
    await ask(page, "Where does Ana work?")
    await page.locator(".card", has_text="joined Halden").click()
    await check(".breakdown")
    await page.get_by_text("Read the session").click()
    await check(".conversation")
    await show(page, "Sessions")
    await check(".card")
    await show(page, "Context")
    await check("pre")


async def test_markup_stays_text_everywhere_and_fits_a_phone(door, visit, memory, space):
    space += MARKUP
    names = dict.fromkeys(("session", "speaker", "agent"), MARKUP) | {"space": space}
    for ending in ("tea", "x" * 300):
        fields = {"tags": [MARKUP], "meta": {MARKUP: MARKUP}, "kind": "rule"}
        await memory.publish(f"{MARKUP} is {ending}", wait=True, **fields, **names)
    page = await visit(await link(door, space), width=360)

    async def check(selector):
        await expect(page.locator(selector).first).to_contain_text("<img src=x")
        assert await page.locator("body img, body script").count() == 1  # The logo.
        assert await page.evaluate("window.ran") is None
        parts = page.locator("html, main, #view, #note, dialog")
        assert await parts.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
        controls = page.locator("a, button, select, summary, .tick").filter(visible=True)
        small = "all => all.filter(e => Math.min(e.offsetWidth, e.offsetHeight) < 32)"
        assert await controls.evaluate_all(f"{small}.map(e => e.outerHTML)") == []

    await check(".line")
    await show(page, "Context")
    await check("pre")
    await show(page, "Sessions")
    await page.locator(".card").click()
    await check(".conversation")
    await show(page, "Forget")
    await ask(page, MARKUP, "Subject")
    await check(".line")
    await show(page, "Notes")
    await ask(page, MARKUP)
    await page.locator(".card:has(.score)").first.click()
    await check(".links")
    assert await accessibility_faults(page) == []
    await press(page, "Forget session")
    await check("dialog")
