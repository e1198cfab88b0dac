import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from memd import wire
from memd.connection import connect_redis
from memd.errors import NotFound
from memd.keys import Keys
from memd.store.draft import Draft
from memd.store.indexes.back_ends import open_indexes
from memd.store.records import topics
from memd.store.records.topics import ROOT, TRACE, Caption
from memd.store.space import Store
from memd.topics.cluster import regroup
from memd.topics.regroup import tidy

LIVES = {
    "cooking": ("I cooked {} for dinner", "risotto paella ramen goulash curry lasagne chowder"),
    "travel": ("I booked a flight and a hotel in {}", "Oslo Lima Hanoi Cairo Quito Riga Osaka"),
    "pets": ("I took my {} to the vet", "puppy kitten spaniel terrier rabbit beagle hamster"),
    "music": ("I practised a song on the {}", "piano guitar violin cello trumpet banjo flute"),
}
WHEN = ["today", "on Monday", "last night", "again", "this week", "at last", "early", "on a whim"]


def story(space, count):
    """Turns on four subjects, shuffled. Each subject is a session."""
    turns = [
        wire.Turn(space=space, session=subject, text=f"{sentence.format(thing)} {when}")
        for when in WHEN
        for subject, (sentence, things) in LIVES.items()
        for thing in things.split()
    ][:count]
    random.Random(1).shuffle(turns)
    return turns


def flatten(found):
    return [each for topic in found for each in (topic, *flatten(topic.topics))]


@pytest.fixture
async def store(daemon):
    async with connect_redis(daemon) as redis:
        yield Store(redis, Keys(daemon.prefix), await open_indexes(redis, daemon))


async def checked_tree(memory, store, name):
    """The whole tree, once every pointer, count, record and vector is found to agree with it."""
    reply = await memory.tree(space=name, depth=3, wait_ms=60_000)
    assert not reply.pending
    space = await store.open(name)
    shown = flatten(reply.topics)
    numbers = [topics.parse_topic_id(topic.id) for topic in shown]
    fields = await store.redis.call("HKEYS", space.keys.topics)
    stored = {kind: {int(f[1:]) for f in fields if f[:1] == kind} for kind in (b"t", b"p", b"c")}
    assert stored[b"t"] - {ROOT} == stored[b"p"] == set(numbers) >= stored[b"c"]
    assert bool(fields) == bool(shown)
    await space.fetch(space.topics.load([ROOT, *numbers]), space.descriptions.load(numbers))
    for topic in space.topics.found([ROOT, *numbers]):
        if topic.level == TRACE:
            rows = await space.get(space.read_rows(topic.members))
            await space.fetch(space.notes.load(rows["note"].tolist()))
            assert 0 < len(rows) == topic.notes <= 300
            assert {note.trace for note in space.notes.found(rows["note"].tolist())} == {
                topic.number
            }
            assert set(rows["trace"].tolist()) == {topic.number}
        else:
            children = space.topics.found(topic.members)
            assert {child.parent for child in children} == {topic.number}
            assert sum(child.notes for child in children) == topic.notes
    if shown:
        [indexed] = await space.nearest("topics", np.ones((1, 384), np.float32), 1000)
        assert set(indexed.ids.tolist()) <= {n for n in numbers if space.descriptions[n].quantized}
    assert all(topic.label and topic.summary for topic in shown)
    return reply.topics


@pytest.mark.parametrize("one_by_one", [False, True])
async def test_a_short_story_is_filed_by_subject(memory, store, space, one_by_one):
    turns = story(space, 28)
    for batch in [[turn] for turn in turns] if one_by_one else [turns]:
        await memory.send(batch)
        domains = await checked_tree(memory, store, space)
    assert 4 <= len(domains) <= 8
    assert sum(domain.notes for domain in domains) == 28
    for domain in domains:
        page = await memory.list(space=space, filter={"topic": domain.id}, k=100)
        assert len(page.items) == domain.notes
        assert {note.path[0] for note in page.items} == {domain.id}
        [subject] = {note.session for note in page.items}
        assert subject in domain.label
        assert domain.summary.split(" … ")[0] in {note.text for note in page.items}


async def test_chatter_is_filed_apart_and_lends_no_word_to_a_label(memory, store, space):
    chatter = "Thanks, brilliant!|Haha, brilliant|Ok, brilliant, cheers|Hello again|Wow, thanks"
    turns = [wire.Turn(space=space, session="small talk", text=text) for text in chatter.split("|")]
    await memory.send(random.Random(0).sample([*turns, *story(space, 28)], 33))
    domains = await checked_tree(memory, store, space)
    assert not any("brilliant" in topic.label for topic in flatten(domains))
    [apart] = [domain for domain in domains if domain.label == "small talk"]
    page = await memory.list(space=space, filter={"topic": apart.id})
    assert {note.text for note in page.items} == {turn.text for turn in turns}


async def test_the_tree_thins_as_the_space_shrinks(memory, store, space):
    await memory.send(story(space, 224))
    sizes = [len(flatten(await checked_tree(memory, store, space)))]
    for subject in LIVES:
        await memory.forget(space=space, session=subject)
        left = flatten(await checked_tree(memory, store, space))
        assert not any(subject in topic.label for topic in left)
        sizes.append(len(left))
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 0


async def test_thinned_traces_merge(memory, store, space):
    turns = story(space, 224)
    entries = await memory.send(turns)
    await checked_tree(memory, store, space)
    await memory.send([wire.Forget(space=space, turn=entry) for entry in entries[16:]])
    left = flatten(await checked_tree(memory, store, space))
    assert sum(topic.level == "trace" for topic in left) <= 11
    assert sum(topic.level == "domain" for topic in left) <= 6


async def test_a_forgotten_note_leaves_no_word_or_vector_in_any_topic(memory, store, space):
    await memory.send(story(space, 28))
    secret = await memory.publish("My therapist Quillon prescribed Zolpraxin", space=space)
    before = flatten(await checked_tree(memory, store, space))
    assert any("zolpraxin" in topic.label and "Zolpraxin" in topic.summary for topic in before)

    await memory.forget(space=space, turn=secret.id)
    opened = await store.open(space)
    stored = b"".join(await store.redis.call("HVALS", opened.keys.topics)).lower()
    assert b"zolpraxin" not in stored and b"quillon" not in stored

    for shown in flatten(await checked_tree(memory, store, space)):
        opened, number = await store.open(space), topics.parse_topic_id(shown.id)
        await opened.fetch(opened.topics.load([number]), opened.descriptions.load([number]))
        if shown.level == "trace":
            rows = await opened.get(opened.read_rows(opened.topics[number].members))
            mean = rows.vectors.sum(axis=0)
            [vector] = topics.directions([opened.descriptions[number]], 384)
            assert vector @ mean / np.linalg.norm(mean) > 0.999


async def test_a_caption_shows_until_one_of_its_sources_is_forgotten(memory, store, space):
    await memory.send(story(space, 28))
    [domain, *_] = await checked_tree(memory, store, space)
    [source, *_] = (await memory.list(space=space, filter={"topic": domain.id})).items
    draft = await Draft.open(store, space)
    caption = Caption("Written label", "Written summary", [int(source.id, 16)], domain.notes)
    draft.captions[topics.parse_topic_id(domain.id)] = caption
    await draft.commit()
    [shown, *_] = await checked_tree(memory, store, space)
    assert (shown.label, shown.generated) == ("Written label", True)

    await memory.forget(space=space, note=source.id)
    assert not any(topic.generated for topic in flatten(await checked_tree(memory, store, space)))


@pytest.mark.parametrize("pattern", ["Sensor {} is fine", "ฉันชอบกินข้าวผัด{}"])
async def test_alike_or_unreadable_notes_still_make_a_bounded_tree(memory, store, space, pattern):
    thai = str.maketrans("0123456789", "กขคงจฉชซญด" if not pattern.isascii() else "0123456789")
    texts = [pattern.format(str(number).translate(thai)) for number in range(450)]
    await memory.send([wire.Turn(space=space, text=text) for text in texts])
    domains = await checked_tree(memory, store, space)
    assert 3 <= len(domains) <= 40
    assert sum(domain.notes for domain in domains) == 450


async def test_only_the_current_version_of_a_key_is_filed(memory, store, space):
    await memory.send(story(space, 28))
    for state in "open", "closed", "open", "ajar":
        last = await memory.publish(f"The garage is {state}", space=space, key="garage")
        assert sum(domain.notes for domain in await checked_tree(memory, store, space)) == 29
    await memory.forget(space=space, turn=last.id)
    assert sum(domain.notes for domain in await checked_tree(memory, store, space)) == 29


@pytest.mark.parametrize("seed", range(2))
async def test_the_tree_stays_whole_through_churn_and_a_reindex(memory, store, space, seed):
    rng, turns, ids = random.Random(seed), story(space, 224), []
    for step in range(12):
        batch = rng.choices(turns, k=rng.randint(1, 50))
        ids += await memory.send([replace(t, key=rng.choice([None] * 6 + ["a"])) for t in batch])
        gone = rng.sample(ids, rng.randint(0, min(len(ids), 25)))
        await memory.send([wire.Forget(space=space, turn=id) for id in gone])
        if step == 8:
            await memory.call(wire.Reindex(space=space))
        while (await store.open(space)).state.reindex.is_running:
            await memory.tree(space=space)
        filed = sum(domain.notes for domain in await checked_tree(memory, store, space))
        current = await memory.list(space=space, k=200)
        assert filed == len({note.key or note.id for note in current.items})


async def test_tree_descends_from_a_topic_and_refuses_an_unknown_one(memory, store, space):
    assert (await memory.tree(space=space)).topics == []
    await memory.send(story(space, 28))
    [domain, *_] = await checked_tree(memory, store, space)
    assert (await memory.tree(domain.id, space=space, depth=2)).topics == domain.topics
    assert all(not topic.topics for topic in (await memory.tree(space=space)).topics)
    for unknown in "d99999", "travel":
        with pytest.raises(NotFound):
            await memory.tree(unknown, space=space)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 80), st.integers(1, 12), st.integers(1, 40))
def test_regrouping_keeps_every_group_within_bounds(seed, size, count, most):
    rng = np.random.default_rng(seed)
    distinct = rng.normal(size=(rng.integers(1, size + 1), 8)).astype(np.float32)
    vectors = distinct[rng.integers(len(distinct), size=size)]
    groups = regroup(
        vectors,
        rng.uniform(0.1, 3, size).astype(np.float32),
        rng.integers(5, size=size),
        count,
        most,
    )
    assert len(groups) == size
    assert np.bincount(groups).max() <= most
    assert most < size or len(set(groups)) <= count


async def test_a_step_reads_little_of_a_long_backlog_and_urgent_topics_first(
    memory, store, models, space
):
    await memory.send(story(space, 60))
    await checked_tree(memory, store, space)
    draft = await Draft.open(store, space)
    backlog = await draft.find_one(draft.backlog, ROOT)
    waiting = [serial << 2 | TRACE for serial in range(10_000, 15_000)]
    backlog.pending = list(waiting)
    [note] = (await memory.list(space=space, k=1)).items
    trace = topics.parse_topic_id(note.path[-1])
    await draft.fetch(draft.descriptions.load([trace]))
    del draft.descriptions[trace]
    backlog.add_urgent(trace)

    assert await tidy(draft, models)
    assert draft.descriptions.get(trace) and trace not in backlog.pending
    assert sum(map(draft.topics.is_loaded, waiting)) < 100
    assert draft.state.topics.untidy and len(backlog.pending) > 4900


async def test_a_backlog_longer_than_a_step_is_worked_off(memory, store, space, monkeypatch):
    monkeypatch.setattr("memd.topics.regroup._STEP_PENDING", 2)
    await memory.send(story(space, 220))
    await checked_tree(memory, store, space)
    await memory.forget(space=space, session="pets")
    await checked_tree(memory, store, space)
