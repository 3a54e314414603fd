"""Holds every entry for transformers to the whole model, on configs new to the catalog.

A refusal is not an error here, but it is counted.
"""

import contextlib
import dataclasses
import fnmatch
import inspect
import json
import re
from collections import Counter

import axes
import hollow
import inputs
import measure
import numpy as np
import posenc
import posenc.torch
import pytest
import rotary
import torch
from exceptions import MODEL_CLASSES, SEEDS
from formulas import UnexplainedError
from huggingface_hub.errors import StrictDataclassError
from scores import assert_scores_agree, assert_table_agrees
from transformers import CONFIG_MAPPING, AutoModel
from unseen_configs import saved, unseen

TYPES = sorted(CONFIG_MAPPING.keys())
# Far enough for every scaling to show, and past the lengths of `unseen`.
POSITIONS = np.array([0, 1, 2, 3, 40, 700, 3500])
# The spec follows the config here, and transformers does not. See test_models.py.
KNOWN_TO_DIFFER = {"phimoe": "long_factor"}

# Their later layers have other tokens or positions, as their notes say.
FIRST_LAYER_ONLY = {"eomt_dinov3", "sam3_vit_model"}

# A hollow model lacks these tables, so they have a test of their own.
SINUSOIDS_IN_WEIGHTS = {
    "distilbert": {"sinusoidal_pos_embds": True, "dim": 24},
    "flaubert": {"sinusoidal_embeddings": True, "emb_dim": 24},
    "xlm": {"sinusoidal_embeddings": True, "emb_dim": 24},
}

# For each type: whether it is answered, has RoPE's keys, and gets a RoPE spec.
answered = {}
swapped = {}
counts = Counter()


def describe(config, layer_type=None, layer=None):
    with contextlib.suppress(posenc.InvalidArgumentError):
        return posenc.describe_model(config, layer_type, layer=layer)
    return None


def patch_positions(answer, run, tokens):
    """The coordinates that the answer's note and merge size describe."""
    for order, note in axes.ORDERS.items():
        merged = order.startswith("merged")
        found = axes.coordinates(order, run, tokens) if note in answer.notes else None
        if found is not None and merged == (answer.merge_size > 1):
            return found
    raise AssertionError("the answer does not say what a position is")


def angles(run):
    return [rotary.rotation_of(x).turns.tobytes() for x in rotary.groups(run).values()]


def run_at_far_positions(subject, changes, three_axes):
    """A run, and its positions if the model takes any."""
    takes = "position_ids" in inspect.signature(subject.model.forward).parameters
    positions = (
        np.stack([POSITIONS, POSITIONS[::-1] // 2, POSITIONS % 7], 1)
        if three_axes
        else POSITIONS
    )
    ids = torch.from_numpy(positions.T[:, None] if three_axes else positions[None])
    if takes and "input_ids" in inspect.signature(subject.model.forward).parameters:
        run = subject.run(changes, position_ids=ids)
        near = subject.run(changes)
        if run and near and not run.stack("decoder") and angles(run) != angles(near):
            return run, positions
    return subject.run(changes), None


def check_rotation(config, run, attention, positions):
    stack = run.stack(attention.module)
    answer = describe(config, stack or None, None if stack else attention.layer)
    query, key = attention.query or attention.key, attention.key or attention.query
    if answer is None and not stack and query:  # It may not know the layers.
        answer = describe(config, rotary.group_of(run, attention) or None)
    if answer is None:
        return "refused"
    if query is None:
        assert answer.kind != "rotary", f"{attention.module} does not rotate"
        return "checked"
    assert answer.kind == "rotary" and answer.spec, f"{attention.module} rotates"
    spec, tokens = answer.spec, len(query.turns)
    if spec.axes and spec.axes.split in ("restarted", "dealt"):
        positions = patch_positions(answer, run, tokens)
    elif positions is None or len(positions) != tokens:
        positions = np.arange(tokens)
    if np.isnan(positions).any():  # A class token with learned angles.
        query, key = (
            type(x)(x.head_dim, x.start, x.pairs, x.turns[1:], x.matrix[1:])
            for x in (query, key)
        )
        positions = positions[1:]
    if any("llama_4_scaling_beta" in note for note in answer.notes):
        block = run.loaded.rope_parameters
        steps = positions // block["original_max_position_embeddings"]
        gain = 1 + block["llama_4_scaling_beta"] * np.log1p(steps)
        query = dataclasses.replace(query, matrix=query.matrix / gain[:, None, None])
    assert_table_agrees(spec, query, positions)
    scales = attention.scale and attention.scale * attention.gain, answer.softmax_scale
    if not (all(scales) and attention.query and attention.key) or len(key.turns) != len(
        query.turns
    ):
        key, scales = query, (1, (abs(query.turns[0, 0]) / amplitude(spec)) ** 2)
    assert_scores_agree(spec, query, key, positions, *scales)
    return "checked"


def amplitude(spec):
    return float(
        posenc.table(spec, np.zeros((1, len(spec.axes.pairs))) if spec.axes else [0])[
            0, 0, 0
        ]
    )


def check_tables(config, run, stack):
    """The tensors and their sizes, and the rows of sinusoids."""
    answer = describe(config, stack or None)
    if answer is None:
        return "refused"
    for tensor in answer.tensors:
        found = [
            x
            for name, x in run.tensors.items()
            if fnmatch.fnmatch(name, tensor.name + "*")
        ]
        assert found, f"there is no {tensor.name}"
        assert not tensor.shape or tuple(found[0].shape) == tensor.shape, tensor
        if tensor.first_row is not None and tensor.name in run.lookups:
            assert run.lookups[tensor.name].flatten()[0] == tensor.first_row
    own = {name: x for name, x in run.tensors.items() if run.stack(name) == stack}
    trained = [
        name
        for name, x in own.items()
        if re.search(r"wpe|pos\w*_emb|embed_pos|rel\w*_(bias|pos)", name)
        and x.is_floating_point()
    ]
    if answer.kind == "none":
        assert (
            not trained
            and not run.loaded.sub_configs
            or rotary.groups(run) == {} == dict.fromkeys(trained)
        )
    in_weights = config["model_type"] in SINUSOIDS_IN_WEIGHTS
    if isinstance(answer.spec, posenc.Sinusoidal) and not in_weights:
        # A model with an amplitude applies it as it reads its table.
        ours = posenc.table(answer.spec, range(5)) / (answer.spec.amplitude or 1)
        first = int(answer.spec.position_offset)
        tables = (
            x.squeeze(0)[first : first + 5].detach() for x in own.values() if x.ndim > 1
        )
        assert any(
            x.shape == ours.shape and np.allclose(x, ours, atol=1e-5) for x in tables
        )
    return "checked"


def check(subject, changes, config):
    whole = describe(config)
    splits = {spec.axes.split for spec in specs(config) if spec.axes}
    three_axes = bool(splits & {"sections", "interleaved"})
    run, positions = run_at_far_positions(subject, changes, three_axes)
    run = run or subject.build(changes)
    outcomes = []
    if rotary.groups(run):
        turning = {each.layer for each in run.attentions if rotary.rotation_of(each)}
        seen = [
            x for x in run.attentions if rotary.rotation_of(x) or x.layer not in turning
        ]
        seen = seen[: 1 if config["model_type"] in FIRST_LAYER_ONLY else None]
        outcomes += [check_rotation(config, run, each, positions) for each in seen]
        for group in whole.layers if whole else ():
            # HRM's saved config counts each pass through a layer.
            ran = [
                i
                for i in group.layers
                if i <= max(turning)
                or not group.spec
                or config["model_type"] != "hrm_text"
            ]
            assert all((i in turning) == (group.spec is not None) for i in ran)
    elif whole and run.attentions is not None and not run.loaded.sub_configs:
        assert whole.kind != "rotary", "it does not rotate"
    stacks = ["encoder", "decoder"] if run.stack("encoder") else [""]
    outcomes += [check_tables(config, run, stack) for stack in stacks]
    counts.update(["refused" if "refused" in outcomes else "checked"])
    return "refused" not in outcomes


def check_swap(subject):
    """After swap_encoding, every layer turns its queries and keys as it did before."""
    run = subject.run({}, inputs.TOKENS + 1)  # A model of its own.
    if not (run and rotary.groups(run)):
        return
    kind, before = subject.cls.model_type, run.attentions
    if any(
        x.axes and x.axes.split in ("restarted", "dealt") for x in specs(run.loaded)
    ):
        return  # Vision towers are left alone.
    try:
        posenc.torch.swap_encoding(run.model, 16)
    except posenc.Error as error:
        print("swap_encoding:", error)
        swapped[kind] = False
        return
    run.forward(run.arguments)
    for old, new in zip(before, run.attentions, strict=True):
        for one, other in ((old.query, new.query), (old.key, new.key)):
            assert (one is None) == (other is None)
            if one:
                np.testing.assert_allclose(other.matrix, one.matrix, atol=1e-4)
    swapped[kind] = True


def specs(config):
    answer = describe(config)
    found = [answer.spec, *(group.spec for group in answer.layers)] if answer else []
    return [spec for spec in found if isinstance(spec, posenc.Rotary)]


def encoding_of(answer):
    return answer.spec, answer.kind, answer.layers, [x.shape for x in answer.tensors]


def check_parts(cls, config):
    """A wrapper's answer for each part is that part's own, as transformers reads it."""
    loaded = hollow.load(cls, config)
    for key in cls.sub_configs:
        part = vars(loaded).get(key)
        inside = describe(config, key.removesuffix("_config"))
        listed = part and CONFIG_MAPPING.get(part.model_type, None) is type(part)
        alone = listed and describe(json.loads(part.to_json_string(use_diff=False)))
        if inside and alone:
            assert encoding_of(inside) == encoding_of(alone), key


def has_rope(config):
    parts = (vars(config).get(key) for key in config.sub_configs)
    return bool(vars(config).get("rope_parameters")) or any(
        has_rope(x) for x in parts if x
    )


def serves_rope(config, answer):
    answers = [answer, *(describe(config, name) for name in answer.layer_types)]
    return any(isinstance(each.spec, posenc.Rotary) for each in answers if each)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", TYPES)
def test_no_answer_is_wrong(kind):
    cls, seed = CONFIG_MAPPING[kind], SEEDS.get(kind, {})
    try:
        loaded = hollow.load(cls, seed)
    except Exception:  # A wrapper that has no default parts.
        loaded = None
    config = json.loads(loaded.to_json_string()) if loaded else {"model_type": kind}
    config["model_type"] = kind
    answer = describe(config)
    answered[kind] = (
        answer is not None,
        bool(loaded and has_rope(loaded)),
        bool(answer and serves_rope(config, answer)),
    )
    if answer is None or loaded is None:  # MusicGen is in test_models.py.
        return
    if cls.sub_configs:
        check_parts(cls, config)
        bare = {
            key: {"model_type": config[key].get("model_type")}
            for key in cls.sub_configs
            if config.get(key)
        }
        with contextlib.suppress(ValueError, KeyError, StrictDataclassError):
            check_parts(cls, {"model_type": kind} | bare)
        if not vars(loaded).get("rope_parameters") or "text_config" in config:
            return
    try:
        subject = measure.find_subject(
            cls, hollow.model_classes(cls, MODEL_CLASSES.get(kind)), seed
        )
    except UnexplainedError:
        assert (
            "same_as" in measure.EXCEPTIONS[kind]
            or measure.EXCEPTIONS[kind]["unmeasured"]
        )
        return
    assert check(subject, {}, saved(subject) | {"model_type": kind}), (
        "its own saved config is refused"
    )
    if subject.run({}):
        measure.shrink(subject)
        check_swap(subject)
    for index, changes in enumerate(unseen(subject)):
        if KNOWN_TO_DIFFER.get(kind, "nothing") in json.dumps(changes):
            continue
        config = saved(subject, changes) if index % 3 == 2 else subject.base | changes
        print(json.dumps(config | {"model_type": kind}))
        check(subject, changes, config | {"model_type": kind})


@pytest.mark.parametrize("kind", SINUSOIDS_IN_WEIGHTS)
def test_sinusoids_in_weights_agree(kind):
    config = CONFIG_MAPPING[kind](n_heads=2, n_layers=1, **SINUSOIDS_IN_WEIGHTS[kind])
    weights = AutoModel.from_config(config).state_dict()
    [theirs] = (x for name, x in weights.items() if "position_embeddings" in name)
    ours = posenc.table(posenc.resolve_model(config), range(len(theirs)))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_enough_types_are_answered(report):
    if len(answered) < len(TYPES):
        pytest.skip("the count of answered types needs every type's test to run first")
    refused = [kind for kind, (answer, _, _) in answered.items() if not answer]
    rope = [kind for kind, (_, has, serves) in answered.items() if has or serves]
    unserved = [kind for kind in rope if not answered[kind][2]]
    heading = "transformers' types:"
    report(
        heading,
        f"{len(TYPES) - len(refused)} of {len(TYPES)} answered. Not: "
        f"{' '.join(refused)}",
    )
    report(
        heading,
        f"{len(rope) - len(unserved)} of {len(rope)} with RoPE served. Not: "
        f"{' '.join(unserved)}",
    )
    report(
        heading,
        f"Configs: {counts['checked']} agree, and {counts['refused']} are refused",
    )
    unswapped = [kind for kind, done in swapped.items() if not done]
    report(
        heading,
        f"{sum(swapped.values())} of {len(swapped)} swapped. Not: "
        f"{' '.join(unswapped)}",
    )
    assert len(TYPES) - len(refused) >= 620
    assert len(rope) - len(unserved) >= 265
