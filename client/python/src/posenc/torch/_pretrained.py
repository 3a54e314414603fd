"""Loads a transformers model for `python -m posenc`."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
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


@contextlib.contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers and PyTorch refuse in many ways.
        reason = " ".join(str(error).split())
        raise InvalidArgumentError(f"cannot load {model!r}: {reason:.500}") from error


def load_model(
    model: str, dtype: str, device: str, attention: str | None, trust_remote_code: bool
) -> nn.Module:
    """With the head that it was saved with."""
    transformers, source = _transformers(), _source(model, trust_remote_code)
    with _loading(model):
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


def load_causal_model(
    model: str, config: dict[str, Any], dtype: str, device: str
) -> nn.Module:
    """With the head for the next token, and `config` in place of its config.json."""
    transformers, source = _transformers(), _source(model, trust_remote_code=False)
    with _loading(model):
        parsed = type(transformers.AutoConfig.from_pretrained(**source)).from_dict(
            config
        )
        saved = parsed.architectures or []
        if type(parsed) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or any(
            name.endswith("ForMaskedLM") for name in saved
        ):
            raise ValueError("it is not a model that predicts the next token")
        loaded, report = transformers.AutoModelForCausalLM.from_pretrained(
            **source,
            config=parsed,
            dtype=getattr(torch, dtype),
            output_loading_info=True,
        )
        if missing := report["missing_keys"]:  # They would be random.
            raise ValueError(f"its weights lack {min(missing)}")
        placed: nn.Module = loaded.to(device)
        return placed


def load_tokenizer(model: str, trust_remote_code: bool) -> Any:
    """None if the model has none."""
    with contextlib.suppress(Exception):
        return _transformers().AutoTokenizer.from_pretrained(
            **_source(model, trust_remote_code)
        )
    return None
