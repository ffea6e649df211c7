"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from vedette_gateway.records.reading import Reading

if TYPE_CHECKING:
    import rich.progress


def tell(*notes: str) -> None:
    for note in notes:
        print(note, file=sys.stderr)


class Progress:
    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._text = ""

    def __enter__(self) -> Self:
        if sys.stderr.isatty():  # and otherwise, rich is not worth its time to import
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True, soft_wrap=True),
                refresh_per_second=4,
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task("")
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def reading(self, path: Path, share: float) -> None:
        self._show(f"Reading {path.name}", share)

    def scoring(self, batches: Iterable[list[Reading]], n_readings: int) -> Iterator[list[Reading]]:
        n_done = 0
        for batch in batches:
            self._show("Scoring", n_done / n_readings)
            yield batch
            n_done += len(batch)

    def _show(self, text: str, share: float) -> None:
        if self._bar is None:
            return
        if text != self._text:
            self._text = text
            self._bar.reset(self._task, description=text)
        self._bar.update(self._task, completed=100 * share)
