"""Checks what multiplies the scores before the softmax, RoPE's amplitude included."""

from __future__ import annotations

import collections

from posenc.torch._audit import head_maps
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.report import modules_in_words
from posenc.torch._audit.rotation import Layer


def _scale(layer: Layer) -> float:
    """All that multiplies the scores, but the right amplitude. 0 with no softmax."""
    query, key = layer.maps
    return (layer.attention.scale or 0) * layer.attention.alpha * query.gain * key.gain


def _fault(layer: Layer) -> tuple[str, str, float] | None:
    """Its code and message, and the factor by which the scores are too large."""
    attention, wanted = layer.attention, layer.expected.softmax_scale
    key = layer.maps[1]
    slack = 2 * head_maps.tolerance(key.dtype)
    own = _scale(layer)
    factor = own / (wanted or attention.head_dim**-0.5)
    if not own or abs(factor - 1) <= slack:
        return None
    # If cosines and sines are too large, they scale queries and keys alike.
    if (
        layer.spec
        and not key.shows_amplitude
        and abs(factor / key.gain**2 - 1) <= slack
    ):
        if layer.expected.kind is None:
            return None
        return (
            "wrong_amplitude",
            f"The cosines and sines are {key.gain:.4g} times as large as they should "
            "be, which multiplies the "
            f"scores by {factor:.4g}; apply the scaling's attention factor exactly "
            "once.",
            factor,
        )
    if wanted is None:
        return None
    return (
        "wrong_softmax_scale",
        f"The scores are multiplied by {own:.4g} before the softmax, not by "
        f"{wanted:.4g}; use that scale.",
        factor,
    )


def check_scales(context: Context, trace: Trace, layers: list[Layer]) -> None:
    groups = collections.defaultdict(list)
    unknown = []
    for layer in layers:
        usual = _scale(layer) * layer.attention.head_dim**0.5
        if fault := _fault(layer):
            groups[fault].append(layer.attention)
        elif not usual or (
            layer.expected.softmax_scale is None and abs(usual - 1) > 0.02
        ):
            unknown.append(layer.attention.module)
    for (code, message, factor), attentions in groups.items():
        correct = head_maps.rewriting_heads(
            lambda x, factor=factor: x / factor, lambda x: x
        )
        corrections = {x.site: correct for x in attentions if head_maps.can_rewrite(x)}
        context.record.fault(
            code,
            (x.module for x in attentions),
            message,
            context.runner.effect(trace.inputs, corrections),
        )
    if unknown:
        context.record.skipped(
            f"The softmax scale in {modules_in_words(unknown)}",
            "it was not seen, or it is not 1 / sqrt(head_dim) and no config says "
            "what it should be",
        )
    elif layers and not groups:
        context.record.passed("The softmax scale of each layer.")
