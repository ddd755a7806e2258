"""Finding a course, and the files of its assignments."""

import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import structs

from headwork.contents import BROUGHT, Tests, read_contents
from headwork.course import shipping
from headwork.course.manifest import Exercise, Manifest, read_manifest
from headwork.course.mixing import Mix, Part
from headwork.course.questions import STAFF_QUESTIONS, Question, staff_rubrics
from headwork.course.regions import Solution
from headwork.course.shipping import MANIFEST as MANIFEST
from headwork.course.shipping import NOT_GRADING as NOT_GRADING
from headwork.course.shipping import Files
from headwork.course.surroundings import Surroundings
from headwork.errors import UserError
from headwork.files import BUILT_IN, ENGINE, read_text

RECORDINGS_SUFFIX = ".recordings"
BUILT_IN_COPY = "builtin"  # in a bundle's course: what it brings from the built-in one


@dataclass(frozen=True)
class Assignment:
    name: str
    public: Path  # what students may see
    private: Path | None  # staff only; a student release has none
    # For a source of another assignment: the exercises that count, and who asked for them.
    chosen: tuple[str, ...] | None = None
    asked_by: tuple[Path, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process works out the rest for itself."""
        return Assignment, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def listed(self) -> Manifest:
        """The manifest, with only the exercises that its file lists."""
        manifest = read_manifest(
            self.public / MANIFEST, lambda name: self._source(name).listed, self._staff_questions
        )
        exercises = tuple(
            structs.replace(
                each,
                drop=each.drop if self.chosen is None else each.name not in self.chosen,
                source=each.source and self._source(each.source).name,
            )
            for each in manifest.exercises
        )
        return structs.replace(manifest, exercises=exercises)

    @property
    def manifest(self) -> Manifest:
        return self.mix.manifest if self.mix else self.listed

    @cached_property
    def mix(self) -> Mix | None:
        """None unless an exercise says ``from``."""
        names = [each.source for each in self.listed.exercises if each.source]
        return Mix(self, {name: self._source(name) for name in names}) if names else None

    @property
    def parts(self) -> list[Part]:
        return self.mix.parts if self.mix else []

    def _source(self, name: str) -> "Assignment":
        """In this course, or else in the built-in one. So a mix may bear its source's name."""
        name, root, asking = _without_number(name).lower(), self.root, (*self.asked_by, self.public)
        courses = _course_in(root), _course_in(root / BUILT_IN_COPY) or _course_in(BUILT_IN)
        others = [
            a for c in courses if c for a in c.assignments.values() if a.public != self.public
        ]
        found = next((each for each in others if each.name == name), None)
        if found is None:
            known = ", ".join(dict.fromkeys(each.name for each in others))
            raise UserError(
                f"{self.public / MANIFEST} brings an exercise from {name!r}, which is no other "
                f"assignment; choose from {known}."
            )
        if found.public in asking:
            raise UserError(
                f"{self.public / MANIFEST} brings an exercise from {name}, which brings one from "
                f"it; take each from the assignment that has its solution."
            )
        return replace(found, asked_by=asking)

    @property
    def root(self) -> Path:
        """The top folder of its course."""
        return self.staff_folder.parents[1]

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        """The exercises that are graded, in order."""
        return {each.name: each for each in self.manifest.exercises if not each.drop}

    @property
    def questions(self) -> dict[str, Question]:
        return {each.name: each for each in self.listed.questions}

    @property
    def rubrics(self) -> dict[str, str]:
        """Those of questions that are not asked too."""
        asked = {name: question.rubric_text for name, question in self.questions.items()}
        return staff_rubrics(self._staff_questions) | asked

    @property
    def _staff_questions(self) -> Path | None:
        return self.private and self.private / STAFF_QUESTIONS

    @property
    def points(self) -> float:
        """The maximum, of which extra credit is no part."""
        written = sum(each.points for each in self.questions.values() if not each.extra_credit)
        return round(self.exercise_points + written, 2)

    @property
    def exercise_points(self) -> float:
        return round(sum(e.points for e in self.exercises.values() if not e.extra_credit), 2)

    @property
    def staff_folder(self) -> Path:
        if self.private is None:
            raise UserError(f"{self.public} is a student release; pass --course DIR for a course.")
        return self.private

    @property
    def solution_path(self) -> Path:
        return self.staff_folder / f"{self.name}.py"

    @property
    def recordings_path(self) -> Path:
        return self.public / f"{self.name}{RECORDINGS_SUFFIX}"

    @cached_property
    def solution(self) -> Solution:
        source = self.mix.merged.text if self.mix else read_text(self.solution_path)
        solution = Solution(source, self.solution_path)
        for name in self.exercises:
            if name not in solution.exercises:
                raise UserError(
                    f"{self.public / MANIFEST} lists {name}, but {self.solution_path} has no "
                    f"solution region in a definition of that name; correct one of them."
                )
        return solution

    @property
    def alternatives(self) -> dict[str, str]:
        """Correct files that are written differently, by name."""
        paths = sorted(self.staff_folder.glob("alternatives/*.py"))
        own = {f"alternatives/{path.name}": read_text(path) for path in paths}
        return self.mix.alternatives(own) if self.mix else own

    @cached_property
    def given_files(self) -> Files:
        """The data and the helper modules that the student's code finds beside it."""
        if self.private is None:
            places = read_contents(self.public).given
            return {name: self.public / name for name in places if (self.public / name).is_file()}
        if self.mix:
            return self.mix.files
        return shipping.given_files(self.public, self.solution_path)

    @cached_property
    def surroundings(self) -> Surroundings:
        """Enter it to run the reference, or anyone's code, in this process."""
        files = self.given_files
        in_place = all(path == self.public / place for place, path in files.items())
        return Surroundings(files, self.public if in_place else None, put_away=bool(self.private))

    @property
    def grading_files(self) -> Files:
        """All that a score depends on, as a course of its own."""
        files = shipping.grading_files(self.public, self.staff_folder)
        for source in (part.assignment for part in self.parts):
            prefix = "" if source.root == self.root else f"{BUILT_IN_COPY}/"
            files |= {prefix + place: path for place, path in source.grading_files.items()}
        return files

    @property
    def tests(self) -> list[tuple[Tests, Path, Path | None]]:
        """Each set of tests, with its public folder and its private one."""
        if self.private is None:
            return [
                (each, self.public / BROUGHT / each.origin if each.origin else self.public, None)
                for each in read_contents(self.public).tests
            ]
        own = Tests(shared=shipping.modules_in(self.given_files))
        brought = [each for part in self.parts for each in part.tests()]
        return [(own, self.public, self.private), *brought]

    @property
    def sources(self) -> list["Assignment"]:
        """Every assignment that it brings something from, directly or not."""
        return [a for part in self.parts for a in (part.assignment, *part.assignment.sources)]

    def used_by(self, *names: str) -> list[str]:
        """Every exercise that these use, directly or not, in order. Dropped ones count."""
        used: set[str] = set()
        for exercise in reversed(self.manifest.exercises):
            if exercise.name in names or exercise.name in used:
                used.update(exercise.uses)
        return [each.name for each in self.manifest.exercises if each.name in used]

    @property
    def given(self) -> list[str]:
        """Dropped exercises that a graded one needs. Students get them complete."""
        return [name for name in self.used_by(*self.exercises) if name not in self.exercises]

    @property
    def starter(self) -> str:
        return self.solution.starter(stubs=self.exercises, given=self.given)

    def forbidden_in(self, exercise: str) -> tuple[str, ...]:
        return self.manifest.forbidden + self.exercises[exercise].forbidden

    def seconds_for(self, exercise: str) -> float:
        return self.exercises[exercise].cpu_seconds or self.manifest.limits.cpu_seconds


@dataclass(frozen=True)
class Course:
    root: Path
    assignments: dict[str, Assignment]

    def assignment(self, name: str) -> Assignment:
        try:
            return self.assignments[_without_number(name).lower()]
        except KeyError:
            known = ", ".join(self.assignments)
            raise UserError(f"There is no assignment {name!r}; choose from {known}.") from None

    def select(self, names: list[str] | None) -> list[Assignment]:
        """The assignments with these names, or all of them."""
        return [self.assignment(name) for name in names or self.assignments]


def find_course(folder: Path | None = None) -> Course:
    """The course in ``folder``; else the one we stand in; else the one that came with us."""
    if folder is not None:
        if course := _course_in(folder.resolve()):
            return course
        raise UserError(f"{folder} has no assignments/*/{MANIFEST}; name a course's top folder.")
    if course := course_around(Path.cwd()):
        return course
    # Ours is inside an installed package, beside a release's checker, or atop a checkout.
    for candidate in (BUILT_IN, ENGINE.parent):
        if course := _course_in(candidate):
            return course
    raise UserError("No course was found; stand in one, or pass --course DIR.")


def course_around(folder: Path) -> Course | None:
    return next(filter(None, map(_course_in, (folder, *folder.parents))), None)


def _course_in(root: Path) -> Course | None:
    if (root / MANIFEST).is_file() and (recordings := sorted(root.glob(f"*{RECORDINGS_SUFFIX}"))):
        name = recordings[0].stem
        return Course(root, {name: Assignment(name, root, None)})
    assignments: dict[str, Assignment] = {}
    for manifest in sorted(root.glob(f"assignments/*/{MANIFEST}")):
        public = manifest.parent
        name = _without_number(public.name)
        if name in assignments:
            raise UserError(f"{public.parent} has two assignments called {name}; rename one.")
        assignments[name] = Assignment(name, public, root / "solutions" / public.name)
    return Course(root, assignments) if assignments else None


def _without_number(folder_name: str) -> str:
    return re.sub(r"^\d+_", "", folder_name)
