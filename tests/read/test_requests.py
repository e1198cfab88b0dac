"""Filters, pages, windows, pins and briefings."""

import random

import anyio
import pytest
from msgspec.structs import replace

from memd import wire
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.errors import Invalid

SUBJECTS = ["garden", "piano", "invoice", "ferry", "kitten", "server", "bread", "tennis"]


@pytest.fixture(scope="module")
def diary(daemon):
    """More turns than a filter lists outright, so that both ways of filtering are used."""
    pick = random.Random(7).choice
    turns = [
        wire.parse_event(
            {
                "space": "diary",
                "id": f"t{n}",
                "text": f"Entry {n} is about the {pick(SUBJECTS)}",
                "session": f"s{n // 100}",
                "speaker": pick(["Ana"] * 9 + ['B"en*']),
                "agent": pick(["planner", "coder"]),
                "role": pick(["user", "assistant", "tool"]),
                "tags": [pick(["red", "green", "a,b"])],
                "meta": {"floor": pick([1, 2, 3]), "open": pick([True, False])},
                "at": 1_700_000_000 + 3600 * (n // 3),
            }
        )
        for n in range(700)
    ]

    async def publish():
        async with open_memory(daemon) as memory:
            await memory.send(turns)
            assert not (await memory.list(space="diary", wait_ms=60000)).pending

    anyio.run(publish)
    return turns


def hour(n):
    return 1_700_000_000 + 3600 * n


FILTERS = [
    ({}, lambda t: True),
    ({"speaker": "Ana"}, lambda t: t.speaker == "Ana"),
    ({"speaker": 'B"en*'}, lambda t: t.speaker != "Ana"),
    (
        {"session": ["s1", "s5"], "role": "tool"},
        lambda t: t.session in ("s1", "s5") and t.role == "tool",
    ),
    ({"agent": "coder", "tags": ["a,b"]}, lambda t: t.agent == "coder" and t.tags == ["a,b"]),
    ({"meta": {"floor": 1.0, "open": True}}, lambda t: t.meta == {"floor": 1, "open": True}),
    ({"meta": {"floor": [2, 3]}}, lambda t: t.meta["floor"] > 1),
    ({"since": hour(10), "until": hour(12)}, lambda t: hour(10) <= t.at.timestamp() <= hour(12)),
    ({"since": hour(20), "until": hour(220)}, lambda t: hour(20) <= t.at.timestamp() <= hour(220)),
    ({"ids": ["t3", "t650"]}, lambda t: t.id in ("t3", "t650")),
    ({"speaker": "ana"}, lambda t: False),
    ({"meta": {"open": 1}}, lambda t: False),
    ({"session": []}, lambda t: False),
    ({"topic": "nothing"}, lambda t: False),
]


@pytest.mark.parametrize(("wanted", "matches"), FILTERS)
async def test_a_filter_selects_the_same_turns_in_every_request(memory, diary, wanted, matches):
    expected = [turn.id for turn in reversed(diary) if matches(turn)]
    for of, id_of in ("turns", lambda item: item.id), ("notes", lambda item: item.turns[0]):
        listed, cursor = [], None
        while True:
            page = await memory.list(space="diary", of=of, filter=wanted, k=97, cursor=cursor)
            listed += map(id_of, page.items)
            if not (cursor := page.next):
                break
        assert listed == expected

    for query in "ferry", None:
        reply = await memory.recall(query, space="diary", filter=wanted)
        found = [note.turns[0] for note in reply.notes]
        assert set(found) <= set(expected) and len(found) == min(10, len(expected))
        # A question gets no line that is beside the point, and a briefing gets any.
        assert bool(reply.context) == bool(expected) or (query and not reply.context)


async def test_a_filter_by_topic_or_note_selects_those_notes(memory, diary):
    [note] = (await memory.recall("piano", space="diary", k=1)).notes
    by_id = await memory.recall("bread", space="diary", filter={"ids": [note.id]})
    assert [found.id for found in by_id.notes] == [note.id]
    [note] = by_id.notes
    in_topic = await memory.list(space="diary", filter={"topic": note.path[0]}, k=200)
    assert in_topic.items and {item.path[0] for item in in_topic.items} == {note.path[0]}


@pytest.mark.parametrize("budget", [0, 30, 400, 800])
async def test_context_fills_its_budget_however_small_k_is(memory, diary, budget):
    reply = await memory.recall("What about the kitten?", space="diary", k=1, budget=budget)
    assert len(reply.notes) == 1
    assert budget - 40 <= reply.tokens <= budget
    assert reply.context.count("\n- ") >= budget // 40


async def test_context_stops_when_nothing_more_is_relevant(memory, diary):
    reply = await memory.recall("What about the kitten?", space="diary", budget=9000, profile=0)
    lines = [line for line in reply.context.splitlines() if line.startswith("- ")]
    assert sum("kitten" in line for line in lines) > max(30, 0.8 * len(lines))
    assert reply.tokens < 3000


async def test_an_empty_space_answers_with_empty_lists(memory, space):
    reply = await memory.recall("anything", space=space, session="s")
    assert (reply.notes, reply.window, reply.context) == ([], [], "")
    assert (await memory.list(space=space)).items == []
    assert (await memory.tree(space=space)).topics == []


async def test_a_bad_cursor_is_refused(memory, space):
    with pytest.raises(Invalid, match="`cursor`"):
        await memory.list(space=space, cursor="page 2")


async def test_notes_of_one_long_turn_are_paged_without_gaps(memory, space):
    text = "\n\n".join(f"Chapter {n} goes on at some length about the sea. " * 9 for n in range(30))
    published = await memory.publish(text, space=space, wait=True)
    listed, cursor = [], None
    while len(listed) < len(published.notes):
        page = await memory.list(space=space, k=4, cursor=cursor)
        listed, cursor = listed + [note.id for note in page.items], page.next
    assert (listed, cursor) == (published.notes[::-1], None)


async def test_a_listed_turn_has_the_fields_that_it_was_published_with(memory, space):
    fields = {"id": "t1", "session": "s", "speaker": "Ana", "role": "tool", "agent": "a"}
    fields |= {"tags": ["x"], "meta": {"n": 2**70, "e": []}, "key": "k", "pin": True, "ttl": 99}
    await memory.publish(" two\x00\nlines ", space=space, **fields)
    [turn] = (await memory.list(space=space, of="turns")).items
    assert {name: getattr(turn, name) for name in fields} == fields
    assert turn.text == " two\x00\nlines "


async def test_also_searches_more_spaces_and_no_others(memory, space):
    await memory.publish("The staging database is called otter", space=f"{space}-team")
    await memory.publish("The staging database password is hunter2", space=f"{space}-private")
    await memory.publish("I like green tea", space=space)
    reply = await memory.recall("staging database", space=space, also=[f"{space}-team"])
    assert [note.space for note in reply.notes] == [f"{space}-team", space]
    assert "hunter2" not in reply.context


async def test_a_window_is_ordered_by_time_and_left_out_of_the_context(memory, space):
    await memory.publish("The ferry costs ten euros", space=space, session="old")
    await memory.publish("Second, book the ferry", space=space, session="s", at="2025-01-02")
    await memory.publish("First, check the ferry times", space=space, session="s", at="2025-01-01")
    reply = await memory.recall("ferry", space=space, session="s")
    assert [turn.text.split(",")[0] for turn in reply.window] == ["First", "Second"]
    assert "ten euros" in reply.context and "Second" not in reply.context

    await memory.end("s", space=space)
    reply = await memory.recall("ferry", space=space, session="s")
    assert reply.window == [] and "Second" in reply.context


async def test_a_window_keeps_the_last_turns_and_then_expires(settings, models):
    settings = replace(settings, window_turns=2, window_ttl=2)
    async with running(settings, models), open_memory(settings) as memory:
        for word in "one", "two", "three":
            await memory.publish(word, space="a", session="s", notes=False)
        assert [turn.text for turn in (await memory.window("s", space="a")).turns] == [
            "two",
            "three",
        ]
        with anyio.fail_after(30):
            while (await memory.window("s", space="a")).turns:  # noqa: ASYNC110
                await anyio.sleep(0.1)
        assert len((await memory.list(space="a", of="turns")).items) == 3


async def test_with_no_query_the_window_asks(memory, space):
    await memory.publish("My bicycle has a broken chain", space=space, session="a")
    await memory.publish("The tax return is due in April", space=space, session="b")
    await memory.publish("I want to go cycling this weekend", space=space, session="now")
    reply = await memory.recall(space=space, session="now", filter={"session": ["a", "b"]})
    assert reply.notes[0].text == "My bicycle has a broken chain"


async def test_pinned_turns_lead_every_context_whose_filter_they_pass(memory, space):
    await memory.publish("Answer in French", space=space, pin=True, key="style", at="2025-01-01")
    await memory.publish("Answer in Danish", space=space, pin=True, key="style", at="2025-02-01")
    await memory.publish("Be brief", space=space, pin=True, role="system", at="2025-03-01")
    await memory.publish("The ferry leaves at noon", space=space, session="trip", at="2024-01-01")
    context = (await memory.recall("ferry", space=space)).context
    assert context.index("Be brief") < context.index("Danish") < context.index("ferry")
    assert "French" not in context and context.count("Danish") == 1
    assert "French" in (await memory.recall("ferry", space=space, as_of="2025-01-15")).context
    filtered = await memory.recall("ferry", space=space, filter={"session": "trip"})
    assert "Be brief" not in filtered.context


async def test_a_briefing_leads_with_what_is_pinned_then_repeated_then_recent(memory, space):
    await memory.publish("We painted the garden shed green", space=space, at="2020-01-01")
    await memory.publish("Never deploy on Fridays", space=space, at="2020-01-02", pin=True)
    for day in range(1, 6):
        await memory.publish("I am allergic to raw peanuts", space=space, at=f"2025-05-0{day}")
        await memory.publish("ok", space=space, at=f"2025-05-0{day}")
    await memory.publish("The piano tuner comes on Monday", space=space, at="2025-05-06")
    notes = (await memory.recall(space=space, k=3)).notes
    assert [note.text.split()[-1] for note in notes] == ["Fridays", "peanuts", "Monday"]
