"""Filters select exactly what they say, and no request's cost follows the size of its space."""

import operator
import random
import time
import tracemalloc
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import anyio
import msgspec
import pytest
from anyio.from_thread import start_blocking_portal

from harness.ailing import hashed_models
from harness.checker import at_rest
from memd import wire
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running
from memd.read.answer import Answerer
from memd.read.matching import listing
from memd.read.matching.matcher import Matcher
from memd.store.records.labels import KINDS

TURNS = 2000
START = 1_700_000_000
WORDS = ["garden", "piano", "invoice", "ferry", "kitten", "server", "bread", "tennis"]
COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def make_turn(n, pick):
    meta = {"n": n, "day": f"2024-{n % 12 + 1:02}", "odd": pick([1, 1.5, "1", True, None, [1]])}
    return {
        "space": "large",
        "id": f"t{n}",
        "text": f"Entry {n} is about the {pick(WORDS)} and the {pick(WORDS)}",
        "session": f"s{n // 600}",
        "role": "tool" if n % 400 == 7 else pick(["user", "user", "user", "assistant"]),
        "source": pick([None] * 9 + ["notes.md"]),
        "kind": "rule" if n % 500 == 3 else pick(["event", "state"]),
        "tags": [pick(["red", "green"]), "all"],
        "meta": meta,
        "at": START + n,
    }


@pytest.fixture(scope="module")
def large(redis_url):
    """A space with more turns than are listed, and a way to ask it that counts what is read."""
    settings = Settings(redis_url=redis_url, prefix="filters")
    pick = random.Random(3).choice
    turns = [make_turn(n, pick) for n in range(TURNS)]
    models = anyio.run(hashed_models)

    async def fill(worker):
        async with open_memory(settings) as memory:
            await memory.send([wire.parse_event(turn) for turn in turns])
        await at_rest(worker.store, "large", timeout=300)

    async def answer(worker, fields):
        entry = wire.to_entry(wire.parse_request({"space": "large", **fields}))
        parts = [part.encode() if isinstance(part, str) else part for part in entry]
        cold = worker.store._replace(hot=None)
        return await Answerer(cold, models).answer(parts, lambda _: nullcontext())

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(running(settings, models)) as worker,
    ):
        portal.call(fill, worker)
        yield SimpleNamespace(
            turns=turns,
            redis=worker.store.redis,
            ask=lambda **fields: portal.call(answer, worker, fields),
        )


@contextmanager
def counting(redis):
    """Counts the commands that are sent, and the bytes of their replies."""
    cost, batch = SimpleNamespace(commands=0, bytes=0), redis.batch

    async def counted(commands, **options):
        replies = await batch(commands, **options)
        cost.commands += len(commands)
        cost.bytes += len(msgspec.msgpack.encode(replies))
        return replies

    redis.batch = counted
    try:
        yield cost
    finally:
        del redis.batch


def matches(turn, wanted):
    """What a filter means, written as plainly as it can be."""

    def meta_holds(value, asked):
        if not isinstance(asked, dict):
            return any(repr(value) == repr(each) for each in asked)
        kinds = (str,) if isinstance(next(iter(asked.values())), str) else (int, float)
        return type(value) in kinds and all(COMPARE[op](value, to) for op, to in asked.items())

    tests = {
        "not": lambda inner: not matches(turn, inner),
        "any": lambda inner: any(matches(turn, each) for each in inner),
        "meta": lambda meta: all(meta_holds(turn["meta"][k], v) for k, v in meta.items()),
        "tags": lambda tags: bool({*tags} & {*turn["tags"]}),
        "ids": lambda ids: turn["id"] in ids,
        "since": lambda at: turn["at"] >= at,
        "until": lambda at: turn["at"] <= at,
    }
    return all(
        tests[name](value) if name in tests else turn[name] in value
        for name, value in wanted.items()
    )


def random_filter(dice, levels):
    fields = {
        "role": lambda: dice.sample(["user", "assistant", "tool"], dice.randint(1, 2)),
        "session": lambda: [f"s{dice.randrange(5)}"],
        "source": lambda: ["notes.md"],
        "kind": lambda: [dice.choice(["rule", "event", "chatter"])],
        "tags": lambda: [dice.choice(["red", "all"])],
        "ids": lambda: [f"t{dice.randrange(TURNS)}" for _ in range(3)],
        "since": lambda: START + dice.randrange(TURNS),
        "until": lambda: START + dice.randrange(TURNS),
        "meta": lambda: dice.choice(
            [
                {"n": {dice.choice(list(COMPARE)): dice.randrange(TURNS)}},
                {"day": {"gte": "2024-03", "lt": "2024-05"}},
                {"odd": dice.choice([{"gte": 1}, {"lte": "1"}, [True, "1"]])},
            ]
        ),
    }
    wanted = {name: fields[name]() for name in dice.sample(list(fields), dice.randint(0, 2))}
    if levels and dice.random() < 0.4:
        wanted["not"] = random_filter(dice, levels - 1) or {"role": ["tool"]}
    if levels and dice.random() < 0.4:
        wanted["any"] = [random_filter(dice, levels - 1) for _ in range(2)]
    return wanted


def listed(large, wanted, of, most):
    ids, cursor = [], None
    while len(ids) < most:
        page = large.ask(type="list", of=of, filter=wanted, k=most, cursor=cursor)
        ids += [item.id if of == "turns" else item.turns[0] for item in page.items]
        if not (cursor := page.next):
            break
    return ids[:most]


@pytest.mark.parametrize("lists_allowed", [True, False])
def test_any_filter_selects_what_it_says(large, monkeypatch, lists_allowed):
    if not lists_allowed:  # As in a space so large that no list is within the budgets.
        monkeypatch.setattr(listing, "MOST_POSTINGS", 0)
        monkeypatch.setattr(listing, "SHORT_LISTS", 0)
    dice = random.Random(lists_allowed)
    for _ in range(15):
        wanted = random_filter(dice, 4)
        expected = [turn["id"] for turn in reversed(large.turns) if matches(turn, wanted)]
        assert listed(large, wanted, dice.choice(["turns", "notes"]), 30) == expected[:30], wanted
        for query in ["ferry", None] if lists_allowed else ["Entry about"]:
            found = [note.turns[0] for note in large.ask(query=query, filter=wanted).notes]
            assert set(found) <= set(expected), wanted
            assert len(found) == min(10, len(expected)) or not lists_allowed, wanted


@pytest.mark.parametrize(
    "wanted",
    [
        {"kind": ["rule"]},
        {"meta": {"n": {"gt": 40, "lte": 43}}},
        {"not": {"role": ["user", "assistant"]}},
        {"role": ["user"], "tags": ["all"], "not": {"meta": {"n": {"gte": 6}}}},
        {"any": [{"role": ["tool"]}, {"ids": ["t1"]}, {"since": START + TURNS - 2}]},
    ],
)
def test_a_narrow_filter_finds_all_that_it_admits_whatever_is_asked(large, wanted):
    found = [note.turns[0] for note in large.ask(query="zeppelin", filter=wanted).notes]
    assert found and sorted(found) == sorted(t["id"] for t in large.turns if matches(t, wanted))


def test_repeating_a_value_costs_nothing(large):
    with counting(large.redis) as once:
        expected = large.ask(query="ferry", filter={"role": "assistant"}, at=START).notes
    with counting(large.redis) as often:
        found = large.ask(query="ferry", filter={"role": ["assistant"] * 2000}, at=START).notes
    assert [note.id for note in found] == [note.id for note in expected]
    assert often.bytes < 1.1 * once.bytes


BROAD = [{"role": "user"}, {"tags": "all"}, {"not": {"role": "tool"}}, {"since": START + 100}]


@pytest.mark.parametrize("wanted", BROAD)
def test_a_broad_filter_with_short_lists_checks_no_turns_record(large, wanted, monkeypatch):
    monkeypatch.delattr(Matcher, "read")
    assert len(large.ask(query="the ferry", filter=wanted).notes) == 10


@pytest.mark.parametrize("wanted", BROAD)
def test_a_broad_filter_reads_no_long_list_and_about_as_much_as_none(large, wanted, monkeypatch):
    monkeypatch.setattr(listing, "SHORT_LISTS", 0)
    monkeypatch.delattr(listing.Lister, "list_turns")
    for fields in {"query": "the ferry"}, {}:
        with counting(large.redis) as none:
            large.ask(**fields)
        with counting(large.redis) as broad:
            assert len(large.ask(**fields, filter=wanted).notes) == 10
        assert broad.bytes < 1.5 * none.bytes


def filter_at_the_limits(dice):
    """100 conditions and about 10,000 values, four levels deep."""
    conditions = [
        lambda: {"ids": [f"t{n}" for n in dice.sample(range(TURNS), 100)]},
        lambda: {"ids": [f"{dice.getrandbits(64):016x}" for _ in range(100)]},
        lambda: {"tags": ["all", *(f"{dice.random()}" for _ in range(99))]},
        lambda: {"topic": [f"{level}{n}" for level in "dct" for n in range(1, 34)]},
        lambda: {"meta": {"n": dice.sample(range(TURNS), 100)}},
        lambda: {"meta": {"n": {"gt": dice.randrange(TURNS)}}},
        lambda: {"kind": dice.sample(KINDS, 2)},
        lambda: {"since": START + dice.randrange(TURNS)},
    ]
    chosen = dice.sample(conditions, dice.randint(1, 3))
    wanted = {"any": [dice.choice(chosen)() for _ in range(100)]}
    for _ in range(3):
        wanted = dice.choice([{"not": wanted}, {"any": [wanted]}])
    return wanted


def request_at_the_limits(dice):
    words = [*WORDS, *map(str, range(TURNS)), "yesterday", "May 2023", "Ana", "?", "字"]
    recall = {
        "query": " ".join(dice.choices(words, k=9000))
        .encode()[: 32 * 1024]
        .decode(errors="ignore"),
        "k": 200,
        "budget": 10_000_000,
        "also": [f"{n}".rjust(512, "s") for n in range(15)],
        "session": "s3",
        "as_of": START + dice.randrange(TURNS),
        "strategy": "routed",
        "explain": True,
        "after": "1-1",
        "wait_ms": 60_000,
        "filter": filter_at_the_limits(dice),
    }
    page = {"type": "list", "k": 200, "filter": filter_at_the_limits(dice)}
    return dice.choice(
        [
            recall,
            {name: value for name, value in recall.items() if dice.random() < 0.6},
            page | {"of": dice.choice(["notes", "turns"])},
            dice.choice([{"type": "tree", "depth": 100}, {"type": "window", "session": "s" * 512}]),
        ]
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_request_at_every_limit_stays_under_a_cap_on_memory_and_time(large, seed):
    fields = request_at_the_limits(random.Random(seed))
    started = time.process_time()
    with counting(large.redis) as cost:
        assert isinstance(large.ask(**fields), wire.Answer)
    assert time.process_time() - started < 5
    assert cost.commands < 25_000 and cost.bytes < 16 * 2**20
    tracemalloc.start(1)
    try:
        large.ask(**fields)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


async def test_a_repeated_fact_is_found_by_meaning_where_only_its_earlier_turn_is_admitted(
    memory, space
):
    def turn(text, session, day):
        return wire.parse_event({"space": space, "text": text, "session": session, "at": day})

    fact = "I am allergic to peanuts"
    logs = [turn(f"Build {n} passed", "first", "2025-01-02") for n in range(600)]
    again = turn(fact, "second", "2025-03-01")
    await memory.send([turn(fact, "first", "2025-01-01"), *logs, again])
    for fields in {"filter": {"session": "first"}}, {"as_of": "2025-02-01"}:
        reply = await memory.recall(
            "Which nuts make me ill?", space=space, wait_ms=60_000, **fields
        )
        assert (reply.notes[0].text, reply.notes[0].session) == (fact, "first")


async def test_a_turn_that_not_rules_out_lends_no_words(memory, space):
    await memory.publish("Is the code 4417?", space=space, role="assistant", id="asked")
    await memory.publish("Yes", space=space)
    assert "4417" in (await memory.recall("yes", space=space, k=1)).notes[0].context
    for wanted in {"not": {"role": "assistant"}}, {"not": {"ids": "asked"}}:
        reply = await memory.recall("code", space=space, filter=wanted)
        assert reply.notes and b"4417" not in msgspec.json.encode(
            [reply.context, reply.notes[0].context]
        )
