"""`record` stores each message once, whoever sends it, and never one that was forgotten."""

import json
import random
from uuid import uuid4

import pytest

import memd
from harness.checker import at_rest, check, dump, eventually, where_is
from memd import wire
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running
from memd.store import forgotten
from memd.wire.messages import MAX_MESSAGES, MAX_TEXT_BYTES
from tests.credentials.made_up import github_token
from tests.gateways.serving import open_door
from tests.write.conversation import Conversation
from tests.write.test_forget_everywhere import files_with_the_word

PIN = "My locker code is quillfeather"
BEES = "I keep bees on the roof of the old mill" + ", and a few more by the river" * 11 + "."
HISTORY = ["Hi", "Hello", PIN, "Noted", "What is the time?", "Noon"]


def chat(texts):
    return [
        {"role": ("user", "assistant")[index % 2], "content": text}
        for index, text in enumerate(texts)
    ]


async def stored(memory, space, session="s"):
    turns, cursor = [], None
    while True:
        page = await memory.list(
            space=space, of="turns", k=200, cursor=cursor, filter={"session": session}
        )
        turns += page.items
        if not (cursor := page.next):
            return turns[::-1]


async def texts(memory, space, session="s"):
    return [turn.text for turn in await stored(memory, space, session)]


async def record(memory, space, texts, session="s", agent=None):
    """From a new binding each time, as a web worker would."""
    return await memory.bind(space, session, agent).record(chat(texts))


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


async def test_an_edit_back_to_forgotten_words_stores_nothing(memory, space):
    await record(memory, space, HISTORY)
    await memory.forget(space=space, turn=(await stored(memory, space))[2].id)
    assert await record(memory, space, [*HISTORY[:2], "Never mind", *HISTORY[3:]]) == 1
    assert await record(memory, space, HISTORY) == 0
    assert await record(memory, space, [*HISTORY, "Thanks"]) == 1
    await check(memory.transport, space)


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


async def test_two_agents_may_each_say_the_same(memory, space):
    done = [{"role": "assistant", "content": "Done"}]
    assert [await memory.bind(space, "s", agent).record(done) for agent in "abab"] == [1, 1, 0, 0]


async def test_turns_that_were_published_one_by_one_are_not_doubled(memory, space):
    for message in chat(HISTORY):
        await memory.publish(message["content"], role=message["role"], space=space, session="s")
    assert await record(memory, space, [*HISTORY, "Thanks"]) == 1


async def test_a_long_history_is_stored_in_steps_and_known_from_its_ends(memory, space):
    history = ["First", "Hello", *["yes", "Noted"] * 150, "Last", "Bye"]
    assert await record(memory, space, history) == len(history)
    assert await record(memory, space, [*history[:2], *history[-2:], "yes", "Noted"]) == 2
    assert await texts(memory, space) == [*history, "yes", "Noted"]
    await check(memory.transport, space)


@pytest.mark.parametrize("index", range(len(HISTORY)))
async def test_a_forgotten_message_stays_forgotten(memory, space, index):
    await record(memory, space, HISTORY)
    await memory.forget(space=space, turn=(await stored(memory, space))[index].id)
    assert await record(memory, space, HISTORY) == 0
    assert await memory.bind(space, "s", "other").record([chat(HISTORY)[index]]) == 0
    assert await record(memory, space, [*HISTORY, "Thanks"]) == 1
    assert await texts(memory, space) == [*HISTORY[:index], *HISTORY[index + 1 :], "Thanks"]


@pytest.mark.parametrize("target", ["note", "part", "key", "session", "ttl"])
async def test_every_kind_of_forget_is_remembered_without_its_words(memory, space, target):
    link = memory.transport
    secret = f"{BEES}\n\n{PIN}, {BEES}" if target == "part" else PIN
    fields = {"key": {"key": "code"}, "ttl": {"ttl": 0.05}}.get(target, {})
    own = {"space": space, "session": "s", "id": "t", **fields}
    notes = (await memory.publish(secret, wait=True, **own)).notes
    if target == "ttl":
        await eventually(lambda: link.redis.call("EXISTS", link.keys.space(space).lapsed))
    else:
        what = {"key": {"key": "code"}, "session": {"session": "s"}}
        await memory.forget(space=space, **(what.get(target) or {"note": notes[-1]}))

    await link.redis.call("DEL", link.keys.scrub)
    assert await record(memory, space, [secret, "Noted"]) == 1
    assert await link.redis.call("DEL", link.keys.scrub)
    assert await record(memory, space, [secret]) == (target == "ttl")
    if target == "ttl":  # Alone, it is no part of a history: it was said anew.
        await memory.forget(space=space, session="s")
    await link.redis.call("DEL", link.keys.scrub)
    reply = await memory.call(wire.Turn(text=secret, unless_forgotten=True, **own))
    assert (reply.left_out, reply.duplicate) == (target != "part", target == "part")
    assert await link.redis.call("DEL", link.keys.scrub)
    await check(link, space)
    assert not [key for key in await where_is(link, "quillfeather") if space in key]


async def test_a_forget_blocks_only_that_message_in_that_session(memory, space):
    await record(memory, space, ["yes", "Booked"])
    [yes, _] = await stored(memory, space)
    await memory.forget(space=space, turn=yes.id)
    assert await record(memory, space, ["yes"], session="other") == 1
    assert await record(memory, space, ["yes", "Booked", "yes", "Paid"]) == 2

    again = {"space": space, "id": yes.id, "text": "yes"}
    assert not (await memory.call(wire.Turn(**again | {"id": "b"}, unless_forgotten=True))).left_out
    assert not (await memory.call(wire.Turn(**again))).left_out
    assert (await memory.call(wire.Turn(**again, unless_forgotten=True))).duplicate


async def test_a_forget_may_keep_nothing_out(memory, space):
    await record(memory, space, HISTORY)
    await memory.call(wire.Forget(space=space, session="s", keep_out=False))
    assert await record(memory, space, HISTORY) == len(HISTORY)


async def test_each_space_has_its_own_key_and_forget_all_keeps_nothing(memory, space):
    link, kept = memory.transport, []
    for name in space, f"{space}-twin":
        await memory.publish(PIN, space=name, session="s", id="t")
        await memory.forget(space=name, turn="t")
        await check(link, name)
        kept.append(set(await link.redis.call("HKEYS", link.keys.space(name).forgotten)))
    assert kept[0] & kept[1] == {b"key"} != kept[0]

    await memory.forget(space=space, all=True)
    await at_rest(link, space)
    left = await dump(link, f"{link.keys.prefix}:{{{space}}}:*")
    assert {key.rpartition(":")[2] for key in left} <= {"state", "changes"}
    assert await record(memory, space, [PIN]) == 1


async def test_only_the_latest_expired_turns_are_remembered(memory, space, monkeypatch):
    monkeypatch.setattr(forgotten, "MOST_LAPSED", 40)
    link, keys = memory.transport, memory.transport.keys.space(space)
    turn = {"space": space, "session": "s", "notes": False, "ttl": 0.001}
    await memory.send([wire.Turn(text=f"Reading {number}", **turn) for number in range(100)])
    await memory.flush()

    async def have_expired():
        return not await link.redis.call("EXISTS", keys.turns)

    await eventually(have_expired)
    sizes = [("LLEN", keys.lapsed), ("ZCARD", keys.gaps), ("HLEN", keys.forgotten)]
    assert await link.redis.batch(sizes) == [40, 40, 41]
    assert await record(memory, space, ["Reading 70"]) == 1  # Said anew, not part of a history
    await check(link, space)


async def test_a_turn_that_expired_and_was_later_forgotten_stays_out(memory, space, monkeypatch):
    monkeypatch.setattr(forgotten, "MOST_LAPSED", 40)
    link, keys = memory.transport, memory.transport.keys.space(space)

    async def have_expired():
        return not await link.redis.call("EXISTS", keys.turns)

    async def lapse(*ids):
        await memory.send([wire.Turn(space=space, id=id, text=PIN, ttl=0.001) for id in ids])
        await memory.flush()
        await eventually(have_expired)

    await lapse("pin")
    await memory.publish(PIN, space=space, id="pin")
    await memory.forget(space=space, turn="pin")
    await lapse(*map(str, range(50)))
    await memory.send([wire.Turn(space=space, id="pin", text=PIN, unless_forgotten=True)])
    assert (await memory.list(space=space, of="turns")).items == []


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


async def test_forgotten_words_that_are_sent_again_stay_in_no_file(tmp_path, models, monkeypatch):
    monkeypatch.setattr("memd.daemon.redis.files.SHORTEST_REST", 0)

    async def are_gone():
        return not files_with_the_word(tmp_path)

    settings = Settings(data_dir=str(tmp_path))
    async with running(settings, models), open_memory(settings, timeout=60) as memory:
        await record(memory, "a", HISTORY)
        assert not await are_gone()
        await memory.forget(space="a", session="s")
        await eventually(are_gone)
        assert await record(memory, "a", HISTORY) == 0
        await eventually(are_gone)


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
