"""Installs the package as its users do. pip downloads the newest dependencies."""

import os
import shutil
import subprocess
import sys

import pytest
from manual import code_blocks, needs_torch, promised_output
from programs import BIN_DIR, ROOT, posenc, start_server  # noqa: F401


class Environment:
    """A new virtual environment, with neither a compiler nor protoc on its PATH."""

    def __init__(self, directory):
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        self.directory = directory
        for program in (shutil.which("git"), BIN_DIR / "posenc-server"):
            (directory / "bin" / os.path.basename(program)).symlink_to(program)
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("POSENC_", "PYTHON"))
        } | {
            "PATH": str(directory / "bin"),
            "POSENC_CACHE_DIR": str(directory / "cache"),
            "XDG_DATA_HOME": str(directory / "data"),
        }

    def python(self, *arguments, **variables):
        result = subprocess.run(
            [self.directory / "bin/python", *arguments],
            cwd=self.directory,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert result.returncode == 0, result.stdout
        return result.stdout

    def install(self, *requirements):
        binary = ("--only-binary", ":all:", "--no-binary", "posenc", "--no-compile")
        self.python("-m", "pip", "install", "--quiet", *binary, *requirements)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The directory of the sdist, and of the wheel that was built from it."""
    builder = Environment(tmp_path_factory.mktemp("builder"))
    builder.install("build")
    builder.python("-m", "build", "--outdir", "dist", ROOT / "client/python")
    return builder.directory / "dist"


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_it_installs_and_runs_the_readme(source, built, start_server, tmp_path):  # noqa: F811
    environment = Environment(tmp_path / "venv")
    environment.install(
        {
            "wheel": next(built.glob("*-py3-none-any.whl")),
            "sdist": next(built.glob("*.tar.gz")),
            # The committed tree.
            "git": f"git+{ROOT.as_uri()}#subdirectory=client/python",
        }[source]
    )
    blocks = code_blocks("README.md", "python", start_server().address)
    example = next(block for block in blocks if not needs_torch(block))
    printed = environment.python("-c", example).splitlines()
    assert printed and printed == promised_output(example)
    [package] = environment.directory.glob("lib/*/site-packages/posenc")
    [licence] = package.parent.glob("posenc-*.dist-info/licenses/LICENSE")
    assert (package / "py.typed").exists() and "Apache" in licence.read_text()


def test_the_wheel_passes_the_tests_on_the_newest_libraries(built, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.install(f"{next(built.glob('*.whl'))}[bfloat16]", "pytest")
    print(environment.python("-m", "pip", "list"))
    report = environment.python(
        *("-B", "-m", "pytest", "-q", "-o", "pythonpath=tests/support"),
        *ROOT.glob("tests/client/python/test_*.py"),
        PATH=os.environ["PATH"],
        POSENC_BIN_DIR=str(BIN_DIR),
    )
    print(report)
