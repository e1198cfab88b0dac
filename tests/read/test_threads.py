"""Changes that no rule recognises are ordered by a guess, and scores can be trusted."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.quality.datasets import AGENTS_AT_WORK, load
from memd import wire

OTHER_THINGS = [
    "I am allergic to peanuts",
    "The deploy failed because the disk was full",
    "My daughter plays the violin",
    "can you suggest a film for tonight",
    "bloods came back, all fine apparently",
    "The wifi password is in the kitchen drawer",
]
CHANGES = [
    ("i live in leeds", "i moved to manchester", "where do i live?"),
    ("Ravi works on Heron", "Ravi now works on Otter", "What does Ravi work on?"),
    ("We test with jest", "Replaced jest with vitest", "What do we test with?"),
    ("my flight is on the 12th", "no thats wrong, its on the 14th", "when is my flight?"),
]


async def tell(memory, space, texts, days_apart=40, **fields):
    start = datetime(2025, 1, 1, tzinfo=UTC)
    times = (start + timedelta(days=days_apart * n, minutes=n) for n in range(len(texts)))
    await memory.send(
        [
            wire.Turn(space=space, text=text, at=at, session=f"{at:%F}", **fields)
            for text, at in zip(texts, times, strict=True)
        ]
    )
    await memory.list(space=space, wait_ms=60_000)


@pytest.mark.parametrize("others", [[], OTHER_THINGS], ids=["alone", "among others"])
@pytest.mark.parametrize(("older", "newer", "question"), CHANGES)
async def test_a_loosely_worded_change_is_first_and_sure(
    memory, space, older, newer, question, others
):
    is_correction = newer.startswith("no ")
    await tell(memory, space, [*others[:3], older, newer, *others[3:]], 0 if is_correction else 40)
    notes = (await memory.recall(question, space=space)).notes
    assert notes[0].text == newer
    assert notes[0].score >= 0.5
    assert older in [note.text for note in notes[:3]]


async def test_a_speaker_who_is_named_gets_the_same_guess(memory, space):
    older, newer, _ = CHANGES[0]
    await tell(memory, space, [older, *OTHER_THINGS, newer], speaker="Ana")
    assert (await memory.recall("Where does Ana live?", space=space)).notes[0].text == newer


async def test_a_guess_retires_nothing_and_runs_backwards_for_an_earlier_state(memory, space):
    older, newer = "i work at the garden centre", "first week at the library done, new job suits me"
    await tell(memory, space, [older, *OTHER_THINGS, newer])
    for question, first in {"where do i work?": newer, "where did i work before?": older}.items():
        notes = (await memory.recall(question, space=space)).notes
        assert notes[0].text == first
        assert not any(note.outdated for note in notes)


async def test_a_stored_link_brings_a_change_that_the_question_would_not_find(memory, space):
    older = "Clive looks after our computers and the office network"
    newer = "Clive has retired to Portugal, so Sunniva has taken over from him"
    chat = [turn.text for each in load(AGENTS_AT_WORK) for turn in each.turns]
    await tell(memory, space, [older, *chat, newer], days_apart=1)
    notes = (await memory.recall("Who looks after our computers?", space=space, k=3)).notes
    assert notes[0].text == newer
    [before] = [note for note in notes if note.text == older]
    assert before.id in [link.note for link in notes[0].links]


@pytest.mark.parametrize(
    ("own", "other", "about_me", "about_them"),
    [
        ("i live in leeds", "my sister lives in york", "where do i live", "where does my sis live"),
        ("I work at a bakery", "Oh and my dad works at Norvik", "Where do I work?", "Dad's work?"),
        ("i drive a polo", "my wifes driving a tesla now", "what do i drive", "who drives a tesla"),
    ],
)
async def test_a_relation_s_fact_does_not_replace_one_s_own(
    memory, space, own, other, about_me, about_them
):
    await tell(memory, space, [own, *OTHER_THINGS, other])
    for question, answer in (about_me, own), (about_them, other):
        assert (await memory.recall(question, space=space)).notes[0].text == answer


async def test_what_was_never_said_scores_under_a_half(memory, space):
    await tell(memory, space, OTHER_THINGS)
    for question in "what's my blood type?", "what's my shoe size?", "who is my dentist?":
        assert (await memory.recall(question, space=space, min_score=0.5)).notes == []


async def test_a_note_that_is_marked_outdated_ranks_under_a_current_one(memory, space):
    await tell(memory, space, ["The spare key is under the mat", "Our neighbour has a key too"])
    first, second = (await memory.recall("Where is the spare key?", space=space)).notes
    await memory.mark(first.id, space=space, outdated=True)
    assert (await memory.recall("Where is the spare key?", space=space)).notes[0].id == second.id


@pytest.mark.parametrize(
    ("zone", "changed", "held"),
    [("+13:00", "2025-04-01T09:00", "Leeds"), ("-08:00", "2025-03-31T20:00", "York")],
)
async def test_a_period_ends_on_the_askers_clocks(memory, space, zone, changed, held):
    for at, town in ("2025-01-10T12:00", "Leeds"), (changed, "York"):
        await memory.publish(f"I live in {town}", space=space, at=at + zone, wait=True)
    now = "2025-06-01T12:00" + zone
    reply = await memory.recall("Where did I live in March?", space=space, at=now)
    assert reply.notes[0].text == f"I live in {held}"
