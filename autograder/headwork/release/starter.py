"""The starter script and the starter notebook, both cut from the solution."""

from collections.abc import Callable

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from headwork.course import Assignment
from headwork.intake.prose import AFTER_ANSWERS, ANSWERS, cell_metadata
from headwork.intake.statements import split
from headwork.release.handout import read_handout
from headwork.release.questions import answer_place, answers_file

SET_UP = """\
# Run this cell first, and again after a restart. On Colab it asks for student.zip.
import importlib.util

if importlib.util.find_spec("headwork") is None:
    try:
        from google.colab import files
    except ImportError:
        raise FileNotFoundError(
            "The checker is not beside this notebook. Open the notebook in the folder "
            "where you unpacked student.zip, and restart the kernel."
        ) from None
    for archive in files.upload():
        !unzip -q -n "{archive}"
    %pip install -q -r requirements.txt
    importlib.invalidate_caches()

try:
    from headwork.cli.notebook import check, hint, lab, pack
except ModuleNotFoundError as error:
    error.add_note("Run this in a new cell, then try again: %pip install -r requirements.txt")
    raise"""
# After a restart Python knows no ``check``, and all that it shows is the line that called it.
REMINDER = "  # after a restart, run the cells above first"
HINTS = """\
### Stuck?

Each run reveals one more hint for the first exercise that fails. To choose the exercise,
write `hint("{name}")`."""
QUESTIONS = """\
## Written questions

Double-click a question's cell, and write your answer in it. Formulas go between dollar signs.
You may paste in pictures, and add cells below it for more text or for a plot."""
HAND_IN = f"""\
{AFTER_ANSWERS}

Save the notebook. The next cell checks the saved file, and zips it with any modules of your own."""
LAB = """\
### Run the lab here

Install its libraries once, with `%pip install -r requirements-lab.txt` in a new cell. The command's
options are arguments here, as in `lab(data="my-file.txt", size="tiny")`."""


def starter_files(assignment: Assignment) -> dict[str, str]:
    return {
        f"{assignment.name}.py": assignment.starter,
        f"{assignment.name}.ipynb": notebook_of(assignment, assignment.starter),
        **({ANSWERS: answers_file(assignment)} if assignment.questions else {}),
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

    def hand_in() -> None:
        add(prose, HAND_IN)
        add(new_code_cell, f"pack(){REMINDER}")

    add(prose, handout.before)
    add(new_code_cell, SET_UP)
    lines, done = source.split("\n"), 0
    for statement in split(source, assignment.name):
        if statement.name in assignment.exercises:
            add(new_code_cell, "\n".join(lines[done : statement.line - 1]))
            add(prose, handout.sections.get(statement.name, ""))
            add(new_code_cell, statement.source)
            add(new_code_cell, f'check("{statement.name}"){REMINDER}')
            done = statement.line + statement.source.count("\n")
    add(new_code_cell, "\n".join(lines[done:]))
    add(prose, "### Everything at once")
    add(new_code_cell, f"check(){REMINDER}")
    add(prose, HINTS.format(name=next(iter(assignment.exercises))))
    add(new_code_cell, f"hint(){REMINDER}")
    if not assignment.questions:
        hand_in()
    add(prose, handout.after)
    if (assignment.public / "lab.py").is_file():
        add(prose, LAB)
        add(new_code_cell, f"lab(){REMINDER}")
    if assignment.questions:  # last, since they may ask about the lab
        add(prose, QUESTIONS)
        for question in assignment.questions.values():
            add(new_markdown_cell, answer_place(question, "###"))
            cells[-1].metadata.update(cell_metadata(question.name))
        hand_in()
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return f"{nbformat.writes(new_notebook(cells=cells, metadata={'kernelspec': kernel}))}\n"
