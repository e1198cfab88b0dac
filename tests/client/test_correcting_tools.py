"""The calling model judges what has changed, through the same four tools."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from memd.client.agent.correcting import correct_note
from memd.errors import Invalid

OLD, NEW = "The team deploys on Tuesdays", "The team deploys on Fridays from this week"


@pytest.fixture
def tools(memory, space):
    return memory.bind(space).tools()


def by_text(lines):
    return {note["text"]: note for note in map(json.loads, lines.splitlines())}


async def test_remember_offers_what_the_new_note_may_replace(tools):
    remember, _, listed, _ = tools
    await remember("Ana is allergic to peanuts")
    first = json.loads(await remember(OLD, key="deploy-day"))
    assert "may_replace" not in first
    [rival] = json.loads(await remember(NEW))["may_replace"]
    assert (rival["id"], rival["key"]) == (first["remembered"][0], "deploy-day")

    reply = json.loads(await remember(NEW, kind="rule", replaces=[rival["id"], "typo"]))
    assert reply["not_found"] == ["typo"] and "may_replace" not in reply
    assert [text for text, note in by_text(await listed()).items() if "superseded" in note] == [OLD]


async def test_remember_with_no_words_replaces_nothing(tools):
    remember, _, listed, _ = tools
    await remember(OLD, key="deploy-day")
    with pytest.raises(Invalid, match="empty"):
        await remember(" ", key="deploy-day")
    assert "superseded" not in by_text(await listed())[OLD]


async def test_forget_can_retire_without_erasing_and_remember_undoes_that(tools):
    remember, _, listed, forget = tools
    [id] = json.loads(await remember(OLD))["remembered"]
    assert (await forget(id, retire=True)).startswith("Retired")
    assert by_text(await listed())[OLD]["superseded"]
    await remember(OLD)
    assert "superseded" not in by_text(await listed())[OLD]
    assert "Nothing was retired" in await forget("typo", retire=True)


async def test_recall_says_so_when_nothing_fits(tools):
    remember, recall, _, _ = tools
    await remember(OLD)
    assert (await recall("How do I tune a guitar?")).startswith("Nothing found")
    assert list(by_text(await recall("When does the team deploy?"))) == [OLD]


@pytest.mark.parametrize("way", ["remember", "correct"])
async def test_new_words_take_a_key_whose_version_is_dated_later(memory, space, tools, way):
    soon = datetime.now(UTC) + timedelta(hours=3)
    [old] = (await memory.publish(OLD, space=space, key="day", at=soon, wait=True)).notes
    if way == "remember":
        await tools[0](NEW, key="day")
    else:
        await correct_note(memory, space, old, NEW)
    assert (await memory.get("day", space=space)).text == NEW
    notes = (await memory.recall("When does the team deploy?", space=space)).notes
    assert [(note.text, note.outdated) for note in notes] == [(NEW, False)]


async def test_remember_yields_to_a_version_that_overtakes_it(memory, space, tools, monkeypatch):
    publish = memory.publish

    async def overtaken(text, **fields):
        published = await publish(text, **fields)
        await publish(NEW, space=space, key="day", notes=False, wait=True)
        return published

    await publish("The team never deploys", space=space, key="day", wait=True)
    monkeypatch.setattr(memory, "publish", overtaken)
    await tools[0](OLD, key="day")
    assert len((await memory.list(space=space, of="turns")).items) == 3
