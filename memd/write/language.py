"""Moving a space that is not mostly English to the multilingual embedder.

A move is a reindex that leaves the old vectors in the index until each is replaced, so recall
goes on by meaning (see `read/embedders.py`). It goes one way only: that model reads English too.
"""

import structlog

from memd.inference.models import Models
from memd.inference.on_demand import RETRY_SECONDS
from memd.store.draft import Draft
from memd.store.records.state import Language
from memd.store.records.turns import TurnRecord
from memd.streams.heartbeat import Fleet, Readiness
from memd.text.language import language_of
from memd.write.reindex import rebuild

log = structlog.get_logger()


_TURNS_TO_DECIDE = 20
_SAFE_LEAD = 40
_ONE_IN = 13  # A prime, so that speakers who take turns are all sampled.
_SAMPLED_STRETCHES = 10
_STRETCH_TURNS = 20
_SAMPLED_CHARACTERS = 20_000
_POLL_SECONDS = 0.2


def readiness_of(models: Models) -> Readiness:
    if (model := models.multilingual) is None:
        return "never"
    if model.loaded:
        return "ready"
    return "failed" if model.problem else "loading" if model.is_wanted else "idle"


def count_turn(tally: Language, turn: TurnRecord, text: str) -> None:
    """Once one side is well ahead, a sample of the turns is judged, and each stands for many."""
    is_settled = abs(tally.english_turns - tally.other_turns) >= _SAFE_LEAD
    weight = _ONE_IN if is_settled else 1
    if tally.is_counted and turn.role != "tool" and turn.serial % weight == 0:
        language = language_of(text)
        tally.english_turns += weight * (language == "english")
        tally.other_turns += weight * (language == "other")


def should_start_counting(draft: Draft, models: Models) -> bool:
    state = draft.state
    # A worker that knows only format 1 would drop the counts.
    may_count = models.multilingual is not None and state.stamp.format >= 2
    return may_count and not (state.language.is_counted or state.forget.event)


async def start_counting(draft: Draft) -> None:
    """Turns that the space has already are judged by a sample from all along its timeline."""
    tally = draft.state.language = Language(is_counted=True)
    if not (total := draft.state.size.turns):
        return
    stride = max(total // _SAMPLED_STRETCHES + 1, _STRETCH_TURNS)
    sample = await draft.get(draft.read_timeline_runs(range(0, total, stride), _STRETCH_TURNS))
    sampled = await draft.find(draft.turns, (place.address for place in sample))
    turns = [turn for turn in sampled if turn.size <= _SAMPLED_CHARACTERS]
    await draft.fetch(draft.bodies.load(turn.address for turn in turns))
    for turn in turns:
        count_turn(tally, turn, draft.bodies[turn.address].text)
    tally.english_turns = tally.english_turns * total // len(sample)
    tally.other_turns = tally.other_turns * total // len(sample)


async def consider_move(draft: Draft, models: Models, fleet: Fleet) -> bool:
    """Start the move that is due, or record why it waits. True if the state has changed."""
    state, tally = draft.state, draft.state.language
    before, tally.move = tally.move, None
    if not (models.multilingual and _needs_to_move(draft, models)):
        return before is not None
    readiness = {each.multilingual for each in await fleet()} | {readiness_of(models)}
    if "never" not in readiness:
        models.multilingual.want()
    if readiness & {"never", "failed"}:
        tally.move = "blocked"
    elif readiness != {"ready"} or state.reindex.is_running or not models.multilingual.loaded:
        tally.move = "due"
    else:
        embedder, former = models.multilingual.loaded.embedder, state.embedding.embedder
        log.info("a space moves to another embedder", space=draft.name, embedder=embedder.name)
        draft.write(*await draft.index.clear_topics(draft.keys))
        rebuild(draft, embedder)
        state.reindex.former = former
        return True
    return tally.move != before


def next_look(tally: Language) -> float | None:
    """Seconds until a move that waits should be considered again."""
    return {"due": _POLL_SECONDS, "blocked": RETRY_SECONDS, None: None}[tally.move]


def _needs_to_move(draft: Draft, models: Models) -> bool:
    english, other = draft.state.language.english_turns, draft.state.language.other_turns
    is_foreign = english + other >= _TURNS_TO_DECIDE and other >= english
    return is_foreign and not draft.disagreement(models.embedder.name)
