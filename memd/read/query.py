"""Understanding a question: its words, whom and when it asks about, and what answer it wants.

The patterns are English. A question in another language keeps its words, speakers and dates.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from enum import Flag, auto

from msgspec import Struct, field

from memd import wire
from memd.read.focus import Focus, focus_on
from memd.read.recap import Recap, looking_back, recap_of
from memd.read.tense import Tense, tense_of
from memd.read.typed import is_question, respelled, without_openers
from memd.store.ids import speaker_digest
from memd.store.times import micros
from memd.text.dates.find import Period, find_periods
from memd.text.english import FILLERS, RELATION, STOP_WORDS
from memd.text.scripts import UNSPACED
from memd.text.small_talk import is_small_talk
from memd.text.words import keywords, names, terms
from memd.wire.zones import in_zone

_EPOCH = date(1970, 1, 1)
_MOST_TERMS = 48
_MOST_PERIODS = 4
_MOST_SPEAKERS = 4
_CROWD = 8
_EMBEDDED_CHARACTERS = 2000
_BACKGROUND_CHARACTERS = 600
_BACKGROUND_TERMS = 128
# What the rest of a long query weighs, beside a question that stands alone, beside a last
# sentence that asks nothing, and beside words that cannot be understood without it.
_ASIDE, _AS_SETTING, _AS_SUBJECT = 0.2, 0.6, 1.5
_WINDOW_CHARACTERS = 500
_BORROWED_WORDS = 8
# The weights of terms that may well be missing from the answer.
_WEAK = 0.5
_FAINT = 0.25

_FILLERS = frozenset(terms(" ".join(FILLERS)))
# These mostly frame a question, and say nothing of its subject.
_FRAMING = frozenset(
    terms(
        "many much long often likely name please tell say mention remind remember "
        "recall wonder talk discuss chat conversation earlier previous "
        "usually normally typically currently nowadays lately"
    )
)
_SORT_OF = re.compile(r"\b(?:kind|type|sort)s? of\b", re.IGNORECASE)


class Wants(Flag):
    TIME = auto()
    AMOUNT = auto()
    NAME = auto()
    TWO_HOPS = auto()
    """It describes its subject, as in "my sister's employer", where a note would name it."""
    THESE_WORDS = auto()
    """It is a few words to look up, and no question."""
    ASKERS_WORDS = auto()
    AGENTS_WORDS = auto()
    OWN_FACT = auto()
    """It asks about the asker, and about nobody else."""
    HELP = auto()
    """It sets a task, tells of a problem or asks how, and does not ask for a fact."""


_WANTS = {
    Wants.TIME: r"\bwhen\b|\bhow long\b|\bago\b|\b(?:what|which) (?:date|year|month|day|time)\b",
    Wants.AMOUNT: r"\bhow (?:many|much|often|long|old|big|far|fast)\b",
    Wants.NAME: r"\b(?:where|who|which|names?|called)\b",
    Wants.TWO_HOPS: r"\w(?<!what|here|when|that)(?<!who|how|why)'s \w"
    r"|\b(?:does|did) (?:my|our|the) "
    r"|\bthe \w+ (?:that|which|who|whose|where|i|we)\b|\bthe (?:\w+ )?\w+[eo]r (?:of|for)\b",
    Wants.ASKERS_WORDS: r"\b(?:i|my)\b",
    Wants.AGENTS_WORDS: r"\b(?:did|have|had) you\b|\byour\b"
    r"|\byou(?:'ve| had| have)? (?:\w+[^e\W]ed|said|told|gave|wrote|made|found|ran|chose)\b",
}
_ASKS_FOR_HELP = re.compile(
    r"\b(?:why|how (?:do|did|can|to|should)|what \w+ (?:i|we|you) do|fix)\b"
)
_POINTS_BACK = re.compile(
    r"^\W*(?:and|what about|how about)\b|\b(?:it|its|he|she|they|him|her|them|his|their)\b"
    r"|\b(?:that|this|those|these|there|then)(?: one)?\W*$|\b(?:is|was|did|does|about) that\b"
    r"|[那它他她]|それ|そこ"
)
_SOMEBODY_ELSE = re.compile(
    rf"\b(?:{RELATION}|who|whom|family|anyone|everyone|child|children|baby|eldest|oldest|youngest"
    r"|spouse|folks|nan|(?:kid|boy|girl|sibling|relative|grandparent|in-law)s?)\b"
)
_POINTS_AT_IT = re.compile(r"\b(?:this|these|above|below|following|here)\b")
_IDENTIFIER = re.compile(r"\w[_/:.]{1,3}\w\w|[A-Za-z]-?\d|\d[a-f]+\d|[a-z]{2}[A-Z][a-z]|\d{5}")
# In scripts that use no spaces, a name may touch the next letter.
_LETTER = re.compile(rf"[^\W{UNSPACED}]")


class Background(Struct):
    """What a long query has besides its question."""

    text: str = ""
    """The part to embed."""
    terms: dict[str, float] = {}
    """Those that may be worth looking up, each with its weight."""
    weight: float = 0
    """What it all counts for, if the question counts for 1."""
    identifiers: list[str] = []
    """Those among its terms, unless the question stands alone."""


class Query(Struct, kw_only=True):
    text: str
    """What is embedded."""
    terms: dict[str, float]
    """Each with its weight. A speaker's name has none: it says who, and not what."""
    identifiers: list[str]
    """The terms that must be matched whole."""
    speakers: list[int]
    """In the order named."""
    days: list[tuple[int, int]]
    """The first and last day, counted from 1970, of each period named."""
    spans: list[tuple[int, int]]
    """When each of those starts and when it is over, on the asker's clocks."""
    now: datetime
    wants: Wants
    tense: Tense
    is_small_talk: bool
    """Such as "ok, go on", which no note answers, however like it."""
    names: list[str] = []
    """The `speakers`, as they are stored."""
    name_terms: list[str] = []
    is_in_crowd: bool = False
    """So many speak in the space that a search may find nothing of any one of them."""
    recap: Recap | None = None
    background: Background = field(default_factory=Background)


def understand(
    asked: str | None,
    window: Sequence[wire.StoredTurn],
    speakers: Sequence[str],
    now: datetime,
    zone: str | None = None,
) -> Query:
    """With no question, the window's last turns stand for one."""
    now = in_zone(now, zone)
    focus = focus_on(asked) if asked else Focus(_last_words(window, 3), "", asks=False)
    text = respelled(focus.question, speakers)
    lower = without_openers(text.lower().strip()) if asked else ""
    periods = find_periods(text, now, guess=True)[:_MOST_PERIODS] if asked else []
    named = _find_speakers(text, speakers) if asked else {}
    is_in_crowd = len(speakers) > _CROWD
    people = [each for name, each in named.items() if _is_person(name, each, lower, is_in_crowd)]

    asks = is_question(_replaced(lower, [each.lower() for each in people], "i", "my"))

    subject = _without(text, [period.phrase for period in periods])
    weights = _weigh(_without(subject, people))
    telling = sum(weight == 1 for weight in weights.values())
    embedded = _in_first_person(subject, people) if weights else text
    for term in terms(" ".join(period.phrase for period in periods)):
        weights.setdefault(term, _FAINT)
    for term in terms(" ".join(people)):
        weights.setdefault(term, 0 if telling else _WEAK)

    only_chats = not named and is_small_talk(text)
    is_slight = (telling <= 2 or len(text) <= 10) and not named and not names(text)
    points_back = bool(_POINTS_BACK.search(lower))
    # "And yesterday?" has the subject of the turn before it.
    may_recap = asked and not only_chats and not (points_back and (window or focus.background))
    rest = _without(subject, list(named.values()))
    recap = recap_of(rest, names_period=bool(periods), is_question=asks) if may_recap else None
    if recap:
        periods = [looking_back(period, lower, now.date()) for period in periods]
    leans = is_slight and not recap and (only_chats or not weights or points_back)
    if asked and leans and not focus.background:
        before = [turn for turn in window if turn.text.strip() != asked]
        borrowed = " ".join(keywords(_last_words(before, 2), _BORROWED_WORDS))
        embedded = f"{embedded} {borrowed}".strip()
        weights = dict.fromkeys(terms(borrowed), _WEAK) | weights

    identifiers = {_longest_term(word) for word in text.split() if _IDENTIFIER.search(word)}
    # Of a long query's terms, all but the question's own are chosen later, by their rarity.
    kept = sorted(weights, key=lambda term: (term not in identifiers, -len(term)))[:_MOST_TERMS]
    is_vague = leans or not telling or (telling <= 4 and bool(_POINTS_AT_IT.search(lower)))
    return Query(
        text=embedded[:_EMBEDDED_CHARACTERS],
        terms={term: weights[term] for term in kept},
        identifiers=[term for term in kept if term in identifiers],
        speakers=[speaker_digest(name) for name in named],
        days=[((each.start - _EPOCH).days, (each.end - _EPOCH).days) for each in periods],
        spans=[_span(period, now, zone) for period in periods],
        now=now,
        wants=_wants(lower, is_question=asks, names_someone=bool(named), names_time=bool(periods)),
        tense=Tense.PAST if recap else tense_of(lower, names_period=bool(periods)),
        is_small_talk=only_chats and not focus.background,
        names=list(named),
        name_terms=terms(" ".join(named.values())),
        is_in_crowd=is_in_crowd,
        recap=recap,
        background=Background() if recap else _background(focus, kept, is_vague=is_vague),
    )


def _span(period: Period, now: datetime, zone: str | None) -> tuple[int, int]:
    def on_the_clocks(day: date, hour: time) -> int:
        # Summer time may have begun or ended between that day and now.
        then = in_zone(datetime.combine(day, hour, now.tzinfo), zone)
        return micros(datetime.combine(day, hour, then.tzinfo))

    return on_the_clocks(period.start, time.min), on_the_clocks(period.end, time.max) + 1


def _background(focus: Focus, taken: Sequence[str], *, is_vague: bool) -> Background:
    if not focus.background:
        return Background()
    # What stands nearest to the question comes first, but an identifier counts wherever it is.
    lines = focus.background.splitlines()[::-1]
    words = (word for line in lines for word in line.split())
    identifiers = list({_longest_term(word): None for word in words if _IDENTIFIER.search(word)})
    weights = _weigh("\n".join(lines))
    wanted = dict.fromkeys([*identifiers[: _BACKGROUND_TERMS // 4], *weights])
    kept = [term for term in wanted if term in weights and term not in taken][:_BACKGROUND_TERMS]
    return Background(
        focus.background[-_BACKGROUND_CHARACTERS:],
        {term: weights[term] for term in kept},
        _AS_SUBJECT if is_vague else _ASIDE if focus.asks else _AS_SETTING,
        [term for term in identifiers if term in kept] if is_vague or not focus.asks else [],
    )


def _last_words(window: Sequence[wire.StoredTurn], turns: int) -> str:
    return "\n".join(turn.text[-_WINDOW_CHARACTERS:] for turn in reversed(window[-turns:]))


def _find_speakers(text: str, speakers: Sequence[str]) -> dict[str, str]:
    """The speakers that a text names, in full or by their first name, and how it spells each."""
    # Full names come last and win, so "Agent 7" does not name all whose first name is "Agent".
    forms = {name.partition(" ")[0]: name for name in reversed(speakers)}
    forms |= {name: name for name in speakers}
    lower, found = text.lower(), {}
    for form in sorted((form for form in forms if form.lower() in lower), key=len):
        # "Will" is a name, and "will" is not.
        is_word = form.lower() in STOP_WORDS or form.lower() in FILLERS
        if len(form) < 2 or (is_word and (form != forms[form] or form.islower())):
            continue
        if match := next(_whole(form, text, 0 if is_word else re.IGNORECASE), None):
            found[match.start()] = forms[form], match[1]
    return dict(found[start] for start in sorted(found)[:_MOST_SPEAKERS])


def _is_person(name: str, spelling: str, lower: str, is_in_crowd: bool) -> bool:
    """In lower case, the name of Bill or of an agent called "shell" may also be a plain word."""
    if not spelling.islower():
        return True
    is_a_thing = re.search(rf"\b(?:the|an?|my|our|your|this|that) {re.escape(spelling)}", lower)
    return not is_a_thing and (is_in_crowd or not name.islower())


def _whole(phrase: str, text: str, flags: int = 0) -> Iterator[re.Match[str]]:
    """Where a phrase stands as words of its own, with any "'s" after it."""
    # Putting the large class of letters in each phrase's pattern would take a millisecond.
    for match in re.finditer(f"({re.escape(phrase)})('s)?", text, flags):
        start, end = match.span(1)
        if not (start and _LETTER.match(text, start - 1)) and not _LETTER.match(text, end):
            yield match


def _replaced(text: str, phrases: Sequence[str], plain: str, possessive: str) -> str:
    for phrase in phrases:
        for match in reversed(list(_whole(phrase, text))):
            text = text[: match.start()] + (possessive if match[2] else plain) + text[match.end() :]
    return text


def _without(text: str, phrases: Sequence[str]) -> str:
    return _replaced(text, phrases, " ", " ")


def _in_first_person(text: str, people: Sequence[str]) -> str:
    """People call themselves "I", so "Where does I live?" is nearer to Ana's own words."""
    return _replaced(text, people, "I", "my") if text.isascii() else text


def _weigh(text: str) -> dict[str, float]:
    framing = _FRAMING.union(terms(" ".join(_SORT_OF.findall(text))))
    return {
        term: _FAINT if term in framing else _WEAK if term in _FILLERS else 1
        for term in terms(text)
    }


def _longest_term(word: str) -> str:
    return max(terms(word), key=len, default="")


def _wants(lower: str, *, is_question: bool, names_someone: bool, names_time: bool) -> Wants:
    wants = Wants(0)
    for want, pattern in _WANTS.items():
        if re.search(pattern, lower):
            wants |= want
    if 0 < len(lower.split(maxsplit=3)) <= 3 and not (is_question or names_time):
        wants |= Wants.THESE_WORDS
    if not is_question or _ASKS_FOR_HELP.search(lower):
        wants |= Wants.HELP
    if names_someone or Wants.AGENTS_WORDS in wants:
        wants &= ~Wants.ASKERS_WORDS
    if is_question and Wants.ASKERS_WORDS in wants and not _SOMEBODY_ELSE.search(lower):
        wants |= Wants.OWN_FACT
    return wants
