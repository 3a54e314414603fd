"""Uploads that arrive damaged, from the package and from the C++ client in `posenc`."""

import numpy as np
import posenc
import pytest
from expected import assert_same, normal, sinusoids

SPEC = posenc.Sinusoidal(64)
X = sinusoids(range(300), 64).astype("f4")
IDS = np.arange(300) % 7


@pytest.fixture(autouse=True)
def vocabulary(client):
    client.store.publish("model", X, token=normal(7, 64))


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.encode(X, SPEC).tobytes(),
        lambda client: client.embed(IDS, "model").tobytes(),
        lambda client: client.build_positions(IDS > 0).ids.tobytes(),
        lambda client: client.store.publish("other", X).digest,
        lambda client: client.diagnose(X, SPEC),
        lambda client: client.plot(X),
    ],
    ids=["encode", "embed", "build_positions", "publish", "diagnose", "plot"],
)
@pytest.mark.usefixtures("each_grpc")
def test_the_package_sends_it_again_but_not_for_ever(client, relay, relayed, call):
    relay.damaged_requests = [1, 1]
    assert call(relayed) == call(client)
    assert len(relay.calls) == 3
    relay.damaged_requests = [1] * 9
    client.store.publish("other", -X)
    with pytest.raises(posenc.DataLossError, match="upload keeps arriving"):
        call(relayed)
    assert len(relay.calls) == 6


def test_a_long_encode_outlasts_damage_here_and_there(client, relay, relayed):
    x = normal(8, 4096, 64)  # A sequence makes a chunk.
    relay.damaged_requests = [3] * 3
    assert_same(relayed.encode(x, SPEC), x + client.table(SPEC, range(4096)))
    assert len(relay.calls) == 4


@pytest.mark.parametrize(
    "command",
    [
        "encode x.npy -o out.npy",
        "embed --vocab model --tokens ids.npy -o out.npy",
        "positions --mask mask.npy -o out.npy",
        "store publish x.npy --name other",
        "diagnose x.npy --dim 64",
        "plot x.npy -o out.svg",
    ],
    ids=lambda command: command.split()[0],
)
def test_the_cpp_client_sends_it_again(cli, server, relay, tmp_path, command):
    for name, array in {"x": X, "ids": IDS, "mask": np.minimum(IDS, 1)}.items():
        np.save(tmp_path / name, array)

    def files_written(address):
        cli(*command.split(), "--server", address)
        return [file.read_bytes() for file in tmp_path.glob("out.*")]

    relay.damaged_requests = [1, 1]
    assert files_written(relay.address) == files_written(server.address)
    assert relay.damaged_requests == []


def test_a_damaged_store_is_not_tried_again(cli, relay, relayed, tmp_path):
    for file in (tmp_path / "data").rglob("*"):
        if file.is_file() and file.stat().st_size > X.nbytes:
            stored = file.read_bytes()
            file.chmod(0o644)
            file.write_bytes(stored.replace(X[5].tobytes(), X[6].tobytes()))
    with pytest.raises(posenc.DataLossError):
        relayed.encode(X, posenc.Learned("model"))
    np.save(tmp_path / "x", X)
    cli.fails("encode", "x.npy", "--learned", "model", "--server", relay.address)
    assert relay.methods().count("Encode") == 2


def test_a_late_header_does_not_restart_the_count(relay, relayed):
    def without_header(responses, _):
        list(responses)
        yield from ()

    relay.damaged_requests, relay.faults = [1] * 9, [without_header] * 2
    with pytest.raises(posenc.DataLossError, match="upload keeps arriving"):
        relayed.encode(X, SPEC)
    assert len(relay.calls) == 3
