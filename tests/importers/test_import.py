import json
import os
from pathlib import Path

import pytest

from memd import wire
from memd.client import bulk
from tests.credentials.made_up import github_token

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("sample", sorted(path.name for path in SAMPLES.iterdir()))
def test_a_second_import_stores_nothing(memd, space, sample):
    first = memd.json("import", SAMPLES / sample, "--space", space)
    second = memd.json("import", SAMPLES / sample, "--space", space)
    assert first["stored"] == second["already_there"] == len(memd.turns(space)) > 1
    assert first["already_there"] == second["stored"] == 0


def test_an_old_chat_is_dated_when_it_was_said(memd, space):
    shown = memd("import", SAMPLES / "chatgpt.json", "--space", space)
    assert "4 turns stored" in shown
    assert "1 skipped: on a branch" in shown
    context = memd.json("recall", "starter acetone", "--space", space)["context"]
    assert "2021-03-31" in context


def test_bad_lines_are_reported_by_number_and_the_rest_are_stored(memd, space, tmp_path):
    lines = ['{"text": "yes"}', "{oops", '{"id": "t", "text": "a"}', '{"id": "t", "text": "b"}']
    (path := tmp_path / "a.jsonl").write_text("\n".join([*lines, '{"text": "yes"}']))
    for _ in range(2):
        result = memd.run("import", path, "--space", space)
        assert result.status == 1
        assert "line 2: not JSON" in result.err
        assert "line 4: `id` is taken" in result.err
        assert memd.texts(space) == ["yes", "a", "yes"]
    memd("forget", "--all", "--space", space)


def test_a_forget_in_the_file_holds_after_every_run(memd, space):
    lines = [{"text": "secret", "session": "s"}, {"type": "forget", "session": "s"}, {"text": "b"}]
    for _ in range(2):
        memd("import", "-", "--space", space, stdin="\n".join(map(json.dumps, lines)))
        assert memd.texts(space) == ["b"]


def test_a_file_that_is_missing_is_named(memd, tmp_path):
    result = memd.run("import", tmp_path / "nothing.json")
    assert result.status == 1
    assert "nothing.json: No such file" in result.err


def test_a_folder_follows_its_files_even_back_to_an_earlier_text(memd, space, tmp_path):
    folder = tmp_path / "handbook"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git" / "notes.md").write_text("hidden")
    (folder / "logo.png").write_bytes(b"\x89PNG")
    (folder / "other.txt").write_text("Lunch is at noon.")
    for door, stored in ("open", 2), ("closed", 1), ("open", 1), ("open", 0):
        (folder / "door.md").write_text(f"The side door is {door}.")
        os.utime(folder / "door.md", (1e9, 1e9))  # As an archive or a checkout may leave it.
        assert memd.json("import", folder, "--space", space)["stored"] == stored
        notes = memd.json("recall", "side door", "--space", space)["notes"]
        current = [note["text"] for note in notes if note["key"] == "handbook/door.md"]
        assert current == [f"The side door is {door}."]

    (folder / "door.md").unlink()
    assert "--prune" in memd("import", folder, "--space", space)
    memd("import", folder / "other.txt", "--space", space, "--prune")
    assert len(memd.texts(space)) == 4
    memd("import", folder, "--space", space, "--prune")
    assert memd.texts(space) == ["Lunch is at noon."]
    (folder / "other.txt").write_text("\n")
    memd("import", folder, "--space", space, "--prune")
    assert memd.texts(space) == []


def test_a_note_from_a_document_carries_its_heading(memd, space, tmp_path):
    filler = "Each request is written down and given to a manager, who answers within a week. " * 8
    text = f"# Handbook\n\n## Parental leave\n\n{filler}\n\nIt lasts twenty weeks, on full pay."
    (tmp_path / "leave.md").write_text(text)
    memd("import", tmp_path, "--space", space)
    [note] = memd.json("recall", "twenty weeks on full pay", "-k", 1, "--space", space)["notes"]
    assert "Parental leave" in note["context"]


async def test_bulk_publishing_reads_no_further_ahead_than_its_bounds(memory, space):
    most = (bulk.BATCHES_IN_FLIGHT + 1) * bulk.BATCH_CHARACTERS
    for size, count in (1, 1500), (100_000, 40):
        answered, ahead = [], []

        def turns(size=size, count=count, answered=answered, ahead=ahead):
            for number in range(count):
                ahead.append(number - len(answered))
                yield number, wire.Turn(space=space, text="x" * size, notes=False)

        await bulk.publish_all(memory, turns(), lambda n, _, answered=answered: answered.append(n))
        assert sorted(answered) == list(range(count))
        assert max(ahead) <= min(bulk.BATCHES_IN_FLIGHT * bulk.BATCH_EVENTS, most / size)
    await memory.forget(space=space, all=True)


async def test_bulk_publishing_tells_apart_replies_with_one_id(memory, space):
    texts = {"first": "a", "clash": "b", "again": "a"}
    turns = [(label, wire.Turn(space=space, id="t", text=text)) for label, text in texts.items()]
    replies = {}
    await bulk.publish_all(memory, turns, replies.__setitem__)
    assert not replies["first"].duplicate
    assert replies["clash"].code == "conflict"
    assert replies["again"].duplicate
    await memory.forget(space=space, all=True)


def test_only_the_credentials_that_this_import_masked_are_counted(memd, space):
    def masked(lines, into):
        return memd.json("import", "-", "--space", into, stdin=lines)["masked"]

    line = {"text": f"Push with {github_token()}", "meta": {"token": github_token()}}
    assert masked(json.dumps(line), space) == 2
    backup = memd("export", "--space", space)
    assert masked(backup, f"{space}-copy") == 0
    assert masked(backup.replace("Push", f"{github_token()} or"), f"{space}-mixed") == 1
    said = {"role": "user", "content": f"Not [masked-secret] but {github_token()}"}
    record = {"type": "user", "message": said, "sessionId": "s", "uuid": "u", "isSidechain": False}
    assert masked(json.dumps(record), f"{space}-transcript") == 1


@pytest.mark.parametrize(
    "row",
    [
        {"text": "I keep bees", "timestamp": "2025-04-23 09:30", "user": "Ana"},
        {"Message Text": "Hi", "sent_at": 1745400600, "From": 42, "chat_id": 7, "room": "b"},
        {"body": "Hi", "date": "25/04/2025", "time": "9:30 pm", "role": "customer"},
        {"content": "Hi", "createdAt": "2025-04-23", "author": "Bot", "thread": None},
        {"text": "Hi", "at": "2025-04-23", "speaker": "Ana", "name": "Greeting"},
        {"id": "1", "text": "Hi", "date": "2025-04-23", "session_id": "a"},
        {"text": "Hi", "date": "2025-04-23", "notes": "see above", "tags": "x", "kind": "call"},
    ],
)
def test_a_json_line_with_a_tables_column_names_is_the_same_turn(memd, space, tmp_path, row):
    (tmp_path / "chat.jsonl").write_text(json.dumps(row))
    cells = (str(value or "") for value in row.values())
    (tmp_path / "chat.csv").write_text(f"{','.join(row)}\n{','.join(cells)}")
    for suffix in "jsonl", "csv":
        memd("import", tmp_path / f"chat.{suffix}", "--space", f"{space}-{suffix}")
    [line], [table] = memd.turns(f"{space}-jsonl"), memd.turns(f"{space}-csv")
    assert line == table | {"space": line["space"]}


def test_such_a_line_keeps_an_events_fields_and_an_event_is_still_checked(memd, space):
    lines = [
        {"id": 1, "text": "a", "user": {"name": "Ana"}, "ttl": 500, "meta": {"x": 1}, "y": [2]},
        {"text": "b", "tll": 500},
        {"type": "forget", "session": "-", "user": "Ana"},
        {"timestamp": "2025-04-23", "user": "Ana"},
    ]
    result = memd.run("import", "-", "--space", space, stdin="\n".join(map(json.dumps, lines)))
    assert "line 2: unknown field `tll`" in result.err
    assert "line 3: unknown field `user`" in result.err
    assert "line 4: `text` is required" in result.err
    [turn] = memd.turns(space)
    assert (turn["speaker"], turn["ttl"]) == ("Ana", 500)
    assert turn["meta"] == {"id": 1, "x": 1, "y": [2]}
