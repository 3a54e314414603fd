"""PyTorch modules that get their table when they are built, and apply it locally.

self.position = posenc.torch.SinusoidalEncoding(dim=512, max_length=4096)
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "posenc.torch needs PyTorch; install torch, or posenc with its extra [torch]",
        name="torch",
    ) from None

from posenc.torch._alibi import AlibiBias
from posenc.torch._audit.audit import audit
from posenc.torch._audit.report import Finding, Report
from posenc.torch._audit.watch import watch
from posenc.torch._detect import detect
from posenc.torch._learned import LearnedEncoding
from posenc.torch._rotary import RotaryEncoding
from posenc.torch._sinusoidal import SinusoidalEncoding
from posenc.torch._swap import swap_encoding

__all__ = [
    "AlibiBias",
    "Finding",
    "LearnedEncoding",
    "Report",
    "RotaryEncoding",
    "SinusoidalEncoding",
    "audit",
    "detect",
    "swap_encoding",
    "watch",
]
