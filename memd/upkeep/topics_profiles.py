"""Renewing profiles: reads what `topics_describe` needs, and stores what it makes."""

from collections.abc import Sequence

import numpy as np

from memd.inference.embedder import Vectors
from memd.inference.tags import Tagger
from memd.store import topics
from memd.store.draft import Draft
from memd.store.reads import Read
from memd.store.rows import Rows
from memd.store.topics import Topic, Word
from memd.text.words import terms
from memd.upkeep.topics_describe import Sample, count_words, of_notes, of_topics

_SAMPLES = 20
_NICKNAME = 3


async def describe_traces(
    draft: Draft, traces: Sequence[Topic], rows: Rows, vectors: Vectors, tagger: Tagger
) -> None:
    """`rows` are the traces' members, and `vectors` theirs, or zero where they say nothing."""
    index_of = {address: index for index, address in enumerate(rows["address"].tolist())}
    totals, sampled = [], []
    for trace in traces:
        own = np.array([index_of[address] for address in trace.members])
        totals.append(total := vectors[own].sum(axis=0))
        # Spread over the more typical half, which leaves out strays but not variety.
        own = own[np.argsort(-(vectors[own] @ total), kind="stable")]
        own = own[~rows["echo"][own]]
        chosen = own[:: max(len(own) // (2 * _SAMPLES), 1)][:_SAMPLES]
        sampled.append(dict(rows.columns[["address", "note"]][chosen].tolist()))
    await draft.fetch(
        draft.occurrences.load(address for some in sampled for address in some),
        draft.notes.load(note for some in sampled for note in some.values()),
        speakers := draft.read_speakers(),
    )

    subjects = set(tagger.names)
    samples = [[_sample(draft, *each, subjects) for each in some.items()] for some in sampled]
    names = {word for speaker in speakers.value for word in speaker.lower().split()}
    names |= {name[:end] for name in names for end in (_NICKNAME, _NICKNAME + 1)}
    counts = [count_words(some, names) for some in samples]
    anywhere = await draft.get(_read_frequencies(draft, {w for some in counts for w in some}))
    for trace, total, some, counted in zip(traces, totals, samples, counts, strict=True):
        words = [Word(text, n, anywhere[text]) for text, n in counted.items() if text in anywhere]
        topics.set_profile(draft, trace.number, of_notes(total, trace.notes, some, words))
        trace.described = trace.notes


async def describe_topics(draft: Draft, parents: Sequence[Topic]) -> None:
    numbers = [member for topic in parents for member in topic.members]
    await draft.fetch(draft.topics.load(numbers), draft.profiles.load(numbers))
    for topic in parents:
        children = sorted(draft.topics.found(topic.members), key=lambda child: -child.notes)
        profiles = [draft.profiles.get(child.number) for child in children]
        sizes = np.array([child.notes for child in children], np.float32)
        total = sizes @ topics.directions(profiles, draft.state.dimensions)
        profile = of_topics(topic.level, total, topic.notes, [p for p in profiles if p])
        topics.set_profile(draft, topic.number, profile)


async def drop_stray_captions(draft: Draft, touched: set[int]) -> None:
    """A source that moved away could be forgotten without its caption being looked at."""
    await draft.fetch(draft.captions.load(touched))
    captions = {number: caption for number in touched if (caption := draft.captions.get(number))}
    sources = {note for caption in captions.values() for note in caption.sources}
    await draft.fetch(draft.notes.load(sources))
    await topics.load_paths(draft, [note.trace for note in draft.notes.found(sources)])
    for number, caption in captions.items():
        paths = [topics.path(draft, note.trace) for note in draft.notes.found(caption.sources)]
        if not all(any(topic.number == number for topic in path) for path in paths):
            del draft.captions[number]


def _sample(draft: Draft, address: int, number: int, subjects: set[str]) -> Sample:
    note = draft.notes[number]
    subject = next((tag for tag in note.tags if tag in subjects), None)
    return Sample(number, draft.occurrences[address].text, note.keywords, subject)


def _read_frequencies(draft: Draft, words: set[str]) -> Read[dict[str, int]]:
    term_of = {word: found[0] for word in words if (found := terms(word))}
    lists = draft.read_terms(list(term_of.values()), 1)
    return Read(
        lists.commands,
        lambda replies: {
            word: found.total for word, found in zip(term_of, lists.parse(replies), strict=True)
        },
    )
