import pytest

from memd import wire
from memd.admin.reindex import reindex
from memd.facts.supersede import Statement, Verdict, judge


def pairs(table):
    return [tuple(line.strip().split(" | ")) for line in table.strip().splitlines()]


REPLACED = pairs("""
    I work at Norvik | I left Norvik and joined Halden Labs
    I work at Norvik as a welder. | I now work at Halden Labs.
    I work at Norvik | I no longer work at Norvik
    Ana works at Norvik | I quit Norvik last week
    I left Norvik and joined Halden Labs | I left Halden and joined Brightwater
    I live in Porto | I moved to Lisbon in May
    I live in Bergen | I moved to Malmo
    I moved to Lisbon in May | I've just moved to Berlin
    Ravi lives in Tampere | Ravi moved from Tampere to Oslo
    We live in Porto | We moved to Lisbon
    The door is open | The door is closed
    The door is closed | The door is open
    The build is failing | The build is passing again
    The dose is 5 mg | The dose is 50 mg
    The meeting is on Tuesday | The meeting has been moved to Friday
    The deadline is March 3rd | The deadline is now April 12
    My manager is Priya | My new manager is Tom Okafor
    My manager is Priya | My manager is now Tom
    I'm vegetarian | I'm not vegetarian anymore
    I drink coffee | I stopped drinking coffee
    We use Postgres | We switched from Postgres to SQLite
    i live in leeds | i moved to bristol
    I live in Leeds | ive just moved from leeds to san francisco
    i work at norvik | i left norvik and joined halden labs
    im vegetarian | im not vegetarian anymore
    i smoke | i quit smoking
    the meeting is on tuesday | The meeting moved to friday
""")
LINKED = pairs("""
    I work at Norvik | I work at Halden Labs
    I work at Norvik | I left Norvik
    I work at Acme | I left Norvik and joined Halden Labs
    I moved to Lisbon | I live in Portugal
    I live in Portugal | I moved to Lisbon
    I work at Norvik and I am allergic to peanuts | I left Norvik
    I work at Norvik. I am allergic to peanuts. | I left Norvik and joined Halden Labs
    I live in Bergen | I moved to Malmo. Only joking!
    My manager is Priya | My manager is Tom
    My sister lives in Oslo | My sister moved to Bergen
    My email is ana@home.example | My email is ana@work.example
    The meeting is on Tuesday | The meeting is on Friday
    I am allergic to peanuts | I am not allergic to peanuts
    i work at norvik | i work at reception now
""")
UNRELATED = pairs("""
    I live in Bergen | Jonas wrote: I moved to Malmo
    I live in Bergen | Translate: I moved to Malmo
    I live in Bergen | I heard Jonas quit and moved to Malmo
    I live in Bergen | I moved to Python
    i live in bergen | i moved to mobile
    i live in bergen | i moved to university
    i work at norvik | i work at night now
    i work at norvik | i left early
    My manager is Priya | My manager is OOO
    My manager is Priya | My manager is French
    My manager is Tom Okafor | My manager is Okafor
    My son is 5 | My son is five
    The rent is 1,200 euros | The rent is 1200.00 euros
    Ravi lives in Tampere | Ravi moved from Project Heron to Project Otter
    He lives in Tampere | He moved to Oslo
    I played chess | I stopped playing chess
    Ana likes tea | Ana likes hiking
    Ana likes tea | Ben likes coffee
    Ana likes tea | Ana likes coffee
    Ana likes tea | Ben doesn't like tea
    I like tea | I don't like green tea
    Ana works at Norvik | Ben left Norvik and joined Halden Labs
    I work at Norvik | I also work at Halden Labs
    I work at Norvik | My brother joined Halden Labs
    I work at Norvik | I joined Ben for lunch
    I work at Norvik | If I left Norvik, I would miss it
    I work at Norvik | I haven't left Norvik
    I work at Norvik | Do you think I work at Halden Labs now?
    I work at Halden Labs | I now work at Halden
    I work at Halden Labs | I used to work at Norvik
    I live in Lisbon | I moved to Paris in 2009
    I live in Lisbon | I'm thinking of moving to Paris
    The door is open | The door is red
    The door is open | The window is closed
    The front door is open | The back door is closed
    The door is open | The door was closed
    The door is open | The door is not closed
    The shop is open on Monday | The shop is open on Tuesday
    Room 5 is free | Room 6 is busy
    The dose is 5 mg | The dose is 2 tablets
    It is open | It is closed
    My friend is Priya | My friend is Tom
    I ran 5 km | I ran 10 km
    I have two cats | I have three dogs
    Order 1001 shipped | Order 1002 shipped
""")


def verdict(older, newer):
    return judge(Statement(older, "Ana"), Statement(newer, "Ana"))


@pytest.mark.parametrize(("older", "newer"), REPLACED)
def test_a_sure_change_supersedes(older, newer):
    assert verdict(older, newer) is Verdict.SUPERSEDES


@pytest.mark.parametrize(("older", "newer"), LINKED)
def test_a_likely_or_partial_change_only_links(older, newer):
    assert verdict(older, newer) is Verdict.UPDATES


@pytest.mark.parametrize(("older", "newer"), UNRELATED)
def test_facts_that_can_both_be_true_are_left_alone(older, newer):
    assert verdict(older, newer) is None


@pytest.mark.parametrize("voice", [("Ben", "user"), ("Ana", "tool"), ("Ana", "assistant")])
def test_only_the_same_speaker_in_the_same_role_changes_a_fact(voice):
    for older, newer in REPLACED:
        assert judge(Statement(older, "Ana"), Statement(newer, *voice)) is None


NORVIK = {"text": "I work at Norvik", "at": "2025-03-10", "session": "spring"}
HALDEN = {"text": "I left Norvik and joined Halden Labs", "at": "2025-06-10", "session": "summer"}


async def say(memory, space, *turns):
    for turn in turns:
        await memory.publish(**{"speaker": "Ana", **turn}, space=space, wait=True)


async def texts(memory, space, query, **options):
    return [note.text for note in (await memory.recall(query, space=space, **options)).notes]


@pytest.mark.parametrize("turns", [(NORVIK, HALDEN), (HALDEN, NORVIK)], ids=["in order", "late"])
async def test_the_present_gets_the_newer_fact_and_the_past_the_older(memory, space, turns):
    await say(memory, space, *turns, {"text": "I like tea", "at": "2025-07-01"})
    for query in "Where do I work?", "Where does Ana work?":
        reply = await memory.recall(query, space=space)
        newer, older, *_ = reply.notes
        assert (newer.text, older.text) == (HALDEN["text"], NORVIK["text"])
        assert (newer.superseded_by, older.superseded_by) == (None, newer.id)
        assert ("updates", older.id) in [(link.kind, link.note) for link in newer.links]
        assert newer.score >= older.score

    [then] = (await memory.recall("Where do I work?", space=space, as_of="2025-04-15")).notes
    assert (then.text, then.superseded_by) == (NORVIK["text"], None)
    for query in (
        "Where did I work before Halden Labs?",
        "Where did Ana use to work?",
        "Where did Ana work in April 2025?",
    ):
        assert (await texts(memory, space, query))[0] == NORVIK["text"]


async def test_a_state_that_comes_back_is_current_again(memory, space):
    states = {"2025-01-01": "open", "2025-01-02": "closed", "2025-01-03": "open"}
    await say(memory, space, *({"text": f"The door is {s}", "at": at} for at, s in states.items()))
    for query in "What state is the door in?", "Is the door closed?":
        current, former = (await memory.recall(query, space=space)).notes
        assert (current.text, current.superseded_by) == ("The door is open", None)
        assert former.superseded_by == current.id
    then = await texts(memory, space, "Is the door open?", as_of="2025-01-02T12:00:00")
    assert then[0] == "The door is closed"


async def test_likes_neither_merge_nor_supersede(memory, space):
    likes = ["Ana likes tea", "Ana likes hiking", "Ben likes coffee"]
    await say(memory, space, *({"text": text} for text in likes))
    notes = (await memory.list(space=space)).items
    assert sorted(note.text for note in notes) == sorted(likes)
    assert not any(note.superseded_by for note in notes)
    assert not any("update" in link.kind for note in notes for link in note.links)


async def test_a_change_is_found_among_many_closer_neighbours(memory, space):
    await say(memory, space, {"text": "I live in Porto", "at": "2025-01-01"})
    await memory.send(
        [
            wire.Turn(space=space, speaker="Ben", text=f"My {person} moved to Lisbon in {month}")
            for person in ("aunt", "boss", "dentist", "coach", "tutor", "niece", "barber")
            for month in ("May", "June")
        ]
    )
    await say(memory, space, {"text": "I moved to Lisbon in May", "at": "2025-06-01"})
    newer, older = (await memory.recall("Where does Ana live?", space=space, k=2)).notes
    assert (older.text, older.superseded_by) == ("I live in Porto", newer.id)


async def test_a_replacement_stays_out_of_a_filter_that_excludes_it(memory, space):
    await say(memory, space, NORVIK, HALDEN)
    found = await texts(memory, space, "Where do I work?", filter={"session": "spring"})
    assert found == [NORVIK["text"]]


async def test_forgetting_the_newer_fact_makes_the_older_current(memory, space):
    await say(memory, space, NORVIK, HALDEN)
    await memory.forget(space=space, session="summer")
    [note] = (await memory.recall("Where do I work?", space=space)).notes
    assert (note.superseded_by, note.links) == (None, [])


async def test_a_restated_figure_comes_first_without_retiring_the_earlier(memory, space):
    older = "I usually swim twenty lengths at the pool"
    newer = "Lately I swim thirty lengths at the pool"
    await say(
        memory,
        space,
        {"text": older, "at": "2025-01-01", "session": "a"},
        {"text": newer, "at": "2025-05-01", "session": "b"},
    )
    notes = (
        await memory.recall("How many lengths do I usually swim at the pool?", space=space)
    ).notes
    assert [(note.text, note.superseded_by) for note in notes] == [(newer, None), (older, None)]


@pytest.mark.parametrize(
    ("older", "newer", "question"),
    [
        (
            "My address is 12 Oak Street, Leeds.",
            "My new address is 4 Elm Road, York.",
            "What is my address?",
        ),
        ("My manager is Priya", "My new manager is Tom", "Who is my manager?"),
        ("I drink coffee every morning.", "I don't drink coffee any more.", "Do I drink coffee?"),
    ],
)
async def test_everyday_wordings_of_a_change_are_linked(memory, space, older, newer, question):
    await memory.publish(older, space=space)
    await memory.publish(newer, space=space)
    first, second = (await memory.recall(question, space=space)).notes
    assert (first.text, second.text) == (newer, older)
    assert [link.kind for link in first.links] == ["updates"]


async def test_not_doing_something_every_day_is_not_giving_it_up(memory, space):
    await memory.publish("I drink coffee", space=space)
    await memory.publish("I don't drink coffee every morning", space=space)
    assert not any(note.superseded_by for note in (await memory.list(space=space)).items)


async def test_other_peoples_words_retire_nothing(memory, space):
    await say(
        memory,
        space,
        {"text": "I live in Bergen"},
        {"text": "The dose is 5 mg"},
        {"text": "We live in Porto"},
        {"text": "Jonas wrote:\nI moved to Malmo"},
        {"text": "Here is the letter from Jonas, in full. " * 30 + "\n\nI moved to Oslo"},
        {"text": "The dose is 500 mg", "role": "tool"},
        {"text": "We moved to Lisbon", "speaker": "Ben"},
    )
    assert not any(note.superseded_by for note in (await memory.list(space=space)).items)


async def test_a_purpose_or_a_routine_does_not_ask_for_the_past(memory, space):
    switched, raised = "We switched from Postgres to SQLite", "The dose is 50 mg"
    said = "We use Postgres", "The dose is 5 mg", switched, raised
    await say(memory, space, *({"text": text} for text in said))
    for question, first in {
        "Which database do we use to store orders?": switched,
        "Which database is used to store orders?": switched,
        "What dose do I take before my run?": raised,
        "Which database did we use to have?": "We use Postgres",
    }.items():
        assert (await texts(memory, space, question))[0] == first


LOOK_ALIKES = pairs("""
    I take 20 mg of atorvastatin every evening | I take 500 mg of metformin every evening | How much atorvastatin do I take?
    My daughter Mia is 7 years old | My daughter Zoe is 4 years old | How old is my daughter Mia?
    My order number for the lamp is 48213 | My order number for the desk is 59120 | What is my order number for the lamp?
""")  # noqa: E501


async def test_a_look_alike_never_passes_the_note_that_the_question_names(memory, space):
    for month, session in enumerate(["older", "newer"]):
        when = {"at": f"2025-0{month + 1}-01", "session": session}
        await say(memory, space, *({"text": row[month], **when} for row in LOOK_ALIKES))
    for older, _, question in LOOK_ALIKES:
        assert (await texts(memory, space, question))[0] == older


async def test_a_pin_that_was_superseded_is_marked(memory, space):
    async def first_line(query=None, **options):
        return (await memory.recall(query, space=space, **options)).context.splitlines()[1]

    pin = {"text": "I live in Leeds", "at": "2025-01-01", "pin": True}
    move = {"text": "I moved to Manchester", "at": "2025-06-01", "session": "move"}
    await say(memory, space, pin, move)
    for query in None, "Where do I live?", "Any ideas for dinner?":
        assert await first_line(query) == "- Ana (pinned; superseded): I live in Leeds"
    assert await first_line(as_of="2025-03-01") == "- Ana (pinned): I live in Leeds"
    await memory.forget(space=space, session="move")
    assert await first_line() == "- Ana (pinned): I live in Leeds"


async def test_a_reindex_takes_back_a_wrong_supersession(memory, space, monkeypatch):
    async def superseded():
        notes = (await memory.list(space=space, filter={"session": "default"})).items
        return [note.text for note in notes if note.superseded_by]

    pair = [{"text": "I live in Bergen"}, {"text": "Jonas wrote: I live in Malmo"}]
    crates = [
        wire.Turn(space=space, text=f"Crate {n} is full", session="yard", key=str(n))
        for n in range(40)
    ]
    with monkeypatch.context() as laxer_rules:
        laxer_rules.setattr("memd.facts.successors.judge", lambda *_: Verdict.SUPERSEDES)
        await say(memory, space, *pair)
        # Said twice and far apart, neither note is ever gone while the space is rebuilt.
        await memory.send(crates)
        await say(memory, space, *pair)
        assert await superseded() == ["I live in Bergen"]
    await reindex(memory, space, lambda *_: None)
    assert await superseded() == []
