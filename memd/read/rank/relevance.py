"""Which of the ranked notes deserve a line of a context, so that it is not padded to its budget."""

import numpy as np

from memd.read.rank.measures import Features, Measures, Places
from memd.read.retrieve.matches import Numbers
from memd.read.retrieve.recent import is_small_talk
from memd.store.records.labels import kind_code, kind_codes
from memd.store.records.rows import Mask, Rows, is_among

SURE = 0.5
_FAIR, _LEAST, _LEAST_FOR_A_RIVAL = 0.15, 0.03, 0.015
_RIVALS, _WHOLE_TURNS = 6, 3
_CLOSE, _FAR_BEHIND = 3.0, 5.0
"""Distances from the best note, in the sum that orders them."""
_LINKS = "thread.", "rules.second_hop", "rules.reply", "rules.generated"
"""The parts of that sum which a note has from being linked to a good one."""
_UNRELATED_COSINE = 0.13
_LONGEST_CHATTER = 12


def worth_a_line(m: Measures, best_first: Places, parts: Features, scores: Numbers) -> Mask:
    """`scores` and the result are in the order of `best_first`."""
    # "Yes, please" is chatter, until it is read with its question.
    is_reply = m.is_reply[best_first]
    if m.query.recap:
        says_something = ~is_small_talk(m.rows)[best_first] | is_reply
        return np.asarray(says_something | ~says_something.any())

    totals, places = np.sum(list(parts.values()), axis=0), np.arange(len(scores))
    behind = totals.max() - totals[best_first]
    # A turn's other pieces were put back only to let other turns in.
    behind += parts["rules.same_turn"][best_first]
    is_close = behind < _CLOSE
    may_answer = (scores >= SURE) | ((scores >= _LEAST) & (behind < _FAR_BEHIND))
    may_answer |= is_close & (places < _RIVALS) & (scores >= _LEAST_FOR_A_RIVAL)

    # The answer may be in any piece of one of the best turns.
    turns = m.turn[0][best_first]
    may_answer |= is_among(turns, turns[:_WHOLE_TURNS][may_answer[:_WHOLE_TURNS]])

    has_words = np.any(m.in_turn[best_first], axis=1)
    is_prompted = is_reply & np.any(m.in_before[best_first], axis=1)
    linked = np.sum([part for name, part in parts.items() if name.startswith(_LINKS)], axis=0)
    # A turn with none of these ranks only because it stands beside a good one.
    has_own_claim = has_words | is_prompted | (m.cosine[best_first] >= _UNRELATED_COSINE)
    has_own_claim |= (scores[0] >= _FAIR) & (is_close | (linked[best_first] > 1))
    is_chatter = _is_chatter(m.rows) & (m.rows["length"] < _LONGEST_CHATTER)
    says_something = ~is_chatter[best_first] | has_words | is_prompted
    says_something |= (places == 0) | (scores >= SURE)
    return np.asarray(may_answer & has_own_claim & says_something)


def _is_chatter(rows: Rows) -> Mask:
    return np.asarray(kind_codes(rows["traits"]) == kind_code("chatter"))
