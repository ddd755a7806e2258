"""The starter script and the starter notebook, both cut from the solution."""

from collections.abc import Callable

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from headwork.course import Assignment
from headwork.intake.statements import split
from headwork.release.handout import read_handout

SET_UP = """\
# Run this cell first. On Colab it asks for student.zip; anywhere else it only finds the checker.
import importlib.util

if importlib.util.find_spec("headwork") is None:
    from google.colab import files

    for archive in files.upload():
        !unzip -q -n "{archive}"
    %pip install -q -r requirements.txt
    importlib.invalidate_caches()

from headwork.student.notebook import check"""


def starter_files(assignment: Assignment) -> dict[str, str]:
    return {
        f"{assignment.name}.py": assignment.starter,
        f"{assignment.name}.ipynb": notebook_of(assignment, assignment.starter),
    }


def notebook_of(assignment: Assignment, source: str) -> str:
    """For each exercise: its explanation, its definition, and a cell that checks it."""
    handout = read_handout(assignment)
    cells: list[NotebookNode] = []

    def add(new_cell: Callable[[str], NotebookNode], text: str) -> None:
        if text.strip():
            cell = new_cell(text.strip())
            cell.id = f"cell-{len(cells)}"  # not random, so that the committed file is stable
            cells.append(cell)

    def prose(text: str) -> NotebookNode:
        return new_markdown_cell(handout.embedding_pictures(text))

    add(prose, handout.before)
    add(new_code_cell, SET_UP)
    lines, done = source.split("\n"), 0
    for statement in split(source, assignment.name):
        if statement.name in assignment.exercises:
            add(new_code_cell, "\n".join(lines[done : statement.line - 1]))
            add(prose, handout.sections.get(statement.name, ""))
            add(new_code_cell, statement.source)
            add(new_code_cell, f'check("{statement.name}")')
            done = statement.line + statement.source.count("\n")
    add(new_code_cell, "\n".join(lines[done:]))
    add(prose, "### Everything at once")
    add(new_code_cell, "check()")
    add(prose, handout.after)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return f"{nbformat.writes(new_notebook(cells=cells, metadata={'kernelspec': kernel}))}\n"
