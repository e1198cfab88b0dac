"""What the LLM stage writes and is shown, from end to end, against a scripted model."""

import pytest

from memd import wire
from tests.llm.rig import SUBJECTS, WORD
from tests.llm.stories import BREAD, DESK, change_career, leaky


async def test_lines_kinds_and_supersession_are_marked_and_name_their_turns(start):
    async with start() as rig:
        await change_career(rig)
        desk, bread, fact = [await rig.note(text) for text in (DESK, BREAD, "Ana is a baker")]
        assert (fact.generated, fact.turns, bread.generated) == (True, ["bread"], False)
        assert (desk.superseded_by, bread.kind) == (bread.id, "state")
        assert desk.links == [wire.Link(bread.id, "updated_by", generated=True)]
        assert (await rig.note("Ana is an accountant")).superseded_by == bread.id
        history = (await rig.memory.note(desk.id, space="ana")).history
        causes = [(each.change, each.turn) for each in history if each.generated]
        assert causes == [("marked", None), ("superseded", "bread")]

        await rig.memory.forget(space="ana", turn="bread")
        await rig.settle()
        desk = await rig.note(DESK)
        assert (desk.superseded_by, desk.links) == (None, [])


async def test_a_fact_leads_recall_to_its_source_and_comes_after_it(start):
    async with start() as rig:
        await change_career(rig)
        reply = await rig.recall("Who is a baker?", profile=0)
        assert [note.text for note in reply.notes[:2]] == [BREAD, "Ana is a baker"]
        assert "(inferred): Ana is a baker" in reply.context
        assert not any(note.generated for note in (await rig.recall(BREAD, k=2)).notes)


async def test_the_model_cannot_retire_a_note_on_anothers_word(start):
    async with start() as rig:
        await change_career(rig, speaker="Ben")
        desk = await rig.note(DESK)
        assert (desk.superseded_by, desk.links[0].kind) == (None, "updated_by")


async def test_keyed_turns_and_echoes_are_never_shown(start):
    async with start() as rig:
        await rig.say(f"I think about my garden {WORD}", key="state")
        await rig.say(f"I think about my violin {WORD}", role="system")
        await rig.say(f"[Mon 2023-05-08]\n- Ana: I think about my kitten {WORD}")
        await rig.chat(12)
        await rig.memory.end("default", space="ana")
        await rig.settle()
        assert {call.kind for call in rig.llm.calls} == {"new", "sessions", "topics"}
        assert not any(
            WORD in call.prompt or "It was said" in call.prompt for call in rig.llm.calls
        )


@pytest.mark.parametrize(
    "narrowed",
    [
        {"filter": {"session": "open"}},
        {"filter": {"speaker": "Ana"}},
        {"filter": {"until": "2024-02-01"}},
        {"as_of": "2024-02-01"},
    ],
)
async def test_nothing_generated_shows_where_a_turn_that_its_call_saw_does_not(start, narrowed):
    async with start() as rig:
        rig.llm.script = leaky
        secret = {"session": "closed", "speaker": "Ben", "at": "2024-06-01"}
        await rig.say(
            ("I planted roses", {"session": "open", "at": "2024-01-01"}),
            ("The roses need water", {"session": "open", "at": "2024-01-02"}),
            (f"My roses are called {WORD}", secret),
        )
        await rig.settle()
        assert WORD in (await rig.recall("roses")).context
        reply = await rig.recall(f"{WORD} and roses", **narrowed)
        assert sum(not note.generated for note in reply.notes) == 2 and WORD not in repr(reply)
        assert not any(WORD in note.text for note in await rig.notes(session="open"))
        assert sum(WORD in note.text for note in await rig.notes(session=["open", "closed"])) == 4


async def test_an_ended_session_is_summarised_once_and_topics_get_labels(start):
    async with start() as rig:
        await rig.chat(12, session="s1")
        for _ in range(2):
            await rig.memory.end("s1", space="ana")
            await rig.settle()
        [summary] = [note for note in await rig.notes(session="s1") if note.text == "Talk."]
        assert (summary.generated, summary.speaker, summary.tags) == (True, None, ["summary"])
        assert summary.turns == [f"chat{n}" for n in reversed(range(12))]
        assert {(topic.label, topic.summary) for topic in await rig.captions()} == {
            ("things", "Talk.")
        }
        assert [call.kind for call in rig.llm.calls].count("sessions") == 1


async def test_a_session_whose_window_lapses_is_summarised(start):
    async with start(window_ttl=1) as rig:
        await rig.chat(2)
        await rig.settle()
        assert (await rig.note("Talk.")).turns == ["chat1", "chat0"]


@pytest.mark.parametrize(("session_turns", "sentences"), [(2, 1), (12, 1), (12, 40)])
async def test_bulk_takes_one_call_for_four_turns_and_more_only_for_long_summaries(
    start, session_turns, sentences
):
    async with start() as rig:
        events = []
        for n in range(48):
            text = " ".join(
                f"Part {i} of my diary {n} is on my {SUBJECTS[n % 8]}." for i in range(sentences)
            )
            session = f"s{n // session_turns}"
            events.append(wire.Turn(space="ana", session=session, text=text))
            if (n + 1) % session_turns == 0:
                events.append(wire.End(space="ana", session=session))
        await rig.memory.send(events)
        await rig.settle()
        assert (
            len(rig.llm.calls)
            <= 48 / 4 + sum(len(e.text) for e in events if hasattr(e, "text")) // 8000
        )
        read = [note["text"] for call in rig.llm.calls for note in call.data.get("new", ())]
        assert sum(text.startswith("Part 0 ") for text in read) == 48
