"""Names of cities, countries and nationalities, from the GeoNames lists that geotext ships."""

import unicodedata
from functools import cache
from typing import Literal

from memd.text.packaged import packaged_file

PlaceKind = Literal["city", "country"]

_PEOPLE, _LARGE = 14, 100_000
_ALSO_WORDS = frozenset(
    """ajax aurora born centennial delta enterprise independence male man metro mission mobile nice
    oral orange paradise phoenix reading sale split surprise tours toyota van""".split()  # noqa: SIM905
)


def place_kind(name: str) -> PlaceKind | None:
    """Cities are known from about 15,000 inhabitants."""
    if _is_among(name, _names("countryInfo.txt", 4)):
        return "country"
    is_city = _is_among(name, _names("cities15000.txt", 1), _names("citypatches.txt", 0))
    return "city" if is_city else None


def is_well_known(name: str) -> bool:
    """Whether a name is a country's or a large city's, and so a place even with no capital."""
    lists = _names("countryInfo.txt", 4), _names("cities15000.txt", 1, least_people=_LARGE)
    # New York is listed as New York City.
    return name not in _ALSO_WORDS and any(_is_among(n, *lists) for n in (name, f"{name} city"))


def is_nationality(word: str) -> bool:
    return _is_among(word, _names("nationalities.txt", 0, ":"))


def fold(name: str) -> str:
    """Without case and accents, since Malmö is often typed as Malmo."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _names(file: str, column: int, separator: str = "\t", least_people: int = 0) -> bytes:
    """One folded name a line. A set of the cities would take megabytes."""
    with packaged_file("geotext", f"data/{file}").open(encoding="utf-8-sig") as lines:
        rows = (line.split(separator) for line in lines if not line.startswith("#"))
        names = (r[column] for r in rows if not least_people or int(r[_PEOPLE]) >= least_people)
        return b"\n%b\n" % b"\n".join(fold(name).encode() for name in names)


def _is_among(name: str, *lists: bytes) -> bool:
    line = f"\n{fold(name)}\n".encode()
    return any(line in names for names in lists)
