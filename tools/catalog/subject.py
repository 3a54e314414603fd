"""One type of model, and what it does when built from different configs."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import inspect
import itertools
import json
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import hollow
import inputs
import torch
from hollow import Config
from posenc.torch._probe import Attention, probe
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedConfig

_CROSS_ATTENTION = re.compile(r"cross|encoder_attn|EncDecAttention")
_LAYER_COUNT = re.compile(r"^(num_\w*layers|n_layers?|depth|\w*coder_layers)$")
# What a token's embedding is set to, so that its scale shows beside the noise.
_LOUD = 1e9
# Keys that formulas may read although a config class does not declare them.
_UNDECLARED = {"head_dim": None}


def plain(value: Any) -> Any:
    """`value` as it would come back from a JSON file."""
    return json.loads(json.dumps(value, default=lambda config: config.to_dict()))


class _Watcher(TorchFunctionMode):
    """Records the rows that are looked up in tables, and whether waves are computed."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run
        self._names = {id(tensor): name for name, tensor in run.tensors.items()}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = getattr(func, "__name__", "")
        result = func(*args, **(kwargs or {}))
        self._run.computes_waves |= name in ("cos", "polar")
        if name in ("embedding", "index_select", "__getitem__"):
            table, rows = args[1::-1] if name == "embedding" else (args[0], args[-1])
            table_name = self._names.get(id(table))
            if table_name and isinstance(rows, Tensor):
                self._run.lookups.setdefault(table_name, rows)
            if name == "embedding" and re.search(
                r"embed_tokens|wte|word_embed|tok\w*_embed|shared|\.w\.|embed_in",
                f".{table_name}",
            ):
                return torch.full_like(result, _LOUD)
        rows = (kwargs or {}).get("index", args[-1] if args else None)
        if (
            name in ("gather", "__getitem__")
            and isinstance(rows, Tensor)
            and rows.dtype == torch.long
            and rows.numel() > 1000
        ):
            self._run.indices.append(rows)
        return result


@dataclasses.dataclass
class Run:
    """A model that was built from `config`, and what a forward pass showed."""

    config: Config
    #: The config's keys, with the defaults behind them.
    keys: Mapping[str, Any]
    loaded: PreTrainedConfig
    model: nn.Module
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: Self-attention, in order. None if there was no forward pass.
    attentions: list[Attention] | None = None
    #: The first rows that were read from each table, by the table's name.
    lookups: dict[str, Tensor] = dataclasses.field(default_factory=dict)
    #: Every large tensor of indices that was used on anything.
    indices: list[Tensor] = dataclasses.field(default_factory=list)
    computes_waves: bool = False
    #: What multiplies the token embeddings, by stack.
    embedding_scales: dict[str, float] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def tensors(self) -> dict[str, Tensor]:
        """Parameters, buffers and tensors that are plain attributes."""
        return {
            f"{prefix}.{name}".lstrip("."): value
            for prefix, module in self.model.named_modules()
            for name, value in (
                vars(module) | module._parameters | module._buffers
            ).items()
            if isinstance(value, Tensor)
        }

    def stack(self, name: str) -> str:
        """Which of the model's stacks has the module or tensor of this name."""
        if "indexer" in name:
            return "indexer"
        both = {"encoder", "decoder"} <= self.model._modules.keys()
        first = name.partition(".")[0]
        stacked = both and getattr(self.loaded, "is_encoder_decoder", False)
        return first if stacked and first in ("encoder", "decoder") else ""

    def forward(self, arguments: dict[str, Any]) -> None:
        def read_scale(name: str, _: nn.Module, args: tuple[Any, ...]) -> None:
            if args and (scale := float(args[0].detach().mean()) / _LOUD) > 1e-4:
                self.embedding_scales.setdefault(self.stack(name), scale)

        self.arguments = arguments
        with contextlib.ExitStack() as stack:
            for name, module in self.model.named_modules():
                if re.search("Norm|Linear$", type(module).__name__):
                    hook = functools.partial(read_scale, name)
                    stack.enter_context(module.register_forward_pre_hook(hook))
            with hollow.Noise(), _Watcher(self), probe(self.model) as found:
                try:
                    if inputs.LAYERS_ONLY in arguments:
                        inputs.run_layers(self.model, arguments[inputs.LAYERS_ONLY])
                    else:
                        self.model(**arguments)
                except Exception:
                    # A model may need more inputs only after its last layer.
                    layers = inputs.setting(self.loaded, "num_hidden_layers")
                    if not len({x.layer for x in found}) >= layers > 1 or self.stack(
                        "encoder"
                    ):
                        raise
        self.attentions = [each for each in found if self._is_own(each.module)]

    def _is_own(self, name: str) -> bool:
        """Whether a module is self-attention, and not in one of the model's parts."""
        config = vars(self.model.get_submodule(name)).get("config")
        parts = tuple(
            type(vars(self.loaded).get(key)) for key in self.loaded.sub_configs
        )
        in_part = config is not None and type(config) in parts
        return not in_part and not _CROSS_ATTENTION.search(name)


class Subject:
    """Builds one type of model from `base` with some keys changed."""

    def __init__(
        self, cls: type[PreTrainedConfig], model: type[nn.Module], base: Config
    ) -> None:
        self.cls = cls
        self.model = model
        self.base = base
        #: Why the last config that failed did.
        self.error = ""
        #: False for a wrapper, whose parts are run by themselves.
        self.runs_forward = True
        self._guess: int | None = None
        self._loaded: dict[str, PreTrainedConfig | None] = {}
        self._runs: dict[str, Run | None] = {}

    @functools.cached_property
    def source(self) -> str:
        return inspect.getsource(self.cls)

    @functools.cached_property
    def defaults(self) -> Config:
        """Each key's default as the class declares it, before any is derived."""
        found = {}
        read = r'(?:kwargs\.(?:pop|get)\(|getattr\(self, )"([a-z]\w*)"(?:, ([^)]*))?'
        code = inspect.getsource(inspect.getmodule(self.model))  # type: ignore[arg-type]
        undeclared = re.findall(
            r'getattr\(config, "(\w*(?:bucket|mrope)\w*)", ([^)]*)', code
        )
        for name, text in [*undeclared, *re.findall(read, self.source)]:
            try:
                found[name] = ast.literal_eval(text)
            except (SyntaxError, ValueError):
                found[name] = None
        inherited = {field.name for field in dataclasses.fields(PreTrainedConfig)}
        for field in dataclasses.fields(self.cls):
            if field.name not in inherited:
                missing = field.default is dataclasses.MISSING
                found[field.name] = None if missing else field.default
        return plain(found)  # type: ignore[no-any-return]

    def keys_like(self, pattern: str) -> list[str]:
        return [name for name in self.defaults if re.search(pattern, name)]

    def key(self, usual_name: str) -> str:
        """This model's name for a key."""
        return self.cls.attribute_map.get(usual_name, usual_name)

    def load(self, changes: Config) -> PreTrainedConfig | None:
        """None if transformers refuses the config."""
        name = repr(self.base | changes)
        if name not in self._loaded:
            self._loaded[name] = None
            with self._noting_errors():
                self._loaded[name] = hollow.load(self.cls, self.base | changes)
        return self._loaded[name]

    def keys(self, changes: Config) -> Mapping[str, Any]:
        return ChainMap(self.base | changes, self.defaults, _UNDECLARED)

    def build(self, changes: Config) -> Run | None:
        """A skeleton, or None if it does not build."""
        with self._noting_errors():
            loaded = hollow.load(self.cls, self.base | changes)
            model = hollow.skeleton(self.model, loaded)
            return Run(self.base | changes, self.keys(changes), loaded, model)
        return None

    def run(
        self, changes: Config, tokens: int = inputs.TOKENS, **extra: Any
    ) -> Run | None:
        """A model after a forward pass, or None if it fails."""
        name = repr((sorted((self.base | changes).items()), tokens, extra))
        if name not in self._runs:
            self._runs[name] = self._run(changes, tokens, extra)
        return self._runs[name]

    def _run(self, changes: Config, tokens: int, extra: dict[str, Any]) -> Run | None:
        if not self.runs_forward or (run := self.build(changes)) is None:
            return None
        with self._noting_errors():
            hollow.make_runnable(run.model, run.loaded)
            guesses: Iterator[tuple[int, dict[str, Any]]]
            guesses = enumerate(inputs.guesses(run.model, run.loaded, tokens))
            if self._guess is not None:
                guesses = itertools.islice(guesses, self._guess, self._guess + 1)
            for index, arguments in guesses:
                with self._noting_errors():
                    run.forward(arguments | extra)
                    self._guess = index
                    return run
        return None

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # transformers refuses in many ways.
            self.error += f"\n{error!r:.300}"

    def layer_counts(self, count: int) -> Config:
        """Changes that give each stack `count` layers."""
        return {
            name: count
            for name, value in self.defaults.items()
            if _LAYER_COUNT.search(name)
            and re.search("hidden|coder|^num_layers|^n_layer|depth", name)
            and isinstance(value, int)
            and value > 0
        }
