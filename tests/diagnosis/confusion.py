"""Runs `posenc diagnose` on seeded faulty and sound cases, and prints how it did.

Seeds below 200000 are for tuning. The figures in docs/reference/diagnosis.md are for
the default ones, which are not.
"""

import argparse
import collections
import itertools
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from diagnosis_cases import FAULTS, make_case

LEAST_RIGHT = 0.98


def print_table(counts_by_fault):
    print("| Fault | Cases | Named first | Named as equivalent | Wrong |")
    print("|---|---|---|---|---|")
    for fault, counts in counts_by_fault.items():
        total = sum(counts.values())

        def listed(right, counts=counts, fault=fault):
            return ", ".join(
                f"{count} `{code}`"
                for (code, was_right), count in sorted(counts.items())
                if was_right == right and code != (fault or "ok")
            )

        name = f"`{fault}`" if fault else "none"
        named = counts[fault or "ok", True]
        print(f"| {name} | {total} | {named} | {listed(True)} | {listed(False)} |")


def try_case(seed, faulty):
    """Returns the fault, the first code or the verdict, and any complaint."""
    case = make_case(seed, faulty)
    binary = Path(os.environ["POSENC_BIN_DIR"]) / "posenc"
    with tempfile.TemporaryDirectory() as folder:
        answer = case.run(binary, Path(folder))
    said = answer["findings"][0]["code"] if answer["findings"] else answer["verdict"]
    if case.is_answered_by(answer):
        return case.fault, said, ""
    complaint = f"Seed {seed}, {case.fault or 'sound'}; {case.label}"
    return case.fault, said, f"{complaint}\n    {answer['summary']}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=300_000)
    parser.add_argument("--cases", type=int, default=1024, help="of each kind")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    seeds = range(options.first_seed, options.first_seed + options.cases)
    counts_by_fault = {fault: collections.Counter() for fault in (*FAULTS, "")}
    missed = {True: 0, False: 0}
    with multiprocessing.Pool(options.jobs) as pool:
        results = pool.starmap(try_case, itertools.product(seeds, [True, False]), 16)
    for fault, said, complaint in results:
        counts_by_fault[fault][said, not complaint] += 1
        if complaint:
            missed[bool(fault)] += 1
            print(complaint)
    print_table(counts_by_fault)
    share = 1 - missed[True] / options.cases
    print(f"\nThe first finding is right for {share:.1%} of the faulty cases.")
    alarms = missed[False] - counts_by_fault[""]["unknown", False]
    print(f"False alarms among the sound ones: {alarms}.")
    return 0 if share >= LEAST_RIGHT and alarms == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
