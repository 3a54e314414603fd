"""Runs the checks of RoPE (rotary position embedding): near, far and on real text."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from posenc.torch._audit import far
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.expected import Part
from posenc.torch._audit.pairing import Pairing, compare_pairings, report_pairing
from posenc.torch._audit.report import modules_in_words
from posenc.torch._audit.rotation import (
    Layer,
    RotationCheck,
    is_harmless_shift,
    report_rotations,
)
from posenc.torch._audit.runner import Array, Inputs
from posenc.torch._audit.scale import check_scales

_FAR_TOKENS = 20
# transformers' models that rotate their values by design.
_ROTATING_VALUES = ("clvp", "deepseek_v4")


class RopeCheck:
    def __init__(self, context: Context, tokens: Tensor, *, is_real_text: bool) -> None:
        self._context = context
        self._record = context.record
        self._tokens = tokens
        self._is_real_text = is_real_text
        self._rotations = RotationCheck(context)

    def _inputs_at(self, positions: Array) -> Inputs:
        tokens = self._tokens[np.arange(len(positions)) % len(self._tokens)]
        return self._context.runner.text(tokens, positions.T.copy())

    def _takes_positions(self) -> bool:
        runner = self._context.runner
        return (
            bool(runner.vocabulary)
            and runner.takes("position_ids")
            and not runner.takes("decoder_input_ids")
        )

    def far_inputs(self, part: Part) -> Inputs | None:
        """Two halves of the text, as far apart as the model allows."""
        if not self._takes_positions():
            return None
        ids = np.arange(len(self._tokens))
        gap = max(
            0,
            far.far_lengths(self._context, part, self._context.expected.of(part))[0]
            - len(ids),
        )
        return self._inputs_at(ids + gap * (2 * ids >= len(ids)))

    def run(self, near: Trace, skip: set[Part]) -> None:
        known = len(self._record.report.findings)
        layers = self._rotations.judge(near, skip)
        turning = [x for x in layers if x.spec]
        pairing: Pairing | str = (
            "that needs real text; pass a batch of it, or tokenizer="
        )
        if near.is_text and self._is_real_text and turning:
            pairing = compare_pairings(self._context, near, layers)
        excused = self._excuse(layers, pairing)
        if not excused and any(x.findings for x in layers):
            # Far positions tell more exactly which frequencies a layer has.
            trace, found = near, layers
            if any(
                x.code.endswith("frequencies")
                for layer in layers
                for _, x in layer.findings
            ):
                trace, found = next(
                    self._far_traces(near, layers, skip), (near, layers)
                )
            if not any(x.findings for x in found):
                trace, found = near, layers
            report_rotations(self._context, trace, found)
        elif turning:
            self._run_far(near, layers, skip, excused)
        else:
            self._report_unrotated(layers)
        check_scales(
            self._context, near, [x for x in layers if excused or not x.findings]
        )
        if len(self._record.report.findings) == known:
            self._check_values(turning)
        if turning and near.is_text and len(self._record.report.findings) == known:
            report_pairing(self._context, pairing, layers)
        if rescaled := [x.attention.module for x in layers if x.maps[0].is_rescaled]:
            self._record.skipped(
                f"The size of the queries in {modules_in_words(rescaled)}",
                "it varies with the position, which no spec describes",
            )

    def _check_values(self, layers: list[Layer]) -> None:
        config = self._context.runner.config
        is_meant = getattr(config, "model_type", "").startswith(_ROTATING_VALUES)
        if is_meant or getattr(config, "rotary_value", False):
            return
        values = {x.attention.module: x.attention.value for x in layers}
        if rotated := [name for name, x in values.items() if x and x.rotation]:
            self._record.fault(
                "unexpected_rotation",
                rotated,
                "The values are rotated too, so the output depends on absolute "
                "positions; rotate only the queries and keys.",
                None,
            )
        elif unseen := [name for name, x in values.items() if x is None]:
            self._record.skipped(
                f"Whether the values are rotated in {modules_in_words(unseen)}",
                "they were not seen",
            )

    def _excuse(self, layers: list[Layer], pairing: Pairing | str) -> str | None:
        """The code of a deviation that does this model no harm, if that is all."""
        findings = [x for layer in layers for _, x in layer.findings]
        if is_harmless_shift(layers):
            offset = findings[0].fitted["offset"]
            self._record.note(
                f"Positions are off by {offset:g} in queries and keys alike. That is "
                "harmless, since RoPE sees only distances."
            )
            return "position_offset"
        only_pairing = findings and all(
            x.code == "wrong_layout"
            and x.message.startswith("The rotation pairs")
            and "repeated" not in x.message
            for x in findings
        )
        is_everywhere = all(len(x.findings) == 2 for x in layers if x.spec)
        if (
            only_pairing
            and is_everywhere
            and isinstance(pairing, Pairing)
            and pairing.is_right
        ):
            self._record.note(
                "The channels are not paired as the config says, but the weights "
                "were permuted to match, so that is harmless."
            )
            return "wrong_layout"
        return None

    def _far_traces(
        self, near: Trace, layers: list[Layer], skip: set[Part]
    ) -> Iterator[tuple[Trace, list[Layer]]]:
        """None if the model takes no position ids, or ignores them."""
        first = next((x for x in layers if x.spec), None)
        if first is None or not near.is_text or not self._takes_positions():
            return
        part = self._context.expected.part_of(first.attention.module)
        for length in far.far_lengths(self._context, part, first.expected):
            positions = far.with_axes(far.ladder(length, _FAR_TOKENS), first.expected)
            inputs = self._inputs_at(positions)
            trace = Trace(
                inputs, self._context.runner.attentions(inputs), True, positions
            )
            if _is_unmoved(trace, first):
                return
            yield trace, self._rotations.judge(trace, skip)

    def _run_far(
        self, near: Trace, layers: list[Layer], skip: set[Part], excused: str | None
    ) -> None:
        reach = max(float(x.positions.max()) for x in layers)
        why: str | Exception | None = "the model takes no position_ids, or ignores them"
        try:
            for trace, found in self._far_traces(near, layers, skip):
                for layer in found:
                    layer.findings[:] = [
                        x for x in layer.findings if x[1].code != excused
                    ]
                if any(x.findings for x in found):
                    return report_rotations(self._context, trace, found)
                reach, why = float(trace.positions.max()), None
        except Exception as error:  # A model may have no angles that far.
            why = error
        turning = [x for x in layers if x.spec]
        where = modules_in_words(x.attention.module for x in turning)
        if turning[0].positions.ndim > 1:
            self._record.passed(
                f"The rotation of the queries and keys in {where}.", is_encoding=True
            )
            self._record.skipped(
                f"The order of the patches in {where}",
                "their positions were read from the rotation itself",
            )
        else:
            self._record.passed(
                f"The rotation of the queries and keys in {where}, at positions up to "
                f"{reach:.0f}.",
                is_encoding=True,
            )
            if why:
                self._record.skipped(f"The rotation past position {reach:.0f}", why)
        for spec in dict.fromkeys(x.spec for x in turning if x.expected.kind is None):
            assert spec is not None
            summary = self._context.client.describe(spec).summary
            where = modules_in_words(
                x.attention.module for x in turning if x.spec == spec
            )
            self._record.note(
                "With no config or spec to go by, this is the rotation that was found "
                f"in {where}: {summary}"
            )
        if idle := [
            x.attention.module for x in layers if not x.spec and not x.expected.kind
        ]:
            self._record.skipped(
                f"Whether {modules_in_words(idle)} should rotate",
                "there is no rotation there, unlike in other layers; if that is not "
                "meant, pass spec=",
            )
        self._report_unrotated(layers)

    def _report_unrotated(self, layers: list[Layer]) -> None:
        if idle := [x.attention.module for x in layers if x.expected.kind == "none"]:
            self._record.passed(
                f"There is no rotation in {modules_in_words(idle)}, as the config "
                "says.",
                is_encoding=True,
            )


def _is_unmoved(trace: Trace, near: Layer) -> bool:
    """Whether the layer turned its keys just as it did without position ids."""
    own = next((x.key for x in trace.attentions if x.site == near.attention.site), None)
    usual = near.attention.key
    if own is None or usual is None:
        return False
    count = min(len(own.turns), len(usual.turns))
    is_counting = np.array_equal(trace.positions[:count], np.arange(count))
    return (
        not is_counting
        and own.turns[:count].shape == usual.turns[:count].shape
        and np.allclose(own.turns[:count], usual.turns[:count])
    )
