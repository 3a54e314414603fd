"""What `audit` and `watch` answer."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterable, Sequence
from typing import Literal

from posenc._display import card

# The engine's advice for a tensor that was saved to a file.
_FOR_FILES = re.compile(r"check that this is the right tensor[^.]*")
_FOR_MODELS = "compare this module's code and weights with the original model's"


@dataclasses.dataclass(frozen=True)
class Effect:
    """How far two outputs of a model are apart."""

    value: float
    unit: Literal["kl", "relative"]

    def __str__(self) -> str:
        if self.unit == "kl":
            return f"{self.value:.2g} nats per token (KL divergence)"
        return (
            f"{100 * self.value:.2g}% of its size"
            if self.value < 1
            else f"{self.value:.2g} times its size"
        )


@dataclasses.dataclass(frozen=True)
class Finding:
    """One fault of a model, or of the calls to it.

    Attributes:
        code: A code of `posenc.diagnose`, or one of the audit's own.
        message: What is wrong, the evidence, the fix, and the effect.
        modules: The names of the modules that have it. "" is the model itself.
        effect: How much it changes the output. None if that was not measured.
        effect_unit: "kl" for the mean KL divergence of logits, in nats, or else
            "relative" for the change as a share of the output's size.
    """

    code: str
    message: str
    modules: tuple[str, ...]
    equivalent_codes: tuple[str, ...] = ()
    effect: float | None = None
    effect_unit: Literal["kl", "relative"] | None = None

    @property
    def module(self) -> str:
        """The first module that has it."""
        return self.modules[0]

    def __str__(self) -> str:
        return f"{self.code} in {modules_in_words(self.modules)}: {self.message}"


@dataclasses.dataclass(repr=False)
class Report:
    """It is true if the verdict is "ok", and prints as text.

    Attributes:
        findings: The faults, most important first.
        notes: What is worth knowing, such as a deviation that does no harm here.
        checked: What was measured and is right.
        unchecked: What was not measured, and why.
    """

    findings: list[Finding] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    checked: list[str] = dataclasses.field(default_factory=list)
    unchecked: list[str] = dataclasses.field(default_factory=list)
    _saw_encoding: bool = False

    @property
    def verdict(self) -> Literal["ok", "fault", "unknown"]:
        """It is "unknown" if nothing is wrong, but the encoding was not measured."""
        if self.findings:
            return "fault"
        return "ok" if self._saw_encoding else "unknown"

    def __bool__(self) -> bool:
        return self.verdict == "ok"

    def __repr__(self) -> str:
        codes = ", ".join(finding.code for finding in self.findings)
        return f"<Report {self.verdict}{codes and ': '}{codes}>"

    def __str__(self) -> str:
        lines = [f"verdict: {self.verdict}", *map(str, self.findings)]
        return "\n".join(
            [*lines, *(f"{label}: {text}" for label, text in self._rows())]
        )

    def _repr_html_(self) -> str:
        rows = [
            (each.code, f"{modules_in_words(each.modules)}: {each.message}")
            for each in self.findings
        ]
        return card(f"Verdict: {self.verdict}.", "", [*rows, *self._rows()])

    def _rows(self) -> list[tuple[str, str]]:
        lists = {
            "note": self.notes,
            "checked": self.checked,
            "not checked": self.unchecked,
        }
        return [(label, text) for label, texts in lists.items() for text in texts]

    def to_json(self) -> str:
        findings = [
            dataclasses.asdict(each) | {"module": each.module} for each in self.findings
        ]
        lists = {
            name: getattr(self, name) for name in ("notes", "checked", "unchecked")
        }
        return json.dumps(
            {"verdict": self.verdict, "findings": findings, **lists}, indent=2
        )


class Recorder:
    """Fills a report."""

    def __init__(self, report: Report) -> None:
        self.report = report

    def fault(
        self,
        code: str,
        modules: Iterable[str],
        message: str,
        effect: Effect | None,
        equivalent_codes: Sequence[str] = (),
    ) -> None:
        size = (
            f"It changes the output by {effect}."
            if effect
            else "Its effect on the output was not measured."
        )
        self.report.findings.append(
            Finding(
                code,
                f"{_FOR_FILES.sub(_FOR_MODELS, message)} {size}",
                tuple(dict.fromkeys(modules)),
                tuple(equivalent_codes),
                effect.value if effect else None,
                effect.unit if effect else None,
            )
        )

    def note(self, text: str) -> None:
        _add_once(self.report.notes, text)

    def passed(self, text: str, *, is_encoding: bool = False) -> None:
        _add_once(self.report.checked, text)
        self.report._saw_encoding |= is_encoding

    def skipped(self, what: str, why: str | Exception) -> None:
        if isinstance(why, Exception):
            why = (
                f"the model raised {type(why).__name__}: "
                f"{' '.join(str(why).split()):.200}"
            )
        _add_once(self.report.unchecked, f"{what}: {why.rstrip('.')}.")


def _add_once(texts: list[str], text: str) -> None:
    if text not in texts:
        texts.append(text)


def modules_in_words(names: Iterable[str]) -> str:
    """Joins names that differ in a layer's number, as in "layers.{0-29}.attn"."""
    layers: dict[tuple[str, str], list[int]] = {}
    for name in dict.fromkeys(names):
        if parts := re.fullmatch(r"((?:.*?\.)??)(\d+)((?:\..*)?)", name):
            layers.setdefault((parts[1], parts[3]), []).append(int(parts[2]))
        else:
            layers[name or "the model", ""] = []
    return ", ".join(
        f"{before}{_runs(numbers)}{after}"
        for (before, after), numbers in layers.items()
    )


def _runs(numbers: list[int]) -> str:
    if len(numbers) < 2:
        return "".join(map(str, numbers))
    firsts = [n for n in sorted(numbers) if n - 1 not in numbers]
    lasts = [n for n in sorted(numbers) if n + 1 not in numbers]
    runs = (
        f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)
    )
    return "{" + ",".join(runs) + "}"
