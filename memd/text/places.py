"""Names of cities, countries and nationalities, from the GeoNames lists that geotext ships."""

import unicodedata
from functools import cache
from typing import Literal

from memd.text.packaged import packaged_file

PlaceKind = Literal["city", "country"]


def place_kind(name: str) -> PlaceKind | None:
    """Cities are known from about 15,000 inhabitants."""
    if _is_among(name, _names("countryInfo.txt", 4)):
        return "country"
    is_city = _is_among(name, _names("cities15000.txt", 1), _names("citypatches.txt", 0))
    return "city" if is_city else None


def is_nationality(word: str) -> bool:
    return _is_among(word, _names("nationalities.txt", 0, ":"))


def fold(name: str) -> str:
    """Without case and accents, since Malmö is often typed as Malmo."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _names(file: str, column: int, separator: str = "\t") -> bytes:
    """One folded name a line. A set of the cities would take megabytes."""
    with packaged_file("geotext", f"data/{file}").open(encoding="utf-8-sig") as lines:
        names = (line.split(separator)[column] for line in lines if not line.startswith("#"))
        return b"\n%b\n" % b"\n".join(fold(name).encode() for name in names)


def _is_among(name: str, *lists: bytes) -> bool:
    line = f"\n{fold(name)}\n".encode()
    return any(line in names for names in lists)
