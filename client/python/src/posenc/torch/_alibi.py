"""ALiBi (attention with linear biases)."""

import torch
from torch import Tensor

from posenc._client import Client
from posenc._errors import InvalidArgumentError
from posenc._specs import Alibi
from posenc.torch import _tokens
from posenc.torch._fixed import (
    Device,
    Files,
    FixedEncoding,
    check_row,
    choose_spec,
    open_files,
)
from posenc.torch._table import TableFiles


class AlibiBias(FixedEncoding[Alibi]):
    """Adds -slope x |distance| to attention scores, or gives that as a mask.

    The table has a row for each distance, from 1 - `max_length` to 0.

    Args:
        heads: The heads of the whole model.
        max_length: The longest sequence. By default a file's.
        causal: Also hide later keys, with a bias of minus infinity.
        spec: Any other `Alibi`, such as a tensor-parallel rank's slice of the heads.
        file: What `posenc table` wrote, or a list with a file for each dtype. No
            server is needed then.
        grow: Past `max_length`, fetch more rows in `forward` instead of raising.
        client: By default `posenc.Client()`.
    """

    def __init__(
        self,
        heads: int | None = None,
        max_length: int | None = None,
        *,
        causal: bool = False,
        spec: Alibi | None = None,
        file: Files = None,
        grow: bool = False,
        client: Client | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        files = open_files(file)
        spec = choose_spec((Alibi,), spec, files, heads=heads)
        if spec.compatibility == "falcon_bfloat16":
            raise InvalidArgumentError(
                "compatibility is 'falcon_bfloat16', which goes by the key's index and "
                "not by distance; drop it, or get those rows from Client.table"
            )
        if files is not None and files.start is None:
            raise InvalidArgumentError(
                f"{files} does not say which distances it holds; write a .safetensors"
            )
        heads = spec.head_count or spec.heads - spec.first_head
        check_row(files, [heads], spec)
        super().__init__(
            spec,
            max_length,
            files=files,
            grow=grow,
            client=client,
            device=device,
            dtype=dtype,
        )
        self.heads = heads
        self.causal = causal

    def forward(
        self,
        scores: Tensor,
        query_positions: Tensor | None = None,
        key_positions: Tensor | None = None,
    ) -> Tensor:
        """Adds the bias to `scores` of the shape [..., heads, queries, keys].

        Positions are as in `bias`. Without them, the queries are the last keys.
        """
        _tokens.check_floats("scores", scores)
        if scores.ndim < 3 or scores.shape[-3] != self.heads:
            raise InvalidArgumentError(
                f"scores has the shape {list(scores.shape)}; use [..., {self.heads}, "
                "queries, keys]"
            )
        if query_positions is None and key_positions is not None:
            raise InvalidArgumentError("key_positions needs query_positions too")
        bias = self.bias(
            scores.shape[-2] if query_positions is None else query_positions,
            scores.shape[-1] if query_positions is None else key_positions,
            device=scores.device,
            dtype=scores.dtype,
        )
        if bias.shape[-2:] != scores.shape[-2:] or (
            bias.ndim == 4 and (scores.ndim != 4 or len(bias) not in (1, len(scores)))
        ):
            raise InvalidArgumentError(
                f"the positions give a bias of the shape {list(bias.shape)}, but "
                f"scores has {list(scores.shape)}"
            )
        return scores + bias

    def bias(
        self,
        queries: int | Tensor,
        keys: int | Tensor | None = None,
        *,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        """The `attn_mask` for `scaled_dot_product_attention`: [heads, queries, keys].

        Args:
            queries, keys: How many there are; the queries are then the last keys, as
                in decoding. Or their positions, [seq] or [batch, seq]; the second
                gives the result a batch axis. By default the keys are the queries.
            device, dtype: By default those of the positions or of the module.
        """
        keys = queries if keys is None else keys
        dtype = dtype or self._dtype
        _tokens.check_dtype("dtype", dtype)
        if isinstance(queries, Tensor) and isinstance(keys, Tensor):
            distances = _distances(queries, keys).to(device)
            bias = self._by_head(distances, self._reach_all(distances.abs()), dtype)
            return bias.movedim(0, -3).contiguous()
        if isinstance(queries, Tensor) or isinstance(keys, Tensor):
            raise InvalidArgumentError(
                "queries and keys mix a count with positions; give two of one kind"
            )
        advice = "use an int, or a tensor of positions"
        queries = _tokens.check_int("queries", queries, advice)
        keys = _tokens.check_int("keys", keys, advice)
        if not 0 <= queries <= keys:
            raise InvalidArgumentError(
                f"there are {queries} queries and {keys} keys, so the queries cannot "
                "be the last keys; give their positions"
            )
        self._reach(keys)
        # Each query's row is a window on one line of distances, the last query's first.
        device = self._device if device is None else device
        distances = torch.arange(-keys, queries, device=device)[1:]
        line = self._by_head(distances, distances.abs(), dtype).contiguous()
        windows = line.as_strided((self.heads, queries, keys), (line.shape[1], 1, 1))
        return windows[:, torch.arange(queries - 1, -1, -1, device=device)]

    def _by_head(self, distances: Tensor, sizes: Tensor, dtype: torch.dtype) -> Tensor:
        """The bias as [heads, ...]. `sizes` are the checked absolute distances."""
        # From the end, which is distance 0 however far another thread has grown it.
        bias = self._table_for(sizes.device, dtype).T[:, -1 - sizes]
        return bias.masked_fill(distances > 0, -torch.inf) if self.causal else bias

    def _positions(self, length: int) -> range:
        return range(1 - length, 1)

    def _length_of(self, files: TableFiles) -> int:
        return 1 - self._start_of(files)


def _distances(queries: Tensor, keys: Tensor) -> Tensor:
    _tokens.check_integers("queries", queries)
    _tokens.check_integers("keys", keys)
    batches = [len(side) for side in (queries, keys) if side.ndim == 2]
    if not (1 <= queries.ndim <= 2 and 1 <= keys.ndim <= 2) or (
        len(batches) == 2 and 1 not in batches and batches[0] != batches[1]
    ):
        raise InvalidArgumentError(
            f"the queries' positions have the shape {list(queries.shape)}, and the "
            f"keys' {list(keys.shape)}; use [seq] or [batch, seq]"
        )
    return keys[..., None, :] - queries[..., :, None]
