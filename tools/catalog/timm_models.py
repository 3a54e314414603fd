"""Measures timm's models that have RoPE or sinusoids."""

from __future__ import annotations

import itertools
import re
from typing import Any

import axes
import numpy as np
import timm
import torch
from hollow import Config
from numpy.typing import NDArray
from posenc.torch._detect import pairing_of
from posenc.torch._probe import Rotation, probe

_MODULES = ["eva", "naflexvit", "vision_transformer_sam", "xcit", "edgenext"]
_SIDE = 6
_SIZE = "(model_args.img_size or pretrained_cfg.input_size[1])"
_RUNS = [
    "[0] * (pairs // 2) + [1] * (pairs // 2)",
    "[1] * (pairs // 2) + [0] * (pairs // 2)",
]
# `model_args` may change anything. These do not concern positions.
_HARMLESS = ["num_classes", "global_pool", "in_chans", "img_size", "dynamic_img_size"]


def _skeleton(name: str, **arguments: Any) -> Any:
    with torch.device("meta"):
        return timm.create_model(name, **arguments)


def rotation(name: str, side: int = _SIDE) -> Rotation:
    """What the first layer does to an image of `side` x `side` patches."""
    patch = _skeleton(name).patch_embed.patch_size[0]
    model = _skeleton(name, img_size=side * patch)
    model.blocks = model.blocks[:1]
    model.to_empty(device="cpu").eval()
    model.rope.reset_parameters()
    with torch.no_grad():
        for weight in model.parameters():
            weight.fill_(1e-3)
    with probe(model) as found:
        model.forward_features(torch.zeros(1, 3, side * patch, side * patch))
    assert found[0].query is not None
    return found[0].query


def positions(rope: Any, side: int) -> tuple[NDArray[Any], str]:
    """The patches' positions, and how to tell a user."""
    cells = np.indices((side, side)).reshape(2, -1).T
    if "DinoV3" in type(rope).__name__:
        return 2 * np.pi * ((2 * cells + 1) / side - 1), axes.ORDERS["centred"]
    note = axes.ORDERS["rows from 1" if rope.grid_offset else "rows"]
    return cells + rope.grid_offset, f"{note} The class token is not rotated."


def _rotary(name: str, model: Any) -> Config:
    rope = model.rope
    measured = rotation(name)
    places, note = positions(rope, _SIDE)
    pairs = len(measured.pairs)
    fields: Config = {
        "head_dim": measured.head_dim,
        "pairing": repr(pairing_of(measured)),
        "base": rope.temperature,
    }
    frequencies = rope.temperature ** -(np.arange(pairs) % (pairs // 2) / (pairs // 2))
    if reference := getattr(rope, "ref_feat_shape", None):
        frequencies = frequencies * reference[0] / _SIDE
        factor = f"{_SIZE} // {model.patch_embed.patch_size[0]} / {reference[0]}"
        fields["linear"] = {"if": f"{factor} != 1", "factor": factor}
    for formula, first in zip(_RUNS, (0, 1), strict=True):
        angles = places[:, np.repeat([first, 1 - first], pairs // 2)] * frequencies
        if np.allclose(measured.turns[-len(places) :], np.exp(1j * angles), atol=1e-4):
            fields["axes"] = {"split": "'restarted'", "pair_axes": formula}
            return {"kind": "rotary", "rotary": fields, "notes": [note]}
    return {"kind": "rotary"}


def _entry(name: str) -> Config | None:
    model = _skeleton(name)
    rope = getattr(model, "rope", None)
    if rope is None:
        fourier = any("Fourier" in type(each).__name__ for each in model.modules())
        note = "A learned layer projects the sinusoids."
        return (
            {"encodings": {"": {"kind": "sinusoidal", "notes": [note]}}}
            if fourier
            else None
        )
    measurable = hasattr(model, "patch_embed") and next(rope.parameters(), None) is None
    encoding: Config = _rotary(name, model) if measurable else {"kind": "rotary"}
    usual = list(model.pretrained_cfg["input_size"])
    tensors = [
        {
            "name": key,
            "kind": "rotary" if key.startswith("rope") else "learned",
            # Another size of image changes the length of a table.
            "shape": f"{list(weight.shape)} if {_SIZE} == {usual[1]} else None",
        }
        for key, weight in model.named_parameters()
        if re.search(r"^rope\.|pos_embed$", key)
    ]
    harmless = " + ".join(f"(not model_args.{key} is None)" for key in _HARMLESS)
    encoding["requires"] = {
        f"(len(model_args) or 0) == {harmless}": (
            "other model_args may change the encoding"
        )
    }
    defaults = {"pretrained_cfg.input_size": usual}
    return {
        "defaults": defaults,
        "encodings": {"": encoding | ({"tensors": tensors} if tensors else {})},
    }


def entries() -> dict[str, Config]:
    names = itertools.chain.from_iterable(
        timm.list_models(module=each) for each in _MODULES
    )
    return {name: entry for name in names if (entry := _entry(name))}
