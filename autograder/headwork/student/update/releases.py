"""A student release, read from its zip or from the folder that a browser made of it."""

import json
import re
import stat
import tomllib
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from headwork.contents import FORMAT, ORIGINALS, Originals, fingerprint
from headwork.course.folders import MANIFEST, RECORDINGS_SUFFIX
from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.tree import MAX_ENTRIES

MAX_RELEASE = 2**30
CHECKER = "headwork/"
_CLUTTER = re.compile(
    r"(?i)(^|/)(__MACOSX|__pycache__|\.git|\.headwork|\.venv|\.ipynb_checkpoints|\.pytest_cache"
    r"|\.DS_Store|Thumbs\.db|desktop\.ini)(/|$)"
)


@dataclass(frozen=True)
class Release:
    name: str  # of the assignment
    files: dict[str, bytes]
    exercises: tuple[str, ...]

    @cached_property
    def originals(self) -> Originals | None:
        return originals_in(self.files.get(ORIGINALS))

    @property
    def starters(self) -> tuple[str, str]:
        return f"{self.name}.py", f"{self.name}.ipynb"


def read_release(path: Path) -> Release:
    path = _or_unpacked(path)
    found = _in_folder(path) if path.is_dir() else _in_zip(path)
    tops = [p for p in found if re.fullmatch(rf"([^/]+/)*[^/]+\{RECORDINGS_SUFFIX}", p)]
    tops = [p for p in tops if f"{p[: p.rfind('/') + 1]}{MANIFEST}" in found]
    if len(tops) != 1:
        raise UserError(f"{path} is not one student release; give the new student.zip.")
    top = tops[0][: tops[0].rfind("/") + 1]
    files = {p.removeprefix(top): data for p, data in found.items() if p.startswith(top)}
    exercises = exercises_in(files[MANIFEST])
    release = Release(Path(tops[0]).stem, files, exercises)
    listed = release.originals.files if release.originals else {}
    needed = (*release.starters, f"{CHECKER}__main__.py", *listed)
    if missing := next((place for place in needed if place not in files), None):
        raise UserError(f"{path} lacks {missing}; download student.zip again.")
    for place in release.starters if path.is_dir() and listed else ():
        if fingerprint(files[place]) != listed[place]:
            raise UserError(f"{path / top / place} has been worked in; give the new zip itself.")
    if not exercises or notebook_in(files[release.starters[1]]) is None:
        raise UserError(f"{path} is damaged; download student.zip again.")
    return release


def exercises_in(manifest: bytes) -> tuple[str, ...]:
    """Read loosely, since a newer manifest may have keys that this checker would refuse."""
    try:
        tables = tomllib.loads(decode(manifest))["exercises"]
        return tuple(str(table["name"]) for table in tables if not table.get("drop"))
    except (tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):
        return ()


def originals_in(data: bytes | None) -> Originals | None:
    try:
        originals = msgspec.json.decode(data or b"", type=Originals)
    except msgspec.DecodeError:
        return None
    if originals.format > FORMAT:
        raise UserError(
            "That release is too new for this checker. Unpack it in a new folder, and there run: "
            "python -m headwork update . --folder YOUR_FOLDER"
        )
    return originals


def notebook_in(data: bytes) -> dict[str, Any] | None:
    try:
        notebook: dict[str, Any] = json.loads(decode(data))
        for cell in notebook["cells"]:
            "".join([cell["cell_type"], *cell["source"]])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return notebook


def is_inside(place: str) -> bool:
    """Whether a path stays in its folder, on any system."""
    return not re.search(r"[\\:\0]", place) and all(part.strip(". ") for part in place.split("/"))


def _or_unpacked(path: Path) -> Path:
    """Safari leaves a folder in place of the zip."""
    for candidate in (path, path.parent / path.name.removesuffix(".zip")):
        if candidate.exists():
            return candidate
    raise UserError(f"{path} does not exist; give the path of the new student.zip.")


def _in_folder(folder: Path) -> dict[str, bytes]:
    tops = [*folder.glob(f"*{RECORDINGS_SUFFIX}")] or [*folder.glob(f"*/*{RECORDINGS_SUFFIX}")]
    if len(tops) != 1:  # and not the whole of somebody's Downloads
        return {}
    paths = {path.relative_to(folder).as_posix(): path for path in tops[0].parent.rglob("*")}
    files = {p: path for p, path in paths.items() if not _CLUTTER.search(p) and path.is_file()}
    _check_size(folder, [path.stat().st_size for path in files.values()])
    return {place: path.read_bytes() for place, path in files.items()}


def _in_zip(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            named = {m.filename.replace("\\", "/").removeprefix("./"): m for m in archive.filelist}
            members = {p: m for p, m in named.items() if p and not p.endswith("/")}
            for place, member in members.items():
                if not is_inside(place) or stat.S_ISLNK(member.external_attr >> 16):
                    raise UserError(
                        f"{path} has {place}, which may lead out of your folder; "
                        f"download student.zip again from your course."
                    )
            _check_size(path, [member.file_size for member in members.values()])
            return {p: archive.read(m) for p, m in members.items() if not _CLUTTER.search(p)}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise UserError(f"{path} is cut short or is not a zip file; download it again.") from error


def _check_size(path: Path, sizes: list[int]) -> None:
    if sum(sizes) > MAX_RELEASE or len(sizes) > MAX_ENTRIES:
        raise UserError(f"{path} is too large for a student release; give the new student.zip.")
