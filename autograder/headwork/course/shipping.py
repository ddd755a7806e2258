"""Which of the files in an assignment's folders go where."""

import os
from collections.abc import Iterable
from pathlib import Path

from headwork.errors import UserError
from headwork.imports import LIBRARY, imported_by, library_of, modules_needed

Files = dict[str, Path]
"""By the path that each has at its destination."""

MANIFEST, HANDOUT, LAB = "assignment.toml", "README.md", "lab.py"
TESTS = ("test_public.py", "probes.py")
NOT_GRADING = (LAB, "picture.py")  # no score depends on these
_STAFF_ONLY = ("test_hidden.py", "mistakes.py", "mistakes", "alternatives", "autograder.zip")
_CLUTTER = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini", "lab-output")
_DOCUMENTS = (".pdf", ".md", ".html", ".png", ".jpg", ".jpeg", ".gif", ".svg")


def files_in(folder: Path) -> Files:
    """All but hidden files, caches and editors' backups. Links are followed."""
    files = {}
    for here, folders, names in os.walk(folder, followlinks=True):
        above = {path.resolve() for path in (Path(here), *Path(here).parents)} if folders else ()
        folders[:] = [n for n in folders if _counts(n) and Path(here, n).resolve() not in above]
        for path in (Path(here, name) for name in filter(_counts, names)):
            if not path.is_file():
                raise UserError(f"{path} leads to no file; correct the link, or remove it.")
            files[path.relative_to(folder).as_posix()] = path
    return dict(sorted(files.items()))


def _counts(name: str) -> bool:
    return not (name.startswith((".", "~$")) or name.endswith(("~", ".pyc")) or name in _CLUTTER)


def public_files(public: Path, name: str) -> Files:
    """The assignment's whole folder, less whatever of the staff's has strayed into it."""
    return {
        place: path
        for place, path in files_in(public).items()
        if not is_the_staffs(place, path, public, name)
    }


def is_the_staffs(place: str, path: Path, public: Path, name: str) -> bool:
    return (
        place == f"{name}.py"
        or not set(place.split("/")).isdisjoint(_STAFF_ONLY)
        or path.resolve().is_relative_to(public.parents[1] / "solutions")
    )


def given_files(public: Path, solution: Path) -> Files:
    """What the student's code may import or open."""
    files = public_files(public, solution.stem)
    for ours in (MANIFEST, HANDOUT, LAB, *TESTS):
        files.pop(ours, None)
    source = solution.read_bytes() if solution.is_file() else b""
    for name in {each.partition(".")[0] for each in imported_by(source)} - {*modules_in(files)}:
        if (helper := solution.with_name(f"{name}.py")).is_file() and helper != solution:
            raise UserError(
                f"{solution} imports {helper.name}, which students need too; move it to {public}."
            )
    return files | library_files(public, [source, *code_in(files)])


def without_documents(files: Files, code: Iterable[bytes]) -> Files:
    """Less the pictures and papers of a handout: those at the top that no code names."""
    text = b"".join([*code, *code_in(files)])
    return {
        place: path
        for place, path in files.items()
        if "/" in place or path.suffix.lower() not in _DOCUMENTS or place.encode() in text
    }


def library_files(public: Path, importers: Iterable[bytes]) -> Files:
    """The library's modules that this code imports, and if there are any, all of its data."""
    if (library := library_of(public)) and (used := modules_needed(importers, library, LIBRARY)):
        files = files_in(library).items()
        return {f"{LIBRARY}/{n}": p for n, p in files if p in used or p.suffix != ".py"}
    return {}


def grading_files(public: Path, private: Path) -> Files:
    """All that a score depends on, by its path in the course."""
    files = {}
    for folder in (public, private):
        for place, path in files_in(folder).items():
            if place not in (HANDOUT, *NOT_GRADING) and not place.startswith("alternatives/"):
                files[f"{folder.parent.name}/{folder.name}/{place}"] = path
    library = files_in(public.parents[1] / LIBRARY)
    return files | {f"{LIBRARY}/{place}": path for place, path in library.items()}


def code_in(files: Files) -> list[bytes]:
    return [path.read_bytes() for path in files.values() if path.suffix == ".py"]


def modules_in(places: Iterable[str]) -> tuple[str, ...]:
    """The top-level modules and packages among these files."""
    code = (place.removesuffix(".py") for place in places if place.endswith(".py"))
    return tuple(sorted({place.partition("/")[0] for place in code}))
