"""Telling what a path holds: one submission, a platform's export, or an entry for each student."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from headwork.errors import UserError
from headwork.intake import layouts
from headwork.intake.accounts import ROSTER_NAME, is_roster
from headwork.intake.classroom import Clones, find_clones, read_classroom
from headwork.intake.exports import READERS
from headwork.intake.layouts import (
    CLASSROOM,
    LAYOUTS,
    ONE,
    PLAIN,
    Export,
    by_owner,
    holds_work,
    is_named,
)
from headwork.intake.local import local_entries
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tree import (
    EMPTY,
    MAX_DEPTH,
    Entry,
    entries_of,
    file_entry,
    is_archive,
    without_ending,
)

_TURNS_TEXT = re.compile("[\u202a-\u202e\u2066-\u2069]")
_WORKING_FILES = (
    "These are git repositories, and their files were graded as they lie; "
    "to grade commits, pass --layout classroom or Classroom's roster."
)


@dataclass(frozen=True)
class Download:
    reading: str  # how the path was understood
    submissions: list[Submission]
    ignored: tuple[str, ...] = ()  # strays: the entries that belong to nobody
    added: tuple[str, ...] = ()  # students in an export whose entries the platform did not name
    layout: str = PLAIN
    remarks: tuple[str, ...] = ()  # more for the staff to know, each a sentence
    used_roster: bool = False  # the one that was passed is Classroom's, and has been applied

    @property
    def students(self) -> list[Student]:
        return [student for submission in self.submissions for student in submission.students]


@dataclass(frozen=True)
class _Level:
    """A folder or archive to be read, and what the user said of it."""

    name: str
    entries: list[Entry]
    assignment: str
    exercises: Collection[str]
    layout: str | None
    out: tuple[str, ...]  # the way from here to the output folder, if it lies inside
    archives: int = 0  # that were opened to get here


def read_download(
    path: Path,
    assignment: str,
    out: Path | None = None,
    layout: str | None = None,
    exercises: Collection[str] = (),
    *,
    deadline: str | None = None,
    roster: Path | None = None,
) -> Download:
    """``out`` is our own output folder, which may lie inside ``path`` if it is no student's.

    ``deadline``, as it was typed, and ``roster`` matter to a folder of repositories only.
    """
    if layout is not None and (layout := layout.lower()) not in LAYOUTS:
        raise UserError(f"There is no layout {layout!r}; give --layout {', '.join(LAYOUTS)}.")
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    roster = roster if roster and layout in (None, CLASSROOM) and is_roster(roster) else None
    clones = find_clones(path, assignment, out) if path.is_dir() else None
    if clones and _are_commits_meant(clones, layout, deadline, roster):
        download = _read_clones(clones, assignment, out, deadline, roster)
    elif layout == CLASSROOM or deadline is not None:
        raise UserError(_no_clones(path, layout))
    elif path.is_file() and not is_archive(path.name):
        download = _read_file(path, assignment, layout)
    else:
        name = path.resolve().name if path.is_dir() else without_ending(path.name)
        entries = entries_of(path)
        download = _read(_Level(name, entries, assignment, exercises, layout, _way(path, out)))
        if layout is None and download.layout == PLAIN:
            if not path.is_dir():
                _refuse_packed_classroom(path, entries, roster)
            elif clones and clones.are_most:
                download = replace(download, remarks=(_WORKING_FILES,))
    if not download.submissions:
        only = f", only {', '.join(download.ignored[:5])}" if download.ignored else ""
        raise UserError(f"{path} holds no submissions{only}; check the path.")
    if shared := layouts.sharing_an_id(download.submissions):
        raise UserError(
            f"{path} gives the id {shared[0].id} to both {shared[0].key} and {shared[1].key}; "
            f"if it mixes two downloads, keep one of them."
        )
    ordered = sorted(download.submissions, key=lambda s: (s.students[0].key, s.students[0].id))
    return replace(download, submissions=with_distinct_keys(ordered))


def with_distinct_keys(submissions: list[Submission]) -> list[Submission]:
    """Namesakes are told apart by their ids. No name keeps a mark that turns the text after it."""
    counts = Counter(_TURNS_TEXT.sub("", s.key) for each in submissions for s in each.students)
    taken: set[str] = set()

    def distinct(student: Student) -> Student:
        base = _TURNS_TEXT.sub("", student.key)
        key = base = f"{base} ({student.id})" if counts[base] > 1 and student.id else base
        copy = 1
        while key in taken or (key != base and key in counts):
            copy += 1
            key = f"{base} ({copy})"
        taken.add(key)
        return replace(student, key=key, name=_TURNS_TEXT.sub("", student.name))

    return [replace(each, students=tuple(map(distinct, each.students))) for each in submissions]


def _way(path: Path, out: Path | None) -> tuple[str, ...]:
    within = out and out.resolve().is_relative_to(path.resolve())
    return out.resolve().relative_to(path.resolve()).parts if out and within else ()


def _are_commits_meant(
    clones: Clones, layout: str | None, deadline: str | None, roster: Path | None
) -> bool:
    """A ``.git`` alone says nothing: students hand in their whole folder on any platform."""
    if layout is not None:
        return layout == CLASSROOM
    return bool(roster or clones.rosters) or (deadline is not None and clones.are_most)


def _read_clones(
    clones: Clones, assignment: str, out: Path | None, deadline: str | None, roster: Path | None
) -> Download:
    found = read_classroom(clones, roster, deadline, out)
    level = _Level(clones.folder.name, found.others, assignment, (), None, _way(clones.folder, out))
    others, old = _without_outputs(level)
    download = _class(replace(level, entries=others), Export(CLASSROOM, found.submissions, others))
    return replace(
        download,
        reading=found.reading,
        ignored=tuple(sorted((*download.ignored, *found.strays, *old))),
        remarks=tuple(found.remarks),
        used_roster=bool(roster),
    )


def _no_clones(path: Path, layout: str | None) -> str:
    if layout not in (None, CLASSROOM):
        return f"--deadline chooses a commit, which --layout {layout} has none of; leave one out."
    remedy = "check --layout" if layout else "leave out --deadline, which only chooses a commit"
    if is_archive(path.name):
        remedy = f"if it holds them, unpack it and name the folder; otherwise {remedy}"
    return f"{path} is not a folder of git repositories; {remedy}."


def _refuse_packed_classroom(path: Path, entries: list[Entry], roster: Path | None) -> None:
    """Read as any other archive, it would be graded by its working files."""
    tops = (entry.path.name for entry in entries if len(entry.path.parts) <= 2)
    if roster or any(map(ROSTER_NAME.fullmatch, tops)):
        raise UserError(
            f"{path} comes with GitHub Classroom's roster, and commits are read only in a folder; "
            f"unpack it, or pass --layout plain to grade the files as they lie."
        )


def _read_file(path: Path, assignment: str, layout: str | None) -> Download:
    if path.name.lower().endswith((".gz", ".bz2", ".xz", ".rar", ".7z")):
        raise UserError(f"{path} is not a zip or .tar.gz file; unpack it and name the folder.")
    if layout not in (None, ONE, PLAIN):
        raise UserError(f"{path} is one file and no export; name the whole download.")
    # Beside a file of any other name lie other students' files, not helper modules.
    entries = local_entries(path) if path.stem == assignment else [file_entry(path)]
    return _one(path.stem, entries, PurePosixPath(path.name))


def _read(level: _Level) -> Download:
    entries, old = _without_outputs(level)
    download = _laid_out(replace(level, entries=entries))
    return replace(download, ignored=(*download.ignored, *old))


def _without_outputs(level: _Level) -> tuple[list[Entry], list[str]]:
    """The entries outside our own output folders, and the names of the earlier ones."""
    outputs = layouts.output_folders(level.entries, level.assignment)
    # A folder that is there only to hold them is no student either.
    around = {folder / EMPTY for output in outputs for folder in output.parents}
    around.add(PurePosixPath(EMPTY))
    kept = [e for e in level.entries if e.path not in around and outputs.isdisjoint(e.path.parents)]
    return kept, sorted(f"{output}/" for output in outputs if output.parts != level.out)


def _laid_out(level: _Level) -> Download:
    """The first reading that fits: an export, one submission, a wrapper, a plain folder."""
    if level.layout == ONE:
        return _one(level.name, level.entries)
    if export := _export(level):
        return _class(level, export)
    if level.layout is None and _has_own_file(level):
        if found := _rivals(level):
            raise UserError(
                f"{level.name} has the assignment's file at its top, but {found[0]} and "
                f"{found[1]} hold answers too; say whether it is one student's or a class's with "
                f"--layout one or --layout plain."
            )
        return _one(level.name, level.entries)
    if download := _unwrapped(level):
        return download
    if level.layout not in (None, PLAIN):
        raise UserError(
            f"No entry of {level.name} is named as {level.layout.title()} names them; "
            f"check --layout."
        )
    if level.layout is None:
        _refuse_classes_inside(level)
    return _class(level, None)


def _export(level: _Level) -> Export | None:
    if level.layout is None:
        return layouts.find_export(level.entries, level.name, level.assignment)
    reader = READERS.get(level.layout.title())
    export = Export(level.layout.title(), *reader(level.entries)) if reader else None
    return export if export and export.submissions else None


def _has_own_file(level: _Level) -> bool:
    return any(is_named(entry.path, level.assignment, copies=False) for entry in level.entries)


def _unwrapped(level: _Level) -> Download | None:
    """What the only folder or archive holds."""
    owners = by_owner(entry for entry in level.entries if not layouts.is_paperwork(entry))
    if len(owners) != 1 or level.archives == MAX_DEPTH:
        return None
    [(name, entries)] = owners.items()
    if len(_tops(entries)) > 1 or not (contents := layouts.inside(entries)):
        return None
    out = level.out[1:] if level.out[:1] == entries[0].path.parts[:1] else ()
    archives = level.archives + (len(entries[0].path.parts) == 1)
    inner = replace(level, name=name, entries=contents, out=out, archives=archives)
    if level.layout == PLAIN and _has_own_file(inner) and not _rivals(inner):
        return None
    download = _read(inner)
    several = sum(holds_work(each.entries) for each in download.submissions) > 1
    if not several and download.layout in (ONE, PLAIN):
        download = _one(name, entries)
    beside = _tops(filter(layouts.is_paperwork, level.entries))
    return replace(download, ignored=(*download.ignored, *beside))


def _rivals(level: _Level) -> list[str]:
    return layouts.rivals(level.entries, level.assignment, level.exercises)


def _refuse_classes_inside(level: _Level) -> None:
    """A folder for each section would be graded as one student a section."""
    owners = by_owner(entry for entry in level.entries if not layouts.is_paperwork(entry))
    classes = [owner for owner, entries in owners.items() if _is_export(entries, level)]
    inner = (replace(level, entries=layouts.inside(entries)) for entries in owners.values())
    if not classes and all(not _has_own_file(each) and _rivals(each) for each in inner):
        classes = list(owners)
    if classes:
        raise UserError(
            f"{min(classes)} in {level.name} seems to hold several students' work; "
            f"grade it by itself, or pass --layout plain if it is one student's."
        )


def _is_export(entries: list[Entry], level: _Level) -> bool:
    """Whether one owner's folder or archive is a whole download."""
    contents = [entry for entry in layouts.inside(entries) if str(entry.path) != EMPTY]
    with contextlib.suppress(UserError):
        export = layouts.find_export(contents, level.name, level.assignment)
        return bool(export and export.submissions[1:])
    return False


def _class(level: _Level, export: Export | None) -> Download:
    """Each entry that the platform did not name is a student of its own, or a stray."""
    students, strays = [], []
    for owner, entries in by_owner(export.others if export else level.entries).items():
        if export:
            stray = not holds_work(entries) or _is_export(entries, level)
        else:
            stray = all(map(layouts.is_paperwork, entries))
        if stray or any(is_named(e.path, level.assignment, copies=bool(export)) for e in entries):
            strays += _tops(entries)
        else:
            files = (e.moved(PurePosixPath(*e.path.parts[1:] or e.path.parts)) for e in entries)
            students.append(Submission((Student(owner, ids={Kind.ENTRY: owner}),), tuple(files)))
    keys = sorted(each.students[0].key for each in students)
    if level.out and level.out[0] in {*_tops(level.entries), *keys} - {*strays}:
        raise UserError(
            f"{level.out[0]} in {level.name} is a student's; choose another folder for --out."
        )
    if not export:
        return Download("one entry for each student", students, tuple(sorted(strays)))
    return Download(
        f"a {export.platform} export",
        export.submissions + students,
        tuple(sorted(strays)),
        tuple(keys),
        export.platform.lower(),
    )


def _one(name: str, entries: list[Entry], main: PurePosixPath | None = None) -> Download:
    student = Student(name, ids={Kind.ENTRY: name})
    submission = Submission((student,), tuple(entries), main=main)
    return Download("one submission", [submission], layout=ONE)


def _tops(entries: Iterable[Entry]) -> list[str]:
    return sorted({entry.path.parts[0] for entry in entries})
