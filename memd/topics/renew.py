"""Renewing descriptions: reads what `topics_describe` needs, and stores what it makes."""

from collections.abc import Sequence

import numpy as np

from memd.inference.embedder import Vectors
from memd.store.draft import Draft
from memd.store.records import topics
from memd.store.records.rows import Rows
from memd.store.records.topics import Topic, Word
from memd.text.words import terms
from memd.topics import hierarchy
from memd.topics.describe import SMALL_TALK, Sample, count_words, of_notes, of_topics

_SAMPLES = 20
_NICKNAME_LENGTHS = 3, 4


async def describe_traces(
    draft: Draft,
    traces: Sequence[Topic],
    rows: Rows,
    vectors: Vectors,
    subjects: Sequence[str | None],
) -> None:
    """`rows` are the traces' members. `vectors` are theirs, or zero where they say nothing."""
    addresses, notes = rows["address"].tolist(), rows["note"].tolist()
    index_of = {address: index for index, address in enumerate(addresses)}
    is_chatter = np.array([subject == SMALL_TALK for subject in subjects], np.bool_)
    totals, sizes, sampled = [], [], []
    for trace in traces:
        own = np.array([index_of[address] for address in trace.members])
        totals.append(total := vectors[own].sum(axis=0))
        if not is_chatter[own].all():
            own = own[~is_chatter[own]]
        sizes.append(len(own))
        # Spread over the more typical half, which leaves out strays but not variety.
        own = own[np.argsort(-(vectors[own] @ total), kind="stable")]
        own = own[~rows["echo"][own]]
        if not (is_generated := rows["generated"][own]).all():
            own = own[~is_generated]
        sampled.append(own[:: max(len(own) // (2 * _SAMPLES), 1)][:_SAMPLES].tolist())
    await draft.fetch(
        draft.occurrences.load(addresses[index] for some in sampled for index in some),
        draft.notes.load(notes[index] for some in sampled for index in some),
        speakers := draft.read_speakers(),
    )

    samples = [[_sample(draft, addresses[i], notes[i], subjects[i]) for i in s] for s in sampled]
    names = {word for speaker in speakers.value for word in speaker.lower().split()}
    names |= {name[:length] for name in names for length in _NICKNAME_LENGTHS}
    counts = [count_words(some, names) for some in samples]
    stems = {word: found for some in counts for word in some if (found := terms(word))}
    lists = await draft.get(draft.read_terms([found[0] for found in stems.values()], 1))
    anywhere = {word: found.total for word, found in zip(stems, lists, strict=True)}
    for trace, total, size, some, counted in zip(
        traces, totals, sizes, samples, counts, strict=True
    ):
        words = [
            Word(w, stems[w], count, anywhere[w]) for w, count in counted.items() if w in stems
        ]
        hierarchy.set_description(draft, trace.number, of_notes(total, size, some, words))
        trace.described = trace.notes


async def describe_topics(draft: Draft, parents: Sequence[Topic]) -> None:
    numbers = [member for topic in parents for member in topic.members]
    await draft.fetch(draft.topics.load(numbers), draft.descriptions.load(numbers))
    for topic in parents:
        children = sorted(draft.topics.found(topic.members), key=lambda child: -child.notes)
        descriptions = [draft.descriptions.get(child.number) for child in children]
        sizes = np.array([child.notes for child in children], np.float32)
        total = sizes @ topics.directions(descriptions, draft.state.embedding.dimensions)
        description = of_topics(topic.level, total, topic.notes, [p for p in descriptions if p])
        hierarchy.set_description(draft, topic.number, description)


async def drop_stray_captions(draft: Draft, touched: set[int]) -> None:
    """A source that moved away could be forgotten without its caption being looked at."""
    await draft.fetch(draft.captions.load(touched))
    captions = {number: caption for number in touched if (caption := draft.captions.get(number))}
    sources = {note for caption in captions.values() for note in caption.sources}
    notes = await draft.find(draft.notes, sources)
    await hierarchy.load_paths(draft, [note.trace for note in notes])
    for number, caption in captions.items():
        paths = [hierarchy.path(draft, note.trace) for note in draft.notes.found(caption.sources)]
        if not all(any(topic.number == number for topic in path) for path in paths):
            del draft.captions[number]


def _sample(draft: Draft, address: int, number: int, subject: str | None) -> Sample:
    keywords = [] if subject == SMALL_TALK else draft.notes[number].keywords
    return Sample(number, draft.occurrences[address].text, keywords, subject)
