"""Which files and folders count as the same one."""

import json
import os
import shutil
import time

import pytest

from memd.importers import identity
from memd.importers.folders import content_id
from memd.store.times import moment
from tests.importers.test_readers import events

PILL = "I took my pill"
FIRST_RELEASE_IDS = ["bdd6378c7e21c949", "4e08a15ebe11fbd9"]
FORMS = {
    "chat.jsonl": lambda texts: "".join(json.dumps({"text": text}) + "\n" for text in texts),
    "chat.csv": lambda texts: "\n".join(["text", *texts]),
    "chat.json": lambda texts: json.dumps([{"role": "user", "content": text} for text in texts]),
}


def chat(path, *texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(FORMS[path.name](texts))
    return path


def folder(path, **files):
    path.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (path / f"{name}.md").write_text(text)
    return path


def saved_later(path):
    os.utime(path, (time.time(),) * 2)  # The disk's own clock is coarse.
    return path


@pytest.mark.parametrize("name", FORMS)
def test_files_of_one_name_are_apart_and_each_is_stored_once(stored, tmp_path, name, monkeypatch):
    paths = [chat(tmp_path / day / "log" / name, PILL) for day in ("mon", "tue")]
    assert (stored(*paths), stored(*paths)) == (2, 0)
    monkeypatch.chdir(paths[0].parent)
    (tmp_path / "link").symlink_to(paths[1].parent)
    assert stored(name, tmp_path / "link" / name) == 0


def test_conversations_of_two_files_that_open_alike_are_two_sessions(memd, space, stored, tmp_path):
    for name in "ana", "ben":
        messages = [{"role": "user", "content": text} for text in ("Hi", name)]
        (tmp_path / f"{name}.json").write_text(json.dumps({"messages": messages}))
        assert stored(tmp_path / f"{name}.json") == 2
    memd("forget", "--space", space, "--session", memd.turns(space)[0]["session"])
    assert memd.texts(space) == ["Hi", "ben"]


@pytest.mark.parametrize("first", ["ana", "nobody"])
def test_a_bare_greeting_does_not_join_the_conversations_that_open_with_it(
    memd, space, stored, tmp_path, first
):
    said = {"ana": ["Hi", "Hello", "Ana"], "nobody": ["Hi", "Hello"], "ben": ["Hi", "Hello", "Ben"]}
    for name in dict.fromkeys([first, *said]):
        messages = [{"role": "user", "content": text} for text in said[name]]
        (tmp_path / f"{name}.json").write_text(json.dumps({"messages": messages}))
        stored(tmp_path / f"{name}.json")
    memd("forget", "--space", space, "--session", memd.turns(space)[0]["session"])
    assert memd.texts(space) == ["Ben"]


def test_a_file_is_the_same_when_it_has_moved_or_grown(memd, space, stored, tmp_path):
    assert stored(chat(tmp_path / "a/chat.jsonl", PILL)) == 1
    (tmp_path / "a").rename(tmp_path / "b")
    assert stored(tmp_path / "b/chat.jsonl") == 0
    (tmp_path / "b").rename(tmp_path / "a")
    assert stored(chat(tmp_path / "a/chat.jsonl", PILL, "I slept")) == 1
    (tmp_path / "a").rename(tmp_path / "c")
    assert stored(saved_later(chat(tmp_path / "c/chat.jsonl", PILL, "I slept", PILL))) == 1
    assert memd.texts(space) == [PILL, "I slept", PILL]


def test_a_file_that_moved_and_grew_is_still_the_same_the_next_time(stored, tmp_path):
    assert stored(chat(tmp_path / "a/chat.jsonl", PILL, "I slept")) == 2
    (tmp_path / "a").rename(tmp_path / "b")
    for texts, new in ((PILL, "I slept", "I ran"), 1), ((PILL, "I slept", "I ran"), 0):
        assert stored(saved_later(chat(tmp_path / "b/chat.jsonl", *texts))) == new


def test_a_new_file_is_not_taken_for_a_deleted_one(stored, tmp_path):
    for day in "mon", "tue", "wed":
        path = saved_later(chat(tmp_path / day / "chat.jsonl", PILL))
        assert stored(path) == 1
        path.unlink()


def test_files_that_began_alike_each_keep_their_later_lines(memd, space, stored, tmp_path):
    for lines in ["Hi", "Hello"], ["Hi", "Hello", "{day}", PILL]:
        for day in "mon", "tue":
            stored(chat(tmp_path / day / "chat.jsonl", *(line.format(day=day) for line in lines)))
    assert memd.texts(space) == ["Hi", "Hello", "mon", PILL, "tue", PILL]


def test_a_long_copy_that_was_mended_is_known_to_its_end(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("memd.importers.identity.OPENING", 3)
    assert stored(chat(tmp_path / "a/chat.jsonl", *"abcde")) == 5
    assert stored(chat(tmp_path / "b/chat.jsonl", *"abcdef")) == 1
    assert stored(chat(tmp_path / "b/chat.jsonl", *"abXdef")) == 1


def test_a_long_file_that_moved_may_lose_its_first_lines(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("memd.importers.identity.OPENING", 3)
    assert stored(chat(tmp_path / "a/chat.jsonl", *"abcde")) == 5
    (tmp_path / "a").rename(tmp_path / "b")
    assert stored(tmp_path / "b/chat.jsonl") == 0
    assert stored(chat(tmp_path / "b/chat.jsonl", *"cdef")) == 1


def test_a_name_tells_pipes_apart_and_follows_a_copy(memd, space, stored, tmp_path):
    for day in "mon", "tue", "mon":
        memd("import", "-", "--as", day, "--space", space, stdin=json.dumps({"text": PILL}))
    assert memd.texts(space) == [PILL, PILL]
    first, copy = (chat(tmp_path / name / "chat.jsonl", "I slept") for name in "ab")
    assert (stored(first), stored(copy, "--as", first.resolve())) == (1, 0)
    assert "one file or folder" in memd.error("import", first, copy, "--as", "x")


def test_pipes_that_share_a_line_both_keep_it(memd, space):
    def piped(*texts):
        return memd.json("import", "-", "--space", space, stdin=FORMS["chat.jsonl"](texts))[
            "stored"
        ]

    assert [piped(PILL, other) for other in ("I ran", "I slept", "I ran")] == [2, 2, 0]


@pytest.mark.parametrize("name", ["chat.csv", "chat.json"])
def test_files_of_one_name_do_not_share_a_session(memd, space, stored, tmp_path, name):
    for texts in ["Hi"], ["Hi", "Bye"]:
        for day in "mon", "tue":
            assert stored(chat(tmp_path / day / name, *(f"{text} {day}" for text in texts))) == 1
    days = {(turn["session"], turn["text"][-3:]) for turn in memd.turns(space)}
    assert len(days) == len(dict(days)) == 2


def test_a_file_that_the_first_release_imported_is_not_doubled(memd, space, stored, tmp_path):
    path = chat(tmp_path / "mon/chat.jsonl", "Hi", PILL)
    assert [turn.id for turn in events(path)] == FIRST_RELEASE_IDS
    lines = [json.dumps({"id": turn.id, "text": turn.text}) for turn in events(path)]
    memd("import", "-", "--space", space, stdin="\n".join(lines))
    assert stored(path) == 0
    assert stored(saved_later(chat(tmp_path / "tue/chat.jsonl", "Hi", PILL))) == 0  # A copy
    assert stored(saved_later(chat(tmp_path / "wed/chat.jsonl", "Hi", "I ran", "I ate"))) == 3
    assert stored(saved_later(chat(path, "Hi", PILL, "I slept"))) == 1
    assert stored(path) == 0


@pytest.mark.parametrize("is_first_deleted", [False, True])
def test_a_folder_never_prunes_or_outdates_another_of_its_name(
    memd, space, stored, tmp_path, is_first_deleted
):
    a = folder(tmp_path / "a/docs", licence="Free to all.", index="Bees.", hives="Two hives.")
    assert stored(a) == 3
    if is_first_deleted:
        shutil.rmtree(a)
    b = folder(tmp_path / "b/docs", licence="Free to all.", index="Cellos.", bows="One bow.")
    assert "keys begin docs@" in memd("import", b, "--prune", "--space", space)
    (b / "bows.md").unlink()
    assert stored(b, "--prune") == stored(b / "index.md") == 0
    notes = memd.json("recall", "bees, hives, cellos or bows", "--space", space)["notes"]
    assert {note["text"] for note in notes} >= {"Bees.", "Two hives.", "Cellos."}
    assert len(memd.texts(space)) == 5


@pytest.mark.parametrize("flags", [[], ["--prune"]])
@pytest.mark.parametrize("name", ["docs", "cellos"])
def test_a_look_alike_of_a_deleted_folder_is_refused_until_it_is_named(
    memd, space, stored, tmp_path, flags, name
):
    shared = {"licence": "Free to all.", "conduct": "Be kind."}
    a = folder(tmp_path / "a/docs", bees="Bees.", **shared)
    assert stored(a) == 3
    b = folder(tmp_path / "b/docs", cellos="Cellos.", **shared)
    shutil.rmtree(a)
    assert "--as docs" in memd.error("import", b, *flags, "--space", space)
    assert len(memd.texts(space)) == 3
    stored(b, "--as", name, "--prune")
    assert stored(b, "--prune") == 0
    assert ("Bees." in memd.texts(space)) == (name == "cellos")


def test_a_fresh_checkout_of_a_deleted_folder_is_that_folder(stored, tmp_path):
    a = folder(tmp_path / "a/docs", one="One.", two="Two.", three="Three.")
    assert stored(a) == 3
    b = folder(tmp_path / "b/docs", one="One.", two="Two.", three="Third.", four="Four.")
    shutil.rmtree(a)
    assert stored(b, "--prune") == 2


def test_a_folder_is_the_same_when_it_has_moved(memd, space, stored, tmp_path):
    assert stored(folder(tmp_path / "a/docs", one="One.", two="Two.", three="Three.")) == 3
    (tmp_path / "a").rename(tmp_path / "b")
    (tmp_path / "b/docs/three.md").unlink()
    assert stored(folder(tmp_path / "b/docs", two="Second."), "--prune") == 1
    assert {turn["key"] for turn in memd.turns(space)} == {"docs/one.md", "docs/two.md"}
    assert stored(folder(tmp_path / "c/manual", one="First."), "--as", "docs", "--prune") == 1
    assert memd.texts(space) == ["One.", "First."]


def test_a_new_folder_at_a_renamed_ones_old_path_is_another(memd, space, stored, tmp_path):
    docs, old = folder(tmp_path / "docs", one="One."), tmp_path / "old"
    assert stored(docs) == 1
    for here, there in (docs, old), (old, docs), (docs, old):
        assert stored(here.rename(there)) == 0
    assert stored(folder(docs, two="Two."), "--prune") == 1
    assert stored(old, docs, "--prune") == 0
    assert memd.texts(space) == ["One.", "Two."]


def test_a_folder_that_the_first_release_imported_stays_itself(memd, space, stored, tmp_path):
    a = folder(tmp_path / "a/docs", one="One.", two="Two.")
    for path in a.iterdir():
        key, text, at = f"docs/{path.name}", path.read_text(), path.stat().st_mtime_ns // 1000
        turn = {"id": f"{content_id(key, text)}-{at}", "at": moment(at).isoformat(), "text": text}
        turn |= {"key": key, "session": key, "meta": {"folder": "docs"}}
        memd("import", "-", "--space", space, stdin=json.dumps(turn))
    assert stored(folder(tmp_path / "b/docs", one="Other."), "--prune") == 1
    assert stored(folder(a, two="Second."), "--prune") == 1
    assert sorted(memd.texts(space)) == ["One.", "Other.", "Second.", "Two."]


@pytest.mark.parametrize("emptied", [0, 1])
@pytest.mark.parametrize("order", ["011", "0101", "0000011", "00110011", "00010000"])
@pytest.mark.parametrize("is_piped", [False, True])
def test_a_source_of_several_spaces_is_known_when_one_has_been_emptied(
    memd, space, tmp_path, monkeypatch, order, emptied, is_piped
):
    monkeypatch.setattr(identity, "OPENING", 4)
    spaces = [space, f"{space}-other"]
    turns = [
        {"space": spaces[int(which)], "text": f"Pill {order[:at].count(which)}"}
        for at, which in enumerate(order)
    ]
    text = "".join(json.dumps(turn) + "\n" for turn in turns)
    (path := tmp_path / "first.jsonl").write_text(text)

    def stored_from(path):
        return memd.json("import", "-" if is_piped else path, stdin=text)["stored"]

    assert stored_from(path) == len(order)
    memd("forget", "--all", "--space", spaces[emptied])
    renamed = path.rename(tmp_path / "second.jsonl")
    assert (stored_from(renamed), stored_from(renamed)) == (order.count(str(emptied)), 0)
    assert [len(memd.texts(each)) for each in spaces] == [order.count("0"), order.count("1")]


def test_a_part_of_an_imported_folder_updates_that_folder(memd, space, stored, tmp_path):
    notes = folder(tmp_path / "notes", shop="Milk.")
    work = folder(notes / "work", standup="At nine.", desk="By the door.")
    assert (stored(notes), stored(work), stored(work / "desk.md")) == (3, 0, 0)
    assert stored(folder(work, standup="At ten.") / "standup.md") == 1
    (work / "desk.md").unlink()
    assert stored(work, "--prune") == stored(notes) == 0
    assert {turn["key"] for turn in memd.turns(space)} == {"notes/shop.md", "notes/work/standup.md"}


def test_one_imported_file_does_not_claim_the_folders_beside_it(memd, space, stored, tmp_path):
    home = folder(tmp_path / "home", todo="Milk.")
    assert stored(home / "todo.md", folder(home / "notes", desk="By the door.")) == 2
    assert {turn["key"] for turn in memd.turns(space)} == {"home/todo.md", "notes/desk.md"}
