import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from harness.servers import free_port, wait_until
from memd import wire
from memd.admin.reindex import reindex
from memd.admin.spaces import records_of
from memd.cli import terminal
from memd.cli.app import app
from memd.cli.commands.story import story
from memd.config import Settings, variable
from tests.cli.shell import Shell

MEMD = [sys.executable, "-m", "memd"]
MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e[bold red]x[/] :smile:"


@pytest.fixture
def memd(daemon):
    return Shell(daemon)


def xadd(settings, **fields):
    with redis.Redis.from_url(settings.redis_url) as client:
        return client.xadd(f"{settings.prefix}:events", fields).decode()


def test_what_is_published_is_recalled_listed_and_shown(memd, space):
    where = ("--space", space)
    fields = ("--speaker", "Ana", "--session", "s1", "--tag", "home", "--meta", '{"n": 1}')
    stored = memd.json("publish", "I moved to Lisbon", *where, *fields, "--at", "2025-06-02")
    [note] = stored["notes"]

    assert memd.json("recall", "Where does Ana live?", *where)["notes"][0]["id"] == note
    [turn] = memd.turns(space)
    assert (turn["speaker"], turn["tags"], turn["meta"]) == ("Ana", ["home"], {"n": 1})
    for words in (
        ["recall", "Lisbon", "--explain", "--session", "s1"],
        ["recall", "--context", "--profile", "0"],
        ["profile", "--notes"],
        ["list"],
        ["list", "--of", "turns", "--filter", '{"speaker": "Ana"}'],
        ["window", "s1"],
        ["window", "--session", "s1"],
        ["note", note],
    ):
        shown = memd(*words, *where)
        assert "I moved to Lisbon" in shown
        assert "2025-06-02" in shown
    assert "- [Jun 2025]: I moved to Lisbon" in memd("profile", *where)
    assert "1 note" in memd("tree", *where)


def test_feedback_end_and_forget_return_when_done(memd, space):
    where = ("--space", space)
    [note] = memd.json("publish", "-", *where, stdin="The code is 4417\n")["notes"]
    memd("feedback", note, "--not-useful", *where)
    assert memd.json("note", note, *where)["history"][-1]["useful"] is False
    memd("end", *where)
    assert memd.json("window", *where)["turns"] == []
    assert memd.texts(space) == ["The code is 4417"]
    assert memd.json("forget", "--all", *where)["turns"] == 1
    assert memd.texts(space) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["forget", "--all"], "--space"),
        (["forget", "--space", "a"], "exactly one of"),
        (["recall", "x", "-k", "0"], "`k` must be 1 to 200"),
        (["recall", "x", "-k", "many"], "integer"),
        (["recall", "x", "--filter", "{"], "--filter"),
        (["recall", "x", "--filter", '{"speeker": "Ana"}'], "speeker"),
        (["publish", "x", "--at", "03/04/2025"], "`at`"),
        (["publish", "caf\udce9"], "`text`"),
        (["note", "0123456789abcdef"], "has no such"),
        (["reindex", "--space", "nobody"], "has no turns"),
        (["serve", "--window-ttl", "soon"], "MEMD_WINDOW_TTL"),
        (["import", "x", "--encoding", "klingon"], "--encoding"),
        (["dead", "drop"], "entries or --all"),
        (["dead", "show", "1-1"], "no dead letter"),
        (["recal"], "recal"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(memd, words, cause):
    assert cause in memd.error(*words)


def test_json_prints_an_error_reply_too(memd, space):
    memd("publish", "one", "--id", "t", "--space", space)
    result = memd.run("publish", "two", "--id", "t", "--space", space, "--json")
    assert (result.status, json.loads(result.out)["code"]) == (1, "conflict")


def test_without_redis_a_command_says_so_and_that_nothing_was_queued(memd):
    said = memd.error("publish", "x", "--redis-url", f"redis://127.0.0.1:{free_port()}")
    assert all(part in said for part in ("no Redis", "Nothing was queued", "memd serve"))


def test_without_a_worker_a_turn_waits_and_status_says_so(settings):
    memd = Shell(settings)
    said = memd.error("publish", "I will wait")
    assert all(part in said for part in ("no worker", "queued", "memd serve"))
    status = memd.json("status")
    assert (status["workers"], status["backlog"], status["dead"]) == (0, 1, 0)
    assert status["oldest_waiting_seconds"] > 0
    assert "no worker is running" in memd("status")
    assert "leave out 1 event" in memd.run("export").err
    said = memd.run("import", "-", stdin='{"text": "So will I"}').err
    assert all(part in said for part in ("no worker", "queued", "run the import again"))


def test_spaces_are_listed_with_sizes_until_they_are_empty(memd, space):
    memd("publish", "I keep bees", "--space", space)
    [size] = [size for size in memd.json("spaces") if size["space"] == space]
    assert (size["turns"], size["notes"]) == (1, 1)
    assert space in memd("spaces")
    memd("forget", "--all", "--space", space)
    assert space not in memd("spaces")


def test_reindex_returns_when_all_is_rebuilt(memd, space):
    lines = (json.dumps({"text": f"Parcel {n} went to depot {n * 7}"}) for n in range(70))
    memd("import", "-", "--space", space, stdin="\n".join(lines))
    assert memd.json("reindex", "--space", space) == {"space": space, "turns": 70}
    [size] = [size for size in memd.json("spaces") if size["space"] == space]
    assert (size["reindexing"], size["notes"]) == (False, 70)


async def test_a_reindex_that_is_under_way_is_joined_and_not_restarted(memory, space):
    await memory.send([wire.Turn(space=space, text=f"Crate {n} is full") for n in range(99)])
    await memory.publish("That is all", space=space, wait=True)
    await memory.send([wire.Reindex(space=space)] * 3)
    assert await reindex(memory, space, lambda *_: None) == 100
    store = records_of(memory.transport.redis, memory.transport.keys)
    assert (await store.open(space)).state.embedding.generation in (
        1,
        2,
    )  # The last may come too late.


def test_a_dead_letter_is_shown_mended_and_retried(memd, daemon, space):
    where = ("--space", space)
    entry = xadd(daemon, space=space, txt="I keep bees")
    wait_until(lambda: memd.json("dead", *where))
    assert "I keep bees" in memd("dead", "show", entry)

    result = memd.run("dead", "retry", entry)
    assert result.status == 1
    assert "txt" in result.err
    assert [letter["entry"] for letter in memd.json("dead", *where)] == [entry]

    memd("dead", "retry", entry, "--set", "txt=", "--set", "text=I keep bees")
    assert memd.json("dead", *where) == []
    assert [(turn["id"], turn["text"]) for turn in memd.turns(space)] == [(entry, "I keep bees")]


def test_a_conflict_that_is_retried_stays_one_letter_until_dropped(memd, space):
    where = ("--space", space)
    memd("publish", "one", "--id", "t", *where)
    memd.error("publish", "two", "--id", "t", *where)
    assert memd.run("dead", "retry", "--all", *where).status == 1
    assert [letter["event"]["text"] for letter in memd.json("dead", *where)] == ["two"]
    assert memd.json("dead", "drop", "--all", *where) == {"dropped": 1}
    assert memd.json("dead", *where) == []


def test_a_forget_is_retried_only_when_it_is_named(memd, daemon, space):
    where, mend = ("--space", space), ("--set", "sender=")
    forget = xadd(daemon, space=space, type="forget", all="true", sender="app")
    xadd(daemon, space=space, text="I keep bees", sender="app")
    memd("publish", "I moved to Lisbon", *where)

    result = memd.run("dead", "retry", "--all", *where, *mend)
    assert sorted(memd.texts(space)) == ["I keep bees", "I moved to Lisbon"]
    assert (result.status, f"memd dead retry {forget}" in result.err) == (1, True)
    memd("dead", "retry", forget, *mend)
    assert memd.texts(space) == []


def test_an_event_with_no_space_is_given_one_or_dropped(memd, daemon, space):
    kept, dropped = xadd(daemon, text="Mine"), xadd(daemon, text=b"\xff")
    wait_until(lambda: memd.run("dead", "show", kept, dropped).status == 0)
    memd("dead", "retry", kept, "--set", f"space={space}")
    memd("dead", "drop", dropped)
    assert memd.texts(space) == ["Mine"]
    assert not {kept, dropped} & {letter["entry"] for letter in memd.json("dead")}
    with redis.Redis.from_url(daemon.redis_url) as client:
        assert client.hmget(f"{daemon.prefix}:dead:events", kept, dropped) == [None, None]


@given(st.text())
def test_json_output_is_exact_and_holds_no_control_character(text):
    printed = terminal.as_json(text).decode().removesuffix("\n")
    assert json.loads(printed) == text
    assert not re.search("[\0-\x1f\x7f-\x9f\u202e]", printed + terminal.line(text))


def on_a_terminal(environment, *words):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*MEMD, *words], env=environment, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


def test_remembered_text_and_names_do_nothing_to_a_terminal(memd, environment, space):
    name = space + HOSTILE
    fields = [f"--{field}={HOSTILE}" for field in ("speaker", "agent", "id", "session", "tag")]
    [note] = memd.json("publish", HOSTILE, "--space", name, *fields)["notes"]
    memd.error("publish", f"other {HOSTILE}", "--space", name, *fields)
    for words in (["note", note], ["window", HOSTILE], ["dead"], ["export"]):
        shown = on_a_terminal(environment, *words, "--space", name)
        assert "[bold red]x[/] :smile:" in " ".join(shown.split())
        assert not re.search("[\x07\x9b\r\u202e]|\x1b(?!\\[[0-9]+m)", shown)
    assert "\x1b" not in memd("spaces") + memd("tree", "--space", name)
    memd("forget", "--all", "--space", name)


def test_watch_prints_notes_and_says_where_to_resume(memd, environment, space):
    memd("publish", "The ferry leaves at nine", "--space", space)
    command = [*MEMD, "watch", "--space", space, "--cursor", "0", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as watching:
        first = watching.stdout.readline()
        watching.send_signal(signal.SIGINT)
        _, said = watching.communicate()
    assert json.loads(first)["text"] == "The ferry leaves at nine"
    assert re.fullmatch(r"memd: resume with --cursor \d+-\d+\.\d+", said.strip())


def test_a_client_command_loads_no_numpy_model_or_rich(environment, space):
    command = [sys.executable, "-X", "importtime", "-m", "memd", "recall", "x", "--space", space]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "memd.client.memory" in loaded
    assert not loaded & {
        "numpy",
        "onnxruntime",
        "prometheus_client",
        "rich",
        "starlette",
        "structlog",
    }


def test_status_prints_a_command_that_opens_redis(memd):
    command = [*shlex.split(memd.json("status")["redis_cli"]), "PING"]
    assert subprocess.check_output(command) == b"PONG\n"


def test_the_demo_shows_its_story_and_leaves_nothing(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    shown = subprocess.check_output([*MEMD, "demo"], env=environment, text=True)
    sections = dict(section.split(" ─", 1) for section in shown.split("\n── ")[1:])
    assert f"Three agents publish {len(story('ana'))} turns to one stream" in sections
    assert "Biscuit" in sections["One agent recalls what another was told"]
    assert re.search(
        "joined Halden.*superseded.*work at Norvik",
        sections["A changed fact: the new one first, the old one kept"],
        re.DOTALL,
    )
    assert "On Friday" in sections["A short answer is found by its question"]
    assert "said 2 times" in sections["A repeat strengthens one note"]
    assert "peanuts" in sections["The profile: what always applies, at the head of every context"]
    corrected = sections["A correction: the old note is kept, and leaves the profile"]
    assert re.search("superseded.*Profile of Ana.*cashews", corrected, re.DOTALL)
    assert not list(tmp_path.glob("memd-*"))
    assert str(tmp_path) not in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True)


def test_the_manual_has_every_command():
    assert set(re.findall(r"^\| `memd (\w+)", MANUAL, re.MULTILINE)) == set(app.commands)


def test_every_setting_is_a_flag_and_is_in_the_manual(memd):
    expected, flags = [], memd("serve", "--help")
    for name in Settings.__struct_fields__:
        assert f"--{name.replace('_', '-')} " in flags
        default = "your user data directory" if name == "data_dir" else getattr(Settings(), name)
        meaning = get_args(Settings.__annotations__[name])[1].description
        expected.append(
            f"| `{variable(name)}` | {'' if default is None else default} | {meaning} |"
        )
    assert re.findall(r"^\| `MEMD_.*", MANUAL, re.MULTILINE) == expected
