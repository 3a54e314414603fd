"""Installs posenc, and builds and runs the project in cpp/ against it."""

from pathlib import Path

from harness import (
    HERE,
    RELEASED,
    WRITE_TOKEN,
    Server,
    path_from,
    run,
    write_secrets,
)


def test_an_installed_posenc_builds_and_runs_the_project(server):
    prefix = Path("prefix").absolute()
    for component, files in RELEASED["installed"].items():
        install = "cmake", "--install", path_from("POSENC_BUILD_DIR")
        run(*install, "--prefix", prefix, "--component", component)
        assert [file for file in files.split() if not (prefix / file).is_file()] == []
    assert (
        "0.841471"
        in run(prefix / "bin/posenc", *"table --dim 2 --length 2".split()).stdout
    )

    run("cmake", "-S", HERE / "cpp", "-B", "project", f"-Dposenc_ROOT={prefix}")
    assert f"posenc_DIR:PATH={prefix}/" in Path("project/CMakeCache.txt").read_text()
    run("cmake", "--build", "project", timeout=None)
    with Server(**write_secrets()) as secure:
        result = run("project/program", server.address, secure.address, WRITE_TOKEN)
    assert result.stdout == "passed\n"
