"""Encoding specs. `spec.proto` has each field's formula and range.

A field that is None gets its default from the server.
"""

import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, cast

from google.protobuf import json_format

from posenc._errors import InvalidArgumentError
from posenc._records import Argument, from_message, make
from posenc._schemas import Message, message_class

Layout = Literal["interleaved", "sin_cos", "cos_sin"]
Role = Literal["position", "token", "token_type"]


class Spec(Argument):
    """A function from a position to a row: the base of every family."""

    def to_json(self) -> str:
        """The proto JSON that `posenc --spec` takes."""
        return json.dumps(
            json_format.MessageToDict(
                spec_message(self), preserving_proto_field_name=True
            )
        )

    @staticmethod
    def from_json(text: str | bytes) -> "Spec":
        if not isinstance(text, str | bytes):
            raise InvalidArgumentError(
                f"text is a {type(text).__name__}; give the JSON itself, as a str"
            )
        try:
            message = json_format.Parse(text, message_class("EncodingSpec")())
        except (json_format.ParseError, ValueError, TypeError) as error:
            raise InvalidArgumentError(f"not the JSON of a spec: {error}") from None
        if message.WhichOneof("family") is None:
            raise InvalidArgumentError(
                'the spec names no family; write one like {"sinusoidal": {"dim": 8}}'
            )
        spec: Spec = from_message(message)
        return spec


@dataclass(frozen=True, repr=False)
class Sinusoidal(Spec, message="SinusoidalSpec"):
    """Sinusoidal encoding, by default the original Transformer's. A row is `[dim]`."""

    dim: int
    _: KW_ONLY
    base: float | None = None
    layout: Layout | None = None
    frequency_shift: float = 0.0
    position_scale: float | None = None
    position_offset: float = 0.0
    amplitude: float | None = None
    odd_rule: Literal["extra_sine", "zero"] | None = None
    padding_row: int | None = None


@dataclass(frozen=True, repr=False)
class GridAxis(Argument, message="GridAxis"):
    """One axis of a `Grid`: `dim` channels for `length` cells."""

    dim: int
    length: int | None = None
    _: KW_ONLY
    position_scale: float | None = None
    position_offset: float = 0.0
    position_divisor: float | None = None
    normalize: bool = False
    normalize_epsilon: float = 0.0


@dataclass(frozen=True, repr=False)
class Grid(Spec, message="GridSpec"):
    """A block of sinusoids for each axis of an image or a video, slowest first."""

    axes: Sequence[GridAxis]
    _: KW_ONLY
    channel_order: Sequence[int] = ()
    base: float | None = None
    layout: Layout | Literal["sin_cos_across_axes"] | None = None
    amplitude: float | None = None
    class_rows: int = 0
    merge_size: int = 0


class Scaling(Argument):
    """The base of the RoPE scalings.

    A subclass has the fields of its proto message. If one is `seq_len`, a call fills
    it in from its positions when it is None.
    """


@dataclass(frozen=True, repr=False)
class LinearScaling(Scaling, message="LinearScaling"):
    """Linear RoPE scaling (position interpolation): positions / `factor`."""

    factor: float


@dataclass(frozen=True, repr=False)
class DynamicScaling(Scaling, message="DynamicScaling"):
    """Dynamic NTK scaling. `seq_len` is by default a call's largest position + 1."""

    factor: float
    max_length: int
    _: KW_ONLY
    seq_len: int | None = None


@dataclass(frozen=True, repr=False)
class Llama3Scaling(Scaling, message="Llama3Scaling"):
    """The RoPE scaling of Llama 3.1 and later."""

    factor: float
    original_length: int
    low_freq_factor: float
    high_freq_factor: float


@dataclass(frozen=True, repr=False)
class YarnScaling(Scaling, message="YarnScaling"):
    """YaRN scaling of RoPE."""

    factor: float
    original_length: int
    _: KW_ONLY
    beta_fast: float | None = None
    beta_slow: float | None = None
    truncate: bool | None = None
    mscale: float = 0.0
    mscale_all_dim: float = 0.0


@dataclass(frozen=True, repr=False)
class LongropeScaling(Scaling, message="LongropeScaling"):
    """LongRoPE, as in Phi-3. `seq_len` is as in `DynamicScaling`."""

    factor: float
    original_length: int
    short_factors: Sequence[float]
    long_factors: Sequence[float]
    _: KW_ONLY
    seq_len: int | None = None
    short_amplitude: float | None = None
    long_amplitude: float | None = None


@dataclass(frozen=True, repr=False)
class ProportionalScaling(Scaling, message="ProportionalScaling"):
    """RoPE that rotates only the `turning_pairs` fastest pairs, as in Gemma 4."""

    turning_pairs: int
    factor: float | None = None


@dataclass(frozen=True, repr=False)
class ExplicitFrequencies(Scaling, message="ExplicitFrequencies"):
    """Radians per position for each pair, such as a model's `inv_freq`."""

    values: Sequence[float]


@dataclass(frozen=True, repr=False)
class RotaryAxes(Argument, message="RotaryAxes"):
    """Multi-axis RoPE, such as M-RoPE: how many pairs each coordinate rotates."""

    split: Literal["sections", "interleaved", "restarted", "dealt"]
    pairs: Sequence[int]
    _: KW_ONLY
    pair_axes: Sequence[int] = ()


@dataclass(frozen=True, repr=False)
class Rotary(Spec, message="RotarySpec"):
    """RoPE (rotary position embedding). A row is `[2, rotary_dim / 2]`: cos, sin.

    `pairing` must match the model's weights, and a wrong one raises no error, so it has
    no default. "half" is transformers' `rotate_half`.
    """

    head_dim: int
    pairing: Literal["half", "interleaved", "half_per_axis"]
    _: KW_ONLY
    base: float | None = None
    rotary_dim: int | None = None
    rotary_start: int = 0
    amplitude: float | None = None
    axes: RotaryAxes | None = None
    compatibility: Literal["exact", "transformers_float32"] | None = None
    reversed: bool = False
    scaling: Scaling | None = None


@dataclass(frozen=True, repr=False)
class Alibi(Spec, message="AlibiSpec"):
    """ALiBi: slope x (key index - query index). A row is `[head_count]`."""

    heads: int
    _: KW_ONLY
    max_bias: float | None = None
    first_head: int = 0
    head_count: int | None = None
    compatibility: Literal["exact", "falcon_bfloat16"] | None = None


@dataclass(frozen=True, repr=False)
class T5Buckets(Spec, message="T5BucketsSpec"):
    """T5's relative position bucket of key index - query index. A row is an int."""

    stack: Literal["encoder", "decoder"]
    _: KW_ONLY
    buckets: int | None = None
    max_distance: int | None = None


@dataclass(frozen=True, repr=False)
class ClippedDistance(Argument, message="ClippedDistance"):
    """Shaw's rule: key index - query index, clamped to [-before, after]."""

    before: int
    after: int
    _: KW_ONLY
    query_minus_key: bool = False


@dataclass(frozen=True, repr=False)
class LogBuckets(Argument, message="LogBuckets"):
    """DeBERTa's logarithmic buckets of key index - query index."""

    buckets: int
    max_distance: int


@dataclass(frozen=True, repr=False)
class WindowOffsets(Argument, message="WindowOffsets"):
    """Swin's and BEiT's rule. With N tokens, a position is query x N + key."""

    shape: Sequence[int]
    _: KW_ONLY
    class_token: bool = False


@dataclass(frozen=True, repr=False)
class RelativeIndex(Spec, message="RelativeIndexSpec"):
    """The row of a learned table of relative positions to use. A row is an int."""

    rule: ClippedDistance | LogBuckets | WindowOffsets


@dataclass(frozen=True, repr=False)
class Resampling(Argument, message="Resampling"):
    """A new size for a stored table: `[length]`, or `[height, width]`."""

    shape: Sequence[int]
    _: KW_ONLY
    filter: Literal["linear", "bicubic"] | None = None
    align_corners: bool = False
    antialias: bool = False


@dataclass(frozen=True, repr=False)
class Learned(Spec, message="LearnedSpec"):
    """The rows of a stored table. Version 0 is the latest.

    `past_end="interpolate"` goes with `resampling`, the size to stretch the table to.
    """

    name: str
    version: int = 0
    _: KW_ONLY
    digest: str = ""
    past_end: Literal["refuse", "truncate", "clamp", "interpolate"] | None = None
    resampling: Resampling | None = None
    raw_tensor: Role | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.past_end == "interpolate" and self.resampling is None:
            raise InvalidArgumentError(
                "past_end='interpolate' needs a target size; add "
                "resampling=posenc.Resampling([length]) with the longest sequence's "
                "length, or posenc.Resampling([height, width]) for a grid"
            )
        if self.past_end != "interpolate" and self.resampling is not None:
            raise InvalidArgumentError(
                "resampling is given; add past_end='interpolate', or drop it"
            )


def spec_message(spec: Spec) -> Message:
    if spec is None:
        raise InvalidArgumentError("spec is None; use one like posenc.Sinusoidal(512)")
    return make("DescribeRequest", spec=spec).spec


def spec_bytes(spec: Spec) -> bytes:
    """The serialised message. A decoding loop asks for the same one at every step."""
    global _last_spec
    last, serialized = _last_spec
    if spec is not last:
        serialized = spec_message(spec).SerializeToString()
        _last_spec = spec, serialized
    return serialized


_last_spec: tuple[object, bytes] = object(), b""


def axes_of(spec: Spec | None) -> int:
    """How many coordinates a position has."""
    if isinstance(spec, Grid):
        return len(spec.axes)
    if isinstance(spec, Rotary) and spec.axes is not None:
        return len(spec.axes.pairs)
    return 1


def lacks_seq_len(spec: Spec | None) -> bool:
    return isinstance(spec, Rotary) and getattr(spec.scaling, "seq_len", 0) is None


def with_seq_len(spec: Spec, seq_len: int) -> Spec:
    """Fills in the length that a scaling sees, if it needs one and has none."""
    if not lacks_seq_len(spec):
        return spec
    rotary: Any = spec
    return cast(Spec, replace(rotary, scaling=replace(rotary.scaling, seq_len=seq_len)))
