"""What the entries of a folder, taken together, say about how it is laid out."""

import contextlib
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from headwork.errors import UserError
from headwork.intake.canvas import may_be_chance
from headwork.intake.exports import READERS
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tree import (
    MAX_UNPACKED,
    Entry,
    code_files,
    is_archive,
    is_work,
    unzipped,
    without_ending,
)

CLASSROOM, PLAIN, ONE = "classroom", "plain", "one"
LAYOUTS = (*map(str.lower, READERS), CLASSROOM, PLAIN, ONE)
_PAPERWORK = re.compile(r"(?i)(readme|index)(\.(txt|html?))?|.*\.([ct]sv|xlsx?|ods|md|ya?ml|log)")


@dataclass(frozen=True)
class Export:
    platform: str
    submissions: list[Submission]
    others: list[Entry]


def find_export(entries: list[Entry], name: str, assignment: str) -> Export | None:
    """The platform that accounts for most of the entries, unless its names fit by chance."""
    readings = (Export(platform, *reader(entries)) for platform, reader in READERS.items())
    export = min(readings, key=lambda each: len(each.others))
    outside = [files for files in by_owner(export.others).values() if holds_work(files)]
    added = sum(not is_named(files[0].path, assignment) for files in outside)
    found = len(export.submissions)
    if found < max(added, 1):
        return None
    if export.platform == "Canvas":
        if 2 * len(sharing_an_id(export.submissions)) > found:
            return None
        if may_be_chance(entries, assignment):
            if found == added:
                return None
            raise UserError(
                f"The names in {name} could be Canvas's, or each a different student's; "
                f"say which with --layout canvas or --layout plain."
            )
    for platform, reader in READERS.items():
        if platform != export.platform and reader(export.others)[0][1:]:
            raise UserError(
                f"{name} mixes a {export.platform} export with a {platform} export; "
                f"grade them one at a time."
            )
    return export


def sharing_an_id(submissions: list[Submission]) -> list[Student]:
    """Those whose id, which a platform gives to one person only, is another's too."""
    kinds = Kind.CANVAS, Kind.PARTICIPANT, Kind.LOGIN
    holders = defaultdict(list)
    for student in (student for each in submissions for student in each.students):
        for kind in student.ids.keys() & kinds:
            holders[kind, student.ids[kind]].append(student)
    return [student for students in holders.values() if students[1:] for student in students]


def by_owner(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """``ada.py``, ``ada.ipynb``, ``ada.zip`` and ``ada/`` are all Ada's."""
    owned = defaultdict(list)
    for entry in entries:
        top, *inside = entry.path.parts
        owned[top if inside else without_ending(top)].append(entry)
    return owned


def holds_work(entries: Iterable[Entry]) -> bool:
    return any(is_work(entry.path) for entry in entries)


def is_named(path: PurePosixPath, assignment: str, copies: bool = True) -> bool:
    """Whether it is a loose script or notebook whose name gives the assignment, and no student."""
    copy = r"(-\d\d?| ?\(\d+\)| copy)?" if copies else ""
    named = re.fullmatch(re.escape(assignment) + copy, without_ending(path.name), re.IGNORECASE)
    return bool(named) and not path.parts[1:] and is_work(path) and not is_archive(path.name)


def is_paperwork(entry: Entry) -> bool:
    """A list of the class or a note, of the kind that the staff keep beside the submissions."""
    return len(entry.path.parts) == 1 and bool(_PAPERWORK.fullmatch(entry.path.name))


def inside(entries: list[Entry]) -> list[Entry]:
    """What one owner's folder or archive holds."""
    if folder := [entry for entry in entries if entry.path.parts[1:]]:
        return [entry.moved(PurePosixPath(*entry.path.parts[1:])) for entry in folder]
    for entry in entries:
        if is_archive(entry.path.name) and entry.size <= MAX_UNPACKED and not entry.link:
            with contextlib.suppress(UserError, OSError):  # its owner gets a row that says so
                return unzipped(io.BytesIO(entry.read()), entry.path.name, MAX_UNPACKED)
    return []


def rivals(entries: list[Entry], assignment: str, exercises: Collection[str]) -> list[str]:
    """Owners who each answer one same exercise, as two students do and two helpers do not."""
    definition = re.compile(rf"(?:def|class) +({'|'.join(exercises) or '(?!)'})\b".encode())
    answers: dict[str, set[bytes]] = {}
    for owner, files in by_owner(entries).items():
        if not is_named(files[0].path, assignment):
            code, _ = code_files(files)
            answers[owner] = {name for data in code.values() for name in definition.findall(data)}
            if any(is_named(PurePosixPath(path.name), assignment) for path in code):
                answers[owner].add(assignment.encode())
    counts = Counter(name for names in answers.values() for name in names)
    return sorted(owner for owner, names in answers.items() if any(counts[n] > 1 for n in names))


def output_folders(entries: list[Entry], assignment: str) -> set[PurePosixPath]:
    """Folders that ``grade`` wrote. One that holds work as well is a student's."""
    marked = {entry.path.parent for entry in entries if _is_run_file(entry)}
    graded = {entry.path.parent for entry in entries if entry.path.name == "grades.csv"}
    marked |= graded & {e.path.parent.parent for e in entries if e.path.parent.name == "results"}
    for entry in entries if marked else ():
        if is_named(PurePosixPath(entry.path.name), assignment):
            marked -= set(entry.path.parents)
        elif is_work(entry.path):
            marked.discard(entry.path.parent)
    return marked - {PurePosixPath()}


def _is_run_file(entry: Entry) -> bool:
    if entry.path.name == "run.json" and not entry.link and entry.size < 2**24:
        with contextlib.suppress(UserError, OSError, ValueError, TypeError, RecursionError):
            return {"format", "assignment", "seed"} <= set(json.loads(entry.read()))
    return False
