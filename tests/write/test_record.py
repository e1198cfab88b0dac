"""`record` stores each message once, whoever sends it."""

import json
import random

import pytest

import memd
from harness.checker import check, where_is
from memd import wire
from memd.client.agent.correcting import correct_note
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.wire.messages import MAX_MESSAGES, MAX_TEXT_BYTES
from tests.credentials.made_up import github_token
from tests.gateways.serving import open_door
from tests.write.conversation import Conversation
from tests.write.recording import HISTORY, chat, record, stored, texts


async def test_a_corrected_message_is_stored_once(memory, space):
    first, second = (["Hi", "Hello", f"My dose is {dose} mg", "Noted"] for dose in (5, 50))
    assert await record(memory, space, first) == 4
    assert [await record(memory, space, second) for _ in range(2)] == [1, 0]
    assert await record(memory, space, [*second, "Thanks", "Noted"]) == 2
    assert await texts(memory, space) == [*first, "My dose is 50 mg", "Thanks", "Noted"]


@pytest.mark.parametrize("rest", [[], ["Noted"], ["Noted", "Thanks", "Bye"]])
async def test_an_edit_back_to_an_earlier_wording_is_the_latest(memory, space, rest):
    for dose in 5, 50, 5, 50, 5:
        history = ["Hi", "Hello", f"My dose is {dose} mg", *rest]
        assert await record(memory, space, history)
        assert await record(memory, space, history) == 0
    doses = [text.split()[3] for text in await texts(memory, space) if "dose" in text]
    assert doses == ["5", "50", "5", "50", "5"]


async def test_a_yes_after_a_rewind_is_not_the_abandoned_one(memory, space):
    await record(memory, space, ["Hi", "Hello", "Book Rome", "Shall I pay?", "yes", "Done"])
    second = ["Hi", "Hello", "Book Oslo", "Shall I pay?", "yes", "Done"]
    assert [await record(memory, space, second[:end]) for end in (3, 4, 5, 6, 6)] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("agents", [(None, None), ("triage", "billing")])
async def test_two_bindings_take_turns(memory, space, agents):
    bindings, history = [memory.bind(space, "s", agent) for agent in agents], []
    for number in range(4):
        history += f"Question {number}", "Noted"
        assert await bindings[number % 2].record(chat(history)) == 2
    assert await texts(memory, space) == history


@pytest.mark.parametrize("opening", [[], ["Hi", "Hello"]])
async def test_two_conversations_may_take_turns_in_one_session(memory, space, opening):
    histories = {"trains": [*opening], "bees": [*opening]}
    for number in range(3):
        for subject, history in histories.items():
            history += f"Question {number} on {subject}", f"On {subject}" if opening else "Noted"
            await record(memory, space, history)
        if number == 1:
            await memory.forget(space=space, turn=(await stored(memory, space))[-2].id)
    questions = [text for text in await texts(memory, space) if "Question" in text]
    assert len(questions) == len(set(questions)) == 5
    await check(memory.transport, space)


async def test_two_agents_may_each_say_the_same(memory, space):
    done = [{"role": "assistant", "content": "Done"}]
    assert [await memory.bind(space, "s", agent).record(done) for agent in "abab"] == [1, 1, 0, 0]


async def test_turns_that_were_published_one_by_one_are_not_doubled(memory, space):
    for message in chat(HISTORY):
        await memory.publish(message["content"], role=message["role"], space=space, session="s")
    assert await record(memory, space, [*HISTORY, "Thanks"]) == 1


@pytest.mark.parametrize("opening", [[], ["Hi", "Hello"]])
async def test_a_retry_does_not_undo_a_correction(memory, space, opening):
    exchange = ["i take 5mg ramipril", "Noted"]
    await record(memory, space, [*opening, *exchange])
    [old] = (await memory.recall("ramipril", space=space, k=1)).notes
    await correct_note(memory, space, old.id, "i take 10mg ramipril")
    assert await record(memory, space, exchange) == 0
    assert (await memory.note(old.id, space=space)).note.outdated
    # A program may also have published it as one of the chat's messages.
    assert await record(memory, space, [*opening, *exchange, "i take 10mg ramipril", "Good"]) == 1


async def test_a_long_history_is_stored_in_steps_and_known_from_its_ends(memory, space):
    history = ["First", "Hello", *["yes", "Noted"] * 150, "Last", "Bye"]
    assert await record(memory, space, history) == len(history)
    assert await record(memory, space, [*history[:2], *history[-2:], "yes", "Noted"]) == 2
    assert await texts(memory, space) == [*history, "yes", "Noted"]
    await check(memory.transport, space)


async def test_a_refused_record_keeps_none_of_its_messages(memory, space):
    link, messages = memory.transport, json.dumps([{"text": "thistledown"}])
    for typo in ("mesages", messages), ("messages", messages, "sesion", "s"):
        await link.redis.call(
            "XADD", link.keys.events, "*", "type", "record", "space", space, *typo
        )
    await check(link, space)
    assert await link.redis.call("HLEN", link.keys.space(space).dead) == 4
    assert await where_is(link, "thistledown") == []
    await memory.forget(space=space, all=True)


async def test_an_id_makes_a_late_retry_safe(memory, space):
    def event(id, text, **more):
        fields = {"type": "record", "space": space, "session": "s", "id": id, "at": 86_400}
        return wire.parse_event(fields | {"messages": [{"text": text, **more}]})

    assert (await memory.call(event("a", "yes"))).turns == ["a.0"]
    await memory.call(event("b", "no", at="2025-06-02", meta={"n": 1}, speaker="Ana"))
    assert (await memory.call(event("a", "yes"))).turns == []
    assert (await memory.call(event("a", "maybe"))).code == "conflict"
    found = [(t.text, t.at.year, t.meta, t.speaker) for t in await stored(memory, space)]
    assert found == [("yes", 1970, {}, None), ("no", 2025, {"n": 1}, "Ana")]


async def test_a_message_past_the_limit_costs_no_other(memory, space):
    history = ["Hi", "x" * 20 * MAX_TEXT_BYTES, "Too long?"]
    with pytest.raises(memd.TooLarge, match="others are recorded"):
        await record(memory, space, history)
    assert await record(memory, space, [*history, "Yes"]) == 1
    assert await texts(memory, space) == ["Hi", "Too long?", "Yes"]
    with pytest.raises(memd.TooLarge, match="messages"):
        await record(memory, space, ["yes"] * (MAX_MESSAGES + 1))


async def test_what_was_queued_without_a_worker_is_stored_once(settings, models, space):
    async with open_memory(settings) as memory:
        for end in 2, 4, 4, 6:
            await record(memory, space, HISTORY[:end])
        async with running(settings, models):
            await memory.flush()
            assert await texts(memory, space) == HISTORY


async def test_http_and_python_share_one_transcript(memory, space):
    await record(memory, space, HISTORY[:2])
    messages = [{"role": each["role"], "text": each["content"]} for each in chat(HISTORY[:3])]
    body = {"type": "record", "space": space, "session": "s", "id": "r", "messages": messages}
    async with open_door(memory) as door:
        reply = await door.client.post("/v1/events", json=body, headers=await door.headers(space))
    assert reply.json()["turns"] == ["r.2"]


@pytest.mark.parametrize("seed", range(12))
async def test_edits_trims_retries_and_forgets_match_a_plain_model(memory, space, seed):
    dice = random.Random(seed)
    model, bindings = Conversation(dice), [memory.bind(space, "s") for _ in range(3)]
    kept = []
    for _ in range(25):
        call, new = model.next_call()
        arrived = [call[index] for index in new]
        shaped = [{"id": id, "role": role, "content": text} for id, role, text in call]
        assert await dice.choice(bindings).record(shaped) == len(arrived), model.calls
        kept += [message.text for message in arrived]
        # An edit that goes back to forgotten words is tested above.
        edited = {text for earlier in model.wordings.values() for text in earlier}
        remarks = [text for text in kept if text.startswith("Remark") and text not in edited]
        if remarks and dice.random() < 0.2:
            text = dice.choice(remarks)
            await memory.forget(
                space=space, turn=(await stored(memory, space))[kept.index(text)].id
            )
            kept.remove(text)
            model.never_again.add(text)
    assert await texts(memory, space) == kept
    await check(memory.transport, space)


async def test_masking_does_not_let_a_part_of_a_message_past_the_limit_in(memory, space):
    with pytest.raises(memd.TooLarge, match="others are recorded"):
        await record(memory, space, ["Hi", f"{github_token()} {'a ' * MAX_TEXT_BYTES}"])
    assert await texts(memory, space) == ["Hi"]


@pytest.mark.parametrize("forgotten_turn", [None, "r2.1"])
async def test_records_that_are_sent_again_after_later_ones_store_nothing(
    memory, space, forgotten_turn
):
    said = [wire.Said(text=text) for text in HISTORY]
    records = [
        wire.Record(space=space, id=f"r{length}", session="s", messages=said[:length])
        for length in range(1, len(said) + 1)
    ]
    await memory.send(records)
    if forgotten_turn:
        await memory.forget(space=space, turn=forgotten_turn)
    before = await texts(memory, space)
    assert len(before) == len(HISTORY) - bool(forgotten_turn)
    assert [(await memory.call(record)).turns for record in records] == [[]] * len(records)
    assert await texts(memory, space) == before
