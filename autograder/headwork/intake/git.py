"""Reading a git repository as data, within limits.

Only branches and objects are read. Hooks, filters, configuration, replacements and alternates are
never looked at, and no link is followed. That is why dulwich's own ``Repo`` is not used: it obeys
all of these, and unpacks an object of any size.
"""

import contextlib
import functools
import hashlib
import io
import re
import stat
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path, PurePosixPath
from typing import IO

from dulwich import objects, pack, refs
from dulwich.object_format import SHA1

from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.tree import MAX_ENTRIES, MAX_FILE, Entry, is_junk, without_clutter

MAX_RECORD = 16 * 2**20  # a commit, one folder's list of files, or a list of branches
MAX_NESTING = 40  # folders
MAX_DELTAS = 4095  # git's own limit on a chain of them
MAX_INFLATED = 4 * 2**30  # bytes, each time that a repository is opened
_SHA = re.compile(r"[0-9a-f]{40}")


class Unreadable(UserError):
    """A part of a repository is missing, damaged or too large."""


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    author: str  # name and address
    time: datetime  # when it was committed, by the committer's own clock and in their zone
    subject: str


@dataclass(frozen=True)
class _Pack:
    index: pack.PackIndex
    file: IO[bytes]


class Repository(contextlib.AbstractContextManager["Repository"]):
    def __init__(self, folder: Path) -> None:
        """``folder`` is the ``.git`` itself."""
        self._folder = folder.resolve()
        self._open = contextlib.ExitStack()
        self._inflated = 0

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def has(self, name: str) -> bool:
        return self._is_own(self._folder / name)

    def references(self) -> dict[str, str]:
        """``HEAD`` and the branches, each with its commit or the name that it points to."""
        found = {}
        with _as_unreadable("its list of branches"):
            lines = refs.read_packed_refs_with_peeled(io.BytesIO(self._record("packed-refs")))
            found = {decode(name): sha.decode() for sha, name, _ in lines}
            for path in (self._folder / "HEAD", *self._inside("refs", "**/*")):
                name = path.relative_to(self._folder).as_posix()
                if text := decode(self._record(name)).strip():
                    found[name] = text.removeprefix("ref:").strip()
        return found

    def cut_off(self) -> set[str]:
        """The commits whose parents a shallow clone has left out."""
        return set(decode(self._record("shallow")).split())

    def commit(self, sha: str) -> Commit:
        with _as_unreadable(f"commit {sha[:7]}"):
            parsed = objects.Commit.from_string(self._read(sha, b"commit", MAX_RECORD))
            zone = timezone(timedelta(seconds=parsed.commit_timezone))
            return Commit(
                sha,
                parsed.tree.decode(),
                tuple(parent.decode() for parent in parsed.parents),
                decode(parsed.author[:300]),
                # Through a zone's whole range, so that no later change of zone can overflow.
                datetime.fromtimestamp(min(max(parsed.commit_time, 0), 2**35), zone),
                decode((parsed.message or b"")[:300]).partition("\n")[0],
            )

    def files(self, commit: Commit) -> list[Entry]:
        """What the commit holds, less the clutter. A submodule counts as a link."""
        blobs, count = {}, 0
        listing = functools.cache(self._listing)
        pending = [(PurePosixPath(), commit.tree)]
        while pending:
            folder, tree = pending.pop()
            for name, mode, sha in listing(tree):
                if (count := count + 1) > MAX_ENTRIES:
                    raise Unreadable(f"it holds more than {MAX_ENTRIES:,} files")
                if not stat.S_ISDIR(mode):
                    blobs[folder / name] = sha, not stat.S_ISREG(mode)
                elif len(folder.parts) < MAX_NESTING:
                    pending.append((folder / name, sha))
        kept = without_clutter([Entry(path, 0, bytes) for path in blobs])
        size = functools.cache(self._size)
        return [
            Entry(path, size(sha), functools.partial(_contents, self._folder, sha, path), link)
            for path in sorted(entry.path for entry in kept if entry.path in blobs)
            for sha, link in [blobs[path]]
        ]

    def blob(self, sha: str) -> bytes:
        return self._read(sha, b"blob", MAX_FILE)

    def _listing(self, tree: str) -> list[tuple[str, int, str]]:
        with _as_unreadable("a folder's list of files"):
            items = objects.Tree.from_string(self._read(tree, b"tree", MAX_RECORD)).items()
        names = (unicodedata.normalize("NFC", decode(item.path)) for item in items)
        return [
            (name, item.mode, item.sha.decode())
            for name, item in zip(names, items, strict=True)
            if name and "/" not in name and not is_junk(name)
        ]

    # Objects

    def _read(self, sha: str, kind: bytes, limit: int) -> bytes:
        if found := self._packed(sha):
            data = self._undeltified(*found, limit)
        else:
            data = self._loose(sha, limit + 32).partition(b"\0")[2]
        self._spend(len(data))
        if hashlib.sha1(b"%b %d\0%b" % (kind, len(data), data)).hexdigest() != sha:
            raise ValueError("another object, or only a part of it")
        return data

    def _size(self, sha: str) -> int:
        """Without unpacking it. A damaged file is reported only if somebody reads it."""
        with contextlib.suppress(Unreadable), _as_unreadable(sha):
            if not (found := self._packed(sha)):
                return int(self._loose(sha, 32).partition(b"\0")[0].partition(b" ")[2])
            kind, size = _header(*found)
            if kind in pack.DELTA_TYPES and size <= MAX_FILE:
                return _size_after(b"".join(self._unpacked(*found, MAX_FILE).decomp_chunks))
            return size
        return 0

    def _loose(self, sha: str, most: int) -> bytes:
        if not self.has(name := f"objects/{sha[:2]}/{sha[2:]}"):
            raise KeyError(sha)
        with (self._folder / name).open("rb") as file:
            return zlib.decompressobj().decompress(file.read(2 * most + 2**12), most)

    def _packed(self, sha: str) -> tuple[_Pack, int] | None:
        if not _SHA.fullmatch(sha):
            raise KeyError(sha)
        for each in self._packs:
            with contextlib.suppress(KeyError):
                return each, each.index.object_offset(objects.ObjectID(sha.encode()))
        return None

    def _undeltified(self, source: _Pack, offset: int, limit: int) -> bytes:
        """A pack keeps most objects as changes to another, which may itself be kept so."""
        deltas: list[bytes] = []
        while (found := self._unpacked(source, offset, limit)).pack_type_num in pack.DELTA_TYPES:
            deltas.append(b"".join(found.decomp_chunks))
            if len(deltas) > MAX_DELTAS or _size_after(deltas[-1]) > limit:
                raise ValueError("too large")
            if isinstance(base := found.delta_base, int):
                offset -= base
            else:
                offset = source.index.object_offset(objects.RawObjectID(base or b""))
        data = b"".join(found.decomp_chunks)
        for delta in reversed(deltas):
            self._spend(_size_after(delta))
            data = b"".join(pack.apply_delta(data, delta))
        return data

    def _unpacked(self, source: _Pack, offset: int, limit: int) -> pack.UnpackedObject:
        if (size := _header(source, offset)[1]) > limit:
            raise ValueError("too large")
        self._spend(size)
        source.file.seek(offset)
        return pack.unpack_object(source.file.read, SHA1.hash_func, zlib_bufsize=2**13)[0]

    def _spend(self, size: int) -> None:
        self._inflated += size
        if self._inflated > MAX_INFLATED:
            raise ValueError("too large in all")

    @functools.cached_property
    def _packs(self) -> list[_Pack]:
        found = []
        for path in self._inside("objects/pack", "*.idx"):
            if self._is_own(path) and self._is_own(data := path.with_suffix(".pack")):
                with contextlib.suppress(Unreadable), _as_unreadable(path.name):
                    index = pack.load_pack_index(path, SHA1)
                    self._open.callback(index.close)
                    found.append(_Pack(index, self._open.enter_context(data.open("rb"))))
        return found

    # Files

    def _is_own(self, path: Path) -> bool:
        """A plain file, with no link on the way to it."""
        return path.is_file() and path.resolve() == path

    def _inside(self, name: str, pattern: str) -> list[Path]:
        folder = self._folder / name
        return sorted(folder.glob(pattern)) if folder.resolve() == folder else []

    def _record(self, name: str) -> bytes:
        if not self.has(name):
            return b""
        with _as_unreadable(name), (self._folder / name).open("rb") as file:
            return file.read(MAX_RECORD)


def _contents(folder: Path, sha: str, path: PurePosixPath) -> bytes:
    """No file stays open between reads, since a class may have a thousand repositories."""
    try:
        with Repository(folder) as repository, _as_unreadable(path.name):
            data = repository.blob(sha)
    except Unreadable as problem:
        raise UserError(f"In the repository, {problem}; clone it again.") from problem
    if data.startswith(b"version https://git-lfs.github.com/"):
        raise UserError(
            f"{path.name} is kept in Git LFS, which is not read; commit the file itself."
        )
    return data


def _header(source: _Pack, offset: int) -> tuple[int, int]:
    """The kind of a packed object, and the size that it claims."""
    source.file.seek(offset)
    start = io.BytesIO(source.file.read(10))
    first = start.read(1)[0]
    return first >> 4 & 7, first & 15 | (_number(start.read) << 4 if first & 128 else 0)


def _size_after(delta: bytes) -> int:
    """A delta begins with the size of its base, and then that of its result."""
    read = io.BytesIO(delta[:20]).read
    return [_number(read), _number(read)][1]


def _number(read: Callable[[int], bytes]) -> int:
    digits, _ = pack.take_msb_bytes(read)
    return sum((digit & 127) << 7 * place for place, digit in enumerate(digits))


@contextlib.contextmanager
def _as_unreadable(what: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # dulwich answers bad bytes with a dozen kinds
        raise Unreadable(f"{what} is missing, damaged or too large") from error
