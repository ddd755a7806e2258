"""``headwork pack``: the work and the modules it imports, as one file to hand in."""

import zipfile
from pathlib import Path

from headwork.errors import UserError
from headwork.files import replacing
from headwork.intake.programs import Work
from headwork.student.workspace import Workspace


def pack(workspace: Workspace, work: Work) -> tuple[Path, list[str]]:
    """The zip file, and the names in it."""
    if workspace.path.suffix.lower() == ".zip":
        raise UserError(f"{workspace.path} is packed already; name your script or notebook.")
    target = workspace.folder / f"{workspace.assignment.name}-submission.zip"
    names = [name for name, _ in work.code if (workspace.folder / name).is_file()]
    with (
        replacing(target) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as zipped,
    ):
        for name in names:
            zipped.writestr(name, (workspace.folder / name).read_bytes())
    return target, names
