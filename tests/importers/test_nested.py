"""A file is stored once, whichever of the folders around it is imported."""

import json
import shutil
from itertools import permutations

import pytest

from memd.importers.folders import content_id
from memd.store.times import moment
from tests.importers.test_identity import folder
from tests.importers.test_readers import SAMPLES

PARTS = [".", "hr", "hr/leave.md", "hr/pay"]
TEXTS = ["Lunch is at noon.", "Leave is 25 days.", "Desks are shared.", "Pay is monthly."]


@pytest.fixture
def book(tmp_path):
    folder(tmp_path / "book/hr", leave=TEXTS[1], desks=TEXTS[2])
    folder(tmp_path / "book/hr/pay", dates=TEXTS[3])
    return folder(tmp_path / "book", lunch=TEXTS[0])


@pytest.fixture
def current(memd, space):
    """The newest text of each key."""
    return lambda: sorted({turn["key"]: turn["text"] for turn in memd.turns(space)}.values())


@pytest.fixture
def stored_by_first_release(memd, space):
    def store(root):
        for path in root.rglob("*.md"):
            key, text = path.relative_to(root.parent).as_posix(), path.read_text()
            at = path.stat().st_mtime_ns // 1000
            turn = {"id": f"{content_id(key, text)}-{at}", "at": moment(at).isoformat()}
            turn |= {"text": text, "key": key, "session": key, "meta": {"folder": root.name}}
            memd("import", "-", "--space", space, stdin=json.dumps(turn))

    return store


@pytest.mark.parametrize("order", [*permutations(PARTS)], ids=" ".join)
def test_each_file_is_stored_once_in_any_order(stored, current, book, order):
    assert sum(stored(book / part, "--prune") for part in order * 2) == 4
    for number, part in enumerate(order):
        folder(book / "hr", leave=f"Leave is {number} days.")
        assert stored(book / part) + stored(book) == 1
    assert current() == sorted({*TEXTS, "Leave is 3 days."} - {TEXTS[1]})


def test_a_subfolder_that_is_newer_than_its_parents_import_is_stored_once(stored, book):
    assert stored(book) == 4
    assert stored(folder(book / "it", wifi="Ask Bo.")) == 1
    assert stored(book) == 0
    folder(book / "it", vpn="Ask Al.")
    assert (stored(book), stored(book / "it", "--prune"), stored(book / "it/vpn.md")) == (1, 0, 0)


@pytest.mark.parametrize(("first", "then"), [("hr", "."), (".", "hr"), ("hr/leave.md", ".")])
@pytest.mark.parametrize("target", ["key", "note"])
def test_what_was_forgotten_does_not_return_by_another_folder(
    memd, space, stored, book, first, then, target
):
    code = "# Safe\n\nThe code is quillfeather." + " The branch opens at nine." * 12
    folder(book / "hr", leave=f"{code}\n\n# Leave\n\n" + "Leave is 25 days. " * 20)
    stored(book / first)
    notes = memd.json("recall", "quillfeather", "--space", space)["notes"]
    [note] = [each for each in notes if "quillfeather" in each["text"]]
    memd("forget", f"--{target}", note["key" if target == "key" else "id"], "--space", space)
    stored(book / then, book)
    assert "quillfeather" not in str(memd.texts(space))
    assert len(memd.texts(space)) == 3 + (target == "note")


@pytest.mark.parametrize(("first", "then"), [("safe", "."), (".", "safe")])
def test_a_file_whose_only_note_was_forgotten_comes_back_without_it(
    memd, space, stored, book, first, then
):
    folder(book / "safe", code="The code is quillwort.")
    stored(book / first)
    [note, *_] = memd.json("recall", "quillwort", "--space", space)["notes"]
    memd("forget", "--note", note["id"], "--space", space)
    folder(book / "safe", code="The code is quillwort.\n\nIt opens at nine.")
    stored(book / then)
    assert "It opens at nine." in str(memd.texts(space))
    assert "quillwort" not in str(memd.texts(space))


@pytest.mark.parametrize(("first", "then"), [("chats", "."), (".", "chats")])
def test_a_forgotten_message_does_not_return_either(memd, space, stored, book, first, then):
    shutil.copy(SAMPLES / "chatgpt.json", folder(book / "chats") / "conversations.json")
    stored(book / first)
    memd("forget", "--turn", memd.turns(space)[0]["id"], "--space", space)
    stored(book / then)
    assert len(memd.texts(space)) == 4 + 3


def test_the_parent_prunes_a_subfolder_that_came_first(stored, current, book):
    stored(book / "hr", book)
    (book / "hr/desks.md").unlink()
    assert (stored(book), len(current())) == (0, 4)
    assert (stored(book, "--prune"), len(current())) == (0, 3)
    shutil.rmtree(book / "hr")
    assert (stored(book, "--prune"), current()) == (0, TEXTS[:1])


def test_a_subfolder_that_the_parent_never_read_is_not_pruned(stored, current, book):
    stored(book / "hr")
    assert (stored(book, "--exclude", "hr/", "--prune"), current()) == (1, sorted(TEXTS))


def test_a_subfolder_that_was_imported_where_it_has_moved_is_not_pruned(stored, current, book):
    stored(book / "hr", book)
    assert stored((book / "hr").rename(book.with_name("outside"))) == 0
    assert (stored(book, "--prune"), current()) == (0, sorted(TEXTS))


def test_a_renamed_subfolder_is_new_to_its_parent(stored, current, book):
    stored(book / "hr", book)
    (book / "hr").rename(book / "people")
    assert (stored(book, "--prune"), current()) == (3, sorted(TEXTS))


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_subfolder_follows_its_parent(stored, current, book, is_copy):
    stored(book / "hr/pay", book)
    other = (shutil.copytree if is_copy else shutil.move)(book, book.with_name("manual"))
    folder(other / "hr/pay", dates="Pay is weekly.")
    assert stored(other, *["--as", "book"] * is_copy) == 1
    assert current() == sorted([*TEXTS[:3], "Pay is weekly."])


def test_a_part_of_a_renamed_folder_is_known(stored, book):
    stored(book)
    assert stored(book.rename(book.with_name("manual")) / "hr") == 0


def test_a_subfolder_with_a_given_name_is_known(stored, book):
    assert (stored(book / "hr", "--as", "people"), stored(book)) == (3, 1)


def test_a_folder_elsewhere_is_not_taken_for_a_subfolder(stored, current, book, tmp_path):
    assert stored(shutil.copytree(book / "hr", tmp_path / "other/hr")) == 3
    assert (stored(book, "--prune"), len(current())) == (4, 7)


@pytest.mark.parametrize(("first", "then"), [("hr", "."), (".", "hr")])
def test_a_restored_space_knows_them_too(memd, space, stored, book, first, then):
    stored(book / first)
    backup = memd("export", "--space", space)
    memd("forget", "--all", "--space", space)
    memd("import", "-", stdin=backup)
    stored(book / then)
    assert sorted(memd.texts(space)) == sorted(TEXTS)


@pytest.mark.parametrize(("first", "then"), [("hr", "."), (".", "hr"), (".", "hr/leave.md")])
def test_so_does_one_that_the_first_release_filled(
    memd, space, stored, stored_by_first_release, book, first, then
):
    stored_by_first_release(book / first)
    stored(book / then, book / first)
    assert sorted(memd.texts(space)) == sorted(TEXTS)


def test_a_file_that_the_first_release_stored_twice_is_never_stale(
    stored, stored_by_first_release, current, book
):
    stored_by_first_release(book / "hr")
    stored_by_first_release(book)
    assert stored(book) == 0
    stored(folder(book / "hr", leave="Leave is 30 days."))
    assert TEXTS[1] not in current()


def test_one_file_taken_from_a_folder_does_not_put_the_rest_under_a_prune(stored, current, book):
    notes = folder(book.with_name("notes"), one="One.", two="Two.", three="Three.")
    stored(notes)
    (notes.rename(book.with_name("archive")) / "one.md").rename(folder(book / "new") / "one.md")
    stored(book, "--prune")
    assert {"Two.", "Three."} <= set(current())


@pytest.mark.parametrize("then", [".", "hr"])
def test_what_the_first_release_stored_stays_forgotten(
    memd, space, stored, stored_by_first_release, book, then
):
    stored_by_first_release(book / "hr")
    memd("forget", "--key", "hr/leave.md", "--space", space)
    stored(book / then)
    assert TEXTS[1] not in memd.texts(space)


@pytest.mark.parametrize("is_from_first_release", [False, True])
@pytest.mark.parametrize("named", [".", "third/lib/docs/api"])
def test_equal_files_do_not_put_a_folder_that_was_not_named_under_a_prune(
    stored, stored_by_first_release, current, tmp_path, named, is_from_first_release
):
    common = {"LICENSE": "Free to all.", "CONDUCT": "Be kind."}
    docs = folder(tmp_path / "a/docs", **common)
    folder(docs / "api", plan="Ship in May.")
    (stored_by_first_release if is_from_first_release else stored)(docs)
    shutil.rmtree(docs.parent)
    folder(folder(tmp_path / "b/third/lib/docs", **common) / "api", calls="One call.")
    stored(tmp_path / "b" / named, "--prune")
    stored(tmp_path / "b", "--prune")
    assert "Ship in May." in current()


def test_a_subfolder_of_the_first_release_is_updated_inside_an_imported_folder(
    stored, stored_by_first_release, current, book
):
    stored_by_first_release(book / "hr")
    stored_by_first_release(book)
    stored(folder(book / "hr", leave="Leave is 30 days.").parent, book / "hr")
    assert TEXTS[1] not in current()
