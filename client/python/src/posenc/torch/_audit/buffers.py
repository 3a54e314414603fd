"""Checks the buffers that hold frequencies, such as RoPE's inv_freq."""

from __future__ import annotations

import dataclasses
import re

import numpy as np
import torch
from torch import Tensor, nn

from posenc._diagnosis import Diagnosis
from posenc._specs import Rotary, axes_of, with_seq_len
from posenc.torch._audit.context import Context
from posenc.torch._audit.runner import Inputs
from posenc.torch._preserve import tensors_of

_FREQUENCIES = re.compile(r"inv_?freq|^_?(freqs?|theta|div_term)$")
# Other faults of frequencies show in the rotation, whatever their order in the buffer.
_CODES = ("uninitialized", "rounded_frequencies")


@dataclasses.dataclass(frozen=True)
class _Fault:
    module: nn.Module
    module_name: str
    name: str
    code: str
    message: str
    equivalent_codes: tuple[str, ...]
    #: What the buffer should hold, if that is known.
    right: Tensor | None


def _diagnose(
    context: Context, values: Tensor, specs: list[Rotary]
) -> tuple[Diagnosis, Tensor | None]:
    """Against the spec that fits best, with that spec's frequencies."""
    answers = []
    for spec in specs:
        waves = context.client.describe(spec).waves
        if waves and len(waves.frequencies) == len(values):
            found = context.diagnose(
                values, with_seq_len(spec, 1), np.zeros((1, axes_of(spec)))
            )
            is_near = all(x.code in _CODES for x in found.findings)
            right = torch.tensor(waves.frequencies).abs() if is_near else None
            answers.append((len(found.findings), found, right))
    if answers:
        return min(answers, key=lambda answer: answer[0])[1:]
    found = context.diagnose(values, Rotary(2 * len(values), "half"))
    return found, None


def _find_faults(context: Context) -> tuple[list[_Fault], int]:
    faults, count = [], 0
    for module_name, module in context.runner.model.named_modules():
        for name, tensor in tensors_of(module).items():
            is_learned = isinstance(tensor, nn.Parameter) and tensor.requires_grad
            if (
                not _FREQUENCIES.search(name)
                or tensor.ndim != 1
                or len(tensor) < 2
                or is_learned
            ):
                continue
            if not tensor.is_floating_point():
                continue
            count += 1
            specs = context.expected.rope_specs(
                context.expected.part_of(module_name), name
            )
            values = torch.zeros(len(tensor)) if tensor.is_meta else tensor
            found, right = _diagnose(context, values, specs)
            for finding in found.findings:
                if finding.code in _CODES:
                    message = finding.message
                    if tensor.is_meta:
                        message = (
                            "It is still on the meta device; compute it again on the "
                            "model's device."
                        )
                    faults.append(
                        _Fault(
                            module,
                            module_name,
                            name,
                            finding.code,
                            message,
                            finding.equivalent_codes,
                            right,
                        )
                    )
    return faults, count


def _repair(context: Context, fault: _Fault) -> None:
    assert fault.right is not None
    old = getattr(fault.module, fault.name)
    right = fault.right.to(
        context.runner.device if old.is_meta else old.device, torch.float32
    )
    setattr(
        fault.module,
        fault.name,
        nn.Parameter(right, False) if isinstance(old, nn.Parameter) else right,
    )


def check_buffers(context: Context, inputs: Inputs) -> bool:
    """Repairs the faulty ones, so that later checks find only other faults.

    The caller undoes that. Returns False if a faulty buffer could not be repaired.
    """
    faults, count = _find_faults(context)
    if not faults:
        if count:
            context.record.passed(
                "No buffer of frequencies is rounded or uninitialized."
            )
        return True
    repaired = all(fault.right is not None for fault in faults)
    effect = None
    if repaired:
        try:
            before = context.runner.run(inputs)
        except Exception:  # As a buffer on the meta device causes.
            before = None
        for fault in faults:
            _repair(context, fault)
        effect = context.runner.run(inputs).effect(before) if before else None
    # A copy that is kept for dynamic scaling has the same fault.
    own = [x for x in faults if "original" not in x.name] or faults
    for code in _CODES:
        if same := [x for x in own if x.code == code]:
            first = same[0]
            context.record.fault(
                code,
                (x.module_name for x in same),
                f"In {first.name}, {first.message[0].lower()}{first.message[1:]}",
                effect,
                first.equivalent_codes,
            )
    if repaired:
        context.record.note("The other checks ran as if that buffer were right.")
    return repaired
