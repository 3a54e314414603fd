"""Measures one transformers model_type, and gives its entry in the catalog."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

import formulas
import hollow
import layers
import parts
import relative
import rotary
import sizes
import tables
from exceptions import EXCEPTIONS, MODEL_CLASSES, SEEDS
from formulas import UnexplainedError
from hollow import Config
from subject import Run, Subject, plain
from torch import nn
from transformers import PreTrainedConfig

# Keys that may change an encoding.
_POSITION_KEY = (
    r"rope|rotary|alibi|nope|theta|(^|_)(pos|rel|abs)(_|$)|position|relative|sinus|"
    r"absolute"
)
# Keys that a default config may leave empty, although the model needs them.
_NEEDED = r"expert|vocab_size|intermediate_size|prediction_length|^n_group|topk_group"
# The fields of an entry that hold no formulas.
_PLAIN_FIELDS = (
    "aliases allowed default_part defaults errors kind known name notes parts "
    "reason refusal rope same_as"
).split()
_NO_MODEL = "transformers builds no model from its default config"
# As IsPositionKey in core/models/model.cc.
_REFUSED_IF_UNKNOWN = r"(^|[_.])(m?rope|rotary|alibi)([_.]|$)"
_MAIN_KIND_FIRST = ["learned", "relative", "convolutional"]


def _subjects(
    cls: type[PreTrainedConfig], models: list[type[nn.Module]], seed: Config
) -> Iterator[Subject]:
    for model in models:
        subject = Subject(cls, model, seed)
        image, patch = (
            subject.defaults.get(key) for key in ("image_size", "patch_size")
        )
        if type(image) is type(patch) is int and image > 16 * patch >= 128:
            yield Subject(cls, model, {"image_size": 8 * patch} | seed)
        yield subject
        empty = [
            key for key in subject.keys_like(_NEEDED) if subject.defaults[key] is None
        ]
        counts = {key: 1 if re.search("group|tok|top", key) else 16 for key in empty}
        yield Subject(cls, model, counts | seed)
        yield Subject(cls, model, counts | {"head_dim": 64} | seed)


def find_subject(
    cls: type[PreTrainedConfig],
    models: list[type[nn.Module]],
    seed: Config,
    runs: bool = True,
) -> Subject:
    """A model that runs if there is one, and else one that builds."""
    subjects = list(_subjects(cls, models, seed))
    for attempt in (Subject.run, Subject.build)[0 if runs else 1 :]:
        for subject in subjects:
            if attempt(subject, {}):
                return subject
    errors = "".join(subject.error for subject in subjects)
    raise UnexplainedError(_NO_MODEL, errors)


def _summary(run: Run) -> Any:
    """Equal for two runs with the same encodings."""
    turns = {
        name: (rotation.pairs.tobytes(), rotation.turns.round(9).tobytes())
        for name, attention in rotary.groups(run).items()
        if (rotation := rotary.rotation_of(attention))
    }
    modules = {type(module).__name__ for module in run.model.modules()}
    stacks = [tables.Stack(run, name, []) for name in ("", "encoder", "decoder")]
    return (
        turns,
        {each.layer for each in run.attentions or [] if rotary.rotation_of(each)},
        [(stack.weights(), stack.wave_tables()) for stack in stacks],
        sorted(name for name in modules if re.search("Pos|Sin[eu]|Rel", name)),
        [
            rows.flatten()[:999].tolist()
            for name, rows in run.lookups.items()
            if re.search("pos|rel|dist", name)
        ],
        run.computes_waves,
    )


def shrink(subject: Subject) -> None:
    """Makes the base config smaller, as far as that keeps every kind of layer."""

    def shape(run: Run) -> Any:
        turns, _, stacks, *_ = _summary(run)
        kinds = {re.sub(r"\d+", "", name) for weights, _ in stacks for name in weights}
        return turns, kinds, bool(run.attentions)

    full = subject.run({})
    assert full is not None
    keys = subject.keys({})
    width, heads = subject.key("hidden_size"), subject.key("num_attention_heads")
    trials = [[subject.layer_counts(count) for count in (2, 4, 6, 8)]]
    with contextlib.suppress(KeyError, TypeError):
        small = dict.fromkeys(subject.keys_like("^num_key_value_heads$"), 4)
        trials.append([small | {heads: 4, width: 4 * (keys[width] // keys[heads])}])
    for trial in trials:
        for changes in trial:
            if (run := subject.run(changes)) and shape(run) == shape(full):
                subject.base = subject.base | changes
                break


def _other_encoding(
    subject: Subject, stack: tables.Stack, tensors: list[Config]
) -> Config | None:
    found = stack.alibi(subject) or stack.sinusoidal(subject)
    kinds = {tensor["kind"] for tensor in tensors}
    if "relative" in kinds and stack.run.attentions is not None:
        names = [name for name, kind in stack.weights().items() if kind == "relative"]
        if rule := relative.find_rule(subject, names):
            return {"kind": "relative"} | rule
    if "relative" in kinds and len(found or {}) < 2 and "learned" not in kinds:
        return {"kind": "relative"}  # Its sinusoids are those of distances.
    if found and (len(found) > 1 or "learned" not in kinds):
        return found
    return next(({"kind": kind} for kind in _MAIN_KIND_FIRST if kind in kinds), None)


def _encodings(subject: Subject, run: Run) -> Config:
    """The model's own encodings by name, apart from those of its parts."""
    inner = parts.modules(run)
    is_wrapper = bool(inner) or not subject.runs_forward
    found = {name: rotary.Group(subject, name).measure() for name in rotary.groups(run)}
    own = [
        each
        for name, each in run.model.named_modules()
        if not f"{name}.".startswith(tuple(f"{x}." for x in inner))
    ]
    if run.attentions is None and any(map(rotary.is_rotary, own)):
        raise UnexplainedError(
            "it has RoPE, but no input that the catalog knows runs it", subject.error
        )
    stacks = ["encoder", "decoder", ""] if run.stack("encoder") else [""]
    for name in stacks:
        stack = tables.Stack(run, name, inner)
        tensors = stack.tensors(subject)
        turning = [
            entry
            for group, entry in found.items()
            if group == name or group not in (*stacks, "indexer")
        ]
        if not turning:
            entry = _other_encoding(subject, stack, tensors)
            if entry is None and (is_wrapper or len(stacks) > 1 and not name):
                continue
            if entry is None:
                stack.check_has_none()
            turning = [found.setdefault(name, entry or {"kind": "none"})]
        has_spec = "rotary" in turning[0] or "spec" in turning[0]
        runs = (
            sizes.vary(subject, subject.run, f"{sizes.WIDTHS}|{sizes.SCALES}")
            if has_spec
            else []
        )
        if has_spec and "rotary" not in turning[0]:
            turning[0]["softmax_scale"] = stack.softmax_scale(
                subject, sizes.vary(subject, subject.run)
            )
        for entry in turning:
            entry["tensors"] = tensors
            entry["embedding_scale"] = sizes.embedding_scale(subject, name, runs)
            entry["max_length"] = sizes.max_length(subject, name)
    if not found and not parts.has_text(subject.cls):
        for name in stacks:
            tables.Stack(run, name, inner).check_has_none()
    return {
        name: {key: x for key, x in entry.items() if x} for name, entry in found.items()
    }


def _other_values(subject: Subject, key: str) -> list[Any]:
    value = subject.keys({})[key]
    if isinstance(value, bool):
        return [not value]
    code = inspect.getsource(inspect.getmodule(subject.model))  # type: ignore[arg-type]
    compared = re.findall(
        rf"{key}(?:\.lower\(\)|\", \w+\))? (?:[=!]=|in) (\"\w+\"|[\[(][^\])]*)", code
    )
    words = sorted(set(re.findall(r'"(\w+)"', "".join(compared))) - {str(value)})
    if words or isinstance(value, str):
        return words
    if value is None:
        return [True] if re.search(rf"{key}: bool", subject.source) else [2]
    return [2 * value or 1] if isinstance(value, int | float) else []


def used_keys(entry: Any, field: str = "") -> set[str]:
    """The keys that an entry's formulas read."""
    if field in _PLAIN_FIELDS:
        return set()
    if field in ("requires", "notes_if") and entry:
        return set().union(*map(formulas.names, entry))
    if isinstance(entry, dict):
        found = [used_keys(value, key) for key, value in entry.items()]
        return set().union(
            *found, *map(formulas.names, entry if field == "cases" else ())
        )
    if isinstance(entry, list):
        return set().union(*map(used_keys, entry))
    return formulas.names(entry) if isinstance(entry, str) else set()


def _difference(old: Any, new: Any) -> Any:
    """The JSON merge patch that turns `old` into `new`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    keys = [key for key in old | new if old.get(key) != new.get(key)]
    return {key: _difference(old.get(key), new.get(key)) for key in keys}


def merge(entry: Any, patch: Any, deletes: bool = True) -> Any:
    """Applies a JSON merge patch. Cases are patches too, and keep their nulls."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(entry) if isinstance(entry, dict) else {}
    for key, value in patch.items():
        merged[key] = merge(merged.get(key), value, deletes and key != "cases")
        if value is None and deletes:
            del merged[key]
    return merged


def _take_known(entry: Config) -> set[str]:
    """Removes the known keys from an entry and its cases, and returns them all."""
    cases = (entry.get("cases") or {}).values()
    return set(entry.pop("known", None) or []).union(*map(_take_known, cases))


def _switches(subject: Subject, entry: Config, handled: set[str], depth: int) -> Config:
    """Changes each other key that concerns positions, and records what that does."""
    observe = subject.run if subject.run({}) else subject.build
    base = observe({})
    assert base is not None
    usual = _summary(base)
    has_spec = any(
        len(set(each) - {"kind", "tensors", "max_length"})
        for each in entry["encodings"].values()
    )
    read = (
        used_keys(entry)
        | handled
        | {"rope_parameters", "rope_scaling", *layers.LISTS, rotary.ORIGINAL}
    )
    for encoding in entry["encodings"].values():
        read |= {
            encoding.get("rope", {}).get(name) for name in ("base_key", "partial_key")
        }
    found: Config = {"known": [], "allowed": {}, "cases": {}}
    for key in subject.keys_like(_POSITION_KEY):
        if key in read or re.search("dropout|^max_position_embeddings$", key):
            continue
        value = subject.keys({})[key]
        others = _other_values(subject, key)
        is_switch = isinstance(value, bool | str) or any(
            isinstance(x, bool | str) for x in others
        )
        if not is_switch and not has_spec:
            found["known"].append(key)
            continue
        allowed = [value]
        for other in others:
            run = observe({key: other})
            if run and _summary(run) == usual:
                allowed.append(other)
            elif run and is_switch and depth < 2:
                with contextlib.suppress(UnexplainedError):
                    case = Subject(
                        subject.cls, subject.model, subject.base | {key: other}
                    )
                    case.runs_forward = subject.runs_forward
                    condition = f"{key} == {other!r}".replace(" == True", "")
                    found["cases"][condition] = _own(case, handled | {key}, depth + 1)
                    allowed.append(other)
        changes_it = any(
            key in formulas.names(condition) for condition in found["cases"]
        )
        if (
            len(allowed) > len(others) > 0
            and not changes_it
            and not isinstance(value, str)
        ):
            found["known"].append(key)
        else:
            found["allowed"][key] = allowed
    return found


def _own(subject: Subject, handled: set[str], depth: int = 0) -> Config:
    """The entry for what the model does itself, apart from its parts."""
    full = subject.run({}) or subject.build({})
    assert full is not None
    if full.attentions is not None:
        shrink(subject)
    run = subject.run({}) or full
    entry: Config = {"encodings": _encodings(subject, run)}
    if rotary.groups(run):
        entry |= layers.measure(subject)
    switches = _switches(subject, entry, handled, depth)
    cases = switches.pop("cases")
    entry |= {key: value for key, value in switches.items() if value}
    if cases:
        entry["cases"] = {
            when: _difference(entry, case) for when, case in cases.items()
        }
    return entry


def _aliases(subject: Subject, keys: set[str]) -> Config:
    found = {
        own: usual for usual, own in subject.cls.attribute_map.items() if own in keys
    }
    for old in re.findall(
        r'kwargs\.pop\("(\w+)", (?:None|self\.\w+)\)', subject.source
    ):
        if old not in keys and (loaded := subject.load({old: 1136})):
            found |= {key: old for key in keys if vars(loaded).get(key) == 1136}
    return found


def _find(
    cls: type[PreTrainedConfig],
    models: list[type[nn.Module]],
    seed: Config,
    is_wrapper: bool,
) -> Subject:
    """A wrapper is run only if it has RoPE of its own."""
    if is_wrapper:
        subject = find_subject(cls, models, seed, runs=False)
        if not parts.has_own_rotary(subject.build({})):
            subject.runs_forward = False
            return subject
    return find_subject(cls, models, seed)


def _choose_default(entry: Config, has_rope_keys: bool) -> None:
    """With no text model and no encoding of its own, a wrapper answers for a part."""
    has_own = (
        has_rope_keys
        or entry.get("encodings")
        or entry.get("refusal", _NO_MODEL) != _NO_MODEL
    )
    if "parts" in entry and not has_own:
        first = sorted(
            entry["parts"],
            key=lambda name: not re.search("vision|backbone|encoder", name),
        )
        entry.setdefault("default_part", first[0])


def finish(entry: Config, defaults: Config) -> Config:
    """Adds the defaults and the known keys that the entry's formulas need."""
    keys = used_keys(entry) | set(entry.get("allowed", {}))
    used = {key: defaults[key] for key in sorted(keys) if defaults.get(key) is not None}
    unread = keys - {"rope_theta", "rope_scaling", "rope_parameters", "rotary_dim"}
    ignored = _take_known(entry)
    known = {key for key in unread | ignored if re.search(_REFUSED_IF_UNKNOWN, key)}
    known |= {"head_dim"} & ignored
    found = {"defaults": used | entry.get("defaults", {}), "known": sorted(known)}
    return {key: value for key, value in (found | entry | found).items() if value}


def measure(
    name: str, cls: type[PreTrainedConfig], model: type[nn.Module] | None = None
) -> Config:
    """The entries for `name` and for any of its parts that have no model_type."""
    patch = {key: x for key, x in EXCEPTIONS.get(name, {}).items() if key != "reason"}
    seed = SEEDS.get(name, {})
    try:
        models = (
            [model] if model else hollow.model_classes(cls, MODEL_CLASSES.get(name))
        )
    except ImportError:
        models = []
    entry, unlisted = parts.measure(name, cls, models, seed)
    subject = Subject(cls, nn.Module, seed)
    try:
        if not patch.pop("unmeasured", False):
            subject = _find(cls, models, seed, bool(entry))
            entry |= _own(subject, used_keys(patch.get("layers")))
        entry = merge(entry, patch)
    except UnexplainedError as error:
        entry |= {"refusal": error.args[0], "errors": [*error.args[1:], subject.error]}
    _choose_default(entry, "rope_parameters" in subject.defaults)
    entry = finish(entry, subject.defaults)
    if aliases := _aliases(subject, used_keys(entry)):
        entry["aliases"] = aliases
    found = {name: plain(entry)}
    for part_name, (part_class, part_model) in unlisted.items():
        found |= measure(part_name, part_class, part_model)
    return found
