"""Results as Markdown, and their place in docs/performance.md."""

import math
import re
from statistics import median

from tables import TABLES


def figure(value):
    """To three digits, with no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def spread(values, scale=1):
    low, middle, high = (figure(scale * f(values)) for f in (min, median, max))
    return f"{middle} ({low}-{high})"


def verdict(is_met):
    return "met" if is_met else "**missed**"


def markdown_table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def by_work(comparisons):
    """The comparisons of each work and peer, in the order that they came."""
    groups = {}
    for comparison in comparisons:
        groups.setdefault((comparison.work, comparison.peer), []).append(comparison)
    return groups


def render(comparisons):
    """The ratios at a glance, and folded away below, the times behind them."""
    return (
        f"{_ratios(comparisons)}\n\n"
        "<details><summary>Milliseconds and ranges</summary>\n\n"
        f"{_times(comparisons)}\n\n</details>"
    )


def _ratios(comparisons):
    columns = [str(table) for table in TABLES]
    rows = []
    for (work, peer), group in by_work(comparisons).items():
        cells = [""] * len(columns)
        for seen in group:
            ratio = f"{figure(seen.ratio)}×"
            # A work that is not about one of these tables has just one figure.
            column = columns.index(seen.case) if seen.case in columns else 0
            cells[column] = f"{ratio} {verdict(seen.is_met)}"
        targets = ", ".join(dict.fromkeys(f"{seen.target:g}×" for seen in group))
        rows.append([work, peer, targets, *cells])
    return markdown_table(["Work", "Peer", "Target", *columns], rows)


def _times(comparisons):
    rows = [
        [
            work,
            seen.case,
            spread(seen.ours, 1000),
            ", ".join(filter(None, [peer, seen.note])),
            spread(seen.theirs, 1000),
            spread(seen.ratios),
        ]
        for (work, peer), group in by_work(comparisons).items()
        for seen in group
    ]
    return markdown_table(
        ["Work", "Table", "posenc", "Peer", "Its time", "Ratio"], rows
    )


def place(page, name, text):
    """Puts `text` between the two comments of `page` that carry `name`."""
    opening, closing = f"<!-- bench: {name} -->", f"<!-- end: {name} -->"
    new, count = re.subn(
        f"{opening}.*{closing}",
        lambda _: f"{opening}\n\n{text}\n\n{closing}",
        page.read_text(),
        flags=re.DOTALL,
    )
    assert count == 1, f"{page} has no place for {name}"
    page.write_text(new)
