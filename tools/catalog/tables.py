"""Finds a model's encodings other than RoPE: its tables, biases and convolutions."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Iterator
from typing import Any

import formulas
import numpy as np
import posenc
import sizes
import torch
from formulas import UnexplainedError
from hollow import Config
from subject import Run, Subject
from torch import Tensor, nn

# What a weight is for, by its name. The first match counts.
_KINDS = {
    "": (
        r"\.bias$|norm|gate$|gru_|_ids$|_scaling|_integer|alpha|_index$|rope|rotary|"
        r"inv_"
    ),
    "convolutional": r"(pos_conv_embed|convpos|pos_conv)\b",
    "relative": r"relative_(attention_bias|position_bias|pos_emb|k_proj|"
    r"position_embedding)|"
    r"rel_pos|rel_embed|rel_attn_embed|distance_embedding|pos_bias_[uv]|linear_pos|"
    r"attention_biases|emb_rel_[kv]|\bpe_k\b|\br_[rw]_bias|continuous_position_bias|"
    r"bias_values|rel_logits",
    "learned": r"\bwpe\b|pos(ition(al|s)?)?_emb(ed(ding)?s?)?(_layer|_window|_table)?"
    r"(\.weights?)?$|embed_positions\.weight$|(row|column)_embedd(er|ings)\.weight$|"
    r"position_embeddings\.weights\.\d$",
}
_WAVE_TABLE = r"pos(?!t)|\bpe$"
_SIZE_KEYS = (
    r"size$|dim|^d_model$|^n_embd$|pos|token|bucket|heads?$|frames|patches|length|"
    r"hidden_layers$"
)
# Words in the code of a model that has some encoding.
_POSITION_CODE = re.compile(
    r"sinusoid|\.sin\(|\.cos\(|alibi|rotary|rel(ative)?_pos|pos_emb|pos_enc|positional|"
    r"position_(encoding|bias)|self\.\w*position_emb|self\.pos\b",
    re.IGNORECASE,
)


def _kind(name: str) -> str:
    return next((kind for kind, words in _KINDS.items() if re.search(words, name)), "")


def _pattern(name: str, run: Run) -> str:
    """`name`, with stars for the numbers if several layers have such a tensor."""
    starred = re.sub(r"\.\d+\.(?!weight)", ".*.", name)
    others = [
        each
        for each in run.tensors
        if re.sub(r"\.\d+\.(?!weight)", ".*.", each) == starred
    ]
    return starred if len(others) > 1 else name


def _wave_spec(table: Tensor) -> posenc.Sinusoidal | None:
    """The sinusoids that a table holds, ignoring rows of zeros."""
    values = table.detach().squeeze(0)[:48].double().numpy()
    if values.ndim != 2 or values.shape[1] < 4 or len(values) < 6:
        return None
    used = values.any(1)
    layout: Any
    for layout, shift in itertools.product(
        ("sin_cos", "cos_sin", "interleaved"), (0, 1)
    ):
        for odd in ("extra_sine", "zero"):
            spec = posenc.Sinusoidal(
                values.shape[1], layout=layout, frequency_shift=shift, odd_rule=odd
            )
            rows = posenc.table(spec, range(len(values)))
            if used.sum() > 4 and np.allclose(rows[used], values[used], atol=2e-5):
                return spec
    return None


class Stack:
    """The tensors of one stack of a model, apart from those of its parts."""

    def __init__(self, run: Run, name: str, parts: list[str]) -> None:
        self.run = run
        self.name = name
        self._parts = tuple(f"{part}." for part in parts)

    def _owns(self, name: str) -> bool:
        return self.run.stack(name) == self.name and not f"{name}.".startswith(
            self._parts
        )

    def _wave_modules(self) -> list[str]:
        return [
            name
            for name, module in self.run.model.named_modules()
            if self._owns(name)
            and re.search(
                "Sinusoid|SinePos|SinCos|Sine(Emb|Pos)", type(module).__name__
            )
        ]

    def wave_tables(self) -> list[str]:
        """The tables that are computed, not trained."""
        waves = tuple(self._wave_modules())
        return [
            name
            for name, tensor in self.run.tensors.items()
            if self._owns(name)
            and tensor.ndim > 1
            and tensor.is_floating_point()
            and (
                name.startswith(waves)
                or re.search(_WAVE_TABLE, name)
                and not tensor.is_meta
                and any(tensor.stride())
                and not re.search("rope|rotary|relative|cos|sin_", name)
                and tensor.std() > 0.3
            )
        ]

    def weights(self) -> dict[str, str]:
        """The kind of each trained tensor that concerns positions."""
        computed = self.wave_tables()
        return {
            name: _kind(name)
            for name, tensor in self.run.tensors.items()
            if self._owns(name)
            and isinstance(tensor, nn.Parameter)
            and name not in computed
            and _kind(name)
        }

    def tensors(self, subject: Subject) -> list[Config]:
        weights = self.weights()
        if not weights:
            return []
        runs = sizes.vary(subject, subject.build, _SIZE_KEYS)
        found: dict[str, Config] = {}
        for name, kind in weights.items():
            pattern = _pattern(name, self.run).split(".parametrizations")[0]
            if pattern in found:
                continue
            entry = found[pattern] = {"name": pattern, "kind": kind}
            shapes = [
                (run.keys, run.tensors[name].shape)
                for run in runs
                if name in run.tensors
            ]
            alike = {
                x.shape
                for n, x in self.run.tensors.items()
                if n in weights and _pattern(n, self.run) == pattern
            }
            if len(alike) == 1 and (shape := self._shape(subject, shapes)):
                entry["shape"] = shape
            if kind == "learned" and (row := self._first_row(subject, name)):
                entry["first_row"] = row
        return list(found.values())

    def _lengths(self, subject: Subject) -> Iterator[str]:
        keys = subject.keys_like(_SIZE_KEYS)
        keys.sort(key=lambda key: not re.search("pos|hidden_size", key))
        grids = [
            f"prod(cells({image}, {patch}))"
            for image in subject.keys_like("image_size$")
            for patch in subject.keys_like("patch_size$")
        ]
        yield "1"
        for base in [*keys, *grids, *(f"(2 * {key} - 1) ** 2" for key in keys)]:
            yield from (base, f"{base} + 1", f"{base} + 2", f"{base} + 3")
            yield from (f"{base} + 1 + {key}" for key in keys if "token" in key)
        yield from (f"2 * {key}{rest}" for key in keys for rest in ("", " + 1", " - 1"))
        yield from (
            f"{one} + {other} + 1" for one, other in itertools.combinations(keys, 2)
        )
        yield from sizes.head_widths(subject, self.name)
        for side in ("image_size // patch_size", "pretrain_image_size // patch_size"):
            yield from (side, f"(2 * ({side}) - 1) ** 2 + 3")
        yield from (
            f"{w} // {k}" for w in sizes.widths(subject, self.name) for k in keys
        )

    def _shape(
        self, subject: Subject, shapes: list[tuple[Any, torch.Size]]
    ) -> str | None:
        lengths = []
        for axis, usual in enumerate(shapes[0][1]):
            samples = [
                (keys, shape[axis]) for keys, shape in shapes if len(shape) > axis
            ]
            varied = usual == 1 or len({length for _, length in samples}) > 1
            lengths.append(
                formulas.fit(self._lengths(subject), samples) if varied else None
            )
        return f"[{', '.join(map(str, lengths))}]" if all(lengths) else None

    def _padded_runs(self, subject: Subject) -> list[Run]:
        pads = subject.keys_like("^pad_token_id$")
        others = (subject.run({key: 3}) for key in pads)
        return [self.run, *filter(None, others)]

    def _first_row(self, subject: Subject, table: str) -> str | None:
        """The row of the first token, if the tokens take consecutive rows."""
        samples = []
        for run in self._padded_runs(subject) if table in self.run.lookups else ():
            rows = run.lookups[table].flatten()
            if (
                len(rows) < 5
                or (rows[:5].diff() != 1).any()
                or "image_size" in run.keys
            ):
                return None
            samples.append((run.keys, int(rows[0])))
        return formulas.fit(["0", "1", "2", "pad_token_id + 1"], samples)

    def sinusoidal(self, subject: Subject) -> Config | None:
        tables = self.wave_tables()
        if not tables and not self._wave_modules():
            return None
        entry: Config = {"kind": "sinusoidal"}
        if len(tables) != 1 or self.run.attentions is None:
            return entry
        name = tables[0]
        spec = _wave_spec(self.run.tensors[name])
        runs = sizes.vary(subject, subject.run, sizes.WIDTHS)
        widths = [(run.keys, run.tensors[name].shape[-1]) for run in runs]
        width = formulas.fit(sizes.widths(subject, self.name), widths)
        first_row = self._first_row(subject, name) if name in self.run.lookups else "0"
        if not (spec and width and first_row):
            return entry
        fields: Config = {"dim": width, "layout": repr(spec.layout)}
        entry["spec"] = {"sinusoidal": fields}
        if spec.frequency_shift:
            fields["frequency_shift"] = "1"
        if first_row != "0":
            fields["position_offset"] = first_row
        zero_rows = [
            (
                run.keys,
                next(
                    (i for i, row in enumerate(run.tensors[name]) if not row.any()),
                    None,
                ),
            )
            for run in self._padded_runs(subject)
        ]
        if zero_rows[0][1] is not None:
            fields["padding_row"] = formulas.fit(["pad_token_id"], zero_rows)
        single = dict.fromkeys(subject.keys_like(sizes.HEADS), 1)
        odd = subject.run(single | {width: 9})
        if odd and (odd_spec := _wave_spec(odd.tensors[name])):
            fields["odd_rule"] = f"{odd_spec.odd_rule!r} if {width} % 2 else None"
        else:
            entry["requires"] = {f"{width} % 2 == 0": "the width must be even"}
        if name in self.run.model.state_dict():
            entry["notes"] = [
                "Checkpoints store this table, so a loaded one has their rounding."
            ]
        if "pad_token_id" in first_row:
            entry["notes"] = [
                "Padding tokens are not counted. They take the row of zeros, which "
                "is at "
                "position -1."
            ]
        return entry

    def alibi(self, subject: Subject) -> Config | None:
        def slopes(run: Run) -> Any:
            bias = next(
                (x.bias for x in run.attentions or [] if x.bias is not None), None
            )
            if (
                bias is None
                or bias.ndim < 3
                or bias.shape[-1] < 2
                or not bias.is_floating_point()
            ):
                return None
            last = bias.reshape(-1, *bias.shape[-2:])[:, -1]
            steps = (last[:, 1] - last[:, 0]).double().numpy()
            return steps / steps.max() if steps.min() > 0 else None

        def heads(run: Run) -> int | None:
            if (found := slopes(run)) is None:
                return None
            wanted = posenc.table(posenc.Alibi(len(found)), [1])[0]
            return (
                len(found) if np.allclose(found, wanted / wanted.max(), 0.02) else None
            )

        if not heads(self.run):
            return None
        runs = sizes.vary(subject, subject.run, sizes.HEADS)
        samples = [(run.keys, heads(run)) for run in runs]
        key = formulas.fit(subject.keys_like(sizes.HEADS), samples)
        return {"kind": "alibi"} | ({"spec": {"alibi": {"heads": key}}} if key else {})

    def softmax_scale(self, subject: Subject, runs: list[Run]) -> str | None:
        samples = []
        for run in runs:
            found = (
                x for x in run.attentions or [] if self._owns(x.module) and x.scale
            )
            first = next(found, None)
            scale = first.scale * first.gain if first and first.scale else None
            samples.append((run.keys, scale))
        heads = sizes.head_widths(subject, self.name) or ["1"]
        return formulas.fit(
            (scale for head in heads for scale in sizes.softmax_scales(subject, head)),
            samples,
        )

    def check_has_none(self) -> None:
        """Raises if the model's code or its forward pass shows an encoding."""
        classes = {
            type(module)
            for name, module in self.run.model.named_modules()
            if self._owns(name) and type(module).__module__.startswith("transformers")
        }
        code = re.sub(
            r'(?s)""".*?"""|#[^\n]*', "", "".join(map(inspect.getsource, classes))
        )
        if self.run.attentions is None:
            suspect = bool(_POSITION_CODE.search(code))
        else:
            suspect = self.run.computes_waves or any(
                map(_has_bias, self.run.attentions)
            )
        if suspect:
            raise UnexplainedError("it has an encoding that the catalog cannot measure")


def _has_bias(attention: Any) -> bool:
    bias = attention.bias
    if bias is None or not bias.is_floating_point():
        return False
    return bool(((bias.abs() > 1e-3) & (bias > -50)).any())
