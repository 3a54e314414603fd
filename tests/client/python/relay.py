"""Stands between a client and a real server, to record calls and to break them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc


@dataclass
class Call:
    method: str
    metadata: dict
    requests: list = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)


class Relay(grpc.GenericRpcHandler):
    """Each call takes the next of `faults`, which turns its responses into others.

    Each upload takes the next of `damaged_requests`: the number of a request to damage.
    """

    def __init__(self, upstream):
        self.calls = []
        self.faults = []
        self.damaged_requests = []
        self._channel = grpc.insecure_channel(upstream)
        self._server = grpc.server(ThreadPoolExecutor(16), [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(None).wait()
        self._channel.close()

    def methods(self):
        return [call.method for call in self.calls]

    def service(self, details):
        if not details.method.startswith("/posenc."):
            return None

        def handle(requests, context):
            name = details.method.rpartition("/")[2]
            call = Call(name, dict(details.invocation_metadata))
            context.add_callback(call.ended.set)
            self.calls.append(call)

            def recorded():
                damaged = None
                try:
                    for number, request in enumerate(requests):
                        call.requests.append(request)
                        if number == 1 and self.damaged_requests:
                            damaged = self.damaged_requests.pop(0)
                        yield flip_a_bit(request) if number == damaged else request
                except grpc.RpcError:
                    return

            fault = self.faults.pop(0) if self.faults else lambda answers, _: answers
            responses = self._channel.stream_stream(details.method)(recorded())
            try:
                yield from fault(responses, context)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            finally:
                responses.cancel()

        return grpc.stream_stream_rpc_method_handler(handle)


def fail_after(count, code=grpc.StatusCode.UNAVAILABLE, trailers=()):
    """Passes `count` responses on, and fails when the next is ready."""

    def fault(responses, context):
        for number, response in enumerate(responses):
            if number == count:
                break
            yield response
        context.set_trailing_metadata(trailers)
        context.abort(code, "the relay says no")

    return fault


def hang_after(count, hanging=None):
    def fault(responses, context):
        for _ in range(count):
            yield next(responses)
        over = threading.Event()
        if context.add_callback(over.set):
            if hanging is not None:
                hanging.set()
            over.wait(60)

    return fault


def rewrite(number, change):
    """Changes the response with that number, or drops it if `change` gives None."""

    def fault(responses, _):
        for at, response in enumerate(responses):
            response = change(response) if at == number else response
            if response is not None:
                yield response

    return fault


def flip_a_bit(response):
    damaged = bytearray(response)
    damaged[len(damaged) // 2] ^= 1
    return bytes(damaged)
