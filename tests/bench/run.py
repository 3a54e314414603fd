"""Measures posenc beside its peers, and prints Markdown.

docs/performance.md has the method.
"""

import argparse
import platform
import re
import sys
import time
from pathlib import Path

import chart
import floors
import kernels
import local
import report
import scaling
import transport
from lab import PROCESSORS, Lab
from programs import ROOT
from tables import TABLES

PAGE = ROOT / "docs" / "performance.md"
CHART = ROOT / "docs" / "images" / "performance.svg"

# Each takes a Lab, and gives a list of comparisons or its own Markdown.
SECTIONS = {
    "kernels": kernels.with_best_simd,
    "avx2": kernels.with_avx2,
    "awkward": scaling.with_awkward_specs,
    "python": local.beside_the_recipe,
    "loopback": transport.over_loopback,
    "tls": transport.over_tls,
    "delay": transport.over_delayed_link,
    "floors": floors.of_the_transport,
    "scaling": scaling.with_more_rows_and_clients,
}
CHARTED = ("kernels", "python", "loopback")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="sections")
    add("--rounds", type=int, default=7)
    add("--small", action="store_true", help="leave out the two large shapes")
    add("--write", action="store_true", help=f"also update {PAGE.name} and its chart")
    add("--flight-python", required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def describe_machine(software, rounds):
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Rounds: {rounds}. Machine: {PROCESSORS} cores of "
        f"{name[1] if name else platform.machine()}. "
        f"Software: {', '.join(sorted(software, key=str.lower))}."
    )


def main():
    arguments = parse_arguments()
    tables = [table for table in TABLES if not (arguments.small and table.is_large)]
    results, software = {}, set()

    def publish(name, text):
        print(f"## {name}\n\n{text}\n", flush=True)
        if arguments.write:
            report.place(PAGE, name, text)

    for name in arguments.only:
        start = time.monotonic()
        with Lab(arguments.rounds, tables, arguments.flight_python) as lab:
            results[name] = found = SECTIONS[name](lab)
        software |= lab.software
        publish(name, found if isinstance(found, str) else report.render(found))
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)

    # These two speak for several sections, so a run of fewer leaves them alone.
    if all(name in results for name in CHARTED):
        publish("machine", describe_machine(software, arguments.rounds))
        if arguments.write:
            CHART.write_text(chart.draw(sum((results[name] for name in CHARTED), [])))


if __name__ == "__main__":
    main()
