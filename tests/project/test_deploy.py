"""The files in deploy/, checked by the programs that read them and against the real command."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import aiomqtt
import anyio
import httpx
import kubernetes_validate
import pytest
import redis
import yaml
from anyio.to_thread import run_sync

import memd
from harness.servers import free_port, plain_redis, redis_binary, wait_until
from harness.services import MEMD, Service, mosquitto, password_file, program, variables
from memd.config import SECRETS, Settings, variable
from memd.daemon.worker import open_worker
from tests.store.test_vector_index import remove_hubs_and_spokes

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
UNIT = (DEPLOY / "systemd/memd.service").read_text()
DOCKERFILE = (ROOT / "Dockerfile").read_text()
KUBERNETES = "1.33"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def render(directory):
    done = run(program("kustomize"), "build", directory)
    assert (done.returncode, done.stderr) == (0, "")
    found = yaml.safe_load_all(done.stdout)
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


@pytest.fixture(scope="module")
def manifests():
    return render(DEPLOY / "k8s")


@pytest.fixture(scope="module")
def compose():
    passwords = {"REDIS_PASSWORD": "secret", "MQTT_PASSWORD": "secret"}
    command = [program("docker-compose"), "config", "--format", "json"]
    done = run(*command, cwd=DEPLOY / "compose", env=os.environ | passwords)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def pod(manifests, tmp_path_factory):
    """The workers' container and that of Redis, as processes with their arguments and variables."""
    worker, server = container(manifests, "Deployment"), container(manifests, "StatefulSet")
    flags = [word.replace("$(REDISCLI_AUTH)", "secret") for word in server["args"][1:]]
    with plain_redis(tmp_path_factory.mktemp("pod"), flags=flags) as store:
        environ = {each["name"]: each.get("value", "secret") for each in worker["env"]}
        url = environ["MEMD_REDIS_URL"].replace("$(REDIS_PASSWORD)", environ["REDIS_PASSWORD"])
        environ["MEMD_REDIS_URL"] = url.replace("memd-redis:6379", f"127.0.0.1:{store.port}")
        environ["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
        with Service(environ, [*docker_words("ENTRYPOINT"), *worker["args"]]) as service:
            yield service.wait_for()


def container(manifests, kind, index=0):
    [workload] = [each for each in manifests.values() if each["kind"] == kind]
    return workload["spec"]["template"]["spec"]["containers"][index]


def docker_words(instruction):
    words = json.loads(re.search(rf"^{instruction} .*?(\[.*\])$", DOCKERFILE, re.M)[1])
    programs = {"memd": str(Path(sys.executable).with_name("memd")), "python": sys.executable}
    return [programs.get(word, word) for word in words]


def test_every_variable_in_a_deployment_file_is_a_setting():
    known = {variable(name) for name in Settings.__struct_fields__}
    shown = run(*MEMD, "serve", "--help", env=variables() | {"COLUMNS": "300"}).stdout
    assert all(name in shown for name in known)
    known |= {f"{variable(name)}_FILE" for name in SECRETS}
    files = [
        ROOT / "Dockerfile",
        *DEPLOY.rglob("*"),
        ROOT / "docs/deploy.md",
        ROOT / "docs/mqtt.md",
    ]
    text = "".join(path.read_text() for path in files if path.is_file())
    assert set(re.findall(r"\bMEMD_[A-Z_]+\b", text)) - known == set()


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
def test_systemd_accepts_the_unit_strictly_and_finds_it_hardened(tmp_path):
    def analyze(text, *command):
        (unit := tmp_path / "memd.service").write_text(text.replace("/opt/memd", sys.prefix))
        return run("systemd-analyze", *command, unit)

    verify = ["verify", "--recursive-errors=no"]
    verified = analyze(UNIT, *verify)
    assert (verified.returncode, verified.stderr) == (0, "")
    assert analyze(UNIT.replace("WatchdogSec", "WatchdogSecs"), *verify).returncode != 0
    assert analyze(UNIT, "security", "--offline=yes", "--threshold=20").returncode == 0


def test_the_unit_runs_its_own_redis_and_lets_other_users_agents_in(tmp_path):
    port = free_port()
    (tmp_path / "redis.password").write_text("secret\n")
    settings = (DEPLOY / "systemd/memd.env").read_text()
    settings = re.sub(r"#(?=MEMD_REDIS_(LISTEN|PASSWORD))", "", settings).replace("6380", str(port))
    settings = re.sub("/etc/memd|/var/lib/memd", str(tmp_path), UNIT + settings)
    environ = dict(re.findall(r"^(?:Environment=)?(MEMD_\w+)=(\S+)", settings, re.M))
    command = re.search("^ExecStart=(.*)", UNIT, re.M)[1].replace("/opt/memd", sys.prefix).split()
    with Service(environ, command) as service:
        try:
            service.wait_for()
            with memd.blocking.connect(f"redis://:secret@127.0.0.1:{port}", timeout=30) as memory:
                assert memory.publish("I keep bees", space="ana", wait=True).notes
            with (
                pytest.raises(memd.Unavailable),
                memd.blocking.connect(f"redis://127.0.0.1:{port}"),
            ):
                pass
        finally:
            assert service.stop() == 0


def test_the_manifests_pass_strict_validation_with_and_without_autoscaling(manifests, tmp_path):
    scaled = shutil.copytree(DEPLOY / "k8s", tmp_path / "k8s") / "kustomization.yaml"
    scaled.write_text(scaled.read_text().replace("#components", "components"))
    with_scaling = render(scaled.parent)
    assert "replicas" not in with_scaling["Deployment", "memd"]["spec"]
    for manifest in [*manifests.values(), with_scaling["HorizontalPodAutoscaler", "memd"]]:
        kubernetes_validate.validate(manifest, KUBERNETES, strict=True)
    misspelt = manifests["Service", "memd"] | {"spec": {"prots": []}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, KUBERNETES, strict=True)


def test_the_probes_ports_and_metrics_of_the_manifests_exist(manifests, pod):
    worker = container(manifests, "Deployment")
    template = manifests["Deployment", "memd"]["spec"]["template"]
    scrape = template["metadata"]["annotations"]
    paths = [probe["httpGet"]["path"] for name, probe in worker.items() if name.endswith("Probe")]
    for path in [*paths, scrape["prometheus.io/path"]]:
        assert pod.get(path).status_code == 200
    assert pod.get("/ready").status_code == 404

    [config] = [each["data"] for each in manifests.values() if each["kind"] == "ConfigMap"]
    port = Settings.load(config).http.removeprefix("0.0.0.0:")
    assert port == str(worker["ports"][0]["containerPort"]) == scrape["prometheus.io/port"]
    needed = worker["lifecycle"]["preStop"]["sleep"]["seconds"] + Settings().shutdown_timeout
    assert template["spec"]["terminationGracePeriodSeconds"] > needed
    autoscaler = yaml.safe_load((DEPLOY / "k8s/autoscaling/autoscaler.yaml").read_text())
    assert autoscaler["spec"]["metrics"][0]["external"]["metric"]["name"] in pod.metrics()


def test_the_dockerfiles_command_and_health_check_work(manifests, pod):
    assert docker_words("CMD") == container(manifests, "Deployment")["args"]
    port = re.search(r"MEMD_HTTP=0.0.0.0:(\d+)", DOCKERFILE)[1]
    check = [word.replace(f"127.0.0.1:{port}", pod.http) for word in docker_words("HEALTHCHECK")]
    assert pod.http in check[-1]
    assert run(*check, env={}).returncode == 0
    for command in re.findall(r"^RUN memd (\w+)$", DOCKERFILE, re.M):
        assert run(*MEMD, command, "--help").returncode == 0


def test_prometheus_evaluates_the_alerts_on_metrics_that_exist(pod, tmp_path):
    alerts, address = DEPLOY / "prometheus/alerts.yaml", f"127.0.0.1:{free_port()}"
    exposed = {*pod.metrics()}
    assert set(re.findall(r"\bmemd_\w+", alerts.read_text())) - exposed == set()

    config = {"global": {"evaluation_interval": "200ms"}, "rule_files": [str(alerts)]}
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    command = [program("prometheus"), f"--web.listen-address={address}", "--log.level=error"]
    rules = []

    def are_evaluated():
        assert server.poll() is None
        with suppress(httpx.HTTPError):
            reply = httpx.get(f"http://{address}/api/v1/rules", trust_env=False).raise_for_status()
            rules[:] = reply.json()["data"]["groups"][0]["rules"]
        return rules and all(rule["health"] == "ok" for rule in rules)

    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            wait_until(are_evaluated)
        finally:
            server.kill()
    # Nothing is scraped, which is one alert's concern and no other's.
    assert [rule["name"] for rule in rules if rule["alerts"]] == ["MemdNoWorker"]


@pytest.mark.parametrize("where", ["compose", "k8s"])
def test_the_shipped_redis_drops_deleted_words_from_its_files(compose, manifests, tmp_path, where):
    def is_on_disk():
        with suppress(FileNotFoundError):  # A rewrite has just replaced it.
            return any(b"quillfeather" in path.read_bytes() for path in tmp_path.rglob("*.aof"))
        return True

    own = compose["rewrite"] if where == "compose" else container(manifests, "StatefulSet", 1)
    *shell, script = own["command"]
    with plain_redis(tmp_path, flags=compose["redis"]["command"][1:]) as store:
        with redis.Redis(port=store.port, password="secret") as client:
            client.set("turn", "quillfeather")
            client.delete("turn")
        assert is_on_disk()
        script = re.sub(r"-h \S+", f"-p {store.port}", script).replace("600", "0.2")
        environ = {"PATH": f"{redis_binary().parent}:{os.defpath}", "REDISCLI_AUTH": "secret"}
        with subprocess.Popen([*shell, script], env=environ) as loop:
            try:
                wait_until(lambda: not is_on_disk())
            finally:
                loop.terminate()


async def test_compose_serves_the_example_device_and_the_brokers_acl_holds(compose, tmp_path):
    def local(text):
        text = text.replace("/mosquitto/data", str(tmp_path))
        return text.replace("/mosquitto/config", str(DEPLOY / "mosquitto"))

    password_file(tmp_path, thermostat="secret", ana="secret")
    *_, script = compose["mosquitto"]["command"]
    preparation = local(script).replace("$$", "$").partition("exec ")[0]
    path = f"{program('mosquitto_passwd').parent}:{os.environ['PATH']}"
    environ = compose["mosquitto"]["environment"] | {"PATH": path}
    await anyio.run_process(["sh", "-ec", preparation], env=environ)
    listener, *config = local((DEPLOY / "mosquitto/mosquitto.conf").read_text()).splitlines()
    assert listener == "listener 1883"
    with (
        plain_redis(tmp_path, flags=compose["redis"]["command"][1:]) as store,
        mosquitto(tmp_path, *config) as broker,
    ):
        environ = {
            name: url.replace("redis:6379", f"127.0.0.1:{store.port}").replace(
                "mosquitto:1883", f"127.0.0.1:{broker.port}"
            )
            for name, url in compose["memd"]["environment"].items()
        }
        with Service(environ) as service:
            await run_sync(wait_until, lambda: service.wait_for().metrics()["memd_mqtt_connected"])
            url = broker.url.replace("//", "//thermostat:secret@")
            device = await anyio.run_process(
                [sys.executable, ROOT / "examples/mqtt_device.py", url]
            )
            assert b"21 degrees" in device.stdout and b"19 degrees" not in device.stdout
            await check_broker_acl(broker.port, environ["MEMD_REDIS_URL"])


async def check_broker_acl(port, redis_url):
    def login(user, **options):
        return aiomqtt.Client("127.0.0.1", port, username=user, password="secret", **options)

    for stranger in login("nobody"), aiomqtt.Client("127.0.0.1", port):
        with pytest.raises(aiomqtt.MqttError):
            await stranger.__aenter__()
    # If this id were honoured, the gateway would lose its session and ana's first event.
    async with login("ana", identifier="memd-gateway") as ana, login("thermostat") as thermostat:
        await ana.subscribe("#", qos=1)
        await ana.publish("memd/home/events", "From ana", qos=1)
        await thermostat.publish("memd/ana/events", "From the thermostat", qos=1)
        await thermostat.publish("memd/ana/replies/me", "Forged", qos=1)
        await thermostat.publish("memd/home/events", "From the thermostat", qos=1)
        await ana.publish("memd/ana/events", '{"text": "Mine", "reply_to": "me"}', qos=1)
        heard = {}
        with anyio.fail_after(60):
            while len(heard) < 2:
                message = await anext(ana.messages)
                heard[message.topic.value] = json.loads(message.payload)
    assert heard.keys() == {"memd/ana/changes", "memd/ana/replies/me"}
    async with memd.connect(redis_url) as memory:
        for space, text in ("home", "From the thermostat"), ("ana", "Mine"):
            assert [each.text for each in (await memory.list(space=space, of="turns")).items] == [
                text
            ]


def redis_acl():
    hashed = hashlib.sha256(b"secret").hexdigest()
    return re.sub(r"#\w+_SHA256", f"#{hashed}", (DEPLOY / "redis/acl.conf").read_text())


@pytest.mark.parametrize(
    ("denial", "command"),
    [
        ("user memd {rules} -restore", "RESTORE"),
        ("user memd {rules} -dump", "DUMP"),
        ('user memd {rules}\nrename-command RESTORE ""', "RESTORE"),
    ],
)
async def test_a_worker_refuses_a_redis_that_it_could_not_keep_from_crashing(
    tmp_path, models, denial, command
):
    rules = "on >secret ~* +@all"
    with plain_redis(tmp_path, denial.format(rules=rules)) as store:
        settings = Settings(redis_url=store.url.replace("//", "//memd:secret@"))
        with pytest.raises(memd.Invalid, match=f"denies {command},"):
            async with open_worker(settings, models):
                pass


async def test_under_the_redis_acl_removing_many_vectors_does_not_crash_redis(tmp_path):
    with plain_redis(tmp_path, redis_acl(), "crash-log-enabled no") as store:
        await remove_hubs_and_spokes(store.url.replace("//", "//memd:secret@"))


def test_the_redis_acl_allows_and_refuses_what_it_says(tmp_path):
    with plain_redis(tmp_path, redis_acl()) as store:
        users = "memd", "agent", "publisher"
        urls = {user: store.url.replace("//", f"//{user}:secret@") for user in users}
        with Service(redis_url=urls["memd"]) as service:
            service.wait_for()
            with memd.blocking.connect(urls["publisher"]) as publisher:
                entry = publisher.publish("I keep bees", space="ana").entry
            with memd.blocking.connect(urls["agent"], timeout=30) as agent:
                assert agent.recall("bees", space="ana", after=entry, wait_ms=30_000).notes
                assert next(iter(agent.watch(space="ana", cursor="0"))).text == "I keep bees"
                assert agent.forget(space="ana", all=True).turns == 1
            assert service.metrics()["memd_redis_up"] == 1
            assert {line["level"] for line in service.logged} == {"info"}

        refused = {
            "memd": ["FLUSHALL", "CONFIG SET appendonly no", "GET other", "ACL SETUSER x on"],
            "agent": [
                "HGETALL memd:{ana}:texts",
                "UNLINK memd:{ana}:texts",
                "XREAD STREAMS memd:events 0",
                "XADD memd:{ana}:changes * a b",
                "HSET memd:tokens a b",
                "SCAN 0",
            ],
            "publisher": ["XADD memd:requests * space ana", "XREAD STREAMS memd:replies:x 0"],
        }
        for user, commands in refused.items():
            with redis.Redis.from_url(urls[user], protocol=2) as client:
                for command in commands:
                    with pytest.raises(redis.exceptions.NoPermissionError):
                        client.execute_command(*shlex.split(command))
        with pytest.raises(redis.AuthenticationError):
            store.call("PING")
