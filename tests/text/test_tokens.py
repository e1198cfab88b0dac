import pytest

from memd.text.token_count import estimate_tokens

# Each text with its count under o200k_base.
ENGLISH = [
    ("I finally signed up for the pottery class, and the teacher said that my bowl was good.", 19),
    ("We should move the meeting to the afternoon if you have not heard back from them.", 17),
    ("My sister is getting married in the spring, so we are all saving up for the trip.", 19),
]
SOUTH_ASIAN = [
    ("ನಾನು ಕಳೆದ ವರ್ಷ ಬೆಂಗಳೂರಿಗೆ ಬಂದೆ", 8),
    ("ഞാൻ കൊച്ചിയിലാണ് താമസിക്കുന്നത്", 9),
    ("હું અમદાવાદમાં રહું છું", 7),
    ("ਮੈਂ ਪਿਛਲੇ ਸਾਲ ਨਵੀਂ ਨੌਕਰੀ ਸ਼ੁਰੂ ਕੀਤੀ", 19),
]
OTHERS = [
    ("龘靐齉爩鱻麤龗灪籱癵驫鸝", 25),
    ("Zbigniew prescribed hydrochlorothiazide and levothyroxine.", 15),
    ("Muutin viime keväänä Jyväskylään ja aloitin uudessa työpaikassa.", 23),
    ("Nilihamia Mombasa mwaka jana na ninafanya kazi hospitalini.", 16),
    ("Я переехала в Лиссабон прошлой весной.", 14),
    ("Ӕз цӕрын Дзӕуджыхъӕуы ӕмӕ кусын скъолайы", 29),
    ("我上个月搬到了里斯本，现在在一家软件公司工作。", 15),
    ("我對花生過敏，請記得提醒餐廳。", 15),
    ("先週、京都で美味しい抹茶を飲みました。", 16),
    ("ฉันย้ายไปเชียงใหม่เมื่อปีที่แล้ว", 11),
    ("지난주에 부산으로 이사했어요.", 10),
    ("갂갃갅갆갋갌갍갎갏갘갞갟", 24),
    ("ወደ አዲስ አበባ ተዛወርኩ", 29),
    ("def f(xs):\n    return {k: v[0] for k, v in xs.items() if v}\n", 24),
    ('{"id":1042,"ok":true,"at":"2023-05-07T10:00:00Z"}', 26),
    ("9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", 43),
    ("q83vEjRWeJCrze8SNFZ4kKvN7xI0VniQzXk2Lw9+Tg==", 35),
    ("3, 1, 4, 1, 5, 9, 2, 6, 5.35", 27),
    ("🎉🧑\u200d🚀🇵🇹🫠❤️", 16),
]


@pytest.mark.parametrize(("text", "count"), ENGLISH + SOUTH_ASIAN + OTHERS)
def test_estimate_is_not_under_the_real_count(text, count):
    assert estimate_tokens(text) >= count


def test_estimate_wastes_little_on_english():
    text = " ".join(text for text, _ in ENGLISH)
    assert estimate_tokens(text) <= 1.15 * sum(count for _, count in ENGLISH)


@pytest.mark.parametrize(("text", "count"), SOUTH_ASIAN)
def test_estimate_leaves_other_scripts_room_in_a_budget(text, count):
    assert estimate_tokens(text) <= 3 * count


def test_empty_text_is_free():
    assert estimate_tokens("") == 0
