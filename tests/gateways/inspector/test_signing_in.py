"""Links and tokens, and the command that makes them."""

import signal
import sys

import anyio
import httpx
import pytest
from playwright.async_api import expect

from harness.browser import accessibility_faults
from tests.gateways.inspector.pages import ask

MEMD = [sys.executable, "-c", "from memd.cli import main; main()"]

pytestmark = pytest.mark.asyncio(loop_scope="package")


async def test_a_read_only_link_says_so_and_shows_nothing_once_revoked(door, visit, memory, space):
    await memory.publish("The vault code is 4711", kind="state", space=space, wait=True)
    token = await door.token(f"{space}0", read=[space])
    page = await visit(door.url)
    assert await accessibility_faults(page) == []
    await ask(page, f" {door.url}/#token={token} ", "Link or token")
    await page.locator(".line a").click()
    await expect(page.locator("#note")).to_contain_text("4711")
    await expect(page.locator("header")).to_contain_text("read-only")
    await expect(page.locator("main button")).to_have_text(["Recall"])

    await door.tokens.revoke(token)
    await expect(page.locator("#sign-in")).to_contain_text("revoked")
    assert "4711" not in await page.content() and space not in await page.content()


async def test_inspect_prints_a_link_to_the_daemon_that_signs_in(
    door, visit, memory, space, environment
):
    await memory.publish("I like tea", space=space, wait=True)
    environment["MEMD_HTTP"] = f"0.0.0.0:{door.client.base_url.port}"
    result = await anyio.run_process([*MEMD, "inspect", "--space", space], env=environment)
    [link] = result.stdout.decode().splitlines()
    assert link.startswith(f"{door.url}/#")
    page = await visit(link)
    await expect(page.locator("#counts")).to_contain_text("1 note")


async def test_inspect_serves_the_page_itself_until_interrupted(door, memory, space, environment):
    await memory.publish("I like tea", space=space, wait=True)
    command = [*MEMD, "inspect"]
    async with await anyio.open_process(command, env=environment) as process:
        try:
            url, _, token = (await process.stdout.receive()).decode().strip().partition("#token=")
            async with httpx.AsyncClient(headers={"authorization": f"Bearer {token}"}) as client:
                assert (await client.get(f"{url}v1/status?space={space}")).json()["notes"] == 1
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, await door.tokens.find(token)) == (0, None)
