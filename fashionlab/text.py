"""Text for people to read."""

from collections.abc import Sequence

Rows = list[list[str]]  # a table; the first row is its heading


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows as text columns: the first `left` of them flush left, the rest flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [
            cell.ljust(widths[i]) if i < left else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        ]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def some(names: Sequence[str], most: int = 12) -> str:
    """A list in a sentence, cut short if it is long."""
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most} more"


def readable(name: object) -> str:
    """A file's name need not be valid text. This is, with ? for what was not."""
    return str(name).encode("utf-8", "replace").decode()
