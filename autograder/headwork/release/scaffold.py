"""Starting a course of one's own, and a new assignment in it."""

import keyword
import re
import shutil
import sys
from pathlib import Path

from headwork.course.folders import Assignment, Course
from headwork.errors import UserError
from headwork.files import read_text, write_atomically
from headwork.imports import LIBRARY

_TEMPLATE = Path(__file__).with_name("template")
_TAKEN = {"headwork", "probes", "lab", "mistakes", "picture", "conftest", "submission", "torch"}
_TAKEN |= {"numpy", "pytest", "transformers", "test_public", "test_hidden", LIBRARY}


def copy_course(course: Course, names: list[str], target: Path) -> None:
    if target.exists() and any(target.iterdir()):
        raise UserError(f"{target} is not empty; name a new folder.")
    (target / "assignments").mkdir(parents=True)
    folders = [course.root / LIBRARY]
    for assignment in map(course.assignment, names):
        folders += [assignment.public, assignment.staff_folder]
    for folder in filter(Path.is_dir, folders):
        copy = target / folder.relative_to(course.root)
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("__pycache__"))


def without_number(name: str) -> str:
    return re.sub(r"^[0-9]+_", "", name)


def folders_for(root: Path, wish: str) -> tuple[Path, Path]:
    """Where a new assignment's public files go, and its private ones.

    ``wish`` is its name, which gets the next free number unless it has one, as ``11_training`` has.
    """
    name = without_number(wish)
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or keyword.iskeyword(name):
        raise UserError(
            f"{name!r} cannot be a module's name; use lower-case letters, digits and _."
        )
    if name in _TAKEN or name in sys.stdlib_module_names:
        raise UserError(f"{name}.py would hide a module that the tests need; choose another name.")
    existing = [re.fullmatch(r"(?:(\d+)_)?(.*)", p.name) for p in root.glob("assignments/*")]
    if any(match and match[2] == name for match in existing):
        raise UserError(f"{root} already has an assignment {name}; choose another name.")
    number = 1 + max((int(match[1] or 0) for match in existing if match), default=0)
    number = number if wish == name else int(wish.partition("_")[0])
    public, private = (root / side / f"{number:02}_{name}" for side in ("assignments", "solutions"))
    if private.exists():
        raise UserError(f"{private} is in the way; move it, or choose another name.")
    return public, private


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def new_assignment(root: Path, name: str) -> tuple[Path, Path]:
    """Writes the example. Returns its public folder and its private one."""
    folders, name = folders_for(root, name), without_number(name)
    for part, folder in zip(("assignment", "solution"), folders, strict=True):
        for source in (_TEMPLATE / part).rglob("*.in"):
            text = read_text(source).replace("@NAME@", name)
            text = text.replace("@TITLE@", title_of(name))
            relative = str(source.relative_to(_TEMPLATE / part).with_suffix(""))
            write_atomically(folder / relative.replace("NAME", name), text)
    return folders


def refresh_headings(assignment: Assignment) -> Path | None:
    """Write the manifest's points and minutes into the handout. Returns its path if it changed."""
    from headwork.release.handout import read_handout

    path = assignment.public / "README.md"
    if not path.is_file():
        return None
    old = new = read_text(path)
    for name, section in read_handout(assignment).sections.items():
        # Only a heading that holds nothing else, so that none of the author's words are lost.
        bare = rf"(?m)^### +`{name}`(?: *\([^()\n]*about \d+ minutes\))? *$"
        new = re.sub(bare, section.partition("\n")[0], new)
    if new == old:
        return None
    write_atomically(path, new)
    return path
