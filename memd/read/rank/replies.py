"""Keeping an agent's reply just behind the request that it answered.

"EADDRINUSE again" matches the earlier complaint, and the fix that followed has none of its words.
"""

import numpy as np

from memd.read.query import Wants
from memd.read.rank.measures import Measures
from memd.read.rank.threads import Guess
from memd.read.rank.versions import STEP
from memd.read.retrieve.matches import Numbers, turn_range
from memd.store.records.labels import kind_code, kind_codes

_LEADERS = 3
_CLOSE = 2.0
"""The best match may be the query itself, which has been stored and has no reply yet."""
_CALLS_FOR_HELP = kind_code("request"), kind_code("event"), kind_code("state")


def lift_reply(m: Measures, totals: Numbers) -> Guess:
    found = Guess(np.zeros(len(totals)), np.arange(len(totals)))
    if not m.wants(Wants.HELP):
        return found
    kinds = kind_codes(m.traits)
    may_help = m.is_agent & m.may_answer & (kinds != kind_code("chatter"))
    starts, ends = m.addresses.searchsorted(turn_range(m.addresses, 1, 1))
    for asked in np.argsort(-totals)[:_LEADERS].tolist():
        if totals[asked] < totals.max() - _CLOSE:
            break
        if m.is_agent[asked] or kinds[asked] not in _CALLS_FOR_HELP:
            continue
        if pieces := [place for place in range(starts[asked], ends[asked]) if may_help[place]]:
            reply = max(pieces, key=totals.__getitem__)
            found.gains[reply] = max(totals[asked] - 2 * STEP - totals[reply], 0)
            found.sources[reply] = asked
            break
    return found
