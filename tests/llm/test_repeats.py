"""An assistant's note that only repeats a user's fact is retired with it, and never the reverse."""

from memd import wire
from memd.llm.shown import show
from tests.llm.server import Raw, entry, plain

OLD = "Our parcels go by Swiftmere Carriers"
REPEAT = "Understood: your parcels are sent by Swiftmere Carriers."
NEW = "Larkhill Post takes everything from today"
ASSISTANT = {"role": "assistant"}


def script(about_changes):
    def answer(call):
        if call.kind != "new":
            return about_changes(call) if call.kind == "changes" else plain(call)
        numbers = {note["text"]: note["n"] for note in call.data["new"] + call.data["known"]}
        has_both = numbers.keys() >= {OLD, NEW}
        return {"notes": [entry(numbers[NEW], retires=[numbers[OLD]])] if has_both else []}

    return answer


def every_number(call):
    return {"outdated": list(range(-2, 90))}


async def change_carrier(rig, speaker="Ana"):
    await rig.say(OLD, (REPEAT, ASSISTANT), "My cat is called Miso", at="2026-01-05")
    await rig.say(("Swiftmere Carriers has our parcels", {"role": "tool"}), at="2026-01-06")
    await rig.say(("Basil wants a sunny window.", ASSISTANT), at="2026-01-07")
    await rig.say((NEW, {"id": "new", "speaker": speaker}), at="2026-03-01")
    await rig.settle()


async def retired(rig):
    return {note.text for note in await rig.notes() if note.outdated}


async def test_a_repeat_is_retired_by_a_call_that_can_retire_nothing_else(start):
    async with start() as rig:
        rig.llm.script = script(every_number)
        await change_carrier(rig)
        assert await retired(rig) == {OLD, REPEAT}
        assert (await rig.note(REPEAT)).superseded_by == (await rig.note(NEW)).id
        assert not any(REPEAT in call.prompt for call in rig.llm.calls if call.kind == "new")

        await rig.memory.forget(space="ana", turn="new")
        await rig.settle()
        assert not await retired(rig)


async def test_an_assistant_that_says_it_again_does_not_retire_the_change(start):
    async with start() as rig:
        rig.llm.script = script(every_number)
        await change_carrier(rig)
        await rig.say((REPEAT, ASSISTANT), at="2026-04-01")
        await rig.settle()
        assert await retired(rig) == {OLD}


async def test_nor_did_it_as_of_any_time(start):
    async with start() as rig:
        rig.llm.script = script(every_number)
        await change_carrier(rig)
        await rig.say(NEW, at="2026-05-01")
        await rig.say((REPEAT, ASSISTANT), at="2026-04-01")
        await rig.settle()
        notes = (await rig.recall(NEW, as_of="2026-04-15")).notes
        assert [note.outdated for note in notes if note.text == NEW] == [False]


async def test_another_speakers_change_retires_no_repeat(start):
    async with start() as rig:
        rig.llm.script = script(every_number)
        await change_carrier(rig, speaker="Ben")
        assert not await retired(rig)


async def test_the_users_note_is_retired_though_the_call_about_repeats_fails(start):
    async with start() as rig:
        rig.llm.script = script(lambda call: Raw(500))
        await change_carrier(rig)
        assert await retired(rig) == {OLD}
        assert sum(call.kind == "changes" for call in rig.llm.calls) == 1


async def test_a_turn_that_a_forget_has_begun_on_is_shown_to_no_call(start):
    async with start() as rig:
        await rig.say((REPEAT, ASSISTANT | {"session": "old"}))
        await rig.settle()
        space = await rig.store.open("ana")
        addresses = await space.get(space.read_window("old"))
        assert [note.text for note in await show(space, addresses)] == [REPEAT]
        space.state.forget.event = wire.Forget(space="ana", session="old")
        assert await show(space, addresses) == []
