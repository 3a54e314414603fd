"""posenc.torch.audit on hand-written modules, which have no config."""

import math

import posenc
import pytest
import torch
from posenc.torch import RotaryEncoding, SinusoidalEncoding, audit
from torch import nn
from torch.nn import functional


def codes(report):
    print(report)
    return [finding.code for finding in report.findings]


class Tutorial(nn.Module):
    """Sinusoids for inputs of the shape [seq, batch, dim]."""

    def __init__(self, sign=-1):
        super().__init__()
        angles = torch.arange(200)[:, None] * torch.exp(
            torch.arange(0, 32, 2) * sign * math.log(10000) / 32
        )
        self.register_buffer(
            "pe", torch.stack([angles.sin(), angles.cos()], -1).view(200, 1, 32)
        )
        self.dropout = nn.Dropout(0.1)

    def forward(self, x):
        return self.dropout(x + self.pe[: len(x)])


class Encoder(nn.Module):
    def __init__(self, position, batch_first):
        super().__init__()
        self.embed = nn.Embedding(40, 32)
        self.position = position
        self.layer = nn.TransformerEncoderLayer(32, 2, 16, batch_first=batch_first)

    def forward(self, src):
        return self.layer(self.position(self.embed(src)))


def test_the_tutorials_module_is_caught_on_batch_first_data():
    report = audit(Tutorial(), {"x": torch.randn(2, 10, 32)})
    assert codes(report) == ["axes_swapped"]
    assert "batch_first" in report.findings[0].message
    assert codes(audit(Tutorial(), {"x": torch.randn(1, 10, 32)})) == ["axes_swapped"]


def test_without_attention_the_report_says_what_it_found():
    for batch in {"x": torch.randn(10, 2, 32)}, None:
        report = audit(Tutorial(), batch)
        assert codes(report) == [] and report.verdict == "ok"
        assert "sinusoidal" in report.notes[0].lower()
        assert "Whether axis 0" in " ".join(report.unchecked)


@pytest.mark.parametrize("shape", [None, (3, 12), (16, 6), (8, 8)], ids=str)
def test_attention_shows_which_axis_holds_the_tokens(shape):
    batch = shape and {"src": torch.randint(40, shape)}
    assert codes(audit(Encoder(Tutorial(), batch_first=True), batch)) == [
        "axes_swapped"
    ]
    assert audit(Encoder(Tutorial(), batch_first=False), batch).verdict == "ok"
    own = SinusoidalEncoding(dim=32, max_length=64)
    report = audit(Encoder(own, batch_first=True), batch)
    assert codes(report) == [] and report.verdict == "ok"


def test_faults_of_a_table_need_no_config():
    def check(position, **options):
        return codes(audit(Encoder(position, batch_first=False), **options))

    assert check(Tutorial(sign=1)) == ["wrong_frequencies"]
    assert check(nn.Sequential(Tutorial(), Tutorial())) == ["applied_twice"]
    assert check(Tutorial(), spec=posenc.Sinusoidal(32, base=100)) == [
        "wrong_frequencies"
    ]
    assert check(nn.Identity(), spec=posenc.Sinusoidal(32)) == ["not_applied"]
    damaged = Tutorial()
    damaged.pe[150:] = 0
    assert check(damaged) == ["constant_rows"]


def test_a_model_with_no_encoding_is_unknown():
    report = audit(Encoder(nn.Identity(), batch_first=True))
    assert (
        report.verdict == "unknown"
        and "no table, rotation or bias" in report.unchecked[0]
    )


class Decoder(nn.Module):
    """`rotate` and `bias` are the caller's, and a learned table is optional."""

    def __init__(self, rotate=lambda q, k, ids: (q, k), bias=None, rows=0):
        super().__init__()
        self.embed = nn.Embedding(40, 32)
        self.wpe = nn.Embedding(rows, 32) if rows else None
        self.qkv = nn.Linear(32, 96)
        self.head = nn.Linear(32, 40)
        self.rotate, self.bias = rotate, bias

    def forward(self, idx, position_ids=None):
        ids = torch.arange(idx.shape[1])[None] if position_ids is None else position_ids
        x = self.embed(idx) if self.wpe is None else self.embed(idx) + self.wpe(ids)
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        q, k = self.rotate(q, k, ids)
        mask = self.bias and self.bias(ids[0] - ids[0, :, None])
        y = functional.scaled_dot_product_attention(
            q, k, v, mask, is_causal=mask is None
        )
        return self.head(x + y.transpose(1, 2).flatten(2))


def turned(x, ids, base=500.0):
    angles = ids[:, None, :, None] * base ** -(torch.arange(8) / 8)
    pairs = torch.view_as_complex(x.unflatten(-1, (8, 2)).contiguous())
    return torch.view_as_real(
        pairs * torch.polar(torch.ones_like(angles), angles)
    ).flatten(-2)


def test_rope_is_identified_and_must_be_consistent():
    def check(rotate):
        return audit(Decoder(rotate))

    report = check(lambda q, k, ids: (turned(q, ids), turned(k, ids)))
    assert codes(report) == [] and report.verdict == "ok"
    assert "500" in report.notes[0]
    assert codes(check(lambda q, k, ids: (turned(q, ids), k))) == ["not_applied"]
    assert codes(check(lambda q, k, ids: (turned(q, ids, 100.0), turned(k, ids)))) == [
        "wrong_frequencies"
    ]
    assert codes(
        check(lambda q, k, ids: (turned(q, ids.half()), turned(k, ids.half())))
    ) == ["position_collision"]


def test_posencs_own_rope_module_is_ok():
    spec = posenc.Rotary(16, "half")
    module = RotaryEncoding(spec=spec, max_length=8192, seq_axis=2)
    model = Decoder(lambda q, k, ids: (module(q, ids), module(k, ids)))
    report = audit(model, spec=spec)
    assert codes(report) == [] and report.verdict == "ok"


def test_alibi_and_a_learned_table_are_recognised():
    slopes = torch.tensor([2.0**-4, 2.0**-8])[:, None, None]
    assert audit(Decoder(bias=lambda d: -slopes * d.abs())).verdict == "ok"
    assert codes(audit(Decoder(bias=lambda d: slopes * d.abs()))) == ["wrong_amplitude"]
    report = audit(Decoder(rows=20))
    assert codes(report) == [] and report.verdict == "ok"
    assert "a learned table" in report.notes[0]


def both_turned(q, k, ids):
    return turned(q, ids), turned(k, ids)


SPEC = posenc.Rotary(16, "interleaved", base=500)


@pytest.mark.parametrize("options", [{"rotate": both_turned}, {"rows": 20}], ids=list)
def test_a_batchs_ids_are_not_taken_for_a_fault_of_the_model(options):
    class NeedsIds(Decoder):
        def forward(self, idx, position_ids):
            return super().forward(idx, position_ids)

    batch = {
        "idx": torch.randint(40, (2, 16)),
        "position_ids": torch.arange(16)[None] % 8,
    }
    report = audit(
        NeedsIds(**options), batch, spec=SPEC if "rotate" in options else None
    )
    assert codes(report) == [] and report.verdict == "ok"
    assert "The ids restart" in " ".join(report.unchecked)


def test_a_gain_for_each_channel_may_come_before_the_rotation_but_not_after():
    gain = torch.linspace(-1.5, 2, 16)

    def before(q, k, ids):
        return both_turned(
            *(functional.normalize(x, dim=-1) * gain for x in (q, k)), ids
        )

    report = audit(Decoder(before), spec=SPEC)
    assert codes(report) == [] and report.verdict == "ok"
    assert "softmax scale" in " ".join(report.unchecked)
    other = posenc.Rotary(16, "interleaved")
    assert codes(audit(Decoder(before), spec=other)) == ["wrong_frequencies"]
    after = Decoder(lambda q, k, ids: [x * gain for x in both_turned(q, k, ids)])
    assert audit(after, spec=SPEC).verdict == "fault"


def test_a_layer_that_does_not_rotate_is_mentioned():
    class TwoLayers(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList([Decoder(both_turned), Decoder()])

        def forward(self, idx):
            return self.layers[0](idx) + self.layers[1](idx)

    report = audit(TwoLayers())
    assert "the rotation that was found in layers.0:" in report.notes[0]
    assert "Whether layers.1 should rotate" in " ".join(report.unchecked)
    assert codes(audit(TwoLayers(), spec=SPEC)) == ["not_applied"]


def test_a_segments_embedding_is_no_part_of_the_table():
    class WithSegment(Tutorial):
        def forward(self, x):
            return x + (self.pe[: len(x)] + torch.linspace(-1, 1, 32)[None, None])

    report = audit(Encoder(WithSegment(), False), spec=posenc.Sinusoidal(32))
    assert codes(report) == [] and report.verdict == "ok"


class Translator(nn.Module):
    def __init__(self, target_position):
        super().__init__()
        self.embed = nn.Embedding(40, 32)
        self.source, self.target = Tutorial(), target_position
        self.layers = nn.Transformer(32, 2, 1, 1, 16)

    def forward(self, src, tgt):
        return self.layers(self.source(self.embed(src)), self.target(self.embed(tgt)))


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("length", [12, 16])
def test_a_decoders_input_needs_its_table_too(length):
    batch = {"src": torch.randint(40, (16, 2)), "tgt": torch.randint(40, (length, 2))}
    assert audit(Translator(Tutorial()), batch).verdict == "ok"
    assert codes(audit(Translator(nn.Identity()), batch)) == ["not_applied"]
    assert codes(audit(Translator(Tutorial(sign=1)), batch)) == ["wrong_frequencies"]
