"""The image that `./dev image` built, run as its own configuration says."""

import contextlib
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from processes import (
    CREATE_TABLE,
    SMALL_TABLE,
    Process,
    assert_is_small_table,
    assert_serves_the_explorer,
    get,
    require_own_network,
)

IMAGE = "localhost/posenc"
STORE = "var/lib/posenc"
SERVER = ("--server", "127.0.0.1:50051")


def output_of(*command):
    return subprocess.check_output(command, text=True).strip()


@contextlib.contextmanager
def mounted(*arguments):
    output_of("mount", *arguments)
    try:
        yield
    finally:
        output_of("umount", "--lazy", arguments[-1])


class Container:
    """The image's files, read-only, and commands that run in them."""

    def __init__(self, root, directory):
        self.root, self.directory = root, directory
        image = json.loads(output_of("buildah", "inspect", "--type", "image", IMAGE))
        self.config = image["Docker"]["config"]
        self.env = dict(entry.split("=", 1) for entry in self.config["Env"])
        user = self.config["User"]
        self.enter = [shutil.which("chroot"), f"--userspec={user}", "--groups=", root]

    def run(self, *command):
        return subprocess.run(
            [*self.enter, *command], env=self.env, capture_output=True, text=True
        )

    def posenc(self, *arguments):
        result = self.run("posenc", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def is_healthy(self):
        form, *command = self.config["Healthcheck"]["Test"]
        assert form == "CMD"
        return self.run(*command).returncode == 0

    @contextlib.contextmanager
    def serving(self, **variables):
        command = [*self.enter, *self.config["Entrypoint"]]
        log = self.directory / "server.log"
        with Process(command, log, {**self.env, **variables}) as server:
            server.wait_until(self.is_healthy)
            yield server


@pytest.fixture
def container(tmp_path):
    require_own_network()
    root = tmp_path / "root"
    root.mkdir()
    with contextlib.ExitStack() as stack:
        name = output_of("buildah", "from", "--pull-never", IMAGE)
        stack.callback(output_of, "buildah", "rm", name)
        files = output_of("buildah", "mount", name)
        stack.enter_context(mounted("--bind", "--read-only", files, root))
        stack.enter_context(mounted("--types", "proc", "proc", root / "proc"))
        stack.enter_context(mounted("--bind", "/dev", root / "dev"))
        yield Container(root, tmp_path)


def test_the_server_answers_as_a_user_that_is_not_root(container):
    with container.serving() as server:
        process = Path(f"/proc/{server.popen.pid}")
        assert (process / "comm").read_text() == "posenc-server\n"
        assert "Uid:" + "\t65532" * 4 in (process / "status").read_text()
        assert_is_small_table(container.posenc(*SMALL_TABLE, *SERVER))
        assert 'method="GetTable"' in get("http://127.0.0.1:9464/metrics")[1]


def test_the_root_is_read_only_in_these_tests(container):
    assert "Read-only" in container.run("touch", f"/{STORE}/file").stderr


def test_the_ports_are_open_beyond_the_containers_loopback(container):
    with container.serving():
        assert get("http://127.0.0.2:9464/readyz")[0] == 200
        container.posenc("describe", "--dim", "8", "--server", "127.0.0.2:50051")


def test_posenc_explore_serves_the_explorer(container):
    command = [*container.enter, "posenc", "explore", "--listen", "0.0.0.0:8080"]
    with Process(command, container.directory / "log", container.env) as explorer:
        explorer.wait_until(lambda: get("http://127.0.0.2:8080")[0] == 200)
        assert_serves_the_explorer("http://127.0.0.2:8080")
        explorer.popen.terminate()
        assert explorer.exit_code() == 0
    assert get("http://127.0.0.2:8080")[0] is None


def test_the_health_check_fails_once_the_server_has_stopped(container):
    with container.serving() as server:
        server.popen.send_signal(signal.SIGTERM)
        assert server.exit_code() == 0
    assert not container.is_healthy()


def test_a_volume_holds_the_store_and_writing_to_it_needs_permission(container):
    # Docker begins a new volume as a copy of the image's directory.
    volume = container.directory / "volume"
    output_of("cp", "--archive", container.root / STORE, volume)
    with mounted("--bind", volume, container.root / STORE):
        with container.serving():
            refused = container.run("posenc", *CREATE_TABLE, *SERVER)
            assert "--allow-anonymous-writes" in refused.stderr
        with container.serving(POSENC_ALLOW_ANONYMOUS_WRITES="true"):
            container.posenc(*CREATE_TABLE, *SERVER)
        assert "tiny" in container.posenc("store", "list")
    assert (volume / "tables/tiny/1.safetensors").stat().st_uid == 65532


def test_the_image_has_the_programs_and_nothing_that_built_them(container):
    prefix = container.root / "opt/posenc"
    assert {path.name for path in (prefix / "bin").iterdir()} == {
        "posenc",
        "posenc-server",
    }
    for tool in ("cc", "gcc", "g++", "as", "ld", "cmake", "python3", "micromamba"):
        assert container.run(tool, "--version").returncode == 127
    sizes = output_of("du", "-smx", prefix), output_of("du", "-smx", container.root)
    print("\nposenc is {} MiB of the image's {}".format(*(s.split()[0] for s in sizes)))


def test_each_package_in_the_image_has_its_licence(container):
    prefix = container.root / "opt/posenc"
    packages = {
        json.loads(path.read_text())["name"]
        for path in (prefix / "conda-meta").iterdir()
    }
    assert {"libgrpc", "mpfr", "openssl"} <= packages
    assert {path.name for path in (prefix / "licenses").iterdir()} == {
        *packages,
        "posenc",
    }
