"""Rows of text as a table, for a terminal or for a notebook."""

from collections.abc import Sequence
from html import escape

Rows = Sequence[Sequence[str]]  # the first row holds the headings


def text_table(rows: Rows) -> str:
    """Text in columns: the first aligned to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )


def html_table(heading: str, rows: Rows, notes: Sequence[str] = ()) -> str:
    """The same columns in HTML, between a heading and some notes. All the text is escaped.

    A table that has only headings is left out.
    """
    parts = [f"<p><strong>{escape(heading)}</strong></p>"]
    if len(rows) > 1:
        head, body = _row(rows[0], "th"), "".join(_row(row, "td") for row in rows[1:])
        parts.append(f"<table><thead>{head}</thead><tbody>{body}</tbody></table>")
    parts += [f"<p>{escape(note)}</p>" for note in notes]
    # These classes keep versions 2 and 3 of MathJax from typesetting a name between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(cells: Sequence[str], tag: str) -> str:
    aligned = (
        f'<{tag} style="text-align: {"right" if k else "left"}">{escape(cell)}</{tag}>'
        for k, cell in enumerate(cells)
    )
    return f"<tr>{''.join(aligned)}</tr>"
