"""Checks how each layer rotates its queries and keys, and the scale of its softmax."""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Iterator

import numpy as np

from posenc._diagnosis import Diagnosis, Finding
from posenc._specs import ProportionalScaling, Rotary, with_seq_len
from posenc.torch._audit import head_maps
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.expected import Expected, Part
from posenc.torch._audit.head_maps import HeadMap
from posenc.torch._audit.report import Effect, modules_in_words
from posenc.torch._audit.runner import Array
from posenc.torch._probe import Attention, Head

# The engine locates an error in the vectors that we made up, which helps nobody.
_LOCATION = re.compile(r"first at index \[.*?\], and .*? the expected one")
_SIDES = "queries", "keys"


@dataclasses.dataclass(frozen=True)
class Layer:
    """One layer's attention in one trace, and what is wrong with it."""

    attention: Attention
    expected: Expected
    #: What it is held to. None if it should not rotate.
    spec: Rotary | None
    positions: Array
    #: Of the first head's queries and keys.
    maps: tuple[HeadMap, HeadMap]
    #: Each finding, and which vectors have it, such as "queries".
    findings: list[tuple[str, Finding]]


def main_attentions(context: Context, trace: Trace) -> Iterator[tuple[Part, Attention]]:
    """Of each layer's attentions, those that rotate, or else the first."""
    by_layer = collections.defaultdict(list)
    for each in trace.self_attentions:
        by_layer[context.expected.part_of(each.module), each.layer].append(each)
    numbered = {part for part, layer in by_layer if layer is not None}
    for (part, layer), attentions in by_layer.items():
        if layer is None and part in numbered:
            continue  # A pooling head.
        turning = [x for x in attentions if x.query or x.key]
        attending = [x for x in attentions if x.scale is not None] or attentions
        for each in turning or attending[:1]:
            yield part, each


class RotationCheck:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._diagnoses: dict[tuple[object, ...], Diagnosis] = {}
        self._identified: dict[tuple[Part, int | None], Rotary] = {}

    def judge(self, trace: Trace, skip: set[Part]) -> list[Layer]:
        """The layers of the trace that could be measured."""
        layers = []
        unread = []
        unknown = []
        for part, attention in main_attentions(self._context, trace):
            if part in skip:
                continue
            expected = self._context.expected.of(part, attention.layer)
            if layer := self._judge(part, attention, expected, trace):
                layers.append(layer)
            elif expected.rope:
                unread.append(attention.module)
            elif expected.kind is None and not (attention.query or attention.key):
                unknown.append(attention.module)
        # With nothing to go by, a layer may well rotate if others do.
        if any(x.spec and x.expected.kind is None for x in layers):
            unread += unknown
        if unread:
            self._context.record.skipped(
                f"The rotation in {modules_in_words(unread)}",
                "the way from the projections to the queries and keys could not be "
                "followed",
            )
        return layers

    def _judge(
        self, part: Part, attention: Attention, expected: Expected, trace: Trace
    ) -> Layer | None:
        rotation = attention.key or attention.query
        tokens = len(rotation.turns) if rotation else attention.tokens[0]
        positions = np.arange(tokens) if trace.positions is None else trace.positions
        spec = expected.rope
        if expected.kind is None and rotation and tokens == len(positions):
            spec = self._identify(part, attention, positions)
            if spec is None:
                return None
        is_image = bool(
            spec and spec.axes and spec.axes.split in ("restarted", "dealt")
        )
        if spec and spec.axes and is_image:
            positions = np.zeros((tokens, len(spec.axes.pairs)))
            if rotation and 2 * len(rotation.pairs) == 2 * sum(spec.axes.pairs):
                positions = head_maps.read_coordinates(
                    self._context.client, spec, rotation.turns
                )
            elif attention.heads[0][1].is_constant:
                positions = positions + np.arange(tokens)[:, None]
            else:
                return None
        # An image's first token may be a class token with learned angles.
        first = int(is_image)
        positions = positions[first:]
        findings: list[tuple[str, Finding]] = []
        maps = []
        for index, pair in enumerate(attention.heads):
            for side, head in zip(_SIDES, pair, strict=True):
                own = self._map(attention, head, spec, positions, side)
                if own is None or len(own.matrix) != first + len(positions):
                    if index == 0:
                        return None
                    continue
                own = dataclasses.replace(own, matrix=own.matrix[first:])
                maps.append(own)
                if spec or (head.rotation and expected.kind):
                    found = self._diagnose(own, spec, positions).findings
                    known = [x.code for name, x in findings if side in name]
                    name = f"the last head's {side}" if index else side
                    name = f"the {side} of head {index - 1}" if index > 1 else name
                    findings += [(name, x) for x in found if x.code not in known]
        return Layer(attention, expected, spec, positions, (maps[0], maps[1]), findings)

    def _map(
        self,
        attention: Attention,
        head: Head,
        spec: Rotary | None,
        positions: Array,
        side: str,
    ) -> HeadMap | None:
        amplitude = 1.0
        if spec:
            waves = self._context.client.describe(
                with_seq_len(spec, int(positions.max()) + 1)
            ).waves
            amplitude = waves.amplitude if waves else 1.0
        width = spec.head_dim if spec else None
        return head_maps.read_map(
            attention, head, width, amplitude, is_query=side == "queries"
        )

    def _diagnose(
        self,
        own: HeadMap,
        spec: Rotary | None,
        positions: Array,
        *,
        identify: bool = False,
    ) -> Diagnosis:
        key = spec, identify, own.dtype, own.matrix.tobytes(), positions.tobytes()
        if key not in self._diagnoses:
            after, before = own.sample()
            if spec is None and not identify:
                spec = Rotary(before.shape[1], "half", scaling=ProportionalScaling(0))
            self._diagnoses[key] = self._context.diagnose(
                after, spec, positions, before=before
            )
        return self._diagnoses[key]

    def _identify(
        self, part: Part, attention: Attention, positions: Array
    ) -> Rotary | None:
        """With nothing to go by, a layer is held to what its keys do at first."""
        key = part, attention.layer
        if key not in self._identified:
            query, keys = attention.heads[0]
            own = self._map(
                attention, keys if keys.rotation else query, None, positions, "keys"
            )
            spec = own and self._diagnose(own, None, positions, identify=True).spec
            if not isinstance(spec, Rotary):
                self._context.record.skipped(
                    f"The rotation in {attention.module or 'the model'}",
                    "it follows no formula that posenc knows; pass spec=",
                )
                return None
            self._identified[key] = spec
        return self._identified[key]


def is_harmless_shift(layers: list[Layer]) -> bool:
    """RoPE sees only distances, so one offset in all queries and keys does nothing."""
    shifts = {
        tuple((side, x.code, x.fitted.get("offset")) for side, x in layer.findings)
        for layer in layers
        if layer.findings
    }
    return bool(shifts) and all(
        len(found) == 2
        and found[0][1:] == found[1][1:]
        and found[0][1] == "position_offset"
        for found in shifts
    )


def effect_of(context: Context, trace: Trace, layers: list[Layer]) -> Effect | None:
    """How much the output changes if these layers rotate as they should."""
    corrections = {}
    for layer in layers:
        width = layer.maps[0].matrix.shape[-1]
        # Only the first head's map would be undone.
        one_head = any(side not in _SIDES for side, _ in layer.findings)
        if (
            one_head
            or not head_maps.can_rewrite(layer.attention)
            or (layer.spec and layer.spec.head_dim != width)
        ):
            return None
        wanted = (
            head_maps.exact_matrix(context.client, layer.spec, layer.positions)
            if layer.spec
            else np.eye(width)
        )
        corrections[layer.attention.site] = head_maps.rewriting_heads(
            *(
                head_maps.applying(head_maps.correction(own, wanted), own.first)
                for own in layer.maps
            )
        )
    return context.runner.effect(trace.inputs, corrections)


def report_rotations(context: Context, trace: Trace, layers: list[Layer]) -> None:
    """Records one finding for all the layers that have the same fault."""
    groups: dict[tuple[str, str, str], list[tuple[Layer, Finding]]] = (
        collections.defaultdict(list)
    )
    for layer in layers:
        by_code = collections.defaultdict(list)
        for side, finding in layer.findings:
            by_code[finding.code, finding.message.partition(" (first at")[0]].append(
                (side, finding)
            )
        for (code, fault), found in by_code.items():
            sides = " and ".join(
                side.removeprefix("the ") if i else side
                for i, (side, _) in enumerate(found)
            )
            groups[code, fault, sides.replace("and last head's ", "and ")].append(
                (layer, found[0][1])
            )
    effect = effect_of(context, trace, [x for x in layers if x.findings])
    for (code, _, sides), members in groups.items():
        layer, finding = members[0]
        reach = (
            f"at positions up to {layer.positions.max():g}, the cosines and sines are "
            "off"
        )
        text = _LOCATION.sub(reach, finding.message)
        if code == "unexpected_rotation":
            text = (
                "This layer should not rotate them, but does; skip the rotation there."
            )
        context.record.fault(
            code,
            (each.attention.module for each, _ in members),
            f"In the {sides.removeprefix('the ')}, {text[0].lower()}{text[1:]}",
            effect,
            finding.equivalent_codes,
        )
