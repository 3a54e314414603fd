"""The ratios as an SVG: a line for each work, and a mark for each table."""

import math

from report import by_work

# Okabe and Ito's blue and vermilion, which colour-blind readers tell apart.
MET, MISSED = "#0072b2", "#d55e00"
WIDTH, LEFT, RIGHT, TOP, PITCH = 980, 440, 24, 64, 34
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)


def draw(comparisons):
    groups = by_work(comparisons)
    bottom = TOP + PITCH * len(groups)
    height = bottom + 48
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">',
        "<title>How many times faster posenc is than each peer</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        *_legend(),
    ]
    for index in range(0, len(groups), 2):
        parts.append(_box(0, TOP + PITCH * index, WIDTH, PITCH, "#f4f4f4"))
    for tick in TICKS:
        colour = "#888888" if tick == 1 else "#dddddd"
        parts.append(_box(_x_of(tick), TOP, 1, bottom - TOP, colour))
        parts.append(_text(_x_of(tick), bottom + 16, f"{tick:g}×", "middle"))
    axis = "The peer's time ÷ posenc's: further right is better"
    parts.append(_text((LEFT + WIDTH - RIGHT) / 2, bottom + 38, axis, "middle"))
    for index, ((work, peer), group) in enumerate(groups.items()):
        parts += _line(f"{work} / {peer}".replace("`", ""), group, TOP + PITCH * index)
    return "\n".join([*parts, "</svg>\n"])


def _legend():
    order = "In each band, from the top: 2048 × 512, 8192 × 4096 and 131072 × 128, "
    return [
        _dot(LEFT, 20, True),
        _text(LEFT + 10, 24, "met"),
        _dot(LEFT + 60, 20, False),
        _text(LEFT + 70, 24, "missed"),
        _box(LEFT + 138, 13, 2, 14, "black"),
        _text(LEFT + 148, 24, "target"),
        _text(WIDTH - RIGHT, 48, f"{order}in float32 and then bfloat16", "end"),
    ]


def _line(label, group, top):
    yield _text(LEFT - 16, top + PITCH / 2 + 4, label, "end")
    step = (PITCH - 6) / len(group)
    for index, seen in enumerate(group):
        y = top + 3 + step * index
        if seen.target is not None:
            yield _box(_x_of(seen.target) - 1, y, 2, step, "black")
        yield _dot(_x_of(seen.ratio), y + step / 2, seen.is_met)


def _x_of(ratio):
    share = math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])
    return LEFT + (WIDTH - LEFT - RIGHT) * min(max(share, 0), 1)


def _dot(x, y, is_met):
    paint = f'fill="{MET}"' if is_met else f'fill="white" stroke="{MISSED}"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.2" stroke-width="1.6" {paint}/>'


def _box(x, y, width, height, colour):
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def _text(x, y, words, anchor="start"):
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'
