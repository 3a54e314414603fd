"""A model's config, in the forms that people have it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from posenc import _native
from posenc._errors import (
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
)
from posenc._in_process import call_error
from posenc._records import make
from posenc._retry import ERRORS
from posenc._schemas import Message
from posenc._settings import PathLike, absolute

_MAX_CONFIG_BYTES = 2 << 20
# For a package without the engine, which otherwise finds the config.
_CONFIG_FILES = ("config.json", "transformer/config.json", "params.json")
NEEDS_ENGINE = "needs posenc's engine, which the Linux wheel has"


class _Config(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


# A name on the hub, a folder, a config or GGUF file, a dict, or a transformers config.
Model = PathLike | Mapping[str, Any] | _Config


def model_request(model: Model, layer_type: str | None, layer: int | None) -> Message:
    return make(
        "ResolveModelRequest",
        config_json=read_config(model),
        layer_type=layer_type,
        layer=layer,
    )


def read_config(model: Model) -> bytes:
    if isinstance(model, str | os.PathLike):
        config = _read_file(model)
    else:
        config = _to_json(getattr(model, "config", model))
    if len(config) > _MAX_CONFIG_BYTES:
        raise InvalidArgumentError(
            "the config is over the limit of 2 MiB; give the model's config.json"
        )
    return config


def engine_name(model: PathLike) -> bytes:
    """An absolute path, or else what may be a name on the hub."""
    path = absolute(model, "model")
    is_name = isinstance(model, str) and not os.path.exists(path)
    return os.fsencode(model if is_name else path)


def engine_error(error: Exception) -> Error:
    """For a failure of the engine to read, download or write a model's files."""
    failure = call_error(error)
    return ERRORS.get(failure.code, UnavailableError)(failure.details)


def _read_with_engine(engine: Any, model: PathLike) -> bytes:
    try:
        config: bytes = engine.read_model_config(engine_name(model))
    except engine.Error as error:
        raise engine_error(error) from None
    return config


def _read_file(model: PathLike) -> bytes:
    if (engine := _native.find_engine()) is not None:
        return _read_with_engine(engine, model)
    path = absolute(model, "model")
    try:
        if path.is_dir():
            folder = _model_folder(path)
            files = [folder / name for name in _CONFIG_FILES]
            path = next(filter(Path.exists, files), files[0])
        with path.open("rb") as file:
            config = file.read(_MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        raise NotFoundError(
            f"there is no {str(path)!r}; give a config.json or its directory. A name "
            "on "
            f"the hub {NEEDS_ENGINE}"
        ) from None
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot read {str(path)!r}: {error.strerror}"
        ) from error
    if config.startswith(b"GGUF"):
        raise FailedPreconditionError(f"a GGUF file {NEEDS_ENGINE}")
    return config


def _model_folder(folder: Path) -> Path:
    """The snapshot to use if this is a hub cache's `models--a--b`, or else `folder`."""
    snapshots, ref = folder / "snapshots", folder / "refs" / "main"
    # A training run may have "snapshots" too. A copied cache may have any name.
    is_cache = (
        (folder / "refs").is_dir()
        or (folder / "blobs").is_dir()
        or folder.resolve().name.startswith("models--")
    )
    if not is_cache or not snapshots.is_dir() or (folder / "config.json").exists():
        return folder
    found = {path.name: path for path in snapshots.iterdir() if path.is_dir()}
    if ref.exists():
        commit = ref.read_text(errors="replace").strip()
        if commit not in found:
            raise NotFoundError(
                f"{str(ref)!r} names the snapshot {commit!r:.80}, which is missing; "
                f"download the model again, or pass a folder in {str(snapshots)!r}"
            )
        return found[commit]
    if len(found) != 1:
        raise InvalidArgumentError(
            f"{str(snapshots)!r} holds {len(found)} snapshots, and no refs/main "
            "chooses one; "
            + ("pass the snapshot's folder" if found else "download the model again")
        )
    return found.popitem()[1]


def _to_json(config: Any) -> bytes:
    if not isinstance(config, Mapping):
        if not hasattr(config, "to_dict"):
            raise InvalidArgumentError(
                f"the model is a {type(config).__name__}; give the path of a "
                "config.json, a dict, or a transformers config"
            )
        config = config.to_dict()
    try:
        return json.dumps(config, default=_plain).encode()
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"the config is not JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)  # Such as a dtype.
