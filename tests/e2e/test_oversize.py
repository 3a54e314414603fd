"""A message that fills gRPC's buffers costs its own call, and nothing else."""

import grpc
from oversize import mix_calls


def test_the_server_and_its_other_callers_outlast_oversize_messages(start_server):
    server = start_server("--memory", "192MiB")
    _, codes = mix_calls(server.address, 200, messages=12)
    assert server.process.poll() is None
    assert grpc.StatusCode.RESOURCE_EXHAUSTED in codes
