"""The keys that set a model's sizes and scales, and formulas to try for them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import formulas
from hollow import Config
from subject import Run, Subject

T = TypeVar("T")

WIDTHS = r"hidden_size$|^d_model$|^embed_dim$|^n_embd$|^dim$|^hidden_dim$|^emb_dim$"
HEADS = r"attention_heads$|^n_heads?$|^num_heads$"
HEAD_DIMS = r"head_dim$|^head_size$|^kv_channels$|^d_kv$|^rotary_dim$"
SCALES = (
    r"query_pre_attn_scalar|(attention|attn|embedding|key)_multiplier|scale_emb|"
    r"qk_scale|scale_attn|^scale_qk|attn_scale|attention_scale"
)


def grouped(formula: str) -> str:
    return formula if re.fullmatch(r"[\w.]+", formula) else f"({formula})"


def _changes(subject: Subject, key: str) -> Iterator[Config]:
    """Ways to give `key` another value."""
    keys = subject.keys({})
    value = keys[key]
    if isinstance(value, bool):
        yield {key: not value}
    elif isinstance(value, float):
        yield {key: value * 1.5}
    elif value is None:
        derived = vars(subject.load({})).get(key)
        for other in (
            (2 * derived, derived // 2) if isinstance(derived, int) else (32, 64, 256)
        ):
            yield {key: other}
    elif isinstance(value, int):
        for other in (
            (2 * value, value // 2) if value > 0 else (3,) if value == 0 else (64,)
        ):
            yield {key: other}
            # Without grouped queries, every head has a key head.
            shared = (
                subject.keys_like("key_value_heads$") if re.search(HEADS, key) else []
            )
            if shared:
                yield {key: other} | dict.fromkeys(shared, other)
    elif isinstance(value, list) and value and all(isinstance(x, int) for x in value):
        yield {key: [2 * each for each in value]}


def vary(
    subject: Subject,
    observe: Callable[[Config], T | None],
    pattern: str = "|".join([WIDTHS, HEADS, HEAD_DIMS, SCALES]),
) -> list[T]:
    """What `observe` gives for the base config, and with each matching key changed."""
    found = [observe({})]
    for key in subject.keys_like(pattern):
        found.append(next(filter(None, map(observe, _changes(subject, key))), None))
    if re.search(pattern, "head_dim"):
        if "head_dim" in subject.defaults:
            found.append(observe({"head_dim": None}))
        elif (
            "head_dim" not in subject.cls.attribute_map
        ):  # Many models read it without declaring it.
            found.append(
                next(
                    filter(
                        None, (observe({"head_dim": n}) for n in _other_heads(subject))
                    ),
                    None,
                )
            )
        # A width and a number of heads that only go together.
        both = [subject.key("hidden_size"), subject.key("num_attention_heads")]
        keys = subject.keys({})
        if all(isinstance(keys.get(key), int) for key in both):
            found.append(observe({key: 2 * keys[key] for key in both}))
    return [each for each in found if each is not None]


def _other_heads(subject: Subject) -> list[int]:
    keys = subject.keys({})
    quotient = formulas.evaluate(
        f"{subject.key('hidden_size')} // {subject.key('num_attention_heads')}", keys
    )
    return [2 * quotient] if quotient else []


def _own_first(keys: list[str], stack: str) -> list[str]:
    return sorted(keys, key=lambda key: (not (stack and stack in key), len(key)))


def widths(subject: Subject, stack: str) -> list[str]:
    return _own_first(subject.keys_like(WIDTHS), stack)


def head_widths(subject: Subject, stack: str) -> list[str]:
    heads = _own_first(subject.keys_like(HEADS), stack)
    quotients = [
        f"{w} // {h}" for w, h in itertools.product(widths(subject, stack), heads)
    ]
    keys = [key for key in subject.keys_like(HEAD_DIMS) if key != "rotary_dim"]
    keys.sort(key=lambda key: key != "qk_rope_head_dim")
    return [
        *(key for key in keys if subject.defaults[key]),
        *quotients,
        *(
            f"{key} or {q}"
            for key in dict.fromkeys([*keys, "head_dim"])
            for q in quotients
        ),
        *keys,
        *(f"2 * {quotient}" for quotient in quotients),
    ]


def softmax_scales(subject: Subject, head: str) -> list[str]:
    usual = f"{grouped(head)} ** -0.5"
    found = [usual, "1", f"1 / {grouped(head)}", f"({grouped(head)} / 2) ** -0.5"]
    for key in subject.keys_like(SCALES):
        found += [key, f"{key} ** -0.5", f"{key} * {usual}", f"{key} or {usual}"]
        found += [f"{usual} if {key} else 1"]
    return found


def embedding_scale(subject: Subject, stack: str, runs: list[Run]) -> str | None:
    roots = [f"{width} ** 0.5" for width in widths(subject, stack)]
    candidates = ["1", *roots]
    for key in subject.keys_like(SCALES):
        candidates += [key, *(f"{root} if {key} else 1" for root in roots)]
    samples = [(run.keys, run.embedding_scales.get(stack)) for run in runs]
    return formulas.fit(candidates, samples)


def max_length(subject: Subject, stack: str) -> str | None:
    side = "target" if stack == "decoder" else "source"
    names = [
        f"max_{side}_positions",
        f"max_{stack}_position_embeddings",
        subject.key("max_position_embeddings"),
        "max_seq_len",
    ]
    lengths = (name for name in names if isinstance(subject.defaults.get(name), int))
    return next((name for name in lengths if subject.defaults[name] > 0), None)
