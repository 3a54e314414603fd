"""Measures the loss by position for each way to stretch RoPE, on the user's text."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from posenc._errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from posenc._extend import ConfigEdit, ExtensionPlan, MethodComparison
from posenc._functions import extend
from posenc._losses import Evaluation, MethodLoss
from posenc._models import read_config
from posenc.torch._pretrained import load_causal_model, load_tokenizer

_BINS = 32
# The positions whose logits exist at once: 256 MiB for a vocabulary of 262,144.
_CHUNK = 256
# Only the start of a large file is read. No real text has tokens this long.
_MOST_CHARACTERS_PER_TOKEN = 64


def evaluate(
    model: str,
    text_file: str,
    length: int,
    methods: Sequence[str] | None,
    dtype: str,
    device: str,
    on_start: Callable[[str], None],
) -> Evaluation:
    """Runs the first `length` tokens through the model, once for each method."""
    plan = extend(model, length=length)
    chosen = _choose(plan, methods)
    tokens = _read_tokens(model, text_file, length)
    config = read_config(model)
    # No bin straddles today's length, where a curve may jump.
    step = -(-length // _BINS)
    today = plan.current_length
    edges = [*range(0, today, step), *range(today, length, step), length]
    results = []
    for method in chosen:
        on_start(method.method)
        edited = apply_edits(json.loads(config), method.edits)
        losses = token_losses(load_causal_model(model, edited, dtype, device), tokens)
        results.append(
            MethodLoss(
                method.method,
                inside=losses[:today].mean().item(),
                past=losses[today:].mean().item(),
                overall=losses.mean().item(),
                bins=tuple(x.mean().item() for x in losses.tensor_split(edges[1:-1])),
            )
        )
    name = os.path.basename(text_file)
    return Evaluation(model, name, dtype, length, today, tuple(edges), tuple(results))


def _choose(plan: ExtensionPlan, names: Sequence[str] | None) -> list[MethodComparison]:
    if not plan.methods:
        raise InvalidArgumentError(
            f"{plan.model_type} has no RoPE, so there are no methods to compare; "
            "`posenc extend` says how it is extended"
        )
    if not names:
        return [method for method in plan.methods if not method.refusal]
    chosen = [method for method in plan.methods if method.method in names]
    for method in chosen:
        if method.refusal:
            raise InvalidArgumentError(f"--method {method.method}: {method.refusal}")
    return chosen


def _read_tokens(model: str, file: str, length: int) -> torch.Tensor:
    """`length` tokens, and one more for the last position to predict."""
    try:
        with open(file, encoding="utf-8-sig") as stream:
            text = stream.read(_MOST_CHARACTERS_PER_TOKEN * (length + 1))
    except FileNotFoundError:
        raise NotFoundError(f"--text: there is no {file!r}") from None
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {file!r}: {error.strerror}") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:  # UTF-16 without a byte order mark may decode.
        raise InvalidArgumentError(f"{file!r} is not UTF-8 text; save it as UTF-8")
    tokenizer = load_tokenizer(model, trust_remote_code=False)
    # Without its files, transformers may make a tokenizer that knows no words.
    if tokenizer is None or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise FailedPreconditionError(
            f"{model!r} has no tokenizer that transformers can load; save one beside "
            "its config.json"
        )
    tokens = tokenizer(text, verbose=False).input_ids
    if len(tokens) <= length:
        raise InvalidArgumentError(
            f"{file!r} has {len(tokens):,} tokens, but --length {length} needs "
            f"{length + 1:,}; give a longer text. Do not repeat it, since a model "
            "predicts a repeat by copying"
        )
    return torch.tensor(tokens[: length + 1])


def apply_edits(config: dict[str, Any], edits: Sequence[ConfigEdit]) -> dict[str, Any]:
    """Changes `config` in place, and returns it."""
    for edit in edits:
        *parents, name = edit.key.split(".")
        place = config
        for parent in parents:
            if not isinstance(place.get(parent), dict):
                place[parent] = {}
            place = place[parent]
        if edit.value:
            place[name] = json.loads(edit.value)
        else:
            place.pop(name, None)
    return config


@torch.inference_mode()
def token_losses(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """The loss in nats with which each position predicts the next token.

    All the logits at once would take gigabytes. So one pass keeps the input of the
    output layer, and passes over a single token then feed it to that layer in chunks.
    What the model does to its logits afterwards, such as capping them, still applies.
    """
    tokens = tokens.to(model.device)
    head = model.get_output_embeddings()
    chunks: list[torch.Tensor] = []

    def keep(_: Any, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        chunks.extend(torch.split(inputs[0], _CHUNK, dim=1))
        return inputs[0][:, :1]

    losses = []
    try:
        with head.register_forward_pre_hook(keep):
            model(tokens[None, :-1], use_cache=False)
        with head.register_forward_pre_hook(lambda *_: chunks.pop(0)):
            for targets in torch.split(tokens[1:], _CHUNK):
                logits = model(tokens[None, :1], use_cache=False).logits[0].float()
                losses.append(
                    functional.cross_entropy(logits, targets, reduction="none")
                )
    except (RuntimeError, IndexError, MemoryError) as error:
        reason = " ".join(str(error).split())
        raise FailedPreconditionError(
            f"the model fails on {len(tokens) - 1:,} tokens: {reason:.500}"
        ) from error
    return torch.cat(losses).cpu().double()
