"""Models by name, by layer and in comparison."""

import json

import posenc
import pytest
from hub import serve_hub

SMOLLM3 = {"model_type": "smollm3", "num_hidden_layers": 8, "head_dim": 8}


def test_each_layer_has_its_own_answer(client):
    described = client.describe_model(SMOLLM3)
    unrotated = [group.layers for group in described.layers if group.spec is None]
    assert unrotated == [(3, 7)]
    assert client.resolve_model(SMOLLM3, layer=2) == posenc.Rotary(
        8, "half", base=2e6, rotary_dim=8
    )
    assert client.resolve_model(SMOLLM3, layer=3).scaling == posenc.ProportionalScaling(
        0
    )
    with pytest.raises(posenc.InvalidArgumentError, match="use 0 to 7"):
        client.resolve_model(SMOLLM3, layer=8)


def test_a_learned_table_is_described_but_has_no_spec(client):
    described = client.describe_model({"model_type": "gpt2"})
    assert (described.kind, described.spec) == ("learned", None)
    assert described.tensors == (
        posenc.PositionTensor("wpe.weight", (1024, 768), "learned", 0),
    )
    with pytest.raises(posenc.FailedPreconditionError):
        client.resolve_model({"model_type": "gpt2"})


def test_two_configs_are_compared(client):
    assert client.compare_models(SMOLLM3, SMOLLM3 | {"rope_theta": 2e6}).same
    other = client.compare_models(SMOLLM3, SMOLLM3 | {"rope_theta": 1e4})
    assert not other.same and "10000" in " ".join(other.differences)


def test_the_catalog_is_listed(client):
    entries = {(entry.format, entry.name): entry for entry in client.list_models()}
    assert entries["gguf", "llama"].kinds == ("rotary",)
    assert set(entries["transformers", "clip"].parts) == {"text", "vision"}


@pytest.fixture
def hub(own_environment, monkeypatch, tmp_path):
    with serve_hub() as hub:
        for name in (
            "HF_HUB_CACHE",
            "HF_HUB_OFFLINE",
            "HF_TOKEN",
            "http_proxy",
            "HTTP_PROXY",
        ):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        yield hub


def test_the_client_downloads_a_hub_name(engine, client, hub):
    hub.add("org/tiny", SMOLLM3)
    assert client.resolve_model("org/tiny").head_dim == 8
    with pytest.raises(posenc.NotFoundError, match="org/other"):
        client.resolve_model("org/other")


def test_the_pure_package_says_what_needs_the_engine(pure_package, hub, tmp_path):
    (tmp_path / "params.json").write_text(json.dumps({"dim": 12, "n_heads": 2}))
    (tmp_path / "model.gguf").write_bytes(b"GGUF")
    with posenc.Client() as client:
        assert client.resolve_model(tmp_path).head_dim == 6
        for model in ("org/tiny", tmp_path / "model.gguf"):
            with pytest.raises(posenc.Error, match="needs posenc's engine"):
                client.resolve_model(model)
    assert hub.requests == []
