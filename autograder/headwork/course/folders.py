"""Finding a course, and the files of its assignments."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from headwork.course.manifest import Exercise, Manifest, read_manifest
from headwork.course.regions import Solution
from headwork.errors import UserError
from headwork.files import ENGINE, read_text

MANIFEST = "assignment.toml"
NOT_GRADING = ("lab.py", "picture.py")  # no score depends on these
RECORDINGS_SUFFIX = ".recordings"


@dataclass(frozen=True)
class Assignment:
    name: str
    public: Path  # what students may see
    private: Path | None  # staff only; a student release has none

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.public / MANIFEST)

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        """The exercises that are graded, in order."""
        return {each.name: each for each in self.manifest.exercises if not each.drop}

    @property
    def points(self) -> float:
        return round(sum(exercise.points for exercise in self.exercises.values()), 2)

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
        solution = Solution(read_text(self.solution_path), self.solution_path)
        for name in self.exercises:
            if name not in solution.exercises:
                raise UserError(
                    f"{self.public / MANIFEST} lists {name}, but {self.solution_path} has no "
                    f"solution region in a definition of that name; correct one of them."
                )
        return solution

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
    for candidate in (ENGINE / "builtin", ENGINE.parent, ENGINE.parent.parent):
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
