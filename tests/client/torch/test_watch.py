"""posenc.torch.watch, around calls that a user's own code makes."""

import re

import pytest
import torch
from injected import build, periodic_text
from posenc.torch import watch
from torch import nn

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


def prefill_in_chunks(ids):
    def use(model):
        cache = None
        for at in range(0, 20, 4):
            cache = model(
                TOKENS[:, at : at + 4],
                attention_mask=MASK[:, : at + 4],
                position_ids=ids[:, at : at + 4],
                past_key_values=cache,
                use_cache=True,
            ).past_key_values

    return use


def two_caches(error):
    """Both hold 20 tokens, of which the second's first 6 are padding."""

    def use(model):
        caches = [
            model(
                TOKENS[i, None],
                attention_mask=MASK[i, None],
                position_ids=FROM_MASK[i, None],
                use_cache=True,
            ).past_key_values
            for i in (0, 1)
        ]
        for i, at in enumerate((20, 14 + error)):
            model(
                TOKENS[:1, :1],
                attention_mask=nn.functional.pad(MASK[i, None], (0, 1), value=1),
                position_ids=torch.tensor([[at]]),
                past_key_values=caches[i],
            )

    return use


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
    "chunks": (prefill_in_chunks(FROM_MASK), None, None),
    "chunks that count padding": (
        prefill_in_chunks(COUNTING),
        "note",
        "wrong_position_ids",
    ),
    "two caches": (two_caches(0), None, None),
    "two caches, one offset": (two_caches(6), "position_offset", "position_offset"),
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


OPT = {
    "hidden_size": 32,
    "word_embed_proj_dim": 32,
    "ffn_dim": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "vocab_size": 50,
}
HOLED = ((COUNTING < 5) | (COUNTING > 7)).long().expand(2, -1)


def build_any(case):
    return build(case, **OPT if case == "opt" else {})


def error_of_padding(model, tokens, **arguments):
    """How far the real tokens' output is from what they give with no padding."""
    real = HOLED[0].bool()
    padded = model(tokens, attention_mask=HOLED, **arguments)[0][:, real]
    return (padded - model(tokens[:, real])[0]).abs().max()


@pytest.mark.parametrize(
    ("case", "filler", "is_harmful"),
    [("roberta", 1, False), ("roberta", 7, True), ("opt", 7, False), ("gpt2", 1, True)],
)
def test_padding_in_the_middle_is_a_fault_if_the_model_counts_it(
    case, filler, is_harmful
):
    model, tokens = build_any(case), TOKENS.masked_fill(HOLED == 0, filler)
    assert (error_of_padding(model, tokens) > 1e-4) == is_harmful
    report = watched(model, lambda model: model(tokens, attention_mask=HOLED))
    assert report.verdict == ("fault" if is_harmful else "ok")
    if is_harmful:
        advice = re.search(r"position_ids = (.*?)\. It", report.findings[0].message)[1]
        ids = eval(advice, {"attention_mask": HOLED})
        assert error_of_padding(model, tokens, position_ids=ids) < 1e-4
        assert watched(model, forward(attention_mask=HOLED, position_ids=ids))


def test_a_model_that_takes_no_ids_is_not_told_to_pass_them():
    use = forward(attention_mask=HOLED, decoder_input_ids=TOKENS)
    [finding] = watched(build("t5"), use).findings
    assert "put all the padding after the last token" in finding.message


@pytest.mark.parametrize(("case", "right", "wrong"), [("roberta", 2, 0), ("opt", 0, 2)])
def test_ids_must_start_at_the_models_own_first_id(case, right, wrong):
    model = build_any(case)
    assert torch.equal(
        model(TOKENS)[0], model(TOKENS, position_ids=COUNTING + right)[0]
    )
    assert watched(model, forward(position_ids=COUNTING + right)).verdict == "ok"
    [finding] = watched(model, forward(position_ids=COUNTING + wrong)).findings
    assert f"is at {wrong}, not {right}" in finding.message and finding.effect > 0


def test_a_model_that_derives_what_is_missing_gets_a_note():
    report = watched(build("xglm"), forward())
    assert report.verdict == "ok"
    report = watched(build_any("opt"), forward(attention_mask=MASK))
    assert report.verdict == "ok" and "harmless" in report.notes[0]


@pytest.mark.skipif(torch.__version__ < "2.6", reason="transformers needs 2.6 for it")
def test_packed_ids_with_no_mask_need_only_the_cache_turned_off():
    model = build("llama")
    packed = model(TOKENS, position_ids=RESTARTING, use_cache=False).logits
    torch.testing.assert_close(
        packed[:, 8:], model(TOKENS[:, 8:]).logits, atol=1e-4, rtol=0
    )
    [finding] = watched(model, forward(position_ids=RESTARTING)).findings
    assert "pass use_cache=False" in finding.message
    report = watched(model, forward(position_ids=RESTARTING, use_cache=False))
    assert report.verdict == "ok"
    assert report.notes == ["The model separates the packed documents by their ids."]


class OwnCache(nn.Module):
    def forward(self, tokens, start_pos=None, input_pos=None, offset=None):
        return tokens


@pytest.mark.parametrize("name", ["start_pos", "input_pos"])
@pytest.mark.parametrize(
    ("steps", "codes"),
    [
        ([8, 9, 10], []),
        ([8, 9, 0, 1], []),
        ([0, 0, 0], ["position_offset"]),
        ([9, 10], ["position_offset"]),
    ],
    ids=str,
)
def test_a_model_with_its_own_cache_is_followed(name, steps, codes):
    def use(model):
        for start, count in [(0, 8), *((at, 1) for at in steps)]:
            at = start if name == "start_pos" else start + torch.arange(count)
            model(TOKENS[:, :count], **{name: at})

    report = watched(OwnCache(), use)
    assert [x.code for x in report.findings] == codes and report.verdict != "unknown"


def test_ids_that_were_not_read_are_not_ok():
    zeros = watched(OwnCache(), forward(input_pos=0 * COUNTING[0]))
    assert [x.code for x in zeros.findings] == ["wrong_position_ids"]
    report = watched(OwnCache(), forward(offset=3))
    assert report.verdict == "unknown" and "the argument offset" in report.unchecked[0]
    report = watched(nn.Embedding(50, 4), forward())
    assert report.verdict == "unknown" and not report.checked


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
