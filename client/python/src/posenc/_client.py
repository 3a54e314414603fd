"""The calls of the client."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

from numpy.typing import NDArray

from posenc import _diagnosis, _embed, _encode, _extend, _plot, _position_ids, _tables
from posenc._arrays import Array, DtypeLike, Framework, Input, Output, dtype_name
from posenc._base_client import BaseClient
from posenc._cached_calls import call_cached, pin
from posenc._descriptions import (
    CatalogEntry,
    Description,
    ModelComparison,
    ModelDescription,
    ServerInfo,
)
from posenc._diagnosis import Diagnosis
from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._extend import ExtensionPlan
from posenc._models import Model, model_request
from posenc._out import Out
from posenc._plot import Figure
from posenc._position_ids import PositionIds, PositionNoise, Shard, VisualSpan
from posenc._positions import Positions, fit_to_positions, to_positions
from posenc._records import from_message, make
from posenc._retry import Retry, call_unary
from posenc._schemas import Message
from posenc._settings import PathLike
from posenc._specs import Spec, spec_message, with_seq_len
from posenc._stream import Progress, Stream, check_progress, receive

if TYPE_CHECKING:
    import torch

_SameKind = TypeVar("_SameKind")


class Client(BaseClient):
    """Runs calls in this process or on a server. Thread-safe, and can be pickled."""

    @overload
    def table(
        self,
        spec: Spec,
        positions: Array | None = ...,
        dtype: DtypeLike = ...,
        *,
        framework: Literal["numpy", "raw"] = ...,
        out: NDArray[Any] | None = ...,
        cache: bool = ...,
        progress: Progress | None = ...,
    ) -> NDArray[Any]: ...

    @overload
    def table(
        self,
        spec: Spec,
        positions: Array | None = ...,
        dtype: DtypeLike = ...,
        *,
        framework: Literal["torch"],
        out: "torch.Tensor | None" = ...,
        cache: bool = ...,
        progress: Progress | None = ...,
    ) -> "torch.Tensor": ...

    @overload
    def table(
        self,
        spec: Spec,
        positions: Array | None = ...,
        dtype: DtypeLike = ...,
        *,
        framework: Framework = ...,
        out: Array | None = ...,
        cache: bool = ...,
        progress: Progress | None = ...,
    ) -> Array: ...

    def table(
        self,
        spec: Spec,
        positions: Array | None = None,
        dtype: DtypeLike = None,
        *,
        framework: Framework = "numpy",
        out: Array | None = None,
        cache: bool = True,
        progress: Progress | None = None,
    ) -> Array:
        """Returns a row for each position. A server's answer is cached on disk.

        Args:
            positions: A range, or a list or array of the shape `[n]` or `[n, axes]`.
                None means every row of a finite table.
            dtype: By default that of `out`, or else float32; int32 for T5's buckets.
            out: A contiguous array or CPU tensor to write the table to, and return.
            cache: False leaves the disk cache alone, as for positions that never recur.
            progress: Called with the bytes done and the total bytes.
        """
        check_progress(progress)
        output = (
            Output(framework)
            if out is None
            else Out(out, framework, positions=positions)
        )
        spec, rows, name = _table_query(spec, positions, dtype, output)
        retry = self._retry(spec)
        disk = self._cache_for(retry) if cache else None
        if disk is None:
            return _tables.read_table(retry, spec, rows, name, output, progress)
        pinned = pin(self._connection, disk, spec)
        data, info = disk.table(
            _tables.table_key(pinned, rows, name),
            retry,
            lambda: _tables.get_table(retry, pinned, rows, name),
            progress,
            is_step=_tables.is_decoding_step(rows),
        )
        return output.wrap(data, info)

    def iter_table(
        self,
        spec: Spec,
        positions: Array | None = None,
        dtype: DtypeLike = None,
        *,
        framework: Framework = "numpy",
    ) -> Stream:
        """`table` in pieces. It bypasses the disk cache."""
        output, retry = Output(framework), self._retry(spec)
        query = _table_query(spec, positions, dtype, output)
        answer = _tables.get_table(retry, *query, may_be_left_unread=True)
        return Stream(answer, retry, output)

    def rows(
        self,
        spec: Spec,
        positions: Array | None = None,
        dtype: DtypeLike = None,
        *,
        framework: Framework = "numpy",
    ) -> Array:
        """A `table` of up to 262,144 values in one message, with no disk cache."""
        output = Output(framework)
        query = _table_query(spec, positions, dtype, output)
        return output.wrap(*_tables.get_rows(self._retry(spec), *query))

    def encode(
        self,
        x: _SameKind,
        spec: Spec,
        positions: Array | None = None,
        *,
        starts: Array | None = None,
        from_positions: Array | None = None,
        mode: _encode.Mode | None = None,
        scale: float = 1.0,
        seq_axis: int | None = None,
        inverse: bool = False,
        framework: Framework | None = None,
        out: Array | None = None,
        progress: Progress | None = None,
    ) -> _SameKind:
        """Applies an encoding to embeddings. No gradient flows through it.

        Args:
            x: Floats with two to four axes. The result has the same dtype.
            positions: `[seq]` for every sequence or `[batch, seq]` for each token, with
                a last axis for a spec with several. By default 0, 1, 2, ...
            starts: Instead, the first position of each sequence, or one for all.
            from_positions: For cached RoPE keys: where they are now, in the form of
                `positions`. They are moved from there, with amplitude 1.
            mode: By default "rotate" for RoPE, and "add" for any other.
            scale: Multiplies `x` first.
            seq_axis: By default -2. RoPE on four axes requires it.
            inverse: Rotate the other way.
            framework: By default PyTorch if `x` is a tensor, and otherwise NumPy.
            out: As in `table`. It may not overlap `x`.
        """
        check_progress(progress)
        source = Input.of("x", x)
        output: Output | Out
        if out is None:
            output = source.output_as(framework, source.dtype)
        else:
            output = Out(out, framework, x=source, positions=positions, starts=starts)
        if from_positions is not None:
            spec, positions = _encode.move(
                source, spec, from_positions, positions, starts, seq_axis, inverse
            )
            starts = None
        request = _encode.encode(
            source, spec, positions, starts, mode, scale, seq_axis, inverse
        )
        return cast(_SameKind, request.result(self._retry(spec), output, progress))

    def iter_encode(
        self,
        x: Array,
        spec: Spec,
        positions: Array | None = None,
        *,
        starts: Array | None = None,
        from_positions: Array | None = None,
        mode: _encode.Mode | None = None,
        scale: float = 1.0,
        seq_axis: int | None = None,
        inverse: bool = False,
    ) -> Stream:
        """`encode` in pieces of the shape `[vectors, width]`. `x` may be a memmap."""
        source, retry = Input.of("x", x), self._retry(spec)
        if from_positions is not None:
            spec, positions = _encode.move(
                source, spec, from_positions, positions, starts, seq_axis, inverse
            )
            starts = None
        request = _encode.encode(
            source, spec, positions, starts, mode, scale, seq_axis, inverse
        )
        return Stream(receive(retry, request.exchange()), retry, source.output)

    def embed(
        self,
        tokens: Array,
        vocabulary: _embed.Vocabulary,
        spec: Spec | None = None,
        *,
        mask: Array | None = None,
        token_types: Array | None = None,
        starts: Array | None = None,
        dtype: DtypeLike = None,
        scale: float | None = None,
        padding: _embed.Padding | None = None,
        framework: Framework | None = None,
        out: Array | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """Turns token ids, `[seq]` or `[batch, seq]`, into a model's input vectors.

        Args:
            vocabulary: The stored table that has the token rows.
            spec: The position rows. By default the vocabulary's own.
            mask: 1 for a real token and 0 for padding. It affects positions only.
            starts: The first position of each sequence, or one for all.
            dtype, scale, padding: By default the stored table's.
            framework: By default that of `tokens`.
            out: As in `table`.
        """
        check_progress(progress)
        source = Input.of("tokens", tokens)
        output: Output | Out
        if out is None:
            output = source.output_as(framework, dtype_name(dtype))
        else:
            output = Out(
                out,
                framework,
                tokens=source,
                mask=mask,
                token_types=token_types,
                starts=starts,
            )
            dtype = dtype_name(dtype) or output.dtype
        exchange = _embed.embed(
            source, vocabulary, spec, mask, token_types, starts, dtype, scale, padding
        )
        return receive(Retry(self._connection), exchange).result(output, progress)

    def iter_embed(
        self,
        tokens: Array,
        vocabulary: _embed.Vocabulary,
        spec: Spec | None = None,
        *,
        mask: Array | None = None,
        token_types: Array | None = None,
        starts: Array | None = None,
        dtype: DtypeLike = None,
        scale: float | None = None,
        padding: _embed.Padding | None = None,
        framework: Framework | None = None,
    ) -> Stream:
        """`embed` in pieces of the shape `[tokens, width]`."""
        source, retry = Input.of("tokens", tokens), Retry(self._connection)
        output = source.output_as(framework, dtype_name(dtype))
        exchange = _embed.embed(
            source, vocabulary, spec, mask, token_types, starts, dtype, scale, padding
        )
        return Stream(receive(retry, exchange), retry, output)

    def build_positions(
        self,
        mask: Array | None = None,
        *,
        segments: Sequence[int] | Array | None = None,
        spans: Sequence[int | VisualSpan] | None = None,
        offsets: Sequence[int] | Array | None = None,
        shard: Shard | None = None,
        noise: PositionNoise | None = None,
        positions_per_second: float | None = None,
        advance: _position_ids.Advance | None = None,
        framework: Framework | None = None,
    ) -> PositionIds:
        """Computes position ids, from one of `mask`, `segments` and `spans`.

        Args:
            mask: `[seq]` or `[batch, seq]`: 1 for a real token and 0 for padding.
            segments: The lengths of documents that are packed end to end.
            spans: Images, videos, and numbers of text tokens. Ids are (t, y, x).
            offsets: Added to each sequence's ids.
            framework: By default that of `mask`, or NumPy.
        """
        source = None if mask is None else Input.of("mask", mask)
        output = (source or Input.of("mask", ())).output_as(framework, None)
        exchange = _position_ids.build_positions(
            source,
            segments,
            spans,
            offsets=offsets,
            shard=shard,
            noise=noise,
            positions_per_second=positions_per_second,
            advance=advance,
        )
        answer = receive(self._retry(), exchange)
        return _position_ids.position_ids(answer.result(output), answer.header)

    def describe(self, spec: Spec, dtype: DtypeLike = None) -> Description:
        """Checks a spec and says what it means."""
        retry = self._retry(spec)
        disk = self._cache_for(retry)
        pinned = pin(self._connection, disk, with_seq_len(spec, 1))
        request = make(
            "DescribeRequest", spec=spec_message(pinned), dtype=dtype_name(dtype)
        )
        response = call_cached(retry, disk, "EncodingService/Describe", request)
        return cast(Description, from_message(response.encoding))

    def resolve_model(
        self,
        model: Model,
        layer_type: str | None = None,
        *,
        layer: int | None = None,
        seq_len: int | None = None,
    ) -> Spec:
        """Returns the spec that a model uses.

        Args:
            model: `ORG/NAME[@REVISION]` on the Hugging Face hub; a model's folder,
                `config.json`, `params.json` or GGUF file; a dict; or a transformers
                config.
            layer_type: Which layers or which part, if the model has several encodings.
            layer: Which layer, from 0. For one that does not rotate, the spec changes
                nothing.
            seq_len: Pins the length that dynamic and LongRoPE scaling see.
        """
        spec = self._resolve(model_request(model, layer_type, layer)).spec
        assert spec is not None
        return spec if seq_len is None else with_seq_len(spec, seq_len)

    def describe_model(
        self, model: Model, layer_type: str | None = None, *, layer: int | None = None
    ) -> ModelDescription:
        """`resolve_model`, with the keys that decided it, its scales and its layers.

        It also answers for a model that has no spec, such as one with a learned table.
        """
        request = model_request(model, layer_type, layer)
        # The plain request comes first, since an older server knows no other.
        with contextlib.suppress(FailedPreconditionError, InvalidArgumentError):
            return self._resolve(request)
        request.describe = True
        return self._resolve(request)

    def _resolve(self, request: Message) -> ModelDescription:
        retry = self._retry()
        response = call_cached(
            retry, self._cache_for(retry), "EncodingService/ResolveModel", request
        )
        return cast(ModelDescription, from_message(response))

    def compare_models(
        self,
        model: Model,
        against: Model,
        layer_type: str | None = None,
        *,
        layer: int | None = None,
    ) -> ModelComparison:
        """Says whether two configs give the same encoding, and how they differ."""
        request = make(
            "CompareModelsRequest",
            model=model_request(model, layer_type, layer),
            against=model_request(against, layer_type, layer),
        )
        response = call_unary(self._retry(), "EncodingService/CompareModels", request)
        return cast(ModelComparison, from_message(response))

    def extend(
        self,
        model: Model,
        *,
        length: int | None = None,
        image_size: int | Sequence[int] | None = None,
        method: _extend.Method | None = None,
        output: PathLike | None = None,
    ) -> ExtensionPlan:
        """Plans a longer context or another image size, and can write the new model.

        Args:
            model: As in `resolve_model`. With `output`, a folder or a name on the hub.
            length: The tokens that the model is to take.
            image_size: Instead of `length`: a side, or (height, width), in pixels.
            method: How to stretch RoPE. By default the recommended way.
            output: The folder to make, which must not exist. It is written by this
                process, and a failure or Ctrl-C leaves none.
        """
        return _extend.extend(self._retry(), model, length, image_size, method, output)

    def list_models(self) -> tuple[CatalogEntry, ...]:
        """The catalog of the models that `resolve_model` knows."""
        response = call_unary(
            self._retry(), "EncodingService/ListModels", make("ListModelsRequest")
        )
        return tuple(map(from_message, response.models))

    def server_info(self) -> ServerInfo:
        """With an address it always asks a server, and so tells whether one is up."""
        response = call_unary(
            Retry(self._connection), "EncodingService/Describe", make("DescribeRequest")
        )
        return cast(ServerInfo, from_message(response.server))

    def diagnose(
        self,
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
    ) -> Diagnosis:
        """Says which encoding a table follows, or what is wrong with it.

        Args:
            subject: A table, a `(cos, sin)` pair, complex `freqs_cis`, `inv_freq`,
                `[heads, queries, keys]` biases, or a file or archive of one tensor.
                With `before`, the encoded embeddings.
            spec, model: What it should be. With neither, it is identified.
            positions: Where its rows should be. By default 0, 1, 2, ...
            before: The embeddings before they were encoded.
            against: Instead of a spec, another table that it should equal.
            table: The learned table that should have been added to `before`, or that
                the biases should come from.
            from_positions: For cached keys in `before`: where they were moved from.
            tolerance: How much float32 noise to accept. By default 1e-3.
            seq_axis, scale: For embeddings, as in `encode`. By default any scale fits.
        """
        if model is not None and spec is None:
            spec = self.resolve_model(model, layer_type, layer=layer)
        elif model is not None:
            raise InvalidArgumentError("spec and model are both given; give one")
        elif layer_type is not None or layer is not None:
            name = "layer_type" if layer is None else "layer"
            raise InvalidArgumentError(f"{name} is given; give model too")
        return _diagnosis.diagnose(
            self._retry(spec),
            subject,
            spec,
            positions,
            before=before,
            against=against,
            table=table,
            from_positions=from_positions,
            tolerance=tolerance,
            seq_axis=seq_axis,
            scale=scale,
        )

    def plot(
        self,
        subject: Spec | Diagnosis | Array,
        positions: Array | None = None,
        *,
        kind: _plot.Kind | None = None,
        spec: Spec | None = None,
        title: str = "",
        name: str = "",
        channels: Sequence[int] = (),
        scale: float | None = None,
        limit: float | None = None,
        width: int | None = None,
        height: int | None = None,
        words: Sequence[str] = (),
    ) -> Figure:
        """Draws a spec's table, a table as `diagnose` takes it, or a diagnosis.

        Args:
            kind: By default "heatmap"; "error" for a diagnosis; "overlay" with `spec`.
            spec, scale: The encoding to lay over `subject`, one sequence's embeddings.
            name: What the figure calls an array.
            channels: Which to draw as "waves".
            limit: The magnitude at which the colour bar ends.
            width, height: The most pixels that the data may take.
            words: For an overlay, one word or token to label each row with.
        """
        return _plot.plot(
            self._retry(subject, spec),
            subject,
            positions,
            spec,
            kind,
            title=title,
            tensor_name=name,
            channels=channels,
            scale=scale,
            limit=limit,
            width=width,
            height=height,
            words=words,
        )


def _table_query(
    spec: Spec, positions: Array | None, dtype: DtypeLike, output: Output | Out
) -> tuple[Spec, Positions | None, str | None]:
    name = dtype_name(dtype)
    if isinstance(output, Out):
        name = name or output.dtype
    else:
        output.check(name)
    rows = None if positions is None else to_positions(positions)
    return fit_to_positions(spec, rows), rows, name
