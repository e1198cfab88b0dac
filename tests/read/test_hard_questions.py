"""Questions that a plain search gets wrong: in a crowd, under a log, by time, or very long."""

import random
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from memd import wire

NOW = datetime(2025, 6, 11, 12, tzinfo=UTC)
FACTS = {
    "which food is dangerous for me?": "I am allergic to peanuts",
    "what instrument does my kid practise?": "My daughter plays the violin",
    "what car do I own?": "I drive a blue Toyota",
    "which database handles invoices?": "We chose PostgreSQL for the billing service",
    "when do I get my teeth checked?": "The dentist appointment is on Thursday at nine",
}
CHORES = "painted sold repaired cleaned moved", "fence piano bicycle boat shed lamp oven sofa"


async def tell(memory, space, turns):
    await memory.send([wire.Turn(space=space, **turn) for turn in turns])
    while (await memory.list(space=space, wait_ms=25_000)).pending:
        pass


async def found(memory, space, query, **options):
    return [note.text for note in (await memory.recall(query, space=space, **options)).notes]


def apart(texts, **fields):
    return [{"text": text, "session": text[:40], **fields} for text in texts]


def log_lines(count):
    chance = random.Random(1)
    return [
        f"sensor {chance.randrange(40)} temperature {chance.uniform(15, 30):.1f} C "
        f"humidity {chance.randrange(30, 70)}%"
        for _ in range(count)
    ]


async def test_a_named_speaker_is_found_in_a_crowd_and_the_others_score_low(memory, space):
    firsts = map("".join, product(("Ka", "Mi", "Ro", "Te", "Zu"), "bdflmnprsv", "aeiou", "lx"))
    names = [f"{first} Okafor" if n % 2 else first for n, first in enumerate(firsts)]
    names += ["李明", "élodie"]
    towns = "Leeds Oslo Porto Lyon Turin Graz Cork Split Ghent Malmo Brno".split()  # noqa: SIM905
    said = {name: f"I live in {towns[n % len(towns)]}" for n, name in enumerate(names)}
    await tell(memory, space, [{"text": text, "speaker": name} for name, text in said.items()])

    for name in [*names[::41], *names[-2:]]:
        for spelled in {name, name.split()[0], name.lower()}:
            reply = await memory.recall(f"Where does {spelled} live?", space=space)
            first, *others = reply.notes
            assert (first.speaker, first.score >= 0.5) == (name, True), spelled
            assert max(note.score for note in others) < 0.5


async def test_facts_are_found_under_a_mass_of_log_lines(memory, space):
    lines = [{"text": line, "session": "log"} for line in log_lines(1200)]
    await tell(memory, space, [*apart(FACTS.values()), *lines])
    for question, fact in FACTS.items():
        assert await found(memory, space, question, k=1) == [fact]
    assert "sensor 7 " in (await found(memory, space, "temperature of sensor 7"))[0]


async def test_a_question_that_names_only_a_time_gets_that_time_and_no_other(memory, space):
    chores = [f"I {verb} the {thing}" for verb, thing in product(*map(str.split, CHORES))]
    days = {NOW - timedelta(days=ago): chore for ago, chore in enumerate(chores, 1)}
    turns = [{"text": text, "at": at, "session": str(at)} for at, text in days.items()]
    await tell(memory, space, turns)

    async def days_of(question, at=NOW, **options):
        reply = await memory.recall(question, space=space, at=at, min_score=0.5, **options)
        return sorted(f"{note.at:%m-%d}" for note in reply.notes)

    assert await days_of("What happened on 13 May?") == ["05-13"]
    assert await days_of("what did I say on the twenty-first of May") == ["05-21"]
    winter = NOW + timedelta(days=200)
    assert await days_of("what did we go over on 13 may", at=winter) == ["05-13"]
    assert await days_of("3 days ago") == ["06-08"]
    assert await days_of("Recap last week") == [f"06-0{day}" for day in range(2, 9)]
    assert await days_of("What did we talk about last time?") == ["06-10"]
    assert await days_of("What happened on 2 February?") == []
    assert await days_of("What happened yesterday?", zone="Pacific/Kiritimati") == ["06-10"]
    assert await days_of("What happened today?", zone="Pacific/Auckland") == []
    one = {"session": str(NOW - timedelta(days=5))}
    assert await days_of("What happened last week?", filter=one) == ["06-06"]
    assert await days_of("What did we do last time?", filter=one) == ["06-06"]
    assert "piano" in (await found(memory, space, "When was the last time I sold a piano?"))[0]


async def test_a_day_has_its_own_repeats_and_what_other_days_said_of_it(memory, space):
    pills = [{"text": "I took my pill", "at": NOW - timedelta(days=ago)} for ago in (1, 5, 9)]
    told = {"text": "Yesterday I crashed the van", "at": NOW - timedelta(days=4)}
    planned = {"text": "The plumber comes on 12 June", "at": NOW - timedelta(days=20)}
    await tell(memory, space, [planned, *pills[::-1], told])
    notes = (await memory.recall("What happened on 6 June?", space=space, at=NOW)).notes
    assert [(note.text, note.at.day) for note in notes] == [
        ("I took my pill", 6),
        (told["text"], 7),
    ]
    assert await found(memory, space, "What is happening tomorrow?", at=NOW) == [planned["text"]]


@pytest.mark.parametrize("sessions", ["abc", "aaa"])
async def test_last_time_is_the_conversation_before_this_one(memory, space, sessions):
    times = NOW - timedelta(days=9), NOW - timedelta(days=2), NOW - timedelta(minutes=2)
    texts = list(FACTS.values())
    turns = [
        {"text": text, "session": sessions[n // 2], "at": times[n // 2] + timedelta(seconds=n)}
        for n, text in enumerate(texts)
    ]
    await tell(memory, space, turns)
    await tell(memory, space + "-handbook", apart(["Refunds take five days"], at=times[1]))
    for options in {}, {"session": sessions[-1]}, {"also": [space + "-handbook"]}:
        last = await found(memory, space, "what did we discuss last time", at=NOW, **options)
        assert sorted(last) == sorted(texts[2:4])


async def test_a_question_in_a_long_query_is_answered_as_if_it_stood_alone(memory, space):
    others = [
        "The assistant should format tables in Markdown",
        "The humidity sensor in the cellar was replaced on 3 March",
        "The worker crashed with ECONNRESET until we raised the keepalive",
        "My sister Maya works at a bakery in Ghent",
    ]
    await tell(memory, space, apart([*FACTS.values(), *others]))
    rules = "You are a careful assistant. Format tables in Markdown. Is it unclear? Then ask. " * 30
    log = "\n".join(f"2025-03-03T10:00:00Z {line}" for line in log_lines(200))
    dialogue = "User: Can you plan a trip?\nAssistant: Gladly. Where would you like to go?\n" * 9
    for question, fact in FACTS.items():
        for query in (
            f"{rules}\n\nQuestion: {question} Answer briefly.",
            f"{log}\n{question[:-1]}",
            f"{question}\n{log}",
            f"{dialogue}User: {question}\nAssistant:",
        ):
            assert await found(memory, space, query, k=1) == [fact], query[-80:]

    trace = "\n".join(f"  at step{n} (lib/net.js:{n})" for n in range(60))
    crash = f"Error: read ECONNRESET\n{trace}\nHave we seen this before?"
    assert await found(memory, space, crash, k=1) == [others[2]]
    talk = f"{dialogue}User: I could visit my sister Maya.\nAssistant: Nice.\nUser: Where is she?"
    assert await found(memory, space, talk, k=1) == [others[3]]


async def test_a_handbook_does_not_crowd_out_the_spaces_own_best(memory, space):
    await tell(memory, space, apart(["pls dont phone me", "my order was a green kettle"]))
    cases = product(("refund", "delay", "complaint", "return", "recall"), range(1, 5))
    rules = [f"Contact the customer about a {what} within {days} days" for what, days in cases]
    await tell(memory, shared := space + "-handbook", apart(rules))
    question = "How should we contact the customer about a refund?"
    for k in 5, 10:
        reply = await memory.recall(question, space=space, also=[shared], k=k, budget=90, profile=0)
        texts, scores = zip(*((note.text, note.score) for note in reply.notes), strict=True)
        assert "refund" in texts[0] and "pls dont phone me" in texts and len(texts) == k
        assert list(scores) == sorted(scores, reverse=True)
        assert "pls dont phone me" in reply.context and "refund" in reply.context


@pytest.mark.parametrize("seed", range(3))
async def test_neighbours_follow_time_whatever_the_order_of_publishing(memory, space, seed):
    talk = [
        *("Which hotel did you book?", "The Marlowe"),
        *("What did you name the puppy?", "Biscuit"),
        *("Are you allergic to anything?", "Only shellfish"),
        *("Who is your manager?", "Ingrid"),
    ]
    turns = [
        {"id": f"t{n}", "text": text, "role": "user" if n % 2 else "assistant"}
        | {"at": NOW + timedelta(minutes=n)}
        for n, text in enumerate(talk)
    ]
    await tell(memory, space + "-in-order", turns)
    await tell(memory, space, random.Random(seed).sample(turns, len(turns)))

    async def answers(name, question):
        notes = (await memory.recall(question, space=name, k=3)).notes
        return [(note.text, note.context.partition(". ")[0]) for note in notes]

    for question in "What is my puppy called?", "Which hotel am I staying at?", "my manager":
        assert await answers(space, question) == await answers(space + "-in-order", question)
    reply = await memory.recall("What is my puppy called?", space=space)
    [name] = [note for note in reply.notes if note.text == "Biscuit"]
    assert 'answering "What did you name the puppy?"' in name.context


FIXES = {
    "tests fail with ECONNREFUSED 127.0.0.1:5432 fix it": "Postgres was not running. I start it "
    "in the pretest script now.",
    "build dies with ERR_OSSL_EVP_UNSUPPORTED": "Webpack 4 needs an old provider. I moved to 5.",
    "getting EADDRINUSE on start": "A stale dev server held port 3000. A predev script frees it.",
}


@pytest.mark.parametrize(
    ("query", "fix"),
    [
        ("ECONNREFUSED 5432 again", "pretest"),
        ("why do i get ERR_OSSL_EVP_UNSUPPORTED", "Webpack"),
        ("i'm getting EADDRINUSE again, what did we do last time?", "port 3000"),
    ],
)
async def test_a_problem_that_returns_brings_the_reply_that_fixed_it(memory, space, query, fix):
    for number, (problem, reply) in enumerate(FIXES.items()):
        exchange = [("user", problem), ("assistant", reply)]
        await memory.bind(space, f"s{number}").record(exchange)
    await tell(memory, space, [{"text": fact, "session": fact} for fact in FACTS.values()])
    reply = await memory.recall(query, space=space, min_score=0.6)
    [answer] = [note.text for note in reply.notes if note.role == "assistant"]
    assert fix in answer and answer in reply.context


async def test_a_day_is_counted_on_the_clocks_of_that_day_and_not_of_today(memory, space):
    said = {"2025-01-13T00:30:00+13:00": "I saw a comet", "2025-01-14T00:30:00+13:00": "I ate figs"}
    for at, text in said.items():
        await memory.publish(text, space=space, at=at, wait=True)
    in_winter = {"at": "2025-07-01T00:00:00Z", "zone": "Pacific/Auckland"}
    reply = await memory.recall("What happened on 13 January?", space=space, **in_winter)
    assert [note.text for note in reply.notes] == ["I saw a comet"]


async def test_a_note_from_the_first_hour_of_a_summer_day_ranks_as_of_that_day(memory, space):
    said = {"2025-01-13T00:30:00+13:00": "I ate figs", "2025-01-13T12:00:00+13:00": "I ate plums"}
    await tell(
        memory,
        space,
        [{"text": text, "at": datetime.fromisoformat(at)} for at, text in said.items()],
    )
    in_winter = {"at": "2025-07-01T00:00:00Z", "zone": "Pacific/Auckland", "explain": True}
    reply = await memory.recall("Which fruit did I eat on 13 January?", space=space, **in_winter)
    early, noon = (note.features["dates.named"] for note in reply.notes)
    assert early == pytest.approx(noon, rel=0.02)
