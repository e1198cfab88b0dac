"""Whether a sentence gives away a password, a code or a card number.

Masking takes out only what is surely a credential, since it destroys text. This only keeps a
sentence from leading every prompt, so it can afford to guess. `python -m benchmarks.fit_secret`
fits it.
"""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.kinds.logistic import fitted

LIKELY = 0.5

_CARD = re.compile(r"(?<![\d.+-])[2-6](?:[ -]?\d){12,18}(?!\d)")
# A value that names a variable or stands for one is no secret.
_ASSIGNED = re.compile(
    r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token(?! ?= ?\d+\b)|(?:api|_)key)"
    r"""["']? ?= ?["']?(?![$<{\[*]|os\.|process\.|env\b|(?i:true|false|none|null)\b)[^\s"'`=]{4}"""
)
_PASSWORD = (
    r"pass?w|pass(?:code|phrase)|\b(?:pwd?|pin|cv[vc]|mdp|ssn|iban|creds)\b|kennwort|contrase"
    r"|mot de passe|senha|wachtwoord|has[łl]o|l[öo]senord|passord|adgangskode|salasana|heslo|parola"
    r"|jelszó|[şs]ifre|kata sandi|m[ậa]t kh[ẩa]u|парол|пин|κωδικ|密[码碼]"
    r"|パスワード|暗証|비밀번호|비번"
    r"|كلمة (?:السر|المرور)|رمز|סיסמ|पासवर्ड|รหัส"
)
_MAY_NAME_ONE = re.compile(
    rf"{_PASSWORD}|\bpass\b|c[oó]d(?:e\b|igo|ice)|\bclave|\bkey|token|secret|log ?in|credential"
    r"|combination|(?:seed|recovery) phrase|wallet|security|routing|sort code"
    r"|(?:account|card|passport|insurance) n|код"
)
_NUMBER, _JUMBLE = r"\d{3}", r"[a-z][-_!@#$%*]?\d|\d[a-z]{3}"
_SHAPES = [
    re.compile(shape)
    for shape in (
        _NUMBER,
        _JUMBLE,
        _PASSWORD,
        rf"(?:{_PASSWORD}).{{0,40}}?(?:{_NUMBER}|{_JUMBLE})",
        rf"(?:{_PASSWORD})\w{{0,8}}(?: \S+){{0,4}}(?: is|:| ist| es| est| [èé]) \S+$",
    )
]


def tell_secrets(sentences: Sequence[str]) -> list[bool]:
    likely: set[str] = set()
    if asked := list(filter(may_name_one, sentences)):
        likely.update(compress(asked, fitted("secret").chances(asked, shapes(asked)) >= LIKELY))
    return [
        text in likely or bool("=" in text and _ASSIGNED.search(text)) or _has_card_number(text)
        for text in sentences
    ]


def may_name_one(sentence: str) -> bool:
    """Only such a sentence is put to the model, which tells a secret from talk about secrets."""
    return bool(_MAY_NAME_ONE.search(sentence.lower()))


def shapes(sentences: Sequence[str]) -> Vectors:
    """Whether each has something like a value, a word for a password, and one after the other."""
    found = [[bool(shape.search(text.lower())) for shape in _SHAPES] for text in sentences]
    return np.array(found, np.float32)


def _has_card_number(text: str) -> bool:
    return any(_passes_luhn(number) for number in _CARD.findall(text))


def _passes_luhn(number: str) -> bool:
    digits = [int(each) for each in reversed(number) if each.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])) % 10 == 0
