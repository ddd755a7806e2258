"""The files that every platform's grader carries."""

import importlib.metadata

import msgspec

from headwork import __version__
from headwork.course import Assignment
from headwork.course.folders import NOT_GRADING
from headwork.imports import LIBRARY, library_of
from headwork.platforms.bundle import FOLDER, FORMAT, LABEL, Label
from headwork.release.archive import engine_files, files_under

ROOMS = ("checks", "course", "grading", "intake", "platforms", "reports", "sandbox", "slips")


def bundle_files(assignment: Assignment, seed: int) -> dict[str, bytes]:
    label = Label(FORMAT, assignment.name, seed, __version__, importlib.metadata.version("torch"))
    files = {LABEL: msgspec.json.format(msgspec.json.encode(label)), **engine_files(ROOMS)}
    for home, folder in (
        ("assignments", assignment.public),
        ("solutions", assignment.staff_folder),
    ):
        for path in sorted([*folder.glob("*.py"), *folder.glob("*.toml")]):
            if path.name not in NOT_GRADING:
                files[f"course/{home}/{folder.name}/{path.name}"] = path.read_bytes()
    if library := library_of(assignment.public):
        files |= files_under(library, f"course/{LIBRARY}")
    return {f"{FOLDER}/{name}": data for name, data in files.items()}
