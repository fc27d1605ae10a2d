"""Terminal output. User text is never interpreted as markup, and its control characters are escaped."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

# Control characters other than tab and line feed, and the bidirectional overrides.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNLIMITED_WIDTH = 10_000


def escape_controls(value: object) -> str:
    """Return `value` as text, with control characters as backslash escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(value))


def print_result(text: object = "", style: str = "") -> None:
    """Print `text` to standard output. `style` is a Rich style, used on a terminal only."""
    if style and sys.stdout.isatty():
        _create_console().print(escape_controls(text), style=style, soft_wrap=True)
    else:
        print(escape_controls(text))


def print_diagnostic(text: object) -> None:
    """Print `text` to standard error."""
    print(escape_controls(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headers: Sequence[object], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print aligned columns. A cell that is a `rich.text.Text` keeps its style."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table
    from rich.text import Text

    def create_cell(value: object) -> Text:
        return Text(escape_controls(value), style=value.style if isinstance(value, Text) else "")

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(create_cell(header), overflow="fold")
    for row in rows:
        table.add_row(*map(create_cell, row))
    if title:
        print_result(title, style="bold")
    _create_console().print(table)


def print_frame(frame: pd.DataFrame, max_rows: int = 20) -> None:
    """Print the first `max_rows` rows of `frame`, and the number of omitted rows."""
    head = frame.head(max_rows)
    rows = head.astype(object).where(head.notna(), "").itertuples(index=False)
    formatted_rows = (
        [f"{value:.6g}" if isinstance(value, float) else value for value in row] for row in rows
    )
    print_table(list(frame.columns), formatted_rows)
    if len(frame) > max_rows:
        print_result(f"... and {len(frame) - max_rows:,} more rows; --out FILE writes them all.")


@contextmanager
def show_progress(total: int, description: str) -> Iterator[Callable[..., None]]:
    """Show a progress bar on standard error, if that is a terminal. Yield `advance(steps=1)`."""
    if not sys.stderr.isatty():
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        task = progress.add_task(escape(escape_controls(description)), total=total)
        yield lambda steps=1: progress.advance(task, steps)


def _create_console() -> Console:
    from rich.console import Console

    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH  # one line per row in a pipe
    return Console(markup=False, emoji=False, highlight=False, width=width)
