"""Code is shown as code, and prose is not."""

import re

import pytest
from playwright.async_api import expect

from tests.gateways.inspector.pages import ANA, link

pytestmark = pytest.mark.asyncio(loop_scope="package")


PROGRAM = "function total(items) {\n  let sum = 0;\n\n  return sum;\n}"
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 2\n    go(user)\nKeyError: 7'
CODE_IN = {
    f"Mine:\n{PROGRAM}\nIs that right?": [PROGRAM],
    f"I get\n{TRACE}\nWhy?": [TRACE],
    "for row in rows:\n    total += row\nThat is all.": ["for row in rows:\n    total += row"],
    "Run\n$ make test\nor `make all`.": ["$ make test", "make all"],
    "See\n```sh\nmake it\n```\nand\n~~~\ncut off": ["make it", "cut off"],
    "Is get_cart() in src/cart.py (or useCart) set by CART_TTL, with --force?": [
        *("get_cart()", "src/cart.py", "useCart", "CART_TTL", "--force")
    ],
    "My iPhone and/or item(s), e.g. on 3/4/2025; see https://example.com/a_b.html": [],
    "I paid $5 for Node.js, 24/7;\nfor example:\n  - tea\n$ 5 is cheap. Write to a_b@c.de": [],
}


async def test_code_is_monospaced_with_or_without_fences(door, visit, memory, space):
    for text in CODE_IN:
        await memory.publish(text, space=space, notes=False, **ANA)
    page = await visit(await link(door, space, view="sessions", session="s1"))
    turns = page.locator(".turn .text")
    await expect(turns).to_have_count(len(CODE_IN))
    for turn, (text, code) in zip(await turns.all(), CODE_IN.items(), strict=True):
        assert await turn.locator("code").all_text_contents() == code
        unmarked = re.sub(r"`+(sh)?|~~~|\s", "", text)
        assert re.sub(r"\s", "", await turn.text_content()) == unmarked
    await expect(turns.locator("code").first).to_have_css("font-family", re.compile("monospace"))
