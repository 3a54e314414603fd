"""The transport that calls a server over gRPC."""

import contextlib
import functools
import math
import ssl
import threading
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from posenc import _fork, _native
from posenc._arrays import allocate
from posenc._errors import InvalidArgumentError
from posenc._fallback import Fallback
from posenc._frames import CHUNK_BYTES
from posenc._local_server import LocalServer
from posenc._proxy import is_local
from posenc._settings import TLS, PathLike, Settings, check_token, read_file, variable
from posenc._transport import (
    CallError,
    Credentials,
    Requests,
    Transport,
    open_transport,
)

if TYPE_CHECKING:
    from posenc import _call, _native_call

    Channel = _call.Channel | _native_call.Channel
    Call = _call.Call | _native_call.Call

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
# While no server can be reached: how long to wait for the channel that is in use, and
# then for a new one.
_RECONNECT_SECONDS = 0.25
_NEW_CHANNEL_SECONDS = 1.0

# Keep these, and the pauses in `_retry.py`, the same as the C++ client's.
_CHANNEL_OPTIONS: dict[str, int | str] = {
    "grpc.lb_policy_name": "round_robin",
    # gRPC's own retries stop at the first response. Ours resume.
    "grpc.enable_retries": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # A replica that restarts often has a new address.
    "grpc.dns_min_time_between_resolutions_ms": 2000,
    # A server that hangs or vanishes then breaks the stream, which can resume.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    # A new client does not inherit another's back-off.
    "grpc.use_local_subchannel_pool": 1,
}


class GrpcTransport(Transport):
    """Its channel opens on the first call."""

    def __init__(self, settings: Settings, token: str | None = None) -> None:
        name = f"the server at {settings.address!r}"
        super().__init__(settings, name if settings.address else "the private server")
        if settings.fallback:
            self.fallback = Fallback(settings)
        self._token = token
        self._channel_class = _choose_channel_class(settings.tls)
        self._lock = threading.Lock()
        self._channel: Channel | None = None
        # Also those that were replaced, for as long as their calls last.
        self._channels: weakref.WeakSet[Channel] = weakref.WeakSet()
        self._make_channel: Callable[[], Channel]
        self._next_new_channel = 0.0
        self._local_server: LocalServer | None = None
        _let_heap_keep_freed_chunks()

    def call(self, method: str, requests: Requests, timeout: float) -> list[bytes]:
        with contextlib.closing(self.stream(method, requests, timeout)) as call:
            return call.read_all(is_unary=isinstance(requests, bytes))

    def call_watched(
        self, method: str, requests: Requests, timeout: float, watch: Callable[[], None]
    ) -> bytes:
        with contextlib.closing(self.stream(method, requests, timeout)) as call:
            return call.read_watched(watch)

    def stream(self, method: str, requests: Requests, timeout: float) -> "Call":
        channel, token = self._open(), self._find_token()
        return channel.start(f"/posenc.v1.{method}", requests, _limit(timeout), token)

    def wait_until_connected(self, timeout: float) -> bool:
        stop = time.monotonic() + timeout
        while (left := stop - time.monotonic()) > 0:
            if self._connects(self._open(), min(timeout / 2, left, _RECONNECT_SECONDS)):
                return True
            if self._replace_channel(stop - time.monotonic()):
                return True
        return False

    def has_token(self) -> bool:
        return self._find_token() is not None

    def close(self) -> None:
        super().close()
        if self.fallback is not None:
            self.fallback.engine.close()
        if not _fork.grpc_is_inherited():
            with self._lock:
                for channel in self._channels:
                    channel.close()
                if self._local_server is not None:
                    self._local_server.stop()

    def _connects(self, channel: "Channel", timeout: float) -> bool:
        # Only a waiting call drives the channel's own attempts to reconnect.
        call = channel.start(
            _HEALTH_CHECK, b"", _limit(timeout), self._find_token(), wait_for_ready=True
        )
        try:
            with contextlib.closing(call):
                call.read_all(is_unary=True)
        except CallError as error:
            self.check_open()  # Another thread may have closed the channel.
            return error.code != "DEADLINE_EXCEEDED"
        return True

    def _replace_channel(self, timeout: float) -> bool:
        """Tries a new channel, at most once a second, and keeps it if it connects.

        A channel whose name did not resolve waits up to two minutes before it looks
        the name up again, and gRPC has no way to shorten that.
        """
        with self._lock:
            self.check_open()
            if timeout <= 0 or time.monotonic() < self._next_new_channel:
                return False
            self._next_new_channel = time.monotonic() + _NEW_CHANNEL_SECONDS
            channel = self._new_channel()
        if not self._connects(channel, min(timeout, _NEW_CHANNEL_SECONDS)):
            channel.close()
            return False
        with self._lock:
            self._channel = channel
        return True

    def _open(self) -> "Channel":
        _fork.claim_grpc()
        with self._lock:
            self.check_open()
            if self._local_server is not None and not self._local_server.is_running():
                self._local_server.stop()
                self._channel = None  # It closes when other threads are done with it.
            if self._channel is None:
                self._make_channel = self._prepare_channels()
                self._channel = self._new_channel()
            return self._channel

    def _new_channel(self) -> "Channel":
        channel = self._make_channel()
        self._channels.add(channel)
        return channel

    def _prepare_channels(self) -> Callable[[], "Channel"]:
        """Starts the private server, or reads the TLS files."""
        address, tls = self.settings.address, self.settings.tls
        if address is None:
            self._local_server = LocalServer(self.settings.store_dir)
            address = self._local_server.address
        # Despite its name, this is how long one attempt to connect may take.
        longest = 20 if self.fallback is None else 2
        connect_ms = math.ceil(1000 * min(self.settings.connect_timeout, longest))
        options = _CHANNEL_OPTIONS | {
            "grpc.min_reconnect_backoff_ms": max(connect_ms, 100),
            "grpc.enable_http_proxy": int(not is_local(address)),
        }
        if tls is not None and tls.server_name is not None:
            options["grpc.ssl_target_name_override"] = tls.server_name
        credentials = None if tls is None else _credentials(tls)
        return functools.partial(self._channel_class, address, options, credentials)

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


# A client that was pickled by release 44b9850 calls this name.
Connection = open_transport


def _choose_channel_class(tls: TLS | None) -> "type[Channel]":
    """Imports one of the two, so that a process need not load gRPC twice."""
    choice = variable("POSENC_TRANSPORT") or _native.default_transport()
    if choice not in ("native", "grpcio"):
        raise InvalidArgumentError(
            f"POSENC_TRANSPORT is {choice!r}; use native or grpcio"
        )
    # Only grpcio brings root certificates of its own, for a system that has none.
    has_roots = tls is None or _roots_file(tls) is not None
    if choice == "native" and has_roots and _native.has_rpc():
        from posenc import _native_call

        return _native_call.Channel
    from posenc import _call

    return _call.Channel


def _limit(timeout: float) -> float:
    # gRPC takes a deadline centuries away for one that has passed.
    return max(timeout, 0) if timeout < 1e8 else math.inf


def _let_heap_keep_freed_chunks() -> None:
    # glibc gives freed memory back once there is twice as much as the largest block
    # that it has seen freed. If that were a chunk, gRPC would receive most chunks into
    # new pages. This block is never touched, and costs nothing.
    allocate(16 * CHUNK_BYTES)


def _roots_file(tls: TLS) -> PathLike | None:
    return tls.ca or ssl.get_default_verify_paths().cafile


def _credentials(tls: TLS) -> Credentials:
    return Credentials(
        _read_pem("the CA file", _roots_file(tls), "CERTIFICATE"),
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
