"""Looks at the arguments of forward calls, without running anything."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from posenc.torch._audit.runner import Array

Kind = Literal[
    "padding",  # Left padding, and no ids.
    "counts_padding",  # The ids count the padding before a sequence.
    "counts_documents",  # They do not restart where the mask starts a document.
    "start",  # They start somewhere else.
    # If a table reserves rows, only a run tells which of these two starts is wrong.
    "from_zero",
    "from_first_row",
    "hole",  # They count padding inside a sequence.
    "gap",  # They skip positions.
    "repeat",  # They stand still or go back.
    "restart",  # They restart, and no mask separates the documents.
    "offset",  # They do not continue the cache.
]
_IDS = "position_ids", "cache_position", "input_pos", "start_pos"


@dataclasses.dataclass
class Deviation:
    """The first call that showed something, and how many did."""

    call: int
    row: int
    column: int
    found: int
    wanted: int
    #: That call's `use_cache`, and whether it had a mask and ids.
    use_cache: bool | None
    has_mask: bool
    has_ids: bool
    #: The token that it is padded with, if any.
    filler: int | None
    calls: int = 1


@dataclasses.dataclass(frozen=True)
class _Cached:
    """What a cache holds."""

    length: int
    #: The sequence's length when the cache was first filled.
    first_length: int
    #: For each row, the next id. 0 if the row has only padding so far.
    next_ids: Array
    #: For each row, whether its ids were seen. If not, the next id may be larger.
    is_exact: Array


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
        #: Those whose ids were checked.
        self.calls_read = 0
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
        self._filler: int | None = None
        self._caches: Any = WeakIdKeyDictionary()
        # What the running call leaves in its cache, and what the one before it left.
        self._pending: _Cached | None = None
        self._previous: _Cached | None = None
        # The first position of the last call, and its number of tokens.
        self._last_step: tuple[int, int] | None = None

    def see(
        self, arguments: Mapping[str, Any], tokens: Tensor, names: Collection[str]
    ) -> None:
        """`tokens` are [batch, seq, ...], and `names` all that the callee takes."""
        self.calls += 1
        self._previous, self._pending = self._pending, None
        self._arguments = {name: x for name, x in arguments.items() if x is not None}
        try:
            if unknown := self._unknown_arguments(names):
                self.unchecked.add(unknown)
            else:
                self._see(tokens)
                self._remember(arguments.get("past_key_values"))
        finally:
            self._arguments = {}

    def see_result(self, result: Any) -> None:
        """A call that was given no cache may return a new one."""
        parts = result.values() if isinstance(result, Mapping) else result
        for part in parts if isinstance(result, Mapping | tuple) else ():
            self._remember(part)

    def _remember(self, cache: Any) -> None:
        if self._pending and hasattr(cache, "get_seq_length"):
            with contextlib.suppress(TypeError):  # It may allow no weak reference.
                self._caches[cache] = self._pending

    @property
    def _has_ids(self) -> bool:
        return any(name in self._arguments for name in _IDS)

    def _unknown_arguments(self, names: Collection[str]) -> str | None:
        """Which calls these are, if their positions cannot be read."""
        if self._has_ids or "position_ids" in names:
            return None
        for name in self._arguments:
            if re.search(r"(^|_)(pos|positions?|offset)(_ids?)?$", name):
                return f"the argument {name}"
        if {"attention_mask", "past_key_values", *_IDS} & {*names, *self._arguments}:
            return None
        return f"calls that have none of attention_mask, {', '.join(_IDS)}"

    def _see(self, tokens: Tensor) -> None:
        shape = tokens.shape[:2]
        cache = self._arguments.get("past_key_values")
        past = _cache_length(cache)
        name = next((x for x in _IDS if x in self._arguments), "")
        given = self._arguments.get(name)
        if given is None or name == "start_pos":
            ids = np.arange(shape[1]) + (past if given is None else int(given))
        elif given.ndim > 2:
            self.unchecked.add("ids with several axes")
            return
        else:
            ids = _array(given)
        ids = np.broadcast_to(ids, shape)
        # With these names, a model keeps its cache itself, and the ids index it.
        has_own_cache = cache is None and name in ("input_pos", "start_pos")
        past = int(ids[:, 0].min()) if has_own_cache else past
        layout = self._read_mask(shape, past)
        if layout is None:
            self.unchecked.add("calls whose mask is of another kind, such as a tree's")
            return
        real, starts, before = layout
        self._keep_tokens(tokens, real)
        cached = self._cached(cache, past, before, shape[0])
        if has_own_cache:
            self._check_step(past, shape[1])
        else:
            self._check_offset(ids, real, cached)
        self._check_sequences(ids, real, starts, past, cached.next_ids == 0)

        used = real.any(1)
        last = ids[np.arange(shape[0]), shape[1] - 1 - real[:, ::-1].argmax(1)]
        length = int(ids.max(where=real, initial=0)) + 1
        self._pending = _Cached(
            past + shape[1],
            cached.first_length or length,
            np.where(used, last + 1, cached.next_ids),
            used | cached.is_exact,
        )
        if length - 1 > self.largest[0]:
            self.largest = length - 1, self.calls
        if past and length > self.cache_span[1]:
            self.cache_span = cached.first_length, length
        self.calls_read += 1

    def _keep_tokens(self, tokens: Tensor, real: Array) -> None:
        self._filler = None
        if tokens.ndim != 2 or tokens.is_floating_point():
            return
        if not real.all():
            self._filler = int(tokens.flatten()[int(real.argmin())])
        if self.tokens is None:
            row = real.sum(1).argmax()
            self.tokens = (
                tokens[row].cpu()[torch.from_numpy(real[row].copy())][:32].long()
            )

    def _cached(
        self, cache: Any, past: int, before: Array | None, rows: int
    ) -> _Cached:
        known: _Cached | None = None
        if past and hasattr(cache, "get_seq_length"):
            with contextlib.suppress(TypeError):
                known = self._caches.get(cache)
            if known and known.length == past and len(known.next_ids) == rows:
                return known
        elif past:  # Tuples, and a model's own cache, have no identity to follow.
            known = self._previous
        # It was filled or cut unseen, with or without ids that skip its padding.
        return _Cached(
            past,
            min(known.first_length, past) if known else past,
            np.full(rows, past) if before is None or not past else before,
            np.zeros(rows, bool),
        )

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

    def _check_offset(self, ids: Array, real: Array, cached: _Cached) -> None:
        first, wanted = ids[np.arange(len(ids)), real.argmax(1)], cached.next_ids
        wrong = np.where(cached.is_exact, first != wanted, first < wanted)
        wrong &= real.any(1) & (wanted > 0)
        self._note("offset", wrong[:, None], first[:, None], wanted[:, None])

    def _check_step(self, start: int, count: int) -> None:
        """A step may go back, to start anew or to drop a draft, but not stand still."""
        last, self._last_step = self._last_step, (start, count)
        if last and count == 1 and (last == (start, 1) or start > sum(last)):
            found, wanted = np.array([[start]]), np.array([[sum(last)]])
            self._note("offset", found != wanted, found, wanted)

    def _check_sequences(
        self, ids: Array, real: Array, starts: Array, past: int, is_new: Array
    ) -> None:
        """`is_new` marks the rows that have no real token in the cache."""
        columns = np.arange(ids.shape[1])
        # For each token, the real one before it, or -1.
        previous = np.maximum.accumulate(np.where(real, columns, -1), 1)
        previous = np.pad(previous[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
        following = np.take_along_axis(ids, previous.clip(0), 1) + 1
        at_start = (ids == 0) | (ids == self.first_row)
        zeros = np.zeros_like(ids)
        firsts = real & (previous < 0) & is_new[:, None]
        late, counted = firsts & ~at_start, past + columns
        padded = late & (counted > 0) & (ids >= counted)
        padded &= ids - counted <= self.first_row
        self._note("counts_padding" if self._has_ids else "padding", padded, ids, zeros)
        self._note("start", late & ~padded, ids, zeros)
        if self.first_row and "position_ids" in self._arguments:
            firsts |= starts
            self._note("from_zero", firsts & (ids == 0), ids, zeros)
            self._note("from_first_row", firsts & (ids == self.first_row), ids, zeros)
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
            "attention_mask" in self._arguments,
            self._has_ids,
            self._filler,
        )
