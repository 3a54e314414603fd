"""`diagnose`, `assert_encoding` and `plot`."""

import dataclasses
import pickle
import zipfile
from xml.etree import ElementTree

import numpy as np
import posenc
import pytest
from checkpoints import save_safetensors
from expected import LLAMA, angles, normal, sinusoids
from posenc.testing import assert_encoding
from relay import fail_after

PAPER = posenc.Sinusoidal(16)
TABLE = sinusoids(range(64), 16).astype("f4")


def codes(diagnosis):
    return [finding.code for finding in diagnosis.findings]


def cos_and_sin(base, length=64):
    """As transformers' rotary modules return them."""
    turned = np.tile(angles(range(length), 16, base), 2)[None]
    return np.cos(turned).astype("f4"), np.sin(turned).astype("f4")


def text_of(figure):
    root = ElementTree.fromstring(figure.svg)
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    return " ".join(root.itertext())


def test_a_fault_has_its_code_evidence_and_sentence(client):
    report = client.diagnose(TABLE[1:], PAPER)
    assert (report.verdict, codes(report)) == ("fault", ["position_offset"])
    assert not report
    [finding] = report.findings
    assert (finding.first_row, finding.fitted["offset"]) == (0, 1)
    assert str(report).splitlines()[0] == finding.message
    assert str(report).count(finding.message) == 1
    assert pickle.loads(pickle.dumps(report)) == report
    assert client.diagnose(TABLE[1:], PAPER, range(1, 64))


def test_a_table_is_identified_with_no_spec(client):
    report = client.diagnose(np.asfortranarray(sinusoids(range(64), 16, base=500)))
    assert report and report.findings == ()
    assert (report.fitted_spec.dim, report.fitted_spec.base) == (16, 500)
    assert client.diagnose(normal(64, 16)).health.duplicate_rows == 0


def test_a_model_s_rotary_table_comes_as_a_pair_or_as_complex_numbers(client):
    position_ids = np.arange(64)[None]
    assert client.diagnose(cos_and_sin(500000), positions=position_ids, model=LLAMA)
    report = client.diagnose(list(cos_and_sin(10000)), model=LLAMA)
    assert codes(report) == ["wrong_frequencies"]
    assert report.findings[0].fitted["base"] == pytest.approx(10000)
    turns = np.exp(1j * angles(range(64), 16, 500000)).astype("c8")
    assert client.diagnose(turns, model=LLAMA)
    assert not client.diagnose(turns.conj(), model=LLAMA)


def test_a_scaling_sees_the_length_of_the_dump(client):
    model = {**LLAMA, "rope_scaling": {"rope_type": "dynamic", "factor": 2}}
    report = client.diagnose(cos_and_sin(500000 * 3 ** (16 / 14)), model=model)
    assert report and report.spec.scaling.seq_len == 64


def test_longrope_takes_its_length_from_the_dump_too(client):
    scaling = posenc.LongropeScaling(1, 8, [1.0] * 4, [2.0] * 4)
    spec = posenc.Rotary(8, "half", scaling=scaling)
    plain = 10000.0 ** -(np.arange(4) / 4)
    for length, divisor in (8, 1), (9, 2):
        turns = np.exp(1j * np.arange(length)[:, None] * plain / divisor)
        assert client.diagnose(turns, spec)


def test_keys_are_moved_and_their_move_is_checked(client):
    spec = posenc.Rotary(8, "interleaved", amplitude=1.25)
    keys = normal(2, 3, 4, 8).astype("f8")
    old = np.array([0, 5, 9, 20])

    def cached(positions):
        turns = np.exp(1j * positions[..., None] * 10000.0 ** -(np.arange(4) / 4))
        return (1.25 * keys.view(complex) * turns).view(float)

    def move(**where):
        return client.encode(cached(old), spec, from_positions=old, seq_axis=2, **where)

    each = np.arange(4) + np.array([[2], [7]])
    np.testing.assert_allclose(move(), cached(np.arange(4)), atol=1e-12)
    for moved in move(starts=[2, 7]), move(positions=each):
        np.testing.assert_allclose(moved, cached(each[:, None]), atol=1e-12)
    question = {"before": cached(old), "from_positions": old, "seq_axis": 2}
    assert client.diagnose(cached(each[:, None]), spec, each, **question)
    assert codes(client.diagnose(1.25 * move(), spec, **question)) == [
        "wrong_amplitude"
    ]
    with pytest.raises(
        posenc.InvalidArgumentError, match="from_positions has the shape"
    ):
        client.encode(keys, spec, from_positions=[1, 2], seq_axis=2)


def test_a_layer_and_a_learned_table_can_be_named(client):
    config = {"model_type": "smollm3", "hidden_size": 32, "num_attention_heads": 2}
    config |= {"num_hidden_layers": 2, "no_rope_layers": [1, 0]}
    x, table = normal(8, 16), normal(20, 16)[::-1]
    assert client.diagnose(x, model=config, layer=1, before=x)
    assert not client.diagnose(x, model=config, layer=0, before=x)
    found = client.diagnose(x + table[1:9], before=x, table=table)
    assert (codes(found), found.findings[0].first_index) == (
        ["position_offset"],
        (0, 0),
    )


def test_tensors_are_taken_as_they_are(client, torch):
    parameter = torch.nn.Parameter(torch.tensor(TABLE).bfloat16()[None])
    report = client.diagnose(parameter, PAPER)
    assert report and report.precision == "bfloat16"
    turned = torch.tensor(angles(range(64), 16, 500000))
    assert client.diagnose(torch.polar(turned * 0 + 1, -turned).conj(), model=LLAMA)


def test_embeddings_are_compared_before_and_after(client):
    x, ids = normal(2, 32, 16), np.arange(64).reshape(2, 32)
    assert client.diagnose(x + TABLE[ids], PAPER, ids, before=x)
    assert codes(client.diagnose(x, PAPER, before=x)) == ["not_applied"]
    twice = (x + 2 * TABLE[:32]).swapaxes(0, 1)
    report = client.diagnose(twice, PAPER, before=x.swapaxes(0, 1), seq_axis=0)
    assert codes(report) == ["applied_twice"]


def test_two_files_are_compared(client, tmp_path):
    broken = TABLE.copy()
    broken[40, 3] = np.nan
    np.save(tmp_path / "port.npy", broken)
    save_safetensors(tmp_path / "original.safetensors", {"table": TABLE})
    report = client.diagnose(
        tmp_path / "port.npy", against=str(tmp_path / "original.safetensors")
    )
    finding = report.findings[0]
    assert (finding.code, finding.first_row, finding.first_channel) == (
        "non_finite",
        40,
        3,
    )


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_of_one_array_is_that_array(client, tmp_path, save):
    file = tmp_path / "dump.npz"
    save(file, pe=TABLE[1:])
    with np.load(file) as archive:
        for subject in (file, str(file), archive, {"pe": TABLE[1:]}):
            assert codes(client.diagnose(subject, PAPER)) == ["position_offset"]
            assert client.plot(subject, name="pe") == client.plot(TABLE[1:], name="pe")
        assert client.diagnose(TABLE[1:], against=archive)


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_a_file_may_hold_complex_numbers(client, tmp_path, save, name):
    save(tmp_path / name, np.exp(1j * angles(range(64), 16, 500000)).astype("c8"))
    assert client.diagnose(tmp_path / name, model=LLAMA)


def test_a_file_that_is_not_read_comes_with_the_mend(relay, relayed, tmp_path):
    np.savetxt(tmp_path / "table.csv", TABLE, delimiter=",")
    TABLE.tofile(tmp_path / "table.bin")
    np.savez(tmp_path / "two.npz", cos=TABLE, sin=TABLE)
    np.savez(tmp_path / "objects.npz", pe=np.array([None]))
    (tmp_path / "short.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:900])
    save_safetensors(tmp_path / "two.safetensors", {"a": TABLE, "b": TABLE})
    with zipfile.ZipFile(tmp_path / "table.pt", "w") as archive:
        archive.writestr("table/data.pkl", pickle.dumps(TABLE))
    for name, message in [
        ("table.csv", "`posenc diagnose FILE` and `posenc plot FILE`"),
        ("table.bin", "`posenc diagnose FILE` and `posenc plot FILE`"),
        ("table.pt", "load it and pass the array"),
        ("two.npz", r"\['cos', 'sin'\]; pass one of them, as in numpy.load"),
        ("two.safetensors", r"posenc.load\(file, tensor=NAME\)"),
        ("objects.npz", "cannot read 'pe' of .*Object arrays"),
        ("short.npz", "is damaged"),
    ]:
        for call in (relayed.diagnose, relayed.plot):
            with pytest.raises(posenc.Error, match=message):
                call(tmp_path / name)
    assert relay.calls == []


def test_the_tolerance_decides_how_much_float32_noise_passes(client):
    positions = np.arange(20_000, 20_064)
    turned = angles(positions, 16).astype("f4").astype("f8")
    table = np.stack([np.sin(turned), np.cos(turned)], -1).reshape(64, 16).astype("f4")
    assert client.diagnose(table, PAPER, positions)
    strict = client.diagnose(table, PAPER, positions, tolerance=0)
    assert codes(strict) == ["angle_drift"]


def test_positions_too_many_for_one_message_are_streamed(client):
    positions = np.arange(530_000) % 977 + 0.5
    assert client.diagnose(sinusoids(positions, 2), posenc.Sinusoidal(2), positions)


def test_a_diagnosis_and_a_plot_are_repeated_after_a_break(relay, relayed):
    relay.faults = [fail_after(0)]
    assert relayed.diagnose(TABLE, PAPER)
    relay.faults = [fail_after(1)]
    assert relayed.plot(TABLE) == relayed.plot(TABLE)
    assert relay.methods() == ["Diagnose"] * 2 + ["Plot"] * 3


def test_assert_encoding_passes_only_what_is_known_to_be_right(client):
    assert assert_encoding(TABLE, PAPER).verdict == "ok"  # On a private server.
    with pytest.raises(AssertionError, match="^position_offset: .*start at 1"):
        assert_encoding(TABLE[1:], PAPER, client=client)
    with pytest.raises(AssertionError, match="^unknown: "):
        assert_encoding(TABLE[:1], client=client)


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (TABLE, {"spec": PAPER, "model": LLAMA}, "both given"),
        (TABLE, {"layer_type": "decoder"}, "give model too"),
        (None, {}, "subject is None"),
        (1.5, {}, r"subject has the shape \[\]"),
        ({"a": TABLE, "b": TABLE}, {}, r"subject holds the arrays \['a', 'b'\]"),
        (PAPER, {}, "subject is a Sinusoidal; use an array"),
        ((TABLE, TABLE), {"before": (TABLE, TABLE)}, "not a pair"),
        (TABLE, {"before": TABLE, "against": TABLE}, "either against= .* or before="),
        (TABLE, {"spec": PAPER, "against": TABLE}, "either against= .* or spec="),
    ],
)
def test_a_bad_question_is_not_sent(relay, relayed, subject, options, message):
    with pytest.raises(posenc.InvalidArgumentError, match=message):
        relayed.diagnose(subject, **options)
    assert relay.calls == []


def test_a_figure_shows_in_a_notebook_and_is_saved(client, tmp_path):
    figure = client.plot(PAPER, range(64), title="<b>größer</b>")
    assert "<b>größer</b>" in text_of(figure)
    assert figure._repr_svg_() == figure.svg and len(repr(figure)) < 80
    figure.save(tmp_path / "table.SVG")
    assert (tmp_path / "table.SVG").read_text("utf-8") == figure.svg
    with pytest.raises(posenc.InvalidArgumentError, match="end the name in .svg"):
        figure.save(tmp_path / "table.png")
    with pytest.raises(posenc.InvalidArgumentError, match="cannot write .*No such"):
        figure.save(tmp_path / "absent/table.svg")


def test_the_kind_of_plot_follows_from_its_subject(client, tmp_path):
    report = client.diagnose(TABLE[1:], PAPER)
    x = normal(1, 8, 16)
    assert client.plot(TABLE) == client.plot(TABLE, kind="heatmap")
    assert client.plot(report) == client.plot(report, kind="error")
    assert client.plot(x, spec=PAPER) == client.plot(x, spec=PAPER, kind="overlay")
    others = [
        client.plot(TABLE, **options)
        for options in (
            {"kind": "similarity"},
            {"kind": "waves"},
            {"kind": "waves", "channels": [3]},
            {"limit": 9},
            {"width": 200},
            {"positions": range(100, 164)},
        )
    ]
    assert len({client.plot(TABLE), *others}) == 7
    np.save(tmp_path / "mine.npy", TABLE)
    assert client.plot(tmp_path / "mine.npy") == client.plot(TABLE, name="mine.npy")


def test_a_pair_is_drawn_as_a_rotary_table(client):
    cos, sin = cos_and_sin(100)
    assert client.plot((cos, sin)) == client.plot(np.stack([cos, sin], 2))
    with pytest.raises(posenc.InvalidArgumentError, match="the same dtype and shape"):
        client.plot((cos, sin[:, 1:]))


def test_results_are_short_at_a_prompt_and_safe_in_a_notebook(client):
    frequencies = posenc.ExplicitFrequencies(0.9 ** np.arange(64))
    described = client.describe(posenc.Rotary(128, "half", scaling=frequencies))
    model = client.describe_model({"model_type": "llama"})
    shifted = client.table(posenc.Sinusoidal(8), range(1, 40))
    report = client.diagnose(shifted, posenc.Sinusoidal(8))
    assert repr(report) == "<Diagnosis fault: position_offset>"
    assert repr(model).startswith("<ModelDescription of 'llama': Rotary(head_dim=128")
    assert max(len(repr(it)) for it in (described, model)) < 160

    markup = "<script>a && b</script>"
    for result, shown in [
        (dataclasses.replace(report, notes=(markup,)), report.findings[0].message),
        (dataclasses.replace(model, notes=(markup,)), "rope_theta"),
        (dataclasses.replace(described, summary=markup), described.fingerprint),
    ]:
        text = "".join(ElementTree.fromstring(result._repr_html_()).itertext())
        assert markup in text and shown in text
