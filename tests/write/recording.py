"""Recording a chat, and reading back what was stored."""

PIN = "My locker code is quillfeather"
BEES = "I keep bees on the roof of the old mill" + ", and a few more by the river" * 11 + "."
HISTORY = ["Hi", "Hello", PIN, "Noted", "What is the time?", "Noon"]


def chat(texts):
    return [
        {"role": ("user", "assistant")[index % 2], "content": text}
        for index, text in enumerate(texts)
    ]


async def stored(memory, space, session="s"):
    turns = memory.list_all(space=space, of="turns", filter={"session": session})
    return [turn async for turn in turns][::-1]


async def texts(memory, space, session="s"):
    return [turn.text for turn in await stored(memory, space, session)]


async def record(memory, space, texts, session="s", agent=None):
    """From a new binding each time, as a web worker would."""
    return await memory.bind(space, session, agent).record(chat(texts))
