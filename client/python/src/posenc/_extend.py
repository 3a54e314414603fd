"""`Client.extend` and its result. `extension.proto` describes each field."""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, cast

from posenc import _native
from posenc._descriptions import Kind
from posenc._display import card
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._models import NEEDS_ENGINE, Model, engine_error, engine_name, read_config
from posenc._plot import Figure
from posenc._records import Record, from_message, make
from posenc._retry import Retry, call_unary
from posenc._schemas import Message
from posenc._settings import PathLike, absolute
from posenc._specs import Resampling, Spec

Method = Literal["none", "linear", "ntk", "dynamic", "yarn", "llama3"]


@dataclass(frozen=True)
class ConfigEdit(Record, message="ConfigEdit"):
    """A change to one key of a JSON file. A value is JSON text, or empty for none."""

    file: str
    key: str
    old_value: str
    value: str


@dataclass(frozen=True)
class Interpolation(Record, message="Interpolation"):
    """How the rows of a table are resampled, and how many at each end are copied."""

    shape: tuple[int, ...]
    resampling: Resampling
    first_rows: int
    last_rows: int


@dataclass(frozen=True)
class TensorEdit(Record, message="TensorEdit"):
    """A change to the tensors whose names end in `name`. A 0 stands for any length.

    One of the last three fields says where the new values come from.
    """

    name: str
    shape: tuple[int, ...]
    new_shape: tuple[int, ...]
    interpolation: Interpolation | None
    spec: Spec | None
    counts_up: bool | None


@dataclass(frozen=True)
class MethodComparison(Record, message="MethodComparison"):
    """What a way to stretch RoPE does to a head's pairs, or why it cannot be used."""

    method: Method
    refusal: str
    slowdowns: tuple[float, ...]
    changed_pairs: tuple[int, ...]
    unseen_pairs: tuple[int, ...]
    resolution_loss: float
    amplitude: float
    fine_tuning: str
    edits: tuple[ConfigEdit, ...]


@dataclass(frozen=True)
class ExtensionPlan(Record, message="PlanExtensionResponse"):
    """What changes in a model's files for a longer context or another image size."""

    model_type: str
    kind: Kind | None
    summary: str
    length: int
    current_length: int
    original_length: int
    image_size: tuple[int, ...]
    current_image_size: tuple[int, ...]
    methods: tuple[MethodComparison, ...]
    recommended: Method | None
    method: Method | None
    fine_tuning: str
    edits: tuple[ConfigEdit, ...]
    tensors: tuple[TensorEdit, ...]
    vllm: str
    llama_cpp: str
    notes: tuple[str, ...]
    svg: str = field(repr=False)

    @property
    def figure(self) -> Figure | None:
        """The comparison of the methods, or None for a model without RoPE."""
        return Figure(self.svg) if self.svg else None

    def __repr__(self) -> str:
        return f"<ExtensionPlan for {self.model_type!r}: {self.summary}>"

    def _repr_html_(self) -> str:
        rows: list[tuple[str, object]] = [
            ("Method", self.method),
            ("Recommended", self.recommended),
            ("Fine-tuning", self.fine_tuning),
            *((f"{it.file}: {it.key}", it.value or "removed") for it in self.edits),
            ("vLLM", self.vllm or None),
            ("llama.cpp", self.llama_cpp or None),
            *(("Note", note) for note in self.notes),
        ]
        return card(self.model_type, self.summary, rows)


def extend(
    retry: Retry,
    model: Model,
    length: int | None,
    image_size: int | Sequence[int] | None,
    method: Method | None,
    output: PathLike | None,
) -> ExtensionPlan:
    request = make(
        "PlanExtensionRequest",
        config_json=read_config(model),
        length=length,
        image_size=[image_size] if isinstance(image_size, Integral) else image_size,
        method=method,
        plot=True,
    )
    plan = call_unary(retry, "EncodingService/PlanExtension", request)
    if output is not None:
        plan = _write(model, plan, output)
    return cast(ExtensionPlan, from_message(plan))


def _write(model: Model, plan: Message, output: PathLike) -> Message:
    if not isinstance(model, str | os.PathLike):
        raise InvalidArgumentError(
            f"model is a {type(model).__name__}, which has no files to write to "
            "output; give the model's folder or its name on the hub"
        )
    if (engine := _native.find_engine()) is None:
        raise FailedPreconditionError(f"writing a model {NEEDS_ENGINE}")
    folder = os.fsencode(absolute(output, "output"))
    try:
        written = _call_until_interrupted(
            engine.write_extended, engine_name(model), plan.SerializeToString(), folder
        )
    except engine.Error as error:
        raise engine_error(error) from None
    return type(plan).FromString(written)


def _call_until_interrupted(function: Any, *arguments: bytes) -> Any:
    """Calls on a worker, since Python handles Ctrl-C only between its own steps.

    `function` also gets the address of a byte that tells it to clean up and return.
    """
    stop = ctypes.c_bool()
    with ThreadPoolExecutor(1) as worker:
        # If Ctrl-C comes while a pool starts its thread, the pool never waits for it.
        worker.submit(int).result()
        try:
            # The closure keeps `stop` alive, even if a second Ctrl-C ends the wait.
            return worker.submit(
                lambda: function(*arguments, ctypes.addressof(stop))
            ).result()
        finally:
            stop.value = True
