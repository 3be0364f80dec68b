"""Progress bars, which show only on a terminal or in a notebook, and leave nothing behind."""

from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Step = TypeVar("Step")

_PATIENCE = 0.5  # seconds


def progress_bar(wanted: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(
        console=console, transient=True, disable=not (wanted and (console.is_terminal or console.is_jupyter))
    )


def tracked(steps: Iterable[Step], description: str, total: int | None = None) -> Iterator[Step]:
    """The steps, with a bar once they have taken a while."""
    start, remaining = perf_counter(), iter(steps)
    for done, step in enumerate(remaining, 1):
        yield step
        if perf_counter() - start > _PATIENCE and done != total:
            from rich.markup import escape

            with progress_bar() as bar:
                yield from bar.track(remaining, total, completed=done, description=escape(description))
