"""Zip files, and the copy of the engine that travels in them."""

import io
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

from headwork.files import ENGINE


def files_under(folder: Path, prefix: str) -> dict[str, bytes]:
    return {
        f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def engine_files(rooms: Collection[str]) -> dict[str, bytes]:
    files = {f"headwork/{path.name}": path.read_bytes() for path in sorted(ENGINE.glob("*.py"))}
    for room in rooms:
        files |= files_under(ENGINE / room, f"headwork/{room}")
    return files


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes. Scripts stay executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
