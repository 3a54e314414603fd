"""The small calls that the disk cache can answer."""

import dataclasses

from posenc._cache import DiskCache
from posenc._errors import DeadlineExceededError, ForkError, UnavailableError, warn
from posenc._records import make
from posenc._retry import Retry, call_unary, parse_response
from posenc._schemas import Message
from posenc._specs import Learned, Spec
from posenc._transport import Transport

# How long the server gets to say which version a name means, if the cache can too.
_PIN_SECONDS = 3.0


def call_cached(
    retry: Retry, cache: DiskCache | None, method: str, request: Message
) -> Message:
    """For a call whose answer follows from its request alone."""
    key = (method, request.SerializeToString())
    if cache is not None and (known := cache.get(key)) is not None:
        return parse_response(method, known)
    response = call_unary(retry, method, request)
    if cache is not None and retry.engine is None:
        cache.put(key, response.SerializeToString())
    return response


def pin(connection: Transport, cache: DiskCache | None, spec: Spec) -> Spec:
    """Gives a stored table its digest, which is all that the cache knows it by."""
    if cache is None or not isinstance(spec, Learned) or spec.digest:
        return spec
    address, method = connection.settings.address, "StoreService/GetVersion"
    request = make("GetVersionRequest", name=spec.name, version=spec.version)
    # A private server has no address that would tell its store from another's.
    key = None if address is None else (method, address, request.SerializeToString())
    last = None if key is None else cache.get(key)
    retry = Retry(connection, None if last is None else _PIN_SECONDS)
    try:
        response = call_unary(retry, method, request)
    except (UnavailableError, DeadlineExceededError, ForkError):
        if last is None:
            raise
        response = parse_response(method, last)
        warn(
            f"cannot ask {connection.name} about {spec.name!r}, so version "
            f"{response.version.version}, its last answer, is used"
        )
    else:
        if key is not None and response.SerializeToString() != last:
            cache.put(key, response.SerializeToString())
    pinned = response.version
    return dataclasses.replace(spec, version=pinned.version, digest=pinned.digest)
