"""What a notebook's cells call, as the commands are what a terminal calls."""

import importlib
from pathlib import Path

from IPython.display import Image, display
from rich.console import Console

from headwork.cli.everyone import Size
from headwork.errors import UserError
from headwork.labs import Lab
from headwork.labs.run import pick_device, run_lab
from headwork.student.notebook import check, hint, in_notebook, pack

__all__ = ["check", "hint", "lab", "pack"]


def lab(
    data: str | Path | None = None,
    *,
    size: str = "small",
    minutes: float | None = None,
    steps: int | None = None,
    model: str | None = None,
    device: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
) -> None:
    """Run the lab on the cells that were run, and show its pictures here.

    The arguments are the options of ``python -m headwork lab``.
    """
    with in_notebook() as (session, namespace):
        if size not in Size.__members__:
            raise UserError(f"There is no size {size!r}; choose from {', '.join(Size)}.")
        if any(amount is not None and amount <= 0 for amount in (minutes, steps)):
            raise UserError("Give minutes or steps as a number above 0.")
        if data and not Path(data).exists():
            raise UserError(f"{data} does not exist; check the path.")
        if (program := session.sources(namespace).ran.program) is None:
            raise UserError("The lab runs your own code; run the cells above first.")
        importlib.invalidate_caches()  # a cell may have just installed the lab's libraries
        folder = Path(out or session.folder / "lab-output" / session.assignment.name)
        settings = folder, Path(data) if data else None, size, minutes, steps, model
        where = pick_device(device)
        # Plain text wraps, and takes the theme's colours.
        console = Console(force_jupyter=False, force_terminal=False, width=100, highlight=False)
        run_lab(
            session.assignment,
            program,
            lambda impl: Lab(impl, *settings, where, seed, console, show=_show_picture),
            pip="%pip",
        )


def _show_picture(path: Path) -> None:
    display(Image(filename=path))
