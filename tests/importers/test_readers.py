import codecs
import csv
import io
import json
import tracemalloc
import zipfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memd.errors import Invalid
from memd.importers.files import Options, Ready, Source, as_events
from memd.importers.found import Bad, Skipped
from memd.importers.readers import json_text
from memd.importers.readers.times import read_time
from memd.store.ids import note_id_in

SAMPLES = Path(__file__).with_name("samples")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def read(path, **options):
    found = list(as_events(Source(path, Options(**options)).read(), path.stem, Options(**options)))
    return (
        [item.event for item in found if isinstance(item, Ready)],
        [f"{item.where}: {item.reason}" for item in found if isinstance(item, Bad)],
        Counter(item.reason for item in found if isinstance(item, Skipped)),
    )


def events(path, **options):
    found, bad, _ = read(path, **options)
    assert bad == []
    return found


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_chatgpt_gives_the_kept_branch_as_it_was_shown():
    turns, bad, skipped = read(SAMPLES / "chatgpt.json")
    assert [(turn.role, turn.text) for turn in turns] == [
        ("user", "Yesterday my starter smelled of acetone."),
        ("assistant", "It is hungry: feed it twice a day."),
        ("user", "Is rye flour fine?"),
        ("assistant", "Yes, rye works well."),
    ]
    assert turns[0].at == datetime(2021, 4, 1, 10, 0, 5, tzinfo=UTC)
    assert [turn.at for turn in turns] == sorted(turn.at for turn in turns)
    assert (bad, sorted(skipped.values())) == ([], [1, 3])


def test_claude_gives_the_last_branch_without_thinking():
    texts = [turn.text for turn in events(SAMPLES / "claude.json")]
    assert texts == ["My chain skips on hills.", "The cassette may be worn."]


def test_openai_messages_keep_their_roles_names_and_order():
    turns = events(SAMPLES / "openai.json")
    assert [(turn.role, turn.speaker, turn.at.minute) for turn in turns] == [
        ("system", None, 30),
        ("user", "Ana", 30),
        ("assistant", None, 31),
    ]


def test_conversations_that_open_alike_are_apart_and_one_that_grew_is_the_same(saved):
    hello, more = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
    short, long = json.dumps({"messages": [hello]}), json.dumps([hello, more])
    before = events(saved("a.jsonl", f"{short}\n{short}"))
    after = events(saved("a.jsonl", f"{long}\n{short}"))
    assert before[0].session != before[1].session
    assert [after[0], after[2]] == before


def test_mem0_users_are_not_pooled_unless_asked():
    ana, ben = events(SAMPLES / "mem0.json")
    assert (ana.space, ana.text, ana.tags) == ("ana", "Is vegetarian", ["food"])
    assert (ben.space, ben.agent, ben.at.day) == ("ben", "tutor", 25)
    assert {turn.space for turn in events(SAMPLES / "mem0.json", space="team")} == {"team"}


def test_a_zip_is_read_as_downloaded(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("user.json", '{"text": "not a conversation"}')
        archive.write(SAMPLES / "chatgpt.json", "export/conversations-000.json")
        archive.write(SAMPLES / "claude.json", "export/conversations-001.json")
    expected = events(SAMPLES / "chatgpt.json") + events(SAMPLES / "claude.json")
    assert events(tmp_path / "export.zip") == expected


@pytest.mark.parametrize("sample", sorted(path.name for path in SAMPLES.iterdir()))
def test_a_file_saved_on_windows_reads_the_same(saved, sample):
    text = (SAMPLES / sample).read_text()
    windows = codecs.BOM_UTF8 + f"\n{text}\n\n".replace("\n", "\r\n").encode()
    assert events(saved(sample, windows)) == events(SAMPLES / sample)
    wide = saved(sample, text.encode("utf-16"))
    assert events(wide) == events(SAMPLES / sample)
    unmarked = saved(sample, text.encode("utf-16-le"))
    assert events(unmarked, encoding="utf-16-le") == events(SAMPLES / sample)
    assert "--encoding" in read(unmarked)[1][0]


def test_a_table_from_a_spreadsheet_reads_the_same(saved):
    spreadsheet = (
        "Message;;;;;;\nExported on Monday;;;;;;\n;;;;;;\n"
        "Session ID; SPEAKER ;Role;Date;Time;Message;\n"
        "s1;Ana;User;23.04.2025;9:30 AM;I moved to Lisbon, near the café;\n;;;;;;\n"
        "s1;Guide;AI;23.04.2025;09:31; How is the new flat? ;\n"
        's1;Ana;USER;04.05.2025;6:05 pm;"Small; but ""bright""\nand quiet";\n'
    )
    assert events(saved("transcript.csv", spreadsheet)) == events(SAMPLES / "transcript.csv")


CELLS = st.sampled_from(
    [
        "Prices:\n| name | date | message |\n|---|---|---|\n| Ben | today | hi |",
        "speaker;role;text\nBen;user;hi",
        "a log\nspeaker,role,session,text\n" + "Ben,user,s,hi\n" * 40 + "its end",
        'He said "go"\nauthor\tdate\tbody',
        "plain words",
    ]
)


@given(
    st.lists(CELLS, min_size=1, max_size=3),
    st.sampled_from(",;\t|"),
    st.sampled_from([["text"], ["speaker", "text"], ["text", "mood"]]),
    st.lists(CELLS, max_size=1).filter(lambda title: "a log" not in str(title)),
)
def test_a_table_in_a_cell_is_never_the_header(tmp_path_factory, texts, delimiter, names, title):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    rows = [[text if name == "text" else "Ana" for name in names] for text in texts]
    with path.open("w", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([title, names, *rows])
    assert [turn.text for turn in events(path)] == texts


@pytest.mark.parametrize("title", ["", '"An open quote\n', "x" * 70_000 + "\n"], ids=len)
def test_names_in_a_cell_of_one_line_are_not_the_header(saved, title):
    path = saved("a.csv", f"{title}speaker,text\nAna,Columns are |name|date|message|\nBen,Thanks")
    assert [turn.speaker for turn in events(path)] == ["Ana", "Ben"]


def test_other_columns_are_kept_in_meta(saved):
    [turn] = events(saved("call.csv", "time,role,text,Mood\n00:01:23,customer,It broke,cross"))
    assert (turn.speaker, turn.at, turn.session) == ("customer", None, "call")
    assert turn.meta == {"time": "00:01:23", "Mood": "cross"}


def test_an_ambiguous_date_stores_nothing_until_the_flag_settles_it(saved):
    path = saved("a.csv", "date,text\n2025-01-01,first\n03/04/2025,second\n")
    turns, [problem], _ = read(path)
    assert turns == []
    assert all(part in problem for part in ("line 3", "03/04/2025", "ambiguous", "--date-order"))
    assert events(path, date_order="dmy")[1].at == datetime(2025, 4, 3, tzinfo=UTC)
    assert events(path, date_order="mdy")[1].at == datetime(2025, 3, 4, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [
        *("2025-04-23T12:00:00Z", "2025/4/23 12:00", "23/04/25 12:00", "4/23/2025 12:00 PM"),
        *("April 23rd, 2025 at 12:00", "23-Apr-2025 12:00 UTC", "Wed, 23 Apr 2025 14:00:00 +0200"),
        *("23 April 2025 14:00 GMT+2", "1745409600", "1745409600000", "45770.5", "202504231200"),
    ],
)
def test_times_are_read_however_they_are_spelt(written):
    assert read_time(written, None) == datetime(2025, 4, 23, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "written", ["April 23", "2025", "12:00", "23 April 2025 12:00 CST", "31/02/2025", "soon"]
)
def test_a_time_that_would_need_a_guess_is_refused(written):
    with pytest.raises(Invalid, match="cannot read"):
        read_time(written, None)


def test_each_bad_line_is_named_and_costs_no_other(saved):
    lines = [b"{", b"[" * 100_000, b'{"text": "\xff"}', b'{"text": "a", "speeker": "b"}', b"7"]
    lines += [b'{"mapping": 3}', b'{"text": "a", "at": "03/04/2025"}', b'{"text": "kept"}']
    turns, bad, _ = read(saved("a.jsonl", b"\n".join(lines)))
    assert [turn.text for turn in turns] == ["kept"]
    assert [problem.split(":")[0] for problem in bad] == [f"line {n}" for n in range(1, 8)]


def test_a_bad_row_is_named_and_never_cut_short(saved):
    turns, bad, _ = read(saved("a.csv", 'speaker,text\nAna,one, two\nAna,fine\nAna,"open\nBen,x'))
    assert [turn.text for turn in turns] == ["fine"]
    assert [problem.split(":")[0] for problem in bad] == ["line 2", "line 4"]


def test_a_file_that_is_cut_off_gives_what_it_has_and_says_so(saved):
    turns, [problem], _ = read(saved("a.json", '[{"text": "whole"},\n{"text": "cut'))
    assert [turn.text for turn in turns] == ["whole"]
    assert "ends too soon, on line 2" in problem


def test_a_value_past_the_limit_is_refused_by_name(saved):
    long = json.dumps({"text": "x" * 5000})
    with mock.patch.object(json_text, "MOST_CHARACTERS", 1000):
        turns, [problem], _ = read(saved("a.jsonl", f'{long}\n{{"text": "kept"}}'))
        assert ([turn.text for turn in turns], "limit" in problem) == (["kept"], True)
        assert "limit" in read(saved("a.json", f"[{long}]"))[1][0]


def test_under_another_space_every_id_of_a_long_replaces_is_kept(tmp_path):
    ids = [f"{number:016x}" for number in range(1000)]
    turns = [*({"id": id} for id in ids[:600]), {"replaces": ids}]
    lines = (json.dumps({"space": "ana", "text": "Hi", **turn}) for turn in turns)
    (path := tmp_path / "ana.jsonl").write_text("\n".join(lines))
    notes = [note_id_in("ben", id, "ana") for id in ids[600:]]
    assert events(path, space="ben")[-1].replaces == [*ids[:600], *notes]


def test_ids_survive_mending_and_keep_repeats_apart(saved):
    yes = '{"text": "yes"}\n'
    before, _, _ = read(saved("a.jsonl", yes + '{"text": oops}\n' + yes))
    after = events(saved("a.jsonl", yes + '{"text": "oops"}\n' + yes))
    assert [after[0], after[2]] == before
    assert len({turn.id for turn in after + events(saved("b.jsonl", yes))}) == 4


@given(st.lists(st.dictionaries(st.text(), JSON, max_size=3)), st.integers(1, 9), st.booleans())
def test_an_array_reads_the_same_wherever_its_chunks_end(items, chunk, is_indented):
    stream = io.StringIO(json.dumps(items, indent=2 if is_indented else None))
    with mock.patch.object(json_text, "_CHUNK", chunk):
        assert [value for _, value in json_text.document(stream)] == items


NAMES = st.sampled_from(
    [
        *("mapping", "chat_messages", "messages", "results", "memory", "role", "content", "text"),
        *("at", "space", "type", "note", "id", "uuid", "user_id", "metadata", "session", "parent"),
    ]
)
SHAPED = st.recursive(
    JSON | st.sampled_from(["user", "forget", "feedback", "\ud83d", 1e400, -1e20]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(NAMES, SHAPED, max_size=4))
def test_no_json_stops_an_import(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text(json.dumps(value) + '\n{"text": "last"}')
    assert read(path)[0][-1].text == "last"


def test_a_large_export_is_never_held_whole(saved):
    [chat] = json.loads((SAMPLES / "claude.json").read_text())
    chat["chat_messages"][0]["text"] = "word " * 20_000
    path = saved("conversations.json", json.dumps([chat] * 400))
    tracemalloc.start()
    count = sum(not isinstance(item, Skipped | Bad) for item in Source(path, Options()).read())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 800
    assert peak < path.stat().st_size / 2
