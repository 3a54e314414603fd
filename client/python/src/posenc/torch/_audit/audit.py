"""`posenc.torch.audit`: runs the checks in order, from the buffers to the behaviour."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import Tensor, jit, nn

from posenc._client import Client
from posenc._errors import Error, FailedPreconditionError, InvalidArgumentError
from posenc._specs import Learned, Spec
from posenc.torch._audit.behaviour import BehaviourCheck
from posenc.torch._audit.biases import BiasCheck
from posenc.torch._audit.buffers import check_buffers
from posenc.torch._audit.context import Context, Trace
from posenc.torch._audit.expected import Expectations, Expected, Part
from posenc.torch._audit.report import Recorder, Report, modules_in_words
from posenc.torch._audit.rope import RopeCheck
from posenc.torch._audit.runner import Inputs, Runner
from posenc.torch._audit.sums import Sum, find_sums, target_of
from posenc.torch._audit.tables import TableCheck
from posenc.torch._audit.text import real_text
from posenc.torch._audit.watch import Watched, drops_its_cache
from posenc.torch._audit.wrappers import (
    is_lazy,
    is_sharded,
    layers_of,
    strip_wrappers,
    unwrap,
)
from posenc.torch._preserve import preserved

_TOKENS = 24
_UNSEEN = "none of its attention was seen; if it has inputs of its own, pass a batch"


class _Audit:
    def __init__(self, context: Context, batch: Inputs, tokenizer: Any) -> None:
        self._context = context
        self._runner = runner = context.runner
        self._record = context.record
        self._batch = batch
        self._main = context.expected.main_part()
        text = real_text(runner, batch, tokenizer) if runner.vocabulary else None
        self._tokens = runner.tokens(_TOKENS) if text is None else text
        # A learned table must have room for the padding that is added later.
        limit = context.expected.of(
            self._main
        ).max_length or context.rows_of_shortest_table(self._main)
        self._tokens = self._tokens[: max(4, limit - 10)]
        self._rope = RopeCheck(context, self._tokens, is_real_text=text is not None)
        self._seen: set[Part] = set()

    @contextlib.contextmanager
    def _step(self, what: str) -> Iterator[None]:
        """A model's own code may fail on our inputs, which must not end the audit."""
        try:
            yield
        except Error as error:
            self._record.skipped(what, str(error))
        except Exception as error:
            self._record.skipped(what, error)

    def _candidates(self) -> Iterator[tuple[Callable[[], Inputs], bool]]:
        """Inputs to trace, and whether they are our own tokens."""
        runner, batch = self._runner, self._batch
        is_transformers = hasattr(runner.model, "main_input_name")
        only_ids = not any(
            isinstance(x, Tensor) and x.is_floating_point()
            for name, x in batch.items()
            if "mask" not in name
        )
        if runner.vocabulary and (is_transformers or only_ids):
            yield lambda: runner.text(self._tokens), True
        if batch and not (only_ids and self._seen):
            yield lambda: runner.without_extras(batch), False
        elif not batch and not self._seen:
            yield runner.guess_inputs, False

    def run(self) -> None:
        context, record = self._context, self._record
        usable = True
        with self._step("The buffers"):
            inputs = self._rope.far_inputs(self._main) or next(self._candidates())[0]()
            usable = check_buffers(context, inputs)
        known = len(record.report.findings)
        errors = []
        text = None
        for make, is_text in self._candidates() if usable else ():
            try:
                trace = self._trace(make(), is_text)
            except Exception as error:
                errors.append(error)
                continue
            text = trace if trace.is_text else text
            self._check_encodings(trace)
        if usable:
            self._report_unseen(errors)
        if not usable:
            record.skipped(
                "Everything else",
                "the faulty buffer would show there too; fix it first",
            )
        elif len(record.report.findings) > known:
            record.skipped(
                "Padding, the cache and packing",
                "the faults above would show there too; fix them first",
            )
        elif text is not None:
            with self._step("Padding, the cache and packing"):
                BehaviourCheck(context, self._tokens).run()
        if self._batch and self._runner.vocabulary:
            with self._step("The batch's ids"):
                watched = Watched(
                    context, self._main.module, self._runner.model, self._main
                )
                names = [self._runner.token_argument, *self._runner.parameters]
                watched.see(names, (), self._batch)
                watched.report(may_run=True)

    def _trace(self, inputs: Inputs, is_text: bool) -> Trace:
        runner = self._runner
        trace = Trace(
            inputs,
            runner.attentions(inputs),
            is_text,
            is_guess=is_text or not self._batch,
        )
        if is_text and {x.tokens[0] for x in trace.self_attentions} == {1}:
            # The model takes [seq, batch].
            inputs = {
                runner.token_argument: inputs[runner.token_argument].T.repeat(1, 2)
            }
            trace = Trace(inputs, runner.attentions(inputs))
        return trace

    def _trace_for_tables(self, trace: Trace) -> Trace:
        """In a user's own code, a table may lie along the batch, which must show."""
        if hasattr(self._runner.model, "main_input_name"):
            return trace
        inputs = self._runner.with_distinct_axes(trace.inputs)
        return dataclasses.replace(
            trace, inputs=inputs, attentions=self._runner.attentions(inputs)
        )

    def _check_encodings(self, trace: Trace) -> None:
        context = self._context
        with self._step("The rotation"):
            self._rope.run(trace, skip=set(self._seen))
        parts = [context.expected.part_of(x.module) for x in trace.self_attentions] or [
            self._main
        ]
        found: tuple[Trace, list[Sum]] | None = None
        for part in dict.fromkeys(x for x in parts if x not in self._seen):
            self._seen.add(part)
            expected = context.expected.of(part)
            if expected.reason:
                self._record.skipped(
                    f"Whether {part} follows its config", expected.reason
                )
            known = len(self._record.report.findings)
            has_table = any(x.kind == "learned" for x in expected.tensors)
            if expected.kind in (None, "learned", "sinusoidal") or has_table:
                with self._step(f"The table of {part}"):
                    if found is None:
                        wide = self._trace_for_tables(trace)
                        found = wide, find_sums(self._runner, wide)
                    wide, sums = found
                    own = [
                        x
                        for x in sums
                        if context.expected.part_of(x.site.module) == part
                    ]
                    TableCheck(context, wide, part, own).run(expected)
                    if own and len(self._record.report.findings) == known:
                        self._check_target(wide, part, expected)
            with self._step(f"The bias of {part}"):
                BiasCheck(context, trace, part, expected).run()

    def _check_target(self, trace: Trace, part: Part, expected: Expected) -> None:
        """If an encoder's input gets a table, so must its decoder's."""
        name = target_of(self._runner, trace)
        if name is None:
            return
        if not name or any(x.query or x.key for x in trace.attentions):
            why = "a layer rotates instead" if name else "no input is named like tgt"
            self._record.skipped("The table of the decoder's input", why)
        elif sums := find_sums(self._runner, trace, in_target=True):
            TableCheck(self._context, trace, part, sums).run(expected)
        else:
            self._record.fault(
                "not_applied",
                [part.module],
                f"A table is added to the encoder's input, but none to {name}; add it "
                "there too.",
                None,
            )

    def _report_unseen(self, errors: list[Exception]) -> None:
        record = self._record
        modules = self._runner.model.named_modules()
        if scripts := [name for name, x in modules if isinstance(x, jit.ScriptModule)]:
            outermost = (x for x in scripts if x.rpartition(".")[0] not in scripts)
            record.skipped(
                f"What happens inside {modules_in_words(outermost)}",
                "TorchScript hides its operations",
            )
        if not self._seen:
            advice = "" if self._batch else "; pass a batch of the model's inputs"
            error = errors[0]
            record.skipped(
                "The encoding",
                f"the model raised {type(error).__name__}: "
                f"{' '.join(str(error).split()):.200}{advice}",
            )
            return
        for part in self._context.expected.parts():
            if part not in self._seen and part.stack != "indexer":
                why = errors[-1] if errors else _UNSEEN
                record.skipped(f"The encoding of {part}", why)
        if record.report.verdict == "unknown" and not record.report.unchecked:
            record.skipped(
                "The encoding",
                "the audit saw no table, rotation or bias that depends on the position",
            )


def _check_arguments(model: nn.Module, batch: Any, spec: Any, tokenizer: Any) -> None:
    if batch is not None and not isinstance(batch, Mapping):
        name = Runner(layers_of(model)[-1]).token_argument
        raise InvalidArgumentError(
            f"batch is a {type(batch).__name__}; give the keyword arguments of one "
            f"forward call, such as {{{name!r}: ...}}"
        )
    if spec is not None and (not isinstance(spec, Spec) or isinstance(spec, Learned)):
        raise InvalidArgumentError(
            f"spec is a {type(spec).__name__}; give a computed encoding, such as "
            "posenc.Rotary(64, 'half')"
        )
    is_tokenizer = hasattr(tokenizer, "encode") and not isinstance(tokenizer, str)
    if tokenizer is not None and not is_tokenizer:
        raise InvalidArgumentError(
            f"tokenizer is a {type(tokenizer).__name__}; give an object with an encode "
            "method, such as transformers.AutoTokenizer.from_pretrained(name)"
        )
    if is_lazy(model):
        raise FailedPreconditionError(
            "the model has lazy weights, which a forward pass would create; run it "
            "once "
            "first"
        )
    if is_sharded(model):
        raise FailedPreconditionError(
            "the model is sharded, so a forward pass would wait for the other ranks; "
            "audit it before sharding it, "
            "or use posenc.torch.watch"
        )
    is_offloaded = any(hasattr(module, "_hf_hook") for module in model.modules())
    if not is_offloaded and any(x.is_meta for x in model.parameters()):
        raise FailedPreconditionError(
            "the model has weights on the meta device; load them first"
        )
    if any(x.is_inference() for x in model.parameters()):
        raise FailedPreconditionError(
            "the model's weights were made inside torch.inference_mode(), so autograd "
            "cannot measure it; build or load it outside that mode"
        )


def _as_called(model: nn.Module, batch: Mapping[str, Any]) -> Inputs:
    """The batch as the model takes it now, in tensors that autograd can use."""
    inputs = {
        name: x.clone() if isinstance(x, Tensor) and x.is_inference() else x
        for name, x in batch.items()
    }
    if inputs and any(map(drops_its_cache, model.modules())):
        inputs["use_cache"] = False
    return inputs


def audit(
    model: nn.Module,
    batch: Mapping[str, Any] | None = None,
    *,
    spec: Spec | None = None,
    tokenizer: Any = None,
    client: Client | None = None,
) -> Report:
    """Checks what a model really does with positions against what it should do.

    It runs a few short forward passes, and leaves the model as it was.

    Args:
        model: It may be wrapped by DDP, PEFT or `torch.compile`, but not sharded.
        batch: The keyword arguments of one forward call. A model that takes tokens or
            a plain image needs none. Its ids are checked as `watch` checks them.
        spec: The encoding that it should have. By default its config's.
        tokenizer: For a test on real text. By default the model's own if that is on
            this machine, and otherwise the batch's tokens are used.
        client: By default `posenc.Client()`.
    """
    inner = unwrap(model)[-1]
    _check_arguments(model, batch, spec, tokenizer)
    report = Report()
    with contextlib.ExitStack() as stack:
        client = client or stack.enter_context(Client(cache_dir=False))
        if spec is not None:
            client.describe(spec)  # A wrong spec is the caller's error, not a finding.
        stack.enter_context(preserved(inner))
        inputs = _as_called(inner, batch or {})
        strip_wrappers(inner.eval())
        context = Context(
            Runner(inner), Expectations(inner, spec, client), client, Recorder(report)
        )
        _Audit(context, inputs, tokenizer).run()
    return report
