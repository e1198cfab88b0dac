"""What a hook does while there is no daemon, or no Redis."""

import re
import shutil
import stat
from contextlib import suppress

import pytest
from msgspec.structs import replace

from harness.servers import Server, wait_until
from memd import wire
from memd.client.opening import open_memory
from memd.client.spool import Spool, write_events
from memd.config import Settings
from memd.credentials.search import MASK
from memd.daemon.locks import open_lock
from tests.credentials.made_up import github_token

RULE = "Always use pnpm in this repository, never npm."


@pytest.fixture
def alone(editor, tmp_path):
    """An editor on a machine where nothing runs yet."""
    del editor.environment["MEMD_REDIS_URL"]
    editor.environment["MEMD_DATA_DIR"] = str(tmp_path / ("a long path " * 10))
    editor.spool = Spool(Settings.load(editor.environment))
    yield editor
    with suppress(FileNotFoundError):
        shutil.rmtree(editor.spool.directory)


def prompt(session, text):
    return {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": text}


def test_racing_hooks_start_one_daemon_which_leaves_when_idle_and_loses_nothing(alone):
    texts = [RULE, "The staging database is called heron.", "Releases go out on Tuesdays."]
    log = alone.spool.directory / "daemon.log"
    racers = [alone.start(prompt(f"s{n}", text), "--idle", "1") for n, text in enumerate(texts)]
    for racer in racers:
        with racer:
            assert racer.stderr.read() == b"", log.read_text()
    wait_until(lambda: '"stopped"' in log.read_text())
    assert len(re.findall("serving hooks", log.read_text())) == 1
    with open_lock(alone.spool.data_dir / "redis.lock") as redis:
        assert redis.try_take()

    # No daemon is ready in time for the start, so the first prompt gets the briefing.
    out, err = alone.run({"hook_event_name": "SessionStart", "session_id": "next"}, "--wait", "0.3")
    assert (out, "not ready yet" in err) == ("", True)
    told = alone.prompt("next", "Write a limerick about penguins")
    assert all(text in told for text in texts)
    assert "penguins" not in told
    assert alone.prompt("next", "Now a haiku on volcanoes") == ""


def test_prompts_wait_in_private_files_while_redis_is_down_and_arrive_in_order(alone, tmp_path):
    redis = Server(tmp_path)
    # The stream is under test, so the daemon gets no model to make a worker with.
    alone.environment |= {"MEMD_REDIS_URL": redis.url, "MEMD_EMBEDDER": str(tmp_path)}
    alone.spool = spool = Spool(Settings.load(alone.environment))
    for text in (texts := ["first", "second", "first"]):
        out, err = alone.run(prompt("one", text))
        assert (out, "is kept" in err) == ("", True)
    assert stat.S_IMODE(spool.directory.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in spool.waiting()] == [0o600] * 3

    redis.start()
    try:
        wait_until(lambda: not spool.waiting())
        entries = redis.call("XRANGE", f"{alone.environment['MEMD_PREFIX']}:events", "-", "+")
    finally:
        redis.kill()
    assert [wire.from_entry(fields)["text"] for _, fields in entries] == texts
    assert not any(b"second" in path.read_bytes() for path in files_under(spool.directory))


async def test_a_forget_erases_what_was_still_in_the_spool(daemon, space, stored, tmp_path):
    settings = replace(daemon, data_dir=str(tmp_path))
    spool = Spool(settings)
    spool.put(wire.Turn(space=space, session="secret", text="The door code is 4711"))
    spool.put(wire.Turn(space=space, session="other", text=RULE))
    async with open_memory(settings) as memory:
        assert (await memory.forget(space=space, session="secret")).turns == 1
    assert not spool.waiting()
    assert await stored(space) == [RULE]


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_with_no_patterns_cached_a_hook_neither_waits_nor_writes_a_credential(alone, tmp_path):
    nowhere = {"MEMD_REDIS_URL": f"unix://{tmp_path}/none", "XDG_CACHE_HOME": str(tmp_path / "new")}
    environment = alone.environment | nowhere
    alone.spool = spool = Spool(Settings.load(environment))
    (cache := tmp_path / "new/memd").mkdir(parents=True)
    (stale := cache / "credential-patterns-0").touch()
    token = github_token()
    alone.environment = environment | {"PYTHONPROFILEIMPORTTIME": "1"}
    _, imported = alone.run(prompt("one", f"Use {token}"), "--wait", "0.01")
    assert "memd.credentials.catalogue" in imported
    assert "kingfisher" not in imported

    def is_written():
        assert not any(token.encode() in path.read_bytes() for path in files_under(spool.data_dir))
        return spool.waiting()[0].stat().st_size

    wait_until(is_written)
    assert f"Use {MASK}".encode() in spool.waiting()[0].read_bytes()
    wait_until(lambda: len([*cache.glob("credential-patterns-*")]) == 1)
    assert not stale.exists()


def test_what_follows_a_reserved_place_waits_until_it_is_filled_or_given_up(settings, tmp_path):
    spool = Spool(replace(settings, data_dir=str(tmp_path)))
    with spool.reserve() as first, spool.reserve():
        spool.put(wire.Turn(space="s", text="third"))
        with pytest.raises(BlockingIOError):
            next(spool.entries())
        write_events(first, [wire.Turn(space="s", text="first")])
    assert [wire.salvage(fields, "text") for fields in spool.entries()] == ["first", "third"]
