"""The features that say whether a candidate is on the question's subject.

Most are 0 to 1 and relative to the best candidate, so that they mean the same for any question,
size of space and embedder.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from memd.read.query import Wants
from memd.read.rank.measures import Features, Measures, Places, shares
from memd.read.retrieve.matches import Numbers, closeness_in_time, turn_range
from memd.read.tense import Tense
from memd.store.records import labels
from memd.store.records.rows import Mask
from memd.text.traits import Trait

_Named = Iterator[tuple[str, Numbers | Mask]]

_LEADERS = 8
_PIECES_OF_A_MESSAGE = 3
# A turn counts once for each of these distances that it is within.
_RINGS = np.array([[0], [1], [2], [4]])
# The sum of the rarities of a question's words, for a usual question and for a very long one.
_USUAL_INFORMATION, _MOST_INFORMATION = 15, 25
_IDLE_KINDS = labels.kind_code("request"), labels.kind_code("chatter")
_ANSWERS = {
    Wants.TIME: Trait.TIME | Trait.DURATION,
    Wants.AMOUNT: Trait.NUMBER,
    Wants.NAME: Trait.NAME,
}
_TELLING = {
    Trait.ONLY_ASKS: -1.0,
    Trait.ENDS_ASKING: -0.5,
    **dict.fromkeys([Trait.NUMBER, Trait.NAME, Trait.TIME, Trait.DEED], 0.25),
}
# A rough ranking, which only has to find the leaders that the other features compare with.
_FIRST_GUESS = {
    "meaning.matter": 3.0,
    "meaning.generic": -3.0,
    "words.around": 3.0,
    "words.first_mention": 1.0,
    "neighbours.meaning": 1.0,
    "neighbours.question": 1.0,
    "speaker.named": 2.5,
    "speaker.long_turn": 2.0,
    "dates.named": 3.0,
    "answer.type": 1.0,
    "style.length": 2.0,
    "style.tells": 0.7,
}


class Subject(NamedTuple):
    features: Features
    belief: Numbers
    """Each candidate's chance of being the answer, at a first guess."""
    leaders: Places
    """The likeliest of them, best first."""


def measure(m: Measures, fixed: Numbers) -> Subject:
    """`fixed` is what the rules add to each candidate."""
    found: Features = {}
    for group in _meaning, _words, _speaker, _dates, _style, _question:
        found |= {name: np.asarray(value, np.float64) for name, value in group(m)}
    belief = shares(sum((weight * found[name] for name, weight in _FIRST_GUESS.items()), fixed))
    leaders = np.argsort(-belief)[:_LEADERS]
    return Subject(found | dict(_session(m, belief, leaders)), belief, leaders)


def _meaning(m: Measures) -> _Named:
    yield "meaning.cosine", m.above_the_rest(m.cosine)
    yield "meaning.matter", m.meaning
    yield "meaning.generic", m.generic
    rings = _RINGS * m.reach
    near = m.total(m.peaks, *turn_range(m.addresses, -rings, rings)).sum(axis=0)
    yield "neighbours.meaning", np.log1p(near) / 4


def _words(m: Measures) -> _Named:
    matches = m.matches
    around = matches.around(m.addresses, m.reach)
    relative = m.scaled(around)
    # The best match of a question with one common word proves less than that of a long one.
    amount = around * min(matches.information, _MOST_INFORMATION) / _USUAL_INFORMATION
    yield "words.around", (relative + amount) / 2
    earlier = matches.between(m.session[0], m.turn[0])
    yield "words.first_mention", matches.coverage(m.own * (earlier == 0))
    yield "neighbours.question", m.is_reply * matches.coverage(m.in_before)


def _speaker(m: Measures) -> _Named:
    query, rows = m.query, m.rows
    is_name = np.array([weight == 0 for weight in query.terms.values()], np.bool_)
    is_about = m.own[:, is_name].any(axis=1) & ~m.has(Trait.ADDRESSES | Trait.FIRST_PERSON)
    spoke = rows["speaker"][:, None] == np.array(query.speakers, np.uint32)
    named = np.maximum(spoke[:, :1].any(axis=1) | is_about, 0.5 * spoke.any(axis=1))
    # To name the only person who speaks is the same as to say "I".
    is_only_person = bool(named[~m.is_agent].all()) and not named[m.is_agent].any()
    yield "speaker.named", named * (not is_only_person)

    about_agent = m.wants(Wants.AGENTS_WORDS)
    about_user = m.wants(Wants.ASKERS_WORDS) or (is_only_person and bool(query.speakers))
    yield "speaker.agent", m.is_agent * (-1.0 if about_agent else 1.0)
    length = np.log(rows["pieces"].clip(1, 8).astype(np.float64))
    # A piece of a long turn is seldom the answer, unless the question is about an agent's words.
    of_agent = length * (about_agent - about_user - 0.3)
    # But a user's second or third piece is mostly an aside, which tells something new.
    is_short, is_aside = rows["pieces"] <= _PIECES_OF_A_MESSAGE, m.addresses > m.turn[0]
    of_user = np.where(is_short, 0.2 * is_aside, -0.3 * length)
    yield "speaker.long_turn", np.where(m.is_agent, of_agent, of_user)


def _dates(m: Measures) -> _Named:
    said = closeness_in_time(m.query.spans, m.rows["at"])
    start, end = m.rows["first_day"].astype(np.int64), m.rows["last_day"].astype(np.int64)
    refers = np.zeros(len(start), np.bool_)
    for first, last in m.query.days:
        refers |= (start <= last + 1) & (end >= first - 1) & (end - start <= max(last - first, 31))
    yield "dates.named", said + 0.5 * refers
    times = m.rows["at"]
    yield "dates.latest", np.sort(times).searchsorted(times) / len(times) * _direction(m)


def _style(m: Measures) -> _Named:
    wanted = Trait(sum(trait for want, trait in _ANSWERS.items() if m.wants(want)))
    yield "answer.type", m.has(wanted)
    yield "style.length", np.log1p(np.minimum(m.rows["length"], 25).astype(np.float64)) / 3
    kinds = labels.kind_codes(m.traits)
    is_idle = (kinds == _IDLE_KINDS[0]) | (kinds == _IDLE_KINDS[1])
    tells = sum(share * m.has(trait) for trait, share in _TELLING.items()) - is_idle
    if m.wants(Wants.ASKERS_WORDS) or m.query.speakers:
        tells = tells + 0.3 * m.has(Trait.FIRST_PERSON)
    yield "style.tells", tells
    yield "style.change", labels.change_chances(m.traits).astype(np.float64)


def _question(m: Measures) -> _Named:
    """These are the same for all candidates, and decide how much the others count."""
    # A long question describes one note, and a brief one asks how things stand.
    yield "question.length", np.full(len(m.rows), np.log(max(sum(m.query.terms.values()), 2) / 2))
    yield "question.names_speaker", np.full(len(m.rows), bool(m.query.speakers))
    yield "question.tense", np.full(len(m.rows), _direction(m))


def _direction(m: Measures) -> int:
    return {Tense.PRESENT: 1, Tense.EARLIER: -1}.get(m.query.tense, 0)


def _session(m: Measures, belief: Numbers, leaders: Places) -> Iterator[tuple[str, Numbers]]:
    start, end = m.session
    others = np.sqrt((m.total(belief, start, end) - belief).clip(0))
    # It gains from likely answers in its session, unless it only says one of them again.
    follows = (start == start[leaders, None]) & (m.turn[0] > m.addresses[leaders, None])
    yield "session.likely", others - 0.7 * (m.likeness(leaders) * follows).max(axis=0).clip(0)
    # What comes before the likely answer is mostly the run-up to it.
    yield "session.run_up", np.sqrt(m.total(belief, m.turn[1], end))
