import zipfile

import pytest

from memd.errors import Invalid
from memd.importers.readers import converted, markdown
from memd.importers.readers.documents import read_text
from memd.importers.walk import files_in
from tests.credentials.made_up import github_token


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in files.items():
            (path := tmp_path / "vault" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "vault"

    return write


def test_a_file_is_found_by_its_name_and_shown_with_it(memd, space, folder):
    days = {"Pavel Dunn": "30 July", "Mira_Holt": "2 May", "tom-reyes": "9 March", "Ada": "1 June"}
    files = {f"people/{name}.md": f"Birthday: {day}" for name, day in days.items()}
    memd("import", folder(files), "--space", space)
    for asked, name in ("Pavel", "Pavel Dunn"), ("Mira Holt", "Mira_Holt"), ("Tom", "tom-reyes"):
        reply = memd.json("recall", f"When is {asked}'s birthday?", "--space", space, "-k", 1)
        assert reply["notes"][0]["text"] == f"Birthday: {days[name]}"
        assert f"{name}.md (document): Birthday: {days[name]}" in reply["context"]


def test_a_note_is_dated_and_tagged_by_itself(memd, space, folder):
    files = {
        "2024-06-03.md": "Repotted the fig.",
        "trip.md": "---\r\ntitle: Porto\r\nDate: 2023-02-01\r\ntags: [travel, '#no']\r\n---\r\n",
        "bare.md": "---\ncreated: 5 March 2022\ntags: book, 2022\nauthor: Tove Jansson\n---\n",
        "odd.md": "---\ndate: 03/04/2025\n---\nA doubtful day.",
        "rules.md": "---\nnot: [yaml\n---\nStill stored.",
    }
    result = memd.run("import", folder(files), "--space", space)
    assert (result.status, "odd.md: not dated by its front matter" in result.err) == (0, True)
    turns = {turn["meta"]["title"]: turn for turn in memd.turns(space)}
    assert {name: (turns[name]["at"][:10], turns[name]["tags"]) for name in turns} == {
        "2024-06-03": ("2024-06-03", []),
        "Porto": ("2023-02-01", ["travel", "no"]),
        "bare": ("2022-03-05", ["book", "2022"]),
        "odd": (turns["rules"]["at"][:10], []),
        "rules": (turns["odd"]["at"][:10], []),
    }
    found = memd.json("recall", "Jansson", "--space", space, "--filter", '{"tags": "book"}')
    assert [note["source"] for note in found["notes"]] == ["vault/bare.md"]


def test_wikilinks_become_their_words_except_in_code():
    kept = "`[[a]]` [[1, 2]] [[ -f x ]]\n```\n[[b]]\n```"
    text = f"[[Ana Lima]], [[people/Bo|Bo]], ![[Plan#Costs]], [[Log#^1f]] {kept}"
    assert markdown.with_links_as_words(text) == f"Ana Lima, Bo, Plan Costs, Log {kept}"


def test_every_note_of_a_long_table_has_its_header(memd, space, folder):
    header = "| Part | Shelf | Price |\n|---|:-:|---|\n"
    rows = [f"| bolt number {n} | B{n} | {n}.50 |" for n in range(60)]
    text = "Counted on Monday.\n\n## Stock\n\n" + header + "\n".join(rows)
    memd("import", folder({"stock.md": text}), "--space", space)
    notes = [note["text"] for note in memd.json("list", "--space", space, "-k", 99)["items"]]
    assert len(notes) > 3
    assert all(header in note for note in notes if "bolt" in note)
    assert all(sum(row in note for note in notes) == 1 for row in rows)


def test_ignored_and_excluded_files_are_left_out(folder):
    names = ["a.md", "a.log", "build/b.md", "in/c.md", "in/d.md", "in/keep.log", "drafts/e.md"]
    files = {f"docs/{name}": "x" for name in names}
    rules = {".gitignore": "*.log\nbuild/\n", "docs/in/.gitignore": "/d.md\n!keep.log\n"}
    root = folder(files | rules | {".git/HEAD": ""})
    assert list(files_in(root / "docs", ["drafts"])[1]) == ["a.md", "in/c.md", "in/keep.log"]
    assert list(files_in(root / "docs" / "build")[1]) == ["b.md"]


def pdf(text):
    page = "/Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Contents 4 0 R"
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    content = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<<{page}{font}>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n"


def test_html_pdf_and_word_are_read_and_a_damaged_one_is_named(memd, space, folder):
    page = "<script>track()</script><h1>Café</h1><p>Opens at <b>nine</b>.</p>"
    root = folder({"a.html": page, "b.pdf": pdf("Leave is 25 days."), "d.docx": b"not a zip"})
    with zipfile.ZipFile(root / "c.docx", "w") as word:
        word.writestr(
            "word/document.xml",
            '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
            "<w:body><w:p><w:r><w:t>Parking is free.</w:t></w:r></w:p></w:body></w:document>",
        )
    result = memd.run("import", root, "--space", space)
    assert (result.status, "d.docx: damaged" in result.err) == (1, True)
    texts = ["# Café\n\nOpens at **nine**.", "Leave is 25 days.", "Parking is free."]
    assert sorted(memd.texts(space)) == texts


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.html", "<meta charset=ISO-8859-1><p>Café, €3".encode("cp1252"), "Café, €3"),
        ("a.html", "<p>Café".encode("utf-16"), "Café"),
        ("a.html", "<title>Refunds</title><body>In a</body> week", "# Refunds\n\nIn a week"),
        ("a.pdf", pdf(r"The \256nal word\001"), "The final word\ufffd"),
    ],
    ids=["declared", "marked", "outside the body", "glyphs"],
)
def test_a_document_has_the_words_that_a_viewer_shows(folder, name, content, text):
    assert read_text(folder({name: content}) / name, "utf-8-sig") == text


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        ("a.html", "<p>Café Müller".encode("cp1252"), UnicodeError),
        ("a.html", "<meta charset=utf-8><p>Café Müller".encode("cp1252"), Invalid),
        ("a.txt", "Opens at nine".encode("utf-16-le"), UnicodeError),
        ("a.pdf", pdf(r"\001\002\003"), Invalid),
    ],
    ids=["undeclared", "declared wrongly", "unmarked", "no letters"],
)
def test_a_document_whose_letters_cannot_be_known_is_refused(folder, name, content, error):
    with pytest.raises(error):
        read_text(folder({name: content}) / name, "utf-8-sig")


def test_an_import_that_finds_nothing_fails_and_says_why(memd, space, folder, monkeypatch):
    monkeypatch.setattr(converted, "is_installed", lambda: False)
    root = folder({"logo.png": b"\x89PNG", "a.md": "Left out", "b.pdf": pdf("x"), "c.jsonl": ""})
    result = memd.run("import", root, "--space", space, "--exclude", "*.md")
    assert (result.status, "looked for text in .md" in result.err) == (1, True)
    assert "need memd's extra `documents`" in result.out
    assert "found nothing to import" in memd.run("import", root / "c.jsonl").err


def test_a_document_with_a_credential_is_masked_and_known_again(memd, space, folder):
    root = folder({"ci.md": f"Push with {github_token()}."})
    assert "1 credential masked" in memd("import", root, "--space", space)
    assert memd.json("import", root, "--space", space)["already_there"] == 1
