"""Checks ALiBi and T5's bias, in what reaches each layer's softmax."""

from __future__ import annotations

import collections
import os
from typing import Any

import torch
from torch import Tensor

from posenc._diagnosis import Diagnosis
from posenc._specs import Alibi, T5Buckets
from posenc.torch._audit import head_maps
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.expected import Expected, Part
from posenc.torch._audit.report import Effect, modules_in_words
from posenc.torch._audit.runner import Inputs
from posenc.torch._audit.tables import check_health, find_tensors
from posenc.torch._probe import Attention
from posenc.torch._sites import Function, Handler, Site

# Enough for every bucket of the usual T5.
_MOST_TOKENS = 160
_MASKED = -9000


def _is_fused(attention: Attention) -> bool:
    return attention.site.function == "scaled_dot_product_attention"


def _changing_bias(attention: Attention, change: Function) -> tuple[Site, Handler]:
    """Passes the softmax's input, or a fused attention's mask, through `change`."""

    def handle(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not _is_fused(attention):
            return func(change(args[0]), *args[1:], **kwargs)
        given = (
            dict(zip(("query", "key", "value", "attn_mask"), args, strict=False))
            | kwargs
        )
        mask = given.get("attn_mask")
        if isinstance(mask, Tensor) and mask.is_floating_point():
            given["attn_mask"] = change(mask)
        return (
            func(**given)
            if len(args) <= 4
            else func(*args[:3], given["attn_mask"], *args[4:], **kwargs)
        )

    return attention.softmax_site or attention.site, handle


def _measure(
    context: Context, inputs: Inputs, attentions: list[Attention]
) -> dict[Site, Tensor]:
    """[heads, queries, keys] for each. With zero queries, scores are the bias."""
    biases = {}
    handlers = {}
    for each in attentions:

        def keep(bias: Tensor, site: Site = each.site) -> Tensor:
            biases[site] = (bias[0] if bias.ndim == 4 else bias).cpu()
            return bias

        handlers[each.site] = head_maps.rewriting_heads(torch.zeros_like, lambda x: x)
        handlers.update([_changing_bias(each, keep)])
    context.runner.run(inputs, handlers)
    return biases


def _is_flat(bias: Tensor | None) -> bool:
    return bias is None or not bias[bias > _MASKED].any()


class BiasCheck:
    """For one part of the model."""

    def __init__(
        self, context: Context, trace: Trace, part: Part, expected: Expected
    ) -> None:
        self._context = context
        self._part = part
        self._expected = expected
        self._attentions = [
            x
            for x in trace.self_attentions
            if context.expected.part_of(x.module) == part
            and (_is_fused(x) or x.softmax_site)
            and head_maps.can_rewrite(x)
        ]
        self._inputs = trace.inputs
        spec = expected.spec
        if trace.is_text and isinstance(spec, T5Buckets):
            count = min((spec.max_distance or 128) + 8, _MOST_TOKENS)
            self._inputs = context.runner.text(context.runner.tokens(count))
        self._tables = [
            name
            for x in expected.tensors
            if x.kind == "relative"
            for name in find_tensors(context, part, x)
        ]

    def run(self) -> None:
        spec, record = self._expected.spec, self._context.record
        is_known = isinstance(spec, Alibi | T5Buckets)
        if not self._attentions or not (is_known or self._expected.kind is None):
            if self._expected.kind in ("alibi", "relative"):
                why = (
                    "no attention was seen"
                    if is_known
                    else "the audit measures only ALiBi and T5's bias"
                )
                record.skipped(f"The relative positions of {self._part}", why)
            return
        if not is_known and all(
            x.bias is None or not x.bias.is_floating_point() for x in self._attentions
        ):
            return
        biases = _measure(self._context, self._inputs, self._attentions)
        tables = dict.fromkeys(self._table_of(x) for x in self._attentions)
        if not all(check_health(self._context, name) for name in tables if name):
            return
        groups = collections.defaultdict(list)
        for each in self._attentions:
            bias = biases.get(each.site)
            key = (
                None
                if bias is None or _is_flat(bias)
                else bias.float().numpy().tobytes()
            )
            groups[key, self._table_of(each)].append(each)
        for (key, _), attentions in groups.items():
            if key is not None:
                self._report(attentions, biases[attentions[0].site])
            elif is_known:
                record.fault(
                    "not_applied",
                    (x.module for x in attentions),
                    "No position bias reaches the softmax; add it to the scores of "
                    "every layer.",
                    None,
                )

    def _table_of(self, attention: Attention) -> str:
        """The learned table nearest to the layer, which is often the first layer's."""
        return max(
            self._tables,
            key=lambda name: len(os.path.commonprefix([name, attention.module + "."])),
            default="",
        )

    def _unit(self, attention: Attention) -> float:
        """Falcon multiplies its bias by the softmax scale too."""
        is_falcon = getattr(self._context.runner.config, "model_type", "") == "falcon"
        return attention.head_dim**-0.5 if is_falcon else 1.0

    def _diagnose(self, attention: Attention, bias: Tensor) -> Diagnosis:
        if (unit := self._unit(attention)) != 1:
            bias = (bias / unit).bfloat16()
        name = self._table_of(attention)
        table = self._context.tensors[name].detach().cpu() if name else None
        square = bias.expand(-1, bias.shape[-1], -1) if bias.ndim == 3 else bias[None]
        return self._context.diagnose(square, self._expected.spec, table=table)

    def _report(self, attentions: list[Attention], bias: Tensor) -> None:
        record = self._context.record
        found = self._diagnose(attentions[0], bias)
        modules = [x.module for x in attentions]
        where = modules_in_words(modules)
        if self._expected.kind is None and not isinstance(found.spec, Alibi):
            return record.skipped(
                f"The bias in {where}",
                "it is not ALiBi, and no config or spec says what it is",
            )
        for finding in found.findings:
            effect = self._effect(attentions, bias)
            record.fault(
                finding.code, modules, finding.message, effect, finding.equivalent_codes
            )
        if found.verdict == "unknown":
            record.skipped(f"The bias in {where}", found.summary)
        elif found:
            kind = "ALiBi's" if isinstance(found.spec, Alibi) else "T5's"
            record.passed(
                f"The bias in {where} is {kind}, over {bias.shape[-1]} tokens.",
                is_encoding=True,
            )

    def _effect(self, attentions: list[Attention], bias: Tensor) -> Effect | None:
        spec, keys = self._expected.spec, torch.arange(bias.shape[-1])
        name = self._table_of(attentions[0])
        if spec is None or (isinstance(spec, T5Buckets) and not name):
            return None
        rows = self._context.client.table(
            spec, (keys - keys[:, None]).flatten(), framework="torch"
        )
        if isinstance(spec, T5Buckets):
            rows = self._context.tensors[name].detach().cpu()[rows.long()]
        right = (
            self._unit(attentions[0]) * rows.T.reshape(-1, len(keys), len(keys)).float()
        )
        if len(right) != len(bias):
            return None
        missing = torch.where(bias > _MASKED, right - bias.float(), 0)
        corrections = (
            _changing_bias(x, lambda own: own + missing.to(own)) for x in attentions
        )
        return self._context.runner.effect(self._inputs, dict(corrections))
