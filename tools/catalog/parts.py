"""Measures how a wrapper holds the configs of its parts."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import formulas
import hollow
import rotary
from hollow import Config
from subject import Run, Subject, plain
from torch import nn
from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

# The keys of a part that can matter to its encoding.
_RELEVANT = (
    r"rope|rotary|alibi|pos|relative|hidden_size|dim$|d_model|heads$|(image|patch|window)_size|"
    r"layer_types|num_hidden_layers|scal|multiplier|sliding_window|pad_token|merge_size"
)
_TEXT = r"^(text|llm|language|decoder|generator|thinker|vlm)$"
Unlisted = dict[str, tuple[type[PreTrainedConfig], type[nn.Module] | None]]


def _module(model: nn.Module, config: Any) -> tuple[str, nn.Module] | None:
    """The outermost module that was built from this config."""
    for name, module in model.named_modules():
        if name and type(vars(module).get("config")) is type(config):
            return name, module
    return None


def _is_listed(config: PreTrainedConfig) -> bool:
    kind = config.model_type
    return kind in CONFIG_MAPPING and CONFIG_MAPPING[kind] is type(config)


def _is_model(config: PreTrainedConfig) -> bool:
    return _is_listed(config) or bool(hollow.model_classes(type(config)))


def modules(run: Run) -> list[str]:
    """The names of the modules that are the model's parts."""
    configs = [vars(run.loaded).get(key) for key in run.loaded.sub_configs]
    kinds = tuple(type(each) for each in configs if each and _is_model(each))
    return [
        name
        for name, module in run.model.named_modules()
        if name and type(vars(module).get("config")) in kinds
    ]


def has_text(cls: type[PreTrainedConfig]) -> bool:
    return any(re.search(_TEXT, key.removesuffix("_config")) for key in cls.sub_configs)


def has_own_rotary(run: Run | None) -> bool:
    inner = tuple(f"{name}." for name in modules(run)) if run else ()
    found = run.model.named_modules() if run else ()
    return any(
        rotary.is_rotary(each) and not f"{name}.".startswith(inner)
        for name, each in found
    )


def _changed(config: PreTrainedConfig) -> Config:
    """The keys in which a part's config differs from its own class's defaults."""
    with contextlib.suppress(Exception):
        usual = plain(type(config)().to_dict())
        return {
            key: value
            for key, value in plain(config.to_dict()).items()
            if usual.get(key) != value and re.search(_RELEVANT, key)
        }
    return {}


def _part(subject: Subject, key: str, config: PreTrainedConfig | None) -> Config:
    """How the wrapper reads `key`. `config` is what it puts there by default."""

    def read(changes: Config) -> Any:
        loaded = subject.load(changes)
        return vars(loaded).get(key) if loaded else None

    part: Config = {"key": key}
    if config is None or issubclass(subject.cls.sub_configs[key], AutoConfig):
        others = (
            read({key: {"model_type": name}}) for name in ("helium", "vit", "whisper")
        )
        if config is None or any(
            each and type(each) is not type(config) for each in others
        ):
            part["open"] = True
    if config is None:
        return part | {"required": True}
    given = read({key: {"model_type": config.model_type}})
    changed = _changed(given) if given else {}
    if changed != _changed(config) or part.get("open"):
        part["required"] = True
    derived = ["layer_types"]
    if formulas.evaluate(
        "head_dim * num_attention_heads == hidden_size", vars(given or config)
    ):
        derived.append("head_dim")
    if defaults := {name: x for name, x in changed.items() if name not in derived}:
        if block := defaults.pop("rope_parameters", None):
            defaults["rope_theta"] = block.get("rope_theta")
        part["defaults"] = defaults
    flat = read({"vocab_size": 777, "hidden_size": 1536, "rope_theta": 777.0})
    if (
        flat
        and vars(flat).get("hidden_size") == 1536 != vars(config).get("hidden_size")
        and key == "text_config"
        and "hidden_size" not in subject.defaults
    ):
        part["flat"] = True
    return part


def measure(
    name: str, cls: type[PreTrainedConfig], models: list[type[nn.Module]], seed: Config
) -> tuple[Config, Unlisted]:
    """The catalog's `parts`, and the parts that need entries of their own."""
    if not cls.sub_configs:
        return {}, {}
    subject = Subject(cls, models[0] if models else nn.Module, seed)
    loaded, run = subject.load({}), subject.build({})
    found: Config = {}
    unlisted: Unlisted = {}
    for key, declared in cls.sub_configs.items():
        config = vars(loaded).get(key) if loaded else None
        if not isinstance(config, PreTrainedConfig | None):
            continue
        if config is None and declared not in (AutoConfig, PreTrainedConfig):
            with contextlib.suppress(Exception):
                config = declared()
        part = _part(subject, key, config)
        if config is not None:
            usual = hollow.model_classes(type(config))
            built = _module(run.model, config) if run else None
            kind = config.model_type
            own_code = (
                built
                and usual
                and type(built[1]).__module__ != usual[0].__module__
                and type(built[1]).__module__ == subject.model.__module__
            )
            if not _is_model(config):
                continue  # A group of settings, and not a model.
            if own_code or not _is_listed(config):
                kind = f"{name}/{key.removesuffix('_config')}"
                model = type(built[1]) if built and own_code else None
                unlisted[kind] = type(config), model
                part.pop("open", None)
            part["type"] = kind
        found[key.removesuffix("_config")] = part
    entry: Config = {"parts": found} if found else {}
    if text := next((key for key in found if re.search(_TEXT, key)), None):
        entry["default_part"] = text
    return entry, unlisted
