"""Measures a model's RoPE: its layout, and how it follows from the config."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import axes
import formulas
import numpy as np
import sizes
import torch
from formulas import UnexplainedError
from hollow import Config
from posenc.torch._probe import Attention, Rotation
from subject import Run, Subject, plain
from transformers import LlamaConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

ORIGINAL = "original_max_position_embeddings"
PARTIAL = "partial_rotary_factor"
# A base that no model has by default.
_ODD_BASE = 777.0
_NO_SCALING: list[Config] = [
    {"rope_type": "default"},
    {"rope_type": "linear", "factor": 1.0},
]


def rotation_of(attention: Attention) -> Rotation | None:
    return attention.query or attention.key


def layer_type(run: Run, attention: Attention) -> str:
    types = vars(run.loaded).get("layer_types")
    return types[attention.layer] if types and attention.layer is not None else ""


def blocks(loaded: Any) -> dict[str, Config]:
    """The RoPE parameters by their name, which is "" if there is just one set."""
    parameters = plain(vars(loaded).get("rope_parameters") or {})
    named = {name: x for name, x in parameters.items() if isinstance(x, dict)}
    return named or {"": parameters}


def group_of(run: Run, attention: Attention) -> str:
    """Names the layers that may have an encoding of their own."""
    layered = "" not in blocks(run.loaded)
    return run.stack(attention.module) or (
        layer_type(run, attention) if layered else ""
    )


def groups(run: Run) -> dict[str, Attention]:
    """The first attention of each group that rotates."""
    found: dict[str, Attention] = {}
    for attention in run.attentions or []:
        if rotation_of(attention):
            found.setdefault(group_of(run, attention), attention)
    return found


def _scalings(pairs: int) -> dict[str, Config]:
    """For a model with 4 positions, so that a short input is past its length."""
    factors = {
        "short_factor": [1 + i / pairs for i in range(pairs)],
        "long_factor": [2.0 + i for i in range(pairs)],
    }
    return {
        "linear": {"factor": 3.0},
        "dynamic": {"factor": 3.0},
        "llama3": {
            "factor": 3.0,
            "low_freq_factor": 0.1,
            "high_freq_factor": 0.5,
            ORIGINAL: 3,
        },
        "yarn": {"factor": 3.0, "mscale": 0.5, "mscale_all_dim": 2.0, ORIGINAL: 300},
        "longrope": {"factor": 3.0, ORIGINAL: 3} | factors,
        "proportional": {"factor": 3.0, PARTIAL: 0.5},
    }


def _expected(block: Config, dim: int, tokens: int) -> tuple[Any, float]:
    """The frequencies and the amplitude of transformers' shared formulas."""
    if block["rope_type"] != "proportional":
        block = block | {PARTIAL: 1.0}
    config = LlamaConfig(head_dim=dim, max_position_embeddings=4, rope_parameters=block)
    function = ROPE_INIT_FUNCTIONS[block["rope_type"]]
    frequencies, amplitude = function(config, torch.device("cpu"), seq_len=tokens)
    return frequencies.double().numpy(), amplitude


def logit_scale(attention: Attention) -> float | None:
    """What multiplies the dot product of the rotated channels, amplitude included."""
    if attention.scale is None or not (attention.query and attention.key):
        return None
    gains = abs(attention.query.turns[0, 0]) * abs(attention.key.turns[0, 0])
    return float(attention.scale * attention.gain * gains)


@dataclasses.dataclass
class Group:
    """Measures the layers of one group."""

    subject: Subject
    name: str
    #: Which of `blocks` they follow.
    block: str = ""
    #: How to say that there is no scaling. A few models fail with "default".
    no_scaling: Config = dataclasses.field(init=False)
    layout: axes.Layout = dataclasses.field(init=False)

    def observe(self, changes: Config, **extra: Any) -> tuple[Run, Attention] | None:
        run = self.subject.run(changes, **extra)
        attention = groups(run).get(self.name) if run else None
        return (run, attention) if run and attention else None

    def rotation(self, changes: Config, **extra: Any) -> Rotation | None:
        seen = self.observe(changes, **extra)
        return rotation_of(seen[1]) if seen else None

    def with_block(self, values: Config, pairs: int | None = None) -> Config:
        """Changes that give these layers an unscaled block, with `values` added."""
        every = blocks(self.subject.load({}))
        kept = ("rope_theta", PARTIAL, "mrope_section", "llama_4_scaling_beta")
        own = every[self.block]
        block = {key: own[key] for key in kept if key in own}
        block |= {} if "rope_type" in values else self.no_scaling
        if "llama_4_scaling_beta" in own:
            block[ORIGINAL] = own[ORIGINAL]
        if pairs and self.layout.sections:
            block["mrope_section"] = axes.sections_for(pairs)
        block |= values
        return {"rope_parameters": every | {self.block: block} if self.block else block}

    def has_base(self, changes: Config, base: float) -> bool:
        seen = self.observe(changes)
        return bool(seen and self.layout.matches(seen[0], rotation_of(seen[1]), base))

    def measure(self) -> Config:
        loaded = self.subject.load({})
        has_blocks = False
        names = [name for name, block in blocks(loaded).items() if block]
        choices = [(name, True, each) for each in _NO_SCALING for name in names]
        for self.block, has_blocks, self.no_scaling in [*choices, ("", False, {})]:
            unscaled = self.with_block({"rope_theta": _ODD_BASE}) if has_blocks else {}
            bases = self._fixed_bases(has_blocks)
            if (seen := self.observe(unscaled)) and (
                found := axes.find_layout(seen[0], rotation_of(seen[1]), bases)
            ):
                self.layout, base = found
                break
        else:
            raise UnexplainedError("its angles follow no known rule")
        self.layout = axes.add_sections(self, unscaled, _ODD_BASE)

        entry: Config = {"kind": "rotary", "rotary": self.layout.fields()}
        entry |= self.layout.remarks(self.subject)
        if has_blocks:
            entry["rope"] = self._defaults() | self._supported(entry)
        else:
            entry["rotary"]["base"] = self._check_base(base)
        self._fit_sizes(entry, unscaled)
        return entry

    def _fixed_bases(self, has_blocks: bool) -> dict[str, float]:
        if has_blocks:
            return {"": _ODD_BASE}
        keys = self.subject.keys_like("theta|rot.*base|rope.*base")
        return {key: self.subject.defaults[key] for key in keys} | {"10000": 1e4}

    def _check_base(self, formula: str) -> str:
        if formula.isidentifier() and not self.has_base(
            {formula: _ODD_BASE}, _ODD_BASE
        ):
            return "10000"
        return formula

    def without_rope_keys(self) -> Subject:
        seeded = ("rope_parameters", PARTIAL)
        base = {key: x for key, x in self.subject.base.items() if key not in seeded}
        return Subject(self.subject.cls, self.subject.model, base)

    def _loaded_block(self, config: Config) -> Config:
        """This group's block, for a config that has no other RoPE keys."""
        loaded = self.without_rope_keys().load(config)
        return blocks(loaded).get(self.block, {}) if loaded else {}

    def _defaults(self) -> Config:
        """What a missing key means, and which older keys are still read."""
        usual = self._loaded_block({})
        rope: Config = {"block": self.block} if self.block else {}
        empty = {"rope_type": "default"}
        every = blocks(self.subject.load({}))
        given: Config = {"rope_scaling": empty}
        if not self._loaded_block(given):
            given = {
                "rope_parameters": every | {self.block: empty} if self.block else empty
            }
        sparse = self._loaded_block(given)
        for field, name, odd, spellings in (
            ("base", "rope_theta", _ODD_BASE, "theta|base"),
            ("partial", PARTIAL, 0.375, "partial_rotary_factor$|rotary_pct"),
        ):
            if sparse.get(name):
                rope[field] = sparse[name]
            for key in dict.fromkeys([*self.subject.keys_like(spellings), name]):
                if self._loaded_block({key: odd}).get(name) == odd and usual.get(
                    name
                ) == sparse.get(name):
                    usual.pop(name, None)
                if self._loaded_block(given | {key: odd}).get(name) == odd:
                    rope[f"{field}_key"] = key
                    break
        usual = {
            k: v
            for k, v in usual.items()
            if k not in ("type", "max_position_embeddings")
        }
        implied = empty | {"rope_theta": rope.get("base"), PARTIAL: rope.get("partial")}
        if any(implied.get(key) != value != "axial" for key, value in usual.items()):
            rope["parameters"] = usual
        rope |= self._old_scaling()
        return {key: value for key, value in rope.items() if value is not None}

    def _old_scaling(self) -> Config:
        """What becomes of `rope_scaling`."""
        yarn = {"factor": 3.0, ORIGINAL: 300}
        rope: Config = {}
        block = self._loaded_block({"rope_scaling": yarn | {"rope_type": "yarn"}})
        if (
            block.get("rope_type") == "default"
            or self.block
            and block.get("rope_type") != "yarn"
        ):
            return {"unscaled": True}
        if self.block:
            rope["yarn_amplitude"] = block.get("attention_factor")
            block = self._loaded_block({"rope_scaling": yarn | {"type": "yarn"}})
            if block.get("rope_type") != "yarn":
                rope["drops_type"] = True
            return rope
        pairs = self.layout.pairs
        for name in ("mrope", "su", "yarn", "axial"):
            for extra in ({}, yarn, _scalings(pairs)["longrope"] | {ORIGINAL: 4096}):
                block = self._loaded_block({"rope_scaling": extra | {"type": name}})
                usual = block.get("rope_type", name).replace("axial", "default")
                if usual != name and (
                    name != "axial" or self.layout.order != "sequence"
                ):
                    rope.setdefault("renamed", {})[name] = usual
        return rope

    def _follows(self, changes: Config, block: Config) -> float | None:
        """None unless the layers turn as `block` says; else the softmax scale or 0."""
        seen = self.observe(changes)
        rotation = rotation_of(seen[1]) if seen else None
        if seen is None or rotation is None:
            return None
        dim = 2 * self.layout.pairs
        frequencies, amplitude = _expected(block, dim, len(rotation.turns))
        turning = frequencies[frequencies != 0]
        if not self.layout.turns_at(seen[0], rotation, turning):
            return None
        scale = logit_scale(seen[1])
        return scale / amplitude**2 if scale else 0.0

    def _supported(self, entry: Config) -> Config:
        """Which scalings the model applies as transformers' shared code does."""
        rope: Config = {}
        base = {"rope_theta": _ODD_BASE}
        if self.layout.axes > 1 and not self.layout.sections:
            return {"scalings": ["default"]}
        seen = self.observe(self.with_block(base))
        assert seen is not None
        plain_scale = logit_scale(seen[1]) or 0.0
        short = {self.subject.key("max_position_embeddings"): 4}
        scalings = ["default"]
        for name, values in _scalings(self.layout.pairs).items():
            block = base | values | {"rope_type": name}
            changes = self.with_block(block) | (short if name == "dynamic" else {})
            if ORIGINAL in self.subject.defaults and ORIGINAL in block:
                changes[ORIGINAL] = block[ORIGINAL]
            scale = self._follows(changes, block)
            if scale is None:
                continue
            mscale = 1 + block.get("mscale_all_dim", 0) * np.log(3) / 10
            if not np.isclose(scale, plain_scale, rtol=1e-4):
                if not np.isclose(scale, plain_scale * mscale**2, rtol=1e-4):
                    continue
                entry["yarn_scales_softmax"] = True
            scalings.append(name)
        if len(scalings) < 7:
            rope["scalings"] = scalings

        if self.subject.defaults.get(ORIGINAL):
            rope["original_length"] = self.subject.defaults[ORIGINAL]
        elif "yarn" in scalings:
            block = base | _scalings(1)["yarn"] | {"rope_type": "yarn"}
            changes = self.with_block(block) | {ORIGINAL: 3000}
            if self._follows(changes, block | {ORIGINAL: 3000}) is None:
                rope["original_in_block"] = True
        else:
            rope["original_in_block"] = True
        alpha = self.with_block(
            base | {"rope_type": "dynamic", "factor": 1.0, "alpha": 5.0}
        )
        pairs = self.layout.pairs
        if self.has_base(alpha, _ODD_BASE * 5 ** (pairs / max(pairs - 1, 1))):
            rope["ntk_alpha"] = True
        return rope

    def _rescaled(self, changes: Config, unscaled: Config) -> Iterator[Config]:
        """`changes`, and then with M-RoPE sections for other widths of head."""
        yield unscaled | changes
        for pairs in (self.layout.pairs * 2, self.layout.pairs // 2):
            if self.layout.sections:
                yield self.with_block({"rope_theta": _ODD_BASE}, pairs) | changes

    def _fit_sizes(self, entry: Config, unscaled: Config) -> None:
        samples = sizes.vary(
            self.subject,
            lambda changes: next(
                filter(None, map(self.observe, self._rescaled(changes, unscaled))), None
            ),
        )
        # Some models take a head_dim in one place and not in another. It is refused.
        samples = [
            (run, attention)
            for run, attention in samples
            if "head_dim" in self.subject.defaults
            or run.config.get("head_dim", attention.head_dim) == attention.head_dim
        ]
        seen = [(run.keys, x) for run, each in samples if (x := rotation_of(each))]
        rotary = entry["rotary"]
        latent = formulas.fit(
            ["qk_nope_head_dim"], [(keys, each.start) for keys, each in seen]
        )
        if latent:
            entry["unrotated"] = latent
        heads = [(keys, x.head_dim - (x.start if latent else 0)) for keys, x in seen]
        head = formulas.fit(sizes.head_widths(self.subject, self.name), heads)
        if head is None:
            raise UnexplainedError("the width of its heads follows no known rule")
        rotary["head_dim"] = head
        if not latent and any(each.start for _, each in seen):
            if any(x.start + 2 * len(x.pairs) != x.head_dim for _, x in seen):
                raise UnexplainedError("it rotates the middle of a head")
            entry["rotates_last"] = True
        self._fit_rotary_dim(entry, [(keys, 2 * len(x.pairs)) for keys, x in seen])

        scales = [(run.keys, logit_scale(attention)) for run, attention in samples]
        whole = f"{latent} + {head}" if latent else head
        scale = formulas.fit(sizes.softmax_scales(self.subject, whole), scales)
        if scale:
            entry["softmax_scale"] = scale

    def _fit_rotary_dim(self, entry: Config, widths: list[tuple[Any, int]]) -> None:
        head = sizes.grouped(entry["rotary"]["head_dim"])
        rope = entry.get("rope")
        usual = blocks(self.subject.load({}))[self.block].get(PARTIAL, 1.0)
        if rope is not None:
            pairs = self.layout.pairs
            for share, wanted in ((usual / 2, pairs // 2), (usual * 2, pairs * 2)):
                rotation = self.rotation(self.with_block({PARTIAL: share}, wanted))
                changed = share <= 1 and rotation and len(rotation.pairs) != pairs
                if changed and formulas.fit([f"int({head} * {usual})"], widths):
                    rope.setdefault("partial", 1.0)
                    return
        candidates = [
            head,
            "rotary_dim",
            f"rotary_dim or {head}",
            "qk_rope_head_dim",
            f"int({head} * {usual})",
            f"{head} // 2",
            f"{head} // 6 * 6",
        ]
        width = formulas.fit(candidates, widths)
        if width is None:
            raise UnexplainedError("the rotated part of a head follows no known rule")
        if width != head or (rope or {}).get("partial"):
            entry["rotary"]["rotary_dim"] = width
        elif rope:
            rope.pop("partial_key", None)


def is_rotary(module: torch.nn.Module) -> bool:
    return bool(re.search("Rotary|Rope|RoPE", type(module).__name__))
