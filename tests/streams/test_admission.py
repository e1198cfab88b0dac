"""Under overload a worker answers what fits, tells the rest at once, and is fair to spaces."""

import json
from collections import Counter, deque
from types import SimpleNamespace

import anyio
import pytest

from harness.services import eventually
from memd import wire
from memd.client.opening import open_memory
from memd.errors import Unavailable
from memd.streams import admission, requests
from memd.streams.admission import Admission
from memd.streams.loop import Loops
from memd.streams.requests import RequestReader

WORK = 0.01


class Simulation:
    """A processor that finishes one running request every `WORK` seconds, on a clock of its own."""

    def __init__(self, busy=1.0, lateness=0.0):
        self.now, self.lateness = 1000.0, lateness
        self.admission = Admission(lambda: self.now, lambda: busy * self.now)
        self.held, self.running, self.waits, self.refused = {}, deque(), [], Counter()

    def arrive(self, space, count=1):
        for _ in range(count):
            if ticket := self.admission.admit(space, 100):
                self.held[ticket] = self.now
            else:
                self.refused[space] += 1

    def started(self):
        self.running += [t for t in self.held if t.started is not None and t not in self.running]
        return len(self.running)

    def step(self):
        self.now += WORK
        self.admission.tune(self.lateness)
        if self.started():
            self.admission.leave(ticket := self.running.popleft())
            self.waits.append((ticket.space, self.now - self.held.pop(ticket)))


async def test_at_three_times_capacity_all_time_goes_to_answers_and_other_spaces_do_not_wait():
    worker = Simulation()
    for step in range(2000):
        worker.arrive("flood", 3)
        worker.arrive("quiet", step % 20 == 0)
        worker.step()
    assert len(worker.waits) == 2000 and not worker.refused["quiet"]
    assert max(wait for space, wait in worker.waits if space == "quiet") < 3.5 * WORK
    assert len(worker.held) * WORK < 2


async def test_of_a_burst_as_many_are_taken_as_fit():
    worker = Simulation()
    for _ in range(100):
        worker.arrive("burst")
        worker.step()
    worker.arrive("burst", 2000)
    assert len(worker.held) == pytest.approx(admission.BURST_WAIT / WORK, rel=0.05)
    worker.arrive("other")
    assert worker.refused == {"burst": 2001 - len(worker.held)}


async def test_large_requests_fill_the_line_sooner_and_leave_room_for_other_spaces():
    line, size = Admission(), 2**20
    assert sum(bool(line.admit("flood", size)) for _ in range(200)) == admission.MOST_BYTES // size
    assert line.admit("other", size)


@pytest.mark.parametrize(("busy", "lateness", "running"), [(1, 0, 2), (0.1, 0.02, 2), (0.1, 0, 32)])
async def test_more_run_at_once_only_while_the_processor_is_idle(busy, lateness, running):
    worker = Simulation(busy, lateness)
    worker.arrive("a", 300)
    for _ in range(100):
        worker.step()
    assert worker.started() == running


@pytest.fixture
async def stream(settings):
    """The request stream, with readers whose answers the test supplies."""
    async with open_memory(settings, timeout=60) as memory:
        redis, keys, loops = memory.transport.redis, memory.transport.keys, Loops()
        await redis.call("ZADD", keys.workers, "+inf", "recall:test")

        async def send(space, count=1):
            fields = "space", space, "reply_to", space
            await redis.batch([("XADD", keys.requests, "*", *fields)] * count)

        async def replies(space, least=1):
            async def enough():
                found = await redis.call("XRANGE", keys.replies(space), "-", "+")
                return len(found) >= least and [json.loads(fields[3]) for _, fields in found]

            return await eventually(enough)

        def serve(name, answer):
            return RequestReader(redis, keys, loops, name, Admission()).serve(answer)

        yield SimpleNamespace(
            send=send, replies=replies, serve=serve, stop=loops.stop, memory=memory
        )


async def test_the_rest_of_a_burst_is_told_and_another_space_answered_before_any_of_it_is(stream):
    release = anyio.Event()

    async def answer(fields, _):
        if b"flood" in fields:
            await release.wait()
        return wire.WindowReply(turns=[])

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stream.serve, "one", answer)
        await stream.send("flood", 2000)
        await stream.send("quiet")
        assert (await stream.replies("quiet"))[0]["type"] == "window"
        assert {reply["code"] for reply in await stream.replies("flood", 500)} == {"unavailable"}
        release.set()
        replies = await stream.replies("flood", 2000)
        stream.stop()
    assert len({reply["id"] for reply in replies}) == len(replies) == 2000
    assert any(reply["type"] == "window" for reply in replies)


async def test_a_slow_request_runs_on_one_worker_even_while_that_one_stops(stream, monkeypatch):
    monkeypatch.setattr(requests, "_TAKEOVER_MS", 1000)
    monkeypatch.setattr(requests, "_RENEW_SECONDS", 0.05)
    monkeypatch.setattr(requests, "_SWEEP_SECONDS", 0.05)
    link, runs = stream.memory.transport, []

    async def answer(fields, _):
        runs.append(fields)
        stream.stop()
        await anyio.sleep(2)
        return wire.WindowReply(turns=[])

    async with anyio.create_task_group() as tasks:
        await stream.send("slow")
        tasks.start_soon(stream.serve, "one", answer)
        await eventually(lambda: anyio.to_thread.run_sync(len, runs))
        other = Loops()
        tasks.start_soon(
            RequestReader(link.redis, link.keys, other, "two", Admission()).serve, answer
        )
        await stream.replies("slow")
        other.stop()
    assert len(runs) == 1


async def test_a_request_that_never_ends_is_stopped_but_a_wait_does_not_count(stream, monkeypatch):
    monkeypatch.setattr(admission, "LONGEST_RUN", 0.2)

    async def answer(fields, aside):
        if b"stuck" in fields:
            await anyio.sleep_forever()
        async with aside(60):
            await stream.replies("stuck")
        return wire.WindowReply(turns=[])

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stream.serve, "one", answer)
        await stream.send("waiting", 2 * admission.MOST_RUNNING)
        with pytest.raises(Unavailable, match="stopped after"):
            await stream.memory.recall(space="unused", session="stuck")
        await stream.send("stuck")
        replies = await stream.replies("waiting", 2 * admission.MOST_RUNNING)
        stream.stop()
    assert {reply["type"] for reply in replies} == {"window"}


async def test_a_client_with_a_burst_in_line_still_hears_of_its_other_requests(stream):
    release, outcomes = anyio.Event(), []

    async def answer(fields, _):
        if b"flood" in fields:
            await release.wait()
        return wire.ListReply(items=[], next=wire.salvage(fields, "cursor"))

    async def ask(space, number):
        request = wire.GetList(space=space, id=f"q{number}", cursor=str(number))
        reply = await stream.memory.call(request)
        assert reply.id == request.id and getattr(reply, "next", str(number)) == str(number)
        outcomes.append(type(reply))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stream.serve, "one", answer)
        async with anyio.create_task_group() as burst:
            for number in range(600):
                burst.start_soon(ask, "flood", number)
            link = stream.memory.transport
            with anyio.fail_after(60):
                while await link.redis.call("XLEN", link.keys.requests) < 600:  # noqa: ASYNC110
                    await anyio.sleep(0.01)
            await ask("quiet", 600)
            assert outcomes == [wire.ListReply]
            release.set()
        stream.stop()
    assert len(outcomes) == 601


async def test_background_work_pauses_for_a_request_but_is_not_starved():
    admission, happened = Admission(clock=lambda: 0.0), []

    async def work():
        await admission.give_way()
        happened.append("work")

    async with anyio.create_task_group() as tasks, admission.turn(admission.admit("a", 1)):
        tasks.start_soon(work)
        await anyio.lowlevel.checkpoint()
        await anyio.lowlevel.checkpoint()
        happened.append("request")
    assert happened == ["request", "work"]

    with anyio.fail_after(20):
        async with admission.turn(admission.admit("a", 1)):
            for _ in range(10_000):
                await admission.give_way()
