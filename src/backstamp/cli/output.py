"""Everything that reaches the terminal. Outside text stays text here."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from backstamp.progress import Progress
from backstamp.text import MOST_LISTED, plain

JsonFlag = Annotated[
    bool, Parameter(name="--json", negative="", help="Print one JSON object instead of text.")
]
Flag = Annotated[bool, Parameter(negative="")]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]


def emit(result: Mapping[str, object], lines: Sequence[str], *, as_json: bool) -> None:
    """Print a command's result: `result` as JSON, or else `lines`."""
    text = json.dumps(result, indent=2, default=str) if as_json else "\n".join(map(plain, lines))
    sys.stdout.write(text + "\n")


def note(text: str) -> None:
    """Tell the user something beside the result, without spoiling JSON output."""
    sys.stderr.write(plain(text) + "\n")


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """Rows as lines with aligned columns."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def skipped_lines(skipped: Mapping[str, str]) -> list[str]:
    lines = [f"Skipped {name}: {cause}" for name, cause in skipped.items()]
    more = len(lines) - MOST_LISTED
    return lines[:MOST_LISTED] + ([f"Skipped {more} more. --json lists them."] if more > 0 else [])


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Bars on a terminal; in a log, a line at each quarter of a stage."""
    if not sys.stderr.isatty():
        quarters: dict[str, int] = {}

        def log(stage: str, done: int, total: int) -> None:
            quarter = 4 * done // max(total, 1)
            if quarters.get(stage) != quarter:
                quarters[stage] = quarter
                note(f"{stage}: {done}/{total}")

        yield log
        return

    from rich import progress as bars
    from rich.console import Console

    name = bars.TextColumn("{task.description}", markup=False)
    columns = (name, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=Console(stderr=True)) as display:

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(plain(stage))
            display.update(tasks[stage], completed=done, total=total)

        yield draw
