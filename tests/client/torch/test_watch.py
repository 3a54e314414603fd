"""posenc.torch.watch, around calls that a user's own code makes."""

import pytest
import torch
from injected import build, periodic_text
from posenc.torch import watch

TOKENS = periodic_text(2, 0)[:, :20]
MASK = torch.ones_like(TOKENS)
MASK[1, :6] = 0
FROM_MASK = (MASK.cumsum(-1) - 1).clamp(min=0)
COUNTING = torch.arange(20)[None]
RESTARTING = torch.cat([torch.arange(8), torch.arange(12)])[None]
DOCUMENT = COUNTING[0] >= 8
BLOCKS = torch.where((DOCUMENT[:, None] == DOCUMENT).tril(), 0, -1e30).expand(
    2, 1, -1, -1
)


def watched(model, use):
    with watch(model) as report, torch.no_grad():
        use(model)
    print(report)
    return report


def forward(**arguments):
    return lambda model: model(TOKENS, **arguments)


def decode(position):
    def use(model):
        cache = model(TOKENS[:, :16], use_cache=True).past_key_values
        for at in range(16, 20):
            ids = torch.tensor([[position(at)]])
            cache = model(
                TOKENS[:, at : at + 1], past_key_values=cache, position_ids=ids
            ).past_key_values

    return use


def generate(model):
    model.generate(
        TOKENS, attention_mask=MASK, max_new_tokens=6, min_new_tokens=6, num_beams=2
    )


# What the user's code does, and then the finding under RoPE and with a learned table.
# A note stands for a deviation that is harmless.
USES = {
    "plain": (forward(), None, None),
    "right padding": (forward(attention_mask=MASK.flip(1)), None, None),
    "left padding with ids": (
        forward(attention_mask=MASK, position_ids=FROM_MASK),
        None,
        None,
    ),
    "left padding": (forward(attention_mask=MASK), "note", "wrong_position_ids"),
    "ids that count padding": (
        forward(attention_mask=MASK, position_ids=COUNTING),
        "note",
        "wrong_position_ids",
    ),
    "padding in the middle": (
        forward(attention_mask=MASK.roll(7, 1), position_ids=COUNTING),
        "wrong_position_ids",
        "wrong_position_ids",
    ),
    "ids from 1": (forward(position_ids=COUNTING + 1), "note", "position_offset"),
    "ids of zeros": (
        forward(position_ids=0 * COUNTING),
        "wrong_position_ids",
        "wrong_position_ids",
    ),
    "packed": (forward(attention_mask=BLOCKS, position_ids=RESTARTING), None, None),
    "packed, ids not reset": (
        forward(attention_mask=BLOCKS),
        "note",
        "wrong_position_ids",
    ),
    "packed, no block mask": (
        forward(attention_mask=torch.ones_like(TOKENS), position_ids=RESTARTING),
        "documents_not_masked",
        "documents_not_masked",
    ),
    "decoding": (decode(lambda at: at), None, None),
    "offset forgotten": (decode(lambda at: 0), "position_offset", "position_offset"),
    "offset too large": (
        decode(lambda at: at + 1),
        "position_offset",
        "position_offset",
    ),
    "generate": (generate, None, None),
}


@pytest.mark.parametrize("case", ["llama", "gpt2"])
@pytest.mark.parametrize("name", USES)
def test_a_deviation_is_a_fault_only_where_it_harms(name, case):
    use, *expected = USES[name]
    expected = expected[case == "gpt2"]
    report = watched(build(case), use)
    is_fault = expected not in (None, "note")
    assert [x.code for x in report.findings] == [expected] * is_fault
    assert report.verdict == ("fault" if is_fault else "ok")
    assert len(report.notes) == (expected == "note")
    assert all(x.effect > 1e-3 for x in report.findings)


def test_a_model_that_derives_what_is_missing_gets_a_note():
    report = watched(build("xglm"), forward())
    assert report.verdict == "ok"
    sizes = {
        "hidden_size": 32,
        "word_embed_proj_dim": 32,
        "ffn_dim": 16,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
        "vocab_size": 50,
    }
    report = watched(build("opt", **sizes), forward(attention_mask=MASK))
    assert report.verdict == "ok" and "harmless" in report.notes[0]
    # With no mask and no cache, transformers separates documents by their ids.
    report = watched(build("llama"), forward(position_ids=RESTARTING, use_cache=False))
    assert report.verdict == "ok" or torch.__version__ < "2.6"


def test_the_evidence_names_the_call_and_the_token():
    report = watched(
        build("gpt2"),
        lambda model: [forward()(model), forward(attention_mask=MASK)(model)],
    )
    assert (
        "in 1 of 2 calls; in call 2, token 6 of row 1 is at 6, not 0"
        in report.findings[0].message
    )
    assert report.findings[0].module == "transformer"


def test_ids_past_the_trained_length_are_reported_after_an_error_too():
    far = forward(position_ids=COUNTING + 50)
    assert [x.code for x in watched(build("llama"), far).findings] == [
        "past_trained_length"
    ]
    model = build("gpt2")
    with pytest.raises(IndexError), watch(model) as report:
        model(periodic_text(2, 0).view(1, -1))
    assert "position 95, but the model was made for 64" in report.findings[0].message


@pytest.mark.parametrize(("case", "length"), [("dynamic", 64), ("longrope", 16)])
def test_a_scaling_that_changes_under_a_cache_is_reported(case, length):
    def use(first):
        def steps(model):
            tokens = periodic_text(2, 0).view(1, -1)
            cache = model(tokens[:, :first], use_cache=True).past_key_values
            for at in range(first, first + 6):
                model(tokens[:, at : at + 1], past_key_values=cache)

        return steps

    assert watched(build(case), use(length - 8)).verdict == "ok"
    [finding] = watched(build(case), use(length - 3)).findings
    assert finding.code == "stale_cache" and finding.effect > 0


def test_an_encoder_and_its_decoder_are_followed_apart():
    def use(model):
        model(TOKENS, MASK, decoder_input_ids=TOKENS[:, :5])

    assert [x.module for x in watched(build("marian"), use).findings] == ["encoder"]
    assert watched(build("t5"), use).verdict == "ok"


def test_nothing_seen_is_not_ok():
    report = watched(build("llama"), lambda model: None)
    assert report.verdict == "unknown" and "was not called" in report.unchecked[0]
