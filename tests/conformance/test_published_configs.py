"""Configs as people publish them: on the hub, and in a collection of your own."""

import json
import os
from pathlib import Path

import hollow
import measure
import numpy as np
import posenc
import pytest
import rotary
import test_catalog
from exceptions import MODEL_CLASSES
from formulas import UnexplainedError
from huggingface_hub import hf_hub_download
from scores import at_length
from transformers import CONFIG_MAPPING


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "rotary"),
        ("openai-community/gpt2", "learned"),
    ],
)
def test_a_hub_name_is_found_on_the_hub_and_in_its_cache(
    monkeypatch, tmp_path, name, kind
):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert posenc.describe_model(name).kind == kind
    assert {path.name for path in tmp_path.glob("*/snapshots/*/*")} <= {"config.json"}

    hf_hub_download(name, "config.json", cache_dir=tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert posenc.describe_model(name).kind == kind


@pytest.fixture
def configs():
    path = os.environ.get("POSENC_MODEL_CONFIGS")
    if not path:
        pytest.skip("Published configs: set POSENC_MODEL_CONFIGS to a JSON Lines file")
    lines = map(json.loads, Path(path).read_text().splitlines())
    return {line["name"]: line["config"] for line in lines}


def test_most_are_answered(configs, report):
    refused = [
        name for name, config in configs.items() if not test_catalog.describe(config)
    ]
    report(
        "Published configs:",
        f"{len(configs) - len(refused)} of {len(configs)} answered. Not: "
        f"{' '.join(refused)}",
    )
    assert len(refused) <= len(configs) / 10


@pytest.mark.filterwarnings("ignore")
def test_the_rotary_modules_of_transformers_agree(configs, report):
    """Each answer's frequencies and amplitude are those of a module of the model."""
    compared = []
    for name, config in configs.items():
        kind, specs = config.get("model_type"), test_catalog.specs(config)
        if (
            kind not in CONFIG_MAPPING
            or kind in test_catalog.KNOWN_TO_DIFFER | {"minimax_m2": 0}
            or not specs
        ):
            continue
        cls = CONFIG_MAPPING[kind]
        models = hollow.model_classes(cls, MODEL_CLASSES.get(kind))
        try:
            subject = measure.find_subject(cls, models, config, runs=False)
        except UnexplainedError:
            continue
        theirs = list(own_frequencies(subject.build({})))
        for spec in specs:
            waves = posenc.Client().describe(at_length(spec, [0])).waves
            ours = np.sort(waves.frequencies), waves.amplitude
            assert any(is_close(ours, each) for each in theirs), name
        compared.append(name)
    report("Published configs:", f"{len(compared)} compared with transformers")
    assert compared


def own_frequencies(run):
    for module in filter(rotary.is_rotary, run.model.modules()):
        if hasattr(module, "config"):
            built = type(module)(module.config)
            for name, frequencies in built.named_buffers():
                scaling = name.replace("inv_freq", "attention_scaling")
                yield np.sort(frequencies.numpy()), vars(built).get(scaling, 1.0)


def is_close(one, other):
    return len(one[0]) == len(other[0]) and all(
        np.allclose(x, y, rtol=1e-5, atol=0) for x, y in zip(one, other, strict=True)
    )
