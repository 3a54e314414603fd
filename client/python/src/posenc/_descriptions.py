"""What the server says about an encoding, a model and itself.

`encoding_service.proto` and `model.proto` describe each field.
"""

from dataclasses import dataclass

from posenc._records import Record
from posenc._specs import Layout, Spec


@dataclass(frozen=True)
class TensorInfo(Record, message="TensorInfo"):
    """The dtype and shape of a tensor."""

    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Waves(Record, message="WaveDescription"):
    """The frequencies of an encoding, one for each pair of sine and cosine."""

    layout: Layout
    amplitude: float
    frequencies: tuple[float, ...]
    wavelengths: tuple[float, ...]
    pair_axes: tuple[int, ...]


@dataclass(frozen=True)
class Description(Record, message="EncodingDescription"):
    """An encoding in words and numbers. `spec` has every default filled in."""

    spec: Spec
    fingerprint: str
    summary: str
    row: TensorInfo
    bytes_per_row: int
    axes: int
    waves: Waves | None
    slopes: tuple[float, ...]
    length: int | None

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class ConfigValue(Record, message="ConfigValue"):
    """A key of a model's config, and its value as JSON text."""

    key: str
    value: str


@dataclass(frozen=True)
class ModelDescription(Record, message="ResolveModelResponse"):
    """A model's encoding, and how it follows from the config."""

    spec: Spec
    model_type: str
    keys_read: tuple[ConfigValue, ...]
    defaults_applied: tuple[ConfigValue, ...]
    embedding_scale: float | None
    softmax_scale: float | None
    notes: tuple[str, ...]
    layer_types: tuple[str, ...]
    max_length: int | None


@dataclass(frozen=True)
class Limits(Record, message="Limits"):
    """The largest requests that a server takes."""

    max_width: int
    max_response_bytes: int
    max_message_bytes: int
    max_get_rows_values: int
    max_stored_bytes: int


@dataclass(frozen=True)
class CacheInfo(Record, message="CacheInfo"):
    """The state of a server's cache in memory."""

    capacity_bytes: int
    resident_bytes: int
    block_hits: int
    blocks_built: int


@dataclass(frozen=True)
class ServerInfo(Record, message="ServerInfo"):
    """Facts about the replica that answered."""

    version: str
    simd_target: str
    limits: Limits
    cache: CacheInfo
