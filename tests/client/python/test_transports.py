"""Seeded random calls give the same bytes and errors in process and over gRPC."""

import dataclasses
import random
import re

import numpy as np
import posenc
import pytest
from expected import LLAMA
from posenc._records import make
from posenc._retry import call_unary
from posenc._specs import spec_message
from programs import ROOT

ROUNDS = 25
FLOATS = ["float32", "float16", "float64"]


class Calls:
    """Each method makes a random call. About one in four is invalid."""

    def __init__(self, client, seed):
        self.client = client
        self.random = random.Random(seed)
        self.arrays = np.random.default_rng(self.random.getrandbits(32))

    def pick(self, *usual, wrong=()):
        is_wrong = wrong and self.random.random() < 0.06
        return self.random.choice(wrong if is_wrong else usual)

    def spec(self, dim):
        base = self.pick(None, 50.5, 1e6, wrong=[-1, np.inf])
        scaling = self.pick(
            None,
            posenc.YarnScaling(4, 64),
            posenc.DynamicScaling(2, 16),
            wrong=[posenc.LinearScaling(0)],
        )
        return self.pick(
            posenc.Sinusoidal(dim, base=base, layout=self.pick(None, "cos_sin")),
            posenc.Rotary(dim, self.pick("half", "interleaved"), scaling=scaling),
            posenc.Rotary(dim, "half", base=base, rotary_dim=4, rotary_start=2),
            posenc.Learned(f"w{dim}", past_end=self.pick("truncate", "clamp", None)),
            wrong=[posenc.Learned("missing"), posenc.Alibi(dim)],
        )

    def positions(self, count):
        start = self.pick(0, 7, 2**40, wrong=[-3])
        listed = self.arrays.integers(0, 50, count)
        return self.pick(
            range(start, start + count), listed, listed + self.pick(0, 0.5)
        )

    def values(self, *shape):
        return self.arrays.standard_normal(shape).astype(self.pick(*FLOATS))

    def query(self, *counts):
        dim, count = self.pick(8, 256), self.pick(*counts)
        spec = self.pick(self.spec(dim), self.spec(dim), posenc.Alibi(dim))
        return (
            spec,
            self.positions(count),
            self.pick(*FLOATS, "bfloat16", wrong=["int32"]),
        )

    def GetTable(self):
        return self.client.table(*self.query(0, 1, 40, 3001), framework="raw")

    def GetRows(self):
        return self.client.rows(*self.query(1, 40, 40, 2000), framework="raw")

    def Encode(self):
        dim, batch, seq = self.pick(8, 256), self.pick(1, 3), self.pick(1, 30, 333)
        axis = self.pick(1, 2, wrong=[3])
        x = self.values(batch, 2, seq, dim).swapaxes(2, axis % 3)
        placement = self.pick(
            {},
            {"positions": self.positions(seq)},
            {"positions": self.arrays.integers(0, 64, (batch, seq))},
            {"starts": self.arrays.integers(0, 9, batch)},
        )
        return self.client.encode(
            x,
            self.spec(dim),
            seq_axis=axis,
            scale=self.pick(1, 0.3, wrong=[1e300]),
            mode=self.pick(None, None, None, "concat"),
            **placement,
        )

    def Embed(self):
        tokens = self.arrays.integers(
            0, self.pick(20, wrong=[99]), (3, self.pick(5, 70))
        )
        spec = self.pick(None, posenc.Sinusoidal(8))
        return self.client.embed(tokens, "w8", spec, mask=self.pick(None, tokens > 3))

    def BuildPositions(self):
        noise = self.pick(None, posenc.PositionNoise(5, jitter=0.25))
        source = self.pick(
            {"mask": self.arrays.integers(0, 2, (3, 9))},
            {"segments": [4, self.pick(8, -1)], "shard": posenc.Shard(1, 2)},
            {"spans": [2, posenc.VisualSpan(2, self.pick(3, 0))]},
        )
        return self.client.build_positions(**source, noise=noise)

    def Describe(self):
        return self.client.describe(self.spec(8), self.pick(None, wrong=["int32"]))

    def ResolveModel(self):
        kind = self.pick("llama", "qwen2", "gpt2", "bloom", "no such type")
        return self.client.describe_model({**LLAMA, "model_type": kind})

    def CompareModels(self):
        kind = self.pick("llama", "cohere", "gpt2", "no such type")
        return self.client.compare_models(LLAMA, {**LLAMA, "model_type": kind})

    def PlanExtension(self):
        kind = self.pick("llama", "gpt2", "bloom", "vit", wrong=["no such type"])
        size = {"length": self.pick(2**20, 2**21, wrong=[1])}
        if kind == "vit":
            size = {"image_size": self.pick(384, (224, 448), wrong=[100])}
        method = self.pick(None, None, "ntk")
        return self.client.extend({**LLAMA, "model_type": kind}, **size, method=method)

    def ListModels(self):
        return self.client.list_models()[:: self.pick(200, 300)]

    def Diagnose(self):
        table = self.client.table(posenc.Sinusoidal(8), range(self.pick(0, 1), 40))
        subject = self.pick(table, table[:, ::-1], self.values(40, 8))
        return self.client.diagnose(subject, self.pick(None, self.spec(8)))

    def Plot(self):
        kind = self.pick("heatmap", "waves", "similarity", "error")
        return self.client.plot(self.spec(8), range(20), kind=kind)

    def Measure(self):
        """The client has no method for this call, which serves the explorer."""
        request = make("MeasureRequest", spec=spec_message(self.spec(8)))
        request.similarity.range.length = self.pick(3, 40, wrong=[300])
        return call_unary(self.client._retry(), "InspectService/Measure", request)

    def name(self):
        return self.pick("a", "a", "b", "not a name")

    def CreateTable(self):
        return self.client.store.create(self.name(), 4, 8, seed=self.pick(1, 2))

    def PublishTable(self):
        latest = self.pick(None, None, 1)
        return self.client.store.publish(
            self.name(), self.values(4, 8), if_latest=latest
        )

    def ResizeTable(self):
        return self.client.store.resize(self.name(), self.pick(9, 3, (2, 2)))

    def GetVersion(self):
        return self.client.store.get(self.name(), self.pick(0, 1, 5))

    def ListVersions(self):
        return self.client.store.list(self.name())

    def DeleteVersion(self):
        return self.client.store.delete(self.name(), self.random.randint(1, 12))


def plain(value):
    """All that a caller can see of a result, except when it was stored."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if dataclasses.is_dataclass(value):
        hidden = ("create_time", "_serialized")
        return [plain(it) for name, it in vars(value).items() if name not in hidden]
    return list(map(plain, value)) if isinstance(value, list) else repr(value)


def outcome(client, method, seed):
    try:
        return "result", plain(getattr(Calls(client, seed), method)())
    except posenc.Error as error:
        return type(error), str(error)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_both_transports_agree(engine, server, monkeypatch, tmp_path, threads):
    schemas = "".join(path.read_text() for path in ROOT.glob("proto/posenc/v1/*.proto"))
    methods = re.findall(r"^  rpc (\w+)", schemas, re.MULTILINE)
    monkeypatch.setenv("POSENC_THREADS", str(threads))
    here = posenc.Client(store_dir=tmp_path / "here")
    with posenc.Client(server.address, cache_dir=False) as there:
        for client in (here, there):
            for dim in (8, 256):
                client.store.create(f"w{dim}", 64, dim)
            client.store.create("w8", 20, 8, role="token")
        answered, refused = set(), set()
        for seed in range(threads * ROUNDS, (threads + 1) * ROUNDS):
            for method in sorted(methods):
                expected = outcome(there, method, f"{method}{seed}")
                assert outcome(here, method, f"{method}{seed}") == expected, (
                    method,
                    seed,
                )
                (answered if expected[0] == "result" else refused).add(method)
    assert answered == set(methods) and len(refused) >= 12
