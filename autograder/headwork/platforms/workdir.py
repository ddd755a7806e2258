"""Grading inside the folder that Otter works in, without importing Otter."""

import shutil
import subprocess
import sys
from pathlib import Path

from headwork.platforms.bundle import IN_OTTER_ZIP, closed_to_others

HANDED_IN, RESULT = "handed_in", "results/headwork.json"
# In a new process, so that the bundle's own engine grades even where another is installed.
_GRADE = """
import sys
from pathlib import Path
bundle, submission, output = map(Path, sys.argv[1:])
sys.path.insert(0, str(bundle))
from headwork.platforms.bundle import open_bundle
from headwork.result import save_result
save_result(open_bundle(bundle).grade(submission), output)
"""


def put_aside(root: Path, keep: tuple[str, ...] = ()) -> None:
    """Move the student's files out of Otter's way. It would unpickle a ``.OTTER_LOG``."""
    aside = root / HANDED_IN
    aside.mkdir()
    for path in list((root / "submission").iterdir()):
        if path.name not in keep:
            shutil.move(path, aside / path.name)


def grade_handed_in(root: Path, folder: str = HANDED_IN) -> None:
    """Grade the files that were put aside, or those in ``folder``, and write ``RESULT``."""
    with closed_to_others(root):
        subprocess.run(grading_command(root, folder), check=True, cwd=root)


def grading_command(root: Path, folder: str = HANDED_IN) -> list[str | Path]:
    paths = root / "source" / IN_OTTER_ZIP, root / folder, root / RESULT
    return [sys.executable, "-P", "-c", _GRADE, *paths]
