"""A tiny model of any type is refused, or loads and runs once it is extended."""

import collections
import contextlib
import inspect
import shutil

import hollow
import posenc
import pytest
import torch
import transformers
from exceptions import SEEDS
from tiny import tiny_model

transformers.logging.set_verbosity(transformers.logging.CRITICAL)
transformers.logging.disable_progress_bar()
pytestmark = pytest.mark.filterwarnings("ignore")

TYPES = [
    x.name
    for x in posenc.Client().list_models()
    if x.format == "transformers"
    and x.name in transformers.CONFIG_MAPPING
    and not x.refusal
]
# A longer input is too slow. The model then gets a few tokens at the last positions.
MOST_TOKENS = 2048
REFUSALS = posenc.InvalidArgumentError, posenc.FailedPreconditionError

outcomes = collections.Counter()


@pytest.fixture(scope="module", autouse=True)
def print_outcomes():
    yield
    print("\nOutcomes:", dict(outcomes))


def image_side(config):
    for part in config, *(x for x in config.values() if isinstance(x, dict)):
        if side := part.get("image_size"):
            return side if isinstance(side, int) else side[-1]
    return 224


def requests(config):
    """The arguments of `extend` that it does not refuse for this config."""
    side = image_side(config)
    larger = side * 3 // 2 if side % 64 == 0 else side * 2
    sizes = [{"image_size": (larger, larger)}, {"image_size": (side, larger)}]
    for request in {"length": 2**30}, *sizes:
        try:
            today = posenc.extend(config, **request).current_length
        except REFUSALS:
            continue
        yield {"length": 2 * today or 1024} if "length" in request else request


def first_batch(model, batch):
    """Also guesses one for a model that needs both a text and an image."""
    if batch is not None:
        return batch
    side = image_side(model.config.to_dict())
    batch = {
        "input_ids": torch.full((1, 12), 5),
        "pixel_values": torch.randn(1, 3, side, side),
    }
    return batch if runs(model, batch) else None


def runs(model, batch):
    try:
        with torch.no_grad():
            model(**batch)
    except Exception:  # transformers refuses in many ways.
        return False
    return True


def resized(model, batch, length=None, image_size=None):
    """The batch at the new size, or None if it has no input of that kind."""
    if image_size is not None:
        changed = {
            name: torch.randn(*x.shape[:-2], *image_size)
            for name, x in batch.items()
            if name.startswith("pixel_values") and x.ndim >= 4
        }
    elif length > MOST_TOKENS:
        takes_ids = "position_ids" in inspect.signature(model.forward).parameters
        takes_ids = takes_ids and runs(
            model, batch | {"position_ids": torch.arange(12)[None]}
        )
        last = torch.arange(length - 12, length)[None]
        changed = {"position_ids": last} if takes_ids else {}
    else:
        changed = {
            name: x.index_select(x.shape.index(12), torch.arange(length) % 12)
            for name, x in batch.items()
            if name.endswith(("input_ids", "inputs_embeds", "bbox")) and 12 in x.shape
        }
    return batch | changed if changed else None


def load(model, folder):
    """Also returns the tensors that were missing or had another shape."""
    new, report = type(model).from_pretrained(
        folder, output_loading_info=True, ignore_mismatched_sizes=True
    )
    return new, {*report["missing_keys"], *map(str, report["mismatched_keys"])}


def check(model, batch, source, request):
    output = source.with_name("new")
    try:
        posenc.extend(source, **request, output=output)
    except REFUSALS as error:
        print(f"\n{model.config.model_type} {request}: {error}")
        return "refused when written"
    try:
        new, faults = load(model, output)
    except Exception:
        with contextlib.suppress(Exception):
            load(model, source)
            pytest.fail(f"only the source loads, after {request}")
        pytest.skip("transformers cannot load the source either")
    assert not faults or faults == load(model, source)[1], request
    if batch is None or (larger := resized(model, batch, **request)) is None:
        return "loads"
    with torch.no_grad():
        new(**larger)
    return "runs at the last positions" if "position_ids" in larger else "runs"


@pytest.mark.parametrize("kind", TYPES)
def test_it_is_refused_or_works(kind, tmp_path):
    try:
        default = hollow.load(transformers.CONFIG_MAPPING[kind], SEEDS.get(kind, {}))
    except Exception:  # transformers refuses in many ways.
        pytest.skip("it has no default config")
    if not any(requests(default.to_dict())):
        outcomes["refused"] += 1
        return
    model, batch = tiny_model(kind, torch.float32)
    if not isinstance(model, transformers.PreTrainedModel):
        pytest.skip("no tiny model builds that can be saved")
    try:
        model.save_pretrained(tmp_path / "source")
    except Exception:
        pytest.skip("transformers cannot save the tiny model")
    batch = first_batch(model, batch)
    try:
        for request in requests(model.config.to_dict()):
            outcomes[check(model, batch, tmp_path / "source", request)] += 1
            shutil.rmtree(tmp_path / "new", ignore_errors=True)
    finally:
        shutil.rmtree(tmp_path)
