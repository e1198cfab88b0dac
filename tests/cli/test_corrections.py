import json

import pytest

from tests.cli.shell import Shell

CHAT = [
    "We had tomato soup for lunch",
    "I argued with Tom about the fence. By the way, my passport expires in June.",
    "He never said sorry",
    "Tom's number is 555-0199",
]


@pytest.fixture
def memd(daemon):
    return Shell(daemon)


def publish(memd, space, text, *words):
    return memd.json("publish", text, "--space", space, *words)["notes"][0]


def fates(memd, space):
    notes = memd.json("list", "--space", space, "-k", 200)["items"]
    texts = {note["id"]: note["text"] for note in notes}
    return {
        n["text"]: (n["outdated"], texts.get(n["superseded_by"]), n["pinned"], n["kind"])
        for n in notes
    }


def test_correct_keeps_the_speaker_and_the_pin(memd, space):
    old = publish(memd, space, "Call me Annie", "--speaker", "Ana")
    memd("pin", old, "--space", space)
    [new] = memd.json("correct", old, "Call me Ana", "--space", space)["notes"]
    context = memd("recall", "--context", "--space", space)
    assert context.splitlines()[1] == "- Ana (pinned): Call me Ana"
    assert fates(memd, space)["Call me Annie"][:2] == (True, "Call me Ana")
    memd("unpin", new, "--space", space)
    memd("correct", new, "--outdated", "--kind", "rule", "--space", space)
    assert fates(memd, space)["Call me Ana"] == (True, None, False, "rule")
    assert "new text" in memd.error("correct", new, "--space", space)
    assert "has no such" in memd.error("correct", "nothing", "Hello", "--space", space)
    assert len(memd.turns(space)) == 2


def test_correct_shows_what_it_replaced(memd, space):
    old = publish(memd, space, "Call me Annie")
    shown = memd("correct", old, "Call me Ana", "--space", space).partition("It replaces:")[2]
    assert "Call me Annie" in shown and "superseded by" in shown


def test_corrections_survive_an_export_and_import_under_another_name(memd, space):
    tea, bees, _ = (
        publish(memd, space, text, "--id", id)
        for id, text in [("t", "I like tea"), ("b", "I keep bees"), ("ab" * 8, "I own a kayak")]
    )
    memd("correct", tea, "--current", "--space", space)
    publish(memd, space, "I like cocoa", "--replaces", tea, "--replaces", "ab" * 8)
    publish(memd, space, "The hives are gone", "--replaces", "b", "--source", "diary.md")
    memd("correct", bees, "--current", "--kind", "constraint", "--space", space)
    publish(memd, space, "I keep bees")
    memd("pin", bees, "--space", space)
    memd("forget", "--turn", "b", "--space", space)
    before, backup = fates(memd, space), memd("export", "--space", space)
    assert before["I keep bees"] == (False, None, True, "constraint")
    assert before["I like tea"][1] == before["I own a kayak"][1] == "I like cocoa"
    for name in f"{space}-copy", f"{space}-copy", f"{space}-third":
        memd("import", "-", "--space", name, stdin=backup)
        assert fates(memd, name) == before
        backup = memd("export", "--space", name)


def test_forget_about_erases_only_what_the_person_chooses(memd, space):
    lines = [{"text": text} for text in CHAT] + [{"text": "log: tom left", "notes": False}]
    memd("import", "-", "--space", space, stdin="\n".join(map(json.dumps, lines)))
    about = "forget", "--about", "Tom", "--space", space

    shown = memd(*about, stdin="")
    assert "Nothing was erased" in shown and "for the 3 that name it" in shown
    assert memd.run(*about, stdin="1 99\n").status == 1
    assert len(memd.turns(space)) == 5

    number = next(line for line in shown.splitlines() if "never said" in line).split("]")[0]
    memd(*about, stdin=f"named {number.strip(' [')}\n")
    left = [text.strip() for text in memd.texts(space)]
    assert left == [CHAT[0], "By the way, my passport expires in June."]


def test_forget_about_shows_what_is_current_again(memd, space):
    old = publish(memd, space, "I take 100mg of my antidepressant")
    memd("correct", old, "I take sertraline 25mg", "--space", space)
    shown = memd("forget", "--about", "sertraline", "--space", space, stdin="named\n")
    assert "100mg" in shown.partition("Current again")[2]
