"""The accuracies as an SVG: a panel for each question, and a dot for each seed."""

import statistics
from collections.abc import Iterator, Sequence

from position_encodings import NAMES
from report import COLUMNS, percentages, runs_of
from task import QUESTIONS
from trial import Result

# Grey, and four of Okabe and Ito's colours, which colour-blind readers tell apart.
_COLOURS = ("#8c8c8c", "#e69f00", "#cc79a7", "#0072b2", "#009e73")
_WIDTH, _LEFT, _RIGHT = 920, 56, 16
_TOP, _PANEL, _PLOT = 78, 254, 170
_BAR, _BAR_PITCH = 20, 23


def draw(results: Sequence[Result]) -> str:
    height = _TOP + _PANEL * len(QUESTIONS) - 40
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12">',
        "<title>Accuracy by positional encoding</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
    ]
    for index, (name, colour) in enumerate(zip(NAMES, _COLOURS, strict=True)):
        x = _LEFT + 105 * index
        parts += [_box(x, 14, 13, 13, colour), _text(x + 19, 25, name, "start")]
    parts.append(_text(_WIDTH - _RIGHT, 25, "Bars are means; dots are seeds", "end"))
    for index, question in enumerate(QUESTIONS):
        parts += _panel(results, question, _TOP + _PANEL * index)
    return "\n".join([*parts, "</svg>\n"])


def _panel(results: Sequence[Result], question: str, top: int) -> Iterator[str]:
    def y_of(percent: float) -> float:
        return top + _PLOT * (1 - percent / 100)

    title = f"{QUESTIONS[question]}: accuracy"
    yield _text(_LEFT, top - 14, title, "start", ' font-size="14" font-weight="bold"')
    for percent in range(0, 101, 25):
        yield _box(_LEFT, y_of(percent), _WIDTH - _LEFT - _RIGHT, 1, "#dddddd")
        yield _text(_LEFT - 8, y_of(percent) + 4, f"{percent}%", "end")
    pitch = (_WIDTH - _LEFT - _RIGHT) / len(COLUMNS)
    for column, (heading, test, jitter) in enumerate(COLUMNS):
        centre = _LEFT + pitch * (column + 0.5)
        for line, words in enumerate(heading.replace("×", "× length").split(", ")):
            yield _text(centre, y_of(0) + 18 + 14 * line, words, "middle")
        for index, (name, colour) in enumerate(zip(NAMES, _COLOURS, strict=True)):
            seen = percentages(runs_of(results, name, jitter), test, question)
            x = centre + _BAR_PITCH * (index - (len(NAMES) - 1) / 2) - _BAR / 2
            y = y_of(statistics.mean(seen))
            yield _box(x, y, _BAR, y_of(0) - y, colour)
            for seed, value in enumerate(seen):
                dot = x + _BAR * (seed + 0.5) / len(seen)
                yield f'<circle cx="{dot:.1f}" cy="{y_of(value):.1f}" r="1.6"/>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
        f'fill="{colour}"/>'
    )


def _text(x: float, y: float, words: str, anchor: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{style}>{words}</text>'
