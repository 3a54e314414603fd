"""How long a call keeps trying, and what it raises when it stops."""

import itertools
import random
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from google.protobuf.message import DecodeError

from posenc import _errors
from posenc._argument_names import to_python_names
from posenc._fallback import PROBE_SECONDS, Fallback
from posenc._in_process import InProcess
from posenc._proxy import proxy_advice
from posenc._schemas import Message, message_class
from posenc._transport import CallError, Request, Requests, Transport, find_method

_Request = TypeVar("_Request", bound=Request)

ERRORS: dict[str, type[_errors.Error]] = {
    "INVALID_ARGUMENT": _errors.InvalidArgumentError,
    "OUT_OF_RANGE": _errors.OutOfRangeError,
    "NOT_FOUND": _errors.NotFoundError,
    "ABORTED": _errors.ConflictError,
    "ALREADY_EXISTS": _errors.ConflictError,
    "FAILED_PRECONDITION": _errors.FailedPreconditionError,
    "PERMISSION_DENIED": _errors.PermissionDeniedError,
    "RESOURCE_EXHAUSTED": _errors.ResourceExhaustedError,
    "DATA_LOSS": _errors.DataLossError,
}

# Calls that we cancel never get here, and our own deadline is checked separately. So
# the last two come from a server that is stopping, or that dropped a slow reader.
_RETRIED = ("UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED")

# How the message of UNAVAILABLE begins if the server is up, but its store is not.
_STORE_OUTAGE = "the object store "

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0
_PAUSE_AFTER_RESET = 0.25

_DAMAGED_ATTEMPTS_IN_A_ROW = 3

# The server's limit. A larger message can make it reset other callers' streams.
_MAX_MESSAGE_BYTES = 4 << 20

# gRPC may take this many of an upload's requests and still have reached no server.
_REQUESTS_IN_DOUBT = 4

# Not the global generator: training seeds that, and relies on its sequence.
_jitter = random.SystemRandom()


class Retry:
    """The deadlines and the back-off of one call, over all its attempts.

    Attributes:
        transport: For the next attempt. Only a call that needs no store may go on
            with the client's fallback.
    """

    def __init__(
        self,
        transport: Transport,
        timeout: float | None = None,
        *,
        needs_store: bool = True,
    ) -> None:
        self.transport = transport
        self._fallback = None if needs_store else transport.fallback
        if self._fallback is not None and self._fallback.is_needed(transport):
            self.transport, self._fallback = self._fallback.engine, None
        self._settings = transport.settings
        self._timeout = min(timeout or self._settings.timeout, self._settings.timeout)
        self._started = time.monotonic()
        self._deadline = self._started + self._timeout
        self._pause = _FIRST_PAUSE
        self._progressed = False
        self._give_up: float | None = None  # Set by the first failure in a row.
        self._store_down_until: float | None = None
        self._most_requests = _REQUESTS_IN_DOUBT
        self._damaged_attempts = 0

    @property
    def engine(self) -> InProcess | None:
        """The transport, if it runs calls in this process."""
        return self.transport if isinstance(self.transport, InProcess) else None

    def remaining(self) -> float:
        return self._deadline - time.monotonic()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._timeout

    def note_answer(self) -> None:
        """The server is up. That says nothing about damage to the data."""
        self.transport.has_answered = self._progressed = True
        self._pause = _FIRST_PAUSE
        self._give_up = None

    def note_progress(self) -> None:
        self.note_answer()
        self._damaged_attempts = 0
        self._store_down_until = None

    def note_damage(self, what: str) -> None:
        """Returns if data with a wrong checksum is worth another attempt."""
        self._damaged_attempts += 1
        if self._damaged_attempts == _DAMAGED_ATTEMPTS_IN_A_ROW:
            raise _errors.DataLossError(
                f"{what} keeps arriving with a wrong checksum; check the network, and "
                f"the memory of this machine and of {self.transport.name}"
            )

    def note_upload(self, requests: int) -> None:
        """An upload is answered only at its end, so getting further is progress."""
        if requests > self._most_requests:
            self._most_requests = requests
            self.note_progress()

    def recover(self, method: str, error: CallError) -> None:
        """Returns when another attempt is due, or raises what `error` means."""
        self.transport.check_open()
        if _arrived_damaged(error):
            self.note_damage("the upload")
            return
        if _was_reset_for_memory(error):
            self._wait_for_room(_PAUSE_AFTER_RESET, error)
            return
        if error.code not in _RETRIED:
            raise self._translate(method, error) from error.__cause__
        if error.pushback is not None:
            self._wait_for_room(error.pushback, error)
        elif error.details.startswith(_STORE_OUTAGE):
            self._wait_for_store(error)
        elif self._fallback is not None:
            self._retry_once_or_fall_back(self._fallback, error)
        elif error.code == "DEADLINE_EXCEEDED" and self.remaining() < 0.01:
            raise self._too_slow() from error.__cause__
        else:
            self._wait_for_server(error)

    def _retry_once_or_fall_back(self, fallback: Fallback, error: CallError) -> None:
        # After a first failure, another replica may still answer. It gets one try and
        # no long wait, because the probe can also succeed on a server that is stopping.
        is_first = self._give_up is None and self.remaining() > 2 * PROBE_SECONDS
        if is_first and self.transport.wait_until_connected(PROBE_SECONDS):
            self._give_up = time.monotonic()
            time.sleep(self._next_pause())
            return
        fallback.note_outage(self.transport, error.details)
        self.transport, self._fallback = fallback.engine, None
        self.restart_clock()

    def _next_pause(self) -> float:
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        return pause * _jitter.uniform(0.5, 1)

    def _wait_for_room(self, pushback: float, error: CallError) -> None:
        self._give_up, self._pause = None, _FIRST_PAUSE
        pause = pushback * _jitter.uniform(1, 1.5)
        if pause >= self.remaining():
            raise _errors.UnavailableError(
                f"{self.transport.name} was overloaded, and had no room for the call "
                f"within {self._timeout:g} s: {error.details}"
            ) from error.__cause__
        time.sleep(pause)

    def _wait_for_store(self, error: CallError) -> None:
        """Stops before the deadline, so that the error still names the store."""
        now = time.monotonic()
        if self._store_down_until is None:
            self._store_down_until = now + self._settings.connect_timeout
        if now >= min(self._store_down_until, self._deadline - 2 * _LONGEST_PAUSE):
            raise _errors.UnavailableError(error.details) from error.__cause__
        time.sleep(_LONGEST_PAUSE * _jitter.uniform(0.5, 1))

    def _wait_for_server(self, error: CallError) -> None:
        if self._give_up is None:
            self._give_up = self._choose_when_to_give_up()
        stop = min(self._give_up, self._deadline)
        time.sleep(max(0, min(self._next_pause(), stop - time.monotonic())))
        left = stop - time.monotonic()
        if left > 0 and self.transport.wait_until_connected(left):
            return
        if self.engine is not None:
            raise _errors.UnavailableError(error.details) from None
        advice = "check the address, and that posenc-server runs there"
        if not self.transport.has_answered:
            advice += " without TLS" if self._settings.tls is None else " with TLS"
        raise _errors.UnavailableError(
            f"{'lost' if self._progressed else 'cannot reach'} {self.transport.name}; "
            f"{advice} ({error.details}){proxy_advice(self._settings.address)}"
        ) from error.__cause__

    def _choose_when_to_give_up(self) -> float:
        now, timeout = time.monotonic(), self._settings.connect_timeout
        if self._progressed:
            return now + self._settings.resume_timeout
        if self.transport.has_answered:
            return now + timeout
        # The first attempt may have spent all that time on connecting.
        return max(self._started + timeout, now + min(timeout / 10, 1))

    def _too_slow(self) -> _errors.Error:
        return _errors.DeadlineExceededError(
            f"the call to {self.transport.name} did not finish in "
            f"{self._timeout:g} s; {'' if self.engine else 'check the server, or '}"
            "raise the timeout"
            f"{proxy_advice(self._settings.address)}"
        )

    def _translate(self, method: str, error: CallError) -> _errors.Error:
        code, name = error.code, self.transport.name
        message = error.details or code
        if code == "UNAUTHENTICATED":
            if not self.transport.has_token():
                message += (
                    " (this client has no token; set POSENC_TOKEN or token_file, "
                    "since token= is left out of a pickled client)"
                )
            return _errors.UnauthenticatedError(message)
        if code == "UNIMPLEMENTED":
            return _errors.FailedPreconditionError(
                f"{name} does not have this call; check that it is a posenc-server "
                f"as new as this package ({message})"
            )
        if code in ERRORS:
            return ERRORS[code](to_python_names(method, message))
        return _errors.InternalError(f"{name} failed with {code}: {message}")


def is_spent_request_id(error: _errors.ConflictError) -> bool:
    """Whether the id's version has been deleted since, or holds something else."""
    attempt = error.__context__  # `recover` raises while it handles the `CallError`.
    return isinstance(attempt, CallError) and attempt.code == "ALREADY_EXISTS"


def _was_reset_for_memory(error: CallError) -> bool:
    """A server's gRPC that runs out of buffers resets streams at random."""
    return error.code == "RESOURCE_EXHAUSTED" and any(
        sign in error.details for sign in ("RST_STREAM", "Buffers full")
    )


def _arrived_damaged(error: CallError) -> bool:
    """A damaged store has the same code, but another attempt would not help there."""
    return error.code == "DATA_LOSS" and ".checksum at row " in error.details


class Upload:
    """The requests of one attempt. None that is over the size limit is sent.

    It keeps an exception raised while making them, which gRPC would log and replace.

    Attributes:
        taken: How many requests of a stream gRPC has taken.
    """

    def __init__(self, requests: Requests) -> None:
        self.taken = 0
        self._failure: Exception | None = None
        self.requests: Requests
        if isinstance(requests, bytes):
            self.requests = check_size(requests)
        else:
            header = check_size(next(requests))  # Before the call begins.
            self.requests = self._of(itertools.chain([header], requests))

    def _of(self, requests: Iterator[Request]) -> Iterator[Request]:
        try:
            for request in requests:
                self.taken += 1
                yield check_size(request)
        except Exception as failure:
            # The stream ends short of its header, so the server refuses it.
            self._failure = failure

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure from None


def check_size(request: _Request) -> _Request:
    size = len(request) if isinstance(request, bytes) else sum(map(len, request))
    if size > _MAX_MESSAGE_BYTES:
        raise _errors.ResourceExhaustedError(
            f"the request takes {size:,} bytes, and the limit is 4 MiB; "
            "shorten the longest list or string in the arguments"
        )
    return request


def malformed(problem: str) -> _errors.InternalError:
    return _errors.InternalError(f"the server's answer is malformed: {problem}")


def parse_response(method: str, response: bytes) -> Message:
    try:
        return message_class(find_method(method).output_type.name).FromString(response)
    except DecodeError as error:
        raise malformed(str(error)) from error


def call_for_all(
    retry: Retry,
    method: str,
    requests: Callable[[], Requests],
    watch: Callable[[], None] | None = None,
) -> list[Message]:
    """Repeats a call from its start until it is answered, and gives every response.

    Args:
        watch: For an upload with one response: called now and then, on this thread.
    """
    while True:
        upload = Upload(requests())
        attempt = method, upload.requests, retry.remaining()
        try:
            if watch is None:
                answers = retry.transport.call(*attempt)
            else:
                answers = [retry.transport.call_watched(*attempt, watch)]
        except CallError as error:
            upload.raise_failure()
            retry.note_upload(upload.taken)
            retry.recover(method, error)
        else:
            retry.transport.has_answered = True
            return [parse_response(method, answer) for answer in answers]


def call(retry: Retry, method: str, requests: Callable[[], Requests]) -> Message:
    """`call_for_all`, where there is one response."""
    responses = call_for_all(retry, method, requests)
    if len(responses) != 1:
        raise malformed(f"it has {len(responses)} responses")
    return responses[0]


def call_unary(retry: Retry, method: str, request: Message) -> Message:
    return call(retry, method, request.SerializeToString)
