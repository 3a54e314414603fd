"""--model ORG/NAME, against a stand-in for the hub."""

import json

import pytest
from hub import COMMIT, serve_hub

LLAMA = {"model_type": "llama", "head_dim": 8}
TOKEN = "hf_very_secret"
PATH = "/org/tiny/resolve/main/config.json"


@pytest.fixture
def hub(posenc, tmp_path):
    with serve_hub() as hub:
        posenc.env = {
            name: value
            for name, value in posenc.env.items()
            if not name.startswith("HF_") and not name.lower().endswith("_proxy")
        }
        posenc.env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
        yield hub


def head_dim(posenc, name):
    described = json.loads(posenc("describe", "--model", name, "--json"))
    return described["encoding"]["spec"]["rotary"]["head_dim"]


def test_only_the_config_is_downloaded_and_only_once(posenc, hub, tmp_path):
    hub.add("org/tiny", LLAMA)
    assert head_dim(posenc, "org/tiny") == head_dim(posenc, "org/tiny") == 8
    assert hub.requests == [(PATH, None)]
    cache = tmp_path / "hf/hub/models--org--tiny"
    assert (cache / "refs/main").read_text() == COMMIT
    assert (
        json.loads((cache / "snapshots" / COMMIT / "config.json").read_text()) == LLAMA
    )

    posenc.env |= {"HF_HUB_OFFLINE": "1"}
    assert head_dim(posenc, f"org/tiny@{COMMIT}") == 8
    posenc.env |= {"HF_HUB_CACHE": str(tmp_path / "other")}
    assert "HF_HUB_OFFLINE" in posenc.fails("describe", "--model", "org/tiny")
    assert len(hub.requests) == 1


def test_revisions_and_other_formats_are_found(posenc, hub):
    hub.add("org/tiny", LLAMA | {"head_dim": 4}, revision="refs%2Fpr%2F1")
    hub.add("org/meta", {"dim": 12, "n_heads": 2}, "params.json")
    hub.add(
        "org/flux", {"_class_name": "FluxTransformer2DModel"}, "transformer/config.json"
    )
    names = ("org/tiny@refs/pr/1", "org/meta", "org/flux")
    assert [head_dim(posenc, name) for name in names] == [4, 6, 128]


def test_an_existing_path_wins(posenc, hub, tmp_path):
    hub.add("org/tiny", LLAMA)
    (tmp_path / "org/tiny").mkdir(parents=True)
    (tmp_path / "org/tiny/config.json").write_text(json.dumps(LLAMA | {"head_dim": 2}))
    assert head_dim(posenc, "org/tiny") == 2
    for name in ("org/typo.json", "org/tiny/../x/y", "org/other@../../x"):
        assert "does not exist" in posenc.fails("describe", "--model", name)
    assert hub.requests == []


def test_the_token_goes_only_to_the_hub(posenc, hub):
    posenc.env["HF_TOKEN"] = TOKEN
    with serve_hub() as elsewhere:
        hub.answers[PATH] = 307, {"Location": "/moved"}, b""
        hub.answers["/moved"] = 302, {"Location": elsewhere.url + PATH}, b""
        elsewhere.add("org/tiny", LLAMA)
        assert head_dim(posenc, "org/tiny") == 8
    assert [token for _, token in hub.requests] == [f"Bearer {TOKEN}"] * 2
    assert elsewhere.requests == [(PATH, None)]


@pytest.mark.parametrize(
    ("status", "headers", "body", "words"),
    [
        (403, {"X-Error-Code": "GatedRepo"}, TOKEN, "is gated"),
        (401, {"X-Error-Code": "RepoNotFound"}, TOKEN, "no such model"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "", "no such revision"),
        (404, {}, "", "no config.json"),
        (503, {}, TOKEN, "HTTP 503"),
        (302, {"Location": PATH}, "", "loop"),
        (200, {}, " " * (3 << 20), "limit of 2 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_failure_is_one_line_without_the_token(
    posenc, hub, status, headers, body, words
):
    posenc.env["HF_TOKEN"] = TOKEN
    hub.answers[PATH] = status, headers, body.encode()
    error = posenc.fails("describe", "--model", "org/tiny")
    assert words in error and TOKEN not in error and error.count("\n") == 1


def test_no_network_is_an_error(posenc, hub):
    with serve_hub() as gone:
        posenc.env["HF_ENDPOINT"] = gone.url
    assert "check the network" in posenc.fails("describe", "--model", "org/tiny")


def test_a_commit_cannot_lead_out_of_the_cache(posenc, hub, tmp_path):
    hub.answers[PATH] = (
        200,
        {"X-Repo-Commit": "../../../.."},
        json.dumps(LLAMA).encode(),
    )
    assert head_dim(posenc, "org/tiny") == 8
    assert not list(tmp_path.rglob("config.json"))


def test_a_mirror_that_sends_no_commit_is_asked_for_it(posenc, hub, tmp_path):
    hub.answers[PATH] = 200, {}, json.dumps(LLAMA).encode()
    listing = json.dumps({"sha": COMMIT}).encode()
    hub.answers["/api/models/org/tiny/revision/main"] = 200, {}, listing
    posenc("describe", "--model", "org/tiny")
    saved = tmp_path / "hf/hub/models--org--tiny/snapshots" / COMMIT / "config.json"
    assert json.loads(saved.read_text()) == LLAMA
