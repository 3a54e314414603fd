"""Tells from the loss on real text which pairing the weights were trained for.

A conversion that forgets to permute the query and key weights leaves the rotation
itself right, so nothing else shows it.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from posenc.torch._audit import head_maps
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.report import Effect
from posenc.torch._audit.rotation import Layer
from posenc.torch._audit.runner import Output
from posenc.torch._sites import Handler, Site

# A lower loss counts if the gain is this many standard errors, and this many nats.
_LEAST_ERRORS = 2.5
_LEAST_GAIN = 0.1


@dataclasses.dataclass(frozen=True)
class Pairing:
    """The losses as the model runs, and with the best other order of channels."""

    loss: float
    other_loss: float
    #: Whether the other order is clearly better, or clearly worse.
    is_wrong: bool
    is_right: bool
    #: Whether that order undoes one permutation too many.
    is_twice: bool
    effect: Effect | None


def _reorderings(layers: list[Layer], twice: bool) -> dict[Site, Handler]:
    """Handlers that act as if each head's rotated channels were permuted first."""
    handlers = {}
    matrices: dict[bytes, Tensor] = {}
    for layer in layers:
        rewrites = []
        for own, rotation in zip(
            layer.maps, (layer.attention.query, layer.attention.key), strict=True
        ):
            assert rotation is not None
            key = own.matrix.tobytes()
            if key not in matrices:
                count, reach = len(rotation.pairs), int(np.ptp(rotation.pairs[0]))
                # With idle pairs, fewer turn than the distance between partners.
                width = 2 * max(count, reach)
                # Even channels first, which turns neighbours into halves.
                order = np.arange(width).reshape(-1, 2).T.flatten()
                if (reach == 1) != twice:
                    order = np.argsort(order)
                start = rotation.start - own.first
                channels = np.arange(own.matrix.shape[-1])
                channels[start : start + width] = start + order
                matrices[key] = head_maps.correction(
                    own, own.matrix @ np.eye(len(channels))[channels]
                )
            rewrites.append(head_maps.applying(matrices[key], own.first))
        handlers[layer.attention.site] = head_maps.rewriting_heads(*rewrites)
    return handlers


def _losses(output: Output, tokens: Tensor) -> Tensor:
    return functional.cross_entropy(
        output.values[0, :-1].float().cpu(), tokens[1:], reduction="none"
    )


def compare_pairings(
    context: Context, trace: Trace, layers: list[Layer]
) -> Pairing | str:
    """The comparison, or why there is none. `trace` is of real text."""
    runner = context.runner
    tokens = trace.inputs[runner.token_argument][0]
    turning = [x for x in layers if x.attention.query and x.attention.key]
    if not turning or not all(head_maps.can_rewrite(x.attention) for x in turning):
        return "the attention's queries and keys cannot be replaced"
    own = runner.run(trace.inputs)
    if (
        not own.is_logits
        or own.values.shape[:2] != (1, len(tokens))
        or runner.takes("decoder_input_ids")
    ):
        return "the model does not predict each next token"
    losses = _losses(own, tokens)
    others = [
        runner.run(trace.inputs, _reorderings(turning, twice))
        for twice in (False, True)
    ]
    best = min(others, key=lambda output: float(_losses(output, tokens).mean()))
    gains = losses - _losses(best, tokens)
    loss, gain = float(losses.mean()), float(gains.mean())
    if not min(loss, loss - gain) < 0.8 * math.log(own.values.shape[-1]):
        return (
            "the model predicts the text no better than chance, as an untrained or a "
            "masked one does"
        )
    margin = max(
        _LEAST_GAIN, _LEAST_ERRORS * float(torch.std(gains)) / math.sqrt(len(gains))
    )
    return Pairing(
        loss,
        loss - gain,
        gain > margin,
        gain < -margin,
        best is others[1],
        best.effect(own),
    )


def report_pairing(context: Context, found: Pairing | str, layers: list[Layer]) -> None:
    what = "Whether the weights were trained for this pairing"
    if isinstance(found, str):
        context.record.skipped(what, found)
        return
    losses = (
        f"the loss on real text is {found.loss:.2f}, and {found.other_loss:.2f} with"
    )
    if found.is_wrong:
        cause, fix = (
            (
                "were permuted once too often",
                "their channels permuted back; permute them only once",
            )
            if found.is_twice
            else (
                "were trained for the other pairing",
                "that pairing; permute each head's rows of both projections, as a "
                "conversion between "
                "interleaved and half pairing must",
            )
        )
        context.record.fault(
            "weights_not_permuted",
            (x.attention.module for x in layers if x.spec),
            f"The query and key weights {cause}: {losses} {fix}.",
            found.effect,
            ["wrong_layout"],
        )
    elif found.is_right:
        context.record.passed(
            f"The weights were trained for this pairing: {losses} another."
        )
    else:
        context.record.skipped(what, f"{losses} another, which is too close to tell")
