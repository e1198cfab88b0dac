from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memd.read.query import Wants, understand
from memd.read.tense import Tense
from memd.store.ids import speaker_digest

NOW = datetime(2025, 6, 11, 12, tzinfo=UTC)


def read(text, speakers=(), window=()):
    return understand(text, [SimpleNamespace(text=said) for said in window], speakers, NOW)


@pytest.mark.parametrize(
    ("text", "speakers", "named"),
    [
        ("What did Ben tell ana?", ["Ana", "Ben"], ["Ben", "Ana"]),
        ("Where is Ana’s bike?", ["Ana Silva"], ["Ana Silva"]),
        ("Who bought a banana?", ["Ana"], []),
        ("When will it rain?", ["Will"], []),
        ("Where does Will live?", ["Will"], ["Will"]),
        ("What did Agent 7 find?", ["Agent 1", "Agent 7"], ["Agent 7"]),
        ("李明住在哪里？", ["李明", "王芳"], ["李明"]),
        ("What did a.*b say?", ["a.*b", "(("], ["a.*b"]),
    ],
)
def test_speakers_are_found_in_the_order_named(text, speakers, named):
    assert read(text, speakers).speakers == [speaker_digest(name) for name in named]


def test_a_speakers_name_says_who_and_not_what():
    query = read("Where is Ana's bike?", ["Ana"])
    assert query.text == "Where is my bike?"
    assert query.terms == {"bike": 1, "ana": 0}


def test_a_name_that_is_also_a_word_stays_in_the_question():
    query = read("Why did the shell script fail?", ["Shell"])
    assert query.text == "Why did the shell script fail?"
    assert query.terms["shell"] == 1


def test_dates_count_from_the_time_of_asking():
    day = (date(2025, 6, 10) - date(1970, 1, 1)).days
    assert read("What did I cook yesterday?").days == [(day, day)]


@pytest.mark.parametrize(
    ("text", "wants"),
    [
        ("When is the launch?", Wants.TIME),
        ("How much did I pay?", Wants.AMOUNT | Wants.ASKERS_WORDS | Wants.OWN_FACT),
        ("What did you tell me about taxes?", Wants.AGENTS_WORDS),
        ("pottery class", Wants.THESE_WORDS | Wants.HELP),
        ("Why is the sky blue?", Wants.HELP),
        ("What colour is the sky?", Wants(0)),
    ],
)
def test_the_kind_of_answer_is_read_from_the_question(text, wants):
    assert read(text).wants == wants


def test_identifiers_are_told_from_hyphenated_words():
    query = read("Is MAX_RETRY_COUNT behind the follow-up on (ORD-1042)?")
    assert set(query.identifiers) == {"max_retry_count", "ord-1042"}


def test_only_a_follow_up_borrows_from_the_window():
    window = ["Tell me about the pottery class", "and where was that?"]
    assert "potteri" in read("and where was that?", window=window).terms
    for text in "Where is the book that Ana lent me?", "What do I like?", "Is there milk?":
        assert "potteri" not in read(text, window=window).terms


@pytest.mark.parametrize("text", ["ok, go on", "Thanks!", "yes please", "sounds good", "👍"])
def test_small_talk_is_known(text):
    assert read(text).is_small_talk


@pytest.mark.parametrize(
    "text", ["What do I like?", "tea", "京都", "Ana", "Do we use Go?", "do we still use make", "Go"]
)
def test_a_slight_question_is_not_small_talk(text):
    assert not read(text, ["Ana"]).is_small_talk


def test_a_long_query_keeps_its_identifier_among_a_bounded_number_of_terms():
    words = " ".join(f"longword{a}{b}" for a in "bcdfghjklm" for b in "bcdfghjklm")
    query = read(f"{words} E42 {words}")
    assert len(query.terms) <= 48
    assert query.background.identifiers == ["e42"]


@given(st.text(min_size=1), st.lists(st.text(min_size=1), max_size=3))
def test_any_text_is_understood(text, speakers):
    query = read(" ".join([text, *speakers]), speakers, [text])
    assert set(query.identifiers) <= set(query.terms)
    assert set(query.speakers) <= set(map(speaker_digest, speakers))


@pytest.mark.parametrize(
    ("text", "tense"),
    [
        ("where do i train on monday nights", Tense.PRESENT),
        ("where did i train on monday night", Tense.DATED),
        ("Is my rent higher than it was previously?", Tense.PRESENT),
        ("What was my rent previously?", Tense.EARLIER),
        ("what's my previous address", Tense.EARLIER),
    ],
)
def test_a_habit_or_a_comparison_is_about_the_present(text, tense):
    assert read(text).tense is tense


@pytest.mark.parametrize(
    ("typed", "tidy"),
    [
        ("whats my rent", "What's my rent?"),
        ("wheres my passport", "Where's my passport?"),
        ("whos my dentist", "Who's my dentist?"),
        ("whens the launch", "When is the launch?"),
        ("whats anas address", "What's Ana's address?"),
        ("whats the book im reading", "What's the book I'm reading?"),
        ("what dont i eat", "What don't I eat?"),
        ("whats on tomorrow", "What's on tomorrow?"),
        ("what happend yesterday", "What happened yesterday?"),
        ("wat did we talk abt last time", "What did we talk about last time?"),
        ("whered we leave off", "Where did we leave off?"),
        ("Where'd I live before?", "Where did I live before?"),
        ("what did u say about tax", "What did you say about tax?"),
        ("did we talk yesterday", "Did we talk yesterday?"),
        ("wasnt i vegan before", "Wasn't I vegan before?"),
        ("do i smoke", "Do I smoke?"),
        ("is ana vegan", "Is Ana vegan?"),
        ("can ana swim", "Can Ana swim?"),
        ("so did i sell the bike", "Did I sell the bike?"),
        ("أين أسكن؟", "أين أسكن?"),
        ("我住在哪里", "我住在哪里？"),
    ],
)
def test_a_question_is_read_alike_however_it_is_typed(typed, tidy):
    one, other = read(typed, ["Ana"]), read(tidy, ["Ana"])
    for part in "terms", "wants", "tense", "recap", "days", "names":
        assert getattr(one, part) == getattr(other, part), part


@pytest.mark.parametrize(
    "text",
    [
        "Was war im Mai los?",
        "wat is mijn adres",
        "le livre dont je parle",
        "when did we see angkor wat",
        "what is in src/im/ive.py",
        "Where did I meet Jony Ive?",
        "what is u in the formula",
        "when are bills due",
    ],
)
def test_words_that_only_look_like_hasty_english_stay(text):
    query = read(text, ["Bill"])
    assert (query.text, query.names) == (text, [])


@pytest.mark.parametrize(
    "text", ["do the dishes", "can you set up the deploy", "was getting EADDRINUSE", "did it again"]
)
def test_a_task_or_a_complaint_that_opens_with_a_verb_still_asks_for_help(text):
    assert Wants.HELP in read(text).wants


@pytest.mark.parametrize("last", ["However, keep it short.", "Whole sentences, please."])
@pytest.mark.parametrize("question", ["Where is my bike?", "wheres my bike"])
def test_a_word_that_begins_like_a_question_word_asks_nothing(question, last):
    text = "\n".join([question, "Some notes follow.", "They are long.", last])
    assert read(text).terms == {"bike": 1}
