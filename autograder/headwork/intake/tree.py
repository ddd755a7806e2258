"""Folders, zip files and tar files as one kind of tree, read within limits.

Nothing is ever unpacked to disk, so no path in an archive can escape. Links are never followed.
"""

import contextlib
import functools
import gzip
import io
import os
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from headwork.errors import UserError
from headwork.intake import pictures, prose

MAX_FILE = 100 * 2**20  # one script, notebook or zip inside a submission
MAX_UNPACKED = 300 * 2**20  # all of these in one submission
MAX_CODE_FILES = 500  # scripts and notebooks in one submission
MAX_ENTRIES = 300_000  # in one zip or folder, counting what is ignored
MAX_TAR = 2 * 2**30  # a tar file has no index, so it is held in memory, unpacked
MAX_DOCUMENTS = 10  # that may hold written answers, in one submission
MAX_OFFERED_PICTURES = 1000  # among which theirs are sought
MAX_DEPTH = 3  # zips inside zips
NO_FILES = "Found no files"
EMPTY = "<folder>"  # the last part of an entry that stands for a folder

_TAR = re.compile(r"(?i)\.(tar|tar\.gz|tgz)$")
_ARCHIVE = re.compile(r"(?i)\.(zip|tar|tar\.gz|tgz)$")
_CODE = re.compile(r"(?i)\.(py|ipynb)(\.txt|\.json|\.html?)?$")  # browsers add a second ending
_ENDING = re.compile(r"(?i)(\.py|\.ipynb)?(\.tar)?\.[^.]*$")
_JUNK = {"__macosx", "__pycache__", "site-packages", "dist-packages", "node_modules", "conda-meta"}
_JUNK |= {"thumbs.db", "desktop.ini"}
_ENVIRONMENT_PARTS = ("bin", "Scripts", "lib", "lib64", "Lib", "include", "Include", "share", "etc")
_CHECKER_MARK = ("headwork", "sandbox", "wire.py")


@dataclass(frozen=True)
class Entry:
    """One file, not yet read."""

    path: PurePosixPath
    size: int
    read: Callable[[], bytes]
    link: bool = False

    def moved(self, path: PurePosixPath) -> "Entry":
        return Entry(path, self.size, self.read, self.link)


def entries_of(path: Path, skip: Path | None = None) -> list[Entry]:
    """The files in a folder or an archive, less the clutter."""
    if path.is_dir():
        return without_clutter(list(_walk(path, skip)))
    return unzipped(path, path.name)


def file_entry(path: Path) -> Entry:
    return Entry(PurePosixPath(path.name), path.stat().st_size, path.read_bytes)


def is_archive(name: str) -> bool:
    return bool(_ARCHIVE.search(name))


def is_work(path: PurePosixPath) -> bool:
    """Whether it is a script, a notebook, or an archive that may hold one."""
    return bool(_CODE.search(path.name)) or is_archive(path.name)


def without_ending(name: str) -> str:
    """``ada.py``, ``ada.ipynb.json`` and ``ada.tar.gz`` all give ``ada``."""
    return _ENDING.sub("", name)


def unzipped(source: Path | io.BytesIO, name: str, limit: int = MAX_TAR) -> list[Entry]:
    """The files in a zip, or in a tar file that unpacks to no more than ``limit`` bytes."""
    if _TAR.search(name):
        return without_clutter(_untarred(source, name, limit))
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise UserError(f"{name} is cut short or is not a zip file; get a fresh copy.") from error
    if len(archive.filelist) > MAX_ENTRIES:
        raise UserError(f"{name} holds more than {MAX_ENTRIES:,} files; zip only the work.")
    entries = []
    for member in archive.filelist:
        if path := _inside(_name_of(member), member.filename.endswith("/")):
            read = functools.partial(_read_member, archive, member, name)
            entries.append(Entry(path, member.file_size, read, _is_link(member)))
    return without_clutter(entries)


def code_files(entries: list[Entry]) -> tuple[dict[PurePosixPath, bytes], list[str]]:
    """One submission's scripts and notebooks, those in zips included, and notes on the rest.

    Written answers and their pictures come too.
    """
    files: dict[PurePosixPath, bytes] = {}
    notes: list[str] = []
    others: list[Entry] = []
    unpacked = count = 0
    for depth in range(MAX_DEPTH + 1):
        others += [e for e in entries if not is_work(e.path) and e.path.name != EMPTY]
        work = [entry for entry in entries if is_work(entry.path)]
        notes += filter(None, (_refusal(entry, depth) for entry in work))
        work, entries = [entry for entry in work if not _refusal(entry, depth)], []
        unpacked, count = unpacked + sum(entry.size for entry in work), count + len(work)
        if excess := _excess(unpacked, count):
            return {}, [f"The submission {excess}; hand in only the work."]
        share = MAX_UNPACKED // max(1, sum(bool(_TAR.search(e.path.name)) for e in work))
        for entry in work:
            try:
                if is_archive(entry.path.name):
                    inner = unzipped(io.BytesIO(entry.read()), entry.path.name, share)
                    folder = entry.path.parent / _ARCHIVE.sub("", entry.path.name)
                    entries += [e.moved(folder / e.path) for e in inner]
                else:
                    files[entry.path] = entry.read()
            except (UserError, OSError) as problem:
                notes.append(str(problem))
    if not files and not notes:
        names = sorted(entry.path.name for entry in others)
        found = f"Found only {', '.join(names[:5])}" if others else NO_FILES
        notes.append(f"{found}; the work must be a .py script or an .ipynb notebook.")
    return files | _prose_files(others, files), notes[:10]


def _prose_files(
    entries: list[Entry], code: dict[PurePosixPath, bytes]
) -> dict[PurePosixPath, bytes]:
    """One that is not read, such as a PDF or a huge picture, is there with no content."""
    entries = sorted(entries, key=lambda entry: (len(entry.path.parts), entry.path))
    answers = [e for e in entries if prose.is_answers_file(e.path, code)][:MAX_DOCUMENTS]
    if not answers and not any(map(prose.is_notebook, code.values())):
        return {}
    files = {e.path: b"" for e in [e for e in entries if prose.is_document(e.path)][:MAX_DOCUMENTS]}
    files |= _read_within(answers, prose.MAX_ANSWERS_FILE, prose.MAX_ANSWERS_FILE)
    offered = [entry for entry in entries if pictures.is_picture(entry.path)]
    by_path = {entry.path: entry for entry in offered[:MAX_OFFERED_PICTURES]}
    showing = list((files | code).items())[: 4 * MAX_DOCUMENTS] if by_path else []
    shown = dict.fromkeys(
        pictures.find(target, path, by_path)
        for path, data in showing
        if path in files or prose.is_notebook(data)
        for target in prose.pictures_named(data)
    )
    wanted = [by_path[path] for path in shown if path]
    return files | _read_within(wanted, pictures.MAX_PICTURE, pictures.MAX_IN_ALL)


def _read_within(entries: list[Entry], most: int, room: int) -> dict[PurePosixPath, bytes]:
    files = {entry.path: b"" for entry in entries}
    for entry in entries:
        if not entry.link and entry.size <= min(most, room):
            room -= entry.size
            with contextlib.suppress(UserError, OSError):
                files[entry.path] = entry.read() or b"\n"
    return files


def _refusal(entry: Entry, depth: int) -> str | None:
    name = entry.path.name
    if entry.link:
        return f"{name} is a link, which is not followed; hand in the file itself."
    if entry.size > MAX_FILE:
        return f"{name} is over {MAX_FILE >> 20} MB, so it was not read."
    if depth == MAX_DEPTH and is_archive(name):
        return f"{name} lies {MAX_DEPTH} zips deep, so it was not read."
    return None


def _excess(unpacked: int, count: int) -> str | None:
    if unpacked > MAX_UNPACKED:
        return f"unpacks to over {MAX_UNPACKED >> 20} MB"
    return f"has over {MAX_CODE_FILES} scripts and zips" if count > MAX_CODE_FILES else None


def _walk(root: Path, skip: Path | None) -> Iterator[Entry]:
    count = 0
    for folder, folders, files in os.walk(root):
        here = Path(folder)
        inside = PurePosixPath(*map(_normal, here.relative_to(root).parts))
        if "pyvenv.cfg" in files or "conda-meta" in folders:
            folders[:] = set(folders) - set(_ENVIRONMENT_PARTS)
        folders[:] = [n for n in folders if not is_junk(n) and (here / n).resolve() != skip]
        links = [name for name in folders if (here / name).is_symlink()]
        count += len(files) + 1
        if count > MAX_ENTRIES:
            raise UserError(f"{root} holds more than {MAX_ENTRIES:,} files; name a smaller folder.")
        if here != root:
            yield Entry(inside / EMPTY, 0, bytes)
        for name in (*files, *links):
            info = (here / name).lstat()
            special = not stat.S_ISREG(info.st_mode)
            yield Entry(inside / _normal(name), info.st_size, (here / name).read_bytes, special)


def without_clutter(entries: list[Entry]) -> list[Entry]:
    """Leave out hidden files, caches, virtual environments and a release's copy of the checker."""
    homes = {e.path.parent for e in entries if e.path.name == "pyvenv.cfg"}
    homes |= {e.path.parents[1] for e in entries if e.path.parent.name == "conda-meta"}
    marked = {home / part for home in homes for part in _ENVIRONMENT_PARTS}
    marked |= {e.path.parents[1] for e in entries if e.path.parts[-3:] == _CHECKER_MARK}
    kept = [
        entry
        for entry in entries
        if not any(map(is_junk, entry.path.parts))
        and not (marked and marked.intersection(entry.path.parents))
    ]
    # A folder with nothing but clutter in it may still be a student's.
    emptied = {e.path.parts[0] for e in entries if e.path.parts[1:]} - {
        e.path.parts[0] for e in kept
    }
    return kept + [
        Entry(PurePosixPath(top, EMPTY), 0, bytes) for top in sorted(emptied) if not is_junk(top)
    ]


def is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


def _inside(name: str, folder: bool) -> PurePosixPath | None:
    """An archive member's path, which never leads out of the archive."""
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    return PurePosixPath(*parts, *([EMPTY] if folder else [])) if parts else None


def _untarred(source: Path | io.BytesIO, name: str, limit: int) -> list[Entry]:
    entries, whole = [], io.BytesIO()
    with source.open("rb") if isinstance(source, Path) else source as file:
        # By content, since a browser may unpack the gzip layer and keep the name.
        stream = gzip.GzipFile(fileobj=file) if file.read(2) == b"\x1f\x8b" else file
        file.seek(0)
        try:
            while chunk := stream.read(2**20):
                whole.write(chunk)
                if whole.tell() > limit:
                    raise UserError(f"{name} unpacks to over {limit >> 20} MB; zip it instead.")
            whole.seek(0)
            archive = tarfile.TarFile(fileobj=whole)
            for count, member in enumerate(archive):
                if count == MAX_ENTRIES:
                    raise UserError(f"{name} holds more than {count:,} files; pack only the work.")
                if path := _inside(_normal(member.name), member.isdir()):
                    read = functools.partial(_read_tarred, archive, member, name)
                    link = not (member.isfile() or member.isdir())
                    entries.append(Entry(path, max(member.size, 0), read, link))
        except (tarfile.TarError, OSError, EOFError, ValueError, RecursionError, zlib.error) as e:
            raise UserError(f"{name} is cut short or is not a tar file; get a fresh copy.") from e
    return entries


def _read_tarred(archive: tarfile.TarFile, member: tarfile.TarInfo, name: str) -> bytes:
    try:
        stream = archive.extractfile(member) if member.isfile() else None
        return stream.read() if stream else b""
    except Exception as error:
        raise UserError(f"{member.name} in {name} is damaged; get a fresh copy.") from error


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so, and zipfile then reads them as cp437."""
    name = member.filename
    if not member.flag_bits & 0x800:
        unflagged = name.encode("cp437", errors="replace").decode(errors="replace")
        name = name if "\ufffd" in unflagged else unflagged
    return _normal(name.replace("\\", "/"))


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _is_link(member: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(member.external_attr >> 16)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> bytes:
    if member.flag_bits & 1:
        raise UserError(f"{name} has a password; zip it again without one.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile unpacks the other methods without a bound, whatever size the entry claims.
        raise UserError(f"{name} uses unusual compression; zip it again with default settings.")
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size)
    except Exception as error:
        raise UserError(f"{member.filename} in {name} is damaged; get a fresh copy.") from error
