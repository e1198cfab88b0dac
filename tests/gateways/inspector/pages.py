"""What a person does on the page."""

from urllib.parse import urlencode

ANA = {"speaker": "Ana", "session": "s1", "wait": True}


async def link(door, *spaces, **place):
    return f"{door.url}/#{urlencode({'token': await door.token(*spaces), **place})}"


async def press(within, name):
    await within.get_by_role("button", name=name, exact=True).click()


async def show(page, view):
    await page.locator("#tabs").get_by_text(view).click()


async def ask(page, question, field="Question"):
    await page.get_by_label(field, exact=True).fill(question)
    await page.keyboard.press("Enter")


async def texts(memory, space, of="notes"):
    return {each.text for each in (await memory.list(space=space, of=of, k=200)).items}
