"""`python -m posenc evaluate` on tiny models."""

import json
import math
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import posenc
import pytest
import tokenizers
import torch
import transformers
from posenc.__main__ import main
from posenc.torch._evaluate import token_losses
from tiny_models import DECODER, GPT, make
from transformers import AutoModelForCausalLM

IDS = random.Random(0).choices(range(3, 50), k=201)
TEXT = " ".join(f"w{id}" for id in IDS)
SVG = "{http://www.w3.org/2000/svg}"


def save(model, folder="model"):
    model.save_pretrained(folder)
    vocabulary = {f"w{id}": id for id in range(50)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


@pytest.fixture
def evaluate(own_environment, capsys):
    """Runs the command on a tiny Llama. Returns its output, or its error."""
    save(make("llama", AutoModelForCausalLM))
    Path("text.txt").write_text(TEXT, "utf-8-sig")

    def call(flags="", model="model", fails=False):
        capsys.readouterr()
        usual = ["evaluate", model, "--text", "text.txt", "--length", "200"]
        code = main([*usual, *flags.split()])
        out, err = capsys.readouterr()
        assert code == (2 if fails else 0), err
        return err.splitlines()[-1] if fails else out

    return call


def transformers_losses(model, ids):
    with torch.no_grad():
        logits = model(ids[None, :-1]).logits[0]
    return torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none")


def test_each_loss_is_that_of_the_extended_folder(evaluate):
    result = json.loads(evaluate("--json"))
    edges, overall = result["bin_edges"], {}
    assert (edges[0], edges[-1]) == (0, 200) and 64 in edges
    for it in result["methods"]:
        name = it["method"]
        posenc.extend("model", length=200, method=name, output=name)
        model = AutoModelForCausalLM.from_pretrained(name)
        losses = transformers_losses(model, torch.tensor(IDS))
        parts = [losses[:64], losses[64:], *losses.tensor_split(edges[1:-1])]
        assert [it["inside"], it["past"], *it["bins"]] == pytest.approx(
            [part.mean().item() for part in parts], abs=1e-4
        )
        overall[name] = losses.mean().item()
    assert len(set(overall.values())) == 6
    assert result["best"] == min(overall, key=overall.get)


def test_chunks_of_logits_are_capped_as_the_model_caps_them():
    model = make("gemma2", AutoModelForCausalLM, **DECODER, final_logit_softcapping=1.0)
    ids = torch.randint(3, 50, (601,))
    torch.testing.assert_close(
        token_losses(model, ids).float(), transformers_losses(model, ids)
    )


def test_the_table_and_the_plot_have_the_chosen_methods(evaluate):
    shutil.copytree("model", "a<b&c")
    lines = evaluate("--method yarn --method none ntk", model="a<b&c").splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["none", "ntk", "yarn", "Best"]
    plot = ElementTree.parse("loss.svg")
    assert len(plot.findall(f"{SVG}polyline")) == 3
    assert "a<b&c" in plot.find(f"{SVG}title").text


def test_a_plot_is_replaced_only_if_it_is_named(evaluate):
    Path("loss.svg").write_text("mine")
    assert "loss.svg exists" in evaluate("--method yarn", fails=True)
    assert Path("loss.svg").read_text() == "mine"
    evaluate("--method yarn -o loss.svg")
    assert Path("loss.svg").read_text().startswith("<svg")


def test_a_loss_that_is_not_finite_is_null(evaluate):
    model = make("llama", AutoModelForCausalLM)
    model.lm_head.weight.data.fill_(math.nan)
    save(model)
    result = json.loads(evaluate("--method yarn --json"))
    assert (result["best"], result["methods"][0]["past"]) == (None, None)
    assert "nan" not in Path("loss.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--length 201", "has 201 tokens, but --length 201 needs 202"),
        ("--length 64", "64 tokens already"),
        ("--text missing.txt", "there is no 'missing.txt'"),
        ("--text model", "cannot read 'model'"),
        ("-o loss.png", "end the name in .svg"),
        ("-o missing/loss.svg", "cannot write"),
        ("-o text.txt/loss.svg", "cannot write"),
        ("--device abacus", "abacus"),
    ],
)
def test_a_bad_flag_is_named(evaluate, flags, words):
    assert words in evaluate(flags, fails=True)
    assert not Path("loss.svg").exists()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_text_in_another_encoding_is_refused(evaluate, encoding):
    Path("text.txt").write_text(TEXT + "é" * (encoding == "cp1252"), encoding)
    assert "is not UTF-8" in evaluate(fails=True)


def test_a_model_that_cannot_be_measured_is_refused(evaluate):
    save(make("gpt2", **GPT), "learned")
    assert "gpt2 has no RoPE" in evaluate(model="learned", fails=True)
    save(make("modernbert"), "encoder")
    assert "predicts the next token" in evaluate(model="encoder", fails=True)
    save(make("llama"), "headless")
    assert "lack lm_head.weight" in evaluate(model="headless", fails=True)
    make("llama", AutoModelForCausalLM).save_pretrained("bare")
    assert "has no tokenizer" in evaluate(model="bare", fails=True)
