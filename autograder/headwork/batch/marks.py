"""``--marks``: what people gave for the written answers, as the output folder remembers it."""

import contextlib
import hashlib
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headwork.batch.folder import Folder
from headwork.batch.marksheet import (
    SHEET,
    Row,
    comment_digest,
    read_sheet,
    require_within,
    version_of,
)
from headwork.batch.overrides import is_same_student
from headwork.batch.stored import load_record, save_record
from headwork.course import Assignment
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.intake.submission import Student, Submission
from headwork.reports.wording import counted, points
from headwork.result import QuestionResult, Result

FORMAT = 1
STORE = "marks.json"
MOST_LISTED = 20


class Mark(Struct, omit_defaults=True):
    """For one version of one student's answer. Those for other versions are kept beside it."""

    student: str
    student_id: str
    name: str
    question: str
    version: str
    points: float | None = None
    out_of: float | None = None
    comment: str = ""
    source: str = ""  # the file that gave the points
    commenter: str | None = None  # the one that gave the comment, or "" for several
    said: dict[str, str] = {}  # by each file when it was last read: passing it again is no news


class _Stored(Struct):
    format: int
    marks: list[Mark]
    sheet: str = ""  # the digest of the last to-mark.csv that was written
    renamed: dict[str, str] = {}  # a marker's copy may still have the earlier names


class Marks:
    """Marks are never removed, and are saved before the sheet that they came from is rewritten."""

    def __init__(self, root: Path) -> None:
        self._root, self.sheet = root, root / SHEET
        stored = _load(root / STORE)
        self._written, self._all = stored.sheet, list[Mark]()
        self._renamed = stored.renamed
        self._index: dict[tuple[str, str], list[Mark]] = defaultdict(list)
        for mark in stored.marks:
            self._add(mark)
        self._last_read: bytes | None = None
        self._sources: dict[Path, str] = {}

    def take_in(
        self,
        files: Sequence[Path],
        assignment: Assignment,
        submissions: Sequence[Submission],
        load: Callable[[str], Result] | None = None,
    ) -> list[str]:
        """Read these files, and the folder's own sheet. Returns what the staff should be told.

        ``load`` gives a student's result. Without it the files are only checked, in memory.
        """
        if files and not assignment.questions:
            raise UserError(
                f"{assignment.name} has no written questions, so {files[0]} cannot be used; "
                f"add [[questions]] to its manifest, or give the points with --overrides."
            )
        own = [self.sheet] if self.sheet.is_file() and assignment.questions else []
        self._last_read = self.sheet.read_bytes() if own else None
        paths = {path.resolve(): path for path in (*files, *own)}.values()
        rows: dict[Student, list[Row]] = defaultdict(list)
        present = {student.key: student for each in submissions for student in each.students}
        known = {old: present[new] for old, new in self._renamed.items() if new in present}
        for path in paths:
            for row in read_sheet(path, assignment.questions, submissions):
                for student in row.students:
                    absent = present.get(student.key) != student
                    rows[known.get(student.key, student) if absent else student].append(row)
        here = set(present.values())
        changes: list[str] = []
        for student, theirs in rows.items():
            questions = load(student.key).questions if load and student in here else ()
            changes += self._merge(student, theirs, {q.name: q for q in questions})
        gone = [s.key for s in rows if s not in here and any(r.sets_points for r in rows[s])]
        return _told(changes, gone)

    def follow(self, renamed: Mapping[Student, Student]) -> None:
        """Give each student's marks to the one that they are now called."""
        questions = {mark.question for mark in self._all}
        for old, new in renamed.items():
            self._renamed[old.key] = new.key
            for mark in (mark for question in questions for mark in self._of(old, question)):
                mark.student, mark.student_id, mark.name = new.key, new.id, new.name
                self._file(mark)

    def save(self) -> None:
        if self._all or self._written:
            stored = _Stored(FORMAT, self._all, self._written, self._renamed)
            save_record(self._root / STORE, stored)

    def applied(self, result: Result) -> Result:
        """With each question's mark. The total is left to ``adjusted``."""
        student = Student(result.student, result.name, result.student_id)
        questions = (_marked(each, self._of(student, each.name)) for each in result.questions)
        return replace(result, questions=tuple(questions))

    def write_sheet(self, text: str) -> str | None:
        """Returns the reason if the old sheet had to stay. One that was edited is set aside."""
        new, old = text.encode(errors="replace"), None
        if self.sheet.is_file() and (old := self.sheet.read_bytes()) == new:
            return None
        if old not in (None, self._last_read):
            return f"{self.sheet} was saved during this run; run this again to take its marks in."
        if old is not None and _digest(old) != self._written:
            write_atomically(self._root / "set-aside" / f"to-mark-{_digest(old)}.csv", old)
        try:
            write_atomically(self.sheet, new)
        except PermissionError:
            return f"{self.sheet} is open in another program; close it, and run this again."
        self._written = _digest(new)
        self.save()
        return None

    def _add(self, mark: Mark) -> Mark:
        self._all.append(mark)
        self._file(mark)
        return mark

    def _file(self, mark: Mark) -> None:
        for who in {mark.student, mark.student_id} - {""}:
            self._index[who, mark.question].append(mark)

    def _of(self, student: Student, question: str) -> list[Mark]:
        near = (
            m for who in (student.key, student.id) for m in self._index.get((who, question), ())
        )
        unique = {id(mark): mark for mark in near}.values()
        return [m for m in unique if is_same_student(m.student, m.student_id, m.name, student)]

    def _merge(
        self, student: Student, rows: list[Row], current: Mapping[str, QuestionResult]
    ) -> list[str]:
        """A row with no key is about the answer as it is now, unless its file said so before."""
        by_answer: dict[tuple[str, str], list[Row]] = defaultdict(list)
        for row in rows:
            asked = current.get(row.question)
            now = version_of(asked) if asked else ""
            earlier = (m for m in self._of(student, row.question) if self._is_old(row, m, True))
            version = row.key.version if row.key else next((m.version for m in earlier), now)
            if asked and version == now:  # whatever the row's own max_points has become
                require_within(row.points, asked.max_score, row.question, row.place)
            by_answer[row.question, version].append(row)
        changes = []
        for (question, version), alike in by_answer.items():
            mark = next((m for m in self._of(student, question) if m.version == version), None)
            mark = mark or self._add(Mark(student.key, student.id, student.name, question, version))
            before = mark.points
            self._settle_points(mark, alike)
            self._settle_comment(mark, alike)
            for row in (row for row in alike if row.sets_points or row.sets_comment):
                mark.said |= {} if self._source(row) == SHEET else {self._source(row): _saying(row)}
            if before is not None and mark.points != before:
                changes.append(
                    f"{student.key}, {question}: from {_words(before)} to {_words(mark.points)}"
                )
        return changes

    def _settle_points(self, mark: Mark, rows: list[Row]) -> None:
        typed = [row for row in rows if row.sets_points]
        news = [row for row in typed if not self._is_old(row, mark, True)]
        if not typed and not mark.source:  # the marks of another folder, or of a lost store
            news = [row for row in rows if row.points is not None]
        # Whoever saw a mark and typed another over it has corrected it.
        corrected = {row.key.points for row in news if row.key and row.sets_points} - {None}
        standing = [row for row in typed if row not in news and row.points == mark.points]
        standing = [] if mark.points in corrected else standing
        for one, other in itertools.combinations([*standing, *news], 2):
            if one.points != other.points:
                raise UserError(
                    f"{one.place} gives {mark.student} {_words(one.points)} for {mark.question}, "
                    f"and {other.place} gives {_words(other.points)}; make them agree, "
                    f"or empty one of the two."
                )
        if not news or (mark.source and news[0].points == mark.points):
            return
        if mark.points is not None and not any(self._knew(row, mark) for row in news):
            earlier = os.path.normpath(self._root / mark.source)
            raise UserError(
                f"{news[0].place} gives {mark.student} {_words(news[0].points)} for "
                f"{mark.question}, but {earlier} gave {_words(mark.points)}; empty that cell "
                f"and run this again, and to change the mark, then type over it in {self.sheet}."
            )
        mark.points, mark.out_of = news[0].points, news[0].out_of
        mark.source = self._source(news[0])

    def _settle_comment(self, mark: Mark, rows: list[Row]) -> None:
        """Two markers' comments both stand. One that was seen and edited is replaced."""
        news = [row for row in rows if row.sets_comment and not self._is_old(row, mark, False)]
        if not news and mark.commenter is None:  # as for the points, from another folder
            news = [row for row in rows if row.comment]
        if not news:
            return
        sources, seen = {self._source(row) for row in news}, comment_digest(mark.comment)
        edited = mark.commenter in sources or any(not r.key or r.key.comment == seen for r in news)
        texts = [] if edited or not mark.comment else [mark.comment]
        for said in filter(None, (row.comment for row in news)):
            texts += [said] * all(said not in text for text in texts)
        alone = len(sources) == 1 and "\n".join(texts) == news[0].comment
        mark.comment, mark.commenter = "\n".join(texts), sources.pop() if alone else ""

    def _knew(self, row: Row, mark: Mark) -> bool:
        """Whether the row's writer may have seen the mark that it would replace."""
        return not row.key or row.key.points == mark.points or self._source(row) == mark.source

    def _is_old(self, row: Row, mark: Mark, of_points: bool) -> bool:
        part = 0 if of_points else 1
        said = mark.said.get(self._source(row))
        return said is not None and said.split()[part] == _saying(row).split()[part]

    def _source(self, row: Row) -> str:
        """As seen from the folder, so that both can move. Its own sheet is ``SHEET``."""
        if row.path not in self._sources:
            source = str(row.path.resolve())
            with contextlib.suppress(ValueError):  # on another drive
                source = os.path.relpath(source, self._root.resolve())
            self._sources[row.path] = source
        return self._sources[row.path]


def check_marks(
    root: Path, files: Sequence[Path], assignment: Assignment, submissions: Sequence[Submission]
) -> None:
    """Before anything is graded, so that a slip in a file costs no waiting."""
    Marks(root).take_in(files, assignment, submissions)


def take_marks(
    folder: Folder,
    files: Sequence[Path],
    assignment: Assignment,
    submissions: Sequence[Submission],
    say: Callable[[str], None],
) -> Marks:
    """After grading, when the answers are known. The sheet may have been saved again by then."""
    marks = Marks(folder.root)
    told = marks.take_in(files, assignment, submissions, folder.load)
    marks.save()
    for line in told:
        say(line)
    return marks


def _marked(question: QuestionResult, marks: Iterable[Mark]) -> QuestionResult:
    question, version = question.unmarked(), version_of(question)
    by_version = {mark.version: mark for mark in marks}
    if mark := by_version.pop(version, None):
        question = replace(question, comment=mark.comment)
        if mark.points is not None:
            return replace(question, score=mark.points, marked=True)
    if not (old := next((m for m in reversed(by_version.values()) if m.points is not None), None)):
        return question
    outdated = f"The answer has changed since it was given {_words(old.points)}."
    if old.out_of not in (None, question.max_score):
        outdated = f"It was given {_words(old.points)} when it had {_words(old.out_of)} points."
    # An answer that has gone since it was marked is more likely lost than withdrawn.
    return replace(question, score=None if question.max_score else 0.0, outdated=outdated)


def _saying(row: Row) -> str:
    return f"{row.key and row.key.points}>{row.points} {comment_digest(row.comment or '')}"


def _words(mark: float | None) -> str:
    return "no mark" if mark is None else points(mark)


def _told(changes: list[str], absent: list[str]) -> list[str]:
    lines = [f"{counted(len(changes), 'written mark')} changed:"] if changes else []
    lines += [f"  {change}" for change in changes[:MOST_LISTED]]
    lines += [f"  and {len(changes) - MOST_LISTED} more"] * (len(changes) > MOST_LISTED)
    if absent:
        lines.append(f"These are not in this class, and their marks are kept: {'; '.join(absent)}.")
    return lines


def _load(path: Path) -> _Stored:
    if not path.is_file():
        return _Stored(FORMAT, [])
    return load_record(path, _Stored, FORMAT, f"it is rebuilt from {SHEET}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
