"""The JSON files in which an output folder remembers things between runs."""

from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from headwork.errors import UserError, require_format
from headwork.files import write_atomically

Record = TypeVar("Record", bound=Struct)


class _Stamp(Struct):
    format: int


def load_record(path: Path, kind: type[Record], newest: int, then: str) -> Record:
    """The format is read first, since a newer file is not a damaged one.

    ``then`` says what follows once a damaged file has been deleted.
    """
    data = path.read_bytes()
    try:
        require_format(path, msgspec.json.decode(data, type=_Stamp).format, newest)
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is damaged ({error}); delete it, and {then}.") from error


def save_record(path: Path, record: Struct) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(record), indent=1))
