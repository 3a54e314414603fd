"""Formulas over a config's keys, and choosing the one that fits the measurements.

A formula is a Python expression in the subset that `core/models/formula.h` evaluates.
"""

from __future__ import annotations

import functools
import keyword
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


class UnexplainedError(Exception):
    """No formula that the catalog can hold gives what the model does."""


def cells(image: int | Sequence[int], patch: int | Sequence[int]) -> list[int]:
    """The patches along the height and the width of an image."""
    sides = [
        side if isinstance(side, list) else [side, side] for side in (image, patch)
    ]
    return [length // step for length, step in zip(*sides, strict=True)]


def frequencies(base: float, pairs: int) -> list[float]:
    return [base ** (-i / pairs) for i in range(int(pairs))]


FUNCTIONS = {
    "frequencies": frequencies,
    "int": int,
    "len": len,
    "log": math.log,
    "prod": math.prod,
    "cells": cells,
}
#: Names that the resolver gives a value.
VARIABLES = {"layer", "layer_base", "layer_type", "pairs", "sections"}


@functools.cache
def _compiled(formula: str) -> Any:
    return compile(formula, "formula", "eval")


def evaluate(formula: str, keys: Mapping[str, Any]) -> Any:
    """The formula's value, or None if it has none."""
    try:
        return eval(_compiled(formula), {"__builtins__": FUNCTIONS}, keys)
    except (ArithmeticError, LookupError, NameError, TypeError, ValueError):
        return None


def names(formula: str) -> set[str]:
    """The keys that a formula reads."""
    found = set(re.findall(r"(?<![\w.])[a-z_][\w.]*", re.sub("'[^']*'", "", formula)))
    found -= set(keyword.kwlist)
    return found - FUNCTIONS.keys() - VARIABLES


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, int | float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=2e-5)
    return one is not None and bool(one == other)


def fit(
    candidates: Iterable[str], samples: Sequence[tuple[Mapping[str, Any], Any]]
) -> str | None:
    """The first candidate that gives each sample's value from that sample's keys."""
    for formula in candidates if samples else ():
        if all(_same(evaluate(formula, keys), value) for keys, value in samples):
            return formula
    return None
