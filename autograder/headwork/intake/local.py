"""A student's own work, where it lies on their own machine."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from headwork.contents import digest_of, read_contents
from headwork.errors import UserError
from headwork.intake import pictures, prose
from headwork.intake.programs import Work, choose_work
from headwork.intake.tree import MAX_FILE, Entry, code_files, file_entry, is_archive

_RELEASE_FILES = ("test_public.py", "probes.py", "lab.py", "conftest.py")
_NOT_PACKAGES = ("headwork", "alternatives", "__pycache__")
MAX_NEIGHBOURS = 200


def local_work(path: Path, assignment: str, exercises: Collection[str]) -> Work:
    """``path`` is a file, which is then the one that counts, or a folder to choose from."""
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    if path.is_file() and is_archive(path.name):
        entries, main = [file_entry(path)], None
    else:
        entries, main = local_entries(path), PurePosixPath(path.name) if path.is_file() else None
    files, notes = code_files(entries)
    return choose_work(files, assignment, exercises, main=main, notes=notes)


def unsaved_work(
    folder: Path, main: PurePosixPath, data: bytes, assignment: str, exercises: Collection[str]
) -> Work:
    """A file that is only in memory, with the modules that it imports from ``folder``."""
    files, _ = code_files([e for e in local_entries(folder) if e.path.suffix != ".ipynb"])
    return choose_work(files | {main: data}, assignment, exercises, main=main)


def local_files(path: Path) -> list[Path]:
    """The file itself, and whatever beside it could be the work, a module or the answers."""
    folder = path if path.is_dir() else path.parent
    found = [*sorted(folder.glob("[!.]*.py")), *sorted(folder.glob("[!.]*/[!.]*.py"))]
    found = [*sorted(folder.glob("[!.]*.ipynb")), *found] if path.is_dir() else [path, *found]
    found[:0] = sorted(f for f in folder.glob("[!.]*") if _holds_answers(f) and f != path)
    given = read_contents(folder).given
    files = filter(Path.is_file, dict.fromkeys(found))
    return [f for f in files if f == path or not _is_ours(f, folder, given)][:MAX_NEIGHBOURS]


def local_entries(path: Path) -> list[Entry]:
    folder = path if path.is_dir() else path.parent
    files = local_files(path)
    files += [picture for file in files for picture in _pictures_of(file, folder)]
    return [
        file_entry(file).moved(PurePosixPath(file.relative_to(folder).as_posix()))
        for file in dict.fromkeys(files)
    ]


def _holds_answers(file: Path) -> bool:
    """Here only our own name counts: a folder may hold other people's files, or old notes."""
    return file.name.lower() in (prose.ANSWERS, f"{prose.ANSWERS}.txt") and not file.is_symlink()


def _pictures_of(file: Path, folder: Path) -> Iterator[Path]:
    """Those inside the folder. A link in a student's text must not reach the rest of a machine."""
    if not (_holds_answers(file) or file.suffix == ".ipynb") or file.stat().st_size > MAX_FILE:
        return
    for target in prose.pictures_named(file.read_bytes()):
        place = pictures.place_of(target, PurePosixPath(file.name))
        if place and pictures.is_picture(place) and (picture := folder / place).is_file():
            yield from [picture] * picture.resolve().is_relative_to(folder.resolve())


def _is_ours(file: Path, folder: Path, given: Mapping[str, str]) -> bool:
    """A module that came with the release is the student's once they have changed it."""
    if digest := given.get(file.relative_to(folder).as_posix()):
        with contextlib.suppress(OSError):  # an editor is replacing it
            return digest == digest_of(file)
    return (
        file.name in _RELEASE_FILES if file.parent == folder else file.parent.name in _NOT_PACKAGES
    )
