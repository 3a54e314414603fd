"""Checks of a positional encoding, for your own unit tests."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from posenc._arrays import Array
from posenc._client import Client
from posenc._diagnosis import Diagnosis
from posenc._models import Model
from posenc._specs import Spec

if TYPE_CHECKING:
    import torch

    from posenc.torch import Report

__all__ = ["assert_encoding", "assert_model"]


def assert_encoding(
    subject: Array,
    spec: Spec | None = None,
    positions: Array | None = None,
    *,
    model: Model | None = None,
    layer_type: str | None = None,
    layer: int | None = None,
    before: Array | None = None,
    against: Array | None = None,
    table: Array | None = None,
    from_positions: Array | None = None,
    tolerance: float | None = None,
    seq_axis: int | None = None,
    scale: float | None = None,
    client: Client | None = None,
) -> Diagnosis:
    """Raises `AssertionError`, saying what is wrong and how to fix it, on a mismatch.

    An "unknown" verdict fails too. The arguments are those of
    `Client.diagnose`. With no `client`, it uses a default `posenc.Client()`.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    with contextlib.ExitStack() as cleanup:
        client = client or cleanup.enter_context(Client(cache_dir=False))
        diagnosis = client.diagnose(
            subject,
            spec,
            positions,
            model=model,
            layer_type=layer_type,
            layer=layer,
            before=before,
            against=against,
            table=table,
            from_positions=from_positions,
            tolerance=tolerance,
            seq_axis=seq_axis,
            scale=scale,
        )
    if diagnosis.verdict != "ok":
        codes = ", ".join(finding.code for finding in diagnosis.findings)
        raise AssertionError(f"{codes or diagnosis.verdict}: {diagnosis}")
    return diagnosis


def assert_model(
    model: "torch.nn.Module",
    batch: Mapping[str, Any] | None = None,
    *,
    spec: Spec | None = None,
    tokenizer: Any = None,
    client: Client | None = None,
) -> "Report":
    """Audits a model, and raises `AssertionError` with the report unless it is "ok".

    The arguments are those of `posenc.torch.audit`.
    """
    __tracebackhide__ = True
    from posenc.torch import audit

    report = audit(model, batch, spec=spec, tokenizer=tokenizer, client=client)
    if report.verdict != "ok":
        raise AssertionError(str(report))
    return report
