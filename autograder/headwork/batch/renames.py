"""Following students whom a new download calls something else.

That happens when blind marking ends, or when a namesake hands in. Their results, marks and
overrides go with them, so that nothing is marked twice and a regrade is still compared.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from headwork.batch.digests import Basis
from headwork.batch.folder import Folder, Settings, settle
from headwork.batch.marking import work_digest
from headwork.batch.marks import Marks
from headwork.batch.overrides import is_same_student
from headwork.intake.submission import Student, Submission


class _Former(NamedTuple):
    """A result that is nobody's in this class."""

    path: Path
    student: Student
    work: str


def follow_renames(
    folder: Folder, submissions: Sequence[Submission], settings: Settings
) -> tuple[Settings, int]:
    """Returns how many too. The results move last, so a run that is killed finds them again."""
    if not (found := _renames(folder, submissions)):
        return settings, 0
    renamed = {old.student: new for old, new in found}
    marks = Marks(folder.root)
    marks.follow(renamed)
    marks.save()
    overrides = []
    for each in settings.overrides:
        known = each.student, each.student_id, each.name
        new = next((renamed[old] for old in renamed if is_same_student(*known, old)), None)
        overrides.append(
            replace(each, student=new.key, student_id=new.id, name=new.name) if new else each
        )
    settings = settle(folder.root, settings.assignment, None, overrides)
    for old, student in found:
        folder.hand_over(old.path, student)
    return settings, len(found)


def _renames(folder: Folder, submissions: Sequence[Submission]) -> list[tuple[_Former, Student]]:
    """By the id, or by the very files where one download hid the ids. A doubt joins nobody."""
    new = {s: each for each in submissions for s in each.students if not folder.knows(s.key)}
    by_id: dict[str, list[_Former]] = defaultdict(list)
    by_work: dict[str, list[_Former]] = defaultdict(list)
    for path, result in folder.of_others() if new else ():
        student, basis = Student(result.student, result.name, result.student_id), Basis.of(result)
        former = _Former(path, student, basis.work if basis else "")
        by_id[student.id or student.key].append(former)
        by_work[former.work].append(former)
    any_hidden = any(_is_anonymous(old.student) for each in by_id.values() for old in each)
    pairs = []
    for student, submission in new.items():
        near = by_id.get(student.id or student.key, [])
        olds = [
            o for o in near if is_same_student(o.student.key, o.student.id, o.student.name, student)
        ]
        if not olds and by_work and (any_hidden or _is_anonymous(student)):
            alike = by_work.get(work_digest(submission), [])
            olds = [o for o in alike if _is_anonymous(o.student) != _is_anonymous(student)]
        pairs += [(old, student) for old in olds]
    counts = Counter(side for pair in pairs for side in pair)
    return [pair for pair in pairs if all(counts[side] == 1 for side in pair)]


def _is_anonymous(student: Student) -> bool:
    """As Canvas names them, which is all that a result keeps of an id's kind."""
    return student.key == f"anon_{student.id}"
