"""The sizes beyond which a table is refused before it can exhaust the machine."""

from harness.errors import UserError

MAX_CLASSES = 1_000
MAX_COLUMNS = 50_000
MAX_ROWS = 100_000_000
MAX_CELLS = 2_000_000_000
MAX_FILE_BYTES = 10 * 2**30


def check_bytes(name: str, size: int) -> None:
    """Raises a `UserError` if a file's contents, once expanded, are beyond the limit."""
    if size > MAX_FILE_BYTES:
        raise UserError(
            f"{name} holds about {size / 2**30:.1f} GB, and the limit is {MAX_FILE_BYTES >> 30}. Take a part."
        )


def check_shape(rows: int, columns: int) -> None:
    """Raises a `UserError` if a table has too many columns, rows or cells."""
    for count, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise UserError(f"The table has {count:,} {unit}, and the limit is {limit:,}. Benchmark a part of it.")
