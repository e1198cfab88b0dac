"""A model's tokenizer, and how much of a text it can really read."""

import unicodedata
from collections import Counter
from functools import cached_property, lru_cache
from pathlib import Path

from tokenizers import Tokenizer


class Vocabulary:
    def __init__(self, file: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(file)).compile()
        bare, framed = self.encode("a"), self.encode("a", framed=True)
        start = framed.index(bare[0])
        self.head, self.tail = framed[:start], framed[start + len(bare) :]
        """The special tokens that the model expects around a text."""

    def encode(self, text: str, *, framed: bool = False) -> list[int]:
        return self._tokenizer.encode(
            text,
            add_special_tokens=framed,
            encode_special_tokens=True,  # A "[SEP]" that someone typed is text.
            padding=None,
            truncation=None,
        ).ids

    def readable(self, text: str, ids: list[int]) -> float:
        """The share of the text's letters that survive encoding, in scripts the model knows."""
        read = self._tokenizer.decode(ids)
        if not read.isascii():
            read = "".join(c for c in read if c.isascii() or _script(c) in self._scripts)
        return min(sum(map(str.isalnum, read)) / max(sum(map(str.isalnum, text)), 1), 1.0)

    @cached_property
    def _scripts(self) -> frozenset[str]:
        """The scripts in which the vocabulary has words. The others it can only spell."""
        size = self._tokenizer.get_vocab_size()
        sample = range(0, size, max(size // 8000, 1))
        tokens = (self._tokenizer.decode([token]).strip("# ") for token in sample)
        words = Counter(_script(token[0]) for token in tokens if len(token) > 1)
        return frozenset(script for script, count in words.items() if count > len(sample) / 700)


@lru_cache(maxsize=1 << 13)
def _script(character: str) -> str:
    # "KATAKANA-HIRAGANA PROLONGED SOUND MARK" counts as katakana.
    return unicodedata.name(character, "").replace("-", " ").partition(" ")[0]
