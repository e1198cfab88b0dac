import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memd.text.sentences import sentences
from memd.text.words import keywords, names, terms


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("We went hiking with the children", "hikes child go"),
        ("Ana’s café in Zürich", "ANA cafe zurich"),
        ("Die Straße, ＡＢＣ", "strasse abc"),
        ("我养了一只猫，它住在北京大学", "猫 北京"),
        ("東京で味噌ラーメンを食べた", "ラーメン 東京"),
        ("ฉันชอบดื่มกาแฟตอนเช้า", "กาแฟ"),
        ("서울에서 집을 샀어요", "서울 집"),
        ("मुझे हिन्दी पसंद है।", "हिन्दी"),
        ("Я живу в Москве", "МОСКВЕ"),
        ("订单ORD-1042已发货", "ord-1042"),
        ("Set `MAX_RETRY_COUNT=5`.", "max_retry_count retries 5"),
        ("call parseHttpHeader()", "parsehttpheader header"),
        ("see src/app/config.py:12", "config.py"),
        ("Released v1.2.3.", "1.2.3"),
        ("Mail <ana@example.com>", "ana@example.com example.com ana"),
        ("It cost $1,200 for 5mg", "1200 5 mg"),
    ],
)
def test_text_is_found_by_its_words(text, query):
    for word in query.split():
        assert set() < set(terms(word)) <= set(terms(text)), word


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I can come", "I can't come"),
        ("I can come", "I cannot come"),
        ("5 mg", "50 mg"),
        ("1.5 mg", "5.1 mg"),
        ("ORD-1042 and INV-7", "ORD-7 and INV-1042"),
        ("C++", "C#"),
        ("काम", "कम"),
    ],
)
def test_different_statements_have_different_terms(one, other):
    assert set(terms(one)) != set(terms(other))


def test_stop_words_go_and_repeats_stay():
    assert terms("What is it? It's the cat, and the cats! 😀") == ["cat", "cat"]


def test_keywords_are_telling_surface_words():
    text = "Wow, thanks! I really moved to Lisbon for the climbing."
    assert keywords(text) == ["lisbon", "climbing", "moved"]
    assert keywords(text, limit=1) == ["lisbon"]


def test_names_are_proper_nouns_and_identifiers():
    text = "Great news. I told Dr. Okafor that Ana's ORD-1042 left Lisbon. Tell Ana, okay?"
    assert [name for name in names(text) if name != "Dr"] == ["Okafor", "Ana", "ORD-1042", "Lisbon"]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee paid 3.50, e.g. by card.", "Really?", "yes."],
        ['She said "Go!" and left... then came back.', "J. R. Smith did not."],
        ["1. Come at 5 p.m. on Friday.", "Bring 😀."],
        ["今天下雨。", "明天呢？"],
    ],
)
def test_sentences_end_where_a_reader_ends_them(expected):
    text = " ".join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text() | st.text("aB1_-./'+#,@: \n猫ก\u0301\u200d"))
def test_any_text_gives_terms_without_blanks(text):
    for word in (*terms(text), *keywords(text), *names(text)):
        assert word.split() == [word]


@pytest.mark.parametrize("forms", ["книга книгу", "δρόμος δρόμου", "किताब किताबें", "كتاب الكتاب"])
def test_inflections_share_a_term_where_the_script_names_the_language(forms):
    one, other = terms(forms)
    assert one == other
