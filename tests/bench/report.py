"""Results as Markdown: in full, and summarised for docs/reference/performance.md."""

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
    """The ratio for each shape, and then the times behind them."""
    return f"{_ratios(comparisons)}\n\nIn milliseconds:\n\n{_times(comparisons)}"


def _targets(group):
    targets = (f"{seen.target:g}×" for seen in _with_a_target(group))
    return ", ".join(dict.fromkeys(targets)) or "none"


def _with_a_target(group):
    return [seen for seen in group if seen.target is not None]


def _ratios(comparisons):
    columns = [str(table) for table in TABLES]
    rows = []
    for (work, peer), group in by_work(comparisons).items():
        cells = [""] * len(columns)
        for seen in group:
            ratio = f"{figure(seen.ratio)}×"
            # A work that is not about one of these tables has just one figure.
            column = columns.index(seen.case) if seen.case in columns else 0
            cells[column] = f"{ratio} {_result([seen])}"
        rows.append([work, peer, _targets(group), *cells])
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


def summarize(sections):
    """One row for each work and peer.

    `sections` is a list of pairs: a suffix for the name of a work, and comparisons.
    """
    rows = [
        [
            work + suffix,
            peer,
            _targets(group),
            _ratio_range(_with_a_target(group) or group),
            _result(group),
        ]
        for suffix, comparisons in sections
        for (work, peer), group in by_work(comparisons).items()
    ]
    return markdown_table(["Work", "Peer", "Target", "Ratio", "Result"], rows)


def _ratio_range(group):
    low, high = (figure(end(seen.ratio for seen in group)) for end in (min, max))
    return f"{low}×" if low == high else f"{low} to {high}×"


def _result(group):
    if not (group := _with_a_target(group)):
        return ""
    missed = sum(not seen.is_met for seen in group)
    partly = f" on {missed} of {len(group)}" if 0 < missed < len(group) else ""
    return verdict(missed == 0) + partly


def place(page, name, text):
    """Replaces what is between the two comments of that name in `page`."""
    opening, closing = f"<!-- {name}: start -->", f"<!-- {name}: end -->"
    before, _, after = re.split(f"{opening}(.*){closing}", page.read_text(), flags=re.S)
    page.write_text(f"{before}{opening}\n\n{text}\n\n{closing}{after}")
