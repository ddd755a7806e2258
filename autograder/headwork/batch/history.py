"""``earlier/``: the results that later runs replaced, in a numbered folder for each such run."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.result import Result, load_result


class History:
    """Holds on to the results of the last run that finished, until this one has finished too.

    So a run that is stopped and resumed is still compared with the grades that people have seen.
    """

    def __init__(self, root: Path) -> None:
        self._results, self._folder = root / "results", root / "earlier"
        self.before = self._folder / "unfinished"
        if not self.before.exists():
            partial = self._folder / ".partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            for path in self._results.glob("*.json"):
                _link(path, partial / path.name)
            partial.rename(self.before)

    def runs(self) -> list[Path]:
        """The latest first."""
        numbered = (path for path in self._folder.iterdir() if path.name.isdecimal())
        return sorted(numbered, key=lambda path: -int(path.name))

    def finish(self, changes: str) -> Path | None:
        """Keep what this run replaced, beside its list of changes."""
        same = set(self._same())
        if all(path in same for path in self.before.glob("*.json")):
            shutil.rmtree(self.before.rename(self._folder / ".partial"))
            return None
        write_atomically(self.before / "changes.csv", changes)
        number = max((int(path.name) for path in self.runs()), default=0) + 1
        kept = self.before.rename(self._folder / str(number))
        for path in same:
            (kept / path.name).unlink()
        return kept

    def _same(self) -> Iterator[Path]:
        for path in self.before.glob("*.json"):
            now = self._results / path.name
            if now.exists() and (now.samefile(path) or now.read_bytes() == path.read_bytes()):
                yield path


def earlier_result(run: Path, name: str, now: Result) -> Result | None:
    """What this student had before ``run``, if that was a score, and was this student's."""
    try:
        old = load_result(run / name)
    except (OSError, UserError):
        return None
    other = old.student_id and now.student_id and old.student_id != now.student_id
    return None if old.faulty or other else old


def _link(source: Path, target: Path) -> None:
    """A result is replaced and never rewritten, so a link is as safe as a copy."""
    try:
        os.link(source, target)
    except OSError:  # a file system without links
        shutil.copyfile(source, target)
