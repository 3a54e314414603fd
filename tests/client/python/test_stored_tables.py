"""`client.store`."""

import threading

import numpy as np
import posenc
import pytest
from expected import assert_rounded, assert_same, bound_socket, normal, sinusoids
from relay import fail_after, hang_after


def test_a_published_table_comes_back_bit_for_bit(client):
    weights = normal(300, 3000).T  # Strided, and several chunks.
    rules = posenc.RowRules(offset=2, padding_row=1)
    version = client.store.publish("model", weights[None], rules=rules, source="run 7")
    assert (version.version, version.capacity) == (1, 2998)
    assert (version.rules, version.source) == (rules, "run 7")
    assert version.tensors[0].info == posenc.TensorInfo("float32", (3000, 300))
    assert client.store.get("model") == version
    assert_same(client.table(version.spec), weights[2:])
    assert_same(client.table(posenc.Learned("model", raw_tensor="position")), weights)


def test_a_parameter_is_published_as_it_is(client, torch):
    parameter = torch.nn.Parameter(torch.tensor(normal(4, 6)).bfloat16())
    spec = client.store.publish("model", parameter).spec
    assert torch.equal(
        client.table(spec, None, "bfloat16", framework="torch"), parameter
    )


def test_the_server_fills_a_new_table(client):
    def created(*arguments, **options):
        return client.table(client.store.create("t", *arguments, **options).spec)

    assert_same(created(3, 2, values="zeros"), np.zeros((3, 2), "f4"))
    assert_rounded(created(5, values=posenc.Sinusoidal(4)), sinusoids(range(5), 4))
    drawn = created(100, 100, seed=1, stddev=3)
    assert drawn.std() == pytest.approx(3, rel=0.05)
    assert not np.array_equal(drawn, created(100, 100, seed=2, stddev=3))
    with pytest.raises(posenc.InvalidArgumentError, match="dim is None"):
        created(3)
    with pytest.raises(posenc.InvalidArgumentError, match="to store an array, publish"):
        created(3, 2, values=normal(3, 2))
    with pytest.raises(posenc.InvalidArgumentError, match="not 'zeros'; drop them"):
        created(3, 2, values="zeros", stddev=3)


def test_resizing_interpolates(client):
    client.store.publish("line", np.array([[0.0], [4.0]], "f4"))
    corners = posenc.Resampling([5], align_corners=True)
    longer = client.store.resize("longer", corners, from_name="line")
    assert client.table(longer.spec).ravel().tolist() == [0, 1, 2, 3, 4]
    assert client.table(client.store.resize("line", 4).spec).ravel().tolist() == [
        0,
        1,
        3,
        4,
    ]
    assert client.store.resize("line", np.array([7])).capacity == 7


def test_a_list_runs_over_every_page_and_leaves_out_what_was_deleted(client):
    for _ in range(103):
        client.store.create("many", 1, 1)
    client.store.create("other", 1, 1)
    client.store.delete("many", 1)
    assert [v.version for v in client.store.list("many")] == list(range(2, 104))
    assert len(client.store.list()) == 103
    with pytest.raises(posenc.NotFoundError, match="many"):
        client.store.get("many", 1)


def test_a_stale_writer_and_a_wrong_digest_conflict(client):
    client.store.publish("model", normal(2, 2), if_latest=0)
    with pytest.raises(posenc.ConflictError):
        client.store.publish("model", normal(3, 2), if_latest=0)
    with pytest.raises(posenc.ConflictError):
        client.table(posenc.Learned("model", 1, digest="0" * 64))


def test_a_write_whose_answer_is_lost_adds_one_version(relay, relayed):
    relay.faults = [fail_after(0)]
    assert relayed.store.publish("model", normal(2, 2)).version == 1
    relay.faults = [fail_after(0)]
    assert relayed.store.create("model", 2, 2).version == 2
    assert relay.methods() == ["PublishTable"] * 2 + ["CreateTable"] * 2
    assert len(relayed.store.list()) == 2


def test_bad_weights_are_refused_and_store_nothing(client):
    for weights, message in [
        (normal(4), r"position has the shape \[4\]; use \[rows, dim\]"),
        (np.ones((2, 2), "i8"), "dtype int64; use float32"),
        (np.full((2, 2), np.nan), "finite"),
        (normal(2, 0), r"\[2, 0\]"),
        (None, "nothing to publish"),
    ]:
        with pytest.raises(posenc.InvalidArgumentError, match=message):
            client.store.publish("model", weights)
    assert client.store.list() == []


def test_interpolating_past_the_end_says_how_to_give_the_size(client):
    client.store.publish("line", np.array([[0.0], [4.0]], "f4"))
    mend = r"add resampling=posenc.Resampling\(\[length\]\)"
    with pytest.raises(posenc.InvalidArgumentError, match=mend):
        posenc.Learned("line", past_end="interpolate")
    with pytest.raises(posenc.InvalidArgumentError, match=mend):
        posenc.Spec.from_json('{"learned": {"past_end": "PAST_END_INTERPOLATE"}}')
    size = posenc.Resampling([4])
    with pytest.raises(posenc.InvalidArgumentError, match="add past_end="):
        posenc.Learned("line", resampling=size)
    spec = posenc.Learned("line", past_end="interpolate", resampling=size)
    assert client.table(spec, range(4)).ravel().tolist() == [0, 1, 3, 4]


def test_a_rule_for_positions_is_not_ignored_on_a_vocabulary(client):
    rows = np.array([[1.0], [2.0]], "f4")
    client.store.publish("model", rows, token=10 * rows)
    clamped = posenc.Learned("model", past_end="clamp")
    with pytest.raises(posenc.InvalidArgumentError, match="pass it as spec too"):
        client.embed([0, 0, 0], clamped)
    assert client.embed([0, 0, 0], clamped, clamped).ravel().tolist() == [11, 12, 12]


def test_progress_rises_on_the_caller_s_thread_and_ends_when_it_is_stored(
    client, relay, relayed
):
    weights, seen, told = normal(1500, 512), [], threading.Event()
    total = 2 * weights.nbytes

    def progress(done, in_all):
        assert (in_all, threading.current_thread()) == (total, threading.main_thread())
        assert done < total or len(relay.calls) == 2
        seen.append(done)
        told.set()

    def fail_once_told(responses, context):
        assert told.wait(60)
        yield from fail_after(0)(responses, context)

    relay.faults = [fail_once_told]
    relayed.store.publish("model", weights, token=weights, progress=progress)
    assert 0 < seen[0] < seen[-1] == total and seen == sorted(set(seen))
    assert len(client.store.list()) == 1


def test_raising_in_progress_cancels_a_publish(relay, relayed):
    hanging = threading.Event()

    def progress(*_):
        assert hanging.wait(60)
        raise KeyboardInterrupt

    relay.faults = [hang_after(0, hanging)]
    with pytest.raises(KeyboardInterrupt):
        relayed.store.publish("model", normal(2, 2), progress=progress)
    assert relay.calls[0].ended.wait(30)


def test_an_upload_that_breaks_is_retried_for_as_long_as_a_stream(relay):
    relay.faults = [fail_after(0)] * 6  # The pauses between them outlast 0.3 s.
    with posenc.Client(relay.address, connect_timeout=0.3) as client:
        assert client.store.publish("model", normal(2560, 512)).version == 1


def test_an_upload_to_no_server_has_only_the_connect_timeout():
    port, address = bound_socket()
    client = posenc.Client(address, connect_timeout=0.3)
    with port, client, pytest.raises(posenc.UnavailableError, match="^cannot reach"):
        client.store.publish("model", normal(2560, 512))
