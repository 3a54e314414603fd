"""`python -m posenc`: the commands that need PyTorch and transformers."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from posenc._errors import Error, InvalidArgumentError
from posenc._extend import Method
from posenc._loss_plot import plot_losses

_EXIT_CODES = {"ok": 0, "fault": 1, "unknown": 3}
_FAILED = 2
_INTERRUPTED = 130
_PLOT = "loss.svg"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m posenc",
        description="Commands that run a model. The others are in `posenc --help`.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    audit = commands.add_parser(
        "audit",
        help="check what a transformers model really does with positions",
        epilog=(
            "Exit codes: 0 nothing is wrong, 1 it found a problem, 2 the command "
            "failed, 3 it cannot tell."
        ),
    )
    audit.set_defaults(run=_audit)
    _add_model_arguments(audit)
    audit.add_argument(
        "--attention", choices=["eager", "sdpa"], help="(the model's default)"
    )
    audit.add_argument(
        "--trust-remote-code",
        action="store_true",
        help="run the model's own Python code",
    )
    audit.add_argument("--json", action="store_true", help="print the report as JSON")
    evaluate = commands.add_parser(
        "evaluate",
        help="measure the loss by position for each way to stretch RoPE",
        epilog="It runs the model once for each method. `posenc extend` applies one.",
    )
    evaluate.set_defaults(run=_evaluate)
    _add_model_arguments(evaluate)
    evaluate.add_argument(
        "--text", required=True, metavar="FILE", help="UTF-8, with more than N tokens"
    )
    evaluate.add_argument(
        "--length",
        required=True,
        type=int,
        metavar="N",
        help="the new length in tokens",
    )
    evaluate.add_argument(
        "--method",
        action="extend",
        nargs="+",
        choices=get_args(Method),
        metavar="M",
        help="any of %(choices)s (all that the model can use)",
    )
    evaluate.add_argument(
        "-o", "--output", metavar="FILE.svg", help=f"the plot ({_PLOT}, if it is new)"
    )
    evaluate.add_argument(
        "--json", action="store_true", help="print the losses as JSON"
    )
    return parser


def _add_model_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "model",
        metavar="MODEL",
        help="a folder, or ORG/NAME[@REVISION] on the Hugging Face hub",
    )
    command.add_argument(
        "--dtype",
        choices=["float32", "bfloat16", "float16"],
        default="float32",
        help="(float32)",
    )
    command.add_argument("--device", default="cpu", help="such as cuda (cpu)")


def _audit(options: argparse.Namespace) -> int:
    from posenc.torch import audit
    from posenc.torch._pretrained import load_model, load_tokenizer

    model = load_model(
        options.model,
        options.dtype,
        options.device,
        options.attention,
        options.trust_remote_code,
    )
    report = audit(
        model, tokenizer=load_tokenizer(options.model, options.trust_remote_code)
    )
    print(report.to_json() if options.json else report)
    return _EXIT_CODES[report.verdict]


def _plot_file(output: str | None) -> str:
    """Refuses before the measurement, which can take an hour."""
    if output is None and os.path.lexists(_PLOT):
        raise InvalidArgumentError(
            f"{_PLOT} exists; name another file with -o, or replace it with -o {_PLOT}"
        )
    path = Path(_PLOT if output is None else output)
    if path.suffix.lower() != ".svg":
        raise InvalidArgumentError(
            f"-o is {output!r}, but the plot is SVG; end the name in .svg"
        )
    place = path if os.path.exists(path) else path.parent
    is_file = os.path.isdir(path.parent) and not os.path.isdir(path)
    if not is_file or not os.access(place, os.W_OK):
        raise InvalidArgumentError(
            f"cannot write {str(path)!r}; give -o a file in a folder that exists and "
            "is writable"
        )
    return str(path)


def _evaluate(options: argparse.Namespace) -> int:
    plot_file = _plot_file(options.output)
    from posenc.torch._evaluate import evaluate

    result = evaluate(
        options.model,
        options.text,
        options.length,
        options.method,
        options.dtype,
        options.device,
        on_start=lambda method: print(f"Measuring {method}...", file=sys.stderr),
    )
    print(result.to_json() if options.json else result)
    plot_losses(result).save(plot_file)
    print(f"Wrote {plot_file!r}.", file=sys.stderr)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.run(options))
    except (Error, ModuleNotFoundError) as error:
        print(f"posenc: error: {error}", file=sys.stderr)
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
