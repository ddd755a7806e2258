"""Running an assignment's ``lab.py`` on a student's file."""

import importlib.util
import random
import runpy
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from headwork.course import Assignment
from headwork.course.shipping import modules_in
from headwork.errors import UserError
from headwork.imports import importing_from
from headwork.labs.lab import Lab
from headwork.program import Program
from headwork.sandbox.messages import Prepare
from headwork.sandbox.modules import Implementation, MissingDefinition, Modules


def run_lab(
    assignment: Assignment,
    program: Program,
    make_lab: Callable[[Any], Lab],
    pip: str = "pip",
) -> None:
    script = assignment.public / "lab.py"
    if not script.is_file():
        raise UserError(f"{assignment.name} has no lab; {script} would hold it.")
    if absent := [r for r in assignment.manifest.lab_requirements if not _installed(r)]:
        raise UserError(f"This lab needs more libraries; run: {pip} install {' '.join(absent)}")
    start, shared = Path.cwd(), modules_in(assignment.given_files)

    def lab_for(impl: Any) -> Lab:
        """The code runs among the assignment's files, and the user's paths must still hold."""
        lab = make_lab(impl)
        if Path.cwd() != start:
            lab.out, lab.data = start / lab.out, lab.data and start / lab.data
            if lab.model and (start / lab.model).exists():
                lab.model = str(start / lab.model)
        return lab

    with assignment.surroundings, importing_from([assignment.public], shared):
        _run(runpy.run_path(str(script)), assignment, program, lab_for)


def _run(
    names: dict[str, Any], assignment: Assignment, program: Program, make_lab: Callable[[Any], Lab]
) -> None:
    _require(program, names.get("NEEDS", assignment.exercises), assignment)
    modules = Modules(Prepare(assignment.name, tuple(program.helpers), ()))
    lab = make_lab(Implementation(modules.namespace))
    try:
        _load(program, modules, lab.console)
        lab.out.mkdir(parents=True, exist_ok=True)
        random.seed(lab.seed)
        torch.manual_seed(lab.seed)
        names["run"](lab)
    except MissingDefinition as error:
        raise UserError(f"The lab needs {error}, which {program.file} lacks; write it.") from error
    except Exception as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename in modules.files
        ]
        if not frames:
            raise
        place = f"{frames[-1].name} ({frames[-1].filename}, line {frames[-1].lineno})"
        cause = "is not finished" if isinstance(error, NotImplementedError) else f"raised {error!r}"
        raise UserError(f"The lab stopped because {place} {cause}; run headwork check.") from error
    finally:
        modules.unload()


def pick_device(name: str | None) -> torch.device:
    """A GPU when there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"There is no device {name!r} here; leave out --device.") from error


def _installed(requirement: str) -> bool:
    return importlib.util.find_spec(requirement.replace("-", "_")) is not None


def _require(program: Program, needed: Any, assignment: Assignment) -> None:
    unfinished = []
    for name in needed:
        definition = program.definition(name)
        if definition and definition.syntax_error:
            raise UserError(f"The lab needs {name}, but {definition.syntax_error}; correct it.")
        if definition is None or definition.stub:
            unfinished.append(name)
    if unfinished:
        raise UserError(
            f"The {assignment.name} lab runs your own code; "
            f"first finish {', '.join(unfinished)} in {program.file}."
        )


def _load(program: Program, modules: Modules, console: Console) -> None:
    """Definitions and assignments only: a student's own experiments are no part of the lab."""
    for helper, statements in (*program.helpers.items(), (None, program.statements)):
        for statement in statements:
            assigns = statement.source.partition("=")[0].partition(":")[0].strip().isidentifier()
            if (statement.essential or assigns) and not statement.syntax_error:
                try:
                    for remark in modules.execute(statement, helper):
                        console.print(f"{statement.place} {remark}.", markup=False)
                except Exception as error:
                    console.print(f"{statement.place} was skipped: {error!r}", markup=False)
