"""What a ``lab.py`` is given to work with."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from headwork.errors import UserError
from headwork.files import write_atomically

T = TypeVar("T")
TINY_STEPS = 12
LOG_EVERY = 0.1  # of the run, where there is no terminal to draw a bar on


@dataclass
class Step:
    """One step of a training run."""

    number: int  # from 0
    fraction: float  # of the run that is done: a schedule can follow it
    status: str = ""  # set it, and it shows beside the progress bar


@dataclass
class Lab:
    impl: Any  # the student's module
    out: Path
    data: Path | None
    size: str  # "tiny" (seconds, for tests), "small" or "full"
    minutes: float | None
    steps: int | None
    model: str | None
    device: torch.device
    seed: int
    console: Console
    figures: dict[str, Any] = field(default_factory=dict)
    show: Callable[[Path], None] | None = None  # puts a saved picture on the screen

    def sized(self, *, tiny: T, small: T, full: T) -> T:
        return {"tiny": tiny, "small": small, "full": full}[self.size]

    def heading(self, text: str) -> None:
        self.console.print(Text(f"\n{text}", style="bold"))

    def say(self, text: str) -> None:
        self.console.print(Text(text), soft_wrap=True)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(box=box.SIMPLE_HEAD)
        for column in columns:
            table.add_column(Text(column), overflow="fold")
        for row in rows:
            table.add_row(*(Text(str(cell)) for cell in row))
        self.console.print(table)

    def record(self, **figures: Any) -> None:
        """Keep measured figures in ``figures.json``."""
        self.figures |= figures
        text = json.dumps(self.figures, indent=1, ensure_ascii=False)
        write_atomically(self.out / "figures.json", text)

    def save(self, name: str, data: str | bytes) -> None:
        write_atomically(self.out / name, data)
        self.say(f"Saved {self.out / name}")

    def save_figure(self, name: str, figure: Any) -> None:
        """Save a ``matplotlib.figure.Figure``."""
        figure.savefig(self.out / name, dpi=110, bbox_inches="tight")
        self.say(f"Saved {self.out / name}")
        if self.show:
            self.show(self.out / name)

    def pretrained(self, loader: Any, name: str, **options: Any) -> Any:
        """``loader.from_pretrained``, from the hub or from ``--model``.

        That is another name, a model's folder, or a folder with one subfolder for each model.
        """
        from transformers.utils import logging

        logging.set_verbosity_error()
        if not self.console.is_terminal:
            logging.disable_progress_bar()
        source = self.model or name
        if self.model and (subfolder := Path(self.model, name.rpartition("/")[2])).is_dir():
            source = str(subfolder)
        try:
            return loader.from_pretrained(source, **options)
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0].partition(". ")[0][:160]
            raise UserError(
                f"Cannot load {source} ({reason}); check your connection to huggingface.co, "
                f"or pass --model with a folder that holds it."
            ) from error

    def training(self, label: str, *, minutes: float = 1.5) -> Iterator[Step]:
        """Steps until the time is up. ``--minutes`` and ``--steps`` override the default."""
        steps = self.steps or (TINY_STEPS if self.size == "tiny" and not self.minutes else None)
        seconds, start = 60 * (self.minutes or minutes), time.monotonic()
        columns = TextColumn(label, markup=False), BarColumn(), TimeRemainingColumn()
        status = TextColumn("{task.description}", markup=False)
        quiet = not self.console.is_terminal
        with Progress(*columns, status, console=self.console, disable=quiet) as progress:
            task, step, logged = progress.add_task("", total=1), Step(0, 0.0), 0.0
            while step.fraction < 1:
                yield step
                number = step.number + 1
                fraction = number / steps if steps else (time.monotonic() - start) / seconds
                step = Step(number, fraction, step.status)
                description = f"step {number}  {step.status}"
                progress.update(task, completed=fraction, description=description)
                if quiet and (fraction >= logged + LOG_EVERY or fraction >= 1):
                    self.say(f"{label} {min(fraction, 1):4.0%}  {description}")
                    logged = fraction
