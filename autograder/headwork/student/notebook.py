"""The ``check``, ``hint`` and ``pack`` of a notebook's cells."""

import contextlib
import functools
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

from msgspec import structs
from rich.text import Text

from headwork.course import Assignment, Course, find_course
from headwork.errors import UserError
from headwork.grading.questions import question_results
from headwork.reports.terminal import check_report, slips_report
from headwork.student import kernel
from headwork.student.display import WIDTH, show
from headwork.student.hints import ALL_PASS, first_failing, hint_text
from headwork.student.pack import pack as write_zip
from headwork.student.pack import upload_advice
from headwork.student.session import Outcome, Session, Sources
from headwork.student.workspace import Workspace, suggestion

_ANSWERS_UNSEEN = (
    "Answers in this notebook's text cells cannot be seen from here, and pack() leaves them out. "
    "If you wrote them there, download the notebook (File, Download, .ipynb) and hand that in."
)


def check(exercise: str | None = None) -> None:
    """Run the public tests on what the kernel has defined and on the saved notebook."""
    with in_notebook(exercise) as (session, namespace):
        _require(exercise, session.assignment)
        names = [exercise] if exercise else []
        sources = session.sources(namespace)
        outcome = session.check(sources, names, namespace)
        outcome = outcome if exercise else _with_answers(outcome, sources, session.assignment)
        show(_report(outcome).append(_next_step(outcome, exercise)))
        found = session.slips(outcome, sources, names)
        if found and (text := slips_report(found, WIDTH)):
            show(text)


def hint(exercise: str | None = None) -> None:
    """Reveal the next hint for an exercise: by default, for the first that fails."""
    with in_notebook(exercise) as (session, namespace):
        if exercise is None:
            outcome = session.check(session.sources(namespace), [], namespace)
            exercise = first_failing(outcome.result)
        course = Course(session.folder, {session.assignment.name: session.assignment})
        show(hint_text(course, exercise) if exercise else Text(ALL_PASS))


def pack() -> None:
    """Check the saved notebook, and zip it with any helper modules that it imports."""
    with in_notebook() as (session, namespace):
        sources = session.sources(namespace)
        work = sources.saved or sources.ran
        if work.program is None:
            raise UserError(work.notes[0] if sources.saved else "Run the cells first, then pack.")
        outcome = session.check(sources, [], namespace, final=True)
        differs = sources.saved and outcome.warnings
        outcome = _with_answers(outcome, sources, session.assignment)
        workspace = Workspace(session.assignment, sources.path or session.folder)
        target, names = write_zip(workspace, work, {} if sources.saved else sources.ran_file)
        text = _report(outcome).append("\n")
        if differs:
            text.append("The zip holds the saved file. Settle the above, and pack again.\n", "bold")
        show(text.append(upload_advice(outcome.result, target, names)))


@contextlib.contextmanager
def in_notebook(exercise: str | None = None) -> Iterator[tuple[Session, dict[str, Any]]]:
    """For the body of a function that a cell calls: its session, and the cell's own names."""
    namespace = next(
        frame.f_globals
        for frame, *_ in inspect.stack(context=0)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("headwork", "contextlib")
    )
    assignment = max(
        find_course().assignments.values(),
        key=lambda each: (exercise in each.exercises, len(each.exercises & namespace.keys())),
    )
    with kernel.borrowed():
        session = _session(assignment)
        try:
            yield session, namespace
        except UserError as problem:
            show(Text(str(problem)))


def _with_answers(outcome: Outcome, sources: Sources, assignment: Assignment) -> Outcome:
    """A kernel never sees a Markdown cell, so the answers are those of the saved file."""
    questions = question_results(sources.saved or sources.ran, assignment)
    warnings = outcome.warnings
    if not sources.saved and not all(each.answered for each in questions):
        warnings += (_ANSWERS_UNSEEN,)
        questions = tuple(structs.replace(each, notes=()) for each in questions)
    return Outcome(
        structs.replace(outcome.result, questions=questions),
        outcome.work,
        warnings,
        outcome.checked,
    )


def _require(exercise: str | None, assignment: Assignment) -> None:
    if exercise and exercise not in assignment.exercises:
        known = assignment.exercises
        raise UserError(f"There is no exercise {exercise!r}; {suggestion(exercise, known)}")


@functools.cache
def _session(assignment: Assignment) -> Session:
    return Session(assignment)


def _report(outcome: Outcome) -> Text:
    text = Text()
    for warning in outcome.warnings:
        lines = "\n  ".join(textwrap.wrap(warning, WIDTH - 2, break_on_hyphens=False))
        text.append("! ", "bold yellow").append(f"{lines}\n", "bold")
    return text.append("\n" * bool(text)).append(check_report(outcome.result, None, WIDTH))


def _next_step(outcome: Outcome, asked: str | None) -> str:
    failing = first_failing(outcome.result)
    if failing and not outcome.result.exercise(failing).waits_for:
        return f'\nStuck? hint("{failing}")\nOnly the public tests ran; your grade includes more.'
    done = "" if asked or failing or outcome.warnings else "\nNext: pack()"
    if done and (waiting := [q.name for q in outcome.result.questions if not q.answered]):
        done = f"\nNext: answer {waiting[0]} in its cell below, and save."
    return f"\nOnly the public tests ran: hidden tests will try more inputs.{done}"
