import json
import os
import shutil

import pytest

from tests.importers.document import WORD
from tests.importers.test_forgotten_sentences import TEXT
from tests.importers.test_readers import SAMPLES


@pytest.fixture
def imported(memd, space):
    def run(*words, stdin=None):
        tally = memd.json("import", *words, "--space", space, stdin=stdin)
        return tally["stored"], tally["left_out"]

    return run


@pytest.mark.parametrize("sample", ["chatgpt.json", "transcript.csv", "telegram.json"])
def test_a_forgotten_turn_is_left_out_until_the_flag_is_given(memd, space, imported, sample):
    imported(SAMPLES / sample)
    first, *others = memd.turns(space)
    memd("forget", "--turn", first["id"], "--space", space)
    assert "1 left out as forgotten" in memd("import", SAMPLES / sample, "--space", space)
    assert memd.turns(space) == others
    assert imported(SAMPLES / sample, "--restore-forgotten") == (1, 0)
    assert imported(SAMPLES / sample) == (0, 0)


def test_a_forget_keeps_out_only_its_own_files_turn(memd, space, imported, tmp_path):
    for day in "mon", "tue":
        (tmp_path / day).mkdir()
        (tmp_path / day / "chat.csv").write_text("text\nMy PIN is 4417")
    imported(tmp_path / "mon/chat.csv")
    imported("-", stdin=json.dumps({"type": "forget", "session": "chat"}))
    assert imported(tmp_path / "mon/chat.csv") == (0, 1)
    assert imported(tmp_path / "tue/chat.csv") == (1, 0)


@pytest.mark.parametrize("target", ["turn", "session"])
def test_a_pipe_that_has_grown_brings_nothing_back(memd, space, imported, target):
    lines = [json.dumps({"text": text}) for text in ("My PIN is 4417", "I ran", "I slept")]
    assert imported("-", stdin=lines[0]) == (1, 0)
    [pin] = memd.turns(space)
    memd("forget", f"--{target}", pin["id" if target == "turn" else target], "--space", space)
    for end, new in (2, 1), (3, 1), (2, 0):
        assert imported("-", stdin="\n".join(lines[:end])) == (new, 1)
    assert memd.texts(space) == ["I ran", "I slept"]


@pytest.mark.parametrize(
    ("suffix", "header", "line"),
    [
        (".jsonl", "", '{"text": "%s"}'),
        (".jsonl", "", '{"role": "user", "content": "%s"}'),
        (".csv", "text\n", "%s"),
        (".csv", "date,text\n", "2025-06-02,%s"),
    ],
)
def test_a_copied_or_renamed_file_is_not_doubled_and_brings_nothing_back(
    memd, space, imported, tmp_path, suffix, header, line
):
    def file(name, *texts):
        (path := tmp_path / f"{name}{suffix}").write_text(
            header + "\n".join(line % t for t in texts)
        )
        return path

    texts = "My PIN is 4417", "I ran", "I slept"
    assert imported(first := file("diary", *texts)) == (3, 0)
    memd("forget", "--turn", memd.turns(space)[0]["id"], "--space", space)
    assert imported(file("copy", *texts)) == imported(file("older", *texts[:2])) == (0, 1)
    memd("forget", "--session", memd.turns(space)[0]["session"], "--space", space)
    assert imported(first.rename(first.with_stem("renamed"))) == (0, 3)
    assert imported(file("longer", *texts, "I ate")) == (1, 3)


def test_an_older_export_does_not_bring_back_a_forgotten_note(memd, space, imported):
    [note] = memd.json("publish", "My PIN is 4417", "--space", space)["notes"]
    memd("publish", "I keep bees", "--space", space)
    backup = memd("export", "--space", space)
    memd("forget", "--note", note, "--space", space)
    assert imported("-", stdin=backup) == (0, 1)
    assert memd.texts(space) == ["I keep bees"]


def test_a_forgotten_document_stays_out_and_a_pruned_one_returns(memd, space, imported, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "safe.md").write_text("The code is 4417.")
    (docs / "lunch.md").write_text("Lunch is at noon.")
    imported(docs)
    memd("forget", "--key", "docs/safe.md", "--space", space)
    os.utime(docs / "safe.md", (2e9, 2e9))
    (docs / "lunch.md").rename(tmp_path / "away.md")
    assert (imported(docs, "--prune"), memd.texts(space)) == ((0, 1), [])
    (tmp_path / "away.md").rename(docs / "lunch.md")
    assert (imported(docs), memd.texts(space)) == ((1, 1), ["Lunch is at noon."])


def test_a_prune_names_what_it_forgot(memd, space, imported, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "lunch.md").write_text("Lunch is at noon.")
    imported(docs)
    (docs / "lunch.md").unlink()
    assert "forgot docs/lunch.md" in memd("import", docs, "--prune", "--space", space)


def test_a_forgotten_file_stays_out_of_the_folder_around_its_own(memd, space, imported, tmp_path):
    (hr := tmp_path / "handbook/hr").mkdir(parents=True)
    (hr / "pay.md").write_text("Ana earns 90,000.")
    imported(hr)
    memd("forget", "--key", "hr/pay.md", "--space", space)
    (hr / "pay.md").write_text("Ana earns 90,000. Ben earns more.")
    assert (imported(hr.parent), memd.texts(space)) == ((0, 1), [])


def test_a_renamed_folder_is_not_doubled_and_brings_nothing_back(memd, space, imported, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "safe.md").write_text("The code is 4417.")
    (docs / "lunch.md").write_text("Lunch is at noon.")
    imported(docs)
    memd("forget", "--key", "docs/safe.md", "--space", space)
    manual = docs.rename(tmp_path / "manual")
    assert imported(manual) == (0, 1)
    (manual / "lunch.md").write_text("Lunch is at one.")
    assert imported(manual) == (1, 1)
    assert {turn["key"] for turn in memd.turns(space)} == {"docs/lunch.md"}


def test_turns_after_a_forget_in_their_file_survive_every_run(memd, space, imported):
    lines = [{"text": "old"}, {"type": "forget", "session": "default"}, {"text": "new"}]
    for _ in range(3):
        imported("-", stdin="\n".join(map(json.dumps, lines)))
        assert memd.texts(space) == ["new"]


def test_a_copied_or_renamed_document_brings_nothing_back(memd, space, imported, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "safe.md").write_text("The code is 4417.")
    imported(docs)
    memd("forget", "--key", "docs/safe.md", "--space", space)
    assert imported(copy := shutil.copytree(docs, tmp_path / "copy")) == (0, 1)
    assert imported((docs / "safe.md").rename(docs / "vault.md")) == (0, 1)
    assert memd.texts(space) == []
    assert imported(copy, "--restore-forgotten") == (1, 0)


def test_an_edited_file_stays_out_of_its_renamed_folder(memd, space, imported, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "safe.md").write_text("The code is 4417.")
    (docs / "lunch.md").write_text("Lunch is at noon.")
    imported(docs)
    memd("forget", "--key", "docs/safe.md", "--space", space)
    (docs / "safe.md").write_text("The code is 4417. Turn it left.")
    assert imported(docs.rename(tmp_path / "manual")) == (0, 1)
    assert memd.texts(space) == ["Lunch is at noon."]


def test_a_forgotten_file_does_not_keep_out_another_folders(memd, space, imported, tmp_path):
    for owner in "ana", "ben":
        (tmp_path / owner / "docs").mkdir(parents=True)
        (tmp_path / owner / "docs/readme.md").write_text(f"This is {owner}'s project.")
    imported(first := tmp_path / "ana/docs")
    memd("forget", "--key", "docs/readme.md", "--space", space)
    assert imported(tmp_path / "ben/docs") == (1, 0)
    (first / "readme.md").write_text("This is ana's project. It is late.")
    assert imported(first) == (0, 1)


def test_a_path_keeps_a_file_out_until_its_folder_has_moved_away(memd, space, imported, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "readme.md").write_text("Acme pays late.")
    (inbox / "terms.md").write_text("Acme pays in euros.")
    imported(inbox)
    memd("forget", "--key", "inbox/readme.md", "--space", space)
    (inbox / "readme.md").write_text("Acme pays late. Call them.")
    assert imported(inbox / "readme.md", "--as", "acme") == (0, 1)
    assert imported(inbox.rename(tmp_path / "archive")) == (0, 1)
    inbox.mkdir()
    (inbox / "readme.md").write_text("Globex pays early.")
    assert imported(inbox) == (1, 0)


def test_one_moved_file_does_not_make_a_folder_another(memd, space, imported, tmp_path):
    for name in "alpha/readme", "alpha/design", "alpha/style", "beta/readme", "beta/plan":
        (file := tmp_path / f"{name}.md").parent.mkdir(exist_ok=True)
        file.write_text(f"This is {name}.")
    imported(tmp_path / "alpha")
    (tmp_path / "alpha/style.md").rename(tmp_path / "beta/style.md")
    shutil.rmtree(tmp_path / "alpha")
    assert imported(tmp_path / "beta", "--prune") == (3, 0)
    assert sorted(turn["key"][:4] for turn in memd.turns(space)) == ["alph"] * 3 + ["beta"] * 3


def test_a_corrected_folder_is_known_when_it_has_moved(memd, space, imported, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "lunch.md").write_text("Lunch is at noon.")
    imported(docs)
    [note] = memd.json("recall", "lunch", "--space", space)["notes"]
    memd("correct", note["id"], "Lunch is at one.", "--space", space)
    manual = docs.rename(tmp_path / "manual")
    assert imported(manual) == (0, 0)
    away = (manual / "lunch.md").rename(tmp_path / "lunch.md")
    (manual / "tea.md").write_text("Tea is at four.")
    assert "docs/lunch.md, which is kept" in memd("import", manual, "--prune", "--space", space)
    away.rename(manual / "lunch.md")
    assert imported(manual) == (0, 0)
    [note] = memd.json("recall", "lunch", "--space", space, "-k", 1)["notes"]
    assert note["text"] == "Lunch is at one."


def test_a_restored_space_knows_a_file_that_lost_a_note(memd, space, imported, tmp_path):
    (file := tmp_path / "rules.md").write_text(TEXT)
    imported(file)
    [note] = memd.json("recall", WORD, "--space", space, "-k", 1)["notes"]
    memd("forget", "--note", note["id"], "--space", space)
    copy = f"{space} restored"
    memd("import", "-", "--space", copy, stdin=memd("export", "--space", space))
    assert memd.json("import", file, "--space", copy)["already_there"] == 1
    assert memd.texts(copy) == memd.texts(space)


def test_a_correction_of_a_document_stands_until_its_file_changes(memd, space, imported, tmp_path):
    def current():
        return [note["text"] for note in memd.json("recall", "lunch", "--space", space)["notes"]]

    (file := tmp_path / "2020-01-01.md").write_text("Lunch is at noon.")
    imported(file)
    [note] = memd.json("recall", "lunch", "--space", space)["notes"]
    memd("correct", note["id"], "Lunch is at one.", "--space", space)
    assert (imported(file), current()) == ((0, 0), ["Lunch is at one."])
    file.write_text("Lunch is at two.")
    assert (imported(file), current()) == ((1, 0), ["Lunch is at two."])
