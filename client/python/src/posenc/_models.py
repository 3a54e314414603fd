"""A model's config, in the forms that people have it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from posenc._errors import InvalidArgumentError, NotFoundError
from posenc._settings import PathLike, absolute

_MAX_CONFIG_BYTES = 2 << 20


class _Config(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


# A config.json, its folder (also a hub cache's), a dict, or a transformers config.
Model = PathLike | Mapping[str, Any] | _Config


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


def _read_file(model: PathLike) -> bytes:
    path = absolute(model, "model")
    try:
        if path.is_dir():
            path = _model_folder(path) / "config.json"
        with path.open("rb") as file:
            return file.read(_MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        raise NotFoundError(
            f"there is no {str(path)!r}; give a config.json or its directory, since "
            "posenc downloads no models"
        ) from None
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot read {str(path)!r}: {error.strerror}"
        ) from error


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
