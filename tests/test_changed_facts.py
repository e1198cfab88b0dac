import pytest

from memd import wire
from memd.ingest.supersede import Statement, Verdict, judge


def pairs(table):
    return [tuple(line.strip().split(" | ")) for line in table.strip().splitlines()]


REPLACED = pairs("""
    I work at Norvik | I left Norvik and joined Halden Labs
    I work at Norvik | I now work for Halden Labs.
    I work at Norvik as a welder. | I got a new job at Halden Labs!
    I work at Norvik | I no longer work at Norvik
    Ana works at Norvik | I quit Norvik last week
    I left Norvik and joined Halden Labs | I left Halden and joined Brightwater
    I live in Porto | I moved to Lisbon in May
    I moved to Lisbon in May | I've just moved to Berlin
    My sister lives in Oslo | My sister moved to Bergen
    The door is open | The door is closed
    The door is closed | The door is open
    The build is failing | The build is passing again
    The dose is 5 mg | The dose is 50 mg
    The meeting is on Tuesday | The meeting has been moved to Friday
    The deadline is March 3rd | The deadline is April 12
    Standup starts at 9:30 am | Standup starts at 10 am now
    The API listens on port 8080 | The API listens on port 9090
    My favourite colour is blue | My favourite colour is dark green
    My manager is Priya | My manager is Tom Okafor
    My email is ana@old.example | My email is ana@new.example
    I'm vegetarian | I'm not vegetarian anymore
    I drink coffee | I stopped drinking coffee
    I am allergic to peanuts | I am not allergic to peanuts
    We use Postgres | We switched from Postgres to SQLite
    I have two cats | I have three cats now
""")
LINKED = pairs("""
    I work at Norvik | I work at Halden Labs
    I moved to Lisbon | I live in Portugal
    I work at Norvik and I am allergic to peanuts | I left Norvik and joined Halden Labs
    I have read 200 pages of Moby Dick so far. | Good news, I've read 320 pages of Moby Dick!
    I can come | I can't come
""")
UNRELATED = pairs("""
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
    The answer is 4 | The answer is 12
    It is open | It is closed
    My friend is Priya | My friend is Tom
    I ran 5 km | I ran 10 km
    I have two cats | I have three dogs
    Order 1001 shipped | Order 1002 shipped
""")


def verdict(older, newer, speakers=("Ana", "Ana")):
    return judge(Statement(older, speakers[0]), Statement(newer, speakers[1]), cosine=0.8)


@pytest.mark.parametrize(("older", "newer"), REPLACED)
def test_a_sure_change_supersedes(older, newer):
    assert verdict(older, newer) is Verdict.SUPERSEDES


@pytest.mark.parametrize(("older", "newer"), LINKED)
def test_a_likely_or_partial_change_only_links(older, newer):
    assert verdict(older, newer) is Verdict.UPDATES


@pytest.mark.parametrize(("older", "newer"), UNRELATED)
def test_facts_that_can_both_be_true_are_left_alone(older, newer):
    assert verdict(older, newer) is None


def test_each_speaker_has_their_own_i_but_shares_the_world():
    assert verdict("I live in Porto", "I moved to Lisbon", ("Ana", "Ben")) is None
    assert verdict("The door is open", "The door is closed", ("Ana", "Ben")) is Verdict.SUPERSEDES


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
