"""Changing many files as one step, which can be taken back.

A backup is a folder with the earlier version of each file, and a record that is written before any
file changes. It is hidden, so that no check and no grader takes an old copy for the work.
"""

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from headwork.contents import ORIGINALS, fingerprint
from headwork.errors import UserError, require_format
from headwork.files import write_atomically
from headwork.student.update.releases import CHECKER, is_inside

FORMAT = 1
BACKUPS = ".headwork/backups"
RECORD = ".update.json"
Changes = Mapping[str, bytes | None]
"""What each file is to hold. None removes it."""


class Record(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    written: dict[str, str | None]  # each file's new fingerprint; None if it was removed
    finished: bool = False


def contents_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def backups_in(folder: Path) -> list[Path]:
    """The newest first."""
    found = [path.parent for path in (folder / BACKUPS).glob(f"*/{RECORD}")]
    return sorted((p for p in found if p.name.isdecimal()), key=lambda path: -int(path.name))


def apply(folder: Path, changes: Changes) -> Path:
    """Returns the backup. If a file cannot be written, all are put back."""
    taken = [int(p.name) for p in (folder / BACKUPS).glob("*") if p.name.isdecimal()]
    backup = folder / BACKUPS / str(max(taken, default=0) + 1)
    write_atomically(folder / BACKUPS / ".gitignore", "*\n")
    for place in changes:
        if (data := contents_of(folder / place)) is not None:
            write_atomically(backup / place, data)
    record = Record(written={place: _mark(data) for place, data in changes.items()})
    write_atomically(backup / RECORD, msgspec.json.encode(record))
    try:
        _write(folder, changes)
    except (OSError, UserError, KeyboardInterrupt) as error:
        roll_back(folder)
        if not isinstance(error, OSError):
            raise
        raise UserError(
            f"Cannot write {error.filename2 or error.filename} ({error.strerror}), so nothing was "
            f"changed; close any program that has it open, and run this again."
        ) from error
    write_atomically(backup / RECORD, msgspec.json.encode(structs.replace(record, finished=True)))
    return backup


def roll_back(folder: Path) -> bool:
    """Take back a step that was cut off, if there is one. Files edited since then stay."""
    backup = next(iter(backups_in(folder)), None)
    if backup is None or (record := _record(backup)).finished:
        return False
    earlier = _earlier(backup, record)
    now = {place: contents_of(folder / place) for place in earlier}
    ours = {p for p in earlier if _mark(now[p]) == record.written[p] and now[p] != earlier[p]}
    _write(folder, {place: earlier[place] for place in ours})
    (backup / RECORD).unlink()
    if all(place in ours or now[place] == earlier[place] for place in earlier):
        shutil.rmtree(backup, ignore_errors=True)
    return True


def last_step_reversed(folder: Path) -> tuple[Changes, list[str]]:
    """And the files that have been edited since that step."""
    if not (backups := backups_in(folder)):
        raise UserError(f"{folder} has no backup, so there is no update to undo.")
    record = _record(backups[0])
    earlier = _earlier(backups[0], record)
    return earlier, [p for p in earlier if _mark(contents_of(folder / p)) != record.written[p]]


def _record(backup: Path) -> Record:
    try:
        record = msgspec.json.decode((backup / RECORD).read_bytes(), type=Record)
    except msgspec.DecodeError as error:
        raise UserError(f"{backup / RECORD} is damaged; delete it, and run this again.") from error
    require_format(backup / RECORD, record.format, FORMAT)
    return record


def _earlier(backup: Path, record: Record) -> dict[str, bytes | None]:
    return {place: contents_of(backup / place) for place in record.written if is_inside(place)}


def _mark(data: bytes | None) -> str | None:
    return None if data is None else fingerprint(data)


def _write(folder: Path, changes: Changes) -> None:
    """In the order that keeps the checker able to start, and the old release known, the longest."""

    def turn(place: str) -> tuple[bool, bool, bool, bool]:
        exists = (folder / place).exists()
        return place == ORIGINALS, place.startswith(CHECKER), changes[place] is None, exists

    for place in sorted(changes, key=turn):
        path = folder / place
        # Python trusts its cache if the size and the second are the same.
        for cached in path.parent.glob("__pycache__/*.pyc") if path.suffix == ".py" else ():
            if cached.name.startswith(f"{path.stem}."):
                cached.unlink()
        if (data := changes[place]) is not None:
            write_atomically(path.resolve(), data)  # a link to the student's file stays a link
            continue
        path.unlink(missing_ok=True)
        for parent in Path(place).parents[:-1]:  # an empty folder could still be imported
            for empty in (folder / parent / "__pycache__", folder / parent):
                with contextlib.suppress(OSError):
                    empty.rmdir()
