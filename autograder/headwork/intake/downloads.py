"""Telling what a path holds: one submission, a platform's export, or an entry for each student."""

import io
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from headwork.errors import UserError
from headwork.intake.exports import READERS
from headwork.intake.local import local_entries
from headwork.intake.submission import Student, Submission
from headwork.intake.tree import (
    EMPTY,
    MAX_DEPTH,
    MAX_UNPACKED,
    Entry,
    entries_of,
    file_entry,
    unzipped,
)

_CODE = (".py", ".ipynb", ".zip")


@dataclass(frozen=True)
class Download:
    reading: str  # how the path was understood
    submissions: list[Submission]
    ignored: tuple[str, ...] = ()  # files in an export that belong to nobody

    @property
    def students(self) -> list[Student]:
        return [student for submission in self.submissions for student in submission.students]


def read_download(path: Path, assignment: str, out: Path | None = None) -> Download:
    """``out`` is our own output folder, which is no student's even if it lies inside ``path``."""
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    if path.is_file() and path.suffix.lower() != ".zip":
        if path.name.lower().endswith((".tar", ".gz", ".tgz", ".rar", ".7z")):
            raise UserError(f"{path} is not a zip file; unpack it and name the folder.")
        # Beside a file of any other name lie other students' files, not helper modules.
        entries = local_entries(path) if path.stem == assignment else [file_entry(path)]
        return _one(path.stem, entries, PurePosixPath(path.name))
    name = path.resolve().name if path.is_dir() else path.stem
    download = _read(entries_of(path, out and out.resolve()), name, assignment, 0)
    if not download.submissions:
        raise UserError(f"{path} holds no submissions; check the path.")
    return replace(download, submissions=_with_distinct_keys(download.submissions))


def _read(entries: list[Entry], name: str, assignment: str, zips: int) -> Download:
    entries = [entry for entry in entries if str(entry.path) != EMPTY]
    tops = {entry.path.parts[0] for entry in entries}
    if {top.lower() for top in tops} & {f"{assignment}.py", f"{assignment}.ipynb"}:
        return _one(name, entries)
    for platform, reader in READERS.items():
        submissions, others = reader(entries)
        strays = _by_entry(others)
        work = [each for each in strays if any(map(_could_be_work, each.entries))]
        if submissions and len(submissions) >= len(work):
            ignored = (str(each.entries[0].path) for each in strays if each not in work)
            return Download(f"a {platform} export", submissions + work, tuple(ignored))
    if len(tops) == 1 and (inner := _unwrapped(entries, zips)):
        only = _by_entry(entries)[0].students[0].key
        download = _read(inner, only, assignment, zips + (len(entries[0].path.parts) == 1))
        several = sum(any(map(_could_be_work, each.entries)) for each in download.submissions) > 1
        if several or download.reading.endswith("export"):
            return download
        return _one(only, entries)
    return Download("one entry for each student", _by_entry(entries))


def _one(name: str, entries: list[Entry], main: PurePosixPath | None = None) -> Download:
    return Download("one submission", [Submission((Student(name),), tuple(entries), main=main)])


def _unwrapped(entries: list[Entry], zips: int) -> list[Entry]:
    """What is inside the only folder or zip."""
    first = entries[0]
    if len(first.path.parts) > 1:
        return [entry.moved(PurePosixPath(*entry.path.parts[1:])) for entry in entries]
    small = first.size <= MAX_UNPACKED and zips < MAX_DEPTH
    if first.path.suffix.lower() == ".zip" and small and not first.link:
        try:
            return unzipped(io.BytesIO(first.read()), first.path.name)
        except UserError:  # its owner gets a row that says so
            return []
    return []


def _by_entry(entries: list[Entry]) -> list[Submission]:
    """``ada.py``, ``ada.ipynb``, ``ada.zip`` and ``ada/`` are all Ada's."""
    owned: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        top, *inside = entry.path.parts
        owner = top if inside else re.sub(r"(?i)(\.py|\.ipynb)?\.[^.]*$", "", top)
        owned[owner].append(entry.moved(PurePosixPath(*inside)) if inside else entry)
    return [Submission((Student(owner),), tuple(files)) for owner, files in owned.items()]


def _could_be_work(entry: Entry) -> bool:
    return entry.path.suffix.lower() in _CODE or entry.path.name == EMPTY


def _with_distinct_keys(submissions: list[Submission]) -> list[Submission]:
    """Namesakes are told apart by their ids."""
    counts = Counter(student.key for each in submissions for student in each.students)
    taken: Counter[str] = Counter()

    def distinct(student: Student) -> Student:
        shared = counts[student.key] > 1 and student.id
        key = f"{student.key} ({student.id})" if shared else student.key
        taken[key] += 1
        return replace(student, key=key if taken[key] == 1 else f"{key} ({taken[key]})")

    ordered = sorted(submissions, key=lambda each: (each.students[0].key, each.students[0].id))
    return [replace(each, students=tuple(map(distinct, each.students))) for each in ordered]
