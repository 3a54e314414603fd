"""Exact Transformer positional encodings, in this process or from a server.

table = posenc.table(posenc.Sinusoidal(dim=512), range(4096))
"""

from posenc._client import Client
from posenc._descriptions import (
    CacheInfo,
    ConfigValue,
    Description,
    Limits,
    ModelDescription,
    ServerInfo,
    TensorInfo,
    Waves,
)
from posenc._diagnosis import Diagnosis, Finding, TableHealth
from posenc._errors import (
    CacheWarning,
    ConflictError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    FallbackWarning,
    ForkError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from posenc._files import FileInfo, file_info, load
from posenc._functions import diagnose, encode, plot, resolve_model, table
from posenc._plot import Figure
from posenc._position_ids import PositionIds, PositionNoise, Shard, VisualSpan
from posenc._settings import TLS
from posenc._specs import (
    Alibi,
    DynamicScaling,
    ExplicitFrequencies,
    Grid,
    GridAxis,
    Learned,
    LinearScaling,
    Llama3Scaling,
    LongropeScaling,
    ProportionalScaling,
    Resampling,
    Rotary,
    RotaryAxes,
    Sinusoidal,
    Spec,
    T5Buckets,
    YarnScaling,
)
from posenc._store import RoleTensor, RowRules, Store, TableVersion
from posenc._stream import Stream
from posenc._version import __version__

__all__ = [
    "Alibi",
    "CacheInfo",
    "CacheWarning",
    "Client",
    "ConfigValue",
    "ConflictError",
    "DataLossError",
    "DeadlineExceededError",
    "Description",
    "DynamicScaling",
    "Diagnosis",
    "Error",
    "ExplicitFrequencies",
    "FailedPreconditionError",
    "FallbackWarning",
    "Figure",
    "FileInfo",
    "Finding",
    "ForkError",
    "Grid",
    "GridAxis",
    "InternalError",
    "InvalidArgumentError",
    "Learned",
    "Limits",
    "LinearScaling",
    "Llama3Scaling",
    "LongropeScaling",
    "ModelDescription",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "PositionIds",
    "PositionNoise",
    "ProportionalScaling",
    "Resampling",
    "ResourceExhaustedError",
    "RoleTensor",
    "Rotary",
    "RotaryAxes",
    "RowRules",
    "ServerInfo",
    "Shard",
    "Sinusoidal",
    "Spec",
    "Store",
    "Stream",
    "T5Buckets",
    "TLS",
    "TableHealth",
    "TableVersion",
    "TensorInfo",
    "UnauthenticatedError",
    "UnavailableError",
    "VisualSpan",
    "Waves",
    "YarnScaling",
    "__version__",
    "diagnose",
    "encode",
    "file_info",
    "load",
    "plot",
    "resolve_model",
    "table",
]

# Tracebacks and pickles then name the classes as callers do.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
