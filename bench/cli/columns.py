"""Plain aligned tables for the terminal."""

from collections.abc import Sequence


def format_columns(rows: Sequence[Sequence[object]]) -> str:
    cells = [["" if value is None else str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
