"""Decides which deviations of the caller's ids harm this model, and words them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from posenc._specs import with_seq_len
from posenc.torch._audit.calls import CallLog, Deviation, Kind
from posenc.torch._audit.context import Context
from posenc.torch._audit.expected import Expected
from posenc.torch._audit.experiments import Change, Experiments

_FEWEST_TOKENS = 8
_RELATIVE_KINDS = ("rotary", "alibi", "relative", "none")
_FROM_MASK = "pass position_ids = (attention_mask.cumsum(-1) - 1).clamp(min=0){plus}"
# The code, what is wrong, and the fix. `first` is the id of the model's first token.
_WORDS: dict[Kind, tuple[str, str, str]] = {
    "offset": (
        "position_offset",
        "The ids do not continue the cache",
        "start them after the last cached position",
    ),
    "restart": (
        "documents_not_masked",
        "The ids restart for a packed document, which still attends to those before it",
        "pass a block-diagonal mask too",
    ),
    "repeat": (
        "wrong_position_ids",
        "The ids stand still or go back",
        "give each token the next position, as an integer",
    ),
    "hole": (
        "wrong_position_ids",
        "The ids count padding in the middle of a sequence",
        _FROM_MASK,
    ),
    "padding": (
        "wrong_position_ids",
        "The batch is padded on the left and has no position ids",
        _FROM_MASK,
    ),
    "counts_padding": (
        "wrong_position_ids",
        "The ids count the padding on the left",
        _FROM_MASK,
    ),
    "counts_documents": (
        "wrong_position_ids",
        "The ids keep counting where the mask starts a new document",
        "restart them at {first} for each document",
    ),
    "start": (
        "position_offset",
        "A sequence does not start at {first}",
        "start each one at {first}, unless it is a later part of a longer one",
    ),
}
# These move all of a sequence alike, which keeps its distances.
_SHIFTS = ("padding", "counts_padding", "counts_documents", "start")


def _is_left_to_the_model(kind: Kind, seen: Deviation) -> bool:
    """Whether it is wrong only if the model counts the padding in its own ids."""
    is_late = kind in ("padding", "hole", "offset") and seen.found > seen.wanted
    return is_late and not seen.has_ids


def trained_length(expected: Expected) -> int | None:
    """A scaling may extend it past what the config declares."""
    scaling = getattr(expected.spec, "scaling", None)
    original = getattr(scaling, "original_length", expected.max_length)
    if expected.max_length is None or original is None:
        return expected.max_length
    return max(
        expected.max_length, int(getattr(scaling, "factor", None) or 1) * original
    )


class CallJudge:
    """With `may_run`, it measures each deviation's effect on the model."""

    def __init__(
        self,
        context: Context,
        log: CallLog,
        module: str,
        expected: Expected,
        *,
        may_run: bool,
    ) -> None:
        self._context = context
        self._log = log
        self._module = module
        self._expected = expected
        self._may_run = may_run and context.runner.vocabulary is not None

    @functools.cached_property
    def _experiments(self) -> Experiments:
        tokens = self._log.tokens
        if tokens is None or len(tokens) < _FEWEST_TOKENS:
            tokens = self._context.runner.tokens(16)
        return Experiments(self._context.runner, tokens[:16])

    def _measure(self, experiment: Callable[[Experiments], Change]) -> Change | None:
        with contextlib.suppress(Exception):  # The finding stands without its effect.
            if self._may_run and self._experiments.has_token_outputs:
                return experiment(self._experiments)
        return None

    @functools.cached_property
    def _first_id(self) -> int | None:
        """None if a table reserves rows, and no run shows if the ids skip them."""
        with contextlib.suppress(Exception):
            if self._may_run and self._experiments.first_id is not None:
                return self._experiments.first_id
        return None if self._log.first_row else 0

    def _replay(self, kind: Kind, seen: Deviation, experiments: Experiments) -> Change:
        count = len(experiments.tokens)
        ids = torch.arange(count)
        # A learned table must have a row for every id.
        room = max(1, (self._expected.max_length or 1 << 20) - count - 3)
        error = max(-count // 2, min(seen.found - seen.wanted, room))
        if _is_left_to_the_model(kind, seen):
            at = 0 if kind == "padding" else count // 2
            change = experiments.padded(min(error, 64), at, seen.filler)
            is_known = self._expected.kind in ("learned", "sinusoidal", "rotary")
            is_real = change.is_real or (
                is_known and experiments.counts_padding(seen.filler)
            )
            return Change(is_real, change.effect)
        if kind == "restart":
            options: dict[str, Any] = {} if seen.has_mask else {"attention_mask": None}
            if self._context.runner.takes("use_cache"):
                options["use_cache"] = seen.use_cache
            change = experiments.packed(count // 2, **options)
            is_real = change.is_real or experiments.leaks(count // 2, **options)
            return Change(is_real, change.effect)
        if kind in _SHIFTS:
            return experiments.moved(ids + (max(error, -seen.wanted) or 1))
        return experiments.moved(torch.where(ids < count // 2, ids, ids + error))

    def _deviations(self) -> dict[Kind, Deviation]:
        """With each start held to the model's own first id."""
        found = dict(self._log.deviations)
        zero, reserved = found.pop("from_zero", None), found.pop("from_first_row", None)
        if (zero or reserved) and self._first_id is None:
            self._context.record.skipped(
                f"Whether the ids must start at 0 or at {self._log.first_row}",
                "that could not be measured",
            )
        elif wrong := (zero if zero and self._first_id else None) or (
            reserved if self._first_id != self._log.first_row else None
        ):
            found.setdefault("start", wrong)
        for kind, seen in list(found.items()):
            if kind in _SHIFTS and seen.has_ids:
                found[kind] = dataclasses.replace(seen, wanted=self._first_id or 0)
        return found

    def report(self) -> None:
        deviations = self._deviations()
        for kind in _WORDS:
            if seen := deviations.get(kind):
                self._report_deviation(kind, seen)
        if seen := deviations.get("gap"):
            self._context.record.note(
                f"The ids skip positions ({self._evidence('gap', seen)}), which is "
                "right only if that is meant."
            )
        self._report_length()
        self._report_scaling()

    def _report_deviation(self, kind: Kind, seen: Deviation) -> None:
        record = self._context.record
        code, fault, _ = _WORDS[kind]
        change = self._measure(functools.partial(self._replay, kind, seen))
        is_harmful = self._is_harmful(kind, seen, change)
        fault = fault.format(first=seen.wanted)
        text = f"{fault} ({self._evidence(kind, seen)})"
        if is_harmful:
            record.fault(
                code,
                [self._module],
                f"{text}; {self._fix(kind, seen)}.",
                change.effect if change else None,
                [] if code == "wrong_position_ids" else ["wrong_position_ids"],
            )
            return
        if kind == "restart":
            text = "The ids restart for a packed document, and no mask marks it"
        elif _is_left_to_the_model(kind, seen):
            text = f"Row {seen.row} of call {seen.call} has padding before a token, "
            text += "and no position ids"
        if is_harmful is None:
            record.skipped(text, "whether that harms this model could not be measured")
        elif kind == "restart":
            record.note("The model separates the packed documents by their ids.")
        else:
            record.note(f"{text}. That is harmless for this model.")

    def _fix(self, kind: Kind, seen: Deviation) -> str:
        runner, fix = self._context.runner, _WORDS[kind][2]
        if not seen.has_ids and not runner.takes("position_ids"):
            if kind == "counts_documents":
                return "give each document a row of its own"
            if _is_left_to_the_model(kind, seen):
                return "put all the padding after the last token"
        if kind == "restart" and not seen.has_mask and runner.takes("use_cache"):
            uncached = dataclasses.replace(seen, use_cache=False)
            change = self._measure(functools.partial(self._replay, kind, uncached))
            if change and not change.is_real:
                return (
                    "pass use_cache=False, with which this model separates documents "
                    "by their ids"
                )
        first = self._first_id
        if first is None:
            words = "the model's first id"
            return fix.format(first=words, plus=f", plus {words}")
        return fix.format(first=first, plus=f" + {first}" if first else "")

    def _is_harmful(
        self, kind: Kind, seen: Deviation, change: Change | None
    ) -> bool | None:
        own = self._expected.kind
        if kind in _SHIFTS and own in _RELATIVE_KINDS and not self._has_learned_table:
            return False
        if (
            kind == "restart"
            or _is_left_to_the_model(kind, seen)
            or (kind in _SHIFTS and own is None)
        ):
            # The model may derive its ids from the mask, or the mask from the ids.
            return change.is_real if change else None
        # A model with ALiBi takes its positions from the mask alone.
        return own != "alibi" or (change is not None and change.is_real)

    @property
    def _has_learned_table(self) -> bool:
        return any(x.kind == "learned" for x in self._expected.tensors)

    def _evidence(self, kind: Kind, seen: Deviation) -> str:
        what = f"token {seen.column} of row {seen.row} is at {seen.found}"
        if kind != "restart":
            what += f", not {seen.wanted}"
        if self._log.calls == 1:
            return what
        share = f"in {seen.calls} of {self._log.calls} calls"
        return f"{share}; in call {seen.call}, {what}"

    def _report_length(self) -> None:
        largest, call = self._log.largest
        limit = trained_length(self._expected)
        if limit is None:
            self._context.record.skipped(
                "Ids past the trained length", "no config gives that length"
            )
        elif largest - self._log.first_row >= limit and self._expected.kind not in (
            "alibi",
            "relative",
            "none",
        ):
            self._context.record.fault(
                "past_trained_length",
                [self._module],
                f"Call {call} reaches position {largest}, but the model was made for "
                f"{limit} positions; shorten the input, or extend the model.",
                None,
            )

    def _report_scaling(self) -> None:
        spec, (first, last) = self._expected.rope, self._log.cache_span
        if spec is None or not last:
            return
        client = self._context.client
        old, new = (
            client.describe(with_seq_len(spec, length)).waves
            for length in (first, last)
        )
        if old == new:
            return
        change = self._measure(
            lambda experiments: experiments.stale_cache(
                max(first, len(experiments.tokens)), last
            )
        )
        self._context.record.fault(
            "stale_cache",
            [self._module],
            "The RoPE scaling depends on the length, and changed as the sequence "
            f"grew from {first} to {last} "
            "tokens, while the cache kept keys with the old frequencies; rebuild the "
            "cache when the scaling "
            "changes, or fix it for the final length.",
            change.effect if change else None,
        )
