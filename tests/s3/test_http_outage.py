"""HTTP calls to a server whose object store does not answer."""

from http_calls import Http, table_request


def test_connect_s_timeout_bounds_the_wait_for_the_bucket(
    service, bucket, start_server
):
    web = Http(start_server("--store", bucket.url, "--http-listen", "127.0.0.1:0"))
    learned = {"spec": {"learned": {"name": "t"}}}
    with service.frozen():
        answer = web.post("/v1/table", learned, {"Connect-Timeout-Ms": "1000"})
        assert bucket.name in answer.error(503, "unavailable")
        web.post("/v1/table", table_request(5, 4)).ok()
    metrics = web.server.metrics()
    assert metrics['posenc_call_duration_seconds_sum{method="GetTable"}'] < 5
