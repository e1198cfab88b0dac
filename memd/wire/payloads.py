"""Pictures and other files that are written into a text, as `data:` URLs. They hold no words."""

import re

_DATA_URL = re.compile(
    r"(data:[\w.+/-]{0,100}+(?:;[\w.=-]{1,60}){0,4};base64,)"
    r"[A-Za-z0-9+/]{60,}+(?:\r?\n[A-Za-z0-9+/]{60,}+)*+(?:\r?\n[A-Za-z0-9+/]*+=)?={0,2}"
)


def without_payloads(text: str) -> str:
    return _DATA_URL.sub(r"\1…", text) if ";base64," in text else text


def around_payloads(text: str) -> list[tuple[int, int]]:
    """The stretches before, between and after them."""
    edges = [0, *(edge for url in _DATA_URL.finditer(text) for edge in url.span()), len(text)]
    return list(zip(edges[::2], edges[1::2], strict=True))
