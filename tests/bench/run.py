"""Measures posenc beside its peers, and prints Markdown.

docs/reference/performance.md has the method.
"""

import argparse
import platform
import re
import sys
import time
from pathlib import Path

import chart
import floors
import in_process
import kernels
import local
import report
import routes
import scaling
import transport
from lab import PROCESSORS, Lab
from programs import ROOT
from tables import TABLES

PAGE = ROOT / "docs" / "reference" / "performance.md"
CHART = ROOT / "docs" / "images" / "performance.svg"

# Each takes a Lab, and gives a list of comparisons or its own Markdown.
SECTIONS = {
    "kernels": kernels.with_best_simd,
    "avx2": kernels.with_avx2,
    "awkward": scaling.with_awkward_specs,
    "in-process": in_process.from_python,
    "module": in_process.as_a_module,
    "python": local.beside_the_recipe,
    "loopback": transport.over_loopback,
    "tls": transport.over_tls,
    "delay": transport.over_delayed_link,
    "routes": routes.beside_one_connection,
    "floors": floors.of_the_transport,
    "scaling": scaling.with_more_rows_and_clients,
}
# The page's tables. Each has some sections, with the suffix of their rows' names.
SUMMARIES = {
    "in process": {"in-process": "", "module": "", "kernels": ""},
    "through a server": {
        "python": "",
        "loopback": "",
        "tls": ", with TLS",
        "delay": ", with 2 ms of delay",
    },
}
CHARTED = "in process"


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
    if arguments.write and (arguments.small or not complete_summaries(arguments.only)):
        lists = (" ".join(sections) for sections in SUMMARIES.values())
        parser.error(f"--write needs every shape of: {'; or of: '.join(lists)}")
    return arguments


def describe_machine(software, rounds):
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Rounds: {rounds}. Machine: {PROCESSORS} cores of "
        f"{name[1] if name else platform.machine()}. "
        f"Software: {', '.join(sorted(software, key=str.lower))}."
    )


def complete_summaries(sections):
    return [name for name, parts in SUMMARIES.items() if parts.keys() <= set(sections)]


def write_page(results, machine):
    for summary in complete_summaries(results):
        sections = [(end, results[name]) for name, end in SUMMARIES[summary].items()]
        report.place(PAGE, summary, f"{report.summarize(sections)}\n\n{machine}")
        if summary == CHARTED:
            CHART.write_text(chart.draw([it for _, found in sections for it in found]))


def main():
    arguments = parse_arguments()
    tables = [table for table in TABLES if not (arguments.small and table.is_large)]
    results, software = {}, set()
    for name in arguments.only:
        start = time.monotonic()
        with Lab(arguments.rounds, tables, arguments.flight_python) as lab:
            results[name] = found = SECTIONS[name](lab)
        software |= lab.software
        text = found if isinstance(found, str) else report.render(found)
        print(f"## {name}\n\n{text}\n", flush=True)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)

    machine = describe_machine(software, arguments.rounds)
    print(f"## machine\n\n{machine}")
    if arguments.write:
        write_page(results, machine)


if __name__ == "__main__":
    main()
