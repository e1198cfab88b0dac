"""One real browser, which all of these tests share, and so one event loop too."""

import pytest_asyncio
from playwright.async_api import expect

from harness.browser import open_browser
from memd.cli.commands.story import story
from memd.client.opening import open_memory
from tests.gateways.serving import open_door

expect.set_options(timeout=30_000)


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def browser():
    async with open_browser() as browser:
        yield browser


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def memory(daemon):
    async with open_memory(daemon, timeout=30) as memory:
        yield memory


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def door(memory):
    async with open_door(memory) as door:
        yield door


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def demo(memory):
    """A space with the demo's story, which no test changes."""
    await memory.send(story("inspected"))
    await memory.recall(space="inspected", wait_ms=60_000)
    return "inspected"


@pytest_asyncio.fixture(loop_scope="package")
async def visit(browser):
    """Opens a page, which must raise no error, break no policy and ask no other origin."""
    troubles, pages = [], []

    async def visit(url, width=1440, **options):
        origin = url.partition("/#")[0]
        page = await browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda line: "Policy" in line.text and troubles.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(origin) or troubles.append(sent.url))
        response = await page.goto(url)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        return page

    yield visit
    for page in pages:
        await page.close()
    assert troubles == []
