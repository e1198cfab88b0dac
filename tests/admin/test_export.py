import json
import os
import re
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from anyio.from_thread import start_blocking_portal

from harness.services import variables
from memd import wire
from memd.admin import export
from memd.admin.spaces import records_of
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running
from memd.errors import Unavailable
from memd.store.draft import Draft
from memd.store.records import work
from tests.cli.shell import Shell

TURNS = [
    {"id": "late", "text": "I joined Halden Labs", "at": "2025-06-01T09:00:00+02:00"},
    {"id": "early", "text": "I keep bees.\r\n\0 \u2028 🐝", "at": "2021-01-01T00:00:00.000001Z"},
    {"id": "v1", "text": "The door is open", "key": "door", "at": "2025-01-01T00:00:00Z"},
    {"id": "v2", "text": "The door is shut", "key": "door", "at": "2025-01-01T00:00:00Z"},
    {"id": "pin", "text": "Be brief", "role": "system", "pin": True, "session": "s", "agent": "a"},
    {"id": "quiet", "text": "log", "notes": False, "tags": ["x"], "meta": {"Deep": [1, 2.5, {}]}},
    {"id": "brief", "text": "The code is 4417", "speaker": "Ana", "ttl": 5000},
]


@pytest.fixture
def memd(daemon):
    return Shell(daemon)


def exported(memd, *words):
    return [json.loads(line) for line in memd("export", *words).split("\n")[:-1]]


def note_of(memd, space, turn):
    wanted = json.dumps({"ids": turn})
    return memd.json("list", "--space", space, "--filter", wanted)["items"][0]["id"]


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_restore_has_the_turns_order_keys_pins_expiry_and_feedback(memd, space, is_renamed):
    memd("import", "-", "--space", space, stdin="\n".join(map(json.dumps, TURNS)))
    memd("feedback", note_of(memd, space, "late"), "--useful", "--space", space)
    rated = memd.json("note", note_of(memd, space, "late"), "--space", space)["history"][-1]["at"]
    before, backup = memd.turns(space), memd("export", "--space", space)
    assert [line["id"] for line in exported(memd, "--space", space)[:-1]] == [
        turn["id"] for turn in TURNS
    ]
    memd("forget", "--all", "--space", space)

    target = f"{space}-copy" if is_renamed else space
    for _ in range(2):
        memd("import", "-", *["--space", target] * is_renamed, stdin=backup)
    after = memd.turns(target)
    assert 4000 < after[-1]["ttl"] < 5000
    after[-1]["ttl"] = 5000
    assert after == [turn | {"space": target} for turn in before]

    history = memd.json("note", note_of(memd, target, "late"), "--space", target)["history"]
    assert [(e["useful"], e["at"]) for e in history if e["change"] == "feedback"] == [(True, rated)]
    context = memd.json("recall", "door", "--space", target)["context"]
    assert ("Be brief" in context, "shut" in context, "open" in context) == (True, True, False)


def test_an_export_of_many_pages_is_in_entry_order(memd, space):
    lines = [{"id": str(n), "text": "x", "notes": False, "at": 2e9 - n} for n in range(600)]
    lines[7]["text"] = lines[8]["text"] = "long " * 200_000
    memd("import", "-", "--space", space, stdin="\n".join(map(json.dumps, lines)))
    found = exported(memd, "--space", space)
    assert [(line["id"], line["text"]) for line in found] == [(x["id"], x["text"]) for x in lines]
    memd("forget", "--all", "--space", space)


def test_a_forgotten_note_is_not_exported_nor_is_its_feedback(memd, space):
    [note] = memd.json("publish", "The code is 4417", "--space", space)["notes"]
    memd("publish", "I keep bees", "--space", space)
    memd("feedback", note, "--useful", "--space", space)
    memd("forget", "--note", note, "--space", space)
    assert [line.get("text") for line in exported(memd, "--space", space)] == ["I keep bees"]


async def test_what_no_worker_has_erased_yet_is_not_exported(settings, models, monkeypatch):
    async with open_memory(settings) as memory:
        store = records_of(memory.transport.redis, memory.transport.keys)

        async def texts(forgetting):
            draft = await Draft.open(store, "ana")
            draft.state.forget.event = forgetting
            await draft.commit()
            return [event.text async for event in export.export(store, "ana")]

        async with running(settings, models):
            await memory.publish("kept", space="ana")
            [note] = (await memory.publish("going", space="ana", session="s", wait=True)).notes
            await memory.feedback(note, space="ana", useful=True)
            await memory.publish("expiring", space="ana", ttl=1, wait=True)
        await anyio.sleep(1)

        assert await texts(wire.Forget(space="ana", session="s")) == ["kept"]
        assert await texts(wire.Forget(space="ana", all=True)) == []
        monkeypatch.setattr(export, "_PATIENCE_SECONDS", 0.1)
        with pytest.raises(Unavailable, match="forgetting a note"):
            await texts(wire.Forget(space="ana", note=note))


@pytest.mark.parametrize("place", ["stream", "inbox"])
async def test_a_forget_that_waits_for_a_worker_is_followed(settings, models, place):
    long = "The safe's code is 4417. " + "\n\n".join(f"Shelf {n} holds jam. " * 20 for n in (1, 2))
    turns = {
        "a": {"text": "I keep bees", "session": "s"},
        "b": {"text": "The door code is 12", "key": "door"},
        "c": {"text": long},
    }
    cases = {
        "turn": ({"turn": "a"}, "bc"),
        "session": ({"session": "s"}, "bc"),
        "key": ({"key": "door"}, "ac"),
        "all": ({"all": True}, ""),
        "repeat": ({"id": "done", "session": "s"}, "abc"),
        "note": ({}, "abc"),
    }
    async with open_memory(settings) as memory:
        store = records_of(memory.transport.redis, memory.transport.keys)

        async def everything():
            return {name: [e async for e in export.export(store, name)] for name in cases}

        async with running(settings, models):
            await memory.call(wire.Forget(space="repeat", id="done", session="s"))
            for name in cases:
                for id, turn in turns.items():
                    stored = await memory.publish(space=name, id=id, wait=True, **turn)
            cases["note"][0]["note"] = stored.notes[0]
            await memory.feedback(stored.notes[0], space="note", useful=True)
            await memory.flush()

        for name, (target, _) in cases.items():
            others = [wire.End(space=name, session="s")] * 40
            waiting = [*others, wire.Forget(space=name, **target), *others]
            if place == "stream":
                await memory.send(waiting)
            else:
                items = [work.encode(work.Arrival(f"1-{n}", 0, e)) for n, e in enumerate(waiting)]
                await store.redis.call("RPUSH", store.keys.space(name).inbox, *items)

        before = await everything()
        assert {name: "".join(e.id for e in found) for name, found in before.items()} == {
            name: kept for name, (_, kept) in cases.items()
        }
        assert ("4417" in before["note"][2].text, "Shelf 2" in before["note"][2].text) == (
            False,
            True,
        )
        if place == "stream":
            async with running(settings, models):
                assert await memory.flush()
            assert await everything() == before


def test_the_documented_backup_and_restore_work(tmp_path, models):
    manual = (Path(__file__).parents[2] / "docs" / "import.md").read_text()
    backup, restore = re.findall(r"```sh\n(.*?)```", manual.split("## Back up")[1], re.DOTALL)

    def on_a_new_machine(name, script):
        environment = variables(data_dir=tmp_path / name)
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"

        daemon = running(Settings(data_dir=str(tmp_path / name)), models)
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(daemon):
            command = ["bash", "-euo", "pipefail", "-c", script]
            done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    publish = "memd publish 'I keep bees' --space ana; memd publish 'I play cello' --space ben\n"
    on_a_new_machine("old", publish + backup)
    shown = on_a_new_machine("new", f"{restore}\nmemd recall music --space ben")
    assert "2 turns stored" in shown
    assert "I play cello" in shown
    assert "bees" not in shown


def test_a_restored_turn_keeps_its_deadline(memd, space):
    memd("import", "-", "--space", space, stdin=json.dumps({"text": "PIN 4417", "ttl": 5000}))
    [line] = exported(memd, "--space", space)
    memd("import", "-", "--space", f"{space}-soon", stdin=json.dumps(line | {"ttl": 9000}))
    assert exported(memd, "--space", f"{space}-soon")[0]["expires"] == line["expires"]
    late = json.dumps(line | {"expires": "2020-01-01"})
    assert memd.json("import", "-", "--space", f"{space}-late", stdin=late)["left_out"] == 1
    assert memd.turns(f"{space}-late") == []
