"""The output folder, which remembers the seed, the overrides and every finished result."""

import contextlib
import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import filelock
import msgspec
from msgspec import Struct

from headwork.batch.overrides import Override
from headwork.errors import UserError, require_format
from headwork.files import write_atomically
from headwork.result import Result, load_result, save_result

FORMAT = 1
LOCK_SECONDS = 5  # a killed run's workers need a moment to notice
_PARTS = {"results": ".json", "code": ".txt", "feedback": ".html"}


class Settings(Struct, frozen=True):
    format: int
    assignment: str
    seed: int
    overrides: tuple[Override, ...] = ()


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    root.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(root / ".lock", timeout=LOCK_SECONDS):
            yield
    except filelock.Timeout as error:
        raise UserError(f"Another run is writing to {root}; wait for it to end.") from error


def settle(
    root: Path, assignment: str, seed: int | None, overrides: Sequence[Override] | None
) -> Settings:
    """What is not given stays as it was on the last run."""
    path = root / "run.json"
    old = Settings(FORMAT, assignment, secrets.randbelow(2**31))
    if path.exists():
        try:
            old = msgspec.json.decode(path.read_bytes(), type=Settings)
        except msgspec.DecodeError as error:
            raise UserError(f"{path} is damaged ({error}); choose another --out.") from error
    require_format(path, old.format, FORMAT)
    if old.assignment != assignment:
        raise UserError(f"{root} holds the grades for {old.assignment}; choose another --out.")
    kept = old.overrides if overrides is None else tuple(overrides)
    settings = Settings(FORMAT, assignment, old.seed if seed is None else seed, kept)
    write_atomically(path, msgspec.json.format(msgspec.json.encode(settings), indent=1))
    return settings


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
