"""What the page shows while memd does not answer, and afterwards."""

import pytest
from playwright.async_api import expect

from tests.gateways.inspector.pages import ask, link, press, texts
from tests.gateways.serving import open_door

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_a_question_asked_in_an_outage_is_answered_after_it(visit, memory, demo):
    async with open_door(memory) as door:
        page = await visit(await link(door, demo, view="notes"))
        await expect(page.locator(".card").first).to_be_visible()
    await ask(page, "Where does Ana work?")
    await expect(page.locator("#outage")).to_contain_text("cannot be reached")
    await expect(page.locator("#health")).to_have_text("unavailable")
    await expect(page.locator(".card")).to_have_count(0)

    async with open_door(memory, port=door.client.base_url.port):
        await expect(page.locator(".card:has(.score)").first).to_contain_text("Halden")
        await expect(page.locator("#health")).to_have_text("live")
        await expect(page.locator("#outage")).to_be_empty()


async def test_a_proxys_error_page_and_a_hung_daemon_are_outages(door, visit, demo):
    page = await visit(await link(door, demo, view="notes"))
    health, outage = page.locator("#health"), page.locator("#outage")
    await expect(health).to_have_text("live")
    html = {"content_type": "text/html", "body": "<h1>Sorry</h1>"}
    # A proxy's own 401 says nothing about memd's token.
    for status in (502, 401, 200):
        await page.route(
            "**/v1/requests", lambda route, _, s=status: route.fulfill(status=s, **html)
        )
        await ask(page, f"Where does Ana work? {status}")
        await expect(outage).to_contain_text(f"other than memd answered, with HTTP {status}")
        await expect(health).to_have_text("unavailable")
    await page.unroute_all()

    await page.route("**/v1/**", lambda _: None)
    await expect(outage).to_contain_text("not answering")
    await page.unroute_all(behavior="ignoreErrors")
    await expect(page.locator(".card:has(.score)").first).to_be_visible()
    await expect(health).to_have_text("live")


async def test_a_space_chosen_in_an_outage_shows_and_forgets_only_its_own(
    door, visit, memory, space
):
    spaces = first, second = space, f"{space}-ben"
    for each, text in zip(spaces, ("Ana likes tea", "Ben likes coffee"), strict=True):
        await memory.publish(text, space=each, session="s1", id="t1", wait=True)
    page = await visit(await link(door, *spaces, view="notes"))
    cards = page.locator(".card")
    await cards.filter(has_text="tea").click()
    await page.route("**/v1/**", lambda route: route.abort())
    await page.get_by_label("Space").select_option(second)
    await expect(page.locator("#health")).to_have_text("unavailable")
    await expect(page.locator("main")).not_to_contain_text("tea")
    await page.unroute_all()
    await cards.filter(has_text="coffee").click()

    await press(page, "Forget session")
    await expect(page.locator("dialog")).to_contain_text(second)
    await page.evaluate("history.go(-2)")
    await expect(cards).to_contain_text(["Ana likes tea"])
    await page.route("**/v1/events", lambda route: route.abort(), times=1)
    await press(page, "Forget 1 turn")
    await expect(page.locator("dialog")).to_contain_text("cannot be reached")
    await press(page, "Forget 1 turn")
    await expect(page.locator("dialog")).to_contain_text("Erased 1 turn")
    assert (await texts(memory, first), await texts(memory, second)) == ({"Ana likes tea"}, set())
