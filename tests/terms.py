"""Output folders for tests of the term. Each submission's file holds the score that it earns."""

import csv
from pathlib import Path
from types import SimpleNamespace

from headwork.batch.folder import Folder, settle
from headwork.batch.identify import read_class
from headwork.intake.tree import code_files
from headwork.result import ExerciseResult, QuestionResult, Result, Status
from headwork.term.run import run_term

from support import lay_out, zip_of

UNFINISHED = {
    "pending": {"questions": (QuestionResult(name="why", max_score=5),)},
    "fault": {
        "exercises": (ExerciseResult(name="f", score=0, max_score=1, status=Status.GRADER_FAULT),)
    },
}


def grade(name, files, max_score=100, column=None, **tables):
    """Does to ``grades/NAME`` what ``grade`` does, but runs no code. Returns what was said."""
    files = {path: str(text) for path, text in files.items()}
    paths = {key: Path(f"{name}-{key}.csv") for key in tables}
    lay_out(Path(), {f"{name}.zip": zip_of(files)} | {paths[k]: v for k, v in tables.items()})
    title = SimpleNamespace(title=name.title())
    assignment = SimpleNamespace(name=name, exercises=(), manifest=title)
    out, said = Path("grades", name), []
    found = read_class(
        assignment, Path(f"{name}.zip"), out, column=column, say=said.append, **paths
    )
    settle(out, name, 7, None)
    folder = Folder(out, [student.key for student in found.students])
    folder.set_aside_others()
    for submission in found.submissions:
        [text] = code_files(list(submission.entries))[0].values()
        score, _, state = text.decode().partition(" ")
        fields = {"score": float(score), "max_score": max_score, **UNFINISHED.get(state, {})}
        for student in submission.students:
            folder.save(Result(assignment=name, student=student.key, seed=7, **fields))
            folder.relabel(student, submission)
    (out / "grades.csv").touch()
    return "\n".join(said)


def plain(name, max_score=100, **students):
    """Each student is a score, or a score and a time."""
    works = {key: v if isinstance(v, tuple) else (v, "") for key, v in students.items()}
    times = "student,submitted\n" + "".join(f"{key},{v[1]}\n" for key, v in works.items())
    return grade(name, {f"{key}.py": v[0] for key, v in works.items()}, max_score, times=times)


def term(rules="", gradebook=None, **dues):
    """The rows of term.csv by student, and what was said. More keys may follow a due date."""
    text = f'format = 1\ntimezone = "America/Los_Angeles"\n{rules}\n' + "".join(
        f'[[assignments]]\nname = "{name}"\ngrades = "grades/{name}"\ndue = {due}\n'
        for name, due in dues.items()
    )
    lay_out(Path(), {"term.toml": text} | ({"export.csv": gradebook} if gradebook else {}))
    said = []
    run_term(Path("term.toml"), Path("out"), gradebook and Path("export.csv"), said.append)
    return {row["student"]: row for row in table("out/term.csv")}, "\n".join(said)


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def cells(rows, *columns):
    return {key: tuple(row[column] for column in columns) for key, row in rows.items()}
