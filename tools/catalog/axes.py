"""Finds a rotation's layout: its pairing, its direction, and the axis of each pair."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import formulas
import inputs
import numpy as np
import torch
from hollow import Config
from numpy.typing import NDArray
from posenc.torch._detect import pairing_of
from posenc.torch._probe import Rotation
from subject import Run, Subject

if TYPE_CHECKING:
    from rotary import Group

Array = NDArray[Any]

#: How the tokens of an image may be numbered, and how to tell a user.
ORDERS = {
    "sequence": "",
    "rows": "A position is a patch's (y, x).",
    "merged": "A position is a patch's (y, x).",
    "rows from 1": "A position is a patch's (y, x), counted from 1.",
    "merged from 1": "A position is a patch's (y, x), counted from 1.",
    "class first": "A position is a patch's (y, x). The class token is not rotated.",
    "class learned": (
        "A position is a patch's (y, x). The class token has learned angles."
    ),
    "class last": "A position is a patch's (y, x), counted from 1. The class token, "
    "which comes last, is at (0, 0).",
    "centred": "A position is 2 pi x ((2y + 1) / height - 1, (2x + 1) / width - 1) for "
    "the patch at (y, x). The class token and the registers are not rotated.",
    "merged video": "A position is a patch's (t, y, x).",
}

# Each is a split, and a formula for the axis of each pair.
_IMAGE_SPLITS = [
    (split, formula)
    for split in ("restarted", "dealt")
    for formula in (
        "[0] * (pairs // 2) + [1] * (pairs // 2)",
        "[1] * (pairs // 2) + [0] * (pairs // 2)",
        "[0, 1] * (pairs // 2)",
        "[1, 0] * (pairs // 2)",
        "[0] * (pairs // 3) + [1] * (pairs // 3) + [2] * (pairs // 3)",
    )
]
_SECTION_RUNS = "[0] * sections[0] + [1] * sections[1] + [2] * sections[2]"
_TEXT_SPLITS = [
    ("sections", _SECTION_RUNS),
    ("interleaved", ""),
    ("sections", "[1, 2] * sections[0] + [0] * sections[2]"),
    ("sections", "[1] * sections[0] + [2] * sections[1] + [0] * sections[2]"),
]


def coordinates(order: str, run: Run, tokens: int) -> Array | None:
    """[tokens, axes], or None if this order does not give that many tokens."""
    if order == "sequence":
        return np.arange(tokens)[:, None]
    side = math.isqrt(tokens)
    height, width = inputs.GRID if tokens == math.prod(inputs.GRID) else (side, side)
    cells = np.indices((height, width)).reshape(2, -1).T
    if order.startswith("merged"):
        size = inputs.setting(run.loaded, "spatial_merge_size", default=2)
        if height % size or width % size:
            return None
        squares = cells.reshape(height // size, size, width // size, size, 2)
        cells = squares.swapaxes(1, 2).reshape(-1, 2)
    zeros = np.zeros((tokens - len(cells), 2))
    found = {
        "class first": np.concatenate([zeros, cells]),
        "class learned": np.concatenate([zeros * np.nan, cells]),
        "class last": np.concatenate([cells + 1, zeros]),
        "centred": np.concatenate([zeros, 2 * np.pi * ((2 * cells + 1) / side - 1)]),
        "merged video": np.pad(cells, ((0, 0), (1, 0))),
    }.get(order, cells + order.endswith("from 1"))
    return found if len(found) == tokens else None


def sections_for(pairs: int) -> list[int]:
    """Sections that suit every model: two equal ones, and a third that differs."""
    return [pairs // 4 + 1, pairs // 4 + 1, pairs - 2 * (pairs // 4 + 1)]


def turns_by(rotation: Rotation, angles: Array) -> bool:
    """Whether the pairs turn by these angles, as far as float32 can tell."""
    if rotation.turns.shape != angles.shape:
        return False
    known = ~np.isnan(angles[:, 0])
    angles = angles[known]
    error = np.angle(rotation.turns[known] * np.exp(-1j * angles))
    return bool((np.abs(error) <= 1e-5 * np.abs(angles).max(0) + 1e-12).all())


@dataclasses.dataclass(frozen=True)
class Layout:
    pairs: int
    pairing: str
    reversed: bool
    order: str
    split: str = ""
    pair_axes: str = ""
    #: The default `mrope_section`, if the model has that key.
    sections: tuple[int, ...] = ()

    @property
    def axes(self) -> int:
        return (
            1
            if not self.split
            else 3
            if "[2]" in self.pair_axes or self.sections
            else 2
        )

    def axis_of_pairs(self, pairs: int, sections: Any = ()) -> Array:
        if self.split == "interleaved":
            return np.array([i % 3 * (i < 3 * sections[i % 3]) for i in range(pairs)])
        keys = {"pairs": pairs, "sections": sections}
        return np.array(formulas.evaluate(self.pair_axes, keys) or [], dtype=int)

    def turns_at(self, run: Run, rotation: Rotation, frequencies: Array) -> bool:
        positions = coordinates(self.order, run, len(rotation.turns))
        if positions is None:
            return False
        if self.order != "sequence":
            positions = positions[:, self.axis_of_pairs(len(frequencies))]
        return turns_by(
            rotation, positions * frequencies * (-1 if self.reversed else 1)
        )

    def matches(self, run: Run, rotation: Rotation | None, base: float) -> bool:
        if rotation is None:
            return False
        pairs = len(rotation.pairs)
        exponents = np.arange(pairs) / pairs
        if self.order != "sequence":
            axis = self.axis_of_pairs(pairs)
            if len(axis) != pairs or (self.axes == 3) != self.order.endswith("video"):
                return False
            ranks = np.array([(axis[:i] == axis[i]).sum() for i in range(pairs)])
            exponents = (ranks * self.axes + axis * (self.split == "dealt")) / pairs
        return self.turns_at(run, rotation, base**-exponents)

    def fields(self) -> Config:
        """The catalog's fields of a RotarySpec."""
        found: Config = {"pairing": f"'{self.pairing}'"}
        if self.reversed:
            found["reversed"] = "True"
        if self.split:
            found["axes"] = {"split": f"'{self.split}'"}
            if self.pair_axes in ("", _SECTION_RUNS):
                found["axes"]["pairs"] = "sections"
            else:
                found["axes"]["pair_axes"] = self.pair_axes
        return found

    def remarks(self, subject: Subject) -> Config:
        """The catalog's other fields."""
        found: Config = {}
        if self.sections:
            found["sections"] = list(self.sections)
        if ORDERS[self.order]:
            found["notes"] = [ORDERS[self.order]]
        if self.order.startswith("merged"):
            has_key = "spatial_merge_size" in subject.defaults
            found["merge_size"] = "spatial_merge_size" if has_key else "2"
        return found


def _layouts(rotation: Rotation) -> Iterator[Layout]:
    pairing = pairing_of(rotation)
    if pairing is None:
        return
    for reverse in (False, True):
        yield Layout(len(rotation.pairs), pairing, reverse, "sequence")
        for order, split in itertools.product(list(ORDERS)[1:], _IMAGE_SPLITS):
            yield Layout(len(rotation.pairs), pairing, reverse, order, *split)


def find_layout(
    run: Run, rotation: Rotation | None, bases: dict[str, float]
) -> tuple[Layout, str] | None:
    """The layout of an unscaled rotation, and the name of its base."""
    for layout in _layouts(rotation) if rotation else ():
        for name, base in bases.items():
            if base and layout.matches(run, rotation, base):
                return layout, name
    return None


def add_sections(group: Group, unscaled: Config, base: float) -> Layout:
    """`group.layout`, with the axes of M-RoPE if the model has it."""
    layout = group.layout
    bare = group.without_rope_keys().build({})
    modules = bare.model.modules() if bare else ()
    default: Any = next(
        (x.mrope_section for x in modules if hasattr(x, "mrope_section")), None
    )
    if layout.order != "sequence" or not default:
        return layout
    if isinstance(default, dict):
        default = default[group.block]
    positions = np.arange(inputs.TOKENS)[:, None] * [1, 2, 3] % 5
    ids = torch.from_numpy(positions.T[:, None])
    sections = sections_for(layout.pairs)
    changes = group.with_block({"rope_theta": base, "mrope_section": sections})
    rotation = group.rotation(changes, position_ids=ids)
    frequencies = base ** -(np.arange(layout.pairs) / layout.pairs)
    for split, formula in _TEXT_SPLITS if rotation else ():
        found = dataclasses.replace(
            layout, split=split, pair_axes=formula, sections=tuple(default)
        )
        axis = found.axis_of_pairs(layout.pairs, sections)
        if rotation and turns_by(rotation, positions[:, axis] * frequencies):
            return found
    raise formulas.UnexplainedError("its axes follow no known rule")
