"""Files as other programs save and print them."""

import gzip
import json

import pytest

TURNS = [{"text": "Café at nine"}, {"text": "Tea at ten"}]
TEXTS = [turn["text"] for turn in TURNS]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TURNS),
        json.dumps(TURNS, indent=2),
        "\n" + "\n".join(json.dumps(turn, indent=2) for turn in TURNS),
    ],
    ids=["array", "indented array", "indented objects"],
)
def test_a_pipe_may_give_what_curl_or_jq_prints(memd, space, text):
    memd("import", "-", "--space", space, stdin=text)
    assert memd.texts(space) == TEXTS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_names_its_files_encoding(memd, space, tmp_path, encoding):
    (notes := tmp_path / "notes").mkdir()
    (notes / "plain.txt").write_text("Crème")
    wide = {"notes/wide.txt": "Thé", "a.csv": "text\nCafé", "b.jsonl": '{"text": "Pâté"}'}
    for name, text in wide.items():
        (tmp_path / name).write_text("\ufeff" + text, encoding)
    memd("import", notes, tmp_path / "a.csv", tmp_path / "b.jsonl", "--space", space)
    assert sorted(memd.texts(space)) == ["Café", "Crème", "Pâté", "Thé"]


@pytest.mark.parametrize(("name", "advice"), [("a.jsonl.gz", "unpack"), ("a.XLSX", "as CSV")])
def test_a_packed_file_fails_once_and_says_what_to_do(memd, space, tmp_path, name, advice):
    (tmp_path / name).write_bytes(gzip.compress(json.dumps(TURNS).encode(), mtime=10))
    result = memd.run("import", tmp_path / name, "--space", space)
    assert advice in result.err
    assert "1 failed" in result.out


def test_a_folder_says_how_to_import_its_tables_and_json(memd, space, tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(TURNS))
    result = memd.run("import", tmp_path, "--space", space)
    assert "1 skipped: a table or JSON; to import it, name the file itself" in result.out
