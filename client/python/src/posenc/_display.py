"""How results look at a prompt and in a notebook."""

import html
from collections.abc import Iterable


def short(value: object, limit: int = 120) -> str:
    """Its repr, cut where a list of frequencies or factors makes it long."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 4]}...)"


def card(title: str, summary: str, rows: Iterable[tuple[str, object]]) -> str:
    """HTML that takes the notebook's colours. Rows whose value is None are left out."""
    cell = 'style="text-align: left; vertical-align: top"'
    body = "".join(
        f"<tr><th {cell}>{html.escape(name)}</th>"
        f"<td {cell}>{html.escape(str(value))}</td></tr>"
        for name, value in rows
        if value is not None
    )
    heading = f"<p><strong>{html.escape(title)}</strong> {html.escape(summary)}</p>"
    return f"<div>{heading}<table>{body}</table></div>"
