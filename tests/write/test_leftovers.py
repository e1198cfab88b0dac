"""Refused events and replies hold words too. A forget takes the first, and both expire."""

import secrets
from itertools import chain

import pytest

from harness.checker import at_rest, check, eventually, where_is
from memd.admin import dead
from memd.client.opening import open_memory
from memd.gateways.mqtt.messages import translate
from memd.streams import outgoing

DAY = 86_400
FILLER = "Nothing happened today. " * 2000


@pytest.fixture
def word():
    return f"q{secrets.token_hex(6)}"


async def refuse(link, *fields):
    """Publish an event that is wrong, and wait for the error."""
    name = secrets.token_hex(6)
    entry = await link.redis.call("XADD", link.keys.events, "*", *fields, "reply_to", name)
    found = await link.redis.call("XREAD", "BLOCK", 30_000, "STREAMS", link.keys.replies(name), 0)
    assert b'"error"' in found[0][1][0][1][3]
    return entry


async def now_ms(link):
    return int((await link.redis.call("TIME"))[0]) * 1000


MISTAKES = {
    "text": lambda fields: [("txet" if n == "text" else n, v) for n, v in fields],
    "body": lambda fields: [("content" if n == "text" else n, v) for n, v in fields],
    "session": lambda fields: [("sesion" if n == "session" else n, v) for n, v in fields],
    "speaker": lambda fields: [("name" if n == "speaker" else n, v) for n, v in fields],
    "space": lambda fields: [("spaec" if n == "space" else n, v) for n, v in fields],
    "capitals": lambda fields: [(n.title(), v) for n, v in fields],
    "twice": lambda fields: fields * 2,
    "long": lambda fields: (
        [(n, f"{FILLER}\n\n{v}" if n == "text" else v) for n, v in fields] + [("pin", "yes")]
    ),
}


@pytest.mark.parametrize("by", ["note", "session", "key", "turn"])
async def test_a_forget_takes_the_refused_events_that_it_may_concern(memory, space, word, by):
    link, text = memory.transport, f"My password is {word}"
    right = {"space": space, "id": "t", "session": "s", "speaker": "Ana", "key": "k"}
    fields = [*right.items(), ("text", text)]
    for mistake in MISTAKES.values():
        await refuse(link, *chain(*mistake(fields)))
    torn = translate(f"memd/{space}/events", f'{{"session": "s", "text": "{text}'.encode(), "box")
    await refuse(link, *torn.entry)
    other = await refuse(link, "space", space, "sesion", "other", "txet", "I keep bees")
    [note] = (await memory.publish(text, wait=True, **right)).notes

    names = {"note": note, "session": "s", "key": "k", "turn": "t"}
    await memory.forget(space=space, **{by: names[by]})
    assert await where_is(link, word, replies=True) == []
    assert [notice.entry for notice in await dead.notices(link, space)] == [other.decode()]
    await check(link, space)


@pytest.mark.parametrize("mistake", [("role", "asistant"), ("rol", "assistant"), ("speaker", "")])
async def test_a_refused_event_goes_with_its_note_whichever_role_was_meant(
    memory, space, word, mistake
):
    await refuse(memory.transport, "space", space, "text", word, *mistake)
    role = "user" if "speaker" in mistake else "assistant"
    [note] = (await memory.publish(word, space=space, role=role, wait=True)).notes
    await memory.forget(space=space, note=note)
    assert await where_is(memory.transport, word) == []


@pytest.mark.parametrize("has_space", [True, False])
async def test_a_refused_event_goes_when_its_ttl_runs_out(memory, space, word, has_space):
    link = memory.transport
    entry = await refuse(link, *("space", space) * has_space, "txet", word, "ttl", "0.2")

    async def is_gone():
        listed = [notice.entry for notice in await dead.notices(link, None)]
        return entry.decode() not in listed and not await where_is(link, word)

    await eventually(is_gone)


@pytest.mark.parametrize(
    "ttl", [(), ("ttl", "soon"), ("ttl", "nan"), ("ttl", "-1"), ("ttl", "1e99")]
)
async def test_no_refused_event_is_kept_over_a_week(memory, space, ttl):
    link = memory.transport
    spaceless = await refuse(link, "text", "Hello", *ttl)
    await refuse(link, "space", space, "txet", "Hello", *ttl)
    await at_rest(link, space)
    [_, own] = await link.redis.call("ZRANGE", link.keys.space(space).expiry, 0, 0, "WITHSCORES")
    shared = await link.redis.call("ZSCORE", link.keys.spaceless_deadlines, spaceless)
    for deadline in float(own) / 1000, float(shared):
        assert round((deadline - await now_ms(link)) / 1000 / DAY) == 7


@pytest.mark.parametrize("to_a", ["request", "event"])
async def test_a_new_reply_does_not_keep_an_old_one_alive(memory, space, word, to_a):
    link, stream = memory.transport, memory.transport.keys.replies(space)
    sent = await now_ms(link) - 287_000
    await link.redis.call("XADD", stream, sent, "id", "old", "body", word)
    message = {"request": [link.keys.requests, "*"], "event": [link.keys.events, "*", "text", "Hi"]}
    await link.redis.call("XADD", *message[to_a], "space", space, "id", "new", "reply_to", space)

    async def only_the_new_one_is_left():
        return [fields[1] for _, fields in await link.redis.call("XRANGE", stream, "-", "+")] == [
            b"new"
        ]

    await eventually(only_the_new_one_is_left)
    assert 200 < await link.redis.call("TTL", stream) <= 300


async def test_an_old_reply_expires_in_time_even_with_no_worker(settings, word):
    async with open_memory(settings) as memory:
        link = memory.transport
        stream, sent = link.keys.replies("me"), await now_ms(link) - 100_000
        await link.redis.call("XADD", stream, sent, "id", "old", "body", word)
        await outgoing.send_replies(link.redis, link.keys, [("me", "new", b"{}")])
        assert await link.redis.call("XLEN", stream) == 2
        assert await link.redis.call("PEXPIRETIME", stream) == sent + 300_000


@pytest.mark.parametrize("fault", ["misspelt", "spaceless", "conflict"])
async def test_a_refused_event_goes_when_it_expires(memory, space, word, fault):
    link = memory.transport
    await memory.publish("Hello", space=space, id="taken", wait=True)
    fields = {
        "misspelt": ("space", space, "txet", word),
        "spaceless": ("txet", word),
        "conflict": ("space", space, "id", "taken", "text", word),
    }[fault]
    soon = await now_ms(link) + (60_000 if fault == "conflict" else 0)
    entry = await refuse(link, *fields, "ttl", DAY, "expires", soon)
    if fault == "conflict":
        deadline = await link.redis.call("ZSCORE", link.keys.space(space).expiry, b"dead " + entry)
        assert float(deadline) == soon * 1000
        await memory.forget(space=space, all=True)

    async def is_gone():
        return not await where_is(link, word)

    await eventually(is_gone)
