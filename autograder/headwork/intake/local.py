"""A student's own work, where it lies on their own machine."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from headwork.errors import UserError
from headwork.intake.programs import Work, choose_work
from headwork.intake.tree import MAX_FILE, Entry, code_files, file_entry

_RELEASE_FILES = ("test_public.py", "probes.py", "lab.py", "conftest.py")
_NOT_PACKAGES = ("headwork", "alternatives", "__pycache__")
MAX_NEIGHBOURS = 200


def local_work(path: Path, assignment: str, exercises: Collection[str]) -> Work:
    """``path`` is a file, which is then the one that counts, or a folder to choose from."""
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    if path.suffix.lower() == ".zip":
        files, notes = code_files([file_entry(path)])
        return choose_work(files, assignment, exercises, notes=notes)
    main = PurePosixPath(path.name) if path.is_file() else None
    files = {entry.path: entry.read() for entry in local_entries(path)}
    return choose_work(files, assignment, exercises, main=main)


def local_entries(path: Path) -> list[Entry]:
    """The file itself, and whatever beside it could be the work or a module that it imports."""
    folder = path if path.is_dir() else path.parent
    found = [*sorted(folder.glob("*.py")), *sorted(folder.glob("[!.]*/*.py"))]
    found = [*sorted(folder.glob("*.ipynb")), *found] if path.is_dir() else [path, *found]
    return [
        file_entry(file).moved(PurePosixPath(file.relative_to(folder).as_posix()))
        for file in found[:MAX_NEIGHBOURS]
        if file.is_file()
        and file.stat().st_size <= MAX_FILE
        and (file == path or not _is_ours(file, folder))
    ]


def _is_ours(file: Path, folder: Path) -> bool:
    return (
        file.name in _RELEASE_FILES if file.parent == folder else file.parent.name in _NOT_PACKAGES
    )
