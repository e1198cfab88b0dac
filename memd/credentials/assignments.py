"""Passwords that are assigned to a name, as in `.env`, shell and compose files.

A mask is for good, so a value that may be code or a placeholder is left as it is.
"""

import re
from collections.abc import Iterator

_ASSIGNMENT = re.compile(
    rb"""
    (?P<name> (?i: pass(?:word|wd|phrase) ) | _PASS | _PWD ) (?: \\?["'] )?
    (?P<sign> [ ]{0,8}+ (?: = | :(?=[ "'\\]) ) [ ]{0,8}+ )
    (?: \\?(?P<quote>["']) (?P<quoted> (?: (?!(?P=quote)) [^\\\r\n] ){4,128}+ ) \\?(?P=quote)
        # Printable ASCII and accented letters, up to a quote, an escaped line break, the next
        # command or the next assignment.
      | (?P<bare> (?: (?! && | \|\| | [&,|] [\w.]{1,64}+ = )
            (?: [^\0-\x20\x7f-\xff"'`;\\] | \\(?![nrt"'\s]) | [\xc3-\xc5]. ) ){4,1024}+ )
    )""",
    re.VERBOSE,
)
_STANDS_FOR_ANOTHER = re.compile(
    rb"""
      ^[\s$%<{\[(/~.,+=*&!\\] | \{\w*\} | :// | \[masked-  # A template or a path.
    | \$ (?: [{(] | [A-Z][A-Z0-9_]*+(?![a-z]) )
    | ^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$ | ^[A-Z]+_[A-Z0-9_]+$  # Another variable.
    | ^(?i: true|false|none|null|nil|undefined|required|optional|prompt|\d{1,5}|0x\w+|x+ )[*?]*$
    | ^\d{4}-\d\d-\d\d
    | ^(?=\D*$) .* (?i: pass|pwd|secret|your|change|example|here|redacted|placeholder|todo )
    """,
    re.VERBOSE,
)
_CALL_OR_INDEX = re.compile(rb"[\w.:?>+*/%|-]*+[(\[{<]")
_SETTING = re.compile(rb"[\w.-]*(?i:password) ?= ?|[ ]+(?:- )?[\w.-]*(?i:password): +")
_TYPE_OR_VARIABLE = re.compile(
    rb"(?i:pass|pw|secret)|^(?:[A-Z][a-z]+\d*){2,}$|^[a-z]+_|^(?:u?int|bytes|str|utf)\d+$"
)
_LETTERS_AND_DIGITS = re.compile(rb"(?=.*[A-Za-z])(?=.*[0-9])\S+")
_NOT_IN_CODE = re.compile(rb"[!@#]")
_LABEL_OR_ROUTE = re.compile(rb"[ /]")
_CLOSING = b".,:)]}"
_LEAST_UNDER_A_SHORT_NAME = 6
_LONGEST_NAME = 128


def assigned_passwords(text: bytes) -> Iterator[tuple[int, int]]:
    for match in _ASSIGNMENT.finditer(text):
        group = "quoted" if match["quoted"] else "bare"
        value = match["quoted"] or match["bare"].rstrip(_CLOSING)
        if value and not _STANDS_FOR_ANOTHER.search(value) and _is_password(match, value):
            yield match.start(group), match.start(group) + len(value)


def is_assigned_password(name: str, value: str) -> bool:
    """Whether the whole of a value that is kept under this name is a password."""
    text = f'{name}="{value}"'.encode(errors="surrogatepass")
    whole = len(text) - len(value.encode(errors="surrogatepass")) - 1, len(text) - 1
    return whole in assigned_passwords(text)


def _is_password(match: re.Match[bytes], value: bytes) -> bool:
    """The less it is like an environment variable, the more its value must look like a secret."""
    name, sign, bare = match["name"], match["sign"], match["bare"]
    if bare and _CALL_OR_INDEX.match(bare):
        return False
    # `RENDER_PASS` holds no password, and `f(PASSWORD=given)` is code.
    if name.isupper() and name.startswith(b"PASS") and sign == b"=":
        is_quoted_word = not bare and (name == b"PASSPHRASE" or not _LABEL_OR_ROUTE.search(value))
        if is_quoted_word or bare in (value, value + b"."):
            return True
    if name.startswith(b"_") and len(value) < _LEAST_UNDER_A_SHORT_NAME:
        return False
    if not _LETTERS_AND_DIGITS.fullmatch(value):
        return False
    if not bare:
        return True
    if name.isupper():
        is_type = match.string.startswith(b" =", match.end())
        is_yaml = sign.startswith(b":") and bare == value and not is_type
        if sign == b"=" or is_yaml:
            return True
    return (b"=" in sign and bool(_NOT_IN_CODE.search(value))) or _is_setting(match, value)


def _is_setting(match: re.Match[bytes], value: bytes) -> bool:
    """Whether it is a whole line of an INI or properties file, or an indented one of YAML."""
    text, (start, end) = match.string, match.span("bare")
    before = text[max(start - _LONGEST_NAME, 0) : start].rpartition(b"\n")[2]
    ends_line = match["bare"] == value and text[end : end + 1] in (b"", b"\r", b"\n")
    is_long = len(value) >= _LEAST_UNDER_A_SHORT_NAME
    is_secret = is_long and not _TYPE_OR_VARIABLE.search(value)
    return ends_line and is_secret and bool(_SETTING.fullmatch(before))
