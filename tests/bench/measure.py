"""Times sides in turn, so that each round meets the same machine."""

from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Comparison:
    """The seconds of each round, for posenc and for its peer."""

    work: str
    peer: str
    target: float | None  # The least ratio that meets it. None: only reported.
    case: str
    ours: list[float]
    theirs: list[float]
    note: str = ""

    @property
    def ratios(self):
        """How many times faster posenc was."""
        return ratios(self.theirs, self.ours)

    @property
    def ratio(self):
        return median(self.ratios)

    @property
    def is_met(self):
        return self.target is None or self.ratio >= self.target


def ratios(numerators, denominators):
    return [a / b for a, b in zip(numerators, denominators, strict=True)]


def interleave(rounds, *sides):
    """Calls each side once a round, in changing order, and gives each one's results."""
    results = [[] for _ in sides]
    turns = list(zip(sides, results, strict=True))
    for _ in range(rounds):
        for side, seen in turns:
            seen.append(side())
        turns.reverse()
    return results


def race(rounds, *timers):
    """The seconds of each round, for timers whose run is one call."""
    results = interleave(rounds, *(timer.run for timer in timers))
    return [[seconds for (seconds,) in runs] for runs in results]
