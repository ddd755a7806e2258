"""Updating a folder or taking the update back, and telling the student what was done.

All of this package is imported before a file is written, since it is among the files replaced.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from headwork.contents import BROUGHT, CONTENTS, ORIGINALS
from headwork.course.folders import MANIFEST, RECORDINGS_SUFFIX
from headwork.errors import UserError
from headwork.student.pack import unsaved_warnings
from headwork.student.update import backups
from headwork.student.update.plan import Plan
from headwork.student.update.releases import CHECKER, Release, read_release

MAX_LISTED = 12
REOPEN = (
    "If {} is open, close it without saving and open it again; restart a notebook's kernel. "
    "If you save the old version over it, run update again."
)
_CUT_OFF = "The last update was cut off, and has been taken back."


def update(folder: Path, source: Path, *, restore: bool = False, force: bool = False) -> list[str]:
    """Returns the lines to show."""
    folder, release = _release_folder(folder), read_release(source)
    _require_successor(folder, source, release)
    said = [_CUT_OFF] if backups.roll_back(folder) else []
    plan = Plan(folder, release, restore)
    if not plan.changes.keys() - {ORIGINALS} and (plan.originals or not release.originals):
        same = f"You already have this release of {release.name}, so nothing was changed."
        hint = [] if restore else ["To put back given code that you have changed, add --restore."]
        return [*said, same, *hint, *(f"! {warning}" for warning in plan.warnings)]
    if not force:
        _refuse_if_unwise(folder, source, release, plan)
    report = list(_report(folder, release, plan))
    backup = backups.apply(folder, plan.changes)
    return [
        *said,
        *report,
        f"The earlier versions are in {backup}",
        "To go back: python -m headwork update --undo",
        "Next: python -m headwork check",
    ]


def undo(folder: Path) -> list[str]:
    """It is itself a step with a backup, so work done since the update is not lost."""
    folder = _release_folder(folder)
    if backups.roll_back(folder):
        return [_CUT_OFF]
    changes, edited = backups.last_step_reversed(folder)
    backup = backups.apply(folder, changes)
    since = [f"! Your later work on {_listed(edited)} is now only in the backup."] if edited else []
    return [
        "The files are as they were before the last update or undo.",
        *since,
        f"The versions that this replaced are in {backup}",
    ]


def _release_folder(start: Path) -> Path:
    start = start.resolve()
    for folder in (start, *start.parents) if start.is_dir() else ():
        if (folder / CHECKER).is_dir() and any(folder.glob(f"*{RECORDINGS_SUFFIX}")):
            return folder
    raise UserError(
        f"{start} is not an unpacked student release; run this in the folder with your work, "
        f"or name that folder with --folder."
    )


def _require_successor(folder: Path, source: Path, release: Release) -> None:
    if not (folder / f"{release.name}{RECORDINGS_SUFFIX}").is_file():
        ours = min(folder.glob(f"*{RECORDINGS_SUFFIX}")).stem
        raise UserError(
            f"{source} is a release of {release.name}, and this folder is for {ours}; "
            f"unpack it in a folder of its own."
        )
    if source.resolve() == folder:
        raise UserError(
            f"{source} is the folder to be updated; give the new zip, or name the folder with "
            f"your work with --folder."
        )


def _refuse_if_unwise(folder: Path, source: Path, release: Release, plan: Plan) -> None:
    new, now = release.originals, plan.originals
    if now and (not new or (new in plan.earlier and new.edited < now.edited)):
        raise UserError(
            f"{source} is older than the release in this folder; give the newest student.zip, "
            f"or add --force."
        )
    for warning in unsaved_warnings(folder, ()):
        if (notebook := warning.partition(" has unsaved")[0]) in plan.changes:
            raise UserError(
                f"{notebook} had unsaved work at its last check; save and close it, and run this "
                f"again, or add --force."
            )


def _report(folder: Path, release: Release, plan: Plan) -> Iterator[str]:
    yield f"Updated {release.name}. Your answers are kept."
    work = [place for place in plan.merged if place in plan.changes]
    others = [p for p in plan.changes if p not in (*work, ORIGINALS, CONTENTS)]
    rows = {
        "New exercises": plan.added,
        "No longer graded": plan.dropped,
        **{f"Changed in {place}": plan.merged[place] or ["comments"] for place in work},
        "Added": [_kind(p) for p in others if not (folder / p).exists() and _kind(p) == p],
        "Replaced": [
            _kind(p) for p in others if _kind(p) != p or ((folder / p).exists() and plan.changes[p])
        ],
        "Removed": [p for p in others if plan.changes[p] is None and _kind(p) == p],
    }
    yield from (f"  {title}: {_listed(names)}" for title, names in rows.items() if names)
    yield from (f"! {warning}" for warning in plan.warnings)
    if plan.originals and release.originals and release.originals.edited < plan.originals.edited:
        yield "! This release's files are older than yours were. If it is the wrong zip, go back."
    if "requirements.txt" in plan.changes:
        yield "! The requirements have changed; run: pip install -r requirements.txt"
    if work:
        yield f"! {REOPEN.format(' or '.join(work))}"


def _kind(place: str) -> str:
    """Files that mean nothing to a student are named together."""
    if place.startswith(CHECKER):
        return "the checker"
    tests = place.startswith(f"{BROUGHT}/") or place.endswith(RECORDINGS_SUFFIX)
    return "the tests' data" if tests else "the points and hints" if place == MANIFEST else place


def _listed(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more
