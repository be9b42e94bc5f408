"""Lines up rows of text."""

from __future__ import annotations

from typing import Sequence


def aligned(rows: Sequence[Sequence[str]], text_columns: int) -> list[str]:
    """The columns after the first `text_columns` are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join(
            text.ljust(width) if index < text_columns else text.rjust(width)
            for index, (text, width) in enumerate(zip(row, widths))
        )
        for row in rows
    ]
