import io
import json
import zipfile
from pathlib import Path

import pytest

from memd.importers.readers.chatgpt_markup import readable

CHATGPT = (Path(__file__).with_name("samples") / "chatgpt.json").read_bytes()


def zipped(files):
    with zipfile.ZipFile(raw := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return raw.getvalue()


def test_an_unpacked_export_is_read_without_its_web_page(memd, space, tmp_path):
    (tmp_path / "conversations-000.json").write_bytes(CHATGPT)
    (tmp_path / "chat.html").write_text("<p>The same conversations</p>")
    assert memd.json("import", tmp_path, "--space", space)["stored"] == 4


def test_an_archive_of_archives_is_read(memd, space, tmp_path):
    inner = zipped({"conversations-000.json": CHATGPT})
    parts = {"Files__1.zip": b"junk", "User Online Activity/Conversations__1.zip": inner}
    (path := tmp_path / "export.zip").write_bytes(zipped(parts))
    assert memd.json("import", path, "--space", space)["stored"] == 4


def test_a_manifest_says_which_file_to_fetch(memd, tmp_path):
    link = "https://example.com/signed"
    files = [{"filename": f"{n}-000.zip", "export_url": link} for n in ("users", "conversations")]
    (path := tmp_path / "manifest.json").write_text(json.dumps({"data_files": files}, indent=1))
    result = memd.run("import", path)
    assert (result.status, link in result.err) == (1, False)
    assert "download conversations-000.zip from" in result.err


@pytest.mark.parametrize(
    ("markup", "seen"),
    [
        ('<entity|["city","Porto","Portugal"]>', "Porto"),
        ("<url|The guide|https://example.com/a>", "The guide (https://example.com/a)"),
        ("<url|The guide|turn0search1>", "The guide"),
        ('<image_group|{"query":["tram"]}>', ""),
        ("<navlist|More news|turn0news1,turn0news2>", ""),
        ("<entity|[broken>", ""),
        ("【12†source】", ""),
        ("【重要】", "【重要】"),
    ],
)
def test_only_the_readable_text_of_chatgpts_markup_is_kept(markup, seen):
    markup = markup.translate(str.maketrans("<|>", "\ue200\ue202\ue201"))
    assert readable(f"See {markup}.") == f"See {seen}."


def test_an_updated_mem0_memory_replaces_its_earlier_version(memd, space, tmp_path):
    for month, drink, more in (1, "tea", None), (2, "coffee", "https://example.com/?page=2"):
        memory = {"id": "m1", "memory": f"Likes {drink}", "updated_at": f"2025-0{month}-01"}
        (path := tmp_path / "all.json").write_text(json.dumps({"next": more, "results": [memory]}))
        result = memd.run("import", path, "--space", space)
        assert (result.status, "one page" in result.err) == (0, bool(more))
    notes = memd.json("recall", "tea or coffee", "--space", space)["notes"]
    assert [(note["key"], note["text"]) for note in notes] == [("m1", "Likes coffee")]
