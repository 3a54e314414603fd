"""The result of `python -m posenc evaluate`, as a table and as JSON."""

import dataclasses
import json
import math
from dataclasses import dataclass


@dataclass(frozen=True)
class MethodLoss:
    """Mean losses in nats per token: inside today's length, past it, and in bins."""

    method: str
    inside: float
    past: float
    overall: float
    bins: tuple[float, ...]


@dataclass(frozen=True)
class Evaluation:
    """Bin `i` has the positions from `bin_edges[i]` up to `bin_edges[i + 1]`."""

    model: str
    text: str
    dtype: str
    length: int
    current_length: int
    bin_edges: tuple[int, ...]
    methods: tuple[MethodLoss, ...]

    @property
    def best(self) -> str | None:
        """The method with the lowest loss over the whole length, if any is finite."""
        finite = [it for it in self.methods if math.isfinite(it.overall)]
        return min(finite, key=lambda it: it.overall).method if finite else None

    def to_json(self) -> str:
        """A loss that is not finite is null, since JSON has no NaN."""
        text = json.dumps(dataclasses.asdict(self) | {"best": self.best})
        return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2)

    def __str__(self) -> str:
        today = f"{self.current_length:,}"
        rows = [("method", f"first {today}", f"past {today}", f"all {self.length:,}")]
        rows += [
            (it.method, f"{it.inside:.3f}", f"{it.past:.3f}", f"{it.overall:.3f}")
            for it in self.methods
        ]
        lines = ["Loss in nats per token. Lower is better."]
        lines += [f"{name:7}{a:>16}{b:>16}{c:>16}" for name, a, b, c in rows]
        if self.best is None:
            lines.append("No loss is finite.")
        elif len(self.methods) > 1:
            lines.append(f"Best over the whole length: {self.best}")
        return "\n".join(lines)
