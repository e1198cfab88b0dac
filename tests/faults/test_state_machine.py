"""Whatever the order of steps, crashes and wakings, a space equals its events applied in order.

The real reader and stepper run on real Redis, one step at a time. Any of them can be stopped
between two Redis calls. One that is woken later was paused; one that never is has crashed.
"""

import asyncio
import os
import re
import secrets
from contextlib import AsyncExitStack, nullcontext
from unittest.mock import patch

import msgspec
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from harness.checker import problems
from memd import wire
from memd.client.transport.redis import RedisTransport
from memd.config import Settings
from memd.connection import Connection, connect_redis
from memd.keys import Keys
from memd.read.answer import Answerer
from memd.store.hot import HotSpaces
from memd.store.indexes.back_ends import open_indexes
from memd.store.space import Store
from memd.streams.events import EventReader
from memd.streams.loop import Loops
from memd.write.accept import accept
from memd.write.queue import jobs
from memd.write.step import Stepper
from tests.faults.model import WINDOW, Model

RUNS = int(os.environ.get("MEMD_TEST_RUNS", "60"))
HOUR = 3600
FACTS = [
    "I work at Norvik.",
    "I left Norvik and joined Halden Labs.",
    "The door is open.",
    "The door is closed.",
    "By the way, my sister Ingrid moved to Lisbon.",
    "By the way, is Ingrid coming on Friday?",
    "Yes.",
]
# The last text has too many pieces for one step, so it is derived and erased in several.
TEXTS = [
    *FACTS,
    f"{FACTS[0]} {FACTS[4]}",
    f"{FACTS[2]} {FACTS[4]} {FACTS[5]}",
    " ".join([FACTS[3], *(f"By the way, shelf {n} holds jars." for n in range(35)), FACTS[4]]),
]
SPACES = ["u1", "u1:*"]
IDS, SESSIONS, KEYS, SPEAKERS = list("abcdefgh"), ["s", "t"], ["k", "l"], ["Ana", "Ben"]

spaces = st.sampled_from([SPACES[0], *SPACES])
stops = st.none() | st.integers(0, 30)
# With small batches, a step has the next one begun when it stops or meets a forget.
batches = st.sampled_from([jobs.STEP_PIECES, 2])


class Stoppable(Connection):
    """Stops before its nth call. The clock that it shows can be put forward."""

    def __init__(self, redis, skew, calls_left=None):
        super().__init__(redis.topology)
        self.skew, self.calls_left = skew, calls_left
        self.stopped, self.woken = asyncio.Event(), asyncio.Event()

    async def batch(self, commands, **options):
        if len(commands) > 1 and any(command[0] == "EVALSHA" for command in commands):
            return [(await self.batch([command], **options))[0] for command in commands]
        if self.calls_left is not None:
            self.calls_left -= 1
            if self.calls_left == -1:
                self.stopped.set()
                await self.woken.wait()
        replies = await super().batch(commands, **options)
        for command, reply in zip(commands, replies, strict=True):
            if command[0] == "EVALSHA" and b"function snapshot()" in command[1].source and reply:
                reply[2] = int(reply[2]) + self.skew()
        return replies


class Machine(RuleBasedStateMachine):
    def __init__(self, url, models):
        super().__init__()
        self.settings = Settings(redis_url=url, prefix=secrets.token_hex(6), window_turns=WINDOW)
        self.models, self.keys = models, Keys(self.settings.prefix)
        self.loop, self.stack = asyncio.new_event_loop(), AsyncExitStack()
        self.run = self.loop.run_until_complete
        self.redis = self.run(self.stack.enter_async_context(connect_redis(self.settings)))
        self.indexes = self.run(open_indexes(self.redis, self.settings))
        self.hot = HotSpaces()
        self.spaces = {name: Model() for name in SPACES}
        self.skew, self.asleep, self.abandoned, self.expected = 0, [], set(), []

    def store(self, stop=None):
        """Some workers that stop part way are other processes, with no part in `hot`."""
        redis = Stoppable(self.redis, lambda: self.skew, stop)
        return Store(redis, self.keys, self.indexes, None if stop and stop % 2 else self.hot)

    def send(self, event, **expected):
        event.reply_to = str(len(self.expected))
        self.expected.append(expected)
        self.run(RedisTransport(self.redis, self.settings).add([event]))

    def until_stopped(self, store, work):
        """Run some work. False if it was stopped part way."""
        task, stopped = map(self.loop.create_task, (work, store.redis.stopped.wait()))
        self.run(asyncio.wait([task, stopped], return_when=asyncio.FIRST_COMPLETED))
        stopped.cancel()
        if task.done():
            return task.result() or True
        self.asleep.append((store.redis, task))
        return False

    @rule(
        space=spaces,
        turns=st.lists(
            st.fixed_dictionaries(
                {
                    "id": st.sampled_from(IDS),
                    "text": st.sampled_from(TEXTS),
                    "session": st.sampled_from(SESSIONS),
                    "speaker": st.sampled_from([SPEAKERS[0], *SPEAKERS]),
                    "at": st.integers(1, 4).map(lambda day: f"2025-01-0{day}"),
                    "key": st.sampled_from([None, None, *KEYS]),
                    "pin": st.booleans(),
                    "notes": st.sampled_from([None, None, None, False]),
                    "ttl": st.sampled_from([None, None, HOUR]),
                }
            ),
            min_size=1,
            max_size=5,
        ),
    )
    def publish(self, space, turns):
        for fields in turns:
            ttl = fields["ttl"] and fields["ttl"] + self.skew
            event = wire.parse_event(fields | {"space": space, "ttl": ttl})
            self.send(event, type=self.spaces[space].publish(event))

    @initialize(reader=st.integers(1, 3), stop=st.integers(0, 30), batch=batches)
    def begin(self, reader, stop, batch):
        """Hypothesis leaves rules out at random, so each run starts with links and a crash."""
        self.stack.enter_context(patch.object(jobs, "STEP_PIECES", batch))
        same = {"session": "s", "speaker": "Ana", "at": "2025-01-02", "ttl": None}
        turns = [same | {"id": id, "text": text} for id, text in zip("abca", FACTS, strict=False)]
        self.publish(SPACES[0], turns)
        self.work(SPACES[0], reader, [stop])

    @rule(space=spaces, pick=st.integers(0, 7))
    def repeat(self, space, pick):
        if turns := list(self.spaces[space].turns.values()):
            self.send(msgspec.structs.replace(turns[pick % len(turns)].event), type="stored")

    @rule(space=spaces, session=st.sampled_from(SESSIONS))
    def end(self, space, session):
        self.spaces[space].windows.pop(session, None)
        self.send(wire.End(space=space, session=session), type="done")

    @rule(
        space=spaces,
        what=st.sampled_from(
            [
                *({"turn": id} for id in IDS[:4]),
                *({"session": session} for session in SESSIONS),
                *({"key": key} for key in KEYS),
                {"all": True},
            ]
        ),
        id=st.sampled_from([None, None, None, "again"]),
    )
    def forget(self, space, what, id):
        event = wire.Forget(space=space, id=id, **what)
        self.send(event, **self.spaces[space].forget(event))

    @rule(space=spaces, pick=st.integers(-3, 3), useful=st.none() | st.booleans())
    def forget_or_rate_note(self, space, pick, useful):
        notes = list(self.spaces[space].notes())
        if notes and useful is None:
            self.forget(space, {"note": notes[pick % len(notes)]}, None)
        elif notes:
            self.send(wire.Feedback(space=space, note=notes[pick % len(notes)], useful=useful))

    @rule(
        space=spaces,
        pick=st.integers(-3, 3),
        word=st.sampled_from(
            [
                *({name: value} for name in ("pin", "outdated") for value in (True, False)),
                {"kind": "rule", "outdated": False},
            ]
        ),
    )
    def mark(self, space, pick, word):
        model = self.spaces[space]
        # An earlier version of a key cannot be marked as current.
        markable = model.current_notes() if word.get("outdated") is False else model.notes()
        if notes := [note for note in model.notes() if note in markable]:
            event = wire.Mark(space=space, note=notes[pick % len(notes)], **word)
            model.correct([event.note], (model.serial, event))
            self.send(event)

    @rule(
        space=spaces,
        id=st.sampled_from(IDS),
        text=st.sampled_from(TEXTS),
        day=st.integers(1, 4),
        picks=st.lists(st.integers(-4, 4), min_size=1, max_size=3),
    )
    def replace(self, space, id, text, day, picks):
        model = self.spaces[space]
        ids = [*model.notes(), "nothing", *model.turns]
        same = {"session": "s", "speaker": "Ana", "at": f"2025-01-0{day}", "ttl": None}
        replaces = [ids[pick % len(ids)] for pick in picks]
        self.publish(space, [same | {"id": id, "text": text, "replaces": replaces}])

    @rule(space=spaces, picks=st.lists(st.integers(-3, 3), min_size=2, max_size=4))
    def forget_notes(self, space, picks):
        if notes := list(self.spaces[space].notes()):
            self.forget(space, {"notes": [notes[pick % len(notes)] for pick in picks]}, None)

    @rule(space=spaces, picks=st.tuples(st.integers(0, 7), st.integers(0, 7)))
    def annotate(self, space, picks):
        """What an LLM might write of one turn after it has also been shown another."""
        model = self.spaces[space]
        if turns := [kept for kept in model.turns.values() if kept.notes() and not kept.event.key]:
            shown, fact = [turns[pick % len(turns)] for pick in picks], f"Fact {len(self.expected)}"
            model.facts[fact] = [(kept.serial, kept.text) for kept in shown]
            event = {
                "type": "annotation",
                "space": space,
                "sources": [kept.as_source() for kept in shown],
                "remarks": [{"source": 0, "facts": [fact]}],
                "relations": [{"source": 0, "other": 1, "kind": "replaces", "context": fact}],
            }
            self.send(wire.parse_event(event), type="done")

    @rule(space=spaces)
    def reindex(self, space):
        self.send(wire.Reindex(space=space), type="done")

    @rule()
    def expire(self):
        # An event meets the clock when it is applied, so none may be left waiting.
        self.read(None)
        for space, model in self.spaces.items():
            while self.run(self.store().open(space)).inbox_length:
                self.step(space, None)
            model.erase(lambda turn: turn.ttl)
        before = self.run(self.store().open(SPACES[0])).now
        self.skew += 2 * HOUR
        assert self.run(self.store().open(SPACES[0])).now > before + HOUR * 10**6

    @rule(stop=st.none() | st.integers(0, 4))
    def read(self, stop):
        store = self.store(stop)
        reader = EventReader(store.redis, self.keys, Loops(), "reader", lease=10)
        self.until_stopped(store, accept(reader, store))

    @rule(space=spaces, stop=stops)
    def step(self, space, stop):
        self.take_step(space, stop)

    def take_step(self, space, stop):
        store = self.store(stop)
        # Enough lost leases in a row on one job would rightly set it aside.
        strikes = self.run(self.store().open(space)).state.poison.strikes
        was_abandoned = space in self.abandoned and strikes < 9
        stepper = Stepper(store, self.settings, self.models, Loops())
        outcome = self.until_stopped(store, stepper.step(space, was_abandoned))
        (self.abandoned.discard if outcome else self.abandoned.add)(space)
        return outcome

    @rule(space=spaces, reader=st.integers(1, 3), stops=st.lists(stops, min_size=1, max_size=4))
    def work(self, space, reader, stops):
        self.read(reader)
        self.read(None)
        for stop in stops:
            self.step(space, stop)

    @rule(pick=st.integers(0, 7))
    def wake(self, pick):
        if self.asleep:
            redis, task = self.asleep.pop(pick % len(self.asleep))
            redis.woken.set()
            self.run(task)

    @rule()
    def settle_and_compare(self):
        while self.run(self.redis.call("XLEN", self.keys.events)):
            self.read(None)
        for space, model in self.spaces.items():
            assert any(self.take_step(space, None).due_in != 0 for _ in range(2000))
            assert self.run(problems(self.store(), space)) == []
            self.compare(space, model)
        for name, expected in enumerate(self.expected):
            replies = self.run(self.redis.call("XRANGE", self.keys.replies(str(name)), "-", "+"))
            assert replies
            for _, fields in replies:
                assert expected.items() <= msgspec.json.decode(fields[3]).items()

    def compare(self, space, model):
        turns = self.ask(wire.GetList(space=space, of="turns", k=200)).items
        expected = [(kept.event.id, kept.text) for kept in model.newest_first()]
        assert [(turn.id, turn.text) for turn in turns] == expected
        for session in SESSIONS:
            window = self.ask(wire.GetWindow(space=space, session=session)).turns
            assert [turn.id for turn in window] == model.windows.get(session, [])
        notes = self.ask(wire.GetList(space=space, k=200)).items
        assert {note.id: note.turns for note in notes if not note.generated} == model.notes()
        for note in notes:
            if not note.generated:
                said = model.verdicts(note.id)
                assert {name: getattr(note, name) for name in said} == said
        unchanged = {(kept.serial, kept.text) for kept in model.turns.values()}
        for fact in re.findall(r"Fact \d+", " ".join(n.text + n.context for n in notes)):
            assert unchanged.issuperset(model.facts[fact])
        recalled = self.ask(wire.Recall(space=space, query="Norvik door Ingrid", k=200)).notes
        assert {note.id for note in recalled if not note.generated} <= model.current_notes()
        assert self.run(self.store().open(space)).state.size.dead == len(model.dead)
        self.compare_profile(space, model, notes)

    def compare_profile(self, space, model, notes):
        reply = self.ask(wire.GetProfile(space=space, budget=100_000))
        shown, current = {note.id for note in reply.notes}, model.current_notes()
        assert {note.id for note in reply.notes if not note.generated} <= current
        assert all(note.pinned or not note.outdated for note in reply.notes)
        for note in notes:
            if note.id in current and not note.outdated:
                given = model.verdicts(note.id).get("kind")
                if given in ("rule", "constraint", "preference", "state"):
                    assert note.id in shown or note.text in reply.context
                elif given:
                    assert note.id not in shown or note.pinned

    def ask(self, request):
        fields = [
            part.encode() if isinstance(part, str) else part for part in wire.to_entry(request)
        ]
        answerer = Answerer(self.store(), self.models)
        return self.run(answerer.answer(fields, lambda _: nullcontext()))

    def teardown(self):
        try:
            self.settle_and_compare()
            while self.asleep:
                self.wake(0)
            self.settle_and_compare()
        finally:
            for _, task in self.asleep:
                task.cancel()
            self.run(self.stack.aclose())
            self.loop.close()


def test_a_space_equals_its_events_applied_in_order(redis_url, models):
    run_state_machine_as_test(
        lambda: Machine(redis_url, models),
        settings=settings(
            max_examples=RUNS,
            stateful_step_count=40,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],
        ),
    )
