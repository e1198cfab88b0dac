import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import anyio
import pytest
from structlog.testing import capture_logs

from harness.servers import free_port, plain_redis, redis_binary
from memd.admin.server import check_server, persistence
from memd.config import Settings
from memd.connection import Script, connect_redis, parse_info, socket_path
from memd.daemon.redis import files, install
from memd.daemon.redis.server import embedded_redis
from memd.errors import Invalid, Unavailable
from memd.keys import Keys

HOLDER = """
import anyio, signal, sys
from memd.config import Settings
from memd.connection import connect_redis
from memd.daemon.redis.server import embedded_redis

async def main():
    settings = Settings(data_dir=sys.argv[1])
    with anyio.open_signal_receiver(signal.SIGINT) as signals:
        async with embedded_redis(settings), connect_redis(settings) as redis:
            print("ready", flush=True)
            await anext(signals)
            await anyio.sleep(0.2)
            await redis.call("INCR", "drained")

anyio.run(main)
"""


@pytest.fixture
def settings(tmp_path):
    redis_binary()
    return Settings(data_dir=str(tmp_path / "data"))


@pytest.fixture
def no_rest(monkeypatch):
    monkeypatch.setattr(files, "SHORTEST_REST", 0)


@contextmanager
def holders(settings, count=1):
    """Other processes that use the embedded Redis until they get Ctrl-C."""
    command = [sys.executable, "-c", HOLDER, settings.data_dir]
    started = [
        subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) for _ in range(count)
    ]
    try:
        for process in started:
            assert process.stdout.readline() == b"ready\n"
        yield started
    finally:
        for process in started:
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)


async def call(settings, *command):
    async with connect_redis(settings) as redis:
        return await redis.call(*command)


async def server_pid(settings):
    return int(parse_info(await call(settings, "INFO", "server"))["process_id"])


async def eventually(condition):
    with anyio.fail_after(45):
        while True:
            with suppress(Unavailable):
                if await condition():
                    return
            await anyio.sleep(0.05)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state) and not state.startswith(b"Z")


def files_with(settings, word):
    found = []
    for path in Path(settings.data_dir).rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file() and word in path.read_bytes():
                found.append(path.name)
    return found


def latest_log(settings):
    [path] = Path(settings.data_dir).glob("appendonlydir/*.incr.aof")
    return path


async def test_data_outlives_the_block_and_no_process_does(settings):
    async with embedded_redis(settings):
        await call(settings, "VADD", "vectors", "VALUES", 2, 1, 0, "a")
        pid = await server_pid(settings)
    assert not is_running(pid)
    async with embedded_redis(settings), connect_redis(settings) as redis:
        assert await redis.call("VCARD", "vectors") == 1
        assert "loses nothing" in await persistence(redis)


async def test_an_error_in_the_block_comes_out_as_itself(settings):
    with pytest.raises(ZeroDivisionError):
        async with embedded_redis(settings):
            pid = await server_pid(settings)
            raise ZeroDivisionError
    assert not is_running(pid)


async def test_only_the_owner_can_reach_the_server_or_its_files(settings):
    async with embedded_redis(settings):
        assert await call(settings, "CONFIG", "GET", "port") == [b"port", b"0"]
        assert stat.S_IMODE(socket_path(settings.data_dir).stat().st_mode) == 0o600
    directory = Path(settings.data_dir)
    async for path in anyio.Path(directory.parent).rglob("*"):
        assert not (await path.stat()).st_mode & 0o077, path


async def test_a_long_path_works_even_after_its_short_link_is_cleaned_away(tmp_path):
    settings = Settings(data_dir=str(tmp_path / ("long é " * 20) / ("x" * 200)))
    async with embedded_redis(settings):
        socket_path(settings.data_dir).parent.unlink()
        assert await call(settings, "PING") == b"PONG"
    socket_path(settings.data_dir).parent.unlink()


async def test_a_killed_server_comes_back_with_every_acknowledged_write(settings):
    async with embedded_redis(settings), connect_redis(settings) as redis:
        for _ in range(100):
            await redis.call("INCR", "count")
        os.kill(await server_pid(settings), signal.SIGKILL)
        await eventually(lambda: redis.call("EXISTS", "count"))
        assert await redis.call("GET", "count") == b"100"


async def test_the_server_of_a_killed_daemon_is_adopted_and_then_stopped(settings):
    with holders(settings) as [holder]:
        orphan = await server_pid(settings)
        holder.kill()
    async with embedded_redis(settings):
        assert await server_pid(settings) == orphan
    assert not is_running(orphan)


async def test_daemons_share_one_server_which_ctrl_c_leaves_to_the_last_one_out(settings):
    with holders(settings, 3) as (first, *others):
        pid = await server_pid(settings)
        os.killpg(first.pid, signal.SIGINT)
        assert first.wait() == 0
        assert await server_pid(settings) == pid
        for holder in others:
            os.killpg(holder.pid, signal.SIGINT)
        assert [holder.wait() for holder in others] == [0, 0]
    assert not is_running(pid)
    async with embedded_redis(settings):
        assert await call(settings, "GET", "drained") == b"3"


@pytest.mark.parametrize(
    "tail",
    [
        b"*3\r\n$3\r\nSET\r\n$4\r\nkept\r\n$9\r\nhal",
        b"*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$4\r\nkept\r\n",
        b"*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$4\r\nkept\r\n" + bytes(4096),
        bytes(4096),
        b"garbage",
    ],
    ids=["command", "transaction", "transaction-and-zeros", "zeros", "garbage"],
)
async def test_a_torn_tail_loses_only_itself(settings, tail):
    async with embedded_redis(settings):
        await call(settings, "SET", "kept", "yes")
    with latest_log(settings).open("ab") as file:
        file.write(tail)
    for starts in (1, 2):
        async with embedded_redis(settings):
            assert await call(settings, "GET", "kept") == b"yes"
            assert await call(settings, "INCR", "starts") == starts


async def test_a_server_that_dies_while_starting_is_started_again(settings, tmp_path, monkeypatch):
    unlucky = tmp_path / "redis-server"
    unlucky.write_text(
        f'#!/bin/sh\n# VSETATTR\n[ -e tried ] && exec "{redis_binary()}" "$@"\n: >tried\nkill -9 $$'
    )
    unlucky.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    async with embedded_redis(settings):
        assert await anyio.Path(settings.data_dir, "tried").exists()
        assert await call(settings, "PING") == b"PONG"


async def test_damage_before_acknowledged_writes_is_reported_and_not_cut(settings):
    async with embedded_redis(settings):
        pass
    write = b"*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\nb\r\n"
    latest_log(settings).write_bytes(damaged := write + b"garbage\r\n" + write)
    with pytest.raises(Unavailable, match=r"damaged.*redis-check-aof"):
        async with embedded_redis(settings):
            pass
    assert latest_log(settings).read_bytes() == damaged


async def test_forgotten_words_leave_the_files_while_running(settings, no_rest):
    async with embedded_redis(settings), connect_redis(settings) as redis:
        await anyio.sleep(0.3)
        entry = await redis.call("XADD", "events", "*", "text", "zanzibar")
        await redis.call("XADD", "events", "*", "text", "a neighbour")
        assert files_with(settings, b"zanzibar")
        await redis.batch([("XDEL", "events", entry), ("SET", Keys("memd").scrub, 1)])

        async def clean():
            return not files_with(settings, b"zanzibar")

        await eventually(clean)
        assert files_with(settings, b"a neighbour")


async def test_words_in_a_reply_leave_the_files_after_it_expires(settings, monkeypatch, no_rest):
    monkeypatch.setattr(files, "REPLIES_GONE_AFTER", 2.5)
    async with embedded_redis(settings), connect_redis(settings) as redis:
        await redis.batch([("SET", "reply", "zanzibar", "EX", 2), ("SET", Keys("memd").scrub, 1)])

        async def clean():
            return not files_with(settings, b"zanzibar")

        await eventually(clean)


async def test_forgotten_words_leave_the_files_at_shutdown(settings):
    async with embedded_redis(settings), connect_redis(settings) as redis:
        await anyio.sleep(0.3)
        await redis.batch([("SET", "a", "zanzibar"), ("DEL", "a"), ("SET", Keys("memd").scrub, 1)])
    assert not files_with(settings, b"zanzibar")


async def test_forgotten_words_leave_the_files_after_a_crash(settings):
    with holders(settings) as [holder]:
        holder.kill()
    async with connect_redis(settings) as redis:
        await redis.batch([("SET", "a", "zanzibar"), ("DEL", "a")])
    os.kill(await server_pid(settings), signal.SIGKILL)
    await anyio.Path(settings.data_dir, "temp-rewriteaof-1.aof").write_text("zanzibar")
    async with embedded_redis(settings):
        pass
    assert not files_with(settings, b"zanzibar")


async def test_rewrites_keep_their_distance_whichever_daemon_makes_them(settings):
    async def rewrites_after_forgets(seconds_since_the_last):
        [snapshot] = server.directory.glob("appendonlydir/*.base.*")
        then = snapshot.stat().st_mtime - seconds_since_the_last
        os.utime(snapshot, (then, then))
        for _ in range(20):
            await redis.call("SET", flag, 1)
            for scrubber in scrubbers:
                await scrubber.scrub()
        await scrubbers[0].wait_for_rewrite()
        return int(parse_info(await redis.call("INFO", "persistence"))["aof_rewrites"])

    with plain_redis(Path(settings.data_dir), "appendonly yes") as server:
        flag = Keys("memd").scrub
        async with connect_redis(Settings(redis_url=server.url)) as redis:
            scrubbers = [files.Scrubber(redis, flag, server.directory) for _ in range(2)]
            assert [await rewrites_after_forgets(age) for age in (0, 30, 15, 0)] == [0, 0, 1, 1]


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_the_server_stops_though_its_directory_was_moved(settings, tmp_path, is_deleted):
    with holders(settings) as [starter]:
        pid = await server_pid(settings)
        starter.kill()
    with ExitStack() as others:
        async with embedded_redis(settings):
            await anyio.Path(settings.data_dir).rename(tmp_path / "moved")
            if is_deleted:
                while await anyio.Path(tmp_path / "moved").exists():  # Redis may be rewriting.
                    shutil.rmtree(tmp_path / "moved", ignore_errors=True)
            else:  # Another daemon takes the old path, and must keep its own server.
                others.enter_context(holders(settings))
        assert not is_running(pid)
        assert is_deleted or await server_pid(settings) != pid


async def test_a_server_that_exits_at_a_full_disk_is_said_to_have(settings):
    async def is_back():
        return any("running again" in line["event"] for line in lines)

    with capture_logs() as lines:
        async with embedded_redis(settings):
            await call(settings, "SET", "kept", "x" * 100_000)
            size = latest_log(settings).stat().st_size
            resource.prlimit(await server_pid(settings), resource.RLIMIT_FSIZE, (size, size))
            with pytest.raises(Unavailable):
                await call(settings, "SET", "more", 1)
            await eventually(is_back)
            assert await call(settings, "EXISTS", "kept", "more") == 1
    assert "whose disk may be full" in lines[0]["reason"]


async def test_an_error_in_tending_the_server_is_logged_and_does_not_end_it(settings, monkeypatch):
    async def scrub(self, *, leaving=False):
        if not leaving:
            raise KeyError

    monkeypatch.setattr(files.Scrubber, "scrub", scrub)
    with capture_logs() as lines:
        async with embedded_redis(settings):
            os.kill(await server_pid(settings), signal.SIGKILL)
            await eventually(lambda: call(settings, "PING"))
    assert "KeyError in embedded Redis" in [line.get("error") for line in lines]


async def test_slow_commands_are_not_kept(settings, tmp_path):
    (tmp_path / "slow.lua").write_text("for i = 1, 1e7 do end")
    async with embedded_redis(settings):
        await call(settings, *Script(tmp_path / "slow.lua")([], ["zanzibar"]))
        assert await call(settings, "SLOWLOG", "GET") == []


async def test_the_tcp_listener_needs_its_password_and_returns_after_a_kill(settings):
    address = f"127.0.0.1:{free_port()}"
    listening = Settings(data_dir=settings.data_dir, redis_listen=address)
    # The server is already running, for a daemon that wants no listener.
    async with embedded_redis(settings), embedded_redis(listening):
        password = await anyio.Path(settings.data_dir, "redis.password").read_text()
        remote = Settings(redis_url=f"redis://:{password}@{address}")
        os.kill(killed := await server_pid(remote), signal.SIGKILL)
        await eventually(lambda: call(remote, "PING"))
        assert await server_pid(settings) != killed
        for login in ("", ":wrong@"):
            with pytest.raises(Unavailable, match="refused the password"):
                await call(Settings(redis_url=f"redis://{login}{address}"), "PING")


async def test_a_listener_on_a_taken_port_is_refused_by_name(settings, tmp_path):
    with plain_redis(tmp_path) as other:
        taken = Settings(data_dir=settings.data_dir, redis_listen=f"127.0.0.1:{other.port}")
        with pytest.raises(Invalid, match="MEMD_REDIS_LISTEN"):
            async with embedded_redis(taken):
                pass
    with pytest.raises(Unavailable):
        await call(settings, "PING")


async def test_a_redis_on_path_is_used_only_if_it_has_vector_sets(tmp_path, monkeypatch):
    installed = await install.install_program(install.REDIS_SPEC, "redis-server")
    monkeypatch.setenv("PATH", str(tmp_path))
    on_path = tmp_path / "redis-server"
    on_path.symlink_to(installed)
    assert await install.find_redis() == on_path
    on_path.unlink()
    on_path.symlink_to("/bin/sh")
    assert await install.find_redis() == installed


async def test_an_external_server_is_judged_by_its_settings(tmp_path):
    with plain_redis(tmp_path, "maxmemory-policy allkeys-lru") as server:
        async with connect_redis(Settings(redis_url=server.url)) as redis:
            with pytest.raises(Invalid, match=r"allkeys-lru.*noeviction"):
                await check_server(redis)
            server.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
            await check_server(redis)
            assert "loses everything" in await persistence(redis)
            server.call("CONFIG", "SET", "save", "3600 1")
            assert "snapshots only" in await persistence(redis)
            server.call("CONFIG", "SET", "appendonly", "yes")
            assert "2 seconds" in await persistence(redis)
            server.call("ACL", "SETUSER", "default", "-config")
            assert "not shown" in await persistence(redis)
            server.call("ACL", "SETUSER", "default", "-info")
            assert "unknown" in await persistence(redis)
