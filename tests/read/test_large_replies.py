"""Neither heavy turns nor a large hierarchy make a request's cost grow without bound."""

import pytest

from memd import wire
from memd.errors import TooLarge
from memd.store import turn_table
from memd.topics import tree
from tests.topics.test_topics import flatten, story

META = {"blob": "x" * 10_000}


@pytest.fixture
def small_allowance(monkeypatch):
    """Room for about ten heavy turns that are needed, and five more."""
    monkeypatch.setattr(turn_table, "NEEDED_BYTES", 100_000)
    monkeypatch.setattr(turn_table, "OPTIONAL_BYTES", 50_000)


async def send_heavy(memory, space, texts):
    turns = [wire.Turn(space=space, id=f"t{n}", text=t, meta=META) for n, t in enumerate(texts)]
    await memory.send(turns)
    assert not (await memory.list(space=space, k=1, wait_ms=60_000)).pending


@pytest.mark.parametrize("of", ["turns", "notes"])
async def test_heavy_turns_come_in_short_pages_with_none_missing(
    memory, space, small_allowance, of
):
    texts = [f"Parcel {n} has arrived" for n in range(23)]
    await send_heavy(memory, space, texts)
    listed, page = [], None
    while page is None or page.next:
        page = await memory.list(space=space, of=of, k=200, cursor=page and page.next)
        assert len(page.items) <= 5
        listed += [item.text for item in page.items]
    assert listed == texts[::-1]


async def test_repeated_notes_share_the_room_to_name_their_latest_turns(
    memory, space, small_allowance
):
    await send_heavy(memory, space, ["The pump is running", "The valve is rusty"] * 15)
    notes = (await memory.recall("pump valve", space=space, profile=0)).notes
    assert sorted(note.turns[:3] for note in notes) == [
        ["t28", "t26", "t24"],
        ["t29", "t27", "t25"],
    ]
    assert sum(len(note.turns) for note in notes) == 2 + 5


async def test_a_request_that_needs_too_much_is_told_to_ask_for_less(
    memory, space, small_allowance
):
    await send_heavy(memory, space, [f"Parcel {n} has arrived" for n in range(23)])
    with pytest.raises(TooLarge, match="lower `k`"):
        await memory.recall("parcel", space=space, k=20)
    assert len((await memory.recall("parcel", space=space, k=3, budget=0)).notes) == 3


async def test_a_tree_that_is_too_large_says_so_and_the_rest_can_be_reached(
    memory, space, monkeypatch
):
    await memory.send(story(space, 112))
    whole = await memory.tree(space=space, depth=3, wait_ms=60_000)
    most = len(whole.topics) + 6
    monkeypatch.setattr(tree, "MOST_TOPICS", most)
    reached, waiting, cuts = set(), [None], 0
    while waiting:
        reply = await memory.tree(waiting.pop(), space=space, depth=100)
        shown = list(flatten(reply.topics))
        closed = [topic.id for topic in shown if topic.level != "trace" and not topic.topics]
        assert len(shown) <= most and reply.truncated == bool(closed)
        reached |= {topic.id for topic in shown}
        waiting, cuts = waiting + closed, cuts + reply.truncated
    assert cuts and not whole.truncated
    assert reached == {topic.id for topic in flatten(whole.topics)}
