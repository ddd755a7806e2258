"""Deciding what becomes of each file in the student's folder. Nothing is written here."""

import codecs
import contextlib
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from headwork.contents import (
    BROUGHT,
    ORIGINALS,
    Originals,
    digest_of,
    fingerprint,
    read_contents,
)
from headwork.course.folders import RECORDINGS_SUFFIX
from headwork.course.shipping import HANDOUT, MANIFEST
from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.documents import MAX_CODE
from headwork.intake.local import local_files
from headwork.intake.programs import Work, choose_work
from headwork.intake.prose import ANSWERS
from headwork.student.update import cells
from headwork.student.update.backups import backups_in, contents_of
from headwork.student.update.code import Merge, unneeded_in
from headwork.student.update.prose import updated_answers
from headwork.student.update.releases import (
    CHECKER,
    Release,
    exercises_in,
    is_inside,
    notebook_in,
    originals_in,
)


class Plan:
    """With ``restore``, given code that only the student has changed is put back too."""

    def __init__(self, folder: Path, release: Release, restore: bool = False) -> None:
        self._folder, self._release, self._restore = folder, release, restore
        self.changes: dict[str, bytes | None] = {}
        self.merged: dict[str, list[str]] = {}  # the student's files, with what changed in each
        self.warnings: list[str] = []
        self.originals = originals_in(contents_of(folder / ORIGINALS))
        kept = (originals_in(contents_of(backup / ORIGINALS)) for backup in backups_in(folder))
        self.earlier = [each for each in kept if each]
        before = exercises_in(contents_of(folder / MANIFEST) or b"")
        self.added = [name for name in release.exercises if name not in before]
        self.dropped = [name for name in before if name not in release.exercises]
        self._listed = self._old_files()
        self._imported: set[str] = set()  # the modules that the student's work needs
        self._plan_work()
        for place, data in release.files.items():
            if place not in release.starters:
                self._plan_file(place, data)
        for place in self._listed.keys() - release.files.keys():
            self._plan_removal(place)

    def _old_files(self) -> dict[str, str]:
        """What the old release brought, each with its fingerprint."""
        if self.originals:
            return {place: mark for place, mark in self.originals.files.items() if is_inside(place)}
        folder = self._folder
        paths = [p for top in (CHECKER, BROUGHT) for p in (folder / top).rglob("*") if p.is_file()]
        found = {p.relative_to(folder).as_posix(): p for p in paths if p.suffix != ".pyc"}
        marks = {place: fingerprint(path.read_bytes()) for place, path in found.items()}
        with contextlib.suppress(UserError):
            for place, digest in read_contents(folder).given.items():
                if is_inside(place) and (path := folder / place).is_file():
                    marks[place] = fingerprint(path.read_bytes()) * (digest_of(path) == digest)
        return marks

    def _set(self, place: str, data: bytes | None) -> None:
        if data != contents_of(self._folder / place):
            self.changes[place] = data

    # The student's work

    def _plan_work(self) -> None:
        release = self._release
        places = [path.relative_to(self._folder).as_posix() for path in local_files(self._folder)]
        own = [p for p in places if p in release.starters or p not in release.files]
        files = {p: (self._folder / p).read_bytes() for p in own if p.endswith((".py", ".ipynb"))}
        mains = self._mains(files)
        for place in mains:
            work = self._work(files, place)
            program = work.program
            statements = program.everything() if program else []
            self._imported |= {name for each in statements for name in each.imports}
            helpers = [name for name, _ in work.code[1:] if name in files]
            defined = {s.name for h in (program.helpers.values() if program else ()) for s in h}
            self._merge(place, files[place], {name for name in defined if name})
            for helper in helpers:
                if self._holds_exercises(files, helper):
                    starter = decode(release.files[release.starters[0]])
                    self._merge(helper, files[helper], unneeded_in(decode(files[helper]), starter))
        for place in release.starters:
            # A starter that was deleted or renamed stays away while there is other work.
            if place not in files and (self._restore or not mains):
                self._set(place, release.files[place])
        left = [p for p in files if p not in self.merged and self._holds_exercises(files, p)]
        if left and any(self.merged.values()):
            self.warnings.append(f"Not updated, as check does not use them: {', '.join(left)}.")

    def _mains(self, files: dict[str, bytes]) -> list[str]:
        """The starters, whatever they are called now, and the file that ``check`` would take."""
        mains, pools = [p for p in self._release.starters if p in files], [files]
        for starter in self._release.starters:
            if starter not in files:
                kind = Path(starter).suffix
                pools.append({p: data for p, data in files.items() if p.endswith(kind)})
        helpers: set[str] = set()
        for pool in pools:
            code = [name for name, _ in self._work(pool, None).code]
            mains += [place for place in code[:1] if place in files and place not in helpers]
            helpers.update(code[1:])
        return list(dict.fromkeys(mains))

    def _work(self, files: dict[str, bytes], main: str | None) -> Work:
        return choose_work(
            {PurePosixPath(place): data for place, data in files.items()},
            self._release.name,
            [*self._release.exercises, *self.dropped],
            main=PurePosixPath(main) if main else None,
        )

    def _holds_exercises(self, files: dict[str, bytes], place: str) -> bool:
        return self._work({place: files[place]}, place).program is not None

    def _merge(self, place: str, data: bytes, elsewhere: set[str]) -> None:
        if place in self.merged:
            return
        merge = Merge(self._release.exercises, self.dropped, elsewhere)
        if not place.endswith(".ipynb"):
            self._merge_script(place, data, self._release.starters[0], merge)
        elif notebook := notebook_in(data):
            self._merge_notebook(place, data, notebook, merge)
        else:
            merge.warnings.append(
                "It does not open as a notebook; repair it, and run update again."
            )
        self._record(place, merge)

    def _merge_notebook(self, place: str, data: bytes, mine: dict[str, Any], merge: Merge) -> None:
        script, notebook = self._release.starters
        texts = [cells.text_of(cell) for cell in mine["cells"]]
        if base := self._closest(script, "\n".join(texts), texts):
            was_given = cells.given_by({*base.cells.values()})
        else:
            handout = decode(contents_of(self._folder / HANDOUT) or b"")
            was_given = cells.given_in(handout, {*self.dropped})
        old = base.texts[script] if base and not self._restore else None
        new = notebook_in(self._release.files[notebook]) or {}
        starters = old, decode(self._release.files[script])
        merged = cells.updated_notebook(mine, new, merge, starters, was_given)
        if merged != mine:
            written = json.dumps(merged, indent=1, ensure_ascii=False)
            self._set(place, _saved_like(data, f"{written}\n"))
        if _prose(merged) != _prose(mine):
            merge.changed.append("the text cells")

    def _merge_script(self, place: str, data: bytes, starter: str, merge: Merge) -> None:
        text, new = decode(data), decode(self._release.files[starter])
        if len(text) > MAX_CODE:
            raise UserError(f"{place} holds more than 1 MB of code; keep only your work in it.")
        base = self._closest(starter, text)
        old = base.texts[starter] if base else "" if self.originals else None
        [merged] = merge.cells([text], None if self._restore else old, new)
        if (merged := new if text == old or not text.strip() else merged) != text:
            self._set(place, _saved_like(data, merged))

    def _record(self, place: str, merge: Merge) -> None:
        self.merged[place] = list(dict.fromkeys(merge.changed))
        self.warnings += [f"{place}: {warning}" for warning in dict.fromkeys(merge.warnings)]

    def _closest(self, starter: str, text: str, texts: Sequence[str] = ()) -> Originals | None:
        """The release that a file grew from: an editor that was left open can put an old one back.

        ``texts`` are those of a notebook's cells.
        """
        if not self.originals or starter not in self.originals.texts:
            return None
        own = {*map(str.strip, text.split("\n")), *(fingerprint(cell.strip()) for cell in texts)}

        def likeness(each: Originals) -> int:
            signs = {*map(str.strip, each.texts[starter].split("\n"))}
            signs.update(each.cells.values() if texts else ())
            return len(signs & own) - len(signs - own)

        return max((o for o in (self.originals, *self.earlier) if starter in o.texts), key=likeness)

    # The release's other files

    def _plan_file(self, place: str, new: bytes) -> None:
        mine, old = contents_of(self._folder / place), self._listed.get(place)
        if mine is None or place.startswith(CHECKER) or place.endswith(RECORDINGS_SUFFIX):
            self._set(place, new)
        elif fingerprint(mine) == fingerprint(new):
            return
        elif fingerprint(mine) == old:
            self._set(place, new)
        elif place == ANSWERS:
            base = self._closest(ANSWERS, text := decode(mine))
            asked = base.texts[ANSWERS] if base else None
            merged = updated_answers(text, asked, decode(new), self.warnings)
            if merged != text:
                self._set(place, _saved_like(mine, merged))
                self.merged[place] = ["the questions"]
        elif place.endswith(".py") and self._is_given_module(place):
            self._merge_script(place, mine, place, merge := Merge())
            self._record(place, merge)
        elif old is None and self.originals:
            aside = next(self._names_beside(place))
            self._set(aside, mine)
            self._set(place, new)
            self.warnings.append(f"The release now has a {place}, so yours is called {aside}.")
        elif old != fingerprint(new) or self._restore:
            self._set(place, new)
            if old is not None:
                self.warnings.append(f"You had changed {place}; your version is in the backup.")

    def _is_given_module(self, place: str) -> bool:
        return bool(self._release.originals and place in self._release.originals.texts)

    def _names_beside(self, place: str) -> Iterator[str]:
        path = PurePosixPath(place)
        names = (path.with_stem(f"{path.stem}-mine{n or ''}") for n in itertools.count())
        return (str(name) for name in names if not (self._folder / name).exists())

    def _plan_removal(self, place: str) -> None:
        """What the student has changed, or imports, is theirs now."""
        mine, module = contents_of(self._folder / place), place.removesuffix(".py").split("/")[0]
        imported = any(name.partition(".")[0] == module for name in self._imported)
        unchanged = mine is not None and fingerprint(mine) == self._listed[place]
        if place.startswith(CHECKER) or (unchanged and not imported):
            self._set(place, None)
        elif unchanged and place.endswith(".py"):
            self.warnings.append(f"{place} is no longer given; it stays, as your code imports it.")


def _prose(notebook: dict[str, Any]) -> list[str]:
    return [cells.text_of(cell) for cell in notebook["cells"] if cell["cell_type"] == "markdown"]


def _saved_like(earlier: bytes, text: str) -> bytes:
    """In UTF-8, with the line ends and the mark that the student's editor chose."""
    windows = 2 * earlier.count(b"\r\n") > earlier.count(b"\n")
    data = text.replace("\n", "\r\n" if windows else "\n").encode(errors="backslashreplace")
    return codecs.BOM_UTF8 * earlier.startswith(codecs.BOM_UTF8) + data
