"""Checks a table that is added to the embeddings: once, on the right axis, healthy."""

from __future__ import annotations

import dataclasses
import fnmatch
import re
from typing import Any

import torch
from torch import Tensor

from posenc._descriptions import PositionTensor
from posenc._diagnosis import Diagnosis
from posenc._specs import Grid, Sinusoidal, Spec
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.expected import Expected, Part
from posenc.torch._audit.report import Effect
from posenc.torch._audit.sums import Sum
from posenc.torch._sites import Function

_UNEXPLAINED = ("mismatch", "corrupt_values", "shape_mismatch")
_IN_LAYER = re.compile(r"(^|\.)(layers?|blocks?|h)\.\d")


def find_tensors(context: Context, part: Part, wanted: PositionTensor) -> list[str]:
    """The names of the part's tensors that the config's description means."""
    return [
        name
        for name in context.tensors
        if fnmatch.fnmatchcase(f".{name}", f"*.{wanted.name}")
        and context.expected.part_of(name.rpartition(".")[0]).module == part.module
    ]


def check_health(context: Context, name: str) -> bool:
    """Checks the rows of a learned table. Returns whether they are of any use."""
    table, record = context.tensors[name], context.record
    what, module = f"The rows of {name}", name.rpartition(".")[0]
    if table.min() == table.max() and not context.is_trained:
        record.skipped(
            what, "they hold one value throughout, and the model looks untrained"
        )
        return False
    found = context.diagnose(table.flatten(0, -2))
    for finding in found.findings:
        record.fault(
            finding.code,
            [module],
            f"In {name}, {_lowered(finding.message)}",
            None,
            finding.equivalent_codes,
        )
    if found.verdict == "unknown":
        record.skipped(what, _lowered(found.summary))
    elif found.health and found.health.untrained_rows and context.is_trained:
        record.note(f"In {name}, {_lowered(found.summary)}")
    elif found:
        record.passed(f"{what}: none is zero, repeated or not finite.")
    return not found.findings


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


@dataclasses.dataclass(frozen=True)
class _Table:
    """What should be added: a spec, a learned table from `first_row` on, or any."""

    spec: Spec | None = None
    name: str = ""
    first_row: int = 0


class TableCheck:
    """For one part of the model."""

    def __init__(
        self, context: Context, trace: Trace, part: Part, sums: list[Sum]
    ) -> None:
        self._context = context
        self._trace = trace
        self._part = part
        self._sums = sums
        self._lengths = {
            x.tokens[0]
            for x in trace.self_attentions
            if context.expected.part_of(x.module) == part
        }

    def run(self, expected: Expected) -> None:
        if isinstance(expected.spec, Grid) and not all(
            x.length for x in expected.spec.axes
        ):
            self._context.record.skipped(
                f"The table of {self._part}", "it depends on the size of a feature map"
            )
        elif isinstance(expected.spec, Sinusoidal | Grid):
            self._check(_Table(expected.spec))
        elif expected.kind is None:
            # What a layer adds may be anything, such as DETR's object queries.
            self._sums = [x for x in self._sums if not _IN_LAYER.search(x.site.module)]
            if self._sums:
                self._check(_Table())
        for tensor in (x for x in expected.tensors if x.kind == "learned"):
            for name in find_tensors(self._context, self._part, tensor):
                own = self._context.expected.part_of(name.rpartition(".")[0])
                if (
                    own != self._part
                    or self._context.tensors[name].ndim < 2
                    or not check_health(self._context, name)
                ):
                    continue
                if tensor.first_row is not None or len(expected.tensors) == 1:
                    self._check(_Table(name=name, first_row=tensor.first_row or 0))

    def _sequence_axis(self, added: Tensor) -> int | None:
        """The axis that attention runs along, if the shapes tell."""
        axes = [axis for axis in (1, 0) if added.shape[axis] in self._lengths]
        return axes[0] if axes else None

    def _guess_axis(self, added: Tensor) -> int:
        """With no attention to go by, only a table on a short first axis is suspect."""
        varies = bool((added != added[:, :1]).any())
        is_suspect = added.shape[0] < added.shape[1] and not self._trace.is_guess
        return int(varies or is_suspect)

    def _diagnose(self, added: Tensor, table: _Table) -> tuple[Diagnosis, int]:
        added = added[None] if added.ndim == 2 else added.flatten(1, -2)
        axis = self._sequence_axis(added)
        axis = self._guess_axis(added) if axis is None else axis
        rows = (
            self._context.tensors[table.name].detach().flatten(0, -2).cpu()
            if table.name
            else None
        )
        positions = range(table.first_row, table.first_row + added.shape[axis])
        found = self._context.diagnose(
            added,
            table.spec,
            positions,
            before=torch.zeros_like(added),
            seq_axis=axis,
            table=rows,
        )
        return found, axis

    def _check(self, table: _Table) -> None:
        record = self._context.record
        what = table.name or (
            "its table" if self._part == Part("") else f"the table of {self._part}"
        )
        if not self._sums:
            return self._report_missing(table, what)
        answers = [
            (each, *self._diagnose(each.table, table)) for each in self._sums[:4]
        ]
        # A model may add other tables too, such as those of a page's layout.
        own, found, axis = min(
            answers,
            key=lambda x: (
                x[1].verdict != "ok",
                any(f.code in _UNEXPLAINED for f in x[1].findings),
            ),
        )
        is_unexplained = any(x.code in _UNEXPLAINED for x in found.findings)
        if table.name and not self._trace.is_text and found.findings:
            rows = self._context.tensors[table.name].shape[:-1].numel()
            is_unexplained |= (
                rows != own.table.shape[1:-1].numel()
                and own.table.ndim > 2
                and "pixel_values" in self._trace.inputs
            )
        if is_unexplained and not isinstance(table.spec, Sinusoidal):
            return record.skipped(
                f"How {what} is added",
                "what the model adds is resized or combined with something else",
            )
        source = self._source_of(own)
        module = source.rpartition(".")[0] if source else own.site.module
        copies = [x for x in self._sums if x is not own and self._is_copy(x, own)]
        if found.findings:
            effect = self._effect(
                own,
                table
                if table != _Table()
                else _Table(found.spec, "" if found.spec else source),
                axis,
            )
            for finding in found.findings:
                message = re.sub(
                    r"the encoding recovered from the embeddings",
                    "what is added",
                    finding.message,
                )
                record.fault(
                    finding.code, [module], message, effect, finding.equivalent_codes
                )
        elif copies:
            effect = self._context.runner.effect(
                self._trace.inputs, {x.site: _adding(-x.table) for x in copies}
            )
            record.fault(
                "applied_twice",
                [x.site.module for x in copies],
                f"The model adds {what} {len(copies) + 1} times before its first "
                "attention; add it once.",
                effect,
                ["wrong_amplitude"],
            )
        else:
            self._report_right(own, found, table, axis, source)

    def _is_copy(self, other: Sum, own: Sum) -> bool:
        """Some models add their table again in every layer, on purpose."""
        in_layer = _IN_LAYER.search(other.site.module)
        return (
            not in_layer
            and other.table.shape == own.table.shape
            and torch.equal(other.table, own.table)
        )

    def _report_right(
        self, own: Sum, found: Diagnosis, table: _Table, axis: int, source: str
    ) -> None:
        context, record = self._context, self._context.record
        shape = list(own.table.shape)
        what = table.name or source or f"The table in {own.site.module or self._part}"
        is_learned = not table.spec and not table.name and found.spec is None
        if is_learned and source:
            if not check_health(context, source):
                return
        elif not found:
            return record.skipped(
                f"What {own.site.module or 'the model'} adds", _lowered(found.summary)
            )
        elif (
            source
            and not table.name
            and not self._check_all_rows(source, own, found.spec)
        ):
            return
        if not table.spec and not table.name:
            described = (
                "a learned table"
                if found.spec is None
                else context.client.describe(found.spec).summary
            )
            record.note(
                "With no config or spec to go by, this is what "
                f"{own.site.module or 'the model'} adds: "
                f"{_lowered(described).rstrip('.')}."
            )
        record.passed(
            f"{what} is added once, along axis {axis} of {shape}.", is_encoding=True
        )
        if not self._lengths:
            record.skipped(
                f"Whether axis {axis} of {shape} holds the tokens",
                "the model has no attention that would show it",
            )

    def _source_of(self, own: Sum) -> str:
        """The name of the tensor that the added rows come from, if there is one."""
        row = own.table.flatten(0, -2)[-1]
        for name, tensor in self._context.tensors.items():
            is_candidate = (
                tensor.ndim > 1
                and tensor.shape[-1] == len(row)
                and re.search(r"pos|pe\b|enc|sin|table", name.lower())
            )
            if is_candidate and (tensor.flatten(0, -2) == row.to(tensor)).all(1).any():
                return name
        return ""

    def _check_all_rows(self, source: str, own: Sum, spec: Spec | None) -> bool:
        """The stored table is longer than the audit's input."""
        rows = self._context.tensors[source].detach().flatten(0, -2).cpu()
        first = (rows == own.table.flatten(0, -2)[0].to(rows)).all(1).nonzero()
        if not isinstance(spec, Sinusoidal) or not len(first):
            return True
        found = self._context.diagnose(rows[int(first[0]) :], spec)
        for finding in found.findings:
            message = f"In {source}, {_lowered(finding.message)}"
            self._context.record.fault(
                finding.code,
                [source.rpartition(".")[0]],
                message,
                None,
                finding.equivalent_codes,
            )
        return not found.findings

    def _effect(self, own: Sum, table: _Table, axis: int) -> Effect | None:
        if own.table.ndim != 3 or (table.spec is None and not table.name):
            return None
        count = own.table.shape[axis]
        right = self._right_rows(table, count)
        if right.shape != (count, own.table.shape[-1]):
            return None
        missing = right.unsqueeze(1 - axis).float() - own.table.float().nan_to_num()
        return self._context.runner.effect(
            self._trace.inputs, {own.site: _adding(missing)}
        )

    def _right_rows(self, table: _Table, count: int) -> Tensor:
        if table.spec:
            return self._context.client.table(
                table.spec, range(count), framework="torch"
            )
        rows = self._context.tensors[table.name].detach().flatten(0, -2)
        return rows[table.first_row : table.first_row + count].cpu()

    def _report_missing(self, table: _Table, what: str) -> None:
        """It is a fault only if the output really does not depend on the position."""
        runner, inputs = self._context.runner, self._trace.inputs
        is_ignored = False
        if table.name:
            tensor = self._context.tensors[table.name]
            own, usual = tensor.data, runner.run(inputs)
            try:
                tensor.data = torch.rand_like(own)
                is_ignored = torch.equal(runner.run(inputs).values, usual.values)
            finally:
                tensor.data = own
        elif (
            runner.vocabulary
            and runner.token_argument in inputs
            and not self._part.stack
        ):
            same = inputs[runner.token_argument] * 0 + int(runner.tokens(1))
            rows = runner.run(inputs | {runner.token_argument: same}).values.flatten(
                0, -2
            )
            slack = 1e-5 * float(rows.abs().max())
            is_ignored = len(rows) == same.numel() and torch.allclose(
                rows, rows[:1], 0, slack
            )
        if not is_ignored:
            return self._context.record.skipped(
                f"How {what} is added", "the sum was not seen"
            )
        self._context.record.fault(
            "not_applied",
            [table.name.rpartition(".")[0] or self._part.module],
            f"The output does not depend on {what}; check that the table is filled, "
            "and that it is added to the embeddings.",
            None,
        )


def _adding(extra: Tensor) -> Any:
    def handle(func: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        return result.add_(extra.to(result))

    return handle
