"""``autograder.zip``, made by Otter's own generator."""

import contextlib
import json
import sys
import tempfile
import zipfile
from pathlib import Path

from headwork.course import Assignment
from headwork.files import write_atomically
from headwork.platforms.bundle import FOLDER
from headwork.release.archive import zipped
from headwork.release.bundle import bundle_files
from headwork.release.questions import MARKING_GUIDE, marking_guide
from headwork.release.requirements import platform_requirements

# Otter fails on an empty tests/ folder. The plugin replaces this test's result.
_PLACEHOLDER = 'OK_FORMAT = False\nname = "headwork"\n'
_RUN_OTTER = f'''\
"""Runs Otter with the Headwork engine that this bundle carries."""

import sys
from pathlib import Path

source = Path(__file__).resolve().parent
sys.path.insert(0, str(source / "files" / "{FOLDER}"))

from headwork.platforms.gradescope import main

if __name__ == "__main__":
    main(source.parent)
'''
# Steps of Otter's setup.sh that we leave out. The first has conda solve the environment again, over
# what pip has pinned. The second downloads a browser, for PDF files that we never make.
_UNWANTED_STEPS = ("nb_conda_kernels", "playwright")
_VERIFY = """
# A failed install must fail the build, and not every submission.
mamba run -n otter-env python -c \\
    "import ipykernel, landlockpy, msgspec, otter, pytest, seccompy, torch"
"""


def autograder_zip(assignment: Assignment, seed: int, home: str = "/autograder") -> bytes:
    """``home`` is where the platform unpacks it."""
    from otter.generate import main as generate

    config = {
        "autograder_dir": home,
        "plugins": ["headwork.platforms.otter.HeadworkPlugin"],
        "show_hidden": assignment.manifest.hidden_results != "hidden",
        "force_public_test_summary": True,
        "logo": False,
        "print_summary": False,
    }
    inputs = bundle_files(assignment, seed) | {
        "tests/headwork.py": _PLACEHOLDER.encode(),
        "otter_config.json": json.dumps(config).encode(),
        "requirements.txt": platform_requirements("ipykernel", "otter-grader").encode(),
    }
    # The generator takes files only from below the working folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, data in inputs.items():
            write_atomically(Path(name), data)
        generate(
            files=[FOLDER],
            overwrite_requirements=True,
            python_version="{}.{}".format(*sys.version_info),
        )
        with zipfile.ZipFile("autograder.zip") as made:
            files = {name: made.read(name) for name in sorted(made.namelist())}
    files["run_otter.py"] = _RUN_OTTER.encode()
    files["setup.sh"] = _setup(files["setup.sh"].decode()).encode()
    if assignment.questions:
        files[MARKING_GUIDE] = marking_guide(assignment).encode()
    return zipped(files)


def _setup(otters: str) -> str:
    lines = otters.splitlines(keepends=True)
    kept = [line for line in lines if not any(step in line for step in _UNWANTED_STEPS)]
    return "".join(kept) + _VERIFY
