"""What a running notebook knows: the cells that were run, and where it may be saved."""

import contextlib
import json
import os
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import torch

from headwork.course import Assignment
from headwork.intake.cells import Reading
from headwork.intake.names import STAR, Index
from headwork.program import Statement


def cells_run() -> list[str] | None:
    """In order, since the kernel started. None when this is no kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return list(shell.history_manager.input_hist_raw[1:]) if shell else None


def as_notebook(cells: Sequence[str], assignment: Assignment) -> tuple[PurePosixPath, bytes]:
    """The cells that were run, less the experiments. Code cell N is the one that shows [N]."""
    reading = Reading()
    numbers: dict[Statement, int] = {}
    for number, cell in enumerate(cells):
        before = len(reading.statements)
        reading.code_cell(cell, f"cell {number}")
        numbers |= dict.fromkeys(reading.statements[before:], number)
    sources = [""] * len(cells)
    for statement in _lasting([s for s in numbers if s not in reading.asides], assignment):
        above = sources[numbers[statement]]
        gap = "\n" * (statement.line - 1 - above.count("\n"))
        sources[numbers[statement]] = f"{above}{gap}{statement.source}\n"
    code: dict[str, Any] = {
        "cell_type": "code",
        "metadata": {},
        "execution_count": None,
        "outputs": [],
    }
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 4,
        "metadata": {},
        "cells": [code | {"source": source} for source in sources],
    }
    return PurePosixPath(f"{assignment.name}-as-run.ipynb"), json.dumps(notebook).encode()


def _lasting(statements: Sequence[Statement], assignment: Assignment) -> Iterator[Statement]:
    """The definitions and what they need, without repeats and errors that were since corrected."""
    index = Index(statements)
    defined = [statement.name for statement in statements if statement.name]
    needed = {STAR, *index.needed_by([*assignment.exercises, *defined])}
    latest: dict[str, str] = {}
    for statement in statements:
        names = index.names[statement].bound | index.names[statement].changed
        if statement.syntax_error and statement not in index.setters.get(statement.name or "", ()):
            continue
        repeated = statement.imports and all(latest.get(n) == statement.source for n in names)
        constant = statement.essential and not statement.imports and index.names[statement].bound
        if not repeated and (constant or names & needed):
            latest |= dict.fromkeys(names, statement.source)
            yield statement


def notebooks_that_may_be_open(folder: Path, namespace: Mapping[str, Any]) -> list[Path]:
    """The one that Jupyter or VS Code names comes first, and then any saved since.

    The name is the one that the kernel started under, so "Save as" leaves it out of date.
    """
    if "google.colab" in sys.modules:  # the notebook on its disk is the starter, from student.zip
        return []
    found = sorted(folder.glob("[!.]*.ipynb"), key=lambda path: -path.stat().st_mtime)
    given = Path(namespace.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", ""))
    for named in (given, folder / given.name) if given.is_absolute() else (folder / given.name,):
        if named.suffix == ".ipynb" and named.is_file():
            return [named, *(p for p in found if p.stat().st_mtime > named.stat().st_mtime)]
    return found


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    """Torch as a fresh process has it. Afterwards, settings and random state are as before."""
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            undo.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(torch.set_anomaly_enabled, torch.is_anomaly_enabled())
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.enable_grad())
        undo.enter_context(torch.autocast("cpu", enabled=False))
        # A default device is a mode on this stack, whether it was set for good or by ``with``.
        while torch._C._len_torch_function_stack():
            undo.callback(torch.overrides._push_mode, torch.overrides._pop_mode())
        yield
