"""Measures the RoPE spec of a loaded model, whatever its code."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from posenc._client import Client
from posenc._errors import Error, FailedPreconditionError, InvalidArgumentError
from posenc._specs import (
    ExplicitFrequencies,
    ProportionalScaling,
    Rotary,
    RotaryAxes,
    with_seq_len,
)
from posenc.torch._preserve import preserved
from posenc.torch._probe import Attention, Rotation, probe

Pairing = Literal["half", "interleaved", "half_per_axis"]
Array = NDArray[Any]

# Each step is small enough to tell how many full turns it adds.
_LADDER = np.array([0, *4 ** np.arange(11)])
_TOKENS = 8  # For a model that takes no position_ids.
_SHORT = 64  # Within any model's original length.
_ROPE_KEYS = (
    "max_position_embeddings",
    "original_max_position_embeddings",
    "rope_parameters",
    "rope_scaling",
    "rope_theta",
)


def pairing_of(rotation: Rotation) -> Pairing | None:
    """None if the pairs are in no order that a spec has."""
    count = len(rotation.pairs)
    orders: list[tuple[Pairing, int]] = [
        ("interleaved", count),
        ("half", 1),
        ("half_per_axis", 2),
        ("half_per_axis", 3),
    ]
    for name, blocks in orders:
        if count % blocks == 0:
            pairs = np.arange(2 * count).reshape(blocks, 2, -1).swapaxes(1, 2)
            if np.array_equal(rotation.pairs, pairs.reshape(-1, 2)):
                return name
    return None


@dataclasses.dataclass(frozen=True)
class _Sample:
    """How one layer rotates the tokens at `positions`."""

    positions: Array
    rotation: Rotation

    def frequencies(self) -> Array:
        estimate = np.zeros(len(self.rotation.pairs))
        turns = self.rotation.turns / self.rotation.turns[0]
        for position, turn in zip(self.positions[1:], turns[1:], strict=True):
            estimate += np.angle(turn * np.exp(-1j * position * estimate)) / position
        return estimate

    def fits(self, client: Client, spec: Rotary, precision: float) -> bool:
        sized = with_seq_len(spec, int(self.positions.max()) + 1)
        waves = client.describe(sized).waves
        assert waves is not None
        # A pair that never turns is not seen, and may be at the end.
        frequencies = np.trim_zeros(np.array(waves.frequencies), "b")
        if len(frequencies) != len(self.rotation.pairs):
            return False
        angles = self.positions[:, None] * frequencies
        error = np.abs(self.rotation.turns / waves.amplitude - np.exp(1j * angles))
        # A small angle's sine has a small error too.
        tilt = np.abs(np.angle(self.rotation.turns * np.exp(-1j * angles)))
        slack = 2e-6 * np.abs(angles)
        return bool(
            (error <= precision + slack).all()
            and (tilt <= precision * np.abs(angles) + slack + 1e-7).all()
        )


@dataclasses.dataclass(frozen=True)
class _Detector:
    model: nn.Module
    layer: int | None
    batch: Mapping[str, Any]
    client: Client

    def layers(self, positions: Array, axes: int | None = None) -> dict[int, Attention]:
        """The first attention of each layer."""
        device = next(self.model.parameters()).device
        count = positions.shape[-1]
        arguments = {
            "input_ids": torch.zeros(1, count, dtype=torch.long, device=device)
        }
        arguments = dict(self.batch) or arguments
        if self.takes_positions():
            ids = torch.tensor(positions, device=device)
            arguments["position_ids"] = ids[None] if axes is None else ids[:, None]
        with probe(self.model) as found:
            if (
                "input_ids" in inspect.signature(self.model.forward).parameters
                or self.batch
            ):
                self.model(**arguments)
            else:
                self.model(arguments.pop("input_ids"), **arguments)
        layers: dict[int, Attention] = {}
        for each in found:
            if "indexer" not in each.module:
                layers.setdefault(each.layer or 0, each)
        return layers

    def takes_positions(self) -> bool:
        names = inspect.signature(self.model.forward).parameters
        return not self.batch and "position_ids" in names

    def rotation(self, positions: Array, axes: int | None = None) -> Rotation:
        layers = self.layers(positions, axes)
        turning = {i: x for i, each in layers.items() if (x := each.key or each.query)}
        if not turning:
            raise FailedPreconditionError(
                f"none of the model's {len(layers)} visible attention layers rotates "
                "its "
                "keys. If it has RoPE, it may use a fused kernel: load it with "
                "attn_implementation='sdpa' or 'eager', and without quantization"
            )
        first, *others = turning.values()
        if self.layer is None and any(
            not np.array_equal(first.turns, each.turns) for each in others
        ):
            raise InvalidArgumentError(
                "the model's layers rotate differently; choose one with layer="
            )
        return turning.get(self.layer, first)  # type: ignore[arg-type]

    def sample(self, length: int) -> _Sample:
        positions = _LADDER[length > _LADDER]
        if not self.takes_positions():
            positions = np.arange(_TOKENS)
        rotation = self.rotation(positions)
        if not self.takes_positions():
            positions = np.arange(len(rotation.turns))
        return _Sample(positions, rotation)

    def declared_length(self) -> int:
        config = getattr(self.model, "config", None)
        config = getattr(config, "text_config", config)
        return int(getattr(config, "max_position_embeddings", _SHORT))

    def declared_specs(self, plain: Rotary) -> Iterator[Rotary]:
        """What the config's usual keys would mean. The measurement must confirm it."""
        config = getattr(self.model, "config", None)
        config = getattr(config, "text_config", config)
        keys = {name: getattr(config, name, None) for name in _ROPE_KEYS}
        usual = keys | {"model_type": "llama", "head_dim": plain.rotary_dim}
        for source, layer in ((config, self.layer), (usual, None)):
            with contextlib.suppress(Error):
                spec = self.client.resolve_model(source, layer=layer)  # type: ignore[arg-type]
                if isinstance(spec, Rotary):
                    wider = isinstance(spec.scaling, ProportionalScaling)
                    yield dataclasses.replace(
                        spec if wider else plain,
                        base=spec.base,
                        amplitude=spec.amplitude,
                        scaling=spec.scaling,
                    )

    def with_axes(self, spec: Rotary) -> Rotary:
        """`spec`, with the axis of each pair if the model has M-RoPE."""
        if not any(hasattr(each, "mrope_section") for each in self.model.modules()):
            return spec
        # Token 0 is at the origin, and token k + 1 is one step along axis k.
        turns = self.rotation(np.eye(4, dtype=np.int64)[1:], axes=3).turns
        pair_axes = np.abs(np.angle(turns[1:])).argmax(0)
        counts = np.bincount(pair_axes, minlength=3).tolist()
        listed = pair_axes.tolist() if (np.diff(pair_axes) < 0).any() else ()
        axes = RotaryAxes("sections", counts, pair_axes=listed)
        return dataclasses.replace(spec, axes=axes)


def _measured_specs(
    plain: Rotary, sample: _Sample, precision: float
) -> Iterator[Rotary]:
    """The spec with the roundest base that may fit, then with listed frequencies."""
    frequencies = np.abs(sample.frequencies())
    amplitude = float(np.abs(sample.rotation.turns).mean())
    if abs(amplitude - 1) > precision:
        plain = dataclasses.replace(plain, amplitude=amplitude)
    exponents = np.arange(len(frequencies)) / len(frequencies)
    if len(frequencies) > 1:
        base = np.exp(-np.log(frequencies) @ exponents / (exponents @ exponents))
        for digits in range(1, 8):
            yield dataclasses.replace(plain, base=float(f"{base:.{digits}g}"))
    yield dataclasses.replace(plain, scaling=ExplicitFrequencies(frequencies.tolist()))


def _detect(detector: _Detector) -> Rotary:
    near = detector.sample(_SHORT)
    far = detector.sample(detector.declared_length() + 1)
    samples = [near, far]
    # A model that computes its angles as it goes also works past its length, where a
    # dynamic scaling begins.
    if any(hasattr(each, "rope_type") for each in detector.model.modules()):
        samples.append(detector.sample(4 * detector.declared_length() + 1))

    rotation = near.rotation
    pairing = pairing_of(rotation)
    if pairing not in ("half", "interleaved") and not (
        np.ptp(np.diff(rotation.pairs)) == 0
        and rotation.pairs[0, 1] * 2 == rotation.head_dim
    ):
        raise FailedPreconditionError(
            "the model pairs its channels in a way that no spec of a sequence has"
        )
    plain = Rotary(
        rotation.head_dim,
        pairing or "half",
        rotary_dim=2 * len(rotation.pairs),
        rotary_start=rotation.start,
        reversed=bool(near.frequencies()[0] < 0),
    )
    dtype = next(
        each for each in detector.model.parameters() if each.is_floating_point()
    ).dtype
    precision = 4 * max(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps)
    measured = _measured_specs(plain, far, precision) if pairing else ()
    for spec in itertools.chain(detector.declared_specs(plain), measured):
        if all(each.fits(detector.client, spec, precision) for each in samples):
            break
    else:
        raise FailedPreconditionError(
            "the model's angles are not a fixed frequency times the position, and its "
            "config does not explain them; dump its table, and use posenc.diagnose"
        )
    if detector.layer is not None:
        layers = detector.layers(near.positions)
        if detector.layer not in layers:
            raise InvalidArgumentError(
                f"layer is {detector.layer}, but the layers with attention are "
                f"{sorted(layers)}"
            )
        if not (layers[detector.layer].key or layers[detector.layer].query):
            return Rotary(spec.head_dim, spec.pairing, scaling=ProportionalScaling(0))
    return detector.with_axes(spec) if detector.takes_positions() else spec


def detect(
    model: nn.Module,
    batch: Mapping[str, Any] | None = None,
    *,
    layer: int | None = None,
    client: Client | None = None,
) -> Rotary:
    """Measures the RoPE spec of a language model that the catalog does not know.

    It runs a few tokens through the model, and reads the rotation between each
    projection and its attention. The model is left as it was.

    Args:
        model: Its `forward` takes token ids, and `position_ids` if it can.
        batch: Otherwise the keyword arguments of one call, for one sequence that starts
            at position 0. Only its length is then checked.
        layer: Which layer, if they differ. For one that does not rotate, the spec
            changes nothing.
        client: By default `posenc.Client()`.
    """
    if not isinstance(model, nn.Module):
        raise InvalidArgumentError(
            f"the model is a {type(model).__name__}; give a torch.nn.Module, or use "
            "posenc.resolve_model for a config"
        )
    with (
        contextlib.nullcontext(client) if client else Client() as service,
        preserved(model),
    ):
        return _detect(_Detector(model.eval(), layer, batch or {}, service))
