"""Trains a tiny Transformer with each encoding, and reports what the choice does."""

import argparse
import dataclasses
import json
import sys
import tempfile
from pathlib import Path

import plot
import posenc
import position_encodings
import report
import torch
from trial import Result, Trial


def train_all(seeds: int, steps: int, record: Path) -> list[Result]:
    """Writes `record` after each seed, so that a run may be cut short."""
    results = []
    with (
        tempfile.TemporaryDirectory() as store,
        posenc.Client(store_dir=store, cache_dir=False) as client,
    ):
        for seed in range(seeds):
            for name in position_encodings.NAMES:
                # Without an encoding, there are no positions to add noise to.
                for jitter in (False,) if name == "None" else (False, True):
                    print(f"seed {seed}, {name}, jitter {jitter}", file=sys.stderr)
                    results.append(Trial(client, name, jitter, seed).run(steps))
            rows = ",\n".join(json.dumps(dataclasses.asdict(row)) for row in results)
            record.write_text(f"[\n{rows}\n]\n")
    return results


def main() -> None:
    parser = argparse.ArgumentParser("./dev experiment", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="(5)")
    parser.add_argument("--steps", type=int, default=1500, help="of training (1500)")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/experiment"),
        help="the folder for results.json and choosing.svg (build/experiment)",
    )
    parser.add_argument(
        "--results", type=Path, help="report on this results.json, and train nothing"
    )
    arguments = parser.parse_args()
    if arguments.seeds < 1 or arguments.steps < 20:
        parser.error("it takes at least 1 seed and 20 steps")
    arguments.output.mkdir(parents=True, exist_ok=True)

    if arguments.results:
        results = [Result(**row) for row in json.loads(arguments.results.read_text())]
    else:
        torch.set_num_threads(1)
        record = arguments.output / "results.json"
        results = train_all(arguments.seeds, arguments.steps, record)

    (arguments.output / "choosing.svg").write_text(plot.draw(results), "utf-8")
    print(report.tables(results))


if __name__ == "__main__":
    main()
