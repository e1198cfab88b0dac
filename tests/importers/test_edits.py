"""A message that was edited between two exports is recalled as it reads now."""

import json
from datetime import UTC, datetime

import pytest

from tests.credentials.made_up import github_token
from tests.importers.test_messengers import sample

OLD, NEW, NEWEST = (f"Bring the {thing} to the shed" for thing in ("rake", "hose", "ladder"))


@pytest.fixture(params=["telegram", "discord"])
def imported(request, memd, space):
    """Imports an export whose last message has this text, and gives the current notes on it."""

    def run(text, edited_on=None):
        chat = sample(request.param)
        message, at = chat["messages"][-1], edited_on and datetime(2025, 5, edited_on, tzinfo=UTC)
        if request.param == "telegram":
            message |= {"text": text, "edited_unixtime": at and str(int(at.timestamp()))}
        else:
            message |= {"content": text, "timestampEdited": at and at.isoformat()}
        memd("import", "-", "--space", space, stdin=json.dumps(chat))
        notes = memd.json("recall", "what to bring to the shed", "--space", space)["notes"]
        return [note["text"] for note in notes if "shed" in note["text"] and not note["outdated"]]

    return run


def test_an_edit_outdates_the_earlier_wording_and_keeps_it(memd, space, imported):
    assert [imported(OLD), imported(NEW, 1), imported(NEWEST, 2)] == [[OLD], [NEW], [NEWEST]]
    assert memd.texts(space)[1:] == [OLD, NEW, NEWEST]


def test_an_older_export_does_not_undo_an_edit(imported):
    assert imported(NEWEST, 2) == imported(OLD) == imported(NEW, 1) == [NEWEST]


def test_a_wording_that_comes_back_is_current_again(imported):
    assert [imported(OLD), imported(NEW, 1), imported(OLD, 2)] == [[OLD], [NEW], [OLD]]
    assert imported(NEW, 1) == [OLD]


def test_a_reaction_that_counts_as_an_edit_changes_nothing(memd, space, imported):
    assert imported(OLD) == imported(OLD, 1) == memd.texts(space)[1:] == [OLD]


def test_what_an_edit_left_alone_stays_current(imported):
    kept = "# Shed\n\n" + "The shed is locked at dusk. " * 15
    imported(f"{kept}\n\n# Tools\n\n{OLD} with {github_token()}." + " It is needed." * 25)
    current = "".join(imported(f"{kept}\n\n# Tools\n\n{NEW}." + " It is needed." * 25, 1))
    assert ("dusk" in current, NEW in current, OLD in current) == (True, True, False)


def test_words_that_another_message_has_too_stay_current(memd, space, imported):
    imported(OLD)
    memd("publish", OLD, "--speaker", "Tom", "--space", space)
    assert sorted(imported(NEW, 1)) == sorted([OLD, NEW])


def test_a_forgotten_message_stays_out_when_it_is_edited(memd, space, imported):
    imported(OLD)
    memd("forget", "--turn", memd.turns(space)[-1]["id"], "--space", space)
    assert imported(NEW, 1) == memd.texts(space)[1:] == []


def test_so_does_a_note_that_was_forgotten_from_a_long_message(memd, space, imported):
    long = f"# Tools\n\n{OLD}." + " It is needed." * 25 + "\n\n# Lunch\n\n" + "It is at noon. " * 25
    imported(long)
    notes = memd.json("recall", OLD, "--space", space)["notes"]
    memd("forget", "--note", next(n["id"] for n in notes if OLD in n["text"]), "--space", space)
    assert imported(f"{long} Soup is free.", 1) == []
    assert OLD not in str(memd.texts(space))


def test_forgetting_an_edit_does_not_undo_it(memd, space, imported):
    imported(OLD)
    imported(NEW, 1)
    memd("forget", "--turn", memd.turns(space)[-1]["id"], "--space", space)
    assert imported(NEW, 1) == []
    notes = memd.json("recall", OLD, "--space", space)["notes"]
    memd("correct", next(n["id"] for n in notes if n["text"] == OLD), "--current", "--space", space)
    assert imported(NEW, 1) == [OLD]
