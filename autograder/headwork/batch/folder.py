"""The output folder, which remembers the seed, the overrides and every finished result."""

import contextlib
import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import filelock
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwork.batch.overrides import Override
from headwork.batch.stored import load_record, save_record
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.intake.submission import Student, Submission
from headwork.intake.tree import is_junk
from headwork.result import Result, load_result, save_result

FORMAT = 1
LOCK_SECONDS = 5  # a killed run's workers need a moment to notice
_PARTS = {"results": ".json", "code": ".txt", "feedback": ".html"}


class _Stamp(Struct):
    """What ``run.json`` holds in every format."""

    format: int
    assignment: str


class Settings(Struct, frozen=True):
    format: int
    assignment: str
    seed: int
    overrides: tuple[Override, ...] = ()
    never_lower: bool = False


def assignment_in(root: Path) -> str | None:
    """Whose grades the folder holds, if its ``run.json`` says."""
    try:
        return msgspec.json.decode((root / "run.json").read_bytes(), type=_Stamp).assignment
    except (OSError, msgspec.DecodeError):
        return None


def require_ours(root: Path) -> None:
    """Refuse a folder in which we would overwrite or move somebody else's files."""
    if not root.exists():
        return
    if not root.is_dir():
        raise UserError(f"{root} is a file; name a folder for --out.")
    visible = sorted(path.name for path in root.iterdir() if not is_junk(path.name))
    if visible and assignment_in(root) is None and not next(_results_in(root), None):
        raise UserError(
            f"{root} holds {visible[0]} and is not a folder of grades; "
            f"name a new or empty folder for --out."
        )


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    root.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(root / ".lock", timeout=LOCK_SECONDS):
            yield
    except filelock.Timeout as error:
        raise UserError(f"Another run is writing to {root}; wait for it to end.") from error


def settle(
    root: Path,
    assignment: str,
    seed: int | None,
    overrides: Sequence[Override] | None,
    say: Callable[[str], None] = print,
    never_lower: bool | None = None,
) -> Settings:
    """What is not given stays as it was on the last run."""
    path = root / "run.json"
    if path.exists():
        old = load_record(path, Settings, FORMAT, "it is rebuilt from the results")
    elif recovered := _recovered(root, seed):
        old = recovered
        if old.assignment == assignment:
            say(
                f"{path} was missing. The saved results give the seed {old.seed} and "
                f"{len(old.overrides)} override{'s' * (len(old.overrides) != 1)}."
            )
    else:
        old = Settings(FORMAT, assignment, secrets.randbelow(2**31))
    if old.assignment != assignment:
        raise UserError(f"{root} holds the grades for {old.assignment}; choose another --out.")
    kept = old.overrides if overrides is None else tuple(overrides)
    never_lower = old.never_lower if never_lower is None else never_lower
    settings = Settings(FORMAT, assignment, old.seed if seed is None else seed, kept, never_lower)
    save_record(path, settings)
    return settings


def _recovered(root: Path, seed: int | None) -> Settings | None:
    """Each result holds its seed and its adjustments, so ``run.json`` can be rebuilt."""
    seeds: set[int] = set()
    overrides: dict[str, list[Override]] = {}
    assignment, never_lower = None, False
    for path, result in _results_in(root):
        assignment = assignment or result.assignment
        never_lower |= result.kept > 0
        if path.parent == root / "results" or not seeds:
            seeds.add(result.seed)
        who = result.student, result.student_id
        found = [Override(*who, a.points, a.comment, result.name) for a in result.adjustments]
        overrides.setdefault(result.student, found)
    if not assignment:
        return None
    if len(seeds) > 1 and seed is None:
        raise UserError(
            f"{root} has lost its run.json, and its results have the seeds "
            f"{' and '.join(map(str, sorted(seeds)))}; choose one with --seed."
        )
    return Settings(FORMAT, assignment, min(seeds), tuple(chain(*overrides.values())), never_lower)


def _results_in(root: Path, but: Container[str] = ()) -> Iterator[tuple[Path, Result]]:
    for folder in (root / "results", root / "set-aside" / "results"):
        for path in sorted(each for each in folder.glob("*.json") if each.stem not in but):
            with contextlib.suppress(OSError, UserError):
                yield path, load_result(path)


def _labelled(result: Result, student: Student) -> Result:
    return replace(result, student=student.key, name=student.name, student_id=student.id)


class Folder:
    """Gives each student of the class a file name that is safe on any system."""

    def __init__(self, root: Path, students: Iterable[str]) -> None:
        self.root = root
        slugs = {key: re.sub(r"[^\w-]+", "_", key).strip("_")[:50] for key in students}
        counts = Counter(slug.casefold() for slug in slugs.values())
        self._names = {
            key: slug
            if counts[slug.casefold()] == 1
            and not re.fullmatch(r"(?i)|con|prn|aux|nul|(com|lpt)\d", slug)
            else f"{slug}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:8]}"
            for key, slug in slugs.items()
        }

    def path(self, part: str, student: str) -> Path:
        return self.root / part / f"{self._names[student]}{_PARTS[part]}"

    def holds(self, student: str, digest: str) -> bool:
        """Whether this very submission has been graded, under the same conditions."""
        try:
            result = self.load(student)
        except (OSError, UserError):
            return False
        return result.digest == digest and not result.faulty

    def load(self, student: str) -> Result:
        return load_result(self.path("results", student))

    def code(self, student: str) -> str:
        path = self.path("code", student)
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def save(self, result: Result, code: str | None = None) -> None:
        if code is not None:  # first, since the result is what marks a student as done
            write_atomically(self.path("code", result.student), code)
        save_result(result, self.path("results", result.student))

    def relabel(self, student: Student, submission: Submission | None = None) -> None:
        """A roster can tell more about a student than the last run knew, which needs no regrade."""
        result = self.load(student.key)
        labelled = _labelled(result, student)
        if submission:
            labelled = replace(labelled, late=submission.late, submitted=submission.submitted)
        if labelled != result:
            self.save(labelled)

    def knows(self, student: str) -> bool:
        """Whether there is a result under this name, if only one that was set aside."""
        path = self.path("results", student)
        return path.exists() or (self.root / "set-aside" / "results" / path.name).exists()

    def of_others(self) -> Iterator[tuple[Path, Result]]:
        """The results that no student of this class goes by."""
        return _results_in(self.root, but=set(self._names.values()))

    def hand_over(self, path: Path, student: Student) -> None:
        """Make the result at ``path`` this student's."""
        old = {part: path.parents[1] / part / (path.stem + end) for part, end in _PARTS.items()}
        code = old["code"].read_text(encoding="utf-8") if old["code"].exists() else None
        self.save(_labelled(load_result(path), student), code)
        for each in old.values():
            each.unlink(missing_ok=True)

    def set_aside_gradebook(self) -> Path | None:
        """The last run's must not be taken for this one's, however this one ends."""
        path, aside = self.root / "gradebook.csv", self.root / "set-aside" / "old-gradebook.csv"
        if not path.exists():
            return None
        aside.parent.mkdir(exist_ok=True)
        return path.replace(aside)

    def set_aside_others(self) -> int:
        """Move away the files of students who are not in this class, and bring back who is."""
        names, moved = set(self._names.values()), 0
        for part, suffix in _PARTS.items():
            current, aside = self.root / part, self.root / "set-aside" / part
            for path in list(aside.glob(f"*{suffix}")):
                if path.stem in names and not (current / path.name).exists():
                    current.mkdir(exist_ok=True)
                    path.replace(current / path.name)
            for path in list(current.glob(f"*{suffix}")):
                if path.stem not in names:
                    aside.mkdir(parents=True, exist_ok=True)
                    path.replace(aside / path.name)
                    moved += part == "results"
        return moved
