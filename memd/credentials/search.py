"""Where the credentials in a text are. Every search takes time in proportion to the text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

from memd.credentials.assignments import assigned_passwords

MASK = "[masked-secret]"

Span = tuple[int, int]

# No vendor's token is shorter. Most messages have no such run, and need no catalogue.
_LONG_RUN = re.compile(rb"(?<![\w+-])[\w+-]{17,}+")
_RANDOM = re.compile(rb"[0-9]|[a-zA-Z][A-Z]|[a-z]{17}")
_CAMEL_WORD = re.compile(rb"[A-Z][a-z]{2,}|\b[a-z]{3,}(?=[A-Z])")
_REACH = 160
"""How far a pattern may look around a run, for a vendor's name or the rest of a token."""
_NAMED_AS_SECRET = re.compile(rb"key|token|secret|passw|auth|credential|bearer|_pat\b", re.I)
_PICTURE_LINK = re.compile(rb"/[^\s/?#]*\.(?:jpe?g|png|gif|webp|avif|svg)\?(?:token|jwt)=\Z", re.I)

# What the catalogue lacks, or finds only in a whole file. The first group is the secret.
_URL_PASSWORD = re.compile(
    rb'://[^\s:/?#"<>\[]{0,256}+:(?![0-9]++[?#,;])([^\s/"<>]{1,2048})@(?=[\w\[$<{])'
)
_CURL_PASSWORD = re.compile(
    rb"""curl (?:(?!curl )[^|;&]){0,512}?(?<=\s)(?:-u|--user)"""
    rb"""[ =]?["']?[^\s:]{1,256}+:([^\s"']{1,2048})"""
)
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,32}[mK]")
_PLACEHOLDER = re.compile(rb"\$\{\w+\}|\$[A-Z_]+|\{+[\w.]*\}+|%s|\*+|" + re.escape(MASK.encode()))
_LINE_BREAK = rb"(?:\s|\\[nr])"
_PRIVATE_KEY = re.compile(
    rb"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?:%(gap)s++(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,120}+){0,4}+"
    rb"(?:(?:%(gap)s|>)*+[A-Za-z0-9+/=]{16,}+)++"
    rb"(?:(?:(?:%(gap)s|>)++[A-Za-z0-9+/=]++){0,2}(?:%(gap)s|>)*+-----END [A-Z0-9 ]{1,50}-----)?)"
    % {b"gap": _LINE_BREAK}
)
_OTHER_TOKENS = (
    re.compile(rb"""(?i:secret[ _-]?access[ _-]?key)(?: is)?[\s"'`:=\\]{1,8}([\w/+]{40,}+)"""),
    re.compile(rb"(sk-(?:ant-[a-z]{3,5}[0-9]{2}|proj|svcacct)-[\w-]{32,}+)"),
)


def may_have_credentials(text: bytes) -> bool:
    """A quick look. If it says no, `find` finds nothing."""
    text = _COLOUR.sub(b"", text)
    is_marked = b"PRIVATE KEY" in text or (b"://" in text and b"@" in text)
    is_named = _OTHER_TOKENS[0].search(text) or _CURL_PASSWORD.search(text)
    return is_marked or bool(is_named) or any(assigned_passwords(text)) or any(_stretches(text))


def find(text: bytes) -> list[Span]:
    """In order, and none overlaps another."""
    # A terminal's colour codes can stand inside a token, as when grep highlights its prefix.
    parts = _COLOUR.split(text)
    ends = list(accumulate(map(len, parts)))
    skipped = list(accumulate(map(len, _COLOUR.findall(text)), initial=0))
    return [
        (start + skipped[bisect_right(ends, start)], end + skipped[bisect_left(ends, end)])
        for start, end in _find_in_plain(b"".join(parts))
    ]


def _find_in_plain(text: bytes) -> list[Span]:
    passwords = (m for each in (_URL_PASSWORD, _CURL_PASSWORD) for m in each.finditer(text))
    spans = [m.span(1) for m in passwords if not _PLACEHOLDER.fullmatch(m[1])]
    spans += (m.span(1) for each in (_PRIVATE_KEY, *_OTHER_TOKENS) for m in each.finditer(text))
    spans += assigned_passwords(text)
    for start, end in _stretches(text):
        spans += ((start + low, start + high) for low, high in _tokens(text[start:end]))
    return _merged(sorted(span for span in spans if not _signs_a_picture(text, span)))


def _stretches(text: bytes) -> list[Span]:
    """The parts of a text that have something long and random in them."""
    runs = (run for run in _LONG_RUN.finditer(text) if _RANDOM.search(run[0]))
    return _merged([(max(run.start() - _REACH, 0), run.end() + _REACH) for run in runs])


def _tokens(text: bytes) -> Iterator[Span]:
    from memd.credentials.catalogue import patterns

    lower = text.lower()
    for pattern in patterns():
        if not any(map(lower.__contains__, pattern.words)):
            continue
        regex, position = _compiled(pattern.regex), 0
        while match := regex.search(text, position):
            groups = [match.span(number) for number in range(1, regex.groups + 1)]
            start, end = next((g for g in groups if g[1] - g[0] >= 16), match.span())
            # A commit hash near a vendor's name has no prefix, and nobody calls it a key.
            has_prefix = any(word and word in lower[start:end] for word in pattern.words)
            is_named = _NAMED_AS_SECRET.search(text, match.start(), start)
            if (has_prefix or is_named) and _is_random(text[start:end]):
                yield start, end
            position = max(end, match.start() + 1)


def _is_random(found: bytes) -> bool:
    return found.isascii() and bool(_RANDOM.search(found)) and not _is_name_in_code(found)


def _is_name_in_code(found: bytes) -> bool:
    in_words = sum(map(len, _CAMEL_WORD.findall(found)))
    return in_words > 0.7 * len(found) and len(re.findall(rb"[0-9]", found)) < 2


@cache
def _compiled(regex: str) -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # type: ignore[attr-defined]
    options.log_errors = False
    return re2.compile(regex.encode(), options)


def _signs_a_picture(text: bytes, span: Span) -> bool:
    """Such a JSON Web Token opens only that picture, and the link needs it."""
    start = span[0]
    is_web_token = text.startswith(b"eyJ", start)
    return is_web_token and bool(_PICTURE_LINK.search(text, max(start - 512, 0), start))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in spans:
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
