"""No import runs upward, and the engine knows no assignment by name."""

import re

import pytest

from headwork.files import ENGINE

ROWS = [
    {"cli", "__main__"},
    {"draft"},
    {"student", "batch", "audit", "release", "platforms", "labs"},
    {"grading", "reports"},
    {"course", "intake", "checks", "sandbox", "slips", "result"},
    {"contents", "files", "imports", "literals", "program", "trace"},
    {"errors", "__init__"},
]
SIDEWAYS = {("audit", "release"), ("release", "platforms"), ("__main__", "cli")}


@pytest.mark.parametrize("room", sorted(set().union(*ROWS)))
def test_a_room_imports_only_from_below(room):
    row = next(number for number, rooms in enumerate(ROWS) if room in rooms)
    allowed = {room, *(to for start, to in SIDEWAYS if start == room)}.union(*ROWS[row + 1 :])
    files = [*(ENGINE / room).glob("*.py"), *ENGINE.glob(f"{room}.py")]
    assert files
    for file in files:
        code = re.sub(r"(?s)(\"\"\"|''').*?\1", "", file.read_text(encoding="utf-8"))
        assert set(re.findall(r"(?m)^ *(?:from|import) headwork\.(\w+)", code)) <= allowed, file


def test_every_room_has_a_row():
    rooms = {path.stem for path in ENGINE.iterdir() if path.suffix == ".py" or path.is_dir()}
    assert rooms - {"__pycache__"} == set().union(*ROWS)
