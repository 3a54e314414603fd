"""The audit raises no false alarm on a tiny model of any type in the catalog."""

import collections

import posenc
import pytest
import torch
import transformers
from posenc.torch import audit
from tiny import tiny_model

transformers.logging.set_verbosity(transformers.logging.CRITICAL)
pytestmark = pytest.mark.filterwarnings("ignore")

ENTRIES = [x for x in posenc.Client().list_models() if x.format == "transformers"]
TYPES = [
    x.name for x in ENTRIES if x.name in transformers.CONFIG_MAPPING and not x.refusal
]
DTYPES = ["float32", "bfloat16"]
# Built with dtype=bfloat16, these compute their positions or angles in that dtype.
# The alarm is true: `test_a_model_that_is_reported_really_differs` shows it.
FAULTY_IN_BFLOAT16 = {
    "bros",
    "codegen",
    "gptj",
    "idefics2_vision",
    "idefics3_vision",
    "smolvlm_vision",
    "videoprism_text_model",
    "whisper",
}

verdicts = {dtype: {} for dtype in DTYPES}


def has_rope(model):
    try:
        return posenc.describe_model(model.config).kind == "rotary"
    except (posenc.Error, AttributeError):
        return False


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_there_is_no_false_alarm(kind, dtype):
    verdicts[dtype][kind] = None
    model, batch = tiny_model(kind, getattr(torch, dtype))
    if model is None:
        pytest.skip("no tiny model builds")
    report = audit(model, batch)
    verdicts[dtype][kind] = report.verdict, has_rope(model)
    is_faulty = dtype == "bfloat16" and kind in FAULTY_IN_BFLOAT16
    assert (report.verdict == "fault") == is_faulty, str(report)
    assert report.verdict != "unknown" or report.unchecked


@pytest.mark.parametrize("dtype", DTYPES)
def test_most_rope_types_get_a_measured_ok(dtype):
    if len(verdicts[dtype]) < len(TYPES):
        pytest.skip("the count needs every type's test to run first")
    built = list(filter(None, verdicts[dtype].values()))
    rope = collections.Counter(verdict for verdict, is_rope in built if is_rope)
    print(f"\n{dtype}: {len(built)} of {len(TYPES)} types build.")
    print("All:", dict(collections.Counter(x for x, _ in built)), "RoPE:", dict(rope))
    assert rope["ok"] >= 0.9 * rope.total()


class Angles(torch.overrides.TorchFunctionMode):
    """Notes whether 16-bit numbers become frequencies, angles or indices."""

    is_narrow = False

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func.__name__ in ("sin", "exp", "__rpow__", "bucketize"):
            self.is_narrow |= torch.bfloat16 in (result.dtype, args[0].dtype)
        return result


@pytest.mark.parametrize("kind", sorted(FAULTY_IN_BFLOAT16))
def test_a_model_that_is_reported_really_differs(kind):
    for name, expected in (kind, True), ("llama", False):
        with Angles() as seen:
            tiny_model(name, torch.bfloat16)
        assert seen.is_narrow == expected, name
