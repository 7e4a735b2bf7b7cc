"""What commands show: tables on standard output, and progress on a terminal."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from quantsat.solver.progress import quietly


def plain(text: str) -> str:
    """Names come from users' files, and must not be able to drive the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def without_passwords(text: str) -> str:
    """A message may quote a URL that stood in the wrong place, and build logs are public."""
    return re.sub(r"(:/+)\S*@", r"\1***@", text)


def print_table(rows: Iterable[Sequence[str]]) -> None:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error. A build's log gets nothing."""
    if not sys.stderr.isatty():
        yield quietly
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description:<12}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        speed_estimate_period=3600,  # Steps differ in pace, so the whole run says most.
        transient=True,
    ) as bar:
        task = bar.add_task("start", total=1)
        yield lambda step, fraction: bar.update(task, description=plain(step), completed=fraction)
