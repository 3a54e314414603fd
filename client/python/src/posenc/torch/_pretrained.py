"""Loads a transformers model for `python -m posenc`."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

import torch
from torch import nn

from posenc._errors import FailedPreconditionError, InvalidArgumentError


def _transformers() -> Any:
    try:
        transformers = importlib.import_module("transformers")
    except ModuleNotFoundError:
        raise FailedPreconditionError(
            "this command needs transformers; install it"
        ) from None
    transformers.utils.logging.disable_progress_bar()
    return transformers


def _source(model: str, trust_remote_code: bool) -> dict[str, Any]:
    name, _, revision = (
        (model, "", "") if os.path.exists(model) else model.partition("@")
    )
    return {
        "pretrained_model_name_or_path": name,
        "revision": revision or "main",
        "trust_remote_code": trust_remote_code,
    }


def load_model(
    model: str, dtype: str, device: str, attention: str | None, trust_remote_code: bool
) -> nn.Module:
    """With the head that it was saved with."""
    transformers, source = _transformers(), _source(model, trust_remote_code)
    try:
        config = transformers.AutoConfig.from_pretrained(**source)
        saved = (config.architectures or [""])[0]
        is_remote = "AutoModelForCausalLM" in getattr(config, "auto_map", {})
        fallback = (
            transformers.AutoModelForCausalLM if is_remote else transformers.AutoModel
        )
        kind = (
            fallback
            if is_remote and trust_remote_code
            else getattr(transformers, saved, fallback)
        )
        loaded: nn.Module = kind.from_pretrained(
            **source, dtype=getattr(torch, dtype), attn_implementation=attention
        )
        return loaded.to(device)
    except Exception as error:  # transformers and PyTorch refuse in many ways.
        reason = " ".join(str(error).split())
        raise InvalidArgumentError(f"cannot load {model!r}: {reason:.500}") from error


def load_tokenizer(model: str, trust_remote_code: bool) -> Any:
    """None if the model has none."""
    with contextlib.suppress(Exception):
        return _transformers().AutoTokenizer.from_pretrained(
            **_source(model, trust_remote_code)
        )
    return None
