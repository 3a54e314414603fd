"""Fixtures of the conformance suite, and the report that ends its run."""

import os
from pathlib import Path

import pytest
from cli import Posenc

REPORT = pytest.StashKey[dict[str, list[str]]]()


@pytest.fixture(scope="session")
def posenc(tmp_path_factory):
    """The CLI in POSENC_BIN_DIR, or else in build/bin."""
    default = Path(__file__).parents[2] / "build" / "bin"
    binary = Path(os.environ.get("POSENC_BIN_DIR", default)).resolve() / "posenc"
    if not binary.exists():
        pytest.exit(f"{binary} is missing; run ./dev build, or set POSENC_BIN_DIR", 2)
    return Posenc(binary, tmp_path_factory.mktemp("posenc"))


@pytest.fixture(scope="session")
def report(pytestconfig):
    """Takes a heading and a line to print under it when the run ends."""
    sections = pytestconfig.stash.setdefault(REPORT, {})
    return lambda heading, line: sections.setdefault(heading, []).append(line)


def pytest_terminal_summary(terminalreporter, config):
    for heading, lines in config.stash.get(REPORT, {}).items():
        terminalreporter.write_line("\n".join(["", heading, *lines]))
    reasons = {skip.longrepr[2] for skip in terminalreporter.stats.get("skipped", [])}
    for reason in sorted(reasons):
        terminalreporter.write_line(f"\nNOT CHECKED. {reason}", yellow=True, bold=True)
