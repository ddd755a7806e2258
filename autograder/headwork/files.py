"""Reading people's text, and writing files that are never seen half done."""

import codecs
import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from headwork.errors import UserError, full_disk

ENGINE = Path(__file__).resolve().parent
# The course that came with us is inside an installed package, or else atop the checkout.
BUILT_IN = ENGINE / "builtin" if ENGINE.parent.name != "autograder" else ENGINE.parents[1]
_MARKS = {  # UTF-32's begins like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode(data: bytes) -> str:
    """The text of a file as an editor or a spreadsheet saved it, with Unix line ends."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        text = data.decode(marked or "utf-8", "replace" if marked else "strict")
    except UnicodeDecodeError:
        text = data.decode("windows-1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """The text of a file that a user named."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}); check the path.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write beside the target and rename, so that a kill leaves the old file or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        os.replace(partial, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if full := full_disk(error, path):
            raise full from error
        raise


def copy_into(folder: Path, files: Mapping[str, Path]) -> None:
    """Whatever the umask, the copies can be read by any user who can reach the folder."""
    for place, source in files.items():
        target = folder / place
        for parent in reversed(Path(place).parents[:-1]):
            (folder / parent).mkdir(exist_ok=True)
            (folder / parent).chmod(0o755)
        shutil.copyfile(source, target)
        target.chmod(0o644)


def write_atomically(path: Path, data: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data.encode(errors="replace") if isinstance(data, str) else data)
