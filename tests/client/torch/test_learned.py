"""The learned module and the store."""

import posenc
import pytest
import torch
from posenc.torch import LearnedEncoding
from tensors import assert_same_bits, table

RULES = posenc.RowRules(offset=2, padding_row=1, token_scale=3.0)


@pytest.fixture
def rows(client):
    """The position tensor of t@1, which also has rules and a vocabulary."""
    rows = torch.randn(10, 4)
    client.store.publish("t", rows, token=torch.ones(5, 4), rules=RULES)
    return rows


def stored(client, name, version=0, dtype=torch.float32):
    spec = posenc.Learned(name, version, raw_tensor="position")
    return table(client, spec, None, dtype)


def test_an_optimiser_trains_it_and_it_is_published_with_its_rules(client, rows):
    module = LearnedEncoding("t", max_length=6)
    assert list(module.state_dict()) == ["weight"]
    module(torch.zeros(3, 4), torch.tensor([5, 0, 5])).sum().backward()
    torch.optim.SGD(module.parameters(), lr=0.25).step()
    published = module.publish(source="a test")

    rows[2] -= 0.25
    rows[7] -= 0.5
    assert_same_bits(stored(client, "t", 2), rows)
    assert (module.version, published.rules, published.source) == (2, RULES, "a test")
    assert [tensor.role for tensor in published.tensors] == ["position", "token"]


def test_it_starts_from_the_latest_version_or_a_given_one(client, rows):
    first = client.store.get("t")
    client.store.publish("t", -rows)
    assert_same_bits(LearnedEncoding("t").weight, -rows)
    assert_same_bits(LearnedEncoding("t", version=1).weight, rows)
    assert_same_bits(LearnedEncoding(first.spec).weight, rows)


def test_create_adds_a_table_only_if_there_is_none(client, rows):
    assert_same_bits(LearnedEncoding("t", 8, dim=4, create=True).weight, rows)
    with pytest.raises(posenc.NotFoundError):
        LearnedEncoding("new", 8, dim=4)
    for _ in range(2):
        module = LearnedEncoding("new", 8, dim=4, create=True)
    assert [version.version for version in client.store.list("new")] == [1]
    assert_same_bits(module.weight, stored(client, "new"))


def test_equal_modules_publish_one_version_between_them(client, rows):
    ranks = [LearnedEncoding("t") for _ in range(2)]
    for expected, value in enumerate([1.0, 2.0, 1.0], start=2):
        for module in ranks:
            module.weight.data.fill_(value)
            assert module.publish(if_latest=expected - 1).version == expected
    assert len(client.store.list("t")) == 4


def test_if_latest_guards_against_another_publisher(client, rows):
    module = LearnedEncoding("t")
    client.store.publish("t", -rows)
    with pytest.raises(posenc.ConflictError):
        module.publish(if_latest=module.version)
    assert module.version == 1


def test_it_is_published_in_its_dtype_under_another_name(client, rows):
    module = LearnedEncoding("t").bfloat16()
    published = module.publish("copy")
    assert (published.rules, published.tensors[0].info.dtype) == (RULES, "bfloat16")
    assert_same_bits(stored(client, "copy", dtype=torch.bfloat16), rows.bfloat16())
    assert (module.name, module.version) == ("t", 1)


def test_it_is_published_after_its_version_is_deleted(client, rows):
    module = LearnedEncoding("t")
    client.store.delete("t", 1)
    assert module.publish().rules.offset == 2
    assert_same_bits(stored(client, "t"), rows)


def test_the_same_weights_are_published_again_once_deleted(client, rows):
    for expected in (2, 3, 4):
        ranks = [LearnedEncoding("t", version=1) for _ in range(2)]
        assert [module.publish().version for module in ranks] == [expected] * 2
        client.store.delete("t", expected)


def test_a_publish_that_fails_can_be_repeated(server, impatient, rows):
    module = LearnedEncoding("t", client=impatient)
    server.kill()
    with pytest.raises(posenc.UnavailableError, match=server.address):
        module.publish()
    server.restart()
    assert module.publish().version == 2


def test_it_starts_from_the_disk_cache_with_the_server_down(server, client, rows):
    spec = client.store.get("t").spec
    LearnedEncoding(spec)
    server.kill()
    module = LearnedEncoding(spec)
    assert_same_bits(module(torch.zeros(8, 4)), rows[2:])


def test_by_name_it_starts_from_the_last_answer_with_a_warning(server, rows):
    LearnedEncoding("t", 8, dim=4, create=True)
    server.kill()
    with pytest.warns(posenc.CacheWarning, match="version 1"):
        assert_same_bits(LearnedEncoding("t", 8, dim=4, create=True).weight, rows)


def test_it_starts_from_an_exported_file(server, cli, rows):
    server.kill()
    cli("store", "export", "t", "-o", "t.safetensors")
    module = LearnedEncoding("t", file="t.safetensors")
    assert_same_bits(module(torch.zeros(8, 4)), rows[2:])
    server.restart()
    assert module.publish().rules == RULES

    cli("store", "export", "t", "-o", "t.npy")
    with pytest.raises(posenc.InvalidArgumentError, match="rules; write it with"):
        LearnedEncoding("t", file="t.npy")


def test_a_checkpoint_replaces_the_stored_rows(rows):
    with torch.device("meta"):
        module = LearnedEncoding("t")
    with pytest.raises(posenc.FailedPreconditionError, match="on meta"):
        module.publish()
    module.load_state_dict({"weight": -rows}, assign=True)
    assert_same_bits(module.to("cpu").weight, -rows)


def test_ranks_without_a_process_group_are_warned(rows, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.warns(UserWarning, match="init_process_group"):
        LearnedEncoding("t")


def test_bad_arguments_are_refused(rows):
    for arguments, message in [
        ({"max_length": 9}, "has 8 positions; run `posenc store resize t --length 9`"),
        ({"dim": 5}, "dim is 5, but 't' is 4 wide"),
        ({"create": True, "max_length": 8}, "dim is None"),
        ({"version": 1, "file": "t.safetensors"}, "only one of"),
        ({"seq_axis": None}, "seq_axis is a NoneType"),
        ({"file": "t.safetensors", "client": "host:1"}, "client is 'host:1'"),
        ({"name": posenc.Learned("t", past_end="clamp")}, "only a name"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            LearnedEncoding(**{"name": "t", **arguments})
