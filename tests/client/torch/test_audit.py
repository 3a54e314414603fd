"""posenc.torch.audit on transformers' models, with and without injected bugs."""

import json
import subprocess
import sys

import posenc
import pytest
import torch
from injected import (
    BUGS,
    build,
    change_ids,
    change_rotation,
    periodic_text,
    permute_weights,
    rotate_neighbours,
    trained_llama,
)
from posenc.testing import assert_model
from posenc.torch import audit

CASES = sorted({case for case, _, _ in BUGS.values()} | {"gptj", "complex", "xglm"})


def codes(report):
    print(report)
    return [finding.code for finding in report.findings]


@pytest.mark.parametrize("attention", ["eager", None])
@pytest.mark.parametrize("case", CASES)
def test_a_sound_model_is_ok(case, attention):
    report = audit(build(case, attn_implementation=attention))
    assert codes(report) == [] and report.verdict == "ok"


@pytest.mark.parametrize("attention", ["eager", None])
@pytest.mark.parametrize("name", BUGS)
def test_an_injected_bug_is_named_first_and_alone(name, attention, monkeypatch):
    case, code, inject = BUGS[name]
    model = build(case, attn_implementation=attention)
    inject(model, monkeypatch)
    found = codes(audit(model))
    assert found[:1] == [code]
    assert set(found[1:]) <= {"packing_mismatch"}  # Ignored ids show in both.


def test_a_finding_names_the_layer_the_evidence_the_effect_and_the_fix(monkeypatch):
    model, sound = build("smollm3"), build("smollm3")
    sound.load_state_dict(model.state_dict())
    BUGS["idle_layer_rotated"][2](model, monkeypatch)
    tokens = periodic_text(1, 0)
    [finding] = audit(model, {"input_ids": tokens}).findings
    assert finding.modules == ("model.layers.1.self_attn",)
    assert "skip the rotation" in finding.message
    with torch.no_grad():
        right, wrong = (x(tokens).logits[0].log_softmax(-1) for x in (sound, model))
    divergence = (right.exp() * (right - wrong)).sum(-1).mean()
    assert finding.effect_unit == "kl"
    assert finding.effect == pytest.approx(float(divergence), rel=0.01)


def test_a_second_bug_is_found_behind_a_faulty_buffer(monkeypatch):
    model = build("llama")
    for name in "inv_freq_zeroed", "neighbours_paired":
        BUGS[name][2](model, monkeypatch)
    assert codes(audit(model)) == ["uninitialized", "wrong_layout"]


def test_one_offset_in_queries_and_keys_is_a_note(monkeypatch):
    model = build("llama")
    change_ids(monkeypatch, model, lambda ids: ids + 1)
    report = audit(model)
    assert codes(report) == [] and "harmless" in report.notes[0]


def test_a_spec_takes_the_place_of_the_config():
    model = build("llama")
    assert audit(model, spec=posenc.Rotary(16, "half")).verdict == "ok"
    assert codes(audit(model, spec=posenc.Rotary(16, "half", base=500))) == [
        "wrong_frequencies"
    ]
    assert codes(audit(model, spec=posenc.Rotary(16, "interleaved"))) == [
        "wrong_layout"
    ]


TEXT = {"input_ids": periodic_text(2, 1000)}


@pytest.mark.parametrize(
    ("inverse", "words"), [(True, "other pairing"), (False, "once too often")]
)
def test_the_loss_shows_weights_that_were_not_permuted(inverse, words):
    model = trained_llama()
    assert "were trained for this pairing" in " ".join(audit(model, TEXT).checked)
    permute_weights(model, inverse)
    report = audit(model, TEXT)
    assert codes(report) == ["weights_not_permuted"]
    assert words in report.findings[0].message


def test_another_pairing_with_weights_to_match_is_a_note(monkeypatch):
    model = trained_llama()
    change_rotation(monkeypatch, model, rotate_neighbours)
    assert codes(audit(model, TEXT)) == ["wrong_layout"]
    permute_weights(model, inverse=True)
    report = audit(model, TEXT)
    assert codes(report) == [] and "harmless" in report.notes[0]


def test_untrained_weights_leave_the_pairing_unchecked():
    report = audit(build("llama"), TEXT)
    assert report.verdict == "ok"
    assert "no better than chance" in " ".join(report.unchecked)


def test_the_batchs_own_padding_is_checked():
    mask = torch.ones_like(TEXT["input_ids"])
    mask[0, :5] = 0
    batch = TEXT | {"attention_mask": mask, "labels": TEXT["input_ids"]}
    assert codes(audit(build("gpt2"), batch)) == ["wrong_position_ids"]
    assert codes(audit(build("llama"), batch)) == []


def test_a_packed_batch_is_judged_as_training_would_run_it():
    ids = torch.arange(48)[None] % 24
    batch, model = TEXT | {"position_ids": ids}, build("llama").train()
    assert codes(audit(model, batch)) == ["documents_not_masked"]
    model.gradient_checkpointing_enable()
    assert codes(audit(model, batch)) == [] or torch.__version__ < "2.6"


def test_no_advice_is_about_a_saved_tensor(monkeypatch):
    case, _, inject = BUGS["sinusoids_overwritten_by_the_initializer"]
    model = build(case)
    inject(model, monkeypatch)
    [finding] = audit(model).findings
    assert "saved" not in finding.message and "original model" in finding.message


def test_inference_mode_hides_nothing(monkeypatch):
    model = build("qwen2")
    with torch.inference_mode():
        assert audit(model, {"input_ids": periodic_text(1, 0)}).verdict == "ok"
    model.forward = torch.inference_mode()(model.forward)
    assert audit(model).verdict == "ok"
    BUGS["keys_not_rotated"][2](model, monkeypatch)
    assert codes(audit(model)) == ["not_applied"]


def test_what_cannot_be_measured_is_not_ok(monkeypatch):
    model = build("llama")
    # A fused kernel hides the rotation from autograd.
    change_rotation(
        monkeypatch, model, lambda own, *args: [x.detach() for x in own(*args)]
    )
    report = audit(model)
    assert report.verdict == "unknown" and report.unchecked
    with pytest.raises(AssertionError, match="verdict: unknown"):
        assert_model(model)


def test_assert_model_fails_with_the_report():
    assert assert_model(build("llama")).verdict == "ok"
    with pytest.raises(
        AssertionError, match=r"rounded_frequencies in model\.rotary_emb"
    ):
        assert_model(build("llama").bfloat16())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: audit("gpt2"), "give a torch.nn.Module"),
        (lambda: audit(build("llama"), torch.ones(1, 4)), "{'input_ids': ...}"),
        (lambda: audit(build("llama"), spec="rope"), "spec is a str"),
        (lambda: audit(build("llama"), spec=posenc.Rotary(0, "half")), "head_dim"),
        (lambda: audit(build("llama").to("meta")), "meta device"),
        (lambda: audit(build("llama"), tokenizer="org/name"), "tokenizer is a str"),
        (lambda: audit(torch.nn.LazyLinear(4)), "run it once"),
        (lambda: audit(torch.inference_mode()(build)("llama")), "outside that mode"),
    ],
)
def test_a_wrong_argument_is_refused(call, words):
    with pytest.raises(posenc.Error, match=words):
        call()


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "posenc", "audit", *arguments],
        capture_output=True,
        text=True,
    )


def test_the_command_has_the_exit_codes_of_diagnose():
    model = build("gpt2")
    model.save_pretrained("sound")
    model.transformer.wpe.weight.data[48:] = 0
    model.save_pretrained("faulty")
    sound = command("sound", "--dtype", "bfloat16")
    assert (sound.returncode, sound.stdout.splitlines()[0]) == (0, "verdict: ok")
    faulty = command("faulty", "--json")
    [finding] = json.loads(faulty.stdout)["findings"]
    assert (faulty.returncode, finding["code"], finding["module"]) == (
        1,
        "constant_rows",
        "transformer.wpe",
    )
    missing = command("./missing")
    assert missing.returncode == 2 and "cannot load './missing'" in missing.stderr
