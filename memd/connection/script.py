"""Lua scripts, as commands."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


class Digest(str):
    """A script's SHA-1. It carries the source, so whoever sends it can also load it."""

    source: bytes


class Script:
    """Lua files, joined in order. Calling it gives a command for `call` or `batch`."""

    def __init__(self, *paths: Path | str) -> None:
        source = b"\n".join(Path(path).read_bytes() for path in paths)
        self._digest = Digest(hashlib.sha1(source, usedforsecurity=False).hexdigest())
        self._digest.source = source

    def __call__(self, keys: Sequence[str | bytes], args: Iterable[Any] = ()) -> tuple[Any, ...]:
        return ("EVALSHA", self._digest, len(keys), *keys, *args)


def loads_for(commands: Iterable[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """The commands that load each script among `commands`."""
    digests = {command[1] for command in commands if command[0] == "EVALSHA"}
    return [("SCRIPT", "LOAD", digest.source) for digest in digests]
