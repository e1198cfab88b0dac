"""Vendors' token patterns, from the catalogue of MongoDB's Kingfisher.

Its own scanner takes longer to start than a hook may take in all, and is made for source code: it
misses a token that a full stop follows. So its patterns are copied once to a cache file, each with
the words that a match must contain, and a text is searched only with those whose words it has.
"""

import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import msgspec
import platformdirs

# These name an account, are meant to be published, or match far more than the secret.
_NOT_WANTED = re.compile(
    r"-id(\.\d)?$|public|pub-key|browser-api|posthog-project|kubernetes|jwt-base64|curl-auth-user"
    r"|private-key$|mongodb-connection|sensitive-url|gcp-service-account|gcp-application"
)
_END_IN_CODE = r"""(?:\\?['"\x60]|[\s;]|\\[nr]|$)"""
_END_IN_PROSE = r"(?:[^\w-]|$)"
_START_AFTER_ESCAPE = r"(?:\b|_|\\[nrt])"
_CACHE_NAME = "credential-patterns"


class Pattern(msgspec.Struct, array_like=True):
    name: str
    regex: str
    words: list[bytes]
    """A match has one of these, in any letter case."""


@cache
def patterns() -> list[Pattern]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(_cache_file().read_bytes(), type=list[Pattern])
    _save(found := _from_library())
    return found


def is_cached() -> bool:
    return os.access(_cache_file(), os.R_OK)


def fill_cache() -> None:
    """For a process that has the time, so that a hook finds the patterns ready."""
    if not is_cached():
        _save(patterns())


def _save(found: list[Pattern]) -> None:
    path = _cache_file()
    with suppress(OSError):  # A read-only disk costs only time.
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        draft.write_bytes(msgspec.msgpack.encode(found))
        draft.replace(path)
        for earlier in {*path.parent.glob(f"{_CACHE_NAME}-*")} - {path}:
            earlier.unlink(missing_ok=True)


def _cache_file() -> Path:
    """Named by the library's version and this file's text, so equal installations share it."""
    library = find_spec("kingfisher_sdk")
    assert library and library.origin
    # importlib.metadata would tell the version too, but a hook has no time to import it.
    installed = Path(library.origin).parents[1].glob("kingfisher_secret_scanner-*.dist-info")
    versions = " ".join(sorted(each.name for each in installed))
    stamp = zlib.crc32(versions.encode() + Path(__file__).read_bytes())
    return platformdirs.user_cache_path("memd") / f"{_CACHE_NAME}-{stamp:08x}"


def _from_library() -> list[Pattern]:
    from kingfisher_sdk import Rules

    rules, found = Rules(confidence="high"), []
    for rule in rules.metadata():
        name = rule["id"].partition(".")[2]
        if rule["visible"] and not _NOT_WANTED.search(name):
            regex = rules.detail(rule["id"])["pattern"].replace(_END_IN_CODE, _END_IN_PROSE)
            words = sorted(word.encode() for word in _needed_words(_parsed(regex)))
            if regex.startswith((r"\b(", r"(?i)\b(")):
                regex = regex.replace(r"\b", _START_AFTER_ESCAPE, 1)
            found.append(Pattern(name, regex, words))
    return found


def _parsed(regex: str) -> Any:
    """Only its literal words are wanted, so what Python's syntax lacks can be left out."""
    plain = re.sub(r"\(\?-?[ims]+\)", "", regex).replace(r"\z", "$")
    return _parser.parse(re.sub(r"\[:[a-z]+:\]", "a-z", plain))


def _needed_words(parts: Iterable[tuple[Any, Any]]) -> set[str]:
    """Words of which every match has one: the longest such, or only the empty word."""
    choices, word = [], ""
    for kind, value in parts:
        word = word + chr(value).lower() if kind is _parser.LITERAL else ""
        choices.append({word})
        if kind is _parser.SUBPATTERN or (kind is _parser.MAX_REPEAT and value[0] > 0):
            choices.append(_needed_words(value[-1]))
        elif kind is _parser.BRANCH:
            choices.append({word for branch in value[1] for word in _needed_words(branch)})
    return max(choices, key=lambda words: min(map(len, words)), default={""})
