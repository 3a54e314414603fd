"""Draws the loss by position as SVG."""

import html
import itertools
import math

from posenc._losses import Evaluation
from posenc._plot import Figure

_WIDTH, _HEIGHT = 760, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 630, 60, 350
# Okabe and Ito's colours, which colour-blind readers can tell apart, and dashes.
_STYLES = {
    "none": ("#000000", "2 3"),
    "linear": ("#e69f00", "8 3"),
    "ntk": ("#cc79a7", "8 3 2 3"),
    "dynamic": ("#009e73", "4 3"),
    "yarn": ("#0072b2", "none"),
    "llama3": ("#d55e00", "12 4"),
}


def plot_losses(result: Evaluation) -> Figure:
    finite = [x for it in result.methods for x in it.bins if math.isfinite(x)]
    highest = max([1.0, *finite])
    loss_step = _round_step(highest / 8)
    loss_ticks = [i * loss_step for i in range(math.ceil(highest / loss_step) + 1)]

    def x(position: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * position / result.length, 1)

    def y(loss: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * loss / loss_ticks[-1], 1)

    title = f"Loss by position: {_shortened(result.model, 60)}"
    parts = [
        f"<title>{html.escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(_LEFT, 22, title, "start", 'font-size="15" font-weight="bold"'),
        _text(_LEFT, 40, f"{_shortened(result.text, 60)}, {result.dtype}", "start"),
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, "position (tokens)"),
        _text(
            -(_TOP + _BOTTOM) / 2,
            20,
            "loss (nats per token)",
            style='transform="rotate(-90)"',
        ),
    ]
    for loss in loss_ticks:
        parts.append(f'<path d="M{_LEFT} {y(loss)}H{_RIGHT}" stroke="#e4e4e4"/>')
        parts.append(_text(_LEFT - 8, y(loss) + 4, f"{loss:g}", "end"))
    position_step = 1 << ((result.length - 1) // 8).bit_length()
    for position in range(0, result.length + 1, position_step):
        parts.append(f'<path d="M{x(position)} {_BOTTOM}v5" stroke="#666"/>')
        parts.append(_text(x(position), _BOTTOM + 19, f"{position:,}"))
    today = x(result.current_length)
    parts.append(f'<path d="M{today} {_TOP}V{_BOTTOM}" stroke="#666"/>')
    parts.append(_text(today, _TOP - 5, "today's length"))

    middles = [(a + b) / 2 for a, b in itertools.pairwise(result.bin_edges)]
    for row, it in enumerate(result.methods):
        colour, dashes = _STYLES.get(it.method, ("#666", "none"))
        pen = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        points = " ".join(
            f"{x(position)},{y(loss)}"
            for position, loss in zip(middles, it.bins, strict=True)
            if math.isfinite(loss)
        )
        height = _TOP + 10 + 20 * row
        parts.append(f'<polyline points="{points}" fill="none" {pen}/>')
        parts.append(f'<path d="M{_RIGHT + 16} {height}h36" {pen}/>')
        parts.append(_text(_RIGHT + 60, height + 4, it.method, "start"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="12">'
    )
    return Figure("\n".join([opening, *parts, "</svg>\n"]))


def _round_step(least: float) -> float:
    """The first of 1, 2 and 5 times a power of ten that reaches `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * n for n in (1, 2, 5, 10) if power * n >= least)


def _shortened(name: str, limit: int) -> str:
    """The end of a path, without the characters that XML or UTF-8 cannot hold."""
    name = "".join(c if c.isprintable() else "?" for c in name)
    return name if len(name) <= limit else f"...{name[3 - limit :]}"


def _text(
    x: float, y: float, text: str, anchor: str = "middle", style: str = 'fill="#222"'
) -> str:
    place = f'x="{x}" y="{y}" text-anchor="{anchor}"'
    return f"<text {place} {style}>{html.escape(text)}</text>"
