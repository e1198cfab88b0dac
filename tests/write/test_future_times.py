"""A turn dated far ahead, as by a wrong clock, keeps its `at` and harms no other."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.checker import check

FAR = ["2199-01-01T00:00:00Z", "9999-12-31T00:00:00Z"]


async def briefing(memory, space):
    return {note.text: note.score for note in (await memory.recall(space=space)).notes}


@pytest.mark.parametrize("at", FAR)
async def test_other_notes_do_not_fade(memory, space, at):
    text = "My daughter plays the violin in a youth orchestra"
    await memory.publish(text, space=space)
    before = await briefing(memory, space)
    await memory.publish("The boiler was serviced by the landlord", space=space, at=at)
    assert (await briefing(memory, space))[text] >= 0.7 * before[text] - 0.001 > 0.1


@pytest.mark.parametrize("at", FAR)
async def test_its_key_takes_updates_but_not_older_versions(memory, space, at):
    async def say(code, **fields):
        await memory.publish(f"The door code is {code}", space=space, key="door", id=code, **fields)

    async def current():
        await check(memory.transport, space)
        [note] = (await memory.recall("door code", space=space)).notes
        return note.turns[0]

    await say("1111")
    await say("2222", at=at)
    await say("0000", at="2020-01-01")
    assert await current() == "2222"
    await say("3333")
    await say("4444")
    assert await current() == "4444"
    for forgotten, restored in ("4444", "3333"), ("3333", "2222"), ("2222", "1111"):
        await memory.forget(space=space, turn=forgotten)
        assert await current() == restored


async def test_it_does_not_retire_what_is_said_after_it(memory, space):
    await memory.publish("I moved to Bergen", space=space, at=FAR[0])
    await memory.publish("I live in Oslo", space=space)
    notes = {note.text: note for note in (await memory.list(space=space)).items}
    assert notes["I live in Oslo"].superseded_by is None
    assert notes["I moved to Bergen"].at.year == 2199


@pytest.mark.parametrize("of", ["turns", "notes", "sessions"])
@pytest.mark.parametrize("filter", [None, {"session": ["One", "Two", "Three", "Four"]}])
async def test_it_comes_last_in_a_list(memory, space, of, filter):
    for text, at in ("One", None), ("Two", FAR[0]), ("Three", FAR[1]), ("Four", None):
        await memory.publish(text, space=space, session=text, at=at)
    for k in 1, 3, 10:
        pages = [await memory.list(space=space, of=of, k=k, filter=filter)]
        while cursor := pages[-1].next:
            pages.append(await memory.list(space=space, of=of, k=k, filter=filter, cursor=cursor))
        listed = [item.session for page in pages for item in page.items]
        assert listed == ["Four", "One", "Three", "Two"]


async def test_it_stands_in_its_window_where_it_was_published(memory, space):
    for text, at in ("One", None), ("Two", FAR[0]), ("Three", None):
        await memory.publish(text, space=space, session="s", at=at, wait=True)
    window = await memory.window("s", space=space)
    assert [turn.text for turn in window.turns] == ["One", "Two", "Three"]


@pytest.mark.parametrize("between", [[], FAR[:1]])
async def test_a_version_with_no_time_follows_one_from_a_fast_clock(memory, space, between):
    door = {"space": space, "key": "door"}
    for at in datetime.now(UTC) + timedelta(minutes=5), *between:
        await memory.publish("The door is open", at=at, **door)
    await memory.publish("The door is shut", **door)
    assert (await memory.get("door", space=space)).text == "The door is shut"
    await check(memory.transport, space)
