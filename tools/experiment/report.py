"""The results as the Markdown tables of docs/guide/choosing.md."""

import statistics
from collections.abc import Sequence

from position_encodings import NAMES
from task import QUESTIONS
from trial import Result

# Each is a heading, a test, and whether training had jitter.
COLUMNS = (
    ("1×", "1x", False),
    ("2×", "2x", False),
    ("4×", "4x", False),
    ("Noisy", "noisy", False),
    ("Noisy, trained with jitter", "noisy", True),
    ("1×, trained with jitter", "1x", True),
)


def runs_of(results: Sequence[Result], name: str, jitter: bool) -> list[Result]:
    """One for each seed. A model with no encoding cannot tell if there is jitter."""
    wanted = name, jitter and name != "None"
    return [run for run in results if (run.encoding, run.trained_with_jitter) == wanted]


def percentages(runs: Sequence[Result], test: str, question: str) -> list[float]:
    return [100 * run.accuracy[test][question] for run in runs]


def tables(results: Sequence[Result]) -> str:
    accuracies = [_accuracies(results, question) for question in QUESTIONS]
    return "\n\n".join([*accuracies, _costs(results)])


def _accuracies(results: Sequence[Result], question: str) -> str:
    rows = [[QUESTIONS[question], *(heading for heading, _, _ in COLUMNS)]]
    for name in NAMES:
        rows.append([name])
        for _, test, jitter in COLUMNS:
            seen = percentages(runs_of(results, name, jitter), test, question)
            spread = statistics.stdev(seen) if len(seen) > 1 else float("nan")
            rows[-1].append(f"{statistics.mean(seen):.1f} ± {spread:.1f}")
    return _markdown(rows)


def _costs(results: Sequence[Result]) -> str:
    rows = [["Encoding", "Parameters", "Table", "Kept for backward", "Step"]]
    for name in NAMES:
        runs = runs_of(results, name, jitter=False)
        times = [1000 * run.step_seconds for run in runs]
        rows.append(
            [
                name,
                f"{runs[0].parameters:,}",
                f"{runs[0].table_bytes:,} B",
                f"{runs[0].saved_bytes / 2**20:.2f} MiB",
                f"{statistics.median(times):.1f} ms "
                f"({min(times):.1f} to {max(times):.1f})",
            ]
        )
    return _markdown(rows)


def _markdown(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|---|" + "--:|" * (len(rows[0]) - 1))
    return "\n".join(lines)
