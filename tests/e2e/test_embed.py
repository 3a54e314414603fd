"""posenc embed, against the sums that NumPy makes of the same tables."""

import json

import numpy as np
import pytest
from checkpoints import random_rows, save_model

WIDTH = 64
POSITION, TOKEN, TYPE = (random_rows(rows, WIDTH) for rows in (8, 30, 2))
ENCODER = {
    "embeddings.position_embeddings.weight": POSITION,
    "embeddings.word_embeddings.weight": TOKEN,
    "embeddings.token_type_embeddings.weight": TYPE,
}
TENSORS = {
    "bert": ENCODER,
    "roberta": ENCODER,
    "gpt2": {"wpe.weight": POSITION, "wte.weight": TOKEN},
    "opt": {
        "decoder.embed_positions.weight": POSITION,
        "decoder.embed_tokens.weight": TOKEN,
    },
    "bart": {"encoder.embed_positions.weight": POSITION, "shared.weight": TOKEN},
}
IDS = np.array([[5, 6, 7, 8, 9], [9, 29, 0, 3, 3]])
LEFT_PADDED = np.array([[0, 0, 1, 1, 1], [1, 1, 1, 1, 1]])


class Embedder:
    """Runs `posenc embed` on an imported model. Arrays go through files."""

    def __init__(self, posenc, model_type, **config):
        self.posenc = posenc
        folder = posenc.directory / model_type
        save_model(folder, TENSORS[model_type], model_type=model_type, **config)
        posenc("store", "import", folder, "--name", "m")

    def command(self, *flags, **arrays):
        command = ["embed", "--vocab", "m", "-o", "out.npy", *flags]
        for name, array in arrays.items():
            np.save(self.posenc.directory / f"{name}.npy", array)
            command += ["--" + name.replace("_", "-"), f"{name}.npy"]
        return command

    def __call__(self, *flags, **arrays):
        with self.posenc.start(*self.command(*flags, **arrays)) as process:
            self.notes = process.communicate()[1]
        assert process.returncode == 0, self.notes
        return np.load(self.posenc.directory / "out.npy")

    def fails(self, *flags, **arrays):
        (self.posenc.directory / "out.npy").unlink(missing_ok=True)
        error = self.posenc.fails(*self.command(*flags, **arrays))
        assert not (self.posenc.directory / "out.npy").exists()
        return error


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_bert_adds_the_type_before_the_position(posenc, dtype):
    embed = Embedder(posenc, "bert")
    token, position, kind = (t.astype(dtype) for t in (TOKEN, POSITION, TYPE))
    expected = token[IDS] + kind[IDS % 2] + position[:5]
    assert_same(embed("--dtype", dtype, tokens=IDS, token_types=IDS % 2), expected)
    assert_same(
        embed("--dtype", dtype, tokens=IDS), token[IDS] + kind[0] + position[:5]
    )


def test_gpt2_adds_a_row_of_its_vocabulary_last(posenc):
    embed = Embedder(posenc, "gpt2")
    assert_same(embed(tokens=IDS.astype(np.int32)), TOKEN[IDS] + POSITION[:5])
    expected = TOKEN[IDS] + POSITION[:5] + TOKEN[IDS[::-1]]
    assert_same(embed(tokens=IDS, token_types=IDS[::-1]), expected)


def test_roberta_knows_padding_by_its_id(posenc):
    embed = Embedder(posenc, "roberta")
    expected = TOKEN[[5, 6, 7, 1]] + TYPE[0] + POSITION[[2, 3, 4, 1]]
    assert_same(embed("--tokens", "5,6,7,1"), expected)
    assert_same(embed("--tokens", "[5, 6, 7, 1]"), expected)
    # Padding lets a sequence be longer than the capacity of 6.
    assert embed(tokens=[1, 1, 1, 5, 5, 5, 5, 5, 5]).shape == (9, WIDTH)
    error = embed.fails(tokens=[1, 1, 5, 5, 5, 5, 5, 5, 5])
    assert "tokens[8] needs position 6" in error


def test_opt_knows_padding_by_the_mask(posenc):
    rows = np.array([[1, 1, 2, 3, 4], [2, 3, 4, 5, 6]])
    actual = Embedder(posenc, "opt")(tokens=IDS, mask=LEFT_PADDED.astype(bool))
    assert_same(actual, TOKEN[IDS] + POSITION[rows])


def test_bart_counts_padding_and_scales_its_tokens(posenc):
    embed = Embedder(posenc, "bart", scale_embedding=True)
    assert_same(embed(tokens=IDS, mask=LEFT_PADDED), TOKEN[IDS] * 8 + POSITION[2:7])
    expected = TOKEN[IDS] * np.float32(0.1) + POSITION[2:7]
    assert_same(embed("--scale", 0.1, tokens=IDS), expected)


def test_left_padding_shifts_no_token_unannounced(posenc):
    embed = Embedder(posenc, "gpt2")
    embed(tokens=IDS, mask=LEFT_PADDED[:, ::-1])
    assert not embed.notes
    embed(tokens=IDS, mask=LEFT_PADDED)
    assert "--padding skipped" in embed.notes
    rows = np.array([[0, 0, 0, 1, 2], [0, 1, 2, 3, 4]])
    actual = embed("--padding", "skipped", tokens=IDS, mask=LEFT_PADDED)
    assert_same(actual, TOKEN[IDS] + POSITION[rows])


def test_positions_may_be_computed(posenc):
    embed = Embedder(posenc, "gpt2")
    angles = np.arange(7)[:, None] * 1e4 ** (-np.arange(0, WIDTH, 2) / WIDTH)
    waves = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(7, WIDTH)
    waves = waves.astype(np.float32)
    actual = embed("--dim", WIDTH, "--scale", "sqrt", tokens=IDS)
    assert_same(actual, TOKEN[IDS] * 8 + waves[:5])

    fairseq = '{"sinusoidal": {"dim": 64, "position_offset": 2, "padding_row": 1}}'
    waves[1] = 0
    rows = np.array([[1, 1, 2, 3, 4], [2, 3, 4, 5, 6]])
    actual = embed("--spec", fairseq, tokens=IDS, mask=LEFT_PADDED)
    assert_same(actual, TOKEN[IDS] + waves[rows])


def test_a_models_config_gives_the_scale_and_the_padding_rule(posenc, tmp_path):
    config = {"model_type": "marian", "d_model": WIDTH, "scale_embedding": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    angles = np.arange(5)[:, None] * 1e4 ** (-np.arange(0, WIDTH, 2) / WIDTH)
    waves = np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
    actual = Embedder(posenc, "gpt2")("--model", ".", tokens=IDS, mask=LEFT_PADDED)
    assert_same(actual, TOKEN[IDS] * 8 + waves)


def test_sequences_may_start_later(posenc):
    embed = Embedder(posenc, "gpt2")
    expected = TOKEN[IDS] + np.stack([POSITION[3:], POSITION[:5]])
    assert_same(embed("--starts", "3,0", tokens=IDS), expected)
    assert "sequence 1 needs position 8" in embed.fails("--starts=0,4", tokens=IDS)


def test_each_rule_for_past_the_end(posenc):
    embed = Embedder(posenc, "gpt2")
    ids = np.arange(30).reshape(2, 15)
    assert "position 14, but the table has 8 rows" in embed.fails(tokens=ids)

    actual = embed("--past-end", "truncate", tokens=ids)
    assert_same(actual, TOKEN[ids[:, :8]] + POSITION)
    assert "dropped 14 rows" in embed.notes

    actual = embed("--past-end", "clamp", tokens=ids)
    assert_same(actual, TOKEN[ids] + POSITION[np.minimum(np.arange(15), 7)])

    stretched = np.repeat(POSITION, 2, axis=0)[:15]
    stretched[1::2] = (POSITION[:-1] + POSITION[1:]) / 2
    actual = embed("--past-end", "interpolate", "--align-corners", tokens=ids)
    assert_same(actual, TOKEN[ids] + stretched)


def test_padding_is_counted_across_chunks(posenc):
    random = np.random.default_rng(0)
    ids = random.integers(30, size=(9000, 6))
    mask = random.integers(2, size=ids.shape)
    actual = Embedder(posenc, "opt")(tokens=ids, mask=mask)
    assert_same(actual, TOKEN[ids] + POSITION[mask.cumsum(1) * mask + 1])


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
def test_no_tokens_give_no_rows(posenc, shape):
    ids = np.zeros(shape, int)
    assert Embedder(posenc, "bert")(tokens=ids, mask=ids).shape == (*shape, WIDTH)


def test_bad_input_names_its_cause(posenc):
    fails = Embedder(posenc, "bert").fails
    error = fails(tokens=[[1, 2], [30, 3]])
    assert "tokens[1, 0] is 30, but the vocabulary m@1 has 30 tokens" in error
    assert "tokens[1] is -100" in fails(tokens=[0, -100])
    assert f"is {2**63 - 1}," in fails(tokens=[2**63 - 1])
    assert "use int32 or int64" in fails(tokens=[1.0])
    assert "[batch, seq]" in fails(tokens=[[[1]]])
    assert "[batch, seq]" in fails(tokens=1)
    assert "has 2 token types" in fails(tokens=[1], token_types=[2])
    assert "mask[0] is 0.5" in fails(tokens=[1], mask=[0.5])
    assert "the shape of --mask is [1]" in fails(tokens=IDS, mask=[1])
    assert "one for each" in fails("--starts", "1", tokens=IDS)
    assert "width is 8" in fails("--dim", 8, tokens=IDS)
    assert "attention" in fails("--alibi", "--heads", WIDTH, tokens=IDS)
    assert "scale is inf" in fails("--scale", "inf", tokens=IDS)
    assert "dtype" in fails("--dtype", "int32", tokens=IDS)
    assert "--words" in fails("--text", "the")


def test_a_version_that_lacks_a_table_says_what_to_add(posenc):
    create = ["store", "create", "--length", 4, "--dim", 4, "--name"]
    posenc(*create, "p")
    posenc(*create, "t", "--as", "token")
    embed = ["embed", "--tokens", "1", "--vocab"]
    assert "--name p --as token" in posenc.fails(*embed, "p")
    assert "--dim 4" in posenc.fails(*embed, "t")
    error = posenc.fails(*embed, "t", "--learned", "p", "--token-types", "0")
    assert "no token types" in error


@pytest.mark.parametrize(
    ("line_end", "tail", "encoding"),
    [
        ("\n", "", "utf-8"),
        ("\r\n", "\r\n\r\n", "utf-8-sig"),
        ("\r\n", "\r\n", "utf-16"),
        ("\r", "\r", "utf-8"),
        (" \t\n", "\n\n", "utf-16-be"),
    ],
)
def test_words_are_read_as_people_save_them(posenc, tmp_path, line_end, tail, encoding):
    lines = line_end.join(["the", "", "café", "#", "sat"]) + tail
    (tmp_path / "words.txt").write_bytes(lines.encode(encoding))
    embed = Embedder(posenc, "gpt2")
    actual = embed("--text", " the café  sat # the", "--words", "words.txt")
    assert_same(actual, TOKEN[[0, 2, 4, 3, 0]] + POSITION[:5])


def test_a_word_needs_exactly_one_line(posenc, tmp_path):
    (tmp_path / "words.txt").write_text("the\ncat\nsat\ncat\n")
    embed = Embedder(posenc, "gpt2")
    flags = ["--words", "words.txt", "--text"]
    assert 'no line is "dog"' in embed.fails(*flags, "the dog")
    assert 'line 1 has "the"' in embed.fails(*flags, "The")
    assert "lines 2 and 4" in embed.fails(*flags, "cat")
    (tmp_path / "words.txt").write_text('{"the": 0}')
    assert "looks like JSON" in embed.fails(*flags, "the")


@pytest.mark.parametrize(
    ("cache_mib", "table_reads"),
    # The last cache holds the vocabulary, but not beside the position table.
    [(4, 1), (64, 1), (24, 2)],
)
def test_random_tokens_read_little_more_than_their_rows(
    posenc, start_server, tmp_path, cache_mib, table_reads
):
    token, position = random_rows(8000, 768), random_rows(1024, 768)
    tensors = {"wte.weight": token, "wpe.weight": position}
    save_model(tmp_path / "model", tensors, model_type="gpt2")
    posenc("store", "import", "model", "--name", "m")
    ids = np.random.default_rng(1).integers(len(token), size=(8, 1024))
    np.save(tmp_path / "ids.npy", ids)
    server = start_server("--cache-size", f"{cache_mib}MiB")

    before = server.bytes_read()
    embed = ["embed", "--vocab", "m", "--tokens", "ids.npy", "-o", "out.npy"]
    posenc(*embed, "--server", server.address)
    read = server.bytes_read() - before

    expected = token[ids] + position
    assert_same(np.load(tmp_path / "out.npy"), expected)
    tables = token.nbytes + position.nbytes
    assert token.nbytes < read < 2 * expected.nbytes + table_reads * tables
