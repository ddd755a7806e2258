"""What is compared: the class's submissions, earlier terms' and the staff's solutions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from msgspec import structs

from headwork.batch.matching import match
from headwork.batch.people import read_roster
from headwork.course import Assignment, find_course
from headwork.course.regions import BEGIN
from headwork.errors import UserError
from headwork.files import BUILT_IN, read_text
from headwork.intake.submission import Student, Submission
from headwork.reports.listing import file_blocks
from headwork.result import Result, Status, load_result
from headwork.similar.fingerprints import Fingerprinter, Function

# A result names its group only in a note. Its digest is no guide: that of a plain copy is equal.
_GROUP_NOTE = r"(?s)(?:A group's work|The work of .+?): "
_FENCED = re.compile(r"(?ms)^ *```\w*\n(.*?)^ *```")


class Origin(StrEnum):
    CLASS = "class"
    EARLIER = "earlier term"
    SOLUTION = "solution"


@dataclass(frozen=True)
class WrongOutput:
    exercise: str
    fingerprint: str
    seed: int  # another gives other inputs
    ordinary: bool = field(compare=False)  # a crash or a known mistake, which many make unaided


@dataclass(frozen=True, eq=False)
class Work:
    """One submission, which a group shares, or one of the staff's files."""

    label: str
    origin: Origin
    code: str
    functions: Sequence[Function]
    students: tuple[Student, ...] = ()
    wrong: frozenset[WrongOutput] = frozenset()

    @cached_property
    def prints(self) -> set[int]:
        return {key for function in self.functions for key in function.prints}

    @cached_property
    def comments(self) -> set[str]:
        return {words for function in self.functions for words in function.comments}

    @cached_property
    def wording(self) -> frozenset[str]:
        """The text of each function that has work in it, whatever its layout."""
        return frozenset("".join("".join(f.lines).split()) for f in self.functions if f.prints)

    @cached_property
    def text(self) -> str:
        """All of it, whatever its layout, its file's name and its cells."""
        return "".join(word for b in file_blocks(self.code, ()) for word in b.source.split())

    @property
    def has_markers(self) -> bool:
        return BEGIN in self.code


@dataclass(frozen=True)
class Graded:
    """A student's result in brief, and where their code is kept."""

    result: Result
    code: Path


def results_in(root: Path) -> list[Path]:
    if not (paths := sorted(root.glob("results/[!.]*.json"))):
        raise UserError(f"{root} holds no results; name the folder that grade's --out was given.")
    return paths


def read_folder(root: Path) -> list[Graded]:
    paths = results_in(root)
    graded = (Graded(_brief(load_result(p)), root / "code" / f"{p.stem}.txt") for p in paths)
    return sorted(graded, key=lambda each: each.result.student)


def _brief(result: Result) -> Result:
    brief = (structs.replace(each, tests=(), code=()) for each in result.exercises)
    return structs.replace(result, exercises=tuple(brief), printed="")


def fingerprinter_for(assignment: Assignment) -> Fingerprinter:
    """Students also paste from the helper modules, the public tests, the lab and the handout."""
    paths = {*assignment.given_files.values(), *assignment.public.glob("*.py")}
    paths.discard(assignment.public / assignment.solution_path.name)
    modules = [read_text(path) for path in paths if path.suffix == ".py"]
    pages = (read_text(path) for path in assignment.public.glob("*.md"))
    examples = [code for page in pages for code in _FENCED.findall(page)]
    return Fingerprinter(assignment.starter, assignment.solution.source, [*modules, *examples])


def has_work(result: Result) -> bool:
    untouched = {each.status for each in result.exercises} == {Status.NOT_STARTED}
    return bool(result.file) and not untouched


def submissions(
    graded: Sequence[Graded], fingerprinter: Fingerprinter, term: str = ""
) -> Iterator[Work]:
    """One for each group. ``term`` names an earlier one."""
    for members in _groups(graded):
        result, path = members[0].result, members[0].code
        if has_work(result):
            code = read_text(path) if path.exists() else ""
            yield Work(
                f"{term}: {result.student}" if term else result.student,
                Origin.EARLIER if term else Origin.CLASS,
                code,
                fingerprinter.functions_in(code),
                tuple(
                    Student(m.result.student, m.result.name, m.result.student_id) for m in members
                ),
                frozenset(_wrong_outputs(result)),
            )


def _wrong_outputs(result: Result) -> Iterator[WrongOutput]:
    for each in result.exercises:
        if each.fingerprint and not each.hollow:
            ordinary = bool(each.mistake) or each.status is not Status.FAILED
            yield WrongOutput(each.name, each.fingerprint, result.seed, ordinary)


def _groups(graded: Sequence[Graded]) -> list[list[Graded]]:
    bearers: dict[str, list[Graded]] = defaultdict(list)
    for each in graded:
        note = next((note for note in each.result.notes if re.match(_GROUP_NOTE, note)), "")
        bearers[note].append(each)
    groups = []
    for note, members in bearers.items():
        groups += [members] if note and _lists(note, members) else [[each] for each in members]
    return sorted(groups, key=lambda members: members[0].result.student)


def _lists(note: str, members: Sequence[Graded]) -> bool:
    """Whether it names these and nothing else: other notes begin with a student's own file name."""
    names = {name for each in members for name in (each.result.student, each.result.name) if name}
    member = "|".join(map(re.escape, names))
    return bool(re.fullmatch(rf"{_GROUP_NOTE}(?:(?:{member})(?:[;,] |\.\Z))+", note))


def with_teams(works: Sequence[Work], roster: Path) -> list[Work]:
    """For members of a group who each handed in a file."""
    listed = read_roster(roster)
    if not any(person.group for person in listed.people):
        raise UserError(f"{roster} puts nobody in a group; give it a column called group.")
    rows = match([Submission(work.students, ()) for work in works], listed).or_refuse().rows
    if works and not rows:
        raise UserError(f"{roster} has none of this class's students; pass this class's file.")
    teams = {key: " ".join(person.group.casefold().split()) for key, person in rows.items()}
    return [
        replace(work, students=tuple(replace(s, group=teams.get(s.key, "")) for s in work.students))
        for work in works
    ]


def solutions(assignment: Assignment, fingerprinter: Fingerprinter) -> Iterator[Work]:
    """The course's own, and those of the built-in course, which anyone can read."""
    courses = {"": assignment}
    for public in find_course(BUILT_IN).assignments.values():
        related = public.name in {each.name for each in (assignment, *assignment.sources)}
        if related and public.exercises.keys() & assignment.exercises.keys():
            courses[f"built-in {public.name} "] = public
    seen: set[frozenset[str]] = set()
    for prefix, each in courses.items():
        for name, code in {"solution": each.solution.source, **each.alternatives}.items():
            work = Work(
                f"({prefix}{name})", Origin.SOLUTION, code, fingerprinter.functions_in(code)
            )
            if not (prefix and work.wording in seen):
                seen.add(work.wording)
                yield work
