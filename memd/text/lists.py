"""The lines of a bulleted or numbered list."""

import re

_BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)])[ \t]+|[•・]")
_MOST_ITEMS = 40


def is_item(sentence: str) -> bool:
    return bool(_BULLET.match(sentence))


def is_heading(sentence: str) -> bool:
    return sentence.rstrip("*").endswith((":", "："))


def without_bullet(sentence: str) -> str:
    return sentence[bullet.end() :] if (bullet := _BULLET.match(sentence)) else sentence


def bare_items(text: str) -> list[str]:
    """The items of a text that is a short list and nothing else."""
    if not is_item(text.lstrip()):
        return []
    lines = [line for line in map(str.strip, text.splitlines()) if line]
    is_list = len(lines) <= _MOST_ITEMS and all(map(is_item, lines))
    return list(map(without_bullet, lines)) if is_list else []
