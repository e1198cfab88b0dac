"""Keeps the hierarchy in shape, one small neighbourhood at a time.

A step takes a few traces and works upwards. At each level it regroups the members of a topic that
has drifted together with those of its nearest peers, which splits, merges and corrects in one go,
and then renews the description of every topic that it touched. How many groups there should be
follows from the size of the space, so the tree deepens and thins as the space grows and shrinks.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.models import Models
from memd.inference.tags import Tagger
from memd.store.draft import Draft
from memd.store.records import topics
from memd.store.records.rows import Rows
from memd.store.records.topics import CATEGORY, DOMAIN, ROOT, TRACE, Topic
from memd.topics import hierarchy
from memd.topics.assign import LARGE_TRACE
from memd.topics.cluster import regroup
from memd.topics.points import note_points, topic_features
from memd.topics.renew import describe_topics, describe_traces, drop_stray_captions

_STEP_MEMBERS = {TRACE: 400, CATEGORY: 60}
_STEP_TOPICS = 32
_STEP_PENDING = 64
_PEERS = 12
_PEERS_SEARCHED = 48
_MOST_DOMAINS = 30
_MOST_CATEGORIES = 300
_SMALL_SPACE = 100
"""Up to this many notes, one more can change the whole picture."""


async def tidy(draft: Draft, models: Models) -> bool:
    """Take one step. False if nothing is urgent and turns are waiting: they go first."""
    await draft.fetch(draft.backlog.load([ROOT]), draft.topics.load([ROOT]))
    backlog = draft.backlog.get(ROOT)
    if backlog is None:
        draft.state.topics.untidy = False
        return True
    if not backlog.is_urgent and (draft.oldest_waiting or draft.state.reindex.is_running):
        return False

    # After a large import thousands are pending, and reading them all would hold up recalls.
    first, rest = backlog.pending[:_STEP_PENDING], backlog.pending[_STEP_PENDING:]
    await draft.fetch(draft.topics.load(first), draft.descriptions.load(first))
    pending = sorted(draft.topics.found(first), key=lambda t: _priority(draft, t))
    rest_may_be_urgent = bool(rest) and any(
        _is_urgent(draft, topic) for topic in draft.topics.found(first[-_PEERS:])
    )
    traces = [t for t in pending if t.level == TRACE and _needs_upkeep(draft, t)]
    touched = await _tidy_traces(draft, traces, models.tagger)
    # A category or a domain is pending when it has lost a whole child.
    touched |= await _with_ancestors(draft, [t for t in pending if t.level != TRACE][:_STEP_TOPICS])
    for level in CATEGORY, DOMAIN:
        touched |= await _regroup_topics(draft, _at(draft, touched, level), models.tagger)
        await describe_topics(draft, _at(draft, touched, level))
    await drop_stray_captions(draft, touched)

    left = [topic for topic in draft.topics.found(first) if _needs_upkeep(draft, topic)]
    urgent = [topic.number for topic in left if _is_urgent(draft, topic)]
    backlog.pending = [*urgent, *rest, *(t.number for t in left if t.number not in urgent)]
    backlog.is_urgent = bool(urgent) or rest_may_be_urgent
    draft.state.topics.untidy = bool(backlog.pending)
    return True


def _needs_upkeep(draft: Draft, topic: Topic) -> bool:
    return _is_urgent(draft, topic) or (topic.level == TRACE and topic.has_drifted)


def _is_urgent(draft: Draft, topic: Topic) -> bool:
    return _priority(draft, topic)[0] < 2


def _priority(draft: Draft, topic: Topic) -> tuple[int, int]:
    if topic.level == TRACE and topic.notes > LARGE_TRACE:
        return 0, -topic.notes
    return 2 if draft.descriptions.get(topic.number) else 1, -topic.notes


def _at(draft: Draft, numbers: set[int], level: int) -> list[Topic]:
    return [topic for topic in draft.topics.found(sorted(numbers)) if topic.level == level]


async def _with_ancestors(draft: Draft, some: list[Topic]) -> set[int]:
    await hierarchy.load_paths(draft, [topic.number for topic in some])
    return {each.number for topic in some for each in hierarchy.path(draft, topic.number)}


async def _tidy_traces(draft: Draft, pending: list[Topic], tagger: Tagger) -> set[int]:
    """Regroup around the first, or describe those not yet described. Returns what that touched."""
    if not pending:
        return set()
    regroups = pending[0].notes > LARGE_TRACE or draft.descriptions.get(pending[0].number)
    if regroups:
        traces = await _neighbourhood(draft, pending[0])
    else:
        traces = _as_many_as_fit(t for t in pending if not draft.descriptions.get(t.number))
    touched = await _with_ancestors(draft, traces)
    rows = await draft.get(draft.read_rows([a for trace in traces for a in trace.members]))
    vectors, features, subjects = note_points(rows, tagger)
    if regroups:
        await draft.fetch(draft.descriptions.load(trace.number for trace in traces))
        described = {
            t.number: set(t.members[: t.described])
            for t in traces
            if draft.descriptions.get(t.number)
        }
        traces = _regroup(draft, traces, features, [1] * len(rows))
        traces = [trace for trace in traces if set(trace.members) != described.get(trace.number)]
        await _move_notes(draft, traces, rows)
    await describe_traces(draft, traces, rows, vectors, subjects)
    for trace in traces:
        if not draft.descriptions[trace.number].quantized:
            draft.backlog[ROOT].catch_all = trace.number
    return touched


async def _regroup_topics(draft: Draft, candidates: list[Topic], tagger: Tagger) -> set[int]:
    """Regroup around a category or a domain, if one has drifted. Returns what that touched."""
    due = [t for t in candidates if t.has_drifted or draft.topics[ROOT].notes <= _SMALL_SPACE]
    if not due:
        return set()
    near = await _neighbourhood(draft, max(due, key=lambda topic: topic.drift))
    touched = await _with_ancestors(draft, near)
    members = [member for topic in near for member in topic.members]
    await draft.fetch(draft.topics.load(members), draft.descriptions.load(members))
    descriptions = [draft.descriptions.get(member) for member in members]
    vectors = topics.directions(descriptions, draft.state.embedding.dimensions)
    sizes = [child.notes for child in draft.topics.found(members)]
    for topic in _regroup(draft, near, topic_features(vectors, descriptions, sizes, tagger), sizes):
        touched.add(topic.number)
        for child in draft.topics.found(topic.members):
            child.parent = topic.number
    return touched


async def _neighbourhood(draft: Draft, topic: Topic) -> list[Topic]:
    """A topic and its nearest peers, as many as one step can regroup. For a domain, all."""
    await hierarchy.load_paths(draft, [topic.number])
    peers = draft.topics[topic.parent].members
    if topic.level != DOMAIN:
        description = await draft.find_one(draft.descriptions, topic.number)
        vector = topics.directions([description], draft.state.embedding.dimensions)
        if vector.any():
            [near] = await draft.nearest("topics", vector, _PEERS_SEARCHED)
            peers = [id for id in near.ids.tolist() if topics.level_of(id) == topic.level] + peers
    found = await draft.find(draft.topics, dict.fromkeys([topic.number, *peers]))
    takes_all = topic.level == DOMAIN or draft.topics[ROOT].notes <= _SMALL_SPACE
    return found if takes_all else _as_many_as_fit(found[:_PEERS])


def _as_many_as_fit(candidates: Iterable[Topic]) -> list[Topic]:
    chosen: list[Topic] = []
    members = 0
    for topic in candidates:
        members += len(topic.members)
        if chosen and members > _STEP_MEMBERS[topic.level]:
            break
        chosen.append(topic)
    return chosen


def _regroup(draft: Draft, near: list[Topic], features: Vectors, sizes: list[int]) -> list[Topic]:
    """Share out the members of `near` anew. Returns the topics that hold them now."""
    level = near[0].level
    members = np.array([member for topic in near for member in topic.members], np.uint64)
    before = np.repeat(np.arange(len(near)), [len(topic.members) for topic in near])
    count = _group_count(level, len(near), len(members), draft.topics[ROOT].notes)
    # A small subject should not vanish beside a large one, nor count for as much.
    weights = np.sqrt(sizes, dtype=np.float32)
    after = regroup(
        features,
        weights / weights.mean(),
        before,
        count,
        LARGE_TRACE * 3 // 4 if level == TRACE else 10**9,
    )

    groups = dict(enumerate(near))
    for group in np.unique(after[after >= len(near)]).tolist():
        origin = near[np.bincount(before[after == group]).argmax()]
        groups[group] = hierarchy.create(draft, draft.topics[origin.parent])
    for group, topic in groups.items():
        change = int(np.dot(sizes, after == group)) - topic.notes
        for each in hierarchy.path(draft, topic.number):
            each.notes += change
        topic.members, topic.drift = members[after == group].tolist(), 0
    for topic in near:
        if not topic.members:
            hierarchy.delete(draft, topic)
    return [topic for topic in groups.values() if topic.members]


def _group_count(level: int, groups: int, members: int, notes: int) -> int:
    """How many groups `members` should make in a space of `notes`. Near enough is left alone."""
    domains = min(2.7 * notes**0.25, _MOST_DOMAINS)
    per_trace = min(max(0.45 * notes**0.5, 2), LARGE_TRACE / 2)
    traces = notes / per_trace
    per_category = max((traces / domains) ** 0.5, traces / _MOST_CATEGORIES)
    wanted = {TRACE: members / per_trace, CATEGORY: members / per_category, DOMAIN: domains}[level]
    return max(1, round(min(max(groups, 0.9 * wanted), 1.15 * wanted)))


async def _move_notes(draft: Draft, traces: Sequence[Topic], rows: Rows) -> None:
    trace_of = {address: trace.number for trace in traces for address in trace.members}
    listed = zip(*(rows[name].tolist() for name in ("address", "note", "trace")), strict=True)
    moved = {
        address: note for address, note, trace in listed if trace_of.get(address, trace) != trace
    }
    await draft.fetch(draft.rows.load(moved), draft.notes.load(moved.values()))
    for address, note in moved.items():
        draft.rows[address].trace = draft.notes[note].trace = trace_of[address]
