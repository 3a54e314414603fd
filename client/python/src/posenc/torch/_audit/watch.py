"""`posenc.torch.watch`."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from posenc._client import Client
from posenc._specs import Spec
from posenc.torch._audit.call_findings import CallJudge
from posenc.torch._audit.calls import CallLog
from posenc.torch._audit.context import Context
from posenc.torch._audit.expected import Expectations, Expected, Part
from posenc.torch._audit.hooks import private_hooks
from posenc.torch._audit.report import Recorder, Report
from posenc.torch._audit.runner import Runner
from posenc.torch._audit.wrappers import (
    is_lazy,
    is_sharded,
    layers_of,
    strip_wrappers,
    unwrap,
)
from posenc.torch._preserve import preserved
from posenc.torch._sites import Function, hookable_modules


def _stacks(model: nn.Module) -> dict[str, nn.Module]:
    """The innermost modules that take tokens and a mask, or else the model itself."""
    takers = {
        name: module
        for name, module in hookable_modules(model).items()
        if {"input_ids", "attention_mask"} <= _parameters(module).keys()
        and not layers_of(module)[1:]
        and any(isinstance(x, nn.ModuleList) for x in module.modules())
    }
    inner = {
        name: x
        for name, x in takers.items()
        if not any(
            other != name and other.startswith(f"{name}." if name else "")
            for other in takers
        )
    }
    return inner or {"": model}


def _parameters(module: nn.Module) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(module.forward).parameters


def drops_its_cache(module: nn.Module) -> bool:
    """transformers sets use_cache=False while it trains with checkpointing."""
    return module.training and bool(getattr(module, "gradient_checkpointing", False))


class Watched:
    """One stack of layers, and the calls to it."""

    def __init__(
        self, context: Context, name: str, module: nn.Module, part: Part
    ) -> None:
        self._context = context
        self._name = name
        self._module = module
        self._part = part
        self._expected: Expected = context.expected.of(self._part)
        rows = [x.first_row for x in self._expected.tensors if x.first_row]
        self.log = CallLog(max(rows, default=0))

    def see(
        self, names: list[str], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        """`names` are those of the callee's parameters."""
        arguments = dict(zip(names, args, strict=False)) | dict(kwargs)
        candidates = (
            arguments.get(name) for name in ("input_ids", "inputs_embeds", *names[:1])
        )
        tokens = next((x for x in candidates if isinstance(x, Tensor)), None)
        if tokens is None or tokens.ndim not in (2, 3):
            self.log.unchecked.add("calls that have no tokens")
            return
        if drops_its_cache(self._module):
            arguments["use_cache"] = False
        try:
            self.log.see(arguments, tokens, names)
        except Exception as error:  # It must never stop the user's own run.
            self.log.unchecked.add(f"calls whose arguments could not be read ({error})")

    def report(self, *, may_run: bool) -> None:
        record = self._context.record
        for calls in sorted(self.log.unchecked):
            record.skipped(f"The ids of {self._part}", f"watch does not follow {calls}")
        if not self.log.calls_read:
            return
        # The experiments vary the encoder's tokens, and not the decoder's.
        may_run &= self._part.stack != "decoder"
        found = len(record.report.findings)
        CallJudge(
            self._context, self.log, self._name, self._expected, may_run=may_run
        ).report()
        if len(record.report.findings) == found:
            calls = f"{count} calls" if (count := self.log.calls_read) > 1 else "1 call"
            record.passed(
                f"The ids of {calls} to {self._part}, against the mask, the packing "
                "and the cache."
            )


def _hooks(watched: Watched, callee: nn.Module) -> tuple[Function, Function]:
    names = list(_parameters(callee))

    def before(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        # Inside compiled code there are no values. The wrapper's own hook has them.
        if not torch.compiler.is_compiling():
            watched.see(names, args, kwargs)

    def after(_: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        if not torch.compiler.is_compiling():
            watched.log.see_result(result)

    return before, after


@contextlib.contextmanager
def watch(
    model: nn.Module, *, spec: Spec | None = None, client: Client | None = None
) -> Iterator[Report]:
    """Checks the position ids of the calls that your own code makes to `model`.

    It compares them with the mask, the packing, the cache and the trained length. The
    report is filled when the block ends. If a call deviated, a few short forward passes
    then measure whether that harms this model.

    Args:
        spec: The model's encoding, if it has no config that says so.
        client: By default `posenc.Client()`.
    """
    *wrappers, inner = unwrap(model)
    report = Report()
    with contextlib.ExitStack() as stack:
        client = client or stack.enter_context(Client(cache_dir=False))
        context = Context(
            Runner(inner), Expectations(inner, spec, client), client, Recorder(report)
        )
        modules = _stacks(inner)
        stacks = [
            Watched(context, name, module, context.expected.part_of(name))
            for name, module in modules.items()
        ]
        hooks = [
            (module, _hooks(each, module))
            for each, module in zip(stacks, modules.values(), strict=True)
        ]
        hooks += [
            (x, _hooks(stacks[0], inner)) for x in wrappers if "_orig_mod" in x._modules
        ]
        succeeded = False
        try:
            with contextlib.ExitStack() as handles:
                for module, pair in hooks:
                    handles.enter_context(private_hooks(module, *pair))
                yield report
            succeeded = True
        finally:
            # After an error the device may be unusable, and a shard cannot run alone.
            _finish(context, stacks, may_run=succeeded and not is_sharded(model))


def _finish(context: Context, stacks: list[Watched], *, may_run: bool) -> None:
    model = context.runner.model
    may_run &= not is_lazy(model)
    may_run &= any(each.log.deviations or each.log.cache_span[1] for each in stacks)
    with preserved(model) if may_run else contextlib.nullcontext():
        if may_run:
            strip_wrappers(model.eval())
        for each in stacks:
            each.report(may_run=may_run)
    report = context.record.report
    report._saw_encoding = bool(report.checked)
    if not any(each.log.calls for each in stacks):
        context.record.skipped(
            "The ids",
            "the model was not called, or only inside compiled code; watch what "
            "torch.compile returns",
        )
