"""Keeping users' text as text, in a spreadsheet and in a terminal."""

import csv
import io
from collections.abc import Iterable, Mapping


def as_csv(rows: Iterable[Mapping[str, object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def safe(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    table, text = list(rows), io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in table for name in row}))
    writer.writeheader()
    writer.writerows({name: safe(cell) for name, cell in row.items()} for row in table)
    return text.getvalue()


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a terminal cannot obey them."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
