"""What the words of a question weigh when it is not in English."""

from datetime import UTC, datetime

import pytest

from memd.read.other_languages import in_its_language
from memd.read.query import understand
from memd.text.words import terms


def understood(asked):
    return understand(asked, [], [], datetime(2026, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("asked", "telling", "common"),
    [
        ("Wo steht mein Fahrrad im Winter?", "Fahrrad", "mein"),
        ("Gdzie jest mój stary rower?", "rower", "gdzie"),
        ("Где стоит мой велосипед?", "велосипед", "где"),
        ("自転車はどこに置いていますか？", "自転", "どこ"),
    ],
)
def test_a_languages_common_words_weigh_less(asked, telling, common):
    weights = in_its_language(understood(asked), asked).terms
    assert weights[terms(telling)[0]] > 2 * weights[terms(common)[0]] > 0


def test_a_word_in_characters_weighs_as_one_word():
    weights = in_its_language(understood("房租"), "房租").terms
    assert sum(weights.values()) == pytest.approx(1)


def test_an_english_word_is_not_taken_for_another_languages_stop_word():
    asked = "Which car did my son put the war hat in?"
    assert in_its_language(understood(asked), asked) == understood(asked)
