"""The files around an assignment's code, for the times when it runs in our own process."""

import contextlib
import importlib
import os
import shutil
import sys
import tempfile
import weakref
from pathlib import Path
from types import ModuleType

from headwork.course.shipping import Files, modules_in
from headwork.files import copy_into
from headwork.imports import take_modules


class Surroundings:
    """Inside this context, code imports and opens the given files as it would in a release.

    Two assignments may each have a ``helpers.py``, so a course's modules are put away in between.
    A release's stay, since a student's notebook has imported them too.
    """

    def __init__(self, files: Files, folder: Path | None, *, put_away: bool) -> None:
        """``folder`` has the files at their own paths. Without one, a copy is made."""
        if folder is None:
            folder = Path(tempfile.mkdtemp(prefix="headwork-given-")).resolve()
            weakref.finalize(self, _remove, folder, os.getpid())
            copy_into(folder, files)
        self.folder = folder
        self._names = modules_in(files) if put_away else ()
        self._modules: dict[str, ModuleType] = {}
        self._depth = 0
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> None:
        if not self._depth:
            self._undo.enter_context(contextlib.chdir(self.folder))
            self._undo.callback(self._leave, take_modules(self._names), sys.dont_write_bytecode)
            sys.modules.update(self._modules)
            sys.path.insert(0, str(self.folder))
            sys.dont_write_bytecode = True
            if self._names and not self._modules:
                importlib.invalidate_caches()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._undo.close()

    def _leave(self, others: dict[str, ModuleType], bytecode: bool) -> None:
        self._modules = take_modules(self._names)
        sys.modules.update(others)
        sys.dont_write_bytecode = bytecode
        with contextlib.suppress(ValueError):
            sys.path.remove(str(self.folder))


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)
