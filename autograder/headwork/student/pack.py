"""``headwork pack``: the work, its modules and the written answers, as one file to hand in."""

import contextlib
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from headwork.errors import UserError
from headwork.files import replacing, write_atomically
from headwork.grading.questions import answers_in
from headwork.intake.programs import Work
from headwork.intake.prose import ANSWERS, is_answers_file
from headwork.intake.tree import is_archive
from headwork.result import Result
from headwork.student.workspace import Workspace

LARGE_UPLOAD = 5 * 2**20


def pack(
    workspace: Workspace, work: Work, unsaved: Mapping[str, bytes] | None = None
) -> tuple[Path, list[str]]:
    """The zip file, and the names in it. ``unsaved`` has the files that are on no disk."""
    if workspace.path.is_file() and is_archive(workspace.path.name):
        raise UserError(f"{workspace.path} is packed already; name your script or notebook.")
    target = workspace.folder / f"{workspace.assignment.name}-submission.zip"
    files = dict(unsaved or {})
    for name, _ in work.code:
        if name not in files and (workspace.folder / name).is_file():
            files[name] = (workspace.folder / name).read_bytes()
    for path in _written(workspace, work, whole=not unsaved):
        files.setdefault(str(path), work.files[path])
    with (
        replacing(target) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as zipped,
    ):
        for name, data in files.items():
            zipped.writestr(name, data)
    return target, list(files)


def _written(workspace: Workspace, work: Work, whole: bool) -> list[PurePosixPath]:
    """The answers and their pictures. An empty answers file says that none was written, so it
    goes along only if the zip is the ``whole`` of the work.
    """
    answers = answers_in(work, workspace.assignment).values()
    empty = [path for path in work.files if is_answers_file(path)] if answers and whole else []
    return [*(path for answer in answers for path in answer.files), *empty]


def upload_advice(result: Result, target: Path, names: Sequence[str]) -> str:
    unfinished = ", ".join(each.name for each in result.exercises if not each.passed)
    caveat = f"Not passing yet: {unfinished}. You can still hand this in.\n" if unfinished else ""
    if unanswered := ", ".join(each.name for each in result.questions if not each.answered):
        caveat += f"Not answered yet: {unanswered}. Write in {ANSWERS}, or in the notebook.\n"
    if (size := target.stat().st_size) > LARGE_UPLOAD:
        caveat += (
            f"It takes {size / 2**20:.1f} MB, and PrairieLearn accepts {LARGE_UPLOAD >> 20} at "
            f"most. Clear the notebook's outputs, save, and pack again.\n"
        )
    return f"{caveat}Upload {target.resolve()}\nIt holds {', '.join(names)}."


def remember_unsaved(notebook: Path, names: Sequence[str]) -> None:
    """A terminal cannot see a kernel, so the kernel leaves word of what it alone has."""
    if names:
        write_atomically(_word_on(notebook), ", ".join(names))
    else:
        _word_on(notebook).unlink(missing_ok=True)


def unsaved_warnings(folder: Path, packed: Sequence[str]) -> Iterator[str]:
    for notebook in sorted(folder.glob("[!.]*.ipynb")):
        saved, names = notebook.stat().st_mtime, ""
        with contextlib.suppress(OSError):
            if _word_on(notebook).stat().st_mtime >= saved:
                names = _word_on(notebook).read_text(encoding="utf-8")
        if names:
            yield f"{notebook.name} has unsaved work on {names}; save it, and pack again."
        elif notebook.name in packed:
            when = time.strftime("%d %b at %H:%M", time.localtime(saved))
            yield f"{notebook.name} was last saved on {when}; any later change is not in the zip."


def _word_on(notebook: Path) -> Path:
    return notebook.parent / ".headwork" / f"{notebook.name}.unsaved"
