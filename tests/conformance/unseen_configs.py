"""Seeded configs for any model_type, with values that the generator never uses.

Many are not valid for their type. The check uses those that transformers runs.
"""

import json
import random

import rotary
from variations import scaling_block

ORIGINAL = "original_max_position_embeddings"
SCALINGS = ["default", "linear", "dynamic", "llama3", "yarn", "longrope"]


def saved(subject, changes=None):
    """The config as transformers would write it."""
    return json.loads(subject.load(changes or {}).to_json_string())


def _sizes(rng, subject):
    heads, head = rng.choice([2, 6]), 16 * rng.choice([3, 5, 6])
    values = {
        r"attention_heads$|^n_heads?$|^num_heads$|key_value_heads$": heads,
        r"^hidden_size$|^d_model$|^n_embd$|^embed_dim$|^dim$": heads * head,
        r"^head_dim$|^global_head_dim$": rng.choice([head, 16 * rng.randint(2, 7)]),
        r"^qk_rope_head_dim$|^rotary_dim$": 8 * rng.randint(1, 3),
        r"^qk_nope_head_dim$|^query_pre_attn_scalar$": 8 * rng.randint(3, 9),
        r"^max_position_embeddings$|^n_positions$": rng.randint(900, 3000),
        r"^attention_multiplier$|^embedding_multiplier$": rng.uniform(0.1, 3),
        r"^relative_attention_num_buckets$": rng.choice([16, 48]),
        r"^pad_token_id$": 2,
        r"^patch_size$": rng.choice([7, 8]),
    }
    return {
        key: value
        for pattern, value in values.items()
        for key in subject.keys_like(pattern)
        if isinstance(subject.defaults[key], int | float)
        or (subject.defaults[key] is None and "head" in key and rng.random() < 0.5)
    }


def _switches(rng, subject):
    words = r"rope|rotary|alibi|pos|relative|sinus|scale_emb|use_sliding_window|_abs"
    flags = [
        key
        for key in subject.keys_like(words)
        if isinstance(subject.defaults[key], bool)
    ]
    changes = {key: rng.random() < 0.5 for key in flags}
    for key in subject.keys_like("^position_embeddings?_type$"):
        changes[key] = rng.choice(
            ["rotary", "rope", "relative", "relative_key", "absolute"]
        )
    return changes


def _layers(rng, subject):
    count = rng.randint(5, 7)
    changes = subject.layer_counts(count)
    usual = vars(subject.load({}))
    for key in subject.keys_like(
        "_pattern$|_interval$|_every_n_layers$|^max_window_layers$"
    ):
        if isinstance(subject.defaults[key], int):
            changes[key] = rng.randint(2, 4)
    for key in subject.keys_like("layer_types$|^no_rope_layers$|^layer_rope_theta$"):
        if usual.get(key) and (key in subject.base or rng.random() < 0.5):
            choices = sorted(set(usual[key])) + ([0, 3e4] if "theta" in key else [])
            changes[key] = [*rng.choices(choices, k=count - 1), usual[key][-1]]
    return changes


def _rope(rng, subject, changes, pairs):
    """RoPE's keys, in the old spelling or the new."""
    loaded = subject.load(changes)
    blocks = rotary.blocks(loaded) if loaded else {}
    if not any(blocks.values()):
        return {key: rng.uniform(50, 1e5) for key in subject.keys_like("^rope_theta$")}

    def new_block(usual):
        scaling = rng.choice(SCALINGS)
        length = vars(loaded).get("max_position_embeddings") or 2048
        block = scaling_block(
            rng, subject.cls.model_type, scaling, pairs, length, rng.random() < 0.3
        )
        if scaling in ("llama3", "yarn", "longrope"):
            block.setdefault(ORIGINAL, length // 2)
        if rng.random() < 0.7:
            side = rng.randint(1, max(1, pairs // 3))
            sections = [side, side, pairs - 2 * side]
            if "mrope_section" in subject.source or "_vl" in subject.cls.model_type:
                block["mrope_section"] = sections
        kept = {
            key: usual[key]
            for key in ("partial_rotary_factor", "llama_4_scaling_beta")
            if key in usual
        }
        return (
            block | kept | {"rope_type": scaling, "rope_theta": rng.uniform(1e3, 2e6)}
        )

    if "" not in blocks:
        if rng.random() < 0.5:
            return {
                "rope_parameters": {name: new_block(x) for name, x in blocks.items()}
            }
        bases = {
            key: rng.uniform(1e3, 1e6)
            for key in subject.keys_like("rope_theta$|base_freq$")
        }
        return bases | {
            "rope_scaling": {"rope_type": "yarn", "factor": 5.0, ORIGINAL: 200}
        }
    block = new_block(blocks[""])
    if blocks[""].get("rope_type") == "axial":
        block = {"rope_type": "axial", "rope_theta": block["rope_theta"]}
    if rng.random() < 0.5:
        return {"rope_parameters": block}
    top = {
        key: block.pop(key)
        for key in ("rope_theta", "partial_rotary_factor")
        if key in block
    }
    block[rng.choice(["type", "rope_type"])] = block.pop("rope_type")
    return top | {"rope_scaling": block}


def unseen(subject):
    """Changes to the subject's base config, which transformers runs or builds."""
    rng = random.Random(subject.cls.model_type)
    observe = subject.run if subject.run({}) else subject.build
    for _ in range(3):
        changes = {}
        for draw in (_layers, _switches, _sizes):
            more = changes | draw(rng, subject)
            changes = more if observe(more) else changes
        yield changes
        run = observe(changes)
        turning = [rotary.rotation_of(each) for each in rotary.groups(run).values()]
        for _ in range(2 if turning else 0):
            more = changes | _rope(rng, subject, changes, len(turning[-1].pairs))
            if observe(more):
                yield more
