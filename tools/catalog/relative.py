"""Finds the rule by which a model indexes its table of relative positions."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import formulas
import numpy as np
import posenc
import sizes
from hollow import Config
from subject import Run, Subject
from torch import Tensor

_TOKENS = 150
_KEYS = (
    r"attention_(num|max)|max_relative|position_buckets|(left|right)_max|max_pos|"
    r"window_size|(image|patch)_size"
)
_DEBERTA_RANGE = (
    "max_relative_positions if max_relative_positions > 0 else max_position_embeddings"
)
_DEBERTA_CLIPPING = {
    "before": _DEBERTA_RANGE,
    "after": f"({_DEBERTA_RANGE}) - 1",
    "query_minus_key": "True",
}


def _candidates(subject: Subject) -> Iterator[Config]:
    for stack in ("'encoder'", "'decoder'"):
        for distance in ("relative_attention_max_distance", "128"):
            buckets = "relative_attention_num_buckets"
            yield {
                "t5_buckets": {
                    "stack": stack,
                    "buckets": buckets,
                    "max_distance": distance,
                }
            }
    for rule in (
        {
            "clipped": {
                "before": "left_max_position_embeddings",
                "after": "right_max_position_embeddings",
            }
        },
        {
            "clipped": {
                "before": "max_pos_emb",
                "after": "max_pos_emb",
                "query_minus_key": "True",
            }
        },
        {
            "log_buckets": {
                "if": "position_buckets > 0",
                "buckets": "position_buckets",
                "max_distance": _DEBERTA_RANGE,
            },
            "clipped": _DEBERTA_CLIPPING | {"if": "position_buckets <= 0"},
        },
        {"clipped": _DEBERTA_CLIPPING},
        {"window": {"shape": "[window_size, window_size]"}},
        {"window": {"shape": "cells(image_size, patch_size)", "class_token": "True"}},
    ):
        yield {"relative_index": rule}


def _fill(template: Any, keys: Any) -> Any:
    if isinstance(template, dict):
        if not formulas.evaluate(template.get("if", "True"), keys):
            return None
        filled = {
            name: _fill(value, keys) for name, value in template.items() if name != "if"
        }
        return {name: value for name, value in filled.items() if value is not None}
    return formulas.evaluate(template, keys)


def _formulas(template: Any) -> list[str]:
    if isinstance(template, dict):
        return [each for value in template.values() for each in _formulas(value)]
    return [f"({template})"]


def _equals(spec: posenc.Spec, indices: Tensor) -> bool:
    if isinstance(getattr(spec, "rule", None), posenc.WindowOffsets):
        return np.array_equal(posenc.table(spec), indices.flatten())
    if indices.ndim < 2:
        return False
    matrix = indices[(0,) * (indices.ndim - 2)].numpy()
    query, key = np.indices(matrix.shape)
    return np.array_equal(posenc.table(spec, (key - query).flatten()), matrix.flatten())


def _gives(template: Config, run: Run) -> bool:
    """Whether the spec gives indices that the model used."""
    if not formulas.names(" + ".join(_formulas(template))) <= run.keys.keys():
        return False
    filled = _fill(template, run.keys)
    used = [*run.lookups.values(), *run.indices[:8]]
    with contextlib.suppress(posenc.InvalidArgumentError):
        if "t5_buckets" in filled:
            spec: posenc.Spec = posenc.T5Buckets(**filled["t5_buckets"])
        else:
            spec = posenc.Spec.from_json(json.dumps(filled))
        return any(_equals(spec, indices) for indices in used)
    return False


def find_rule(subject: Subject, tables: list[str]) -> Config:
    """The catalog's fields for a spec, or nothing."""

    def gives(template: Config, run: Run) -> bool:
        own = {name: rows for name, rows in run.lookups.items() if name in tables}
        return _gives(template, dataclasses.replace(run, lookups=own))

    base = subject.run({}, _TOKENS)
    fitting = [x for x in _candidates(subject) if base and gives(x, base)]
    if fitting:
        runs = sizes.vary(subject, lambda changes: subject.run(changes, _TOKENS), _KEYS)
        fitting = [x for x in fitting if all(gives(x, run) for run in runs)]
    return {"spec": fitting[0]} if fitting else {}
