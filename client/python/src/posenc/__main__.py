"""`python -m posenc`: the commands that need PyTorch and transformers."""

import argparse
import sys
from collections.abc import Sequence

from posenc._errors import Error

_EXIT_CODES = {"ok": 0, "fault": 1, "unknown": 3}
_FAILED = 2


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
    audit.add_argument(
        "model",
        metavar="MODEL",
        help="a folder, or ORG/NAME[@REVISION] on the Hugging Face hub",
    )
    audit.add_argument(
        "--dtype",
        choices=["float32", "bfloat16", "float16"],
        default="float32",
        help="(float32)",
    )
    audit.add_argument("--device", default="cpu", help="such as cuda (cpu)")
    audit.add_argument(
        "--attention", choices=["eager", "sdpa"], help="(the model's default)"
    )
    audit.add_argument(
        "--trust-remote-code",
        action="store_true",
        help="run the model's own Python code",
    )
    audit.add_argument("--json", action="store_true", help="print the report as JSON")
    return parser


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


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return _audit(options)
    except (Error, ModuleNotFoundError) as error:
        print(f"posenc: error: {error}", file=sys.stderr)
        return _FAILED


if __name__ == "__main__":
    sys.exit(main())
