"""`record` never stores a message that was forgotten or has expired."""

import pytest

from harness.checker import at_rest, check, dump, eventually, where_is
from memd import wire
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running
from memd.store import forgotten
from tests.write.recording import BEES, HISTORY, PIN, chat, record, stored, texts
from tests.write.test_forget_everywhere import files_with_the_word


async def test_an_edit_back_to_forgotten_words_stores_nothing(memory, space):
    await record(memory, space, HISTORY)
    await memory.forget(space=space, turn=(await stored(memory, space))[2].id)
    assert await record(memory, space, [*HISTORY[:2], "Never mind", *HISTORY[3:]]) == 1
    assert await record(memory, space, HISTORY) == 0
    assert await record(memory, space, [*HISTORY, "Thanks"]) == 1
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


SECRET = "my therapist dr thornbury says that i should rest more. thanks. " + "so i do. " * 20


async def forget_the_secret(memory, space):
    [note] = [each async for each in memory.list_all(space=space) if "thornbury" in each.text]
    await memory.forget(space=space, note=note.id)


@pytest.mark.parametrize("ids", ["aaa", [None] * 3], ids=["same id", "no ids"])
async def test_a_forgotten_note_stays_out_of_its_edited_message(memory, space, ids):
    binding = memory.bind(space, "s")
    for month, id in zip(("april", "may", "june"), ids, strict=True):
        text = f"we go to rome in {month}. {BEES}\n\n{SECRET}"
        message = {"role": "user", "content": text, "id": id}
        assert [await binding.record([message]) for _ in range(2)] == [1, 0]
        if month == "april":
            await forget_the_secret(memory, space)
        *_, latest = await texts(memory, space)
        assert latest.strip() == f"we go to rome in {month}. {BEES}".strip()
    await check(memory.transport, space)
    assert not [key for key in await where_is(memory.transport, "thornbury") if space in key]


async def test_an_edit_of_a_message_that_was_one_forgotten_note_keeps_what_is_new(memory, space):
    async def send(text):
        return await memory.bind(space, "s").record([{"role": "user", "content": text, "id": "a"}])

    await send("i see dr thornbury.")
    await forget_the_secret(memory, space)
    assert [await send(f"i see dr thornbury.{more}") for more in ("\n", " be brief.")] == [0, 1]
    assert [text.strip() for text in await texts(memory, space)] == ["be brief."]


async def test_an_edit_down_to_some_forgotten_words_says_them_again(memory, space):
    binding, allergy = memory.bind(space, "s"), "i am allergic to peanuts."
    await binding.record([{"role": "user", "content": f"{allergy} i see thornbury.", "id": "a"}])
    await forget_the_secret(memory, space)
    edited = [{"role": "user", "content": allergy, "id": "a"}, ("assistant", "Noted")]
    assert [await binding.record(edited) for _ in range(2)] == [2, 0]
    assert allergy in (await memory.profile(space=space)).context


@pytest.mark.parametrize(
    "change",
    [
        {"content": f"{SECRET} book a table."},
        {"content": SECRET},
        {"name": "Bob"},
        {"role": "assistant"},
        {"id": "b"},
    ],
    ids=["other words", "said again", "other speaker", "an answer", "an id"],
)
async def test_a_message_that_is_no_edit_is_stored_whole(memory, space, change):
    first = {"role": "user", "name": "Ann", "content": f"{BEES}\n\n{SECRET}"}
    await memory.bind(space, "s").record([first])
    await forget_the_secret(memory, space)
    later = first | {"content": f"hello. {first['content']}"} | change
    await memory.bind(space, "s").record([later])
    assert (await texts(memory, space))[-1] == later["content"]


async def test_blanks_around_a_forgotten_message_do_not_bring_it_back(memory, space):
    await record(memory, space, HISTORY)
    await memory.forget(space=space, turn=(await stored(memory, space))[2].id)
    assert await record(memory, space, [*HISTORY[:2], f"{PIN}\n", *HISTORY[3:]]) == 0
    assert await record(memory, space, [f" {PIN}"]) == 0
    said_again = [*HISTORY, f"{PIN}\n", "Noted"]
    assert [await record(memory, space, said_again) for _ in range(2)] == [2, 0]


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
