"""Runs diffusers' transformers on a small video or image, as their pipelines do."""

from __future__ import annotations

import inspect
from typing import Any

import diffusers.models.embeddings
import diffusers.models.transformers
import numpy as np
import torch
from hollow import Config
from numpy.typing import NDArray
from posenc.torch._probe import Rotation, probe
from torch import nn

#: Frames, height and width, in patches.
GRID = (2, 4, 6)
_TEXT = 3
_CELLS = np.indices(GRID).reshape(3, -1).T
_FRAME = _CELLS[: GRID[1] * GRID[2]]

# What a default config lacks, or has too much of.
_SMALL: dict[str, Config] = {
    "CogVideoX": {"use_rotary_positional_embeddings": True},
    "ConsisID": {"use_rotary_positional_embeddings": True},
    "EasyAnimate": {
        "patch_size": 2,
        "in_channels": 4,
        "out_channels": 4,
        "mmdit_layers": 1,
    },
    "HiDream": {
        "patch_size": 2,
        "max_resolution": [8, 12],
        "axes_dims_rope": [64, 32, 32],
        "caption_channels": [8, 8],
        "llama_layers": [0, 0],
    },
    "HunyuanDiT": {"patch_size": 2, "in_channels": 4, "hidden_size": 176},
    "HunyuanVideoFramepack": {"has_clean_x_embedder": True, "has_image_proj": True},
    "Lumina2": {"hidden_size": 192, "num_kv_heads": 2},
    "LuminaNext": {"hidden_size": 144, "num_kv_heads": 2},
    "OmniGen": {
        "hidden_size": 32,
        "num_key_value_heads": 2,
        "intermediate_size": 8,
        "pos_embed_max_size": 8,
        "rope_scaling": {"short_factor": [1.0] * 8, "long_factor": [2.0] * 8},
    },
    "StableAudio": {"num_key_value_attention_heads": 2},
    "WanVACE": {"vace_layers": [0]},
}


def model_class(name: str) -> Any:
    return getattr(diffusers.models.transformers, name)


def build(name: str, changes: Config) -> Any:
    """A model of one layer and two heads."""
    cls = model_class(name)
    small = {"num_attention_heads": 2, "num_layers": 1, "num_single_layers": 1}
    small = {
        k: x
        for k, x in small.items()
        if k in inspect.signature(cls.__init__).parameters
    }
    own = next((keys for start, keys in _SMALL.items() if name.startswith(start)), {})
    return cls(**small | own | changes).eval()


def _pipeline_rope(name: str, config: Any) -> Any:
    """What the pipeline computes for the model."""
    frames, height, width = GRID
    whole = (0, 0), (height, width)
    head = config.get("attention_head_dim")
    embeddings: Any = diffusers.models.embeddings  # Its annotations are incomplete.
    if name.startswith("Lumina"):
        head = config.hidden_size // config.num_attention_heads
    if name.startswith(("CogVideoX", "ConsisID")):
        return embeddings.get_3d_rotary_pos_embed(head, whole, (height, width), frames)
    if name.startswith("HunyuanDiT"):
        return embeddings.get_2d_rotary_pos_embed(
            head, whole, (height, width), output_type="pt"
        )
    if name.startswith("LuminaNext"):
        return embeddings.get_2d_rotary_pos_embed_lumina(head, 8, 8)
    if name.startswith("StableAudio"):
        return embeddings.get_1d_rotary_pos_embed(
            head // 2, 7, use_real=True, repeat_interleave_real=False
        )
    if name.startswith("Allegro"):
        *waves, _, _, _ = embeddings.get_3d_rotary_pos_embed_allegro(
            head, whole, (height, width), frames
        )
        return waves, torch.from_numpy(_CELLS.T[:, None].copy())
    return None


def _latents(name: str, config: Any) -> torch.Tensor:
    frames, height, width = GRID
    patch = config.get("patch_size") or 1
    patch = patch if isinstance(patch, int) else patch[-1]
    channels, image = config.in_channels, (height * patch, width * patch)
    if name.startswith(("Flux", "Chroma", "Qwen")):
        return torch.zeros(1, height * width, channels)
    if name.startswith("StableAudio"):
        return torch.zeros(1, channels, 6)
    if name.startswith(("CogVideoX", "ConsisID")):
        return torch.zeros(1, frames, channels, *image)
    if name.endswith("3DModel"):
        return torch.zeros(1, channels, frames, *image)
    return torch.zeros(1, channels, *image)


def _arguments(name: str, model: Any) -> dict[str, Any]:
    latents = _latents(name, model.config)
    text, mask = torch.zeros(1, _TEXT, 8), torch.ones(1, _TEXT, dtype=torch.bool)
    known = {
        "hidden_states": latents,
        "control_hidden_states": latents[:, :1].expand(
            -1, model.config.get("vace_in_channels", 1), *latents.shape[2:]
        ),
        "encoder_hidden_states_llama3": text[None],
        "global_hidden_states": text[:, :1],
        "id_cond": text,
        "id_vit_hidden": [text],
        "image_embeds": text,
        "image_meta_size": torch.zeros(1, 6),
        "img_ids": None
        if name.startswith("HiDream")
        else torch.from_numpy(_CELLS[-len(_FRAME) :]).float(),
        "img_shapes": [(1, *GRID[1:])],
        "indices_latents": torch.arange(GRID[0]),
        "input_image_sizes": {},
        "input_img_latents": [],
        "input_ids": torch.zeros(1, _TEXT, dtype=torch.long),
        "padding_mask": torch.zeros(1, 1, *latents.shape[-2:]),
        "position_ids": torch.arange(_TEXT + 1 + len(_FRAME))[None],
        "style": torch.zeros(1, dtype=torch.long),
        "txt_ids": torch.zeros(_TEXT, 3),
        "txt_seq_lens": [_TEXT],
        "attention_mask": None,
        "cross_attention_kwargs": {},
    }
    known |= dict.fromkeys(["timestep", "timesteps", "guidance"], torch.ones(1))
    known |= dict.fromkeys(["pooled_projections", "pooled_embeds"], text[0, :1])
    known |= dict.fromkeys(
        ["original_size", "target_size", "crop_coords"], torch.ones(1, 2)
    )
    known |= dict.fromkeys(["encoder_hidden_states", "encoder_hidden_states_t5"], text)
    known |= dict.fromkeys(["encoder_attention_mask", "encoder_mask"], mask)
    known |= dict.fromkeys(
        ["image_rotary_emb", "rotary_embedding"], _pipeline_rope(name, model.config)
    )
    for history in ("clean", "history_2x", "history_4x"):  # Framepack's earlier frames.
        known[f"latents_{history}"] = latents
        known[f"indices_latents_{history}"] = torch.arange(GRID[0])
    if name.startswith(("Flux", "Qwen")):
        known["guidance"] = None
    if name.startswith("EasyAnimate"):
        known["encoder_hidden_states_t5"] = None
    if name.startswith("HunyuanDiT"):
        for key, length in (("", 77), ("_t5", 256)):
            known[f"encoder_hidden_states{key}"] = torch.zeros(
                1, length, 1024 * (1 + bool(key))
            )
            known[f"text_embedding_mask{key}"] = torch.ones(1, length)
    return {
        key: known[key]
        for key in inspect.signature(model.forward).parameters
        if key in known
    }


def _positions(name: str, config: Any) -> NDArray[Any]:
    """Those of the patches, as the entry's note describes them."""
    _, height, width = GRID
    if name.startswith("StableAudio"):
        return np.arange(7)
    if name.startswith("OmniGen"):
        return np.arange(_TEXT + 1 + len(_FRAME))
    if name.startswith("CogView4"):
        return _FRAME[:, 1:] * config.rope_axes_dim // [height, width]  # type: ignore[no-any-return]
    if name.startswith("EasyAnimate"):
        return _CELLS * [1, 7.5, 7.5]
    if name.startswith(("HunyuanDiT", "LuminaNext")):
        return _FRAME[:, 1:]
    if name.startswith("Qwen"):
        return _FRAME - [0, height // 2, width // 2]
    if name.startswith("Lumina2"):
        return _FRAME + [_TEXT, 0, 0]  # noqa: RUF005
    if name.startswith(("Flux", "Chroma")):
        return _CELLS[-len(_FRAME) :]
    return _CELLS if name.endswith("3DModel") else _FRAME


def _take_any_width(module: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Lets one text embedding serve every model."""
    width = getattr(module, "in_features", None) or module.weight.shape[0]
    if args[0].shape[-1] == width:
        return args
    return (torch.zeros(*args[0].shape[:-1], width), *args[1:])


def rotation(name: str, changes: Config) -> tuple[Rotation, NDArray[Any]]:
    """The first rotation of the patches and any text, and the patches' positions."""
    model = build(name, changes)
    for module in model.modules():
        if (
            isinstance(module, nn.Linear)
            or "Norm" in type(module).__name__
            and getattr(module, "weight", None) is not None
            and not isinstance(module, nn.GroupNorm)
        ):
            module.register_forward_pre_hook(_take_any_width)
    positions = _positions(name, model.config)
    with probe(model) as found:
        try:
            model(**_arguments(name, model))
        except Exception:
            if not any(each.query for each in found):  # Later layers need more inputs.
                raise
    turned = (each.query for each in found if each.query)
    return next(each for each in turned if len(each.turns) >= len(positions)), positions
