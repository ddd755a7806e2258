"""The files that every platform's grader carries."""

import importlib.metadata

import msgspec

from headwork import __version__
from headwork.course import Assignment
from headwork.platforms.bundle import FOLDER, FORMAT, LABEL, Label
from headwork.release.archive import engine_files

ROOMS = ("checks", "course", "grading", "intake", "platforms", "reports", "sandbox", "slips")


def bundle_files(assignment: Assignment, seed: int) -> dict[str, bytes]:
    label = Label(FORMAT, assignment.name, seed, __version__, importlib.metadata.version("torch"))
    files = {LABEL: msgspec.json.format(msgspec.json.encode(label)), **engine_files(ROOMS)}
    files |= {
        f"course/{name}": path.read_bytes() for name, path in assignment.grading_files.items()
    }
    return {f"{FOLDER}/{name}": data for name, data in files.items()}
