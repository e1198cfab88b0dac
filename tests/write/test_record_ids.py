"""What `record` makes of the ids that a framework gives its messages."""

from uuid import uuid4

import pytest

from harness.checker import check
from memd import wire
from memd.admin.export import export
from memd.admin.spaces import records_behind
from tests.write.recording import HISTORY, chat, stored, texts


async def test_ids_tell_a_repeat_from_a_retry_even_after_a_forget(memory, space):
    def exchange(id):
        return [("user", "yes"), {"role": "assistant", "content": "Noted", "id": id}]

    binding = memory.bind(space, "s")
    assert [await binding.record(exchange(id)) for id in "aabcab"] == [2, 0, 2, 2, 0, 0]
    await memory.forget(space=space, turn=(await stored(memory, space))[1].id)
    assert await binding.record(exchange("a")) == 0


async def test_forgotten_words_under_a_new_id_were_said_again(memory, space):
    def said(**id):
        return memory.bind(space, "s").record([{"role": "user", "content": "Yes", **id}])

    await said(id="a")
    await memory.forget(space=space, session="s")
    assert [await said(), await said(id="a"), await said(id="b")] == [0, 0, 1]


@pytest.mark.parametrize("ids", ["abbcd", "aaaaa"])
async def test_messages_that_share_an_id_are_each_stored_once(memory, space, ids):
    said = HISTORY[: len(ids)]
    history = [message | {"id": id} for message, id in zip(chat(said), ids, strict=True)]
    for length in 1, 2, 3, 3, 4, 5, 5:
        await memory.bind(space, "s").record(history[:length])
    assert await texts(memory, space) == said


async def test_ids_that_a_framework_makes_up_do_not_count(memory, space):
    binding = memory.bind(space, "s")
    for new in 2, 0:
        rebuilt = [{"type": "human", "content": text, "id": str(uuid4())} for text in "ab"]
        assert await binding.record(rebuilt) == new
    noted = {"role": "assistant", "content": "Noted", "id": "__fake_id__"}
    assert [await binding.record([("user", text), noted]) for text in "cd"] == [2, 2]


def with_id(id, text, role="user"):
    return {"id": id, "role": role, "content": text}


async def outdated(memory, space):
    await check(memory.transport, space)
    return {note.text for note in (await memory.list(space=space, k=200)).items if note.outdated}


async def push_far_back(memory, space):
    await memory.send([wire.Turn(space=space, session="s", text="Tick", notes=False)] * 250)


@pytest.mark.parametrize("furthest_back", [20_000, 220])
async def test_an_id_is_known_however_old(memory, space, monkeypatch, furthest_back):
    monkeypatch.setattr("memd.write.history.record.FURTHEST_BACK", furthest_back)
    binding = memory.bind(space, "s")
    old = [with_id("a", "Hi"), with_id("b", "Hello", "assistant"), with_id("c", "Bye")]
    await binding.record(old)
    await push_far_back(memory, space)
    assert [await binding.record(call) for call in (old[:1], old[1:], old)] == [0, 0, 0]
    assert await binding.record([old[2], with_id("d", "Hi")]) == 1
    assert await memory.bind(space, "other").record(old[:1]) == 1
    await memory.forget(space=space, session="s")
    await check(memory.transport, space)


async def test_an_old_answers_id_vouches_for_its_question(memory, space):
    exchange = [("user", "Hi"), with_id("a", "Hello", "assistant")]
    await memory.bind(space, "s").record(exchange)
    await push_far_back(memory, space)
    assert await memory.bind(space, "s").record(exchange) == 0


@pytest.mark.parametrize("is_old", [False, True])
async def test_an_edit_under_the_same_id_outdates_the_earlier_wordings(memory, space, is_old):
    five, fifty, eight = (f"Ich nehme {dose} mg" for dose in (5, 50, 8))
    binding = memory.bind(space, "s")
    await binding.record([with_id("a", five), with_id("b", "Notiert", "assistant")])
    if is_old:
        await push_far_back(memory, space)
    for text, others in (fifty, {five}), (five, {fifty}), (eight, {five, fifty}):
        assert await binding.record([with_id("a", text)]) == 1
        assert await outdated(memory, space) == others
    await memory.forget(space=space, turn=(await stored(memory, space))[-2].id)
    assert await outdated(memory, space) == {five, fifty}


@pytest.mark.parametrize("target", ["turn", "note"])
async def test_forgetting_an_edit_does_not_make_the_earlier_wording_current(memory, space, target):
    binding, typo = memory.bind(space, "s"), "im alergic to nuts"
    for text in typo, "im allergic to nuts":
        await binding.record([with_id("a", text)])
    [note] = [each async for each in memory.list_all(space=space) if not each.outdated]
    await memory.forget(space=space, **{target: note.id if target == "note" else note.turns[0]})
    assert await outdated(memory, space) == {typo}
    assert (await memory.profile(space=space)).context == ""
    await binding.record([with_id("b", typo)])
    assert await outdated(memory, space) == set()


async def test_a_space_restored_from_an_export_knows_the_ids(memory, space):
    wordings = "im alergic to nuts", "im allergic to nuts", "im allergic to all nuts"
    for text in wordings[:2]:
        await memory.bind(space, "s").record([with_id("a", text)])
    restored = f"{space} restored"
    async for event in export(records_behind(memory), space):
        event.space = restored
        await memory.call(event)
    assert await memory.bind(restored, "s").record([with_id("a", wordings[2])]) == 1
    assert await outdated(memory, restored) == {*wordings[:2]}
    for turn in (await stored(memory, restored))[:0:-1]:
        await memory.forget(space=restored, turn=turn.id)
    assert await outdated(memory, restored) == {wordings[0]}
    await check(memory.transport, restored)


async def test_an_id_of_several_parts_or_of_another_role_outdates_nothing(memory, space):
    binding = memory.bind(space, "s")
    parts = [with_id("a", text, "assistant") for text in ("Ich sehe nach", "Der Zug fällt aus")]
    for call in parts[:1], parts, [with_id("a", "Dann nehme ich den Bus")]:
        assert await binding.record(call) == 1
    assert await outdated(memory, space) == set()


async def test_an_answers_later_part_or_another_agents_id_outdates_nothing(memory, space):
    for text in "Ich sehe nach", "Der Zug fällt aus":
        await memory.bind(space, "s").record([with_id("a", text, "assistant")])
    for agent, text in ("dba", "Der Port ist 5433"), ("designer", "Das Logo wird grün"):
        assert await memory.bind(space, "s", agent=agent).record([with_id("1", text)]) == 1
    assert await outdated(memory, space) == set()
