"""What object stores really do to a request."""

import re
import ssl

import numpy as np
import pytest
from certificates import Authority
from faulty_proxy import Answer, FaultyProxy, error
from object_stores import SECRET, MinIO
from programs import eventually

# The request that takes a version's number, in either kind of upload.
CLAIM = r"/tables/t/\d+\.safetensors\S* If-None-Match"
COMPLETE_STAGED = r"POST \S+/staging/\S+uploadId=\S+$"


@pytest.fixture
def store(cli, bucket, tmp_path):
    class Commands:
        flags = "--store", bucket.url

        def publish(self, rows, run=cli):
            np.save(tmp_path / "in.npy", rows)
            return run("store", "publish", "in.npy", "--name", "t", *self.flags)

        def export(self, label="t"):
            cli("store", "export", label, "-o", "out.npy", *self.flags)
            return np.load(tmp_path / "out.npy")

    return Commands()


def assert_only_version(bucket, store, rows):
    assert np.array_equal(store.export(), rows)
    assert bucket.files() == ["posenc-store-format", "tables/t/1.safetensors"]


def lose_reply(forward):
    assert forward().status == 200


@pytest.mark.parametrize("attempts", [1, 3])
def test_a_lost_reply_makes_one_version(proxy, cli, bucket, store, rows, attempts):
    cli.env["AWS_MAX_ATTEMPTS"] = str(attempts)
    proxy.on(CLAIM, lose_reply)
    assert store.publish(rows).startswith("t@1")
    assert proxy.unused_faults() == []
    assert_only_version(bucket, store, rows)


@pytest.mark.parametrize("rows", [3000], indirect=True)
def test_a_lost_reply_to_the_staged_upload_costs_nothing(proxy, bucket, store, rows):
    proxy.on(COMPLETE_STAGED, lose_reply)
    store.publish(rows)
    assert proxy.unused_faults() == []
    assert_only_version(bucket, store, rows)


@pytest.mark.parametrize("rows", [3000], indirect=True)
@pytest.mark.parametrize("answer", [Answer(200), error(200, "NoSuchUpload")])
def test_a_200_that_is_no_success_starts_the_write_again(
    proxy, bucket, store, rows, answer
):
    proxy.on(CLAIM, lambda _: answer)
    assert store.publish(rows).startswith("t@1")
    assert_only_version(bucket, store, rows)


@pytest.mark.parametrize("rows", [3000], indirect=True)
def test_an_error_within_a_200_is_an_outage(proxy, cli, bucket, store, rows):
    cli.env["AWS_MAX_ATTEMPTS"] = "1"
    body = f"<Error><Code>InternalError</Code><Message>{SECRET}</Message></Error>"
    proxy.on(CLAIM, lambda _: Answer(200, body.encode()))
    message = store.publish(rows, cli.fails)
    assert message.startswith("posenc: the object store") and SECRET not in message
    assert bucket.files() == ["posenc-store-format"]


@pytest.mark.parametrize("rows", [3000], indirect=True)
@pytest.mark.parametrize(
    ("pattern", "status", "name"),
    [
        # What MinIO answers if it was killed while it completed the upload.
        (CLAIM, 400, "InvalidPart"),
        (COMPLETE_STAGED, 400, "InvalidPart"),
        (COMPLETE_STAGED, 404, "NoSuchUpload"),
        ("partNumber=2", 400, "BadDigest"),
        ("partNumber=2", 400, "IncompleteBody"),
        ("partNumber=2", 404, "NoSuchUpload"),
        (r"POST \S+/staging/\S+\?uploads", 409, "OperationAborted"),
    ],
)
def test_an_upload_that_the_service_lost_is_sent_again(
    proxy, cli, bucket, store, start_server, rows, pattern, status, name
):
    store.flags = "--server", start_server(*store.flags).address
    proxy.on(pattern, lambda _: error(status, name))
    assert store.publish(rows).startswith("t@1")
    assert proxy.unused_faults() == []
    eventually(lambda: len(bucket.files()) == 2 and not bucket.unfinished_uploads())
    assert_only_version(bucket, store, rows)


@pytest.mark.parametrize("rows", [3000], indirect=True)
@pytest.mark.parametrize(
    ("pattern", "status", "name"),
    [
        (CLAIM, 400, "InvalidPart"),
        (COMPLETE_STAGED, 400, "InvalidPart"),
        # These two are part of the check that comes before the first write.
        (r"POST \S+/staging/\S+ If-None-Match", 400, "InvalidPart"),
        (r"PUT \S+/staging/upload\.\w+$", 409, "OperationAborted"),
    ],
)
def test_an_upload_that_is_lost_each_time_is_an_outage(
    proxy, cli, store, rows, pattern, status, name
):
    proxy.on(pattern, lambda _: error(status, name), times=100)
    message = store.publish(rows, cli.fails)
    assert message.startswith("posenc: the object store") and name in message


def test_a_conflict_starts_the_write_again(proxy, bucket, store, rows):
    proxy.on(CLAIM, lambda _: error(409, "ConditionalRequestConflict"), times=2)
    assert store.publish(rows).startswith("t@1")
    # A multipart upload has a new id each time.
    claims = [line for line in proxy.requests if re.search(CLAIM, line)]
    assert (len(claims), len(set(claims))) == (3, 3 if len(rows) > 8 else 1)
    assert_only_version(bucket, store, rows)
    assert bucket.unfinished_uploads() == []


def test_a_lost_race_takes_the_next_number_and_uploads_nothing_twice(
    proxy, bucket, store, rows
):
    def let_a_rival_in(forward):
        store.publish(rows[:2])
        return forward()

    proxy.on(CLAIM, let_a_rival_in)
    assert store.publish(rows).startswith("t@2")
    assert np.array_equal(store.export("t@1"), rows[:2])
    assert np.array_equal(store.export("t@2"), rows)
    # Each of the two publishers also checks the service with an upload of one part.
    assert proxy.count(r"PUT \S+/staging/\S+partNumber") == 2 + 3 * (len(rows) > 8)


def test_throttling_is_waited_out(proxy, bucket, store, rows):
    for pattern in [CLAIM, "list-type.*tables", r"GET \S+/tables/t/1"]:
        proxy.on(pattern, lambda _: error(503, "SlowDown"))
    store.publish(rows)
    assert_only_version(bucket, store, rows)
    assert proxy.unused_faults() == []


@pytest.mark.parametrize("rows", [3000], indirect=True)
@pytest.mark.parametrize("fault", ["cut", "throttled"])
def test_a_download_goes_on_from_where_it_broke(proxy, store, rows, fault):
    def spoil(forward):
        answer = forward()
        if len(answer.body) > 3_000_000:
            starts.append(int(re.search(r"\d+", answer.headers["Content-Range"])[0]))
            if len(starts) == 1:
                answer.cut_after = 1_234_567
                return answer if fault == "cut" else error(503, "SlowDown")
        return answer

    starts = []
    store.publish(rows)
    proxy.on(r"GET \S+/tables/t/1", spoil, times=100)
    assert np.array_equal(store.export(), rows)
    assert starts[0] + (1_234_567 if fault == "cut" else 0) in starts[1:]


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("PUT", Answer(200, headers={"ETag": '"1"'})),
        ("POST", Answer(200, b"<Result><ETag>1</ETag></Result>")),
        ("PUT", error(501, "NotImplemented")),
    ],
)
def test_a_service_that_ignores_the_condition_is_read_but_not_written(
    proxy, cli, bucket, store, start_server, method, answer
):
    rows = np.ones((2, 4), np.float32)
    store.publish(rows)
    proxy.on(f"{method} .* If-None-Match", lambda _: answer, times=100)
    assert "does not honour If-None-Match" in store.publish(-rows, cli.fails)
    assert "If-None-Match" in cli.fails("store", "delete", "t@1", *store.flags)
    start_server(*store.flags).wait_for_log("which takes no writes")
    assert_only_version(bucket, store, rows)


def test_read_only_credentials_serve_reads(
    service, cli, bucket, store, start_server, rows
):
    store.publish(rows)
    cli.env.update(service.read_only_variables())
    start_server(*store.flags).wait_for_log("which is read-only")
    assert "AccessDenied" in store.publish(rows, cli.fails)
    assert_only_version(bucket, store, rows)


@pytest.mark.parametrize(
    "variables",
    [
        {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"},
        {"AWS_ACCESS_KEY_ID": "nobody"},
        {"AWS_ACCESS_KEY_ID": "nobody", "AWS_SESSION_TOKEN": "a-secret-token"},
        {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
    ],
)
def test_wrong_credentials_stop_the_start_and_are_not_shown(cli, store, variables):
    cli.env.update(variables)
    message = cli.fails_to_serve(*store.flags, "--log-level", "debug")
    assert "--store" in message and "AWS credentials" in message
    assert "secret" not in message


def test_an_answer_that_repeats_a_secret_is_not_shown(proxy, cli, store):
    body = f"<Error><Code>InvalidToken</Code><Message>{SECRET}</Message></Error>"
    proxy.on("GET", lambda _: Answer(400, body.encode()))
    message = cli.fails_to_serve(*store.flags)
    assert "InvalidToken" in message and SECRET not in message


def test_a_missing_bucket_stops_the_start(cli):
    assert 'there is no bucket "absent"' in cli.fails_to_serve("--store", "s3://absent")
    assert "no bucket" in cli.fails("store", "list", "--store", "s3://absent/x")


@pytest.mark.parametrize("rows", [3000], indirect=True)
def test_a_publish_that_fails_leaves_nothing(proxy, cli, bucket, store, rows):
    rows[-1, -1] = np.nan
    assert "finite" in store.publish(rows, cli.fails)
    assert proxy.count("partNumber=2") == 1
    assert (bucket.files(), bucket.unfinished_uploads()) == (
        ["posenc-store-format"],
        [],
    )


def test_what_a_dead_writer_left_goes_after_a_day(proxy, bucket, store, service):
    def make_old(forward):
        answer = forward()
        dates = rb"(<(?:LastModified|Initiated)>)\d{4}"
        answer.body = re.sub(dates, rb"\g<1>2020", answer.body)
        return answer

    ours = ["staging/upload.0000000000000001", "tables/t/9.safetensors"]
    for key in [*ours, "notes"]:
        names = {"Bucket": bucket.name, "Key": bucket.PREFIX + key}
        names["UploadId"] = bucket.client.create_multipart_upload(**names)["UploadId"]
        bucket.client.upload_part(**names, PartNumber=1, Body=b"x")
    for key in ["staging/upload.0000000000000002", "staging/notes"]:
        bucket.put(key, b"x")
    rows = np.ones((2, 4), np.float32)
    store.publish(rows)
    assert "staging/upload.0000000000000002" in bucket.files()
    assert len(bucket.unfinished_uploads()) == 3

    proxy.on(r"GET \S+(upload|staging)", make_old, times=4)
    store.publish(rows)
    eventually(lambda: "staging/upload.0000000000000002" not in bucket.files())
    assert "staging/notes" in bucket.files()
    if isinstance(service, MinIO):
        pytest.skip("MinIO lists no uploads by a prefix, and expires them itself")
    assert bucket.unfinished_uploads() == [bucket.PREFIX + "notes"]


def test_https_trusts_only_the_given_authority(service, cli, store, tmp_path, rows):
    authority = Authority(tmp_path)
    identity = authority.issue("objects", "DNS:localhost")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key)
    with FaultyProxy(service.endpoint, context) as proxy:
        cli.env["AWS_ENDPOINT_URL"] = f"https://localhost:{proxy.server_port}"
        cli.env["AWS_MAX_ATTEMPTS"] = "1"
        assert "certificate" in store.publish(rows, cli.fails)
        cli.env["AWS_CA_BUNDLE"] = str(authority.certificate)
        store.publish(rows)
        assert np.array_equal(store.export(), rows)
