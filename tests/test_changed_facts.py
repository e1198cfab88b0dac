import pytest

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
