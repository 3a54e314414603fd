"""A CSV that can be read in two ways: the note that says which, and its flag."""

import numpy as np
import pytest

ROWS = [[0.25, 1.5, -2.5], [0.75, 0.5, 3.5], [1.25, -0.5, 4.5]]


@pytest.fixture
def run(posenc, tmp_path):
    """Gives the result and the notes of a command on the file `x.csv`."""

    def command(text, arguments):
        (tmp_path / "x.csv").write_text(text)
        notes = posenc.notes(*arguments.split(), "-o", "out.npy")
        return np.load(tmp_path / "out.npy"), notes

    posenc(*"store create --name v --length 9 --dim 2".split())
    for role in ["token", "token-type"]:
        posenc(*f"store create --name v --as {role} --length 9 --dim 2".split())
    np.save(tmp_path / "x.npy", np.ones((2, 3, 2), np.float32))
    return command


@pytest.fixture
def table(posenc, tmp_path):
    """Gives the values that are read from a table, and the notes."""

    def read(text, *flags):
        (tmp_path / "x.csv").write_text(text)
        command = "encode x.csv --mode concat --dim 2 -o out.npy"
        notes = posenc.notes(*command.split(), *flags)
        return np.load(tmp_path / "out.npy")[:, :-2].tolist(), notes

    return read


@pytest.mark.parametrize("above", ["", "# exported\n"])
def test_a_pandas_series_as_a_mask(run, above):
    text = (
        above + "0\n0\n0\n1\n1\n1\n"
    )  # pd.Series([0, 0, 1, 1, 1]).to_csv(index=False)
    ids, notes = run(text, "positions --mask x.csv")
    assert len(ids) == 6
    assert "read as values" in notes and "--mask-csv-header yes" in notes
    for answer, length in [("yes", 5), ("no", 6)]:
        ids, notes = run(text, f"positions --mask x.csv --mask-csv-header {answer}")
        assert (len(ids), ids[-3:].tolist(), notes) == (length, [0, 1, 2], "")


@pytest.mark.parametrize(
    ("command", "values"),
    [
        ("table --dim 2 --positions", [1, 2, 3]),
        ("table --rotary --dim 4 --pairing half --length 3 --frequencies", [2, 1]),
        ("encode x.npy --starts", [1, 0]),
        ("encode x.npy --positions", [2, 0, 1]),
        ("positions --segments", [1, 1]),
        ("positions --segments 2,2 --offsets", [7, 1]),
        ("embed --vocab v --tokens", [5, 8]),
        ("embed --vocab v --tokens 5,8 --mask", [1, 0]),
        ("embed --vocab v --tokens 5,8 --token-types", [0, 1]),
        ("embed --vocab v --tokens 5,8 --starts", [1]),
    ],
)
def test_every_list_has_a_note_and_a_flag_for_its_header(
    posenc, run, tmp_path, command, values
):
    flag = command.split()[-1] + "-csv-header"
    np.save(tmp_path / "list.npy", values)
    expected = run("", f"{command} list.npy")[0]
    text = "".join(f"{value}\n" for value in [0, *values])
    result, notes = run(text, f"{command} x.csv {flag} yes")
    assert np.array_equal(result, expected) and notes == ""
    with posenc.start(*command.split(), "x.csv") as process:
        assert f"add {flag} yes" in process.communicate()[1]


def test_a_lists_flag_needs_a_file(posenc):
    for command in [
        "table --dim 2 --length 2 --positions-csv-header",
        "table --dim 2 --positions 0,1 --positions-csv-header",
        "positions --segments 2 --mask-csv-header",
    ]:
        assert command.split()[-1] in posenc.fails(*command.split(), "yes")


def test_a_list_may_have_an_index_and_be_one_of_several_tensors(run, tmp_path):
    ids = np.array([[5, 8], [3, 4], [7, 2]])
    np.savez(tmp_path / "batch.npz", input_ids=ids, attention_mask=ids > 0)
    command = "embed --vocab v --tokens"
    expected = run("", f"{command} batch.npz --tokens-tensor input_ids")[0]
    text = "0,5,8\n1,3,4\n2,7,2\n"
    result, notes = run(text, f"{command} x.csv")
    assert result.shape == (3, 3, 2) and "--tokens-csv-index yes" in notes
    result = run(text, f"{command} x.csv --tokens-csv-index yes")[0]
    assert np.array_equal(result, expected)


@pytest.mark.parametrize(
    ("text", "shape", "note"),
    [
        ("5,8,\n3,4,\n", (2, 2, 2), "column 3 is empty and was skipped"),
        (",5,8\n,3,4\n", (2, 2, 2), "column 1 is empty and was skipped"),
        ('5\n8\n""\n', (2, 2), "line 3 has only empty cells"),
        ("5\n\n8\n", (2, 2), "line 2 has only empty cells"),
        ('ids\n""\n5\n8\n', (2, 2), "line 2 has only empty cells"),
        ("5,8\n,\n3,4\n", (2, 2, 2), "line 2 has only empty cells"),
    ],
)
def test_empty_cells_among_tokens_are_noted(run, text, shape, note):
    result, notes = run(text, "embed --vocab v --tokens x.csv")
    assert result.shape == shape and note in notes


@pytest.mark.parametrize(
    ("header", "line", "column"),
    [
        ("", "{a},{b},{c},{word}", 4),
        ("", "{a},{word},{b},{c}", 2),
        ("", "{i},{word},{a},{b},{c}", 2),
        ("a,b,c,word\n", "{a},{b},{c},{word}", 4),
        ("0,1,2,word\n", "{a},{b},{c},{word}", 4),
        (",0,1,2,word\n", "{i},{a},{b},{c},{word}", 5),
        (",word,0,1,2\n", "{i},{word},{a},{b},{c}", 2),
    ],
)
@pytest.mark.parametrize("words", [["the", "##ing", "7"], ["t0", "t1", '"a, b"']])
def test_a_column_of_text_is_skipped_with_a_note(table, header, line, column, words):
    lines = [
        line.format(i=i, a=a, b=b, c=c, word=words[i])
        for i, (a, b, c) in enumerate(ROWS)
    ]
    values, notes = table(header + "\n".join(lines))
    assert values == ROWS
    assert f"column {column} holds text" in notes


@pytest.mark.parametrize("cell", ["0.5]", "tensor(0.5)", "50%"])
def test_a_column_of_badly_printed_numbers_is_refused(posenc, tmp_path, cell):
    (tmp_path / "x.csv").write_text(f"0.5,1.5,{cell}\n2.5,3.5,{cell}\n")
    assert "line 1, column 3" in posenc.fails("encode", "x.csv")


@pytest.mark.parametrize("first", ["0,2,4", "1,2,3", "10,11,12"])
def test_rising_integers_above_reals_are_noted(table, first):
    text = "\n".join([first, *(",".join(map(str, row)) for row in ROWS)])
    values, notes = table(text)
    assert values[1:] == ROWS and "--csv-header yes" in notes
    assert table(text, "--csv-header", "yes") == (ROWS, "")


def test_a_label_before_a_count_is_noted(table):
    text = "the,0,1\ncat,0.5,1.5\nsat,2.5,3.5\n"
    values, notes = table(text)
    assert len(values) == 2 and "--csv-header no" in notes
    assert table(text, "--csv-header", "no")[0][0] == [0, 1]


@pytest.mark.parametrize("above", ["", "mask\n"])
@pytest.mark.parametrize("cell", ["n/a", "None", "#DIV/0!", "about 1", "\uff11"])
def test_a_damaged_first_value_of_a_column_is_noted(run, above, cell):
    notes = run(f"{above}{cell}\n1\n1\n", "positions --mask x.csv")[1]
    assert f'"{cell}", was skipped as a header' in notes


def test_a_plain_file_gets_no_note(run, table):
    assert table("0,1,0,1\n0.84,0.54,0.01,0.99\n")[1] == ""
    assert run("1\n1\n0\n\n", "positions --mask x.csv")[1] == ""
    assert run("mask\n0\n1\n", "positions --mask x.csv")[1] == ""
    assert run("5,8\n3,4\n", "embed --vocab v --tokens x.csv")[1] == ""
