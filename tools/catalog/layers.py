"""Measures which layers of a model rotate, and which type each layer has."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping
from typing import Any

import formulas
import rotary
from hollow import Config
from subject import Run, Subject

# Lists with an entry for each layer, which may decide whether it rotates.
LISTS = ["layer_types", "no_rope_layers", "layer_rope_theta", "mlp_layer_types"]
OLD_TYPES = ["attention", "mamba"]

Samples = list[tuple[Mapping[str, Any], Any]]


def _count_key(subject: Subject) -> str | None:
    keys = subject.layer_counts(1)
    usual = subject.key("num_hidden_layers")
    return usual if usual in keys else next(iter(keys)) if len(keys) == 1 else None


def _list(loaded: Any, name: str) -> list[Any] | None:
    value = vars(loaded).get(name) if loaded else None
    return list(value) if isinstance(value, list | tuple) else None


def _rotating(run: Run) -> set[int | None]:
    found = (x for x in run.attentions or [] if run.stack(x.module) != "indexer")
    return {each.layer for each in found if rotary.rotation_of(each)}


def _other_configs(subject: Subject, count: str) -> Iterator[Config]:
    """The default, and then each small key changed, also with each switch flipped."""
    keys = subject.keys_like("layer|window|pattern|interval|every|period|offset|rope")
    switches = [
        {key: not subject.defaults[key]}
        for key in keys
        if isinstance(subject.defaults[key], bool)
    ]
    for start in [{}, *switches]:
        for number in (subject.defaults[count], 13, 14, 15, 30):
            yield start | {count: number}
        for key in keys:
            value = subject.defaults[key]
            others = (
                [[1, 4], 5]
                if value is None
                else [value + 1, value + 3, 2, None]
                if type(value) is int
                else []
            )
            for other in others if key != count and key not in LISTS else ():
                yield start | {count: 30, key: other}


def _conditions(subject: Subject, count: str) -> Iterator[str]:
    """Ways to choose some of the layers."""
    numbers = [key for key, value in subject.defaults.items() if type(value) is int]
    numbers = [
        key
        for key in numbers
        if key in subject.keys_like("layer|pattern|interval|period|offset")
    ]
    yield "True"
    for period in [*numbers, *map(str, range(2, 9))]:
        for rule in (
            f"(layer + 1) % {period} == 0",
            f"layer % {period} == 0",
            f"({count} - 1 - layer) % {period} == 0",
            *(f"layer % {period} == {offset}" for offset in numbers),
        ):
            yield rule
            yield f"{rule} or layer == {count} - 1"
            yield f"{rule} or layer == 0"
            yield f"{rule} or sliding_window is None"
    windowed = "use_sliding_window and not sliding_window is None"
    yield "sliding_window is None"
    yield from (
        f"layer in ({key} or [])" for key in subject.keys_like("ind[ie]|idx|ids$")
    )
    yield from (f"{key} is None or layer in {key}" for key in subject.keys_like("idx"))
    for switch in (windowed, "use_sliding_window", "not sliding_window is None"):
        yield switch
        yield f"{switch} and layer >= max_window_layers"
        yield f"{switch} and not no_rope_layers[layer]"
        yield f"{switch} and layer % 2 == 0 and layer < max_window_layers"
    yield "no_rope_layers[layer]"


def _default_list(subject: Subject, name: str, count: str) -> str | None:
    """A formula for the entries of a list that the config leaves out."""
    samples: Samples = []
    for changes in _other_configs(subject, count):
        loaded = subject.load(changes)
        lists = {"no_rope_layers": _list(loaded, "no_rope_layers")}
        for layer, value in enumerate(_list(loaded, name) or []):
            value = int(bool(value)) if name == "layer_rope_theta" else value
            samples.append(({**subject.keys(changes), **lists, "layer": layer}, value))
    values = sorted({value for _, value in samples})
    if len(values) == 1:
        return repr(values[0])
    return formulas.fit(
        (
            f"{one!r} if {condition} else {other!r}"
            for condition in _conditions(subject, count)
            if len(values) == 2 and name not in condition
            for one, other in (values, values[::-1])
        ),
        samples,
    )


def _shuffled(subject: Subject, count: str) -> Iterator[Config]:
    """Configs of 8 layers with lists of their own."""
    usual = subject.load({})
    rng = random.Random(0)
    lists = {name: _list(usual, name) for name in LISTS}
    for extra in ({}, {"sliding_window": None}, {"use_sliding_window": True}):
        if extra.keys() <= subject.defaults.keys():
            changes = {
                name: [*rng.sample((sorted(set(values)) * 7)[:7], 7), values[-1]]
                for name, values in lists.items()
                if values and name in subject.defaults
            }
            yield extra | changes | {count: 8}


def measure(subject: Subject) -> Config:
    """The catalog's `layers` and `lists`."""
    count = _count_key(subject)
    if count is None:
        return {}
    full_size = {
        count: len(
            subject.base.get("layer_types") or subject.base.get("mlp_layer_types") or ()
        )
        or subject.defaults[count]
    }
    sized = Subject(subject.cls, subject.model, subject.base | full_size)
    full = sized.run({})
    if full is None or full.stack("decoder"):
        return {}
    runs = [full, *filter(None, map(subject.run, _shuffled(sized, count)))]
    samples: Samples = [
        (
            {
                **run.keys,
                **{name: _list(run.loaded, name) for name in LISTS},
                "layer": i,
            },
            i in _rotating(run),
        )
        for run in runs
        for i in range(run.keys[count])
    ]
    entry: Config = {"count": count}
    types = {
        keys["layer_types"][keys["layer"]] for keys, _ in samples if keys["layer_types"]
    }
    turning = {
        keys["layer_types"][keys["layer"]] for keys, turns in samples if turns and types
    }
    for old in OLD_TYPES if types else ():
        renamed = _list(sized.load({count: 2, "layer_types": [old] * 2}), "layer_types")
        if renamed and renamed[0] != old and renamed[0] in turning:
            turning.add(old)
    by_type = [f"layer_types[layer] in {sorted(turning)}"]
    sliding = "layer_types[layer] == 'sliding_attention'"
    rule = formulas.fit(
        [
            "True",
            "no_rope_layers[layer] != 0",
            "layer_rope_theta[layer] != 0",
            *by_type,
            *(f"layer in ({key} or [])" for key in subject.keys_like("_indices$")),
            sliding,
            f"sliding_window is None or {sliding}",
            f"not sliding_window is None and {sliding}",
            f"{sliding} or mlp_layer_types[layer] == 'dense'",
        ],
        samples,
    )
    if rule:
        entry["rotates"] = rule
    if "" not in rotary.blocks(full.loaded):
        entry["types"] = "layer_types"
    used = {"layer_types"} if types else set()
    used |= formulas.names(rule or "0") & set(LISTS)
    seeded = {*LISTS, *subject.keys_like("_indices$")}
    sized.base = {key: value for key, value in sized.base.items() if key not in seeded}
    sized.base.pop("sliding_window", None)
    lists = {name: _default_list(sized, name, count) for name in sorted(used)}
    if "no_rope_layers" in (lists.get("layer_types") or ""):
        lists["no_rope_layers"] = _default_list(sized, "no_rope_layers", count)
    lists = {name: formula for name, formula in lists.items() if formula}
    return {"layers": entry} | ({"lists": lists} if lists else {})
