"""A client's channel, which opens on the first call."""

import contextlib
import functools
import math
import ssl
import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from posenc import _fork
from posenc._arrays import allocate
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._frames import CHUNK_BYTES
from posenc._local_server import LocalServer
from posenc._schemas import POOL
from posenc._settings import TLS, PathLike, Settings, check_token, read_file, variable
from posenc._starter import begin_safely

# One request, or a stream of them, already serialised.
Requests = bytes | Iterator[bytes]

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_WATCH_SECONDS = 0.05

_CHANNEL_OPTIONS = (
    ("grpc.lb_policy_name", "round_robin"),
    # gRPC's own retries stop at the first response. Ours resume.
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A replica that restarts often has a new address.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # A server that hangs or vanishes then breaks the stream, which can resume.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A new client does not inherit another's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    # The answer to a single request is read on the caller's thread, with no hand-over.
    ("SingleThreadedUnaryStream", 1),
)


@functools.cache
def find_method(name: str) -> Any:
    """The descriptor of a call such as "EncodingService/GetTable"."""
    service, method = name.split("/")
    return POOL.FindServiceByName(f"posenc.v1.{service}").methods_by_name[method]


class Connection:
    """Thread-safe. Requests and responses pass through it as bytes."""

    def __init__(self, settings: Settings, token: str | None = None) -> None:
        self.settings = settings
        self.has_answered = False
        self._token = token
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._local_server: LocalServer | None = None
        self._closed = False
        _let_heap_keep_freed_chunks()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has neither the channel nor the token."""
        return Connection, (self.settings,)

    @property
    def name(self) -> str:
        """For errors."""
        address = self.settings.address
        return "the private server" if address is None else f"the server at {address!r}"

    def call(self, method: str, requests: Requests, timeout: float) -> list[bytes]:
        """Makes one attempt at a call, and gives all its responses."""
        if isinstance(requests, bytes):
            # Only the blocking form needs no thread. Ctrl-C cancels it.
            return [
                self._invoke("unary_unary", f"/posenc.v1.{method}", requests, timeout)
            ]
        call = self.stream(method, requests, timeout)
        try:
            return list(call)
        finally:
            call.cancel()

    def call_watched(
        self, method: str, requests: Requests, timeout: float, watch: Callable[[], None]
    ) -> bytes:
        """One attempt at an upload, during which this thread keeps calling `watch`."""
        call = self._invoke("stream_unary", f"/posenc.v1.{method}", requests, timeout)
        _fork.keep_in_children(call)
        try:
            while True:
                with contextlib.suppress(grpc.FutureTimeoutError):
                    response: bytes = call.result(_WATCH_SECONDS)
                    return response
                watch()
        finally:
            call.cancel()

    def stream(self, method: str, requests: Requests, timeout: float) -> Any:
        """Starts one attempt at a call with many responses. Cancel it when done.

        The answer to `bytes` comes sooner, but if it is cancelled half-way, grpcio
        never frees the call. So what may well be left unread takes an iterator.
        """
        kind = "unary_stream" if isinstance(requests, bytes) else "stream_stream"
        call = self._invoke(kind, f"/posenc.v1.{method}", requests, timeout)
        _fork.keep_in_children(call)
        return call

    def wait_until_connected(self, timeout: float) -> bool:
        # Only a waiting call drives the channel's own attempts to reconnect.
        try:
            self._invoke(
                "unary_unary", _HEALTH_CHECK, b"", timeout, wait_for_ready=True
            )
        except grpc.RpcError as error:
            return error.code() != grpc.StatusCode.DEADLINE_EXCEEDED
        return True

    def has_token(self) -> bool:
        return self._find_token() is not None

    def close(self) -> None:
        self._closed = True
        if not _fork.grpc_is_inherited():
            with self._lock:
                if self._channel is not None:
                    self._channel.close()
                if self._local_server is not None:
                    self._local_server.stop()

    def check_open(self) -> None:
        if self._closed:
            raise FailedPreconditionError("the client is closed; make a new one")

    def _invoke(
        self, kind: str, path: str, requests: Requests, timeout: float, **options: bool
    ) -> Any:
        token, channel = self._find_token(), self._open()
        try:
            method = getattr(channel, kind)(path)
            begin = functools.partial(
                method.future if kind == "stream_unary" else method,
                requests,
                # gRPC takes a deadline centuries away for one that has passed.
                timeout=max(timeout, 0) if timeout < 1e8 else None,
                metadata=token and (("authorization", f"Bearer {token}"),),
                **options,
            )
            return begin() if kind == "unary_unary" else begin_safely(begin)
        except ValueError:
            self.check_open()  # Another thread may have closed the channel just now.
            raise

    def _open(self) -> grpc.Channel:
        _fork.claim_grpc()
        with self._lock:
            self.check_open()
            if self._local_server is not None and not self._local_server.is_running():
                self._local_server.stop()
                self._channel = None  # It closes when other threads are done with it.
            if self._channel is None:
                self._channel = self._connect()
                _fork.keep_in_children(self._channel)
            return self._channel

    def _connect(self) -> grpc.Channel:
        address, tls = self.settings.address, self.settings.tls
        if address is None:
            self._local_server = LocalServer(self.settings.store_dir)
            address = self._local_server.address
        # Despite its name, this is how long one attempt to connect may take.
        patience = math.ceil(1000 * min(self.settings.connect_timeout, 20))
        options: list[tuple[str, Any]] = [
            *_CHANNEL_OPTIONS,
            ("grpc.min_reconnect_backoff_ms", max(patience, 100)),
        ]
        if tls is None:
            return grpc.insecure_channel(address, options)
        if tls.server_name is not None:
            options.append(("grpc.ssl_target_name_override", tls.server_name))
        return grpc.secure_channel(address, _credentials(tls), options)

    def _find_token(self) -> str | None:
        if self.settings.address is None:
            return None
        if self._token is not None:
            return self._token
        if self.settings.token_file is not None:
            text = read_file("token_file", self.settings.token_file)
            return check_token(text.decode("utf-8-sig", "replace"), "token_file's text")
        token = variable("POSENC_TOKEN")
        return token and check_token(token, "POSENC_TOKEN")


def _let_heap_keep_freed_chunks() -> None:
    # glibc gives freed memory back once there is twice as much as the largest block
    # that it has seen freed. If that were a chunk, gRPC would receive most chunks into
    # new pages. This block is never touched, and costs nothing.
    allocate(16 * CHUNK_BYTES)


def _credentials(tls: TLS) -> grpc.ChannelCredentials:
    # grpcio's own default is a list of roots that it bundles.
    ca = tls.ca or ssl.get_default_verify_paths().cafile
    return grpc.ssl_channel_credentials(
        _read_pem("the CA file", ca, "CERTIFICATE"),
        _read_pem("the client key", tls.client_key, "PRIVATE KEY"),
        _read_pem("the client certificate", tls.client_cert, "CERTIFICATE"),
    )


def _read_pem(name: str, path: PathLike | None, label: str) -> bytes | None:
    if path is None:
        return None
    pem = read_file(name, path)
    if f"{label}-----".encode() not in pem:
        raise InvalidArgumentError(
            f"{name} {str(path)!r} holds no {label.lower()}; use a PEM file that does"
        )
    return pem
