"""What the server says about an encoding, a model and itself.

`encoding_service.proto` and `model.proto` describe each field.
"""

from dataclasses import dataclass
from typing import Literal

from posenc._display import card, short
from posenc._records import Record, read_field
from posenc._schemas import Message
from posenc._specs import Layout, Spec

Kind = Literal[
    "none", "rotary", "sinusoidal", "alibi", "relative", "learned", "convolutional"
]
ConfigFormat = Literal["transformers", "diffusers", "timm", "gguf", "params"]


@dataclass(frozen=True)
class TensorInfo(Record, message="TensorInfo"):
    """The dtype and shape of a tensor."""

    dtype: str
    shape: tuple[int, ...]

    @staticmethod
    def of(message: Message) -> "TensorInfo":
        """As `from_message`, but quicker, for the path of a single row."""
        return TensorInfo(read_field(message, "dtype"), tuple(message.shape))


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

    def __repr__(self) -> str:
        return f"<Description of {short(self.spec)}>"

    def _repr_html_(self) -> str:
        wavelengths = None
        if self.waves is not None and (lengths := self.waves.wavelengths):
            wavelengths = f"{min(lengths):.4g} to {max(lengths):.4g} positions"
        rows: dict[str, object] = {
            "Spec": short(self.spec, 400),
            "Row": f"{self.row.dtype} {list(self.row.shape)}",
            "Length": self.length,
            "Wavelengths": wavelengths,
            "Fingerprint": self.fingerprint,
        }
        return card("Encoding.", self.summary, rows.items())


@dataclass(frozen=True)
class ConfigValue(Record, message="ConfigValue"):
    """A key of a model's config, and its value as JSON text."""

    key: str
    value: str


@dataclass(frozen=True)
class PositionTensor(Record, message="PositionTensor"):
    """A tensor of a checkpoint that belongs to its encoding."""

    name: str
    shape: tuple[int, ...]
    kind: Kind
    first_row: int | None


@dataclass(frozen=True)
class LayerGroup(Record, message="LayerGroup"):
    """Layers that have the same encoding. `spec` is None if they have none."""

    layers: tuple[int, ...]
    layer_type: str
    spec: Spec | None


@dataclass(frozen=True)
class ModelComparison(Record, message="CompareModelsResponse"):
    """Whether two configs give the same encoding, and each way in which they differ."""

    same: bool
    differences: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class CatalogEntry(Record, message="CatalogEntry"):
    """A type of model that posenc knows."""

    name: str
    format: ConfigFormat
    kinds: tuple[Kind, ...]
    parts: tuple[str, ...]
    refusal: str


@dataclass(frozen=True)
class ModelDescription(Record, message="ResolveModelResponse"):
    """A model's encoding, and how it follows from the config.

    If `spec` is None, `summary` says what the model has instead.
    """

    spec: Spec | None
    model_type: str
    keys_read: tuple[ConfigValue, ...]
    defaults_applied: tuple[ConfigValue, ...]
    embedding_scale: float | None
    softmax_scale: float | None
    notes: tuple[str, ...]
    layer_types: tuple[str, ...]
    max_length: int | None
    kind: Kind | None = None
    summary: str = ""
    tensors: tuple[PositionTensor, ...] = ()
    layers: tuple[LayerGroup, ...] = ()
    merge_size: int = 0
    format: ConfigFormat | None = None
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        what = self.summary or short(self.spec)
        return f"<ModelDescription of {self.model_type!r}: {what}>"

    def _repr_html_(self) -> str:
        def listed(values: tuple[ConfigValue, ...]) -> str | None:
            return ", ".join(f"{it.key} = {it.value:.60}" for it in values) or None

        rows: dict[str, object] = {
            "Spec": self.spec and short(self.spec, 400),
            "Tensors": ", ".join(f"{it.name} {list(it.shape)}" for it in self.tensors)
            or None,
            "Read from the config": listed(self.keys_read),
            "Defaults": listed(self.defaults_applied),
            "Trained length": self.max_length,
            "Layer types": ", ".join(self.layer_types) or None,
            "Embedding scale": self.embedding_scale,
            "Softmax scale": self.softmax_scale,
        }
        notes = [("Warning", warning) for warning in self.warnings]
        notes += [("Note", note) for note in self.notes]
        return card(self.model_type, self.summary, [*rows.items(), *notes])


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
