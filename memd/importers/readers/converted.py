"""HTML, PDF and Word files as Markdown, through MarkItDown."""

import io
import re
import unicodedata
from importlib.util import find_spec
from pathlib import Path

from memd.errors import Invalid

_CONVERTERS = {
    ".html": "HtmlConverter",
    ".htm": "HtmlConverter",
    ".pdf": "PdfConverter",
    ".docx": "DocxConverter",
}
SUFFIXES = tuple(_CONVERTERS)
MOST_BYTES = 64 * 1024 * 1024

# What browsers take these declarations to mean.
_MEANT = {"iso-8859-1": "cp1252", "us-ascii": "cp1252", "utf-16": "utf-8"}
_END_OF_PAGE = re.compile(r"</(body|html)\s*>", re.IGNORECASE)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_UNMAPPED_GLYPH = re.compile(r"\(cid:[0-9]+\)")


def is_installed() -> bool:
    return find_spec("markitdown") is not None


def as_markdown(path: Path, encoding: str) -> str:
    from markitdown import StreamInfo, converters

    if path.stat().st_size > MOST_BYTES:
        raise Invalid(f"larger than the limit of {MOST_BYTES:,} bytes")
    suffix = path.suffix.lower()
    converter = getattr(converters, _CONVERTERS[suffix])()
    content = path.read_bytes()
    if suffix in (".html", ".htm"):
        # The converter drops what follows the page's end, which a browser shows.
        content = _END_OF_PAGE.sub("", _page_text(content, encoding)).encode()
    try:
        result = converter.convert(io.BytesIO(content), StreamInfo(charset="utf-8"))
    except Exception as error:  # noqa: BLE001 (each format's parser has errors of its own)
        cause = type(error).__name__
        raise Invalid(f"damaged, locked or not a {suffix} file ({cause})") from None
    text, title = str(result.markdown), " ".join((result.title or "").split())
    if suffix == ".pdf":
        return _as_letters(text)
    return f"# {title}\n\n{text}" if text and title not in text else text


def _page_text(content: bytes, encoding: str) -> str:
    """Decoded here, because the converter guesses at bytes that do not fit, and says nothing."""
    from bs4.dammit import EncodingDetector

    content, marked = EncodingDetector.strip_byte_order_mark(content)
    declared = EncodingDetector.find_declared_encoding(content, is_html=True) or ""
    try:
        return content.decode(marked or _MEANT.get(declared, declared) or encoding)
    except (LookupError, UnicodeError):
        if declared and not marked:
            raise Invalid(f"not text in the encoding that it declares, {declared}") from None
        raise


def _as_letters(text: str) -> str:
    """A PDF has glyphs. One may join two letters, or belong to none that its font names."""
    text, unmapped = _UNMAPPED_GLYPH.subn("\ufffd", text)
    if 2 * unmapped > len("".join(text.split())):
        raise Invalid("its fonts do not say which letters they show; run it through OCR first")
    return _LIGATURE.sub(lambda glyph: unicodedata.normalize("NFKC", glyph[0]), text)
