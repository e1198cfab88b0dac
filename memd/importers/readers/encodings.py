"""Which encoding a text file is read in."""

import codecs
from pathlib import Path

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def encoding_of(file: Path, given: str) -> str:
    """A byte-order mark wins over `given`, as one folder may hold files of several encodings."""
    with file.open("rb") as stream:
        opening = stream.read(4)
    return next((name for mark, name in _MARKS.items() if opening.startswith(mark)), given)
