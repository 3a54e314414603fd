"""Builds transformers' models without weights, and finds their parts."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
import transformers
from transformers import AutoModel, PreTrainedModel

transformers.logging.set_verbosity(transformers.logging.CRITICAL)
torch.set_num_threads(1)


@dataclass
class Observed:
    """A model's rows at `positions`, and its settings around them."""

    family: str
    positions: np.ndarray
    table: np.ndarray
    # What the model's float32 arithmetic may be off by, for each value.
    tolerance: np.ndarray | float
    softmax_scale: float
    embedding_scale: float | None = None
    max_length: int | None = None
    # What posenc must be told besides the config.
    flags: list[str] = field(default_factory=list)
    # For rotary: applies the model's own rotation to [positions, head_dim].
    rotate: Callable | None = None
    head_dim: int = 0


def float32_tolerance(angles):
    """Frequencies from a float32 power are good to a few parts in a million."""
    return 5e-7 + 5e-6 * np.abs(angles)


def part_config(config, layer_type):
    if layer_type == "vision":
        return config.vision_config
    return (
        config.decoder
        if config.model_type == "musicgen"
        else getattr(config, "text_config", config)
    )


def modeling(config):
    name = type(config).__module__.replace(".configuration_", ".modeling_")
    return importlib.import_module(name)


def weightless_model(config):
    """The bare model of `config`, which AutoModel lacks for some parts."""
    with torch.device("meta"):
        if type(config) in transformers.MODEL_MAPPING:
            return AutoModel.from_config(config)
        for name, cls in inspect.getmembers(modeling(config), inspect.isclass):
            bare = "For" not in name and "PreTrainedModel" not in name
            if (
                bare
                and issubclass(cls, PreTrainedModel)
                and cls.config_class is type(config)
            ):
                return cls(config)
    raise LookupError(f"no model for {config.model_type}")


def modules_named(model, suffix):
    return [each for each in model.modules() if type(each).__name__.endswith(suffix)]


def attention_of(model, layer_type=None):
    found = modules_named(model, "Attention") or modules_named(model, "AttentionBlock")
    types = model.config.to_dict().get("layer_types") if layer_type else None
    if types and len(types) == len(found) and layer_type in types:
        return found[types.index(layer_type)]
    return found[0]


def softmax_scale_of(attention):
    for name in ("scaling", "inv_norm_factor", "softmax_scale"):
        if hasattr(attention, name):
            return getattr(attention, name)
    return 1 / getattr(attention, "scale_attn", attention.head_dim**0.5)


def embedding_scale_of(model):
    scale = getattr(model.get_input_embeddings(), "scalar_embed_scale", 1)
    return scale * getattr(model, "embedding_multiplier", 1)
