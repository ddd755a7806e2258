"""A scratch folder in memory, for a process that may write no real file.

A student who keeps a log or saves an array should score the same with Landlock and without. This is
a convenience and no defence: what gets round it is refused by the kernel.
"""

import builtins
import io
import os
from typing import Any


def install(scratch: str) -> None:
    """From now on, ``open`` keeps what is written under ``scratch`` in this process."""
    real_open = io.open
    contents: dict[str, bytes] = {}

    def open_in_memory(
        file: Any,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        closefd: bool = True,
        opener: Any = None,
    ) -> Any:
        path = "" if isinstance(file, int) else os.path.abspath(os.fsdecode(file))
        ours = path == os.devnull or path.startswith(scratch + os.sep)
        if not ours or ("r" in mode and "+" not in mode and path not in contents):
            return real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)
        stream = _File({} if path == os.devnull else contents, path, mode)
        return stream if "b" in mode else io.TextIOWrapper(stream, encoding, errors, newline)

    builtins.open = io.open = open_in_memory
    # These libraries make a folder for their caches as they are imported, unless it exists.
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=scratch, MPLCONFIGDIR=scratch)


class _File(io.BytesIO):
    def __init__(self, contents: dict[str, bytes], path: str, mode: str) -> None:
        super().__init__(b"" if "w" in mode or "x" in mode else contents.get(path, b""))
        self.name, self._mode = path, mode
        self._contents = contents
        self.seek(0, os.SEEK_END if "a" in mode else os.SEEK_SET)
        self.flush()

    def writable(self) -> bool:
        return "r" not in self._mode or "+" in self._mode

    def flush(self) -> None:
        if self.writable() and not self.closed:
            self._contents[self.name] = self.getvalue()

    def close(self) -> None:
        self.flush()
        super().close()

    def __del__(self) -> None:
        self.close()
