"""Looks at the arguments of forward calls, without running anything."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from posenc.torch._audit.runner import Array

Kind = Literal[
    "padding",  # Left padding, and no ids.
    "counts_padding",  # The ids count the padding before a sequence.
    "counts_documents",  # They do not restart where the mask starts a document.
    "start",  # They start somewhere else.
    "hole",  # They count padding inside a sequence.
    "gap",  # They skip positions.
    "repeat",  # They stand still or go back.
    "restart",  # They restart, and no mask separates the documents.
    "offset",  # They do not continue the cache.
]


@dataclasses.dataclass
class Deviation:
    """The first call that showed something, and how many did."""

    call: int
    row: int
    column: int
    found: int
    wanted: int
    #: That call's `use_cache`, and whether it had a mask.
    use_cache: bool | None
    has_mask: bool
    calls: int = 1


def _cache_length(cache: Any) -> int:
    if hasattr(cache, "get_seq_length"):
        return int(cache.get_seq_length())
    is_tuples = isinstance(cache, tuple | list) and cache and cache[0] is not None
    return int(cache[0][0].shape[-2]) if is_tuples else 0


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().long().numpy()


def _read_square_mask(mask: Tensor, past: int) -> tuple[Array, Array] | None:
    """Which tokens are real, and which start a document. None for a tree's mask."""
    mask = mask[:, 0, :, past : past + mask.shape[2]]

    def is_visible(part: Tensor) -> Tensor:
        return part > -1e3 if part.is_floating_point() else part.bool()

    real = is_visible(mask.diagonal(0, 1, 2))
    starts = torch.zeros_like(real)
    starts[:, 1:] = real[:, 1:] & real[:, :-1] & ~is_visible(mask.diagonal(-1, 1, 2))
    rows, columns = starts.nonzero(as_tuple=True)
    earlier = torch.arange(mask.shape[-1], device=mask.device) < columns[:, None]
    if (is_visible(mask[rows, columns]) & earlier).any():
        return None
    return _array(real) > 0, _array(starts) > 0


class CallLog:
    """For the calls to one stack of layers."""

    def __init__(self, first_row: int = 0) -> None:
        self.calls = 0
        self.deviations: dict[Kind, Deviation] = {}
        self.unchecked: set[str] = set()
        #: The largest id, and the first call that had it.
        self.largest = -1, 0
        #: The shortest and the longest length at which one cache was filled.
        self.cache_span = 0, 0
        #: Some real tokens of the first call, to measure effects on.
        self.tokens: Tensor | None = None
        self.first_row = first_row
        self._arguments: Mapping[str, Any] = {}
        # If the next call continues the last: its cache's length, and its first ids.
        self._next: tuple[int, Array] | None = None
        self._cache_start = 0

    def see(self, arguments: Mapping[str, Any], tokens: Tensor) -> None:
        """`tokens` are the ids or the embeddings, [batch, seq, ...]."""
        self.calls += 1
        self._arguments = arguments
        try:
            self._see(tokens)
        finally:
            self._arguments = {}

    def _see(self, tokens: Tensor) -> None:
        shape = tokens.shape[:2]
        past = _cache_length(self._arguments.get("past_key_values"))
        given = self._arguments.get("position_ids")
        if given is None:
            given = self._arguments.get("cache_position")
        if given is not None and given.ndim > 2:
            self.unchecked.add("ids with several axes")
            return
        layout = self._read_mask(shape, past)
        if layout is None:
            self.unchecked.add("calls whose mask is of another kind, such as a tree's")
            self._next = None
            return
        real, starts, before = layout
        ids = np.broadcast_to(
            past + np.arange(shape[1]) if given is None else _array(given), shape
        )
        if self.tokens is None and tokens.ndim == 2 and not tokens.is_floating_point():
            row = real.sum(1).argmax()
            self.tokens = (
                tokens[row].cpu()[torch.from_numpy(real[row].copy())][:32].long()
            )
        first = real.argmax(1)
        rows = np.arange(shape[0])
        if past:
            self._check_offset(ids[rows, first], real.any(1), past, before)
        self._check_sequences(ids, real, starts, past, is_given=given is not None)
        last = shape[1] - 1 - real[:, ::-1].argmax(1)
        self._next = past + shape[1], ids[rows, last] + 1
        self._note_length(int(ids.max(where=real, initial=0)) + 1, past)

    def _read_mask(
        self, shape: torch.Size, past: int
    ) -> tuple[Array, Array, Array | None] | None:
        """The real tokens, those that start a document, and how many are cached."""
        mask = self._arguments.get("attention_mask")
        real: Array = np.ones(shape, bool)
        starts: Array = np.zeros(shape, bool)
        before = None
        if isinstance(mask, Tensor) and mask.ndim == 2 and mask.shape[1] >= shape[1]:
            numbers = _array(mask)
            own = (
                numbers[:, past : past + shape[1]]
                if mask.shape[1] >= past + shape[1]
                else numbers[:, -shape[1] :]
            )
            real, before = own > 0, (numbers[:, :past] > 0).sum(1)
        elif (
            isinstance(mask, Tensor)
            and mask.ndim == 4
            and mask.shape[2] == shape[1] <= mask.shape[3] - past
        ):
            if (found := _read_square_mask(mask, past)) is None:
                return None
            real, starts = (np.broadcast_to(x, shape) for x in found)
        elif mask is not None:
            return None
        if isinstance(ends := self._arguments.get("cu_seq_lens_q"), Tensor):
            starts = np.isin(np.arange(real.size), _array(ends)[1:]).reshape(shape)
        return real, starts, before

    def _check_offset(
        self, first: Array, used: Array, past: int, before: Array | None
    ) -> None:
        if (
            self._next is not None
            and self._next[0] == past
            and len(self._next[1]) == len(first)
        ):
            wanted = self._next[1]
            wrong = first != wanted
        else:
            # The cache was filled unseen, with or without ids that skip its padding.
            wanted = np.full_like(first, past) if before is None else before
            wrong = first < wanted
        self._note("offset", (wrong & used)[:, None], first[:, None], wanted[:, None])

    def _check_sequences(
        self, ids: Array, real: Array, starts: Array, past: int, *, is_given: bool
    ) -> None:
        columns = np.arange(ids.shape[1])
        # For each token, the real one before it, or -1.
        previous = np.maximum.accumulate(np.where(real, columns, -1), 1)
        previous = np.pad(previous[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
        following = np.take_along_axis(ids, previous.clip(0), 1) + 1
        at_start = (ids == 0) | (ids == self.first_row)
        zeros = np.zeros_like(ids)
        if not past:
            late = real & (previous < 0) & ~at_start
            padded = (
                late
                & (columns > 0)
                & (ids - columns <= self.first_row)
                & (ids >= columns)
            )
            self._note("counts_padding" if is_given else "padding", padded, ids, zeros)
            self._note("start", late & ~padded, ids, zeros)
        self._note("counts_documents", starts & ~at_start, ids, zeros)

        jumps = real & (previous >= 0) & ~starts & (ids != following)
        if not jumps.any():
            return
        holes = jumps & (ids - following == columns - previous - 1)
        # A document of one token is rare, and many in a row are ids that stand still.
        restarts = jumps & at_start & (ids < following)
        if 2 * restarts.sum() > real.sum():
            restarts[:] = False
        self._note("hole", holes, ids, following)
        self._note("restart", restarts, ids, following)
        self._note("repeat", jumps & ~restarts & (ids < following), ids, following)
        self._note("gap", jumps & ~holes & (ids > following), ids, following)

    def _note(self, kind: Kind, where: Array, found: Array, wanted: Array) -> None:
        if not where.any():
            return
        if kind in self.deviations:
            self.deviations[kind].calls += 1
            return
        row, column = map(int, np.argwhere(where)[0])
        self.deviations[kind] = Deviation(
            self.calls,
            row,
            column,
            int(found[row, column]),
            int(wanted[row, column]),
            self._arguments.get("use_cache"),
            self._arguments.get("attention_mask") is not None,
        )

    def _note_length(self, length: int, past: int) -> None:
        if length - 1 > self.largest[0]:
            self.largest = length - 1, self.calls
        if not past or not self._cache_start:
            self._cache_start = past or length
        if past and length > self.cache_span[1]:
            self.cache_span = self._cache_start, length
