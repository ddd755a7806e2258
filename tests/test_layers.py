"""The engine is built as docs/grading.md says."""

import ast
import re
from importlib.util import resolve_name

import pytest
import torch

from headwork.files import ENGINE

from support import COURSE, ROOT

PAGE = (ROOT / "docs/grading.md").read_text(encoding="utf-8")


def table(heading):
    rows = PAGE[PAGE.index(heading) :].partition("\n\n")[0].split("\n")[2:]
    return [[re.findall(r"`(\w+)`", cell) for cell in row.strip("|").split("|")] for row in rows]


ROWS = [set(rooms) for _, rooms in table("| Row | Rooms |")]
SIDEWAYS = set(re.findall(r"`(\w+)`\s+uses\s+`(\w+)`", PAGE))


def files_of(room):
    return [*(ENGINE / room).rglob("*.py"), *ENGINE.glob(f"{room}.py")]


def rooms_imported(source, package):
    """However and wherever the import is written."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{home}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("headwork.")} - {"__version__"}


@pytest.mark.parametrize(
    "source",
    ["import os, headwork.cli", "from headwork import cli", "def f():\n    from ..cli import x"],
)
def test_every_way_to_import_is_seen(source):
    assert rooms_imported(source, "headwork.grading") == {"cli"}


@pytest.mark.parametrize("room", sorted(set().union(*ROWS)))
def test_a_room_imports_only_from_below(room):
    row = next(number for number, rooms in enumerate(ROWS) if room in rooms)
    allowed = {room, *(to for start, to in SIDEWAYS if start == room)}.union(*ROWS[row + 1 :])
    assert files_of(room)
    for file in files_of(room):
        package = ".".join(file.parent.relative_to(ENGINE.parent).parts)
        assert rooms_imported(file.read_text(encoding="utf-8"), package) <= allowed, file


def test_every_room_has_a_row():
    rooms = {path.stem for path in ENGINE.iterdir() if path.suffix == ".py" or path.is_dir()}
    assert {room for room in rooms if not room.startswith("_")} == set().union(*ROWS)


def test_a_submissions_way_names_real_rooms_and_classes():
    for _, rooms, _, forms in table("| Step | Room |"):
        assert set(rooms) <= set().union(*ROWS)
        for form in forms:
            assert any(f"\nclass {form}" in file.read_text("utf-8") for file in files_of("."))


def test_no_code_below_the_face_knows_an_exercise_by_name():
    names = {name for each in COURSE.assignments.values() for name in each.exercises if "_" in name}
    names -= set(dir(torch.nn.functional))
    for room in set().union(*ROWS[1:]):
        for file in files_of(room):
            nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
            assert not names & {n.value for n in nodes if isinstance(n, ast.Constant)}, file
