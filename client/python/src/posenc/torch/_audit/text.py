"""Finds real text for a model: the caller's batch, or else a text of our own."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from posenc.torch._audit.runner import Runner

_FEWEST_TOKENS = 12
_MOST_TOKENS = 64
_TEXT = (
    "The old lighthouse stood at the end of a narrow road. Every evening the keeper "
    "climbed the stairs, cleaned the glass and lit the lamp. Every morning the "
    "keeper climbed the stairs again, put out the lamp and wrote a few words about "
    "the weather in a large book. When the storms came in winter, the ships looked "
    "for the light."
)


def _from_batch(runner: Runner, batch: Mapping[str, Any]) -> Tensor | None:
    tokens = batch.get(runner.token_argument)
    if not isinstance(tokens, Tensor) or tokens.is_floating_point() or tokens.ndim != 2:
        return None
    # The tokens of an image mean nothing without it.
    if any(
        isinstance(x, Tensor) and x.is_floating_point()
        for name, x in batch.items()
        if "mask" not in name
    ):
        return None
    mask = batch.get("attention_mask")
    if isinstance(mask, Tensor) and mask.shape == tokens.shape:
        row = int(mask.sum(1).argmax())
        return tokens[row][mask[row].bool()].cpu().long()
    return tokens[0].cpu().long()


def _local_tokenizer(runner: Runner) -> Any:
    """The model's own, if it is on this machine. Nothing is downloaded."""
    name = getattr(runner.config, "name_or_path", "")
    if name and (transformers := sys.modules.get("transformers")):
        with contextlib.suppress(Exception):  # It fails in many ways if it is not.
            return transformers.AutoTokenizer.from_pretrained(
                name, local_files_only=True, trust_remote_code=False
            )
    return None


def real_text(
    runner: Runner, batch: Mapping[str, Any], tokenizer: Any
) -> Tensor | None:
    """[tokens], or None. A tokenizer wins, since a batch may hold random ids."""
    tokens = None
    if tokenizer is None:
        tokenizer = _local_tokenizer(runner)
    if tokenizer is not None:
        encoded = tokenizer.encode(_TEXT)
        tokens = torch.as_tensor(getattr(encoded, "ids", encoded), dtype=torch.long)
    size = getattr(runner.vocabulary, "num_embeddings", 0)
    if tokens is None or len(tokens) < _FEWEST_TOKENS or tokens.max() >= size:
        tokens = _from_batch(runner, batch)
    if tokens is None or len(tokens) < _FEWEST_TOKENS:
        return None
    return tokens[:_MOST_TOKENS]
