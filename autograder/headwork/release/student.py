"""``student.zip``: the assignment's public folder, the starter and the checker."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import msgspec

from headwork.contents import (
    BROUGHT,
    CONTENTS,
    ORIGINALS,
    Contents,
    Originals,
    digest_of,
    fingerprint,
)
from headwork.course import Assignment, shipping
from headwork.course.manifest import manifest_text
from headwork.course.shipping import HANDOUT, LAB, MANIFEST, TESTS, Files
from headwork.files import BUILT_IN, decode
from headwork.grading.answers import PUBLIC_SEED, LiveAnswers
from headwork.grading.grader import Grader
from headwork.imports import LIBRARY, modules_needed
from headwork.intake.prose import ANSWERS
from headwork.release.archive import engine_files
from headwork.release.handout import handout_page, read_handout
from headwork.release.requirements import student_requirements
from headwork.release.starter import starter_files
from headwork.release.workflow import workflow_files

PUBLIC_FILES = (MANIFEST, *TESTS, LAB)  # those that mean something to the engine
ROOMS = (
    *("checks", "cli", "course", "grading", "intake"),
    *("labs", "reports", "sandbox", "slips", "student"),
)
PYTEST_INI = """\
[pytest]
testpaths = test_public.py brought
timeout = 20
addopts = --tb=short --import-mode=importlib
"""
CONFTEST = '''\
"""Gives the public tests their ``check`` and ``draw`` fixtures."""

pytest_plugins = ["headwork.student.plugin"]
'''


def student_files(
    assignment: Assignment,
    say: Callable[[str], None] = lambda remark: None,
    recorded: Collection[str] | None = None,
    *,
    workflow: bool = False,
) -> dict[str, bytes]:
    """``say`` is told of each file in the assignment's folder that stays behind.

    An audit has only some exercises ``recorded``.
    """
    handout, copied = read_handout(assignment), _copied(assignment)
    contents = Contents(
        given={place: digest_of(path) for place, path in assignment.given_files.items()},
        tests=tuple(tests for tests, _, _ in assignment.tests),
    )
    texts = {
        **starter_files(assignment),
        HANDOUT: handout.markdown,
        "handout.html": handout_page(assignment, handout),
        "requirements.txt": student_requirements(),
        "requirements-lab.txt": "".join(f"{r}\n" for r in assignment.manifest.lab_requirements),
        "pytest.ini": PYTEST_INI,
        "conftest.py": CONFTEST,
    }
    if assignment.mix or assignment.questions:  # it must stand alone, and hold no rubric
        texts[MANIFEST] = manifest_text(assignment.manifest)
    made = {
        **{name: text.encode() for name, text in texts.items()},
        assignment.recordings_path.name: _record(assignment, recorded),
        CONTENTS: msgspec.json.encode(contents),
        **engine_files(ROOMS),
        **(workflow_files() if workflow else {}),
    }
    for place, path in shipping.files_in(assignment.public).items():
        if place not in copied:
            say(f"{path} looks like the staff's, so students do not get it.")
        elif place in made and place not in (HANDOUT, MANIFEST):
            say(f"{path} is left out, since the release has a {place} of its own.")
    files = {
        **{place: path.read_bytes() for place, path in copied.items()},
        **{name: handout.picture(name) for name in handout.attachments},
        **made,
    }
    sources = [*copied.values(), *(a.solution_path for a in (assignment, *assignment.sources))]
    edited = max(int(path.stat().st_mtime) for path in sources if path.is_file())
    return files | {ORIGINALS: msgspec.json.encode(_originals(assignment, files, edited))}


def _originals(assignment: Assignment, files: Mapping[str, bytes], edited: int) -> Originals:
    code = [f"{assignment.name}.py", *(p for p in assignment.given_files if p.endswith(".py"))]
    cells = json.loads(files[f"{assignment.name}.ipynb"])["cells"]
    return Originals(
        edited=edited,
        files={place: fingerprint(data) for place, data in files.items()},
        texts={place: decode(files[place]) for place in (*code, ANSWERS) if place in files},
        cells={cell["id"]: fingerprint("".join(cell["source"]).strip()) for cell in cells},
    )


def _copied(assignment: Assignment) -> Files:
    files = _with_library(
        shipping.public_files(assignment.public, assignment.name), assignment.public
    )
    # Courses may import the built-in library by its old name.
    for path in modules_needed(shipping.code_in(files), BUILT_IN / LIBRARY, "headwork.labs"):
        files[f"headwork/labs/{path.name}"] = path
    sources = {each.public: each for each in assignment.sources}
    for tests, public, _ in assignment.tests[1:]:
        theirs = shipping.public_files(public, sources[public].name)
        theirs = {p: path for p, path in theirs.items() if p not in (MANIFEST, HANDOUT, LAB)}
        theirs = _with_library(shipping.without_documents(theirs, ()), public)
        files |= {f"{BROUGHT}/{tests.origin}/{place}": path for place, path in theirs.items()}
    return assignment.given_files | files


def _with_library(files: Files, public: Path) -> Files:
    return files | shipping.library_files(public, shipping.code_in(files))


def _record(assignment: Assignment, only: Collection[str] | None) -> bytes:
    if only is not None and not only:
        with assignment.surroundings:
            return LiveAnswers(assignment).recordings()
    grader = Grader(assignment, PUBLIC_SEED, None, public_only=True)
    grader.cases = {n: cases for n, cases in grader.cases.items() if only is None or n in only}
    grader.check_solution()
    assert isinstance(grader.answers, LiveAnswers)
    return grader.answers.recordings()
