"""`posenc plot`: each figure is read back and compared with NumPy."""

import os
import re

import numpy as np
import pytest
from figures import SVG, Figure, assert_same_data, middle, number
from numpy.testing import assert_allclose
from programs import ROOT

# Of the scale's end. It covers the palette's steps and reading them off the bar.
COLOR_STEP = 0.025


def angles(positions, dim):
    return np.outer(positions, 10000.0 ** (-np.arange(0, dim, 2) / dim))


def paper(positions, dim):
    turned = angles(positions, dim)
    return np.stack([np.sin(turned), np.cos(turned)], -1).reshape(-1, dim)


def rotary(positions, dim):
    turned = angles(positions, dim)
    return np.hstack([np.cos(turned), np.sin(turned)])


def cosines(table):
    unit = table / np.linalg.norm(table, axis=1, keepdims=True)
    return unit @ unit.T


@pytest.fixture
def plot(posenc, tmp_path):
    """Plots with these flags, and `table` as the file if there is one."""

    def run(flags="", table=None, *more):
        if table is not None:
            np.save(tmp_path / "table.npy", table)
            flags = "table.npy " + flags
        posenc("plot", *flags.split(), *more, "-o", "out.svg")
        return Figure(tmp_path / "out.svg")

    return run


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--dim 128 --length 50", paper(range(50), 128)),
        ("--dim 6 --start -3 --length 7", paper(range(-3, 4), 6)),
        ("--dim 8 --positions 9,0.5,300", paper([9, 0.5, 300], 8)),
        ("--rotary --dim 32 --pairing half --length 40", rotary(range(40), 32)),
        (
            "--dim 4 --grid 3x5 --axis-order yx",
            np.hstack([paper(axis.ravel(), 2) for axis in np.mgrid[:3, :5]]),
        ),
        (
            "--alibi --heads 8 --start -20 --length 21",
            np.outer(range(-20, 1), 2.0 ** -np.arange(1, 9)),
        ),
        # The decoder's first 16 distances are their own buckets.
        ("--t5 --layer-type decoder --start -15 --length 16", np.c_[15:-1:-1]),
    ],
)
def test_a_heatmap_shows_each_familys_values(plot, flags, expected):
    figure = plot(flags)
    tolerance = COLOR_STEP * np.abs(expected).max()
    assert_allclose(figure.cells(expected.shape), expected, atol=tolerance)
    assert "Reduced" not in figure.caption


def test_a_stored_table_is_drawn(plot, posenc, tmp_path):
    table = np.random.default_rng(0).uniform(-1, 1, (30, 20)).astype(np.float32)
    np.save(tmp_path / "wpe.npy", table)
    posenc(*"store publish wpe.npy --name mine".split())
    assert_allclose(plot("--learned mine").cells((30, 20)), table, atol=COLOR_STEP)
    figure = plot("--learned mine --length 45 --past-end truncate")
    assert "15 positions past its end" in figure.text("description")
    assert "30" in posenc.fails(*"plot --learned mine --length 45 -o x.svg".split())


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "i8"])
@pytest.mark.parametrize("shape", [(12, 10), (1, 12, 10), (12, 1, 10), (12, 2, 5)])
def test_a_file_is_drawn_whatever_its_dtype_and_spare_axes(plot, dtype, shape):
    table = np.arange(-60, 60).reshape(12, 10)
    figure = plot("", table.reshape(shape).astype(dtype))
    assert_allclose(figure.cells((12, 10)), table, atol=60 * COLOR_STEP)


def test_every_format_is_drawn(plot, tmp_path):
    table = paper(range(12), 6).astype(np.float32)
    np.savez(tmp_path / "both.npz", other=-table, pe=table)
    np.savetxt(tmp_path / "pe.csv", table, delimiter=",")
    table.tofile(tmp_path / "pe.bin")
    for flags in (
        "both.npz --tensor pe",
        "pe.csv",
        "pe.bin --shape -1,6 --dtype float32",
    ):
        assert_allclose(plot(flags).cells((12, 6)), table, atol=COLOR_STEP)


def test_index_and_rows_pick_part_of_a_file(plot):
    batch = np.random.default_rng(1).uniform(-1, 1, (3, 4, 90, 6))
    figure = plot("--index 2,1 --rows 40:60 --start 1000", batch)
    assert_allclose(figure.cells((20, 6)), batch[2, 1, 40:60], atol=COLOR_STEP)
    assert figure.texts("y-tick")[0] == "1,040"


@pytest.mark.parametrize(
    ("start", "length"), [(0, 50), (-777, 400), (3, 100_001), (2**53 - 60, 60)]
)
def test_ticks_are_round_and_stand_at_their_positions(plot, start, length):
    figure = plot(f"--dim 2 --start {start} --length {length}")
    panel, ticks = figure.image(), figure.all("y-tick")
    labels = [int(tick.text.replace(",", "")) for tick in ticks]
    (step,) = set(np.diff(labels))
    assert re.fullmatch("[125]0*", str(step))
    assert len(labels) >= 4 and labels[0] % step == 0
    for tick, label in zip(ticks, labels, strict=True):
        expected = panel.y + (label - start + 0.5) / length * panel.height
        assert middle(tick) == pytest.approx(expected, abs=1)


def test_listed_positions_label_their_own_rows(plot):
    assert plot("--dim 8 --positions 9,0.5,300").texts("y-tick") == ["9", "0.5", "300"]


@pytest.mark.parametrize("per_pixel", [2, 3, 50])
@pytest.mark.parametrize("down", [True, False])
def test_waves_too_fast_to_draw_leave_no_pattern(plot, per_pixel, down):
    # From half a turn per pixel up to half a turn per row.
    frequencies = np.linspace(np.pi / per_pixel, np.pi, 64)
    table = np.cos(np.outer(range(128 * per_pixel), frequencies) + 1)
    block_means = table.reshape(128, per_pixel, 64).mean(axis=1)
    assert np.abs(block_means).max() > 0.4, "a plain mean would show moire"

    # The narrow scale magnifies whatever is left.
    figure = plot("--size 128x128 --limit 0.05", table if down else table.T)
    cells = figure.values() if down else figure.values().T
    assert np.abs(cells[3:-3]).max() < 0.01
    noun = "positions" if down else "channels"
    assert f"Reduced to fit: a pixel stands for {per_pixel} {noun}," in figure.caption


def test_a_faded_wave_is_not_magnified_by_the_scale(plot):
    assert np.abs(plot("--dim 2 --length 100000").values()).max() < COLOR_STEP


def test_channels_that_faded_are_told_from_zeros(plot):
    rows = np.arange(5000)
    table = np.stack([np.sin(rows), np.cos(rows), 0 * rows, np.sin(rows / 500)], 1)
    figure = plot("", table)
    panel = figure.image()
    (bar,) = (r for r in figure.root.iter() if r.get("fill") == "#d0d0d0")
    assert float(bar.get("x")) == panel.x
    assert float(bar.get("width")) == panel.width / 2
    assert figure.texts("faded") == ["too fine to draw"]
    assert "grey bar" not in plot("", table[:, 2:]).caption


def test_slow_waves_survive_a_reduction_along_both_axes(plot):
    def surface(row, column):
        return np.sin(row / 900)[:, None] * np.cos(column / 80)

    # Neither length is a multiple of its cells, and chunks end inside cells.
    figure = plot("--size 200x200", surface(np.arange(5003), np.arange(601)))
    assert "26 positions by 4 channels" in figure.caption
    expected = surface(np.arange(193) * 26 + 12.5, np.arange(151) * 4 + 1.5)
    assert_allclose(figure.cells((193, 151)), expected, atol=2 * COLOR_STEP)


def test_a_value_that_is_not_finite_is_marked_and_harms_no_other(plot):
    table = np.full((1280, 256), 0.5, np.float32)
    table[703, 21], table[1279, 255] = np.nan, -np.inf
    figure = plot("--size 128x128", table)
    cells = figure.cells((128, 128))
    assert np.argwhere(np.isnan(cells)).tolist() == [[70, 10], [127, 127]]
    assert figure.rings() == [(70, 10), (127, 127)]
    assert len(np.unique(cells[~np.isnan(cells)])) == 1
    assert "2 values, the first at position 703, channel 21" in figure.caption


def test_outliers_do_not_wash_out_the_rest(plot):
    table = np.random.default_rng(2).uniform(-0.1, 0.1, (100, 100))
    table[0, :5] = 40
    figure = plot("", table)
    assert_allclose(figure.cells(table.shape)[1:], table[1:], atol=0.005)
    assert "to 40; those past a magnitude of 0.11" in figure.caption


@pytest.mark.parametrize("kind", ["heatmap", "waves", "similarity", "overlay"])
@pytest.mark.parametrize("value", [0, 5e-324, -1.79e308, np.nan, np.inf])
def test_extreme_tables_give_sound_figures(plot, kind, value):
    for rows in (1, 300):
        figure = plot(f"--kind {kind} --size 128x128", np.full((rows, 2), value))
        for element in figure.root.iter():
            for name, text in element.items():
                assert "href" in name or not re.search(r"\b(nan|inf)\b", text)
        assert ("NaN or infinity" in figure.caption) == (not np.isfinite(value))


def test_waves_follow_their_channels(plot):
    figure = plot("--dim 64 --length 120 --channels 0,9,30")
    expected = paper(range(120), 64)[:, [0, 9, 30]].T
    assert_allclose(figure.curves("wave", strips=3), expected, atol=0.005)
    wavelength = 2 * np.pi * 10000 ** (8 / 64)
    assert figure.texts("heading")[:2] == [
        "channel 0: sine, wavelength 6.28",
        f"channel 9: cosine, wavelength {wavelength:.3g}",
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "--dim 16",
        "--dim 16 --layout sin-cos",
        "--dim 16 --layout cos-sin",
        "--rotary --dim 16 --pairing interleaved",
    ],
)
def test_a_waves_heading_says_what_its_curve_is(plot, flags):
    figure = plot(flags + " --length 20 --channels 2,3,9,10")
    for heading, curve in zip(
        figure.texts("heading"), figure.curves("wave", strips=4), strict=True
    ):
        name, length = re.search(r": (\w+), wavelength (\S+)", heading).groups()
        wave = {"sine": np.sin, "cosine": np.cos}[name]
        assert_allclose(
            curve, wave(2 * np.pi * np.arange(20) / number(length)), atol=0.03
        )


@pytest.mark.parametrize("length", [1500, 2300, 4600, 100_000])
def test_a_wave_too_fast_to_draw_is_a_solid_band(plot, length):
    (outline,) = plot(f"--dim 2 --length {length} --channels 0").curves("band")
    top, bottom = np.split(outline, 2)
    assert top.min() > 0.85 and bottom.max() < -0.85


def test_a_reduced_wave_keeps_one_spike_and_marks_one_nan(plot):
    table = np.zeros(76_800)
    table[12_345], table[70_000] = 3, np.nan
    figure = plot("--kind waves", table)
    top = np.split(figure.curves("band")[0], 2)[0]
    assert_allclose(top, 3 * (np.arange(768) == 123), atol=0.01)
    assert len(figure.all("non-finite")) == 1
    assert "1 value, at position 70,000" in figure.caption


def test_similarity_is_the_cosine_of_every_two_rows(plot):
    figure = plot("--dim 128 --length 100 --kind similarity")
    expected = cosines(paper(range(100), 128))
    assert_allclose(figure.cells((100, 100)), expected, atol=COLOR_STEP)

    # Wide enough to take several steps, and with rows of very unequal norms.
    random = np.random.default_rng(3)
    table = random.normal(size=(400, 3)) @ random.normal(size=(3, 900))
    expected = cosines(table)
    table[:100] *= 1e200
    table[7], table[9, 0] = 0, np.inf
    expected[7] = expected[:, 7] = 0
    expected[9] = expected[:, 9] = np.nan
    figure = plot("--kind similarity", table)
    assert_allclose(figure.cells((400, 400)), expected, atol=COLOR_STEP)
    assert "1 row" in figure.caption


def test_reduced_similarity_keeps_the_slow_part_alone(plot):
    turned = np.outer(range(6400), [0.001, 1.3])
    table = np.hstack([np.cos(turned), np.sin(turned)])
    figure = plot("--kind similarity --size 128x128", table)
    centers = np.arange(128) * 50 + 24.5
    expected = np.cos(0.001 * (centers[:, None] - centers)) / 2
    assert_allclose(figure.cells((128, 128)), expected, atol=2 * COLOR_STEP)


def test_an_overlay_shows_embeddings_encoding_and_sum(plot):
    x = np.random.default_rng(4).uniform(-0.25, 0.25, (10, 16)).astype(np.float32)
    table = paper(range(5, 15), 16)
    figure = plot("--kind overlay --scale sqrt --start 5", x[None])
    for panel, expected in enumerate([4 * x, table, 4 * x + table]):
        assert_allclose(figure.cells((10, 16), panel), expected, atol=2 * COLOR_STEP)
    assert f"are {np.sqrt(np.mean(16 * x**2)):.3g}, 0.707 and" in figure.caption


@pytest.mark.parametrize(
    ("pairing", "first", "second"),
    [("half", [0, 1, 2], [3, 4, 5]), ("interleaved", [0, 2, 4], [1, 3, 5])],
)
def test_a_rotary_overlay_shows_the_rotation(plot, pairing, first, second):
    x = np.random.default_rng(5).uniform(-0.7, 0.7, (30, 8))
    turned = (x[:, first] + 1j * x[:, second]) * np.exp(1j * angles(range(30), 6))
    expected = x.copy()
    expected[:, first], expected[:, second] = turned.real, turned.imag
    figure = plot(f"--kind overlay --rotary --rotary-dim 6 --pairing {pairing}", x)
    assert_allclose(figure.cells((30, 6), 1), rotary(range(30), 6), atol=COLOR_STEP)
    assert_allclose(figure.cells((30, 8), 2), expected, atol=COLOR_STEP)


def test_an_error_map_is_the_table_minus_the_encoding(plot):
    table = paper(range(1, 51), 64).astype(np.float32)
    errors = np.abs(table - paper(range(50), 64))
    figure = plot("--kind error --dim 64", table)
    expected = np.log10(np.maximum(errors, 2**-25))
    assert_allclose(figure.cells((50, 64), logarithmic=True), expected, atol=0.1)
    row, channel = np.unravel_index(errors.argmax(), errors.shape)
    place = f"{errors.max():.3g}, at row {row}, channel {channel}."
    assert place in figure.caption


def test_a_sound_tables_error_map_is_blank(plot):
    figure = plot("--kind error", paper(range(50), 64).astype(np.float32))
    assert figure.values(logarithmic=True).max() < -7.4
    assert not figure.rings()


@pytest.mark.parametrize("size", [512, 128])
def test_one_bad_value_in_a_large_table_keeps_its_full_error(plot, size):
    table = paper(range(512 * 20), 64).astype(np.float32)
    table[7013, 33] += 0.25
    table[100, 2] = np.nan
    figure = plot(f"--kind error --dim 64 --size 128x{size}", table)
    cells = figure.cells((size, 64), logarithmic=True)
    per_cell = len(table) // size
    assert np.argwhere(cells > -6).tolist() == [[7013 // per_cell, 33]]
    assert np.nanmax(cells) == pytest.approx(np.log10(0.25), abs=0.1)
    assert np.argwhere(np.isnan(cells)).tolist() == [[100 // per_cell, 2]]
    assert figure.rings() == [(100 // per_cell, 5), (7013 // per_cell, 67)]
    assert f"a cell stands for {per_cell} rows" in figure.caption


def test_diagnose_draws_the_same_error_map(plot, posenc, tmp_path):
    plot("--kind error --dim 64", 2 * paper(range(50), 64))
    with posenc.start(*"diagnose table.npy --dim 64 --plot also.svg".split()) as run:
        run.communicate()
    assert run.returncode == 1
    assert (tmp_path / "also.svg").read_text() == (tmp_path / "out.svg").read_text()


# Machado, Oliveira and Fernandes's matrices for linear RGB, at full severity.
EYES = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("eye", EYES)
def test_magnitude_and_sign_survive_colour_blindness(plot, eye):
    figure = plot("", np.linspace(-1, 1, 21)[None])
    srgb = figure.image().colors[0, :: int(figure.image().width) // 21] / 255
    linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    seen = np.clip(linear @ np.transpose(EYES[eye]), 0, 1)
    to_xyz = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )
    x, y, z = np.cbrt(seen @ to_xyz.T / to_xyz.sum(axis=1)).T
    cielab = np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=1)
    cold, warm = cielab[10::-1], cielab[10:]
    for arm in (cold, warm):
        assert np.diff(arm[:, 0]).max() < -4, "each tenth is plainly darker"
        assert arm[-1, 0] > 20, "and none is near the black of a NaN"
    assert np.linalg.norm(cold - warm, axis=1)[1:].min() > 10


def test_a_figure_brings_its_own_background(plot):
    root = plot("--dim 4 --length 4").root
    background = root.find(SVG + "rect")
    assert background.get("fill") == "#ffffff"
    for side in ("width", "height"):
        assert background.get(side) == root.get(side)


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        (b'</text><script>alert("&amp;")</script>]]><!--', None),
        ("größe 表 😀".encode(), None),
        (b"a\x01\x1b[0m\nb", r"a\x01\x1b[0m\x0ab"),
        (b"\xff\xed\xa0\x80\xef\xbf\xbf", r"\xff\xed\xa0\x80\xef\xbf\xbf"),
    ],
)
def test_a_title_and_a_files_name_stay_text(plot, tmp_path, title, shown):
    name = os.fsdecode(title.replace(b"/", b""))
    np.save(tmp_path / f"{name}.npy", np.eye(3))
    figure = plot("", None, f"{name}.npy", "--title", os.fsdecode(title))
    shown = shown or title.decode()
    assert figure.root.find(SVG + "title").text == shown
    assert "".join(figure.texts("title")) == shown
    assert shown.replace("/", "") in figure.text("description")
    tags = {element.tag.removeprefix(SVG) for element in figure.root.iter()}
    assert tags == {"svg", "title", "rect", "text", "g", "image", "line"}


def test_a_long_title_is_wrapped_between_characters(plot):
    lines = plot("--dim 4 --length 4 --title " + "表" * 160).texts("title")
    assert len(lines) > 3 and "".join(lines) == "表" * 160


def test_a_figure_larger_than_a_message_arrives_whole(plot, start_server, tmp_path):
    table = np.random.default_rng(6).uniform(-1, 1, (2048, 2048)).astype(np.float16)
    figure = plot(f"--size 2048x2048 --server {start_server().address}", table)
    assert (tmp_path / "out.svg").stat().st_size > 4 << 20
    assert_allclose(figure.values(), table, atol=COLOR_STEP)


def test_the_servers_memory_does_not_grow_with_the_table(plot, start_server):
    server = start_server("--threads", 1)
    peaks = []
    for length in (2**13, 2**18):  # The second has 256 MiB of doubles.
        for kind in ("heatmap", "similarity", "waves"):
            plot(f"--dim 128 --length {length} --kind {kind} --server {server.address}")
        peaks.append(server.peak_resident_mib())
    assert peaks[1] < peaks[0] + 32


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ("", ["nothing to draw"]),
        ("--dim 8", ["--length"]),
        ("--dim 8 --length 0", ["0 positions"]),
        ("--dim 512 --length 2^50", ["4294967296 values", "at most 8388608"]),
        ("--dim 8 --length 4 --size 100x512", ["--size is 100", "128 to 2048"]),
        ("--dim 8 --length 4 --size 768", ["768x512"]),
        ("--dim 8 --length 4 --limit nan", ["limit"]),
        ("--dim 8 --length 4 --channels 8", ["channels has 8", "0 to 7"]),
        ("--dim 8 --length 4 --channels " + "0," * 16 + "0", ["17", "at most 16"]),
        ("--dim 8 --length 4 --channels 1 --kind heatmap", ["channels", "no use"]),
        ("--dim 8 --length 4 --scale 2", ["scale", "no use"]),
        ("--dim 8 --length 4 --title " + "x" * 501, ["501 bytes", "500"]),
        ("--dim 8 --length 4 --rows 0:2", ["--rows", "--start"]),
        ("--dim 8 --length 4 --kind overlay", ["needs a file"]),
        ("x.npy --dim 8", ["--kind overlay", "--kind error"]),
        ("x.npy --rows 5:9", ["starts at 5", "5 rows"]),
        ("x.npy --rows 3", ["100:200"]),
        ("x.npy --length 9 --rows 0:2", ["9 entries", "5 rows"]),
        ("x.npy --kind overlay --dim 6", ["[5, 8]", "[positions, 6]"]),
        ("x.npy --kind overlay --alibi --heads 8", ["attention bias"]),
        ("x.npy --kind error --dim 6", ["cannot be compared"]),
        ("x.npy --kind error --rows 0:2", ["whole file"]),
        ("batch.npy", ["[3, 5, 8]", "--index 0"]),
        ("batch.npy --index 3", ["[3, 5, 8]", "no table at that --index"]),
        ("empty.npy", ["[0, 8]"]),
        ("wide.npy", ["65537", "at most 65536"]),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(posenc, tmp_path, flags, parts):
    shapes = {"x": (5, 8), "batch": (3, 5, 8), "empty": (0, 8), "wide": (1, 65537)}
    for name, shape in shapes.items():
        np.save(tmp_path / name, np.zeros(shape, np.float16))
    error = posenc.fails("plot", *flags.split(), "-o", "out.svg")
    for part in parts:
        assert part in error
    assert not (tmp_path / "out.svg").exists()


def test_the_manuals_images_are_what_its_commands_draw(posenc, tmp_path):
    manual = (ROOT / "docs/guide/plots.md").read_text()
    examples = re.findall(r"^posenc (plot .*)\n```\n\n!\[.*\]\((.*)\)$", manual, re.M)
    assert len(examples) == 4
    for command, image in examples:
        posenc(*command.split())
        assert_same_data(tmp_path / command.split()[-1], ROOT / "docs/guide" / image)


def test_the_output_must_be_svg(posenc):
    assert "-o FILE.svg" in posenc.fails(*"plot --dim 4 --length 4".split())
    assert ".svg" in posenc.fails(*"plot --dim 4 --length 4 -o x.png".split())


def test_words_label_an_overlay_s_rows_and_stay_text(plot):
    words = ["the", "<script>", "a&b", "猫", "]]>", "\x1b[2J"]
    figure = plot("--kind overlay", np.ones((6, 8)), "--words", " ".join(words))
    assert figure.texts("y-word")[:5] == words[:5]
    assert figure.texts("y-word")[5].isprintable()
    assert figure.texts("y-tick") == [*"012345"]
    panel = figure.image()
    rows = [
        (middle(word) - panel.y) / panel.height * 6 for word in figure.all("y-word")
    ]
    assert_allclose(rows, np.arange(6) + 0.5, atol=0.01)


@pytest.mark.parametrize("flags", ["--size 768x128", "--rows 40:45"])
def test_each_word_that_is_shown_is_beside_its_own_position(plot, flags):
    words = " ".join(f"w{row}" for row in range(100))
    figure = plot(f"--kind overlay {flags}", np.ones((100, 8)), "--words", words)
    assert len(figure.texts("y-word")) >= 5
    assert figure.texts("y-word") == [f"w{tick}" for tick in figure.texts("y-tick")]


@pytest.mark.parametrize(
    ("kind", "words", "message"),
    [
        ("overlay", "a b", "--words has 2 entries, but the tensor has 3 rows"),
        ("overlay", "a b " + "c" * 65, "at most 64"),
        ("overlay", " ", "--words: it has no words"),
        ("heatmap", "a b c", "--words is set, but"),
    ],
)
def test_words_that_do_not_fit_are_refused(posenc, tmp_path, kind, words, message):
    np.save(tmp_path / "x.npy", np.ones((3, 8)))
    flags = ["--kind", kind, "--words", words, "-o", "out.svg"]
    assert message in posenc.fails("plot", "x.npy", *flags)
