"""Guesses the inputs of a model from the names of its arguments."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedConfig

TOKENS = 7
#: The patches of an image, where the model takes any size.
GRID = (4, 6)
#: As the only argument: run each attention layer by itself, on these hidden states.
LAYERS_ONLY = "layers only"


def setting(config: PreTrainedConfig, *names: str, default: int = 1) -> int:
    """The first of these keys that the config has. Of a list, its last entry."""
    for name in names:
        value = vars(config).get(config.attribute_map.get(name, name))
        if value and not isinstance(value, dict):
            return int(value[-1] if isinstance(value, list | tuple) else value)
    return default


def _images(config: PreTrainedConfig, packed: bool) -> list[tuple[int, ...]]:
    channels = setting(config, "num_channels", "in_channels", default=3)
    patch = setting(config, "patch_size", "spatial_patch_size", default=16)
    frames = setting(
        config, "temporal_patch_size", "patch_temporal", "num_frames", "frames_per_clip"
    )
    size = vars(config).get("image_size") or setting(config, "crop_size", default=224)
    height, width = size[-2:] if isinstance(size, list | tuple) else (size, size)
    count = GRID[0] * GRID[1]
    if packed:
        return [
            (count, channels * frames * patch * patch),
            (count, channels * patch * patch),
            (count, channels, patch, patch),
            (1, count, channels, patch, patch),
            (1, count, channels * patch * patch),
            (count, setting(config, "hidden_size")),
        ]
    return [
        (1, channels, height, width),
        (1, frames, channels, height, width),
    ]


def _shapes(name: str, config: PreTrainedConfig, packed: bool) -> list[tuple[int, ...]]:
    if name.startswith("pixel_values") or packed:
        return _images(config, packed)
    if name == "input_features":
        bins = setting(config, "num_mel_bins", "feature_size", "input_dim", default=80)
        frames = 2 * setting(config, "max_source_positions", default=32)
        return [(1, 64, bins), (1, bins, 64), (1, bins, frames)]
    if name in ("input_values", "past_values"):
        return [(1, 16384), (1, 1, 16384)]
    return [(1, TOKENS, setting(config, "hidden_size"))]


def run_layers(model: nn.Module, states: torch.Tensor) -> None:
    """For a model whose inputs cannot be guessed, and which has one RoPE module."""
    own = [each for each in model.modules() if vars(each).get("config") is model.config]
    [rotary] = [
        each
        for each in own
        if type(each).__name__.endswith(("RotaryEmbedding", "ExactRotary"))
    ]
    waves = rotary(states, torch.arange(states.shape[1])[None])
    layers = [
        each
        for each in own
        if type(each).__name__.endswith("Attention")
        and "position_embeddings" in inspect.signature(each.forward).parameters
    ]
    if not layers or "image_size" in vars(model.config):
        raise LookupError("no layer takes the angles of a sequence")
    for layer in layers:
        given = {
            "position_embeddings": waves,
            "attention_mask": None,
            "context_hidden_states": states[:, :0],
        }
        wanted = inspect.signature(layer.forward).parameters
        layer(
            states, **{name: value for name, value in given.items() if name in wanted}
        )


def guesses(
    model: nn.Module, config: PreTrainedConfig, tokens: int = TOKENS
) -> Iterator[dict[str, Any]]:
    """Keyword arguments for `forward`, the likeliest first."""
    parameters = inspect.signature(model.forward).parameters
    names = list(parameters)
    ids = torch.arange(tokens)[None] % 2 + 5
    cells = torch.tensor(list(itertools.product(*map(range, GRID))))
    extras = {
        "use_cache": False,
        "decoder_input_ids": ids,
        "bbox": torch.zeros(1, tokens, 4, dtype=torch.long),
        "grid_thw": torch.tensor([[1, *GRID]]),
        "merge_sizes": torch.tensor([2]),
        "pixel_position_ids": cells.flip(-1)[None],
    }
    extras = {name: value for name, value in extras.items() if name in names}
    states = torch.zeros(1, tokens, setting(config, "hidden_size"))
    context = {
        "context_hidden_states": states,
        "encoder_hidden_states": torch.zeros(
            1, 2, setting(config, "cross_hidden_size", "hidden_size")
        ),
        "patch_embeds": torch.zeros(1, 2, setting(config, "hidden_size_global")),
        "t_cond": states[:, :1],
    }
    context = {name: value for name, value in context.items() if name in names}
    if "input_ids" in names:
        books = setting(config, "num_codebooks", "num_channels")
        for shaped in (
            ids,
            ids.expand(books, -1),
            ids[..., None].expand(-1, -1, books),
        ):
            yield extras | {"input_ids": shaped}
            if context:
                yield extras | context | {"input_ids": shaped}
    packed = "grid_thw" in names or "pixel_position_ids" in names
    if names and names[0] != "input_ids":
        for shape in _shapes(names[0], config, packed):
            yield extras | context | {names[0]: torch.zeros(shape)}
    if "inputs_embeds" in names:
        yield extras | context | {"inputs_embeds": states}
    yield {LAYERS_ONLY: states}
