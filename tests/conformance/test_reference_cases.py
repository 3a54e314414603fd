"""Recorded outputs of real implementations, one JSON file for each.

They are not part of the repository. POSENC_REFERENCE_CASES names their folder.
"""

import json
import os
from pathlib import Path

import diffusion_specs
import numpy as np
import pytest

FOLDER = os.environ.get("POSENC_REFERENCE_CASES")
if not FOLDER:
    pytest.skip(
        "The reference cases need POSENC_REFERENCE_CASES.", allow_module_level=True
    )
CASES = sorted(Path(FOLDER).glob("*.json"))
assert CASES, f"POSENC_REFERENCE_CASES is {FOLDER}, which has no cases"


def spec_by_hand(config):
    """The spec for a case whose config holds the arguments of a function."""
    if "axes_dim" in config:
        return diffusion_specs.flux(**config)
    if "max_period" in config:
        return diffusion_specs.timestep(**config)
    if "temporal_size" in config:
        return diffusion_specs.video(**config)
    if "grid_size" in config:
        return diffusion_specs.image(**config)
    if "padding_idx" in config:
        fairseq = {
            "layout": "LAYOUT_SIN_COS",
            "frequency_shift": 1,
            "odd_rule": "ODD_RULE_ZERO",
        }
        return {
            "sinusoidal": fairseq
            | {"dim": config["embedding_dim"], "padding_row": config["padding_idx"]}
        }
    return {"sinusoidal": {"dim": config["dim"]}}


def flags_of(posenc, case):
    config = case["config"]
    if "model_type" not in config:
        return posenc.spec(**spec_by_hand(config))
    flags = posenc.model(config, case.get("layer_type"))
    if case["family"] == "rotary" and "seq_len" in case:
        flags += ["--seq-len", case["seq_len"]]
    return flags


def assert_rows(case, ours, values):
    expected = np.reshape(values, case["shape"])
    assert ours.shape == expected.shape
    errors = np.abs(ours.astype(float) - expected).reshape(len(ours), -1).max(1)
    assert (errors <= case.get("row_atol", case["atol"])).all(), errors


def check_rotary(posenc, flags, case):
    table = posenc.table(flags, case["positions"])
    assert_rows(case, table[:, 0], case["cos"])
    assert_rows(case, table[:, 1], case["sin"])

    encoding = posenc.describe(flags)["encoding"]
    spec, waves = encoding["spec"]["rotary"], encoding["waves"]
    assert spec["head_dim"] == case["head_dim"]
    assert spec["rotary_dim"] == case["rotary_dim"]
    assert spec["pairing"] == "PAIRING_" + case["pairing"].upper()
    assert waves["amplitude"] == pytest.approx(case["attention_factor"], rel=1e-12)
    np.testing.assert_allclose(
        waves["frequencies"], case["inv_freq"], rtol=case["inv_freq_rtol"]
    )

    applied, width = case["apply"], case["rotary_dim"]
    x = np.concatenate([applied["x"], np.arange(case["head_dim"] - width)])
    y = posenc.rotate(flags, [applied["position"]], [x])[0]
    assert (y[width:] == x[width:]).all()
    y = y[:width]
    if applied["output_order"] == "evens_then_odds":
        y = np.concatenate([y[0::2], y[1::2]])
    np.testing.assert_allclose(y, applied["y"], rtol=0, atol=applied["atol"])


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_agrees(posenc, path):
    case = json.loads(path.read_text())
    flags, positions = flags_of(posenc, case), np.array(case["positions"])
    if case["family"] == "rotary":
        check_rotary(posenc, flags, case)
    elif case["family"] == "alibi":
        table = posenc.table(flags, positions - case["query_position"])
        assert_rows(case, table, case["values"])
        slopes = posenc.table(flags, [1], "float64")[0]
        np.testing.assert_allclose(slopes, case["slopes"], rtol=case["slopes_rtol"])
    elif case["family"] == "grid":
        cells = posenc.table([*flags, "--grid", "x".join(map(str, case["grid"]))])
        class_rows = int(case["config"].get("model_type") == "vit_mae")
        assert not cells[:class_rows].any()
        grid = cells[class_rows:].reshape(*case["grid"], -1)
        assert_rows(case, grid[tuple(positions.T)], case["values"])
    else:
        assert_rows(case, posenc.table(flags, positions), case["values"])
