"""Reading people's text, and writing files that are never seen half done."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from headwork.errors import UserError, full_disk

ENGINE = Path(__file__).resolve().parent
# The course that came with us is inside an installed package, or else atop the checkout.
BUILT_IN = ENGINE / "builtin" if ENGINE.parent.name != "autograder" else ENGINE.parents[1]


def decode(data: bytes) -> str:
    """The text of a file as an editor or a spreadsheet saved it, with Unix line ends."""
    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns about an empty file
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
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


def write_atomically(path: Path, data: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data.encode(errors="replace") if isinstance(data, str) else data)
