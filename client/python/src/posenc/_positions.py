"""Positions as callers give them: a range, a list or an array."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posenc._arrays import Array, Input
from posenc._errors import InvalidArgumentError
from posenc._records import make
from posenc._schemas import Message
from posenc._specs import Spec, lacks_seq_len, with_seq_len

# Consecutive integers, or int64 or float64 values of the shape [n] or [n, axes].
Positions = range | NDArray[Any]

MAX_POSITION = 2**53
# Under 2 MiB however they are encoded, which leaves a message room for any spec.
MAX_LISTED_COORDINATES = 200_000
_MAX_STEPPED_RANGE = 2**28


def to_numbers(name: str, value: Array) -> Positions:
    """Checks the values, and leaves the shape to the caller."""
    if isinstance(value, range):
        for end in (*value[:1], *value[-1:]):
            _check_magnitude(name, end)
        if value.step == 1:
            return value if value else range(0)
        if len(value) > _MAX_STEPPED_RANGE:
            raise InvalidArgumentError(
                f"{name} is {value}; with a step, ask for at most 2^28 in one call"
            )
        if len(value) < 2:
            return np.array(value, np.int64)
        return value.start + value.step * np.arange(len(value), dtype=np.int64)
    given = Input.of(name, value)
    if given.given_dtype == "bool":
        raise given.wrong_dtype("numbers; build_positions turns a mask into positions")
    if not given.shape:
        raise InvalidArgumentError(
            f"{name} is the single number {value}; use range({value}) for that many, "
            f"or [{value}] for that one"
        )
    numbers = given.widened()
    if numbers.size == 1:  # A step of decoding, where each microsecond shows.
        _check_magnitude(name, numbers.item())
    elif numbers.size:
        _check_magnitude(name, numbers.min().item())
        _check_magnitude(name, numbers.max().item())
    return numbers


def to_positions(value: Array) -> Positions:
    """One position for each row of a table."""
    positions = to_numbers("positions", value)
    if not isinstance(positions, range) and (
        positions.ndim > 2 or 0 in positions.shape[1:]
    ):
        raise InvalidArgumentError(
            f"positions has the shape {list(positions.shape)}; use [n], or "
            "[n, axes] for a spec with several axes"
        )
    return positions


def _check_magnitude(name: str, number: float) -> None:
    if not abs(number) <= MAX_POSITION:
        raise InvalidArgumentError(
            f"{name} holds {number}; use finite values up to 2^53 in magnitude"
        )


def positions_message(positions: Positions | None) -> Message | None:
    if positions is None:
        return None
    message = make("Positions")
    set_positions(message, positions)
    return message


def set_positions(message: Message, positions: Positions) -> None:
    if isinstance(positions, range):
        message.range.start, message.range.length = positions.start, len(positions)
        return
    listed = message.reals if positions.dtype.kind == "f" else message.integers
    listed.axes = math.prod(positions.shape[1:])
    listed.values.extend(positions.reshape(-1).tolist())


def fit_to_positions(spec: Spec, positions: Positions | None) -> Spec:
    """Gives a scaling that lacks a `seq_len` the largest position + 1."""
    if not lacks_seq_len(spec):
        return spec
    largest = 0
    if isinstance(positions, range):
        largest = positions.stop - 1
    elif positions is not None and positions.size:
        largest = int(positions.max())
    return with_seq_len(spec, min(max(largest + 1, 1), MAX_POSITION))
